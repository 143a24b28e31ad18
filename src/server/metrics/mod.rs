//! The Prometheus exposition, built afresh at each scrape or push.
//!
//! Each other module here is a table of families. `Exporter` decides which runs and families fit in
//! `max_series`, and writes them out.

mod daemon;
pub mod family;
mod job;
mod other;
mod outlook;
mod run;
#[cfg(test)]
mod tests;
pub mod textfile;
mod user_labels;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::http::clients::Clients;
use super::{ClientRefusal, Counters, MetricsSettings};
use crate::api::board::{Board, Run};
use crate::api::job::JobDigest;
use crate::job::jobs_of;
use crate::os::clock::unix_now;
use family::{Exposition, Family, Labels, label};
use user_labels::UserLabels;

pub struct Exporter {
    settings: MetricsSettings,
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
        counters: Arc<Counters>,
        clients: Arc<Clients>,
    ) -> Exporter {
        Exporter { settings: settings.clone(), counters, clients, start_time: unix_now() }
    }

    /// This can take a tenth of a second, so a server calls it off its own thread. With a name,
    /// each series has it as its `daemon` label.
    pub fn scrape(&self, board: Board, name: Option<&str>) -> String {
        let mut text = String::new();
        let shared = name.iter().map(|name| label("daemon", name)).collect();
        self.write_all(board, &shared, &mut text);
        text
    }

    /// The series of the jobs and of the daemon itself. Each has the `shared` labels too.
    pub fn write_all(&self, board: Board, shared: &Labels, out: &mut impl Exposition) {
        let (series, omitted_series) = self.write_jobs(&board, shared, out);
        let state = daemon::DaemonFacts {
            board,
            counters: self.counters.clone(),
            clients: self.clients.clone(),
            start_time: self.start_time,
            series,
            omitted_series,
        };
        for family in daemon::FAMILIES {
            out.add(family, [(&state, shared)].into_iter());
        }
    }

    /// What matters most comes first. Returns how many series of runs are written, and how many not.
    pub fn write_jobs(
        &self,
        board: &Board,
        shared: &Labels,
        out: &mut impl Exposition,
    ) -> (usize, usize) {
        let users = UserLabels::of(board);
        let mut entries = newest_by_trace(board, shared, &users);
        let (series, omitted_series) = self.admit(&mut entries);
        if omitted_series > 0 {
            self.counters.count(ClientRefusal::Series);
        }
        // A job has a few series for its many runs, so they do not count towards `max_series`.
        let jobs = digests(board, &entries);
        let labels = |job| job::labels(job, users.of_job(job).as_deref());
        let labels: Vec<Labels> =
            jobs.iter().map(|job| [shared.clone(), labels(job)].concat()).collect();
        for family in job::FAMILIES {
            out.add(family, jobs.iter().zip(&labels));
        }
        for tier in Tier::ALL {
            for family in self.families(tier) {
                let admitted = entries.iter().filter(|entry| entry.tiers > tier as usize);
                out.add(family, admitted.map(|entry| (&**entry.run, &entry.labels)));
            }
        }
        write_other_runs(board, shared, out);
        (series, omitted_series)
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

/// The jobs that have series. What a job's own `run` has concluded goes before what is seen here.
fn digests(board: &Board, entries: &[Entry]) -> Vec<JobDigest> {
    let told: BTreeSet<_> = board.whole_jobs.iter().map(JobDigest::key).collect();
    let published = entries.iter().filter(|entry| entry.tiers > Tier::Job as usize);
    let untold = published.filter(|entry| !told.contains(&entry.run.job_key()));
    let runs: Vec<_> = untold.map(|entry| entry.run.clone()).collect();
    let mut jobs = JobDigest::of_all(&jobs_of(&runs), runs.iter().map(|run| &**run));
    jobs.extend(board.whole_jobs.iter().cloned());
    jobs.sort_by(|a, b| a.key().cmp(&b.key()));
    jobs
}

/// They are few, and their states are capped, so they do not count towards `max_series` either.
fn write_other_runs(board: &Board, shared: &Labels, out: &mut impl Exposition) {
    let mut by_path = BTreeMap::<_, (_, Labels)>::new();
    for run in &board.other_runs {
        by_path.insert(
            &run.path,
            (&**run, shared.iter().cloned().chain(other::labels(run)).collect()),
        );
    }
    for family in other::FAMILIES {
        out.add(family, by_path.values().map(|(run, labels)| (*run, labels)));
    }
}

/// A rerun has the labels of the run before it, which gives way if it has ended. Runs that go on come first,
/// then the older ones, so that a newcomer takes no series from a job that is being watched.
fn newest_by_trace<'a>(board: &'a Board, shared: &Labels, users: &UserLabels) -> Vec<Entry<'a>> {
    let runs = || board.runs.iter().filter(|run| !run.is_past);
    let mut hosts = BTreeMap::<_, BTreeSet<_>>::new();
    for run in runs() {
        hosts.entry((run.job_key(), &run.path)).or_default().insert(&run.host);
    }
    // The board is in order of admission.
    let mut by_trace = BTreeMap::<_, Vec<(usize, &Arc<Run>)>>::new();
    for (order, run) in runs().enumerate() {
        let is_on_several_hosts = hosts[&(run.job_key(), &run.path)].len() > 1;
        let sharers =
            by_trace.entry((run::trace_label(run, is_on_several_hosts), run.owner)).or_default();
        sharers.retain(|(_, earlier)| !earlier.status.has_ended());
        sharers.push((order, run));
    }
    // Programs that run side by side have one path until they flush.
    let mut newest = BTreeMap::new();
    for ((trace, owner), sharers) in by_trace {
        for (index, (order, run)) in sharers.into_iter().enumerate() {
            let label = if index == 0 { trace.clone() } else { format!("{trace}#{}", run.id) };
            newest.insert((label, owner), (order, run));
        }
    }
    let mut newest: Vec<_> = newest.into_iter().collect();
    newest.sort_by_key(|(_, (order, run))| (run.status.has_ended(), *order));
    let entry = |((trace, _), (_, run)): ((String, u32), (usize, &'a Arc<Run>))| {
        let labels = shared
            .iter()
            .cloned()
            .chain(run::labels(run, &trace, users.of_run(run).as_deref()))
            .collect();
        Entry { run, labels, tiers: 0 }
    };
    newest.into_iter().map(entry).collect()
}

/// The rows of the reference, for runs, jobs, other programs' traces and the daemon.
#[cfg(test)]
pub fn reference_rows() -> [Vec<[String; 4]>; 4] {
    // Summing by kind gives the same family with a label less.
    let of_runs = [
        work::TOTALS,
        work::DETAILS,
        work::EACH_WORKER,
        outlook::FAMILIES,
        run::STATE,
        run::READING,
        run::TRACE_DISK,
    ];
    [
        of_runs.into_iter().flatten().map(Family::row).collect(),
        job::FAMILIES.iter().map(Family::row).collect(),
        other::FAMILIES.iter().map(Family::row).collect(),
        daemon::FAMILIES.iter().map(Family::row).collect(),
    ]
}
