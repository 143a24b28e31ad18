//! One side of a comparison: a job's figures summed over its ranks, for each of its repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};

use super::settings;
use crate::api::board::Status;
use crate::api::exit::EndingKind;
use crate::api::job::Job;
use crate::job::jobs_of;
use crate::model::Snapshot;
use crate::model::account::KindAccount;
use crate::model::graph::GraphFigures;
use crate::model::vocabulary::IdleReason;
use crate::pipeline::Options;
use crate::starpu::WorkerKind;
use crate::store::paths::{self, LoadedRuns, Rereading};
use crate::store::result::RunResult;

/// In a normal distribution, the 90th percentile is this many deviations above the median.
const DEVIATIONS_TO_P90: f64 = 1.28;

pub struct Side {
    pub path: String,
    /// There is at least one.
    pub repeats: Vec<Repeat>,
}

#[derive(Default)]
pub struct Repeat {
    pub job: String,
    /// Why its time is not that of a whole run, if it is not.
    pub shortfall: Option<&'static str>,
    pub elapsed_seconds: f64,
    /// From the first task's submission to the last one's end.
    pub span_seconds: Option<f64>,
    pub workers: BTreeMap<WorkerKind, u32>,
    pub tasks: BTreeMap<(Arc<str>, WorkerKind), TaskSum>,
    /// How much of the chain that held the run up was in tasks of each name.
    pub chain_seconds: BTreeMap<Arc<str>, f64>,
    pub idle_seconds: BTreeMap<(IdleReason, WorkerKind), f64>,
    pub transfer_bytes: Option<f64>,
    pub message_bytes: Option<f64>,
    pub critical_path_seconds: Option<f64>,
    pub area_bound_seconds: Option<f64>,
    /// What the trace tells of the set-up, and what only a copier or `run` saw.
    pub machine: BTreeMap<String, String>,
    pub invocation: Option<BTreeMap<String, String>>,
    pub labels: BTreeMap<String, String>,
    /// The command's words, the variables and the labels, each under a name.
    pub settings: BTreeMap<String, String>,
    pub flops_per_second: Option<f64>,
    /// That of the GPUs, if there are any.
    pub account: Option<KindAccount>,
}

#[derive(Clone, Copy, Default)]
pub struct TaskSum {
    pub count: f64,
    pub seconds: f64,
    /// Of that sum, estimated from the spread of the tasks' times.
    pub variance: f64,
}

/// A figure over a side's repeats.
#[derive(Clone, Copy)]
pub struct Mean {
    pub value: f64,
    /// The variance of one repeat. It takes two to know it.
    pub variance: Option<f64>,
    pub repeats: f64,
}

pub fn load_all(paths: &[PathBuf], options: &Options) -> LoadedRuns {
    let rereading = if options.group_names { Rereading::Always } else { Rereading::IfUnfinished };
    paths::load(paths, options, rereading)
}

impl Side {
    pub fn load(path: &Path, options: &Options) -> anyhow::Result<Side> {
        let loaded = load_all(&[path.into()], options);
        ensure!(loaded.errors.is_empty(), "{}: not all of it can be read", path.display());
        let repeats = Repeat::all_of(&loaded.results);
        if !repeats.iter().all(|repeat| repeat.is_like(&repeats[0])) {
            let ids: Vec<_> = repeats.iter().take(8).map(|repeat| repeat.job.as_str()).collect();
            bail!(
                "{}: it holds {} jobs that are not repeats of one another ({}); name one's job-ID.json, run folder or traces, or name this PATH alone to rank them",
                path.display(),
                repeats.len(),
                ids.join(", ")
            );
        }
        Ok(Side { path: path.to_string_lossy().into_owned(), repeats })
    }

    /// `None` unless every repeat has the figure.
    pub fn mean(&self, figure: impl Fn(&Repeat) -> Option<f64>) -> Option<Mean> {
        let values: Vec<f64> = self.repeats.iter().map(figure).collect::<Option<_>>()?;
        let repeats = values.len() as f64;
        let value = values.iter().sum::<f64>() / repeats;
        let squares: f64 = values.iter().map(|each| (each - value).powi(2)).sum();
        Some(Mean { value, variance: (repeats > 1.0).then(|| squares / (repeats - 1.0)), repeats })
    }

    pub fn shortfall(&self) -> Option<&'static str> {
        self.repeats.iter().find_map(|repeat| repeat.shortfall)
    }
}

impl Repeat {
    /// One for each job, the earliest first.
    pub fn all_of(results: &[RunResult]) -> Vec<Repeat> {
        let mut jobs = jobs_of(&paths::runs_of(results));
        jobs.sort_by(|a, b| a.start_time.total_cmp(&b.start_time));
        let repeat = |job: &Job| {
            let members = results.iter().filter(|result| result.run.job_key() == job.key());
            Repeat::of(job, &members.collect::<Vec<_>>())
        };
        jobs.iter().map(repeat).collect()
    }

    fn of(job: &Job, members: &[&RunResult]) -> Repeat {
        let snapshots = || members.iter().map(|member| &member.run.snapshot);
        let graphs = || snapshots().filter_map(|snapshot| snapshot.graph.as_ref());
        let sum_of = |bytes: fn(&Snapshot) -> &Option<BTreeMap<String, u64>>| {
            let known = snapshots().filter_map(|snapshot| bytes(snapshot).as_ref());
            known
                .map(|by_peer| by_peer.values().map(|&bytes| bytes as f64).sum())
                .reduce(|a: f64, b| a + b)
        };
        let kind = job.ending.as_ref().map(|ending| ending.kind);
        let shortfall = if members.iter().any(|member| member.run.status != Status::Finished) {
            Some("did not end cleanly")
        } else if kind.is_some_and(|kind| kind != EndingKind::Clean) {
            Some("ended with a failure")
        } else if job.ranks_seen < job.ranks {
            Some("lacks some of its ranks")
        } else {
            kind.is_none().then_some("is not known to have ended")
        };
        // Steps that ran in turn add up. Of ranks side by side, the longest counts.
        let longest_of = |seconds: fn(&GraphFigures) -> f64| {
            let mut by_rank = BTreeMap::<_, f64>::new();
            for (index, run) in members.iter().map(|member| &member.run).enumerate() {
                let lane =
                    run.rank_in_job().unwrap_or(if job.ranks == 1 { 0 } else { index as u32 });
                if let Some(graph) = &run.snapshot.graph {
                    *by_rank.entry(lane).or_default() += seconds(graph);
                }
            }
            by_rank.into_values().reduce(f64::max)
        };
        let mut repeat = Repeat {
            job: job.id.clone(),
            shortfall,
            elapsed_seconds: job.elapsed_seconds,
            span_seconds: longest_of(|graph| graph.span_seconds),
            transfer_bytes: sum_of(|snapshot| &snapshot.transfer_bytes),
            message_bytes: sum_of(|snapshot| &snapshot.mpi_sent_bytes),
            critical_path_seconds: longest_of(|graph| graph.critical_path_seconds),
            area_bound_seconds: longest_of(|graph| graph.area_bound_seconds),
            invocation: invocation_of(members),
            labels: job.labels.clone(),
            settings: settings_of(job, members),
            flops_per_second: job.flops_per_second,
            account: job.account.as_ref().and_then(|account| account.kinds.first().cloned()),
            ..Repeat::default()
        };
        snapshots().for_each(|snapshot| repeat.add(snapshot));
        let longest = graphs().max_by(|a, b| a.span_seconds.total_cmp(&b.span_seconds));
        let chain = longest.into_iter().flat_map(|graph| &graph.chain.tasks);
        repeat.chain_seconds = chain.map(|tasks| (tasks.name.clone(), tasks.seconds)).collect();

        let workers = repeat
            .workers
            .iter()
            .map(|(kind, count)| (format!("{} workers", kind.title()), count.to_string()));
        repeat.machine = workers.collect();
        repeat.machine.insert("ranks".into(), job.ranks.to_string());
        let release = snapshots().find_map(|snapshot| snapshot.layout);
        repeat.machine.extend(release.map(|release| ("StarPU".into(), release.to_string())));
        repeat
    }

    fn add(&mut self, snapshot: &Snapshot) {
        for kind in &snapshot.kinds {
            let workers = self.workers.entry(kind.kind).or_default();
            *workers = workers.saturating_add(kind.workers);
            for (reason, seconds) in snapshot.lost_seconds(kind) {
                *self.idle_seconds.entry((reason, kind.kind)).or_default() += seconds;
            }
        }
        for task in &snapshot.task_details {
            let sum = self.tasks.entry((task.name.clone(), task.kind)).or_default();
            let spread = task.p90_seconds.zip(task.p50_seconds).map_or(0.0, |(p90, p50)| p90 - p50);
            sum.count += task.timed as f64;
            sum.seconds += task.seconds;
            sum.variance += task.timed as f64 * (spread / DEVIATIONS_TO_P90).powi(2);
        }
    }

    /// Whether the two did the same work with the same set-up.
    pub fn is_like(&self, other: &Repeat) -> bool {
        self.facts() == other.facts()
            && self.invocation == other.invocation
            && self.labels == other.labels
    }

    /// What the trace tells of the machine and the work.
    pub fn facts(&self) -> BTreeMap<String, String> {
        let count: f64 = self.tasks.values().map(|sum| sum.count).sum();
        self.machine.clone().into_iter().chain([("tasks".into(), count.to_string())]).collect()
    }
}

/// Where the ranks or the steps differ, all their values are listed.
fn merged(values: impl Iterator<Item = (String, String)>) -> BTreeMap<String, String> {
    let mut by_name = BTreeMap::<String, BTreeSet<String>>::new();
    for (name, value) in values {
        by_name.entry(name).or_default().insert(value);
    }
    by_name.into_iter().map(|(name, values)| (name, Vec::from_iter(values).join(" | "))).collect()
}

fn invocation_of(members: &[&RunResult]) -> Option<BTreeMap<String, String>> {
    let values = members.iter().filter_map(|member| member.run.setup.as_ref()).flat_map(|setup| {
        setup.chosen_variables().into_iter().chain([("command".into(), setup.command.join(" "))])
    });
    Some(merged(values)).filter(|values| !values.is_empty())
}

fn settings_of(job: &Job, members: &[&RunResult]) -> BTreeMap<String, String> {
    let setups = members.iter().filter_map(|member| member.run.setup.as_ref());
    let of_setups = setups
        .flat_map(|it| settings::of_command(&it.command).into_iter().chain(it.chosen_variables()));
    merged(of_setups.chain(job.labels.clone()))
}
