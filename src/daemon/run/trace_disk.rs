//! What a run's trace takes on its disk, how fast that grows, and how much of it may stay.

use std::fs::File;

use super::trimming::{Holdings, Trimmer};
use super::{FollowedRun, RunContext};
use crate::api::storage::{StorageFigures, smallest_keep};
use crate::input::checkpoint::Checkpoint;
use crate::input::reader::RunReader;
use crate::model::seconds;
use crate::model::vocabulary::Phase;
use crate::os::disk;
use crate::os::safe_path::SafePath;

/// The growth is measured over one to two of these spans, in seconds of the trace's own time.
const RATE_SECONDS: f64 = 30.0;
const SHORTEST_RATE_SECONDS: f64 = 2.0;
/// Trimming takes a moment, so it begins while each process has room for this many more flushes.
const FLUSHES_IN_RESERVE: u64 = 2;

pub struct TraceDisk {
    figures: StorageFigures,
    /// How many processes write their traces to this disk.
    writers: u64,
    /// The daemon is that of `run`, and so has the job's quota and its limit on memory.
    is_of_own_job: bool,
    trimmer: Option<Trimmer>,
    /// The trace's share of `--keep`.
    share: Option<u64>,
    /// How many bytes of records the trace file had when the disk was last measured.
    held: u64,
    /// The most that it has grown by between two looks: at least the job's buffer.
    largest_flush: u64,
    /// What the trace could take when the disk was last measured, and leave the reserve free.
    room: u64,
    /// Two earlier points of the run, as seconds and bytes.
    marks: [(f64, u64); 2],
}

impl TraceDisk {
    pub fn new(reader: &RunReader, context: &RunContext) -> TraceDisk {
        let trimming = context.config.trimming.as_ref();
        // The job may have reached the folder through a link.
        let real_place = reader.files().next().and_then(|(_, file)| SafePath::of(file).ok());
        let is_within =
            |folder| real_place.as_ref().is_some_and(|it| it.path().starts_with(folder));
        let trimming = trimming.filter(|trimming| is_within(&trimming.folder));
        TraceDisk {
            figures: StorageFigures {
                keep_bytes: trimming.and_then(|trimming| trimming.keep_bytes),
                trims: trimming.is_some(),
                ..StorageFigures::default()
            },
            writers: 1,
            is_of_own_job: context.config.launch.is_some(),
            trimmer: trimming.map(|trimming| Trimmer::new(trimming.folder.clone())),
            share: trimming.and(context.outputs.trace_share),
            held: 0,
            largest_flush: 0,
            room: u64::MAX,
            marks: Default::default(),
        }
    }

    pub fn count_writers(&mut self, context: &RunContext) {
        let launched = context.config.trimming.as_ref().map_or(1, |it| it.launches_on_node);
        self.writers = u64::from(context.outputs.runs().max(1)) * u64::from(launched);
    }

    /// The free bytes below which the next flushes would not fit. The tail file holds one more.
    fn reserve(&self) -> u64 {
        self.largest_flush.saturating_mul(self.writers * FLUSHES_IN_RESERVE + 1)
    }

    pub fn figures(&self) -> &StorageFigures {
        &self.figures
    }

    /// Decoding begins again at this position.
    pub fn resume_at(&mut self, position: u64) {
        self.marks = Default::default();
        if let Some(trimmer) = &mut self.trimmer {
            trimmer.forget_after(position);
        }
    }

    /// Records are missing from the trace. A disk that has no room is taken to be why.
    pub fn note_gap(&mut self, reader: &RunReader) {
        self.figures.is_full |= reader.trace().is_some_and(|trace| disk::is_full(&trace.file))
            || reader.tail().is_some_and(|state| state.trace_disk_full);
    }

    fn measure(&mut self, reader: &RunReader) {
        let held = reader.trace().map_or(0, |trace| trace.held);
        self.largest_flush = self.largest_flush.max(held.saturating_sub(self.held));
        self.held = held;
        if reader.trace().is_some_and(|trace| trace.declared > trace.held)
            || reader.tail().is_some_and(|state| state.trace_disk_full)
        {
            self.note_gap(reader);
        }

        let on_disk = |file: &File| file.metadata().map_or(0, |found| disk::bytes_on_disk(&found));
        let base = reader.base().map(|base| &base.file);
        let files = || reader.files().map(|(_, file)| file);
        let space_around =
            if self.is_of_own_job { disk::own_space_around } else { disk::space_around };
        let space = files().next().and_then(space_around);
        let figures = &mut self.figures;
        figures.disk_bytes = files().chain(base).map(on_disk).sum::<u64>()
            + self.trimmer.as_ref().map_or(0, Trimmer::candidate_bytes);
        figures.disk_free_bytes = space.map(|(free, _)| free);
        figures.disk_total_bytes = space.map(|(_, total)| total);
        figures.trace_bytes = reader.available();
        figures.dropped_bytes = reader.dropped_bytes();
        figures.dropped_seconds = reader.dropped().map(|dropped| dropped.seconds);

        let taken = self.trimmer.as_ref().map_or(0, |trimmer| trimmer.taken(Holdings::of(reader)));
        self.room = space.map_or(u64::MAX, |(free, _)| {
            (taken + free).saturating_sub(self.reserve()).max(smallest_keep(self.largest_flush))
        });
    }

    /// The run had recorded `position` bytes after so many seconds.
    fn forecast(&mut self, elapsed: f64, position: u64) {
        if elapsed - self.marks[1].0 >= RATE_SECONDS {
            self.marks = [self.marks[1], (elapsed, position)];
        }
        let (since, from) = self.marks[0];
        let span = elapsed - since;
        let rate =
            (span >= SHORTEST_RATE_SECONDS).then(|| position.saturating_sub(from) as f64 / span);
        let reserve = if self.trimmer.is_some() { self.reserve() } else { 0 };
        let figures = &mut self.figures;
        figures.bytes_per_second = rate;
        figures.full_in_seconds = None;
        if let (Some(rate), Some(free)) = (rate, figures.disk_free_bytes)
            && rate > 0.0
            && self.share.is_none_or(|share| share > self.room)
        {
            figures.full_in_seconds = Some(free.saturating_sub(reserve) as f64 / rate);
        }
    }
}

impl FollowedRun {
    /// Asks the file system if the trace has grown, or if `is_time`.
    pub(super) fn measure_trace_disk(&mut self, is_time: bool) {
        let held = self.reader.trace().map_or(0, |trace| trace.held);
        let is_first = self.trace_disk.figures.trace_bytes == 0;
        if !is_time && !is_first && held == self.trace_disk.held {
            return;
        }
        self.trace_disk.measure(&self.reader);
        let model = self.pipeline.model();
        if self.life.has_ended() || self.phase() == Phase::Finished {
            self.trace_disk.figures.full_in_seconds = None;
        } else {
            let silent =
                self.vouched.zip(model.origin()).map(|(at, origin)| at.saturating_sub(origin));
            let elapsed = seconds(model.now().max(silent.unwrap_or(0)));
            self.trace_disk.forecast(elapsed, self.reader.position());
        }
    }

    pub(super) fn storage_figures(&self) -> StorageFigures {
        StorageFigures { trace_bytes: self.reader.available(), ..self.trace_disk.figures.clone() }
    }

    /// Makes the checkpoints that may come to stand for the oldest records, and has those dropped
    /// if the trace takes more than it may.
    pub(super) fn trim(&mut self) {
        let Some(mut trimmer) = self.trace_disk.trimmer.take() else { return };
        if self.hear_trimmer(&mut trimmer) {
            self.trace_disk.trimmer = Some(trimmer);
            self.measure_trace_disk(true);
            return self.trim();
        }
        // A job that has written its last flush needs no more room.
        let is_over = self.life.has_ended() || self.phase() == Phase::Finished;
        let room = if is_over || self.reader.trace().is_none() {
            None
        } else {
            Some(self.trace_disk.room)
        };
        if let Some(allowed) = self.trace_disk.share.into_iter().chain(room).min() {
            let holdings = Holdings::of(&self.reader);
            if !self.life.has_ended() && trimmer.wants_candidate(holdings, allowed) {
                match Checkpoint::base(self.checkpoint_head(), &self.pipeline) {
                    Ok(checkpoint) => trimmer.add_candidate(checkpoint, &self.reader),
                    Err(error) => self.warn(format!("cannot make a checkpoint: {error}")),
                }
            }
            if trimmer.trim_to(allowed, &self.reader) && Some(allowed) != self.trace_disk.share {
                self.warn(
                    "the trace disk is nearly full, so the oldest records are dropped; totals stay \
                     exact. `--trace-dir` chooses another disk, and `--keep` a size"
                        .into(),
                );
            }
        }
        self.trace_disk.trimmer = Some(trimmer);
    }

    /// Returns whether the trace has been trimmed since the last call.
    fn hear_trimmer(&mut self, trimmer: &mut Trimmer) -> bool {
        let (has_trimmed, problem) = trimmer.take_news();
        if let Some(problem) = problem {
            self.warn(format!("cannot drop the oldest records: {problem}"));
        }
        if has_trimmed {
            self.reader.find_base();
            self.changed = true;
        }
        has_trimmed
    }

    /// For a run that has ended. Returns whether its trace is as it will stay.
    pub(super) fn finish_trimming(&mut self) -> bool {
        self.trim();
        let Some(trimmer) = &mut self.trace_disk.trimmer else { return true };
        if !trimmer.finish() {
            return false;
        }
        self.trace_disk.trimmer = None;
        // If the trace cannot be looked at, its output is noted as complete for what it was.
        let _ = self.reader.look();
        self.measure_trace_disk(true);
        self.changed = true;
        true
    }
}
