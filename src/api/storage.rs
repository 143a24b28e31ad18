//! What a run's trace takes on its disk, and what is done about that.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text;

/// A trace grows by whole buffers, so it must be able to keep one while the next is decoded.
const BUFFERS_IN_SMALLEST_KEEP: u64 = 2;
/// Below this, checkpoints and the headers of Paje segments would leave no room for records.
const SMALLEST_KEEP: u64 = 4_000_000;

/// A run's files on the trace's disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct StorageFigures {
    /// The room that the trace, its tail file and its checkpoints take.
    pub disk_bytes: u64,
    pub disk_free_bytes: Option<u64>,
    pub disk_total_bytes: Option<u64>,
    /// All the bytes of records so far, the dropped ones too.
    pub trace_bytes: u64,
    /// The oldest records, for which only a checkpoint stands now.
    pub dropped_bytes: u64,
    /// How much of the run they covered.
    pub dropped_seconds: Option<f64>,
    /// The size of `run --keep`.
    pub keep_bytes: Option<u64>,
    /// The oldest records will be dropped rather than fill the disk.
    pub trims: bool,
    /// How fast the trace has grown in the last 30 to 60 s of the run.
    pub bytes_per_second: Option<f64>,
    /// When the trace will have filled its disk. Absent if `--keep` prevents that.
    pub full_in_seconds: Option<f64>,
    /// Records have been lost, because the disk had no room for them.
    pub is_full: bool,
}

/// Which traces may be trimmed. Only `run` allows it, for the folder that it has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trimming {
    pub folder: PathBuf,
    /// Without it, a trace is trimmed only when the next flushes would not fit on its disk.
    pub keep_bytes: Option<u64>,
    /// How many `run`s the job's launcher has started on this node, this one included.
    pub launches_on_node: u32,
}

/// The least `--keep` that a job with a trace buffer of this size can be held to.
pub fn smallest_keep(buffer_bytes: u64) -> u64 {
    SMALLEST_KEEP.max(buffer_bytes.saturating_mul(BUFFERS_IN_SMALLEST_KEEP))
}

impl StorageFigures {
    /// What the user should know of the trace's bytes, if anything.
    pub fn sentence(&self) -> Option<String> {
        if self.is_full {
            return Some("the trace disk is full, so records are missing from the trace".into());
        }
        Some(describe_dropped(self.dropped_bytes, self.dropped_seconds?))
    }
}

/// Says what a trimmed trace lacks.
pub fn describe_dropped(bytes: u64, seconds: f64) -> String {
    format!(
        "the trace is trimmed: the records of its first {} ({}) were dropped; totals cover the \
         whole run, and single tasks only the rest",
        text::duration(seconds),
        text::bytes(bytes)
    )
}
