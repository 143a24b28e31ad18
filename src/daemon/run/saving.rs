//! Saves a run's checkpoints and results as it goes, and the last of them when it or the daemon ends.

use std::time::Instant;

use super::schedule::Moment;
use super::{FollowedRun, RunContext, Turn};
use crate::api::board;
use crate::daemon::life::{Life, LifeEvent, OutputProgress};
use crate::input::checkpoint::{Checkpoint, CheckpointHead};
use crate::model::vocabulary::Phase;
use crate::os::clock;
use crate::os::timeouts;
use crate::store::result::{Decoding, RunResult};

impl FollowedRun {
    pub(super) fn checkpoint_head(&self) -> CheckpointHead {
        let head = self.reader.checkpoint_head(self.pipeline.model().now());
        CheckpointHead { warnings: self.record_warnings.clone(), ..head }
    }

    pub(super) fn save_checkpoint_if_due(&mut self, moment: Moment) {
        let position = self.reader.position();
        // After its end, a reader gives bytes that FxT has not declared, and may yet replace.
        if self.reader.is_closed()
            || self.life.is_opening()
            || !self.output.takes_checkpoints()
            || !self.checkpoints.is_due(position, moment)
        {
            return;
        }
        let cpu_before = clock::thread_cpu_time();
        let made = Checkpoint::cache(self.checkpoint_head(), &mut self.pipeline);
        self.checkpoints.note_saved(position, clock::thread_cpu_time().saturating_sub(cpu_before));
        match made {
            Ok(checkpoint) => {
                let (decoding, spent) = self.checkpoints.costs();
                tracing::debug!(
                    "{}: a checkpoint of {} bytes at byte {position}; checkpoints have cost {:.4} s, and decoding {:.4} s",
                    self.reader.place,
                    checkpoint.bytes(),
                    spent.as_secs_f64(),
                    decoding.as_secs_f64()
                );
                self.output.save_checkpoint(checkpoint, self.reader.dropped_bytes());
            }
            Err(error) => self.warn(format!("cannot make a checkpoint: {error}")),
        }
    }

    pub(super) fn save_result_if_due(&mut self, context: &RunContext, now: Instant) {
        if let Some(shown) = self.shown.clone()
            && shown.caught_up
            && matches!(self.life, Life::Decoding | Life::Ended)
            && !self.output.is_stalled()
            && self.results.takes(&shown, now)
        {
            self.output.save_result(self.result(&shown, context), false);
        }
    }

    fn result(&self, shown: &board::Run, context: &RunContext) -> RunResult {
        let decoding = Decoding::of(&context.config.pipeline_options());
        let mut result = RunResult::new(shown.clone(), decoding);
        result.process = self
            .reader
            .tail()
            .and_then(|state| state.process.clone())
            .filter(|_| !shown.status.has_ended());
        result
    }

    /// The daemon stops. Returns whether all that the next one needs is on the disk.
    pub fn settle(&mut self, context: &RunContext) -> bool {
        if !self.life.takes_records() {
            return self.output.is_held_up() && (self.output.is_stalled() || self.output.wait());
        }
        self.save_checkpoint_if_due(Moment::Stopping);
        if self.life == Life::Decoding {
            self.note(LifeEvent::LastResultHandedOver);
            let shown = self.show(&context.config, Instant::now());
            if shown.caught_up {
                self.output.save_result(self.result(&shown, context), true);
            }
        }
        self.output.wait() || self.output.is_stalled()
    }

    /// Completes the output of a run that has ended.
    pub fn wind_up(&mut self, context: &RunContext, turn: &Turn) {
        if !matches!(self.life, Life::Ended | Life::Completing) || !self.finish_trimming() {
            return;
        }
        if self.is_output_idle(context, turn.now) && self.life == Life::Ended {
            self.note(LifeEvent::LastResultHandedOver);
            let shown = self.show(&context.config, turn.now);
            let result = self.result(&shown, context);
            if self.output.has_lost_lines() {
                self.output.save_result(result, true);
            } else {
                let clean = self.phase() == Phase::Finished && self.pipeline.model().is_whole();
                self.output.complete(&self.reader, clean, result);
            }
        }
        let progress = self.output_progress(context, turn);
        self.note(LifeEvent::OutputSeen(progress));
    }

    fn output_progress(&mut self, context: &RunContext, turn: &Turn) -> OutputProgress {
        if !self.is_output_idle(context, turn.now) {
            let is_late =
                turn.finishing && self.output.stalled_for(turn.now) >= timeouts::LAST_OUTPUT;
            return if is_late { OutputProgress::GivenUp } else { OutputProgress::Busy };
        }
        let may_be_written_later = !turn.finishing
            && self.reader.can_rewind()
            && self.liveness.quiet_for(turn.now) < context.config.watch.give_up_after;
        match self.output.has_lost_lines() {
            true if may_be_written_later => OutputProgress::HeldUp,
            true => OutputProgress::Lost,
            false if self.output.is_complete() => OutputProgress::Complete,
            false => OutputProgress::Open,
        }
    }

    /// Whether the writer has done all. Its news may make the run begin again.
    fn is_output_idle(&mut self, context: &RunContext, now: Instant) -> bool {
        let is_idle = self.output.wait();
        self.hear_output(context, now);
        is_idle
    }
}
