//! A run as the board shows it, and as `liveness` judges it.
//!
//! `observe` follows each look at the run's files. The other methods may be called at any time.

use std::sync::Arc;
use std::time::Instant;

use super::FollowedRun;
use crate::api::board::{self, Status};
use crate::api::entry::user_and_job;
use crate::daemon::Config;
use crate::daemon::liveness::{AFTER_EXIT, FileFate, Signs};
use crate::input::tail::ProcessState;
use crate::model::{Sink, Snapshot};
use crate::os::clock;
use crate::os::host::{Presence, Recorder};
use crate::store::description::describe;

impl FollowedRun {
    pub(super) fn observe(&mut self, now: Instant) {
        let look = self.reader.tail().map(|state| state.look);
        self.liveness.observe(now, self.reader.extent(), look);
    }

    fn signs(&self, now: Instant) -> Signs {
        let reader = &self.reader;
        Signs {
            phase: self.phase(),
            copier_says: reader.tail().map(|state| state.job),
            copier_silent_for: self.liveness.copier_silent_for(now),
            quiet_for: self.liveness.quiet_for(now),
            behind_for: self.liveness.behind_for(now),
            blocked_for: reader.blocked_for(),
            has_more: reader.has_more(),
            is_read_whole: reader.backlog() == 0 && !reader.has_unflushed(),
            is_in_flush: reader.undeclared().is_some(),
            is_replaced: reader.is_replaced(),
            ends_unseen_in_pause: self.shown().is_some_and(|run| run.snapshot.ends_unseen_in_pause),
            has_ended: self.life.has_ended(),
            is_written: false,
        }
    }

    /// For a run that has been read as far as it can be.
    pub(super) fn is_over(&self, config: &Config, now: Instant) -> bool {
        let end = self.signs(now).end(&config.watch, || {
            let recorder = self.liveness.recorder.as_ref();
            (recorder.map_or(Presence::Unknown, Recorder::presence), self.file_fate())
        });
        end.inspect(|end| tracing::debug!("{}: over, since {end}", self.reader.place)).is_some()
    }

    fn file_fate(&self) -> FileFate {
        if self.reader.is_deleted() {
            FileFate::Deleted
        } else if self.reader.is_in_place() || self.reader.awaits_first_flush() {
            FileFate::InPlace
        } else {
            FileFate::Moved
        }
    }

    /// What is wrong with a flush that has stood unfinished for a while.
    pub(super) fn unfinished_flush(&self, now: Instant) -> Option<String> {
        let bytes = self.reader.undeclared()?;
        (self.liveness.quiet_for(now) >= AFTER_EXIT).then(|| {
            format!(
                "at offset {}: {} bytes lie past the size in the header, and count once the run \
                 has ended; the job was killed during a flush, or is in one now",
                bytes.start,
                bytes.end - bytes.start
            )
        })
    }

    /// The memory that its figures keep after its end.
    pub fn timeline_bytes(&self) -> usize {
        self.pipeline.timeline().map_or(0, Sink::memory_bytes)
    }

    /// What was last published.
    pub fn shown(&self) -> Option<&Arc<board::Run>> {
        self.shown.as_ref()
    }

    /// The run as it is now. It keeps its `Arc` unless something has changed.
    pub fn show(&mut self, config: &Config, now: Instant) -> Arc<board::Run> {
        if !self.reader.has_more() {
            self.liveness.note_drained(now);
        }
        let signs = Signs { is_written: self.output.is_written(), ..self.signs(now) };
        let (status, reason) = signs.status(&config.watch);
        let is_waiting = signs.has_more || now < self.not_before;
        let caught_up = self.reader.position() >= self.catch_up_to || !is_waiting;
        let has_news = self.liveness.take_news() || self.changed;
        self.changed = false;
        let output = self.output.view();
        let is_same = |before: &board::Run| {
            before.status == status
                && before.live == signs.is_live()
                && before.caught_up == caught_up
                && before.output == output
                && before.path == self.reader.place.path().to_string_lossy()
        };
        let run = match self.shown.clone() {
            // While the trace is read again, the figures stand still.
            Some(before) if before.caught_up && !caught_up => board::Run {
                backlog_bytes: self.reader.backlog(),
                warnings: self.warnings.clone(),
                output,
                ..(*before).clone()
            },
            Some(before) if !has_news && is_same(&before) => return before,
            before => {
                if before.is_none_or(|before| before.status != status) {
                    tracing::debug!("{}: now {status}, since {reason}", self.reader.place);
                }
                self.expect_work(config);
                let stale_at = clock::unix_now() + signs.seconds_until_stale(&config.watch);
                let mut run = board::Run {
                    status,
                    is_stopped: status == Status::Stale
                        && signs.copier_says == Some(ProcessState::Stopped),
                    stale_at: (!status.has_ended()).then_some(stale_at),
                    live: signs.is_live(),
                    caught_up,
                    output,
                    ..self.describe(self.figures(status, caught_up, config), config)
                };
                run.labels.clone_from(&config.labels);
                // The tail file, which tells the set-up, does not outlive its run.
                let earlier = || self.shown.as_ref().and_then(|before| before.setup.clone());
                run.setup =
                    run.setup.or_else(earlier).or_else(|| config.invocation.clone().map(Arc::new));
                config.testimony.lock().add_to(&mut run);
                run
            }
        };
        self.shown.insert(Arc::new(run)).clone()
    }

    /// The rank shows only some way into the trace, and a pipeline may have been replaced since.
    fn expect_work(&mut self, config: &Config) {
        let rank = self.shown().and_then(|run| run.rank_in_job());
        let mut entries = config.expected.iter();
        if let Some((_, expected)) = entries.find(|(whose, _)| whose.is_none() || *whose == rank) {
            self.pipeline.diagnoser_mut().expect(expected.clone());
        }
    }

    fn figures(&self, status: Status, caught_up: bool, config: &Config) -> Snapshot {
        // Silence counts only as far as a copier has vouched for it.
        let mut snapshot = self.pipeline.snapshot(if caught_up { self.vouched } else { None });
        if let Some(before) = self.shown() {
            snapshot.keep_counters_from_falling(&before.snapshot);
        }
        snapshot.timeline.reader = self.close_up_reader(config);
        if status == Status::Stale {
            snapshot.diagnoses.retain(|diagnosis| !diagnosis.critical);
        }
        if self.reader.tail().is_some_and(|state| state.job == ProcessState::Stopped) {
            (snapshot.remaining_seconds, snapshot.forecast) = (None, None);
        }
        snapshot
    }

    fn user_name(&self) -> Option<String> {
        let claimed = || self.reader.tail()?.user.clone();
        self.account.clone().or_else(claimed).or_else(|| self.user.clone())
    }

    /// Whose it is, for the log. A trace alone tells its job only once it has been read.
    pub fn user_and_job(&self) -> String {
        if let Some(shown) = self.shown() {
            return shown.user_and_job();
        }
        let tail = self.reader.tail();
        let launched = tail.and_then(|state| Some(&state.launch.as_ref()?.id));
        let job = launched.or_else(|| tail?.hpc_job.as_ref());
        user_and_job(self.user_name().as_deref(), self.reader.owner, job.map(String::as_str))
    }

    /// All but what `show` has judged.
    fn describe(&self, snapshot: Snapshot, config: &Config) -> board::Run {
        let of_files = describe(&self.reader, snapshot);
        let hpc_job = if self.reader.tail().is_some() { &of_files.hpc_job } else { &self.hpc_job };
        // The tail file is removed at a clean end, and the run must stay in its job.
        let launch = of_files.launch.clone().or_else(|| self.shown()?.launch.clone());
        let run = board::Run {
            id: self.id.clone(),
            user: self.user_name(),
            hpc_job: hpc_job.clone(),
            // The job's environment does not tell a second `run` of one step from the first.
            launch: launch
                .filter(|seen| {
                    !config.launch.as_ref().is_some_and(|own| own.is_later_turn_of(seen))
                })
                .or_else(|| config.launch.clone()),
            awaits_command: config.launch.is_some(),
            time_limit: *config.time_limit.lock(),
            backlog_bytes: self.reader.backlog(),
            tail_mismatches: self.tail_mismatches,
            memory_bytes: self.memory_bytes() as u64,
            storage: self.storage_figures(),
            warnings: self.warnings.clone(),
            ..of_files
        };
        run.with_job_id()
    }
}
