//! A trimmed trace: one whose oldest records are a hole, for which a checkpoint beside it stands.
//!
//! That checkpoint is called the trace's base. `run` puts a new base in place before it widens the
//! hole. So a reader that meets zeros looks for the base again, and learns whether the hole has
//! overtaken it.

use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use super::checkpoint::{CheckpointError, CheckpointFile, CheckpointHead};
use super::pairing::{self, RunMark};
use super::run_key::RunKey;
use crate::api::storage::describe_dropped;
use crate::model::seconds;
use crate::os::safe_path::SafePath;

/// These first bytes of records always stay, since they show whose trace it is.
const KEPT_OPENING_BYTES: u64 = 128 << 10;
/// A hole begins and ends at multiples of this, so that whole pages are given back.
pub const HOLE_UNIT: u64 = 64 << 10;
const PAGE_BYTES: u64 = 4096;
/// No run of records holds this many zeros in a row, unless a text in one is padded with them.
const TELLING_ZEROS: usize = 128;

/// The start of a run, which its trace no longer holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dropped {
    pub bytes: u64,
    pub seconds: f64,
}

impl Dropped {
    pub fn before(base: &CheckpointHead) -> Dropped {
        Dropped { bytes: base.position, seconds: seconds(base.time) }
    }

    pub fn sentence(&self) -> String {
        describe_dropped(self.bytes, self.seconds)
    }
}

/// The base is named after its run, as the tail file is, so it is found after any renaming.
pub fn base_name(key: &RunKey) -> String {
    let tail = key.tail_name();
    format!("{}.checkpoint", tail.trim_end_matches(".tail"))
}

/// The base of this run, whose trace is at `trace`. An error names the file.
pub fn find_base(
    mark: &RunMark,
    trace: &SafePath,
) -> Result<Option<CheckpointFile>, (SafePath, CheckpointError)> {
    for place in pairing::beside(trace, base_name(&mark.key).as_ref()) {
        match place.metadata() {
            Ok(found) if found.uid() == mark.owner => {}
            _ => continue,
        }
        match CheckpointFile::open(&place) {
            Ok(base) if base.head.key == mark.key && base.head.cache_stamp.is_none() => {
                return Ok(Some(base));
            }
            Ok(_) => tracing::debug!("{place} is not the checkpoint of {trace}"),
            Err(CheckpointError::Io(error)) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err((place, error)),
        }
    }
    Ok(None)
}

/// The offset in the file at which a hole begins.
pub fn hole_start(events_offset: u64) -> u64 {
    (events_offset + KEPT_OPENING_BYTES).next_multiple_of(HOLE_UNIT)
}

/// The offsets in the file that a base at this position makes needless. It may be empty.
pub fn hole_before(position: u64, events_offset: u64) -> Range<u64> {
    let end = events_offset + position;
    hole_start(events_offset)..end - end % HOLE_UNIT
}

/// Whether bytes that were read at this offset in the file may have come from a hole. A hole that
/// is made during the read can leave either end of a page as it was.
pub fn may_be_from_hole(offset: u64, bytes: &[u8]) -> bool {
    let in_first_page = (PAGE_BYTES - offset % PAGE_BYTES) as usize;
    let (first, rest) = bytes.split_at(in_first_page.min(bytes.len()));
    let is_blank = |part: &[u8]| !part.is_empty() && *part == [0; TELLING_ZEROS][..part.len()];
    std::iter::once(first).chain(rest.chunks(PAGE_BYTES as usize)).any(|page| {
        let sample = TELLING_ZEROS.min(page.len());
        is_blank(&page[..sample]) || is_blank(&page[page.len() - sample..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hole_spares_the_opening_and_all_that_follows_the_base() {
        assert!(hole_before(KEPT_OPENING_BYTES, 235).is_empty());
        let hole = hole_before(1_000_000, 235);
        assert!(hole.start >= 235 + KEPT_OPENING_BYTES && hole.end <= 1_000_235);
        assert!(hole.end + HOLE_UNIT > 1_000_235);
    }

    #[test]
    fn zeros_are_noticed_in_any_page_of_a_read() {
        let records = vec![1; 5 * PAGE_BYTES as usize];
        assert!(!may_be_from_hole(100, &records) && !may_be_from_hole(100, &[]));
        for zeros in [0..3996, 3996..8092, 5000..8092, 20_380..20_480] {
            let mut read = records.clone();
            read[zeros.clone()].fill(0);
            assert!(may_be_from_hole(100, &read), "{zeros:?}");
        }
    }
}
