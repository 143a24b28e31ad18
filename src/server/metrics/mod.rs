//! The Prometheus exposition, built afresh at each scrape.
//!
//! Each other module here is a table of families. `Exporter` decides which runs and families fit in
//! `max_series`, and writes them out.

mod daemon;
mod family;
mod job;
mod other;
mod outlook;
mod run;
#[cfg(test)]
mod tests;
pub mod textfile;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::http::clients::Clients;
use super::{Counters, MetricsSettings, Refusal};
use crate::api::board::{Board, BoardFeed, Run};
use crate::api::job::jobs_of;
use crate::os::clock::unix_now;
use family::{Family, Labels, label};

pub struct Exporter {
    settings: MetricsSettings,
    board: BoardFeed,
    counters: Arc<Counters>,
    clients: Arc<Clients>,
    start_time: f64,
}

/// The families of a run, in the order in which the limit on series admits them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tier {
    /// How the trace is read. These alone appear during a replay.
    Reading,
    Job,
    /// By worker, task name or peer.
    Detail,
}

/// A run in a scrape.
struct Entry<'a> {
    run: &'a Arc<Run>,
    labels: Labels,
    /// How many tiers are published.
    tiers: usize,
}

impl Exporter {
    pub fn new(
        settings: &MetricsSettings,
        board: BoardFeed,
        counters: Arc<Counters>,
        clients: Arc<Clients>,
    ) -> Exporter {
        Exporter { settings: settings.clone(), board, counters, clients, start_time: unix_now() }
    }

    /// This can take a tenth of a second, so a server calls it off its own thread.
    pub fn scrape_of(&self, board: Arc<Board>) -> String {
        self.write(board, &Labels::new())
    }

    /// With a name, each series has it as its `daemon` label.
    fn scrape_as(&self, name: Option<&str>) -> String {
        let board = self.board.borrow().clone();
        self.write(board, &name.iter().map(|name| label("daemon", name)).collect())
    }

    fn write(&self, board: Arc<Board>, shared: &Labels) -> String {
        let mut entries = newest_by_trace(&board, shared);
        let (series, omitted_series) = self.admit(&mut entries);
        if omitted_series > 0 {
            self.counters.count(Refusal::Series);
        }
        let mut text = String::new();
        for tier in Tier::ALL {
            for family in self.families(tier) {
                let admitted = entries.iter().filter(|entry| entry.tiers > tier as usize);
                family.write(admitted.map(|entry| (&**entry.run, &entry.labels)), &mut text);
            }
        }
        write_jobs(&entries, shared, &mut text);
        write_other_runs(&board, shared, &mut text);
        let state = daemon::State {
            board,
            counters: self.counters.clone(),
            clients: self.clients.clone(),
            start_time: self.start_time,
            series,
            omitted_series,
        };
        for family in daemon::FAMILIES {
            family.write([(&state, shared)].into_iter(), &mut text);
        }
        text
    }

    fn families(&self, tier: Tier) -> impl Iterator<Item = &'static Family<Run>> {
        let lists: [&[Family<Run>]; 3] = match (tier, self.settings.sum_workers_by_kind) {
            (Tier::Reading, _) => [run::READING, run::TRACE_DISK, &[]],
            (Tier::Job, _) => [run::STATE, work::TOTALS, outlook::FAMILIES],
            (Tier::Detail, false) => [work::DETAILS, work::EACH_WORKER, &[]],
            (Tier::Detail, true) => [work::DETAILS, work::SUMMED_WORKERS, &[]],
        };
        lists.into_iter().flatten()
    }

    /// Gives every run a tier before any gets the next, so that one wide job hides no other.
    /// Returns how many series are published, and how many are not.
    fn admit(&self, entries: &mut [Entry]) -> (usize, usize) {
        let mut published = 0;
        let mut omitted = 0;
        for tier in Tier::ALL {
            for entry in entries.iter_mut() {
                if tier != Tier::Reading && !entry.run.caught_up {
                    continue;
                }
                let series: usize = self.families(tier).map(|family| family.count(entry.run)).sum();
                if entry.tiers == tier as usize && published + series <= self.settings.max_series {
                    entry.tiers += 1;
                    published += series;
                } else {
                    omitted += series;
                }
            }
        }
        (published, omitted)
    }
}

impl Tier {
    const ALL: [Tier; 3] = [Tier::Reading, Tier::Job, Tier::Detail];
}

/// A job has a few series for its many runs, so they do not count towards `max_series`.
fn write_jobs(entries: &[Entry], shared: &Labels, text: &mut String) {
    let published = entries.iter().filter(|entry| entry.tiers > Tier::Job as usize);
    let jobs = jobs_of(&published.map(|entry| entry.run.clone()).collect::<Vec<_>>());
    let mut labelled: Vec<(_, Labels)> = Vec::new();
    let mut seen = BTreeSet::new();
    for job in jobs.iter().filter(|job| seen.insert((&job.id, &job.user, &job.hpc_job))) {
        labelled.push((job, shared.iter().cloned().chain(job::labels(job)).collect()));
    }
    labelled.sort_by_key(|(job, _)| &job.id);
    for family in job::FAMILIES {
        family.write(labelled.iter().map(|(job, labels)| (*job, labels)), text);
    }
}

/// They are few, and their states are capped, so they do not count towards `max_series` either.
fn write_other_runs(board: &Board, shared: &Labels, text: &mut String) {
    let mut by_path = BTreeMap::<_, (_, Labels)>::new();
    for run in &board.other_runs {
        by_path.insert(
            &run.path,
            (&**run, shared.iter().cloned().chain(other::labels(run)).collect()),
        );
    }
    for family in other::FAMILIES {
        family.write(by_path.values().map(|(run, labels)| (*run, labels)), text);
    }
}

/// A rerun has the labels of the run before it, which gives way if it has ended. Runs that go on come first,
/// then the older ones, so that a newcomer takes no series from a job that is being watched.
fn newest_by_trace<'a>(board: &'a Board, shared: &Labels) -> Vec<Entry<'a>> {
    let runs = || board.runs.iter().filter(|run| !run.is_past);
    let mut hosts = BTreeMap::<_, BTreeSet<_>>::new();
    for run in runs() {
        hosts.entry((&run.job, &run.path)).or_default().insert(&run.host);
    }
    // The board is in order of admission.
    let mut by_trace = BTreeMap::<_, Vec<(usize, &Arc<Run>)>>::new();
    for (order, run) in runs().enumerate() {
        let is_on_several_hosts = hosts[&(&run.job, &run.path)].len() > 1;
        let sharers = by_trace.entry(run::trace_label(run, is_on_several_hosts)).or_default();
        sharers.retain(|(_, earlier)| !earlier.status.has_ended());
        sharers.push((order, run));
    }
    // Programs that run side by side have one path until they flush.
    let mut newest = BTreeMap::new();
    for (trace, sharers) in by_trace {
        for (index, (order, run)) in sharers.into_iter().enumerate() {
            let label = if index == 0 { trace.clone() } else { format!("{trace}#{}", run.id) };
            newest.insert(label, (order, run));
        }
    }
    let mut newest: Vec<_> = newest.into_iter().collect();
    newest.sort_by_key(|(_, (order, run))| (run.status.has_ended(), *order));
    let entry = |(trace, (_, run)): (String, (usize, &'a Arc<Run>))| {
        let labels = shared.iter().cloned().chain(run::labels(run, &trace)).collect();
        Entry { run, labels, tiers: 0 }
    };
    newest.into_iter().map(entry).collect()
}
