//! Why a job is slow. The `Diagnoser` gathers evidence as records go by; the rules judge it when a
//! snapshot is taken.

mod hangs;
mod lost_time;
mod memory;
mod speeds;
mod sums;
mod thresholds;

use serde::Serialize;

use super::vocabulary::Phase;
use super::{Change, Model, NameId, Sink, Totals};
use crate::starpu::{DataFact, MemoryActivity, TaskFact};
use crate::text::printable;
use sums::{History, Sums};
pub use thresholds::Thresholds;

/// The name of every rule.
pub const DIAGNOSIS_NAMES: &[&str] = &[
    "stuck_task",
    "stalled",
    "thrashing",
    "memory_pressure",
    "misplaced_tasks",
    "slow_worker",
    "transfers",
    "mpi_wait",
    "imbalance",
    "throttled",
    "submission",
    "synchronisation",
    "low_parallelism",
    "overhead",
];

/// These explain the time that other rules find lost, so they come before them.
const ROOT_CAUSES: [&str; 2] = ["thrashing", "misplaced_tasks"];
const PARTS_OF_THRASHING: [&str; 2] = ["memory_pressure", "transfers"];
/// At how many points of the hold time a diagnosis is checked.
const HOLD_CHECKS: u64 = 6;
const LONGEST_QUOTED_NAME: usize = 60;

#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    pub name: &'static str,
    /// The job makes no progress, as opposed to being slow.
    pub critical: bool,
    /// The share of worker time that it costs, where that is known.
    pub share: Option<f64>,
    /// One sentence with the evidence.
    pub message: String,
    /// What to try.
    pub advice: &'static str,
}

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
pub struct Diagnoser {
    thresholds: Thresholds,
    progress: hangs::Progress,
    speeds: speeds::Speeds,
    evictions: memory::Evictions,
    fringes: lost_time::Fringes,
    history: History,
}

impl Diagnoser {
    pub fn new(thresholds: Thresholds) -> Diagnoser {
        Diagnoser {
            progress: Default::default(),
            speeds: speeds::Speeds::new(&thresholds),
            evictions: Default::default(),
            fringes: Default::default(),
            history: History::new(&thresholds),
            thresholds,
        }
    }

    /// Worst first.
    pub fn diagnose(&self, model: &Model, until: u64, scope: Scope) -> Vec<Diagnosis> {
        let whole_run = scope == Scope::WholeRun;
        if !whole_run && model.phase() != Phase::Running {
            return Vec::new();
        }
        let mut found = self.progress.diagnose(model, until, scope, &self.thresholds);
        let mut sums = self.sums(model, &model.totals(until));
        // The workers that sleep around a hang are its symptom.
        if found.is_empty() && whole_run {
            sums.excused = self.fringes.excused(model, &sums, &self.thresholds);
            found = self.judge(model, &sums);
        } else if found.is_empty() {
            found = self.held(model, sums);
        }
        if found.iter().any(|diagnosis| diagnosis.name == "thrashing") {
            found.retain(|diagnosis| !PARTS_OF_THRASHING.contains(&diagnosis.name));
        }
        found.extend(self.speeds.slow_worker(model, until, whole_run, &self.thresholds));
        let tier =
            |diagnosis: &Diagnosis| (diagnosis.critical, ROOT_CAUSES.contains(&diagnosis.name));
        let cost = |diagnosis: &Diagnosis| diagnosis.share.unwrap_or(0.0);
        found.sort_by(|a, b| tier(b).cmp(&tier(a)).then(cost(b).total_cmp(&cost(a))));
        found
    }

    /// What the latest window shows, and so did every window of the hold time that can be judged.
    fn held(&self, model: &Model, latest: Sums) -> Vec<Diagnosis> {
        let silence = [self.sums(model, &model.totals(model.now())), latest];
        let window = |ago| self.history.window(&silence, ago).map(|sums| self.judge(model, &sums));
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

    /// Applies the rules that need nothing but a span's sums.
    fn judge(&self, model: &Model, sums: &Sums) -> Vec<Diagnosis> {
        let thresholds = &self.thresholds;
        let rules = lost_time::RULES.iter().map(|rule| rule.judge(model, sums, thresholds));
        let misplaced = speeds::misplaced_tasks(sums, thresholds);
        rules.flatten().chain(misplaced).chain(memory::judge(sums, thresholds)).collect()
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
        self.fringes.tick(model, &sums);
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
}

/// A task's name as part of a sentence.
fn quoted(model: &Model, name: NameId) -> String {
    let name = model.name(name);
    match name.char_indices().nth(LONGEST_QUOTED_NAME) {
        Some((cut, _)) => format!("\"{}…\"", printable(&name[..cut])),
        None => format!("\"{}\"", printable(name)),
    }
}
