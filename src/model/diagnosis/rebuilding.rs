//! Copies the diagnoser's evidence into a base, and rebuilds it from one.

use super::sums::{RecentSums, Sums};
use super::{
    Diagnoser, Thresholds, hangs, locks, lost_time, memory, past, phases, recurring, slowdown,
    span, speeds, threads,
};
use crate::base;
use crate::model::forecast::Forecaster;
use crate::model::graph::Graph;
use crate::model::{Model, Validator};

impl Diagnoser {
    pub fn to_base(&self) -> (base::Graph, base::Forecast, base::Evidence) {
        let evidence = base::Evidence {
            threads: self.threads.to_base(),
            progress: self.progress.to_base(),
            speeds: self.speeds.to_base(),
            trends: self.trends.to_base(),
            evictions: self.evictions.to_base(),
            bottlenecks: self.bottlenecks.to_base(),
            computation: self.computation.to_base(),
            at_barrier: self.at_barrier.to_base(),
            history: self.history.to_base(),
            rounds: self.rounds.to_base(),
            log: self.log.to_base(),
            locks: self.locks.to_base(),
            phases: self.phases.to_base(),
        };
        (self.graph.to_base(), self.forecaster.to_base(), evidence)
    }

    pub fn from_base(
        (graph, forecast, saved): (base::Graph, base::Forecast, base::Evidence),
        model: &Model,
        thresholds: Thresholds,
        valid: &Validator,
    ) -> base::Result<Diagnoser> {
        Ok(Diagnoser {
            graph: Graph::from_base(graph, valid)?,
            forecaster: Forecaster::from_base(forecast, valid)?,
            threads: threads::ThreadFacts::from_base(saved.threads, valid)?,
            progress: hangs::LastProgress::from_base(saved.progress),
            speeds: speeds::Speeds::from_base(saved.speeds, model, &thresholds, valid)?,
            trends: slowdown::Trends::from_base(saved.trends, valid)?,
            evictions: memory::Evictions::from_base(saved.evictions, valid)?,
            bottlenecks: lost_time::Bottlenecks::from_base(saved.bottlenecks, valid)?,
            computation: span::Computation::from_base(saved.computation, valid)?,
            at_barrier: Sums::from_base(saved.at_barrier, valid)?,
            history: RecentSums::from_base(saved.history, &thresholds, valid)?,
            rounds: recurring::Rounds::from_base(saved.rounds, valid)?,
            log: past::DiagnosisLog::from_base(saved.log, valid)?,
            locks: locks::Locks::from_base(saved.locks, valid)?,
            phases: phases::Phases::from_base(saved.phases, valid)?,
            range_start: 0,
            thresholds,
        })
    }
}
