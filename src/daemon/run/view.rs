//! A run as the board shows it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::FollowedRun;
use crate::api::board::{self, Status};
use crate::daemon::{Config, ending};
use crate::input::tail::ProcessState;
use crate::model::vocabulary::Phase;

/// Around a flush, bytes are missing for a moment. For longer, the trace file has been lost.
const LONGEST_GAP: Duration = Duration::from_secs(3);

impl FollowedRun {
    fn is_live(&self) -> bool {
        !self.ended
            && ending::live_tail(&self.stream).is_some()
            && self.stream.blocked_for() < LONGEST_GAP
    }

    fn status(&mut self, config: &Config) -> Status {
        let (phase, is_live) = (self.phase(), self.is_live());
        // Whoever sees that a run has ended may open its Paje file.
        let is_written = self.output.is_written();
        let is_whole = self.stream.backlog() == 0 && !self.stream.has_unflushed() && !is_live;
        let is_stopped = self.stream.tail().is_some_and(|state| state.job == ProcessState::Stopped);
        let is_silent = self.stream.quiet_for().max(self.stream.blocked_for())
            >= config.watch.stale_after
            && !self.stream.has_more();
        match phase {
            Phase::Finished if is_written && (self.ended || is_whole) => Status::Finished,
            _ if is_written && self.ended => Status::Aborted,
            _ if is_stopped || (is_silent && !is_live) => Status::Stale,
            Phase::Starting => Status::Starting,
            Phase::Paused => Status::Paused,
            Phase::Running | Phase::Finished => Status::Running,
        }
    }

    /// What was last published.
    pub fn shown(&self) -> Option<&Arc<board::Run>> {
        self.shown.as_ref()
    }

    /// The run as it is now. It keeps its `Arc` unless something has changed.
    pub fn show(&mut self, config: &Config) -> Arc<board::Run> {
        let (status, output) = (self.status(config), self.output.view());
        let is_waiting = self.stream.has_more() || Instant::now() < self.not_before;
        let caught_up = self.stream.position() >= self.catch_up_to || !is_waiting;
        let is_live = self.is_live();
        let path = self.stream.place.path().to_string_lossy();
        let before = self.shown.take();
        let run = match before {
            Some(before) if before.caught_up && !caught_up => {
                let (backlog_bytes, warnings) = (self.stream.backlog(), self.warnings.clone());
                Arc::new(board::Run { backlog_bytes, output, warnings, ..(*before).clone() })
            }
            Some(before)
                if !(self.changed || is_live || before.live)
                    && (before.status, before.caught_up, &before.output)
                        == (status, caught_up, &output)
                    && before.path == path =>
            {
                before
            }
            _ => Arc::new(self.describe(status, caught_up, is_live, before.as_deref())),
        };
        self.changed = false;
        self.shown.insert(run).clone()
    }

    fn describe(
        &self,
        status: Status,
        caught_up: bool,
        live: bool,
        before: Option<&board::Run>,
    ) -> board::Run {
        let (stream, tail) = (&self.stream, self.stream.tail());
        // Silence counts only while a copier vouches for it, and up to a killed job's end.
        let vouched = self.vouched.filter(|_| caught_up && (live || self.ended));
        let mut snapshot = self.pipeline.snapshot(vouched);
        if let Some(before) = before {
            snapshot.keep_counters_from_falling(&before.snapshot);
        }
        if status == Status::Stale {
            snapshot.diagnoses.retain(|diagnosis| !diagnosis.critical);
        }
        board::Run {
            id: self.id.clone(),
            file: stream.place.name().to_string_lossy().into(),
            path: stream.place.path().to_string_lossy().into(),
            host: stream.key.host.clone(),
            pid: stream.key.pid,
            program: stream.header.program.clone().or_else(|| tail?.program.clone()),
            user: tail.and_then(|state| state.user.clone()).or_else(|| self.user.clone()),
            hpc_job: tail.map_or(&self.hpc_job, |state| &state.hpc_job).clone(),
            status,
            start_time: stream.start_time,
            known_until: stream.start_time + snapshot.elapsed_seconds,
            live,
            caught_up,
            backlog_bytes: stream.backlog(),
            tail: stream.unflushed_in().map(|tail| tail.path().to_string_lossy().into()),
            tail_mismatches: self.tail_mismatches,
            output: self.output.view(),
            warnings: self.warnings.clone(),
            snapshot,
        }
    }
}
