//! The jobs of all nodes together, in the order in which they are shown.

use std::collections::{BTreeMap, VecDeque};

use super::node::ShownNode;
use crate::api::board::Run;
use crate::api::entry::RunEntry;
use crate::api::job::Job;
use crate::api::severity::Severity;
use crate::job::jobs_of_entries;

/// A severity, or what `top` makes of a daemon that says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShownState {
    Offline,
    Known(Severity),
}

impl ShownState {
    /// Worst first: a silent daemon comes right after a hang.
    fn order(self) -> (Severity, bool) {
        match self {
            ShownState::Offline => (Severity::Critical, true),
            ShownState::Known(severity) => (severity, false),
        }
    }

    /// The job may have moved on since its figures.
    pub fn is_outdated(self) -> bool {
        matches!(self, ShownState::Offline | ShownState::Known(Severity::Stale))
    }
}

pub struct ShownRun<'a> {
    pub node: &'a ShownNode,
    pub entry: &'a RunEntry,
    pub state: ShownState,
    /// How old the figures are, in seconds.
    pub age: f64,
    pub busy_history: &'a VecDeque<f64>,
}

impl ShownRun<'_> {
    pub fn run(&self) -> &Run {
        &self.entry.run
    }

    /// Over the last few seconds, or over the whole run once that is over.
    pub fn tasks_per_second(&self) -> Option<f64> {
        let figures = &self.run().snapshot;
        if self.state.is_outdated() {
            None
        } else if self.run().status.has_ended() {
            let seconds = figures.traced_seconds;
            if seconds > 0.0 { Some(figures.tasks_executed? as f64 / seconds) } else { None }
        } else {
            figures
                .kinds
                .iter()
                .filter_map(|kind| kind.recent_tasks_per_second)
                .reduce(|a, b| a + b)
        }
    }
}

pub struct ShownJob<'a> {
    pub job: Job,
    pub state: ShownState,
    /// By rank. There is at least one.
    pub runs: Vec<ShownRun<'a>>,
}

impl ShownJob<'_> {
    /// The index of the run that matters most: the culprit's, or the worst.
    pub fn first_run(&self) -> usize {
        let first = self.job.traces.first();
        self.runs.iter().position(|shown| Some(&shown.run().id) == first).unwrap_or(0)
    }

    pub fn has_ranks(&self) -> bool {
        self.job.has_parts()
    }
}

/// Worst first, then newest first.
pub fn jobs(nodes: &[ShownNode]) -> Vec<ShownJob<'_>> {
    // A job's first rank also shows the others, so two daemons can give the same run.
    let mut runs = BTreeMap::<&str, ShownRun>::new();
    for shown in nodes.iter().flat_map(runs_of) {
        let id = shown.entry.run.id.as_str();
        if runs.get(id).is_none_or(|known| known.state.is_outdated()) {
            runs.insert(id, shown);
        }
    }
    let mut jobs = Vec::new();
    for job in jobs_of_entries(runs.values().map(|shown| shown.entry)) {
        let members = job.rank_figures.iter().filter_map(|rank| runs.remove(rank.trace.as_str()));
        let members: Vec<_> = members.collect();
        let outdated = members.iter().map(|shown| shown.state).filter(|state| state.is_outdated());
        let own = ShownState::Known(job.severity);
        let is_offline = members.iter().all(|shown| shown.state == ShownState::Offline);
        let worst = outdated.chain([own]).min_by_key(|state| state.order()).unwrap_or(own);
        let state = if is_offline { ShownState::Offline } else { worst };
        jobs.push(ShownJob { job, state, runs: members });
    }
    jobs.sort_by_key(|shown| shown.state.order());
    jobs
}

fn runs_of(node: &ShownNode) -> impl Iterator<Item = ShownRun<'_>> {
    let now = node.now();
    // A daemon also lists the results of earlier times, which are not what `top` is asked for.
    node.runs().filter(|(entry, _)| !entry.run.is_past).map(move |(entry, busy_history)| {
        let run = &entry.run;
        let is_overdue = run.stale_at.is_some_and(|deadline| now > deadline);
        let state = match entry.severity {
            _ if node.problem().is_some() && !run.status.has_ended() => ShownState::Offline,
            Severity::Healthy if is_overdue => ShownState::Known(Severity::Stale),
            severity => ShownState::Known(severity),
        };
        ShownRun { node, entry, state, age: (now - run.known_until).max(0.0), busy_history }
    })
}
