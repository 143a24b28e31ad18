//! What is known of each daemon, and its jobs in the order in which they are shown.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::message::{Severity, Text, Trace, Update};

/// A daemon sends several messages a second. After this long without one, its figures are old.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);
/// Data of this age is stale if newer data exists: the daemon lags. The page has the same rule.
const LAG_SECONDS: f64 = 10.0;
/// Busy shares are kept for a sparkline, one a second.
const HISTORY: usize = 120;

pub struct Node {
    pub label: String,
    pub hints: Vec<Text>,
    failure: Option<Text>,
    /// When the latest message came, and the daemon's clock in it.
    heard: Option<(Instant, f64)>,
    frozen: bool,
    listed: usize,
    traces: BTreeMap<String, (Trace, VecDeque<f64>)>,
}

impl Node {
    pub fn new(label: &str) -> Node {
        let (label, hints, traces) = (label.into(), Vec::new(), BTreeMap::new());
        Node { label, hints, failure: None, heard: None, frozen: false, listed: 0, traces }
    }

    pub fn take(&mut self, update: Update) {
        for trace in update.traces {
            let id = trace.id.clone();
            self.traces.entry(id).or_default().0 = trace;
        }
        let listed: BTreeSet<_> = update.order.into_iter().collect();
        self.traces.retain(|id, _| listed.contains(id));
        if self.heard.is_none_or(|(_, time)| time.floor() != update.time.floor()) {
            self.traces.values_mut().for_each(|(trace, history)| remember(trace, history));
        }
        (self.listed, self.hints, self.failure) = (listed.len(), update.hints, None);
        self.heard = Some((Instant::now(), update.time));
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        self.failure = Some(format!("{error:#}").into());
    }

    /// No more messages are awaited, so the time that other daemons take is no silence of this one.
    pub fn freeze(&mut self) {
        self.frozen = true;
    }

    fn silence(&self) -> Duration {
        self.heard.filter(|_| !self.frozen).map_or(Duration::ZERO, |(at, _)| at.elapsed())
    }

    /// Why its figures are missing or old, if they are.
    pub fn problem(&self) -> Option<&str> {
        let silent = self.silence() > LONGEST_SILENCE;
        self.failure.as_deref().or(silent.then_some("it has stopped sending"))
    }

    pub fn has_answered(&self) -> bool {
        self.heard.is_some()
    }

    /// Every job has come, and the daemon has read enough to judge it.
    pub fn is_complete(&self) -> bool {
        self.has_answered()
            && self.traces.len() == self.listed
            && self.traces.values().all(|(trace, _)| trace.caught_up)
    }
}

fn remember(trace: &Trace, history: &mut VecDeque<f64>) {
    let moves = !trace.is_over() && trace.severity != Severity::Stale;
    history.extend(trace.main_busy_share().filter(|_| moves));
    if history.len() > HISTORY {
        history.pop_front();
    }
}

pub struct Job<'a> {
    pub node: &'a Node,
    pub trace: &'a Trace,
    pub severity: Severity,
    /// How old the figures are, in seconds.
    pub age: f64,
    pub busy_history: &'a VecDeque<f64>,
}

impl Job<'_> {
    /// Tells it from all others, wherever it moves in the list.
    pub fn key(&self) -> (String, String) {
        (self.node.label.clone(), self.trace.id.clone())
    }

    /// The job may have moved on since its figures.
    pub fn is_outdated(&self) -> bool {
        matches!(self.severity, Severity::Stale | Severity::Offline)
    }

    pub fn tasks_per_second(&self) -> Option<f64> {
        self.trace.tasks_per_second().filter(|_| !self.is_outdated())
    }

    pub fn is_rank_beside(&self, other: &Job) -> bool {
        let (a, b) = (self.trace, other.trace);
        a.mpi_key.is_some()
            && (a.mpi_key, a.ranks, &a.user, &a.hpc_job)
                == (b.mpi_key, b.ranks, &b.user, &b.hpc_job)
    }
}

/// Worst first, then newest first, with the ranks of a job in order.
pub fn jobs(nodes: &[Node]) -> Vec<Job<'_>> {
    let mut jobs = Vec::new();
    for node in nodes {
        let now = node.heard.map_or(0.0, |(_, time)| time + node.silence().as_secs_f64());
        for (trace, busy_history) in node.traces.values() {
            let offline = node.problem().is_some() && !trace.is_over();
            let age = (now - trace.known_until).max(0.0);
            let lags = (trace.live || trace.backlog_bytes > 0) && age > LAG_SECONDS;
            let severity = match trace.severity {
                _ if offline => Severity::Offline,
                Severity::Healthy if lags => Severity::Stale,
                severity => severity,
            };
            jobs.push(Job { node, trace, severity, age, busy_history });
        }
    }
    let began = |job: &Job| {
        let ranks = jobs.iter().filter(|other| job.is_rank_beside(other));
        ranks.fold(job.trace.start_time, |first, rank| first.min(rank.trace.start_time)) as u64
    };
    let starts: Vec<_> = jobs.iter().map(began).collect();
    let mut jobs: Vec<_> = jobs.into_iter().zip(starts).collect();
    jobs.sort_by_key(|(Job { trace, severity, .. }, began)| {
        (severity.rank(), std::cmp::Reverse(*began), trace.mpi_key, trace.rank)
    });
    jobs.into_iter().map(|(job, _)| job).collect()
}
