//! The area bound, and what the two bounds say of the run.

use std::collections::BTreeMap;

use super::{GraphFigures, quoted};
use crate::model::vocabulary::IdleReason;
use crate::model::{Model, NameId, seconds};
use crate::text::{duration, percent};

/// A run that takes less than this many times its bound has little to gain from scheduling.
const NEAR_BOUND: f64 = 1.15;
/// From this share of worker time on, locks are taken to be why the chain has tasks that no dependency joins.
const NOTABLE_LOCKS: f64 = 0.05;

/// The seconds that a worker has spent on average, from the first submission on.
#[derive(Default)]
pub struct MeanWorker {
    pub busy: f64,
    /// Whether StarPU's own cost for each task shows beside their times.
    pub has_short_tasks: bool,
    /// By `IdleReason::ALL`.
    pub idle: [f64; IdleReason::ALL.len()],
}

/// The least time in which the tasks of each name can be shared, in fractions and at their mean
/// times, among the kinds of worker that have run that name.
pub(super) fn area_bound(model: &Model, work: u64) -> f64 {
    let mut kinds = Vec::new();
    let mut names: BTreeMap<NameId, Demand> = BTreeMap::new();
    for group in model.executed.groups.iter().filter(|group| group.durations.count > 0) {
        let kind = kinds.iter().position(|&kind| kind == group.kind).unwrap_or(kinds.len());
        if kind == kinds.len() {
            kinds.push(group.kind);
        }
        let tasks = group.durations.count as f64;
        let demand = names.entry(group.name).or_default();
        demand.tasks += tasks;
        demand.mean_times.push((kind, seconds(group.durations.total) / tasks));
    }
    let count = |&kind| model.workers().iter().filter(|worker| worker.kind == kind).count() as f64;
    match kinds.iter().map(count).collect::<Vec<_>>().as_slice() {
        [] => 0.0,
        [workers] => seconds(work) / workers,
        workers => least_time(&names.into_values().collect::<Vec<_>>(), workers),
    }
}

/// The tasks of one name, and their mean time on each kind that has run them.
#[derive(Default)]
struct Demand {
    tasks: f64,
    mean_times: Vec<(usize, f64)>,
}

/// Solves the linear program by its dual. Give each kind's time a price, and each task to the kind
/// where it costs least: the cost over what all workers earn in a second is a lower bound, and the
/// best prices make it exact. With more than two kinds the search may stop a little below that.
fn least_time(demands: &[Demand], workers: &[f64]) -> f64 {
    let bound = |prices: &[f64]| {
        let cost = |demand: &Demand| {
            let costs = demand.mean_times.iter().map(|&(kind, time)| time * prices[kind]);
            demand.tasks * costs.fold(f64::INFINITY, f64::min)
        };
        let earnings: f64 = workers.iter().zip(prices).map(|(count, price)| count * price).sum();
        demands.iter().map(cost).sum::<f64>() / earnings
    };
    let mut prices = vec![1.0; workers.len()];
    let searches = if workers.len() == 2 { 1 } else { 4 * workers.len() };
    for kind in (0..workers.len()).cycle().take(searches) {
        // The bound rises and then falls with one price, so a third of the range can go each time.
        let mut range = [-16.0, 16.0_f64];
        for _ in 0..48 {
            let third = (range[1] - range[0]) / 3.0;
            let [lower, upper] = [range[0] + third, range[1] - third].map(|logarithm| {
                prices[kind] = logarithm.exp();
                bound(&prices)
            });
            if lower < upper { range[0] += third } else { range[1] -= third }
        }
    }
    bound(&prices)
}

/// Whether the chain tells why the run is far from its bounds. Where workers bound it, every ready
/// task waits for one, and that says nothing.
pub(super) fn chain_explains_gap(graph: &GraphFigures) -> bool {
    let bound = graph.critical_path_seconds.max(graph.area_bound_seconds);
    let path_binds = graph.critical_path_seconds >= graph.area_bound_seconds;
    // A wait counts only as far as workers were idle meanwhile.
    let gap = graph.span_seconds - bound;
    let chain = &graph.chain;
    let waits = [chain.worker_wait_seconds, chain.message_seconds, chain.submission_seconds];
    graph.span_seconds >= NEAR_BOUND * bound
        && (path_binds || waits.into_iter().all(|wait| wait <= NEAR_BOUND * gap))
}

/// How far the run is from the larger bound, and what could close the gap.
pub(super) fn sentence(graph: &GraphFigures, worker: Option<&MeanWorker>) -> String {
    let path_binds = graph.critical_path_seconds >= graph.area_bound_seconds;
    let (bound, name) = match path_binds {
        true => (graph.critical_path_seconds, "critical path"),
        false => (graph.area_bound_seconds, "area bound"),
    };
    let span = duration(graph.span_seconds);
    if bound <= 0.0 {
        return format!("The tasks took {span}.");
    }
    let ratio = graph.span_seconds / bound;
    let at_least = if graph.partial && path_binds { "at least " } else { "" };
    let bound = format!("{name} of {at_least}{}", duration(bound));
    let is_near = ratio < NEAR_BOUND;
    let distance = match is_near {
        true => format!("within {} of", percent((ratio - 1.0).max(0.01))),
        false => format!("{ratio:.1} times"),
    };
    let remedy = worker.map(|worker| match graph.chain.tasks.first() {
        _ if !is_near => format!(": {}", remedy(graph, worker, path_binds)),
        Some(heaviest) if path_binds => format!(
            ": more workers cannot help, only a shorter chain or a faster {}",
            quoted(&heaviest.name)
        ),
        _ => ": only faster tasks or more workers can gain much".into(),
    });
    format!("The tasks took {span}, {distance} their {bound}{}.", remedy.unwrap_or_default())
}

/// Names the largest part of the gap. Over the critical path that is what the chain waited for, and
/// over the area bound it is what the workers lost.
fn remedy(graph: &GraphFigures, worker: &MeanWorker, path_binds: bool) -> &'static str {
    use IdleReason::*;
    let chain = &graph.chain;
    let lost = |reason: IdleReason| worker.idle[reason as usize];
    let transfers = "tasks waited for their data, so prefetch or keep data local";
    let waits =
        "the application waited for tasks before it submitted others, so let those phases overlap";
    let locks = "tasks that share data ran in turn, so split that data into more blocks";
    let in_turn = if lost(DataLocks) > NOTABLE_LOCKS * graph.span_seconds { locks } else { waits };
    let overhead = match worker.has_short_tasks {
        true => "the runtime took the workers' time, so try larger tasks",
        false => "workers were awake between tasks, so look for slow callbacks or shared cores",
    };
    let mut parts = vec![
        (chain.submission_seconds, "tasks waited for the application, so submit further ahead"),
        (
            chain.message_seconds,
            "tasks waited for messages, so look at the other ranks and the network",
        ),
        (lost(StarpuPause), "the application had stopped the workers with starpu_pause"),
    ];
    if path_binds {
        parts.extend([
            (
                chain.worker_wait_seconds - lost(StarpuPause),
                "its tasks waited for a worker, so give them priority or try another scheduler",
            ),
            (chain.transfer_seconds, transfers),
            (chain.task_seconds() - graph.critical_path_seconds, in_turn),
        ]);
    } else {
        parts.extend([
            (lost(Imbalance), "workers slept while tasks were ready, so try another scheduler"),
            (lost(Overhead), overhead),
            (lost(DataLocks), locks),
            (lost(Transfers), transfers),
            (lost(Synchronisation) + lost(Throttled), waits),
            (lost(LowParallelism), "too few tasks were ready at times, so split the narrow phases or let them overlap"),
            (
                worker.busy - graph.area_bound_seconds,
                "tasks ran on kinds of worker that are slow at them, so try a scheduler with performance models",
            ),
        ]);
    }
    parts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or("", |part| part.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_gets_the_tasks_that_suit_it() {
        let demand = |tasks, times: &[(usize, f64)]| Demand { tasks, mean_times: times.to_vec() };
        // The GPU takes 100 tasks in 10 s, and the CPUs their own 20 and 2 more.
        let shared = [demand(102.0, &[(0, 10.0), (1, 0.1)]), demand(20.0, &[(0, 1.0)])];
        assert!((least_time(&shared, &[4.0, 1.0]) - 10.0).abs() < 1e-3);
        let apart = [demand(8.0, &[(0, 1.0)]), demand(3.0, &[(1, 1.0)]), demand(5.0, &[(2, 1.0)])];
        assert!((least_time(&apart, &[4.0, 1.0, 1.0]) - 5.0).abs() < 1e-3);
    }
}
