//! Why a trace has a gap. The decoder sees only bytes; the files can tell of a better cause.

use std::path::Path;

use super::run_key::RunKey;
use super::trimmed;
use crate::fxt::Damage;
use crate::pipeline::Warning;

pub const FOREIGN_HEADER: &str =
    "two processes wrote this file at once; it has the header of one and the records of the other";
/// The record that a hole begins in is read to its end, and no record is longer than this.
const LONGEST_RECORD_BYTES: u64 = 2064;

/// What is known of a trace beyond its bytes.
pub struct Circumstances<'a> {
    pub key: Option<&'a RunKey>,
    pub events_offset: u64,
    pub disk_is_full: bool,
}

impl Circumstances<'_> {
    /// The warning as a sentence, with the most likely cause.
    pub fn explain(&self, warning: Warning) -> String {
        let (Warning::Damage(damage) | Warning::OpenDamage(damage)) = warning else {
            return warning.to_string();
        };
        match self.key {
            Some(key) if self.is_hole_of_trimming(damage) => format!(
                "the trace is trimmed, and {} is missing or unusable, so the figures leave out what \
                 was dropped; keep that file beside the trace",
                trimmed::base_name(key)
            ),
            _ if self.disk_is_full => full_disk_at(damage.offset),
            _ => warning.to_string(),
        }
    }

    fn is_hole_of_trimming(&self, damage: Damage) -> bool {
        let start = trimmed::hole_start(self.events_offset);
        damage.offset.abs_diff(start) <= LONGEST_RECORD_BYTES
            && damage.offset + damage.length > start + LONGEST_RECORD_BYTES
    }
}

/// For records that are missing from this offset in the file on.
pub fn full_disk_at(offset: u64) -> String {
    format!("at offset {offset}: the trace disk is full, so records are missing")
}

/// For a process that wrote its last flush, of which only its tail file is left.
pub fn overwritten(trace: &Path) -> String {
    format!(
        "this process ended its trace, but another has overwritten {}; its last records are lost",
        trace.display()
    )
}

pub const RUINED_HEADER: &str =
    "its header is ruined, as when two threads crash at once; the records behind it were read";
