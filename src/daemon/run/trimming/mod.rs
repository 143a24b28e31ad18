//! Drops the oldest records of a trace that `run` has made, to hold it to a size.
//!
//! As the trace is decoded, a few checkpoints are written beside it as candidates. When it takes
//! too much, the oldest candidate that frees enough becomes its base, and a hole is punched behind
//! that. This module decides; `holes` makes the calls. Waiting for the disk to hold a base can take
//! seconds, which the figures must not, so they are made in a lane of their own.

mod holes;

use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::mpsc;

use crate::input::checkpoint::{self, Checkpoint};
use crate::input::reader::RunReader;
use crate::input::trimmed;
use crate::os::executor::{Executor, Lane};
use holes::CandidateFiles;

/// A trace is trimmed in steps of about one part in this many of what it may take.
const STEPS: u64 = 6;
/// A trace that may take far more than it has gets a candidate after this much, and then more rarely.
const FIRST_STEP_BYTES: u64 = 1 << 30;
const MAX_CANDIDATES: usize = 8;

/// How far a trace has come, in bytes of records.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holdings {
    pub dropped: u64,
    /// What was decoded up to here is known to be what the file holds.
    pub confirmed: u64,
    pub decoded: u64,
    pub held: u64,
    /// The bytes that stay in the file before the hole.
    pub opening: u64,
}

#[derive(Clone, Copy)]
struct BaseCandidate {
    position: u64,
    bytes: u64,
}

enum TrimOutcome {
    Saved(io::Result<()>),
    Trimmed(io::Result<()>),
}

pub struct Trimmer {
    /// In the order of their positions.
    candidates: Vec<BaseCandidate>,
    /// The position and size of the latest candidate, kept or not.
    latest: BaseCandidate,
    base_bytes: u64,
    files: Lane<CandidateFiles>,
    outcomes: (mpsc::Sender<TrimOutcome>, mpsc::Receiver<TrimOutcome>),
    is_trimming: bool,
}

impl Holdings {
    pub fn of(reader: &RunReader) -> Holdings {
        let trace = reader.trace();
        Holdings {
            dropped: reader.dropped_bytes(),
            confirmed: reader.confirmed(),
            decoded: reader.position(),
            held: trace.map_or(0, |trace| trace.held),
            opening: trace.map_or(0, |trace| trimmed::hole_start(trace.header.events_offset())),
        }
    }
}

impl Trimmer {
    /// `folder` is the one that `run` has made.
    pub fn new(folder: PathBuf) -> Trimmer {
        Trimmer {
            candidates: Vec::new(),
            latest: BaseCandidate { position: 0, bytes: 0 },
            base_bytes: 0,
            files: Lane::new(Executor::new("trim"), CandidateFiles::new(folder)),
            outcomes: mpsc::channel(),
            is_trimming: false,
        }
    }

    pub fn candidate_bytes(&self) -> u64 {
        self.candidates.iter().map(|candidate| candidate.bytes).sum()
    }

    /// The room that the trace and its checkpoints take.
    pub fn taken(&self, holdings: Holdings) -> u64 {
        let kept = holdings.held.saturating_sub(holdings.dropped);
        holdings.opening + kept + self.base_bytes + self.candidate_bytes()
    }

    pub fn wants_candidate(&self, holdings: Holdings, allowed: u64) -> bool {
        let kept = holdings.decoded.saturating_sub(holdings.dropped);
        let step = (allowed / STEPS).min(FIRST_STEP_BYTES.max(kept / STEPS));
        // A checkpoint must free more than it takes. It also takes time, in which a decoder that is
        // behind falls further behind, and nothing that waits for it can be dropped.
        let backlog = holdings.held.saturating_sub(holdings.decoded);
        let step = step.max(2 * self.latest.bytes).max(backlog / 2);
        holdings.decoded >= self.latest.position.max(holdings.dropped) + step
    }

    pub fn add_candidate(&mut self, checkpoint: Checkpoint, reader: &RunReader) {
        self.latest =
            BaseCandidate { position: checkpoint.head.position, bytes: checkpoint.bytes() };
        self.candidates.push(self.latest);
        let folder = reader.place.folder().to_owned();
        self.ask(move |files| TrimOutcome::Saved(files.save(&checkpoint, &folder)));
        if self.candidates.len() > MAX_CANDIDATES {
            let positions: Vec<_> = self.candidates.iter().map(|it| it.position).collect();
            if let Some(index) = checkpoint::most_redundant(reader.dropped_bytes(), &positions) {
                self.candidates.remove(index);
                self.discard(positions[index]..=positions[index]);
            }
        }
    }

    /// The records after this position will be decoded again, and may turn out to be others.
    pub fn forget_after(&mut self, position: u64) {
        self.latest.position = self.latest.position.min(position);
        if self.candidates.last().is_some_and(|candidate| candidate.position > position) {
            self.candidates.retain(|candidate| candidate.position <= position);
            self.discard(position + 1..=u64::MAX);
        }
    }

    /// Has the oldest records dropped, if the trace takes more than `allowed`. Returns whether it did.
    pub fn trim_to(&mut self, allowed: u64, reader: &RunReader) -> bool {
        if self.is_trimming {
            return false;
        }
        let Some(index) = self.next_base(Holdings::of(reader), allowed) else { return false };
        let Some(Ok(trace)) = reader.trace().map(|trace| trace.file.try_clone()) else {
            return false;
        };
        let BaseCandidate { position, bytes } = self.candidates[index];
        tracing::debug!("{}: trimming to byte {position}, for {allowed} bytes", reader.place);
        self.candidates.drain(..=index);
        self.base_bytes = bytes;
        self.is_trimming = true;
        let key = reader.key.clone();
        self.ask(move |files| TrimOutcome::Trimmed(files.trim(position, &trace, &key)));
        true
    }

    /// The oldest candidate that brings the trace within `allowed`, or else the one that comes
    /// nearest. Nothing is dropped before it is decoded, and confirmed by its flush.
    fn next_base(&self, holdings: Holdings, allowed: u64) -> Option<usize> {
        if self.taken(holdings) <= allowed {
            return None;
        }
        let usable = self.candidates.partition_point(|it| it.position <= holdings.confirmed);
        let frees_enough = |&index: &usize| {
            let later = &self.candidates[index..];
            let checkpoints: u64 = later.iter().map(|candidate| candidate.bytes).sum();
            holdings.opening + holdings.held.saturating_sub(later[0].position) + checkpoints
                <= allowed
        };
        (0..usable).find(frees_enough).or(usable.checked_sub(1))
    }

    /// Whether a trimming has ended since the last call, and what has gone wrong.
    pub fn take_news(&mut self) -> (bool, Option<io::Error>) {
        let mut has_trimmed = false;
        let mut problem = None;
        for outcome in self.outcomes.1.try_iter() {
            has_trimmed |= matches!(outcome, TrimOutcome::Trimmed(_));
            let (TrimOutcome::Saved(result) | TrimOutcome::Trimmed(result)) = outcome;
            problem = problem.or(result.err());
        }
        self.is_trimming &= !has_trimmed;
        (has_trimmed, problem)
    }

    /// No more records will come, so the candidates go. Returns whether all is done.
    pub fn finish(&mut self) -> bool {
        if !self.is_trimming && !self.candidates.is_empty() {
            self.candidates.clear();
            self.discard(0..=u64::MAX);
        }
        !self.is_trimming && self.files.is_idle()
    }

    fn discard(&self, positions: RangeInclusive<u64>) {
        self.files.ask(|files| files.discard(positions));
    }

    fn ask(&self, task: impl FnOnce(&mut CandidateFiles) -> TrimOutcome + Send + 'static) {
        let outcomes = self.outcomes.0.clone();
        self.files.ask(move |files| _ = outcomes.send(task(files)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_candidates(positions: &[u64]) -> Trimmer {
        let candidates = positions.iter().map(|&position| BaseCandidate { position, bytes: 10 });
        Trimmer { candidates: candidates.collect(), ..Trimmer::new(PathBuf::new()) }
    }

    #[test]
    fn no_more_is_dropped_than_must_be() {
        let trimmer = with_candidates(&[200, 400, 600, 800]);
        let holdings =
            Holdings { confirmed: 1000, decoded: 1000, held: 1000, ..Holdings::default() };
        let bases = [1040, 1039, 840, 839, 1].map(|allowed| trimmer.next_base(holdings, allowed));
        assert_eq!(bases, [None, Some(0), Some(0), Some(1), Some(3)]);
    }

    #[test]
    fn nothing_is_dropped_that_its_flush_has_not_confirmed() {
        let trimmer = with_candidates(&[200, 400]);
        let holdings =
            |confirmed| Holdings { confirmed, decoded: 500, held: 500, ..Holdings::default() };
        assert_eq!(trimmer.next_base(holdings(199), 1), None);
        assert_eq!(trimmer.next_base(holdings(399), 1), Some(0));
    }
}
