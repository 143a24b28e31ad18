//! One run that is being followed: its records, through the pipeline, to its output and the board.
//!
//! The daemon calls `turn` for as long as there is work, `view` shows the run, and `wind_up` leads
//! its `life` to its end. `starting` decides where decoding begins, `saving` when checkpoints and
//! results are saved, and `trace_disk` what the trace may take.

mod saving;
mod schedule;
mod starting;
mod trace_disk;
mod trimming;
mod view;
mod warnings;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::life::{Life, LifeEvent};
use super::liveness::Liveness;
use super::output::{Occasion, Output, Outputs};
use super::{Config, Role};
use crate::api::board;
use crate::copier::Environment;
use crate::export::Exporters;
use crate::input::reader::{OpenError, RunReader};
use crate::model::vocabulary::Phase;
use crate::os::{clock, users};
use crate::pipeline::Pipeline;
use crate::store::folder;
use schedule::{CheckpointSchedule, Moment, ResultSchedule};
use trace_disk::TraceDisk;

const LOOK_INTERVAL: Duration = Duration::from_millis(40);
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

/// What every run's turn needs.
pub struct RunContext {
    pub config: Config,
    pub role: Role,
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
    pub reader: RunReader,
    pub output: Output,
    pipeline: Pipeline<Exporters>,
    liveness: Liveness,
    trace_disk: TraceDisk,
    pub life: Life,
    looked: Option<Instant>,
    reviewed: Instant,
    /// How often the trace has been rewritten.
    rewrites: u32,
    not_before: Instant,
    checkpoints: CheckpointSchedule,
    results: ResultSchedule,
    /// The figures wait until the records are read this far.
    catch_up_to: u64,
    /// The latest time, on the recorder's clock, up to which a copier has vouched for silence.
    vouched: Option<u64>,
    tail_mismatches: u64,
    warnings: Vec<String>,
    /// Those of them that are about the records, and so belong in a checkpoint.
    record_warnings: Vec<String>,
    /// The labels, unless a tail file gives them.
    user: Option<String>,
    hpc_job: Option<String>,
    /// The name of the trace's owner, where the job may not claim another.
    account: Option<String>,
    /// The log is a service's, in which the lines of many jobs mix.
    shares_log: bool,
    shown: Option<Arc<board::Run>>,
    changed: bool,
}

impl FollowedRun {
    /// `is_taken` tells whether another run has an id.
    pub fn new(
        reader: RunReader,
        liveness: Liveness,
        context: &RunContext,
        now: Instant,
        is_taken: impl Fn(&str) -> bool,
    ) -> FollowedRun {
        let config = &context.config;
        let mut names = folder::names_for(&reader.key, reader.header.start_time);
        let mut run = FollowedRun {
            id: names.find(|id| !is_taken(id)).unwrap_or_default(),
            output: Output::new(&reader, &context.outputs),
            pipeline: Pipeline::new(
                &reader.header,
                config.pipeline_options(),
                Exporters::default(),
            ),
            trace_disk: TraceDisk::new(&reader, context),
            catch_up_to: reader.available(),
            user: context.environment.user(reader.owner),
            hpc_job: context.environment.hpc_job(),
            account: users::binding_name(reader.owner),
            shares_log: context.role == Role::Service,
            reader,
            liveness,
            life: Life::Opening { has_ended: false },
            looked: None,
            reviewed: now,
            rewrites: 0,
            not_before: now,
            checkpoints: CheckpointSchedule::new(config.output.checkpoint_every.map(|size| size.0)),
            results: ResultSchedule::new(now),
            vouched: None,
            tail_mismatches: 0,
            warnings: Vec::new(),
            record_warnings: Vec::new(),
            shown: None,
            changed: true,
        };
        run.start_again(Occasion::Arrival);
        run.output.wait();
        run.hear_output(context, now);
        run
    }

    /// Does a bounded piece of work. Returns whether more is waiting.
    pub fn turn(&mut self, context: &RunContext, turn: &mut Turn) -> bool {
        if self.life.is_opening() {
            self.output.wait();
        }
        self.hear_output(context, turn.now);
        if self.life.is_opening() {
            return true;
        } else if turn.now < self.not_before {
            return false;
        }
        self.pipeline.set_memory_share(turn.memory_share);
        self.work(context, turn).unwrap_or_else(|error| {
            self.warn(format!("cannot read on: {error}"));
            // What cannot be read must not keep a run from ending.
            if turn.finishing || self.reader.is_closed() || self.may_end(context, turn.now) {
                self.end();
            }
            false
        })
    }

    fn work(&mut self, context: &RunContext, turn: &mut Turn) -> Result<bool, OpenError> {
        let looks = self.looked.is_none_or(|looked| turn.now - looked >= LOOK_INTERVAL);
        if looks {
            self.look(context, turn.now)?;
        }
        if !self.life.takes_records() {
            return Ok(self.life.is_opening());
        }
        if (looks || self.reader.has_unchecked())
            && let Some(rewritten) = self.reader.check(turn.chunk)?
        {
            self.mend(rewritten, turn.now);
            return Ok(true);
        }
        if self.reader.has_more() && self.output.make_ready(self.pipeline.sink(), turn.now) {
            self.decode(turn.chunk)?;
            self.save_checkpoint_if_due(Moment::Decoding);
        }
        self.trim();
        if self.reader.is_overtaken() {
            self.start_again(Occasion::Overtaken);
        }
        if self.life.is_opening() || self.reader.has_more() || self.reader.has_unchecked() {
            return Ok(true);
        }
        self.note_silence(turn.now);
        if self.reader.is_closed() {
            self.end();
        } else if turn.finishing || (looks && self.may_end(context, turn.now)) {
            // One more look, for what was written just before the end.
            self.reader.close();
            self.look_again();
            return Ok(true);
        }
        Ok(false)
    }

    fn look(&mut self, context: &RunContext, now: Instant) -> Result<(), OpenError> {
        self.looked = Some(now);
        self.reader.look()?;
        self.observe(now);
        let reviews = now - self.reviewed >= REVIEW_INTERVAL;
        if reviews {
            self.reviewed = now;
            self.output.review(&self.reader);
        }
        self.trace_disk.count_writers(context);
        self.measure_trace_disk(reviews);
        self.save_result_if_due(context, now);
        if self.reader.can_rewind() {
            if self.output.ended().is_some_and(|ended| !ended.covers(self.reader.extent())) {
                self.start_again(Occasion::Arrival);
            } else if self.output.wants_retry(now) {
                self.output.begin(&self.reader, Occasion::Retry);
            }
        }
        Ok(())
    }

    pub fn look_again(&mut self) {
        self.looked = None;
    }

    fn decode(&mut self, chunk: &mut [u8]) -> Result<(), OpenError> {
        let cpu_before = clock::thread_cpu_time();
        let start = self.reader.best_start_in(chunk);
        let bytes = self.reader.read(&mut chunk[start..])?;
        self.pipeline.feed(bytes);
        self.checkpoints.note_decoding(clock::thread_cpu_time().saturating_sub(cpu_before));
        self.pass_on();
        Ok(())
    }

    /// All that has arrived is decoded, so what the copier has seen since is of the present.
    fn note_silence(&mut self, now: Instant) {
        if let Some(state) = self.reader.tail()
            && state.end <= self.reader.position()
        {
            self.vouched = self.reader.silent_until();
            if let Some(threads) = &state.threads {
                self.pipeline.observe_threads(threads);
            }
        }
        if let Some(warning) = self.unfinished_flush(now) {
            self.warn(warning);
        }
        // A run that has shut down is about to get its result, which serves in a checkpoint's place.
        if self.phase() != Phase::Finished {
            self.save_checkpoint_if_due(Moment::Quiet(self.liveness.quiet_for(now)));
        }
    }

    fn may_end(&self, context: &RunContext, now: Instant) -> bool {
        self.output.ended().is_some_and(|ended| ended.covers(self.reader.extent()))
            || self.is_over(&context.config, now)
    }

    fn end(&mut self) {
        if self.life.takes_records() {
            self.note(LifeEvent::LastRecordFed);
            self.measure_trace_disk(true);
            self.pipeline.finish_at(self.reader.silent_until());
            self.pass_on();
            self.warn_of_lost_end();
        }
    }

    fn pass_on(&mut self) {
        self.changed = true;
        let goes_on = !self.life.has_ended() && self.phase() != Phase::Finished;
        let (model, exporters) = self.pipeline.model_and_sink();
        self.output.write(exporters, model, goes_on);
        self.take_record_warnings();
    }

    fn phase(&self) -> Phase {
        self.pipeline.model().phase()
    }

    fn note(&mut self, event: LifeEvent) {
        self.life = self.life.after(event);
    }

    pub fn memory_bytes(&self) -> usize {
        self.pipeline.memory_bytes()
    }
}
