//! One run that is being followed: its stream, through the pipeline, to its output and the board.

mod view;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Config;
use super::liveness::Liveness;
use super::output::{Output, Outputs, folder};
use crate::api::board;
use crate::api::storage::StorageFigures;
use crate::copier::Environment;
use crate::export::paje::{self, PajeWriter};
use crate::input::growing::{GrowingTrace, OpenError, Rewritten};
use crate::input::tail::ProcessState;
use crate::model::vocabulary::Phase;
use crate::pipeline::{Pipeline, Warning};
use crate::text::printable;

const LOOK_INTERVAL: Duration = Duration::from_millis(40);
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
const DISK_PATIENCE: Duration = Duration::from_millis(50);
const SHOWN_WARNINGS: usize = 8;
/// A file that keeps being rewritten must not keep us decoding.
const REPLAY_DELAY: Duration = Duration::from_millis(250);

/// What every run's turn needs.
pub struct RunContext {
    pub config: Config,
    pub outputs: Outputs,
    /// The jobs' environment, if they have ours.
    pub environment: Environment,
}

/// What one turn is given.
pub struct Turn<'a> {
    pub now: Instant,
    /// One turn's bytes. They fit the processor's cache.
    pub chunk: &'a mut [u8],
    /// No traced process is left.
    pub finishing: bool,
    /// The bytes of `limits.memory` that the run may take.
    pub memory_share: usize,
}

pub struct FollowedRun {
    pub id: String,
    pub stream: GrowingTrace,
    pub output: Output,
    pipeline: Pipeline<Option<PajeWriter>>,
    liveness: Liveness,
    /// The pipeline has been told that nothing more will come.
    ended: bool,
    looked: Option<Instant>,
    reviewed: Instant,
    replays: u32,
    not_before: Instant,
    /// The figures wait until the stream is read this far.
    catch_up_to: u64,
    /// The latest time, on the recorder's clock, up to which a copier has vouched for silence.
    vouched: Option<u64>,
    tail_mismatches: u64,
    warnings: Vec<String>,
    /// The labels, unless a tail file gives them.
    user: Option<String>,
    hpc_job: Option<String>,
    shown: Option<Arc<board::Run>>,
    changed: bool,
}

impl FollowedRun {
    /// `is_taken` tells whether another run has an id.
    pub fn new(
        stream: GrowingTrace,
        liveness: Liveness,
        context: &RunContext,
        now: Instant,
        is_taken: impl Fn(&str) -> bool,
    ) -> FollowedRun {
        let mut output = Output::new(&stream);
        output.begin(&stream, &context.outputs);
        let folder_name = output.folder.as_ref().map(|folder| folder.name());
        let id = folder_name.or_else(|| folder::names_for(&stream, 0).find(|id| !is_taken(id)));

        FollowedRun {
            id: id.unwrap_or_default(),
            pipeline: new_pipeline(&stream, &output, &context.config),
            catch_up_to: stream.available(),
            user: context.environment.user(stream.owner),
            hpc_job: context.environment.hpc_job(),
            stream,
            output,
            liveness,
            ended: false,
            looked: None,
            reviewed: now,
            replays: 0,
            not_before: now,
            vouched: None,
            tail_mismatches: 0,
            warnings: Vec::new(),
            shown: None,
            changed: true,
        }
    }

    /// Does a bounded piece of work. Returns whether more is waiting.
    pub fn turn(&mut self, context: &RunContext, turn: &mut Turn) -> bool {
        if turn.now < self.not_before {
            return false;
        }
        self.pipeline.set_memory_share(turn.memory_share);
        let outcome = self.work(context, turn);
        self.output.is_written();
        if !self.output.takes_lines() {
            *self.pipeline.sink() = None;
        }
        if let Some(news) = self.output.take_news() {
            self.warn(news);
        }
        outcome.unwrap_or_else(|error| {
            self.warn(format!("cannot read on: {error}"));
            // What cannot be read must not keep a run from ending.
            if turn.finishing || self.stream.is_closed() || self.may_end(context, turn.now) {
                self.end(context);
            }
            false
        })
    }

    fn work(&mut self, context: &RunContext, turn: &mut Turn) -> Result<bool, OpenError> {
        let looks = self.looked.is_none_or(|looked| turn.now - looked >= LOOK_INTERVAL);
        if looks {
            self.looked = Some(turn.now);
            self.stream.look()?;
            self.observe(turn.now);
            if turn.now - self.reviewed >= REVIEW_INTERVAL {
                self.reviewed = turn.now;
                self.output.review(&self.stream);
            }
            if self.output.wants_replay(&self.stream, &context.outputs) && self.stream.can_rewind()
            {
                self.replay(context);
            }
        }
        if self.ended {
            return Ok(false);
        }
        if (looks || self.stream.has_unchecked())
            && let Some(rewritten) = self.stream.check(turn.chunk)?
        {
            self.mend(rewritten, context, turn.now);
            return Ok(false);
        }
        if self.stream.has_more() {
            self.decode(&context.outputs, turn.chunk)?;
        }
        if self.stream.has_more() || self.stream.has_unchecked() {
            return Ok(true);
        }
        if let Some(state) = self.stream.tail().filter(|state| state.end <= self.stream.position())
        {
            self.vouched = state.look.monotonic.filter(|_| state.job != ProcessState::Closed);
        }
        if let Some(warning) = self.unfinished_flush(turn.now) {
            self.warn(warning);
        }
        if self.stream.is_closed() {
            self.end(context);
        } else if turn.finishing || (looks && self.may_end(context, turn.now)) {
            // One more look, for what was written just before the end.
            self.stream.close();
            self.look_again();
            return Ok(true);
        }
        Ok(false)
    }

    pub fn look_again(&mut self) {
        self.looked = None;
    }

    fn may_end(&self, context: &RunContext, now: Instant) -> bool {
        self.output.ended().is_some_and(|ended| ended.covers(self.stream.extent()))
            || self.is_over(&context.config, now)
    }

    fn decode(&mut self, outputs: &Outputs, chunk: &mut [u8]) -> Result<(), OpenError> {
        if self.output.takes_lines() && !outputs.writer_thread().has_room(DISK_PATIENCE) {
            return Ok(());
        }
        let bytes = self.stream.read(chunk)?;
        if let Some(paje) = self.pipeline.sink() {
            outputs.writer_thread().lend(paje.output());
        }
        self.pipeline.feed(bytes);
        self.pass_on(outputs);
        Ok(())
    }

    fn end(&mut self, context: &RunContext) {
        if !std::mem::replace(&mut self.ended, true) {
            self.pipeline.finish();
            self.pass_on(&context.outputs);
        }
    }

    fn pass_on(&mut self, outputs: &Outputs) {
        self.changed = true;
        if let Some(paje) = self.pipeline.sink() {
            self.output.write(paje.output(), self.ended, outputs);
        }
        for warning in self.pipeline.take_warnings() {
            if let Warning::Damage(damage) | Warning::OpenDamage(damage) = warning {
                // If the place cannot be read, the next look says so.
                let _ = self.stream.doubt(damage.offset - self.stream.header.events_offset());
            }
            if let Warning::Damage(damage) = warning {
                let open = Warning::OpenDamage(damage).to_string();
                self.warnings.retain(|earlier| *earlier != open);
            }
            self.warn(warning.to_string());
        }
    }

    fn mend(&mut self, rewritten: Rewritten, context: &RunContext, now: Instant) {
        self.tail_mismatches += u64::from(rewritten == Rewritten::Flush);
        self.warnings.clear();
        self.warn(format!("{rewritten}; the trace file wins, and is read again"));
        self.replay(context);
        self.not_before = now + REPLAY_DELAY * self.replays.min(40);
        self.replays += 1;
    }

    /// Decodes the run again from its start. Its figures stand still meanwhile.
    fn replay(&mut self, context: &RunContext) {
        self.catch_up_to = self.catch_up_to.max(self.stream.position());
        self.stream.rewind();
        self.output.begin(&self.stream, &context.outputs);
        self.pipeline = new_pipeline(&self.stream, &self.output, &context.config);
        self.ended = false;
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            tracing::warn!("{}: {}", self.stream.place, printable(&warning));
            self.warnings.drain(..self.warnings.len().saturating_sub(SHOWN_WARNINGS - 1));
            self.warnings.push(warning);
            self.changed = true;
        }
    }

    fn phase(&self) -> Phase {
        self.pipeline.model().phase()
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn memory_bytes(&self) -> usize {
        self.pipeline.memory_bytes()
    }

    fn storage_figures(&self) -> StorageFigures {
        StorageFigures { trace_bytes: self.stream.available(), ..StorageFigures::default() }
    }

    /// The daemon stops. Returns whether all that the next one needs is on the disk.
    pub fn settle(&mut self, _: &RunContext) -> bool {
        self.output.is_written()
    }

    /// Completes the output of a run that has ended. Returns whether nothing is left to do.
    pub fn wind_up(&mut self, context: &RunContext, turn: &Turn) -> bool {
        if !self.ended || !self.output.is_written() {
            return false;
        }
        let clean = self.phase() == Phase::Finished && self.pipeline.model().is_whole();
        self.output.complete(&self.stream, clean, &context.outputs);
        let may_be_written_later = self.output.is_held_up()
            && !turn.finishing
            && self.stream.can_rewind()
            && self.liveness.quiet_for(turn.now) < context.config.watch.give_up_after;
        !may_be_written_later
    }
}

fn new_pipeline(
    stream: &GrowingTrace,
    output: &Output,
    config: &Config,
) -> Pipeline<Option<PajeWriter>> {
    let paje = output.takes_lines().then(|| PajeWriter::new(paje::Options::default()));
    Pipeline::new(&stream.header, config.pipeline_options(), paje)
}
