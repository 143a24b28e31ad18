//! Why a job hangs or is slow.
//!
//! The `Diagnoser` is a sink that gathers evidence as records go by, the task graph among it. When a
//! snapshot is taken, `Diagnoser::report` has every rule judge that evidence, and changes nothing.
//! `diagnose_job` then judges the snapshots of a job's ranks together.

mod figures;
mod gain;
mod gpus;
mod hangs;
mod job;
mod last_wait;
mod locks;
mod lost_time;
mod memory;
mod past;
mod phases;
mod rank;
mod rebuilding;
mod recurring;
mod report;
mod rule;
mod rules;
mod slow_rank;
mod slow_worker;
mod slowdown;
mod span;
mod speeds;
mod stacks;
mod sums;
mod threads;
mod thresholds;
mod untraced;
mod waits_for;
mod whole_run;

use serde::{Deserialize, Serialize};
use tracing::debug;

use super::forecast::{Expected, Forecaster};
use super::graph::{self, Graph};
use super::vocabulary::{IdleReason, Phase};
use super::{Change, Correction, KindTotals, Model, NameId, Sink, Totals};
use crate::os::process::ThreadsSample;
use crate::starpu::{Activity, DataFact, MemoryActivity, MpiEvent, Step, TaskFact};
pub use figures::*;
pub use gain::FASTER_BY_CHANCE;
pub use job::{JOB_DIAGNOSIS_NAMES, JobFindings, diagnose_job};
use rule::{Evidence, Judges};
pub use rules::DIAGNOSIS_NAMES;
pub use stacks::{Frame, StackGroup, frames_that_matter, merge_stacks};
use sums::{RecentSums, Sums};
pub use thresholds::Thresholds;
pub use untraced::NAME as UNTRACED;

/// The pending graph is never this small, so dropping it would free nothing.
const SMALLEST_GRAPH: usize = 16 << 10;

/// What a diagnosis is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The job as it is now. Its records are known up to the snapshot's time.
    Now,
    /// The latest records, which may be old: silence since then means nothing.
    LatestRecords,
    /// The run from its start to its end.
    WholeRun,
}

/// Follows the model, and gathers the evidence that the rules need.
#[derive(Deserialize, Serialize)]
pub struct Diagnoser {
    thresholds: Thresholds,
    graph: Graph,
    forecaster: Forecaster,
    threads: threads::ThreadFacts,
    progress: hangs::LastProgress,
    speeds: speeds::Speeds,
    trends: slowdown::Trends,
    evictions: memory::Evictions,
    bottlenecks: lost_time::Bottlenecks,
    locks: locks::Locks,
    computation: span::Computation,
    phases: phases::Phases,
    /// The run's sums when the rank passed its first barrier.
    at_barrier: Sums,
    history: RecentSums,
    rounds: recurring::Rounds,
    log: past::DiagnosisLog,
    /// When the judged range begins; 0 for the whole run.
    range_start: u64,
}

impl Diagnoser {
    pub fn new(thresholds: Thresholds) -> Diagnoser {
        Diagnoser {
            graph: Default::default(),
            forecaster: Default::default(),
            threads: Default::default(),
            progress: Default::default(),
            speeds: speeds::Speeds::new(&thresholds),
            trends: Default::default(),
            evictions: Default::default(),
            bottlenecks: Default::default(),
            locks: Default::default(),
            computation: Default::default(),
            phases: Default::default(),
            at_barrier: Default::default(),
            history: RecentSums::new(&thresholds),
            rounds: Default::default(),
            log: Default::default(),
            range_start: 0,
            thresholds,
        }
    }

    /// For a restored diagnoser, whose configuration may have changed. The evidence stays.
    pub fn set_thresholds(&mut self, thresholds: Thresholds) {
        self.speeds.set_thresholds(&thresholds);
        self.history.set_thresholds(&thresholds);
        self.thresholds = thresholds;
    }

    /// Says how much work the job will do in all, which the trace cannot.
    pub fn expect(&mut self, expected: Expected) {
        self.forecaster.expect(expected);
    }

    /// For its journal.
    pub fn graph(&mut self) -> &mut Graph {
        &mut self.graph
    }

    /// Takes the latest sample of the job's threads. The model must have caught up with its time.
    pub fn observe_threads(&mut self, model: &Model, sample: &ThreadsSample) {
        self.threads.observe(model, sample, self.thresholds.window.0);
    }

    /// The causes that show only after their time has been booked.
    fn corrections(&self) -> impl Iterator<Item = Correction> {
        self.locks.corrections().chain(self.computation.last_wait.corrections())
    }

    fn corrected(&self, mut totals: Totals) -> Totals {
        self.corrections().for_each(|correction| correction.apply(&mut totals.kinds));
        totals
    }

    /// The model's, with those causes.
    fn totals(&self, model: &Model, until: u64) -> Totals {
        self.corrected(model.totals(until))
    }

    /// Gives the model's totals at a time the causes that the account gives them.
    pub fn correct(&self, model: &Model, until: u64, kinds: &mut [KindTotals]) {
        self.corrections().for_each(|correction| correction.apply(kinds));
        let message_wait = self.graph.message_wait(model, until);
        for totals in kinds.iter_mut().filter(|_| !self.graph.is_partial(model)) {
            let most = message_wait.saturating_mul(totals.workers.into());
            let time = totals.idle[IdleReason::MpiWait as usize].saturating_sub(most);
            let (from, to) = (IdleReason::MpiWait, IdleReason::LowParallelism);
            Correction { kind: totals.kind, from, to, time }.apply(std::slice::from_mut(totals));
        }
    }

    fn sums(&self, model: &Model, totals: &Totals) -> Sums {
        let mut sums = Sums::new(model, totals);
        sums.misplaced = self.speeds.misplaced_until(model, totals.time);
        sums.nodes = self.evictions.nodes().to_vec();
        sums.message_wait = self.graph.message_wait(model, totals.time) as f64;
        sums.knows_message_wait = !self.graph.is_partial(model);
        sums.bottlenecks = self.bottlenecks.until(model, &sums);
        sums
    }

    #[cold]
    fn sums_now(&self, model: &Model) -> Sums {
        self.sums(model, &self.totals(model, model.now()))
    }

    #[cold]
    fn begin(&mut self, model: &Model) {
        let totals = self.totals(model, model.now());
        self.computation.begin(&totals, self.sums(model, &totals));
        self.forecaster.tick(model, &totals);
    }

    #[cold]
    fn note_end(&mut self, model: &Model) {
        let totals = self.totals(model, model.now());
        self.computation.note_end(&totals, self.sums(model, &totals));
    }

    /// The program has let its tasks end, so a phase may end here.
    #[cold]
    fn end_part(&mut self, model: &Model) {
        if let Some(start) = &self.computation.start
            && model.executed.running == 0
            && self.phases.is_due(start.time, model.executed.last_end.unwrap_or(0))
        {
            self.phases.end_part(start, self.computation.end(model, &self.sums_now(model)));
        }
    }

    /// Tracing is paused, the workers are down, or the program marks a phase.
    #[cold]
    fn end_phase(&mut self, model: &Model) {
        self.computation.last_wait.end_phase(model, &self.locks);
        self.end_part(model);
    }

    #[cold]
    fn tick(&mut self, model: &Model, totals: &Totals) {
        let totals = &self.corrected(totals.clone());
        let time = totals.time;
        self.progress.tick(model, time);
        self.speeds.tick(model, time);
        self.trends.tick(model, time, &self.speeds, &self.thresholds);
        let run = self.sums(model, totals);
        self.bottlenecks.tick(&run);
        if self.computation.start.is_some() {
            self.forecaster.tick(model, totals);
            self.judge_round(model, &run);
        }
        if self.log.is_due(time, &self.thresholds) {
            let holding = self.diagnose(model, &run, Scope::Now, None);
            self.log.note(time, &holding, &self.thresholds);
        }
        self.history.push(run);
    }

    fn judge_round(&mut self, model: &Model, run: &Sums) {
        let iterations = self.forecaster.iterations_begun();
        let Some(round) = self.rounds.tick(run, iterations, &self.thresholds) else { return };
        let evidence = Evidence {
            diagnoser: self,
            model,
            until: run.time,
            scope: Scope::Now,
            sums: &round.sums,
            is_lenient: round.had_lull,
            bounds: None,
        };
        let found = evidence.judge(Judges::Span);
        debug!(time = run.time, found = found.len(), "a round has ended and is judged");
        self.rounds.record(&round, found);
    }
}

impl Sink for Diagnoser {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        self.graph.apply(model, time, change);
        match change {
            Change::Tick(totals) => self.tick(model, totals),
            Change::Resumed => self.progress.note(time),
            Change::Mpi(MpiEvent::Barrier { .. }) if self.at_barrier.time == 0 => {
                self.at_barrier = self.sums_now(model)
            }
            Change::WorkerAdded { worker } => self.speeds.add_worker(&model.workers()[worker]),
            Change::TaskSubmitted(submit) if !submit.role.is_acquisition() => {
                self.forecaster.submit(submit.job, submit.iterations);
                if self.computation.start.is_none() && self.graph.began().is_some() {
                    self.begin(model);
                }
            }
            Change::TaskStarted { execution, .. } => {
                self.forecaster.start_task(execution.job, time);
                if self.computation.start.is_none() {
                    self.graph.begin(time);
                    self.begin(model);
                }
            }
            Change::TaskDetailed { worker, details, .. } => {
                self.speeds.note_footprint(worker, details.footprint)
            }
            Change::TaskEnded { worker, execution, footprint, .. } => {
                if let Some(execution) = execution {
                    let duration = time.saturating_sub(execution.start);
                    self.speeds.task_ended(model, worker, execution.name, footprint, duration);
                }
                if self.locks.is_on() {
                    self.locks.look(model);
                }
                if self.computation.may_have_ended(model) {
                    self.note_end(model);
                }
            }
            Change::TaskFact(TaskFact::Access { handle, mode, .. }) if mode.writes() => {
                self.evictions.forget(handle);
                if mode.commutes() && !self.locks.is_on() {
                    self.locks.turn_on(model);
                }
            }
            Change::ThreadActivity {
                step: Step::Push,
                activity: Activity::WaitingForTask | Activity::WaitingForAll,
                ..
            } if self.computation.start.is_some() => {
                self.computation.last_wait.note(model, &self.locks)
            }
            Change::ThreadActivity {
                step: Step::Pop, activity: Activity::WaitingForAll, ..
            } => self.end_part(model),
            Change::PhaseMarked => self.end_phase(model),
            // A trace that just stops has not shown that its latest wait was the last.
            Change::Settled if model.phase() != Phase::Running => self.end_phase(model),
            Change::Unlocked { job, worker } => {
                if let Some(since) = self.graph.unlock(model, job, worker)
                    && self.locks.is_on()
                {
                    self.locks.claim(model, model.workers()[worker].kind, since);
                }
            }
            Change::Unregistered { handle, .. } => self.evictions.forget(handle),
            Change::DataFact(DataFact::Memory(step))
                if step.activity == MemoryActivity::WritingBack && step.started =>
            {
                self.evictions.evict(model, step.node, step.handle)
            }
            Change::TransferEnded(transfer) => self.evictions.transferred(transfer),
            _ => {}
        }
    }

    /// All that adds up starts afresh, as the model's sums just have. What is pending stays.
    fn start_range(&mut self, model: &Model) {
        let time = model.now();
        let mut fresh = Diagnoser::new(self.thresholds.clone());
        model.workers().iter().for_each(|worker| fresh.speeds.add_worker(worker));
        fresh.speeds.start_at(time);
        fresh.range_start = time;
        std::mem::swap(&mut fresh.graph, &mut self.graph);
        std::mem::swap(&mut fresh.forecaster, &mut self.forecaster);
        std::mem::swap(&mut fresh.threads, &mut self.threads);
        std::mem::swap(&mut fresh.progress, &mut self.progress);
        *self = fresh;
        self.graph.start_range(time);
        self.forecaster.start_range();
        self.at_barrier = self.sums_now(model);
        self.history.push(self.at_barrier.clone());
        if self.graph.began().is_some() {
            self.begin(model);
        }
    }

    fn memory_bytes(&self) -> usize {
        self.graph.memory_bytes()
            + self.forecaster.memory_bytes()
            + self.speeds.memory_bytes()
            + self.trends.memory_bytes()
            + self.evictions.memory_bytes()
            + self.locks.memory_bytes()
            + self.phases.memory_bytes()
            + self.history.memory_bytes()
    }

    /// The rest is bounded, and small beside these two.
    fn shed(&mut self, _: &Model, keep_bytes: usize) -> u64 {
        let mut lost = 0;
        if self.memory_bytes() > keep_bytes && self.graph.pending_bytes() > SMALLEST_GRAPH {
            lost += self.graph.shed();
        }
        if self.memory_bytes() > keep_bytes {
            lost += self.evictions.shed();
        }
        lost
    }
}

/// A task's name as part of a sentence.
fn quoted(model: &Model, name: NameId) -> String {
    graph::quoted(model.name(name))
}
