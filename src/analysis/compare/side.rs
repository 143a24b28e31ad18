//! One side of a comparison: a job's figures summed over its ranks, for each of its repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{bail, ensure};

use crate::api::board::Status;
use crate::api::exit::EndingKind;
use crate::api::job::Job;
use crate::job::jobs_of;
use crate::model::Snapshot;
use crate::model::graph::GraphFigures;
use crate::model::vocabulary::IdleReason;
use crate::pipeline::Options;
use crate::starpu::WorkerKind;
use crate::store::paths::{self, Rereading};
use crate::store::result::RunResult;

/// `run` sets these anew for each job.
const VARIABLES_OF_EACH_RUN: [&str; 3] =
    ["STARPU_FXT_PREFIX", "STARPU_FXT_SUFFIX", "STARPU_FXT_TRACE"];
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
    shortfall: Option<&'static str>,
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

impl Side {
    pub fn load(path: &Path, options: &Options) -> anyhow::Result<Side> {
        let rereading =
            if options.group_names { Rereading::Always } else { Rereading::IfUnfinished };
        let loaded = paths::load(&[path.into()], options, rereading);
        ensure!(loaded.errors.is_empty(), "{}: not all of it can be read", path.display());
        let repeat = |job: &Job| {
            let members = loaded.results.iter().filter(|result| result.run.job_key() == job.key());
            Repeat::of(job, &members.collect::<Vec<_>>())
        };
        let repeats: Vec<_> = jobs_of(&loaded.runs()).iter().map(repeat).collect();
        if !repeats.iter().all(|repeat| repeat.is_like(&repeats[0])) {
            let ids: Vec<_> = repeats.iter().take(8).map(|repeat| repeat.job.as_str()).collect();
            bail!(
                "{}: it holds {} jobs that are not repeats of one another ({}); name one's job-ID.json, run folder or traces",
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
    fn is_like(&self, other: &Repeat) -> bool {
        let count = |repeat: &Repeat| repeat.tasks.values().map(|sum| sum.count).sum::<f64>();
        self.machine == other.machine
            && self.invocation == other.invocation
            && count(self) == count(other)
    }
}

/// Where the ranks differ, all their values are listed.
fn invocation_of(members: &[&RunResult]) -> Option<BTreeMap<String, String>> {
    let mut values = BTreeMap::<String, BTreeSet<String>>::new();
    for setup in members.iter().filter_map(|member| member.setup.as_ref()) {
        values.entry("command".into()).or_default().insert(setup.command.join(" "));
        for (name, value) in &setup.variables {
            if !VARIABLES_OF_EACH_RUN.contains(&name.as_str()) {
                values.entry(name.clone()).or_default().insert(value.clone());
            }
        }
    }
    let joined =
        |(name, values): (String, BTreeSet<String>)| (name, Vec::from_iter(values).join(" | "));
    (!values.is_empty()).then(|| values.into_iter().map(joined).collect())
}
