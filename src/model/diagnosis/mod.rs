//! Why a job hangs or is slow.
//!
//! The `Diagnoser` is a sink that gathers evidence as records go by. When a snapshot is taken,
//! `Diagnoser::report` has each of `RULES` judge that evidence, and changes nothing.

mod figures;
mod hangs;
mod lost_time;
mod memory;
mod rule;
mod slow_worker;
mod speeds;
mod sums;
mod thresholds;

use serde::{Deserialize, Serialize};

use super::vocabulary::Phase;
use super::{Change, Model, NameId, Sink, Snapshot, Totals};
use crate::starpu::{DataFact, MemoryActivity, TaskFact};
use crate::text::printable;
pub use figures::*;
pub use rule::DIAGNOSIS_NAMES;
use rule::{Evidence, Judges};
use sums::{RecentSums, Sums};
pub use thresholds::Thresholds;

/// At how many points of the hold time a diagnosis is checked.
const HOLD_CHECKS: u64 = 6;
const LONGEST_QUOTED_NAME: usize = 60;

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
    progress: hangs::Progress,
    speeds: speeds::Speeds,
    evictions: memory::Evictions,
    start_and_shutdown: lost_time::StartAndShutdown,
    history: RecentSums,
}

impl Diagnoser {
    pub fn new(thresholds: Thresholds) -> Diagnoser {
        Diagnoser {
            progress: Default::default(),
            speeds: speeds::Speeds::new(&thresholds),
            evictions: Default::default(),
            start_and_shutdown: Default::default(),
            history: RecentSums::new(&thresholds),
            thresholds,
        }
    }

    /// Fills in a snapshot's diagnoses.
    pub fn report(&self, model: &Model, until: u64, scope: Scope, snapshot: &mut Snapshot) {
        snapshot.diagnoses = self.diagnose(model, until, scope);
    }

    /// The diagnoses that hold, worst first.
    pub fn diagnose(&self, model: &Model, until: u64, scope: Scope) -> Vec<Diagnosis> {
        let whole_run = scope == Scope::WholeRun;
        if !whole_run && model.phase() != Phase::Running {
            return Vec::new();
        }
        let mut sums = self.sums(model, &model.totals(until));
        if whole_run {
            sums.excused = self.start_and_shutdown.excused(model, &sums, &self.thresholds);
        }
        let evidence = Evidence { diagnoser: self, model, until, scope, sums: &sums };
        let mut found = evidence.judge(Judges::Progress);
        // The workers that sleep around a hang are its symptom, so their lost time is not judged.
        if found.is_empty() {
            found = if whole_run { evidence.judge(Judges::Span) } else { self.held(evidence) };
        }
        found.extend(evidence.judge(Judges::TaskTimes));
        rule::rank(&mut found);
        found
    }

    /// What the latest window shows, and so did every window of the hold time that can be judged.
    fn held(&self, evidence: Evidence) -> Vec<Diagnosis> {
        let model = evidence.model;
        let silence = [self.sums(model, &model.totals(model.now())), evidence.sums.clone()];
        let window = |ago| {
            let sums = self.history.window(&silence, ago)?;
            Some(Evidence { sums: &sums, ..evidence }.judge(Judges::Span))
        };
        let mut found = window(0).unwrap_or_default();
        for check in 1..=HOLD_CHECKS {
            if !found.is_empty()
                && let Some(earlier) = window(self.thresholds.hold.0 / HOLD_CHECKS * check)
            {
                found.retain(|now| earlier.iter().any(|then| then.name == now.name));
            }
        }
        found
    }

    fn sums(&self, model: &Model, totals: &Totals) -> Sums {
        let mut sums = Sums::new(totals);
        sums.misplaced = self.speeds.misplaced_until(model, totals.time);
        sums.nodes = self.evictions.nodes().to_vec();
        sums
    }

    #[cold]
    fn tick(&mut self, model: &Model, totals: &Totals) {
        self.progress.tick(model, totals.time);
        self.speeds.tick(model, totals.time);
        let sums = self.sums(model, totals);
        self.start_and_shutdown.tick(model, &sums);
        self.history.push(sums);
    }
}

impl Sink for Diagnoser {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        match change {
            Change::Tick(totals) => self.tick(model, totals),
            Change::Resumed => self.progress.note(time),
            Change::WorkerAdded { worker } => self.speeds.add_worker(&model.workers()[worker]),
            Change::TaskDetailed { worker, details, .. } => {
                self.speeds.note_footprint(worker, details.footprint)
            }
            Change::TaskEnded { worker, execution: Some(execution), footprint, .. } => {
                let duration = time.saturating_sub(execution.start);
                self.speeds.task_ended(model, worker, execution.name, footprint, duration)
            }
            Change::TaskFact(TaskFact::Access { handle, mode, .. }) if mode.writes() => {
                self.evictions.forget(handle)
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

    fn memory_bytes(&self) -> usize {
        self.speeds.memory_bytes() + self.evictions.memory_bytes() + self.history.memory_bytes()
    }

    fn shed(&mut self, _: &Model, keep_bytes: usize) -> u64 {
        if self.memory_bytes() > keep_bytes { self.evictions.shed() } else { 0 }
    }
}

/// A task's name as part of a sentence.
fn quoted(model: &Model, name: NameId) -> String {
    let name = model.name(name);
    match name.char_indices().nth(LONGEST_QUOTED_NAME) {
        Some((cut, _)) => format!("\"{}…\"", printable(&name[..cut])),
        None => format!("\"{}\"", printable(name)),
    }
}
