//! What a job would take under other conditions. docs/tuning.md explains the figures.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::starpu::WorkerKind;

/// `predict --json`. Times run from the first task's submission to the last one's end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Prediction {
    pub recorded_seconds: f64,
    /// With nothing changed. Absent if the graph cannot be replayed to its end.
    pub replayed_seconds: Option<f64>,
    /// By which share of the recorded time that is too long, or too short if it is negative.
    pub error: Option<f64>,
    /// Under the conditions that were asked for. Absent without any, and with a `doubt`.
    pub predicted_seconds: Option<f64>,
    /// Why there are only bounds.
    pub doubt: Option<String>,
    /// Under those conditions, no run is shorter than this.
    pub area_bound_seconds: f64,
    /// Nor than this.
    pub critical_path_seconds: f64,
    /// This and `kernels` are given when no conditions were asked for.
    pub scaling: Option<Scaling>,
    /// The largest gain first.
    pub kernels: Vec<KernelGain>,
    /// The figures above, in words.
    pub sentences: Vec<String>,
    pub assumptions: String,
}

/// The time for other numbers of the workers that did most of the work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Scaling {
    pub kind: WorkerKind,
    pub points: Vec<ScalingPoint>,
    /// With as many as there are tasks.
    pub least_seconds: f64,
    /// The first of the points that is within a tenth of that.
    pub enough_workers: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ScalingPoint {
    /// On each rank.
    pub workers: u32,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct KernelGain {
    pub name: Arc<str>,
    /// The time of its tasks together.
    pub total_seconds: f64,
    /// What the run would save if they took half as long.
    pub gain_seconds: f64,
}
