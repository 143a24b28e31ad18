//! What a job would take with other workers, a faster kernel or a free network.
//!
//! A `Recorder` for each rank makes the `JobGraph`, which `replay` goes through once for each
//! `Machine`. The replay of the unchanged run tells how far the others can be trusted.

mod graph;
mod hidden_waits;
mod recorder;
mod replay;
mod steps;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, ensure};

use crate::api::prediction::{KernelGain, Prediction, Scaling, ScalingPoint};
use crate::model::graph::quoted;
use crate::model::seconds;
use crate::os::threads::side_by_side;
use crate::starpu::WorkerKind;
use crate::text::percent;
use graph::JobGraph;
use replay::{Machine, critical_path, replay};
pub use words::describe;

/// A replay that misses the recorded time by more than this predicts nothing.
const MOST_ERROR: f64 = 0.1;
/// More workers gain little once the time is within this share of the least.
const LITTLE_GAIN: f64 = 0.1;
const MOST_WORKERS_ON_CURVE: u32 = 4096;
/// Only the kernels with the most time are tried, since halving one saves half of its time at most.
const MOST_KERNELS: usize = 12;
const MOST_REPLAYS_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Conditions {
    /// On each rank. Without a kind, those that did most of the work.
    pub workers: Vec<(Option<WorkerKind>, u32)>,
    pub speedups: Vec<(String, f64)>,
    pub has_free_network: bool,
}

impl Conditions {
    fn is_unchanged(&self) -> bool {
        self.workers.is_empty() && self.speedups.is_empty() && !self.has_free_network
    }

    fn machine_for(&self, graph: &JobGraph) -> anyhow::Result<Machine> {
        let mut machine =
            Machine { has_free_network: self.has_free_network, ..Machine::as_recorded(graph) };
        let (mut kinds, mut names) = (BTreeSet::new(), BTreeSet::new());
        for &(kind, count) in &self.workers {
            let kind = kind.unwrap_or_else(|| main_kind(graph));
            ensure!(
                kinds.insert(kind),
                "--workers gives two numbers of {} workers; without it, predict gives the whole curve",
                kind.title()
            );
            ensure!(
                work_by_kind(graph).contains_key(&kind),
                "no task ran on {} workers, so their speed is not known",
                kind.title()
            );
            machine = with_workers(graph, machine, kind, count);
        }
        let kernels = kernels(graph);
        for (name, factor) in &self.speedups {
            ensure!(names.insert(name), "--speedup gives two factors for {}", quoted(name));
            let found = kernels.iter().find(|&&(number, _)| *graph.names[number] == **name);
            let &(number, _) = found.with_context(|| {
                let names = kernels.iter().take(MOST_KERNELS).map(|it| quoted(&graph.names[it.0]));
                let names = names.collect::<Vec<_>>().join(", ");
                format!("no task is called {}; those with the most time are {names}", quoted(name))
            })?;
            machine.speeds[number] = *factor;
        }
        Ok(machine)
    }
}

/// `traces` are those of one job's ranks.
pub fn predict(traces: &[PathBuf], conditions: &Conditions) -> anyhow::Result<Prediction> {
    let graph = &JobGraph::read(traces)?;
    let machine = conditions.machine_for(graph).with_context(|| traces[0].display().to_string())?;
    let recorded_seconds = seconds(graph.ended - graph.began);
    let times = side_by_side(3, MOST_REPLAYS_AT_ONCE, |which| match which {
        0 => replay(graph, &Machine::as_recorded(graph)),
        1 => Some(critical_path(graph, &machine)),
        _ if conditions.is_unchanged() => None,
        _ => replay(graph, &machine),
    });
    let [replayed_seconds, path_seconds, predicted_seconds] =
        [0, 1, 2].map(|at| times[at].map(seconds));
    let error = replayed_seconds.map(|replayed| replayed / recorded_seconds - 1.0);
    let doubt = match (graph.doubt, error) {
        (Some(why), _) => Some(format!("the graph is partial, since {why}")),
        (None, None) => Some("the recorded graph cannot be replayed to its end".into()),
        (None, Some(error)) => (error.abs() > MOST_ERROR).then(|| {
            format!("the replay misses the recorded time by over {}", percent(MOST_ERROR))
        }),
    };
    let mut prediction = Prediction {
        recorded_seconds,
        replayed_seconds,
        error,
        area_bound_seconds: area_bound(graph, &machine),
        critical_path_seconds: path_seconds.unwrap_or_default(),
        doubt,
        ..Prediction::default()
    };
    if let Some(replayed) = replayed_seconds.filter(|_| prediction.doubt.is_none()) {
        if conditions.is_unchanged() {
            prediction.scaling = scaling(graph, replayed);
            prediction.kernels = kernel_gains(graph, replayed);
        } else {
            prediction.predicted_seconds = predicted_seconds;
        }
    }
    words::add_to(&mut prediction, graph, conditions);
    Ok(prediction)
}

fn with_workers(graph: &JobGraph, mut machine: Machine, kind: WorkerKind, count: u32) -> Machine {
    let pools = graph.pools.iter().zip(&mut machine.workers);
    pools.filter(|(pool, _)| pool.kind == kind).for_each(|(_, workers)| *workers = count);
    machine
}

/// The seconds of each pool's tasks.
fn work_by_pool(graph: &JobGraph, machine: &Machine) -> Vec<f64> {
    let mut work = vec![0.0; graph.pools.len()];
    for task in &graph.nodes {
        if let Some(pool) = task.pool {
            work[pool as usize] += seconds(machine.task_time(task));
        }
    }
    work
}

/// Only the kinds that have worked.
fn work_by_kind(graph: &JobGraph) -> BTreeMap<WorkerKind, f64> {
    let mut by_kind = BTreeMap::new();
    for (pool, work) in graph.pools.iter().zip(work_by_pool(graph, &Machine::as_recorded(graph))) {
        if work > 0.0 {
            *by_kind.entry(pool.kind).or_default() += work;
        }
    }
    by_kind
}

fn main_kind(graph: &JobGraph) -> WorkerKind {
    let most = work_by_kind(graph).into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
    most.map_or(WorkerKind::Cpu, |(kind, _)| kind)
}

/// Each task stays on its rank and its kind of worker, so the busiest pool sets the bound.
fn area_bound(graph: &JobGraph, machine: &Machine) -> f64 {
    let pools = work_by_pool(graph, machine).into_iter().zip(&machine.workers);
    pools.map(|(work, &workers)| work / f64::from(workers.max(1))).fold(0.0, f64::max)
}

/// The number and the seconds of each name that has run, the most time first.
fn kernels(graph: &JobGraph) -> Vec<(usize, f64)> {
    let mut totals = vec![None; graph.names.len()];
    for task in graph.nodes.iter().filter(|node| node.pool.is_some()) {
        *totals[task.name as usize].get_or_insert(0.0) += seconds(task.length);
    }
    let totals = totals.into_iter().enumerate();
    let mut kernels: Vec<(usize, f64)> =
        totals.filter_map(|(name, it)| Some((name, it?))).collect();
    kernels.sort_by(|a, b| b.1.total_cmp(&a.1));
    kernels
}

fn replay_all(graph: &JobGraph, machines: Vec<Machine>) -> Option<Vec<f64>> {
    let one = |index: usize| replay(graph, &machines[index]).map(seconds);
    side_by_side(machines.len(), MOST_REPLAYS_AT_ONCE, one).into_iter().collect()
}

/// Doubles the workers until more gain little, and the recorded number is passed.
fn scaling(graph: &JobGraph, replayed: f64) -> Option<Scaling> {
    let kind = main_kind(graph);
    let machine = |count| with_workers(graph, Machine::as_recorded(graph), kind, count);
    let of_kind = || graph.pools.iter().filter(|pool| pool.kind == kind).map(|pool| pool.workers);
    let most_recorded = of_kind().max()?;
    let least_seconds = seconds(replay(graph, &machine(u32::MAX))?);
    let is_enough = |point: &ScalingPoint| point.seconds <= least_seconds * (1.0 + LITTLE_GAIN);

    let is_recorded = |count| of_kind().all(|workers| workers == count);
    let recorded = ScalingPoint { workers: most_recorded, seconds: replayed };
    let mut points = Vec::from_iter(is_recorded(most_recorded).then_some(recorded));
    let doubling = std::iter::successors(Some(1), |count| Some(2 * count));
    let counts =
        doubling.take_while(|&it| it <= MOST_WORKERS_ON_CURVE).filter(|&it| !is_recorded(it));
    for counts in counts.collect::<Vec<_>>().chunks(2) {
        if counts[0] > 2 * most_recorded && points.iter().any(is_enough) {
            break;
        }
        let times = replay_all(graph, counts.iter().copied().map(machine).collect())?;
        let new = counts.iter().zip(times);
        points.extend(new.map(|(&workers, seconds)| ScalingPoint { workers, seconds }));
    }
    points.sort_by_key(|point| point.workers);
    let enough_workers = points.iter().find(|point| is_enough(point)).map(|point| point.workers);
    Some(Scaling { kind, points, least_seconds, enough_workers })
}

fn kernel_gains(graph: &JobGraph, replayed: f64) -> Vec<KernelGain> {
    let mut kernels = kernels(graph);
    kernels.truncate(MOST_KERNELS);
    let halved = |&(name, _): &(usize, f64)| {
        let mut machine = Machine::as_recorded(graph);
        machine.speeds[name] = 2.0;
        machine
    };
    let times = replay_all(graph, kernels.iter().map(halved).collect()).unwrap_or_default();
    let gain = |(&(name, total_seconds), time): (&(usize, f64), f64)| KernelGain {
        name: graph.names[name].clone(),
        total_seconds,
        gain_seconds: (replayed - time).max(0.0),
    };
    let mut gains: Vec<_> = kernels.iter().zip(times).map(gain).collect();
    gains.sort_by(|a, b| b.gain_seconds.total_cmp(&a.gain_seconds));
    gains
}
