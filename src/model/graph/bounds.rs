//! The area bound, and what the two bounds say of the run.

use std::collections::BTreeMap;

use super::{GraphFigures, quoted};
use crate::model::{Model, seconds};
use crate::starpu::WorkerKind;
use crate::text::{duration, percent};

/// A run that takes less than this many times its bound has little to gain from scheduling.
const NEAR_BOUND: f64 = 1.15;
/// The ended tasks of one name on one kind of worker: how many, and their seconds.
pub(super) type Group<Name> = (Name, WorkerKind, u64, f64);

/// `worker_time` is the traced time of all tasks, on all their workers.
pub(super) fn area_bound_of(model: &Model, worker_time: u64) -> f64 {
    let groups = model.executed.groups.iter();
    let groups =
        groups.map(|it| (it.name, it.kind, it.durations.count, seconds(it.durations.total)));
    area_bound(groups, |kind| model.workers_of(kind), seconds(worker_time))
}

/// The least time in which the tasks of each name can be shared, in fractions and at their mean
/// times, among the kinds of worker that have run that name.
pub(super) fn area_bound<Name: Ord>(
    groups: impl Iterator<Item = Group<Name>>,
    workers: impl Fn(WorkerKind) -> u32,
    worker_seconds: f64,
) -> f64 {
    let mut kinds = Vec::new();
    let mut names: BTreeMap<Name, Demand> = BTreeMap::new();
    for (name, kind, tasks, time) in groups.filter(|group| group.2 > 0) {
        let index = kinds.iter().position(|&known| known == kind).unwrap_or(kinds.len());
        if index == kinds.len() {
            kinds.push(kind);
        }
        let demand = names.entry(name).or_default();
        demand.tasks += tasks as f64;
        demand.mean_times.push((index, time / tasks as f64));
    }
    let counts: Vec<_> = kinds.into_iter().map(|kind| f64::from(workers(kind).max(1))).collect();
    match counts.as_slice() {
        [] => 0.0,
        [workers] => worker_seconds / workers,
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

impl GraphFigures {
    /// The larger of the two bounds, and whether that is the critical path.
    fn bound(&self) -> (f64, bool) {
        let path_binds = self.critical_path_seconds >= self.area_bound_seconds;
        (self.critical_path_seconds.max(self.area_bound_seconds), path_binds)
    }

    fn is_near_bound(&self) -> bool {
        self.span_seconds < NEAR_BOUND * self.bound().0
    }

    /// Whether the chain tells why the run is far from its bounds. Where workers bound it, every
    /// ready task waits for one, and that says nothing.
    fn chain_explains_gap(&self) -> bool {
        let (bound, path_binds) = self.bound();
        // A wait counts only as far as workers were idle meanwhile.
        let gap = self.span_seconds - bound;
        let chain = &self.chain;
        let waits = [chain.worker_wait_seconds, chain.message_seconds, chain.submission_seconds];
        !self.is_near_bound() && (path_binds || waits.iter().all(|&wait| wait <= NEAR_BOUND * gap))
    }

    /// Sets the sentences from the figures.
    pub(super) fn describe(&mut self) {
        self.chain.sentence.clear();
        if self.chain_explains_gap() {
            self.chain.sentence = super::chain::sentence(&self.chain);
        }
        let (bound, path_binds) = self.bound();
        let span = duration(self.span_seconds);
        if bound <= 0.0 {
            self.sentence = format!("The tasks took {span}.");
            return;
        }
        let ratio = self.span_seconds / bound;
        let distance = match self.is_near_bound() {
            true => format!("within {} of", percent((ratio - 1.0).max(0.01))),
            false => format!("{ratio:.1} times"),
        };
        let name = if path_binds { "critical path" } else { "area bound" };
        let at_least = if self.partial && path_binds { "at least " } else { "" };
        self.sentence = format!(
            "The tasks took {span}, {distance} their {name} of {at_least}{}.",
            duration(bound)
        );
    }

    /// For a run that has no diagnosis: near its bound, no other schedule can gain much.
    pub fn add_what_could_gain(&mut self) {
        let clause = match self.chain.tasks.first() {
            _ if !self.is_near_bound() => return,
            Some(heaviest) if self.bound().1 => format!(
                "more workers cannot help, only a shorter chain or a faster {}",
                quoted(&heaviest.name)
            ),
            _ => "only faster tasks or more workers can gain much".into(),
        };
        self.sentence = format!("{}: {clause}.", self.sentence.trim_end_matches('.'));
    }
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
