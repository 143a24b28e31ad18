//! What is known of each daemon.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use crate::api::entry::RunEntry;
use crate::api::message::Update;
use crate::api::severity::Severity;
use crate::text::printable;

/// A daemon sends several messages a second. After this long without one, its figures are old.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);
/// Busy shares are kept for a sparkline, one a second.
const HISTORY: usize = 120;

#[derive(Default)]
pub struct ShownNode {
    pub label: String,
    pub hints: Vec<String>,
    pub hidden_jobs: u32,
    failure: Option<String>,
    /// When the latest message came, and the daemon's clock in it.
    heard: Option<(Instant, f64)>,
    frozen: bool,
    listed: usize,
    traces: BTreeMap<String, (RunEntry, VecDeque<f64>)>,
}

impl ShownNode {
    pub fn new(label: &str) -> ShownNode {
        ShownNode { label: label.into(), ..ShownNode::default() }
    }

    pub fn take(&mut self, update: Update) {
        for trace in update.traces {
            let id = trace.run.id.clone();
            self.traces.entry(id).or_default().0 = trace;
        }
        let listed: BTreeSet<_> = update.order.into_iter().collect();
        self.traces.retain(|id, _| listed.contains(id));
        if self.heard.is_none_or(|(_, time)| time.floor() != update.time.floor()) {
            self.traces.values_mut().for_each(|(trace, history)| remember(trace, history));
        }
        self.listed = listed.len();
        self.hints = update.hints;
        self.hidden_jobs = update.hidden_jobs;
        self.failure = None;
        self.heard = Some((Instant::now(), update.time));
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        self.failure = Some(printable(&format!("{error:#}")).into());
    }

    /// No more messages are awaited, so the time that other daemons take is no silence of this one.
    pub fn freeze(&mut self) {
        self.frozen = true;
    }

    fn silence(&self) -> Duration {
        match self.heard {
            Some((at, _)) if !self.frozen => at.elapsed(),
            _ => Duration::ZERO,
        }
    }

    /// The daemon's clock. Ours may differ, so only its pace is used.
    pub fn now(&self) -> f64 {
        self.heard.map_or(0.0, |(_, time)| time + self.silence().as_secs_f64())
    }

    /// Each run, and its busy shares of the last two minutes.
    pub fn runs(&self) -> impl Iterator<Item = (&RunEntry, &VecDeque<f64>)> {
        self.traces.values().map(|(entry, history)| (entry, history))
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
            && self.traces.values().all(|(trace, _)| trace.run.caught_up)
    }
}

fn remember(entry: &RunEntry, history: &mut VecDeque<f64>) {
    if !entry.run.status.has_ended() && entry.severity != Severity::Stale {
        history.extend(entry.run.main_busy_share());
    }
    if history.len() > HISTORY {
        history.pop_front();
    }
}
