//! Makes the board, and tells the log of stalls and of why nothing has appeared.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::{Engine, Subject};
use crate::api::board::{Board, Health};
use crate::daemon::life::Mode;
use crate::daemon::step::TICK;
use crate::daemon::{Role, hints};
use crate::job::settle_job_ids;
use crate::os::clock;
use crate::text::printable;

/// The longest time between two boards, with runs to follow and without.
const HEARTBEAT: Duration = Duration::from_millis(250);
const IDLE_HEARTBEAT: Duration = Duration::from_secs(1);
/// Each board costs the server work for each run, so with more runs changes are gathered for longer.
const GAP_FOR_EACH_RUN: Duration = Duration::from_millis(5);
/// How long nothing may appear before the log says why that may be.
const HINT_DELAY: Duration = Duration::from_secs(3);
const MAX_LOGGED_HINTS: usize = 32;
const MAX_SHOWN_STALLS: usize = 32;

pub(super) struct Publisher {
    board: watch::Sender<Arc<Board>>,
    pub is_outdated: bool,
    published_at: Instant,
    started_at: Instant,
    pub given_hints: Vec<String>,
    logged_hints: Vec<String>,
    stalls: Vec<Subject>,
    stalled_paths: BTreeSet<String>,
}

impl Publisher {
    pub fn new(board: watch::Sender<Arc<Board>>, now: Instant) -> Publisher {
        Publisher {
            board,
            is_outdated: true,
            published_at: now,
            started_at: now,
            given_hints: Vec::new(),
            logged_hints: Vec::new(),
            stalls: Vec::new(),
            stalled_paths: BTreeSet::new(),
        }
    }
}

impl Engine {
    /// Returns when the next board is due.
    pub(super) fn publish_if_due(&mut self, now: Instant) -> Instant {
        if now >= self.board_due() {
            self.publish(now);
        }
        self.board_due()
    }

    fn board_due(&self) -> Instant {
        let gap = match self.runs.len() as u32 {
            runs if self.publisher.is_outdated => (GAP_FOR_EACH_RUN * (runs + 1)).min(TICK),
            0 if !self.chores.is_converting() => IDLE_HEARTBEAT,
            _ => HEARTBEAT,
        };
        self.publisher.published_at + gap
    }

    pub(super) fn publish(&mut self, now: Instant) {
        self.ended_runs.tidy(now, &self.context.config);
        let ended = self.ended_runs.views(self.mode == Mode::Finishing);
        let mut numbered: Vec<_> = ended.chain(self.runs.views()).collect();
        numbered.sort_by_key(|(number, _)| *number);
        let mut runs: Vec<_> = numbered.into_iter().map(|(_, run)| run).collect();
        let mut hints = self.publisher.given_hints.clone();
        let other_runs = self.runs.foreign_views();
        if runs.is_empty() && other_runs.is_empty() {
            hints.extend(self.explain_emptiness(now));
        }
        let ids: HashSet<_> = runs.iter().map(|run| &run.id).collect();
        let past_runs = self.chores.past_runs.iter().filter(|run| !ids.contains(&run.id));
        let mut all_runs: Vec<_> = past_runs.cloned().collect();
        all_runs.append(&mut runs);
        settle_job_ids(&mut all_runs);
        let stalled_paths = self.publisher.stalled_paths.iter().take(MAX_SHOWN_STALLS);
        let health = Health {
            heartbeat: clock::unix_now(),
            runs_started: self.runs.arrivals(),
            refused: self.refusals.counts(),
            disk: self.chores.disk,
            output_total: self.context.outputs.total.figures(),
            stalled_paths: stalled_paths.cloned().collect(),
            memory_limit_bytes: self.context.config.limits.memory.0,
            memory_bytes: (self.runs.memory_bytes() + self.ended_runs.memory_bytes()) as u64,
            internal_errors: self.internal_errors,
        };
        self.publisher.board.send_replace(Arc::new(Board {
            runs: all_runs,
            other_runs,
            hints,
            unreadable: self.chores.unreadable.clone(),
            wanted: self.chores.wanted.clone(),
            health,
            ..Board::default()
        }));
        self.publisher.is_outdated = false;
        self.publisher.published_at = now;
    }

    fn explain_emptiness(&mut self, now: Instant) -> Vec<String> {
        let publisher = &mut self.publisher;
        let mut hints = hints::explain(&self.finder, &self.refusals);
        let is_overdue = self.runs.arrivals() == 0 && now >= publisher.started_at + HINT_DELAY;
        if self.role == Role::Service && is_overdue {
            if publisher.logged_hints.is_empty() {
                tracing::info!("no trace has appeared yet");
            }
            for hint in &hints {
                let logged = &mut publisher.logged_hints;
                if !logged.contains(hint) && logged.len() < MAX_LOGGED_HINTS {
                    tracing::info!("{}", printable(hint));
                    logged.push(hint.clone());
                }
            }
        }
        let stalls = publisher.stalled_paths.iter().take(MAX_SHOWN_STALLS);
        hints.splice(..0, stalls.map(|path| stall_sentence(path)));
        hints
    }

    /// Tells the board and the log of each stall that has begun or ended.
    pub(super) fn report_stalls(&mut self) {
        let stalls = self.pool.stalled();
        if stalls == self.publisher.stalls {
            return;
        }
        for subject in stalls.iter().filter(|it| !self.publisher.stalls.contains(it)) {
            if let Subject::Run(number) = subject {
                let sentence = stall_sentence(&self.name_of(subject));
                self.runs.mark_stalled(*number, sentence, clock::unix_now());
            }
        }
        let named = stalls.iter().filter(|subject| **subject != Subject::Closing);
        let paths: BTreeSet<_> = named.map(|subject| self.name_of(subject)).collect();
        for path in paths.difference(&self.publisher.stalled_paths) {
            tracing::warn!("{path}: stalled: its file system does not answer; all else goes on");
        }
        for path in self.publisher.stalled_paths.difference(&paths) {
            tracing::info!("{path}: its file system answers again");
        }
        self.publisher.stalls = stalls;
        self.publisher.stalled_paths = paths;
        self.publisher.is_outdated = true;
    }

    /// The path that a task works on, fit for the log.
    pub(super) fn name_of(&self, subject: &Subject) -> String {
        let path = match subject {
            Subject::Folder(path) | Subject::File(path) => Some(path.as_path()),
            Subject::Run(number) => self.runs.path_of(*number),
            Subject::OutputOf(_) | Subject::Chore(_) => Some(self.context.outputs.dir.as_path()),
            Subject::Closing => None,
        };
        path.map_or("a run that has left".into(), |path| printable(&path.to_string_lossy()).into())
    }
}

fn stall_sentence(path: &str) -> String {
    format!("Stalled: the file system of {path} does not answer.")
}
