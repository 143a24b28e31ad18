//! Where a run's decoding begins, at its arrival and whenever it must begin again.
//!
//! That is the latest checkpoint in its folder from which its files can go on; else the base of a
//! trimmed trace; else its first record. While it catches up, its figures stand still.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{FollowedRun, RunContext};
use crate::daemon::Config;
use crate::daemon::life::LifeEvent;
use crate::daemon::output::{Occasion, OutputEvent, Resumed, STALL_WARNING};
use crate::export::{Exporters, OutputKind};
use crate::input::reader::Rewritten;
use crate::input::recording::TraceCloseUps;
use crate::model::Sink;
use crate::model::timeline::CloseUpReader;

/// A file that keeps being rewritten must not keep us decoding, so each time adds to a wait.
const REWRITE_DELAY: Duration = Duration::from_millis(250);
const LONGEST_REWRITE_DELAY: Duration = Duration::from_secs(10);

impl FollowedRun {
    pub(super) fn start_again(&mut self, occasion: Occasion) {
        self.note(LifeEvent::MustBeginAgain);
        self.output.begin(&self.reader, occasion);
    }

    pub(super) fn mend(&mut self, rewritten: Rewritten, now: Instant) {
        self.tail_mismatches += u64::from(rewritten == Rewritten::Flush);
        self.warnings.clear();
        self.warn(format!("{rewritten}; the trace file wins, and is read again"));
        self.start_again(Occasion::Rewritten);
        self.not_before = now + LONGEST_REWRITE_DELAY.min(REWRITE_DELAY * self.rewrites);
        self.rewrites += 1;
    }

    /// Acts on what the writer has done since the last call.
    pub(super) fn hear_output(&mut self, context: &RunContext, now: Instant) {
        while let Some(event) = self.output.next_event(now) {
            self.changed = true;
            match event {
                OutputEvent::Begun(resumed) => self.start(resumed, context),
                OutputEvent::Rejoined if self.life.has_ended() => self.start(None, context),
                OutputEvent::Rejoined => self.rejoin(),
                OutputEvent::Recovered => {
                    tracing::info!("{}: the output disk answers again", self.reader.place);
                    self.warnings.retain(|warning| warning != STALL_WARNING);
                }
                OutputEvent::Warning(warning) => self.warn(warning),
            }
            if let Some(name) = self.output.folder_name() {
                self.id = name;
            }
        }
        if self.life.is_opening() && self.output.is_stalled() {
            self.start(None, context);
        }
    }

    fn start(&mut self, resumed: Option<Box<Resumed>>, context: &RunContext) {
        self.note(LifeEvent::OutputBegun);
        self.catch_up_to = self.catch_up_to.max(self.reader.position());
        self.reader.find_base();
        let cache = resumed.map(|resumed| *resumed);
        let is_cached = cache.is_some();
        let begun =
            self.reader.begin(cache, context.config.pipeline_options(), self.new_exporters());
        self.pipeline = begun.pipeline;
        let dropped = self.reader.dropped().filter(|_| !is_cached);
        if let Some(warning) = begun.warning.or(dropped.map(|dropped| dropped.sentence())) {
            self.warn(warning);
        }
        let position = self.reader.position();
        tracing::debug!("{}: decoding begins at byte {position} of its records", self.reader.place);
        self.checkpoints.resume_at(position);
        self.trace_disk.resume_at(position);
        self.record_warnings.clear();
        for warning in begun.head.into_iter().flat_map(|head| head.warnings) {
            self.warn_of_records(warning);
        }
        self.pass_on();
    }

    /// Under `--keep`, only the latest part is wanted, so the files go on from the present.
    fn rejoin(&mut self) {
        let mut joined = self.new_exporters();
        let (model, exporters) = self.pipeline.model_and_sink();
        joined.join(model);
        *exporters = joined;
        self.pass_on();
    }

    /// For a run that has ended: what reads the single tasks of a part of it from its trace.
    pub(super) fn close_up_reader(&self, config: &Config) -> Option<Arc<dyn CloseUpReader>> {
        if !self.life.has_ended() {
            return None;
        }
        Some(Arc::new(TraceCloseUps {
            path: self.reader.unflushed_in().unwrap_or(&self.reader.place).path().into(),
            key: self.reader.key.clone(),
            owner: self.reader.owner,
            run_folder: self.output.view().folder.map(PathBuf::from),
            options: config.pipeline_options(),
        }))
    }

    fn new_exporters(&self) -> Exporters {
        let takes = |kind| self.output.takes(kind);
        Exporters::for_run(takes(OutputKind::Paje), takes(OutputKind::Perfetto))
    }
}
