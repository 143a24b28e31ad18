//! Several jobs, ranked by their times. docs/tuning.md explains the figures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// `compare --json` of many jobs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Sweep {
    /// Which is best, and why the runner-up lost.
    pub headline: String,
    /// "tasks" for the time from the first task to the last, or "run" for all of it.
    pub compared: String,
    /// The names of the settings that differ.
    pub settings: Vec<String>,
    /// Fastest first. Those that are no whole runs come last.
    pub runs: Vec<RankedRun>,
    /// For the page: the places of two of `runs`, the earlier first, and what `compare` prints of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub comparisons: Vec<(usize, usize, String)>,
}

/// A job and its repeats. The figures are their means.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RankedRun {
    /// That of the earliest job.
    pub id: String,
    pub jobs: Vec<String>,
    pub seconds: f64,
    pub least_seconds: f64,
    pub most_seconds: f64,
    pub flops_per_second: Option<f64>,
    /// The share of the computation in which the workers executed: the GPUs, if there are any.
    pub efficiency: Option<f64>,
    /// The largest of their other shares, named as in an account.
    pub leading_loss: Option<String>,
    pub leading_loss_share: Option<f64>,
    /// Its values of the settings that differ. One that it did not set is absent.
    pub setup: BTreeMap<String, String>,
    /// Why it is not ranked, as "did not end cleanly".
    pub shortfall: Option<String>,
}

impl Sweep {
    pub fn job_count(&self) -> usize {
        self.runs.iter().map(|run| run.jobs.len()).sum()
    }
}
