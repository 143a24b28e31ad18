//! Why a job is slow.

use serde::{Deserialize, Serialize};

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

/// The `[diagnoses]` section of the configuration.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {}

/// Follows the model, and gathers the evidence that the rules need.
pub struct Diagnoser {}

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

impl Diagnoser {
    pub fn new(_thresholds: Thresholds) -> Diagnoser {
        Diagnoser {}
    }

    /// Worst first.
    pub fn diagnose(&self, _model: &super::Model, _until: u64, _scope: Scope) -> Vec<Diagnosis> {
        Vec::new()
    }
}

impl super::Sink for Diagnoser {
    #[inline(always)]
    fn apply(&mut self, _model: &super::Model, _time: u64, _change: super::Change) {}
}
