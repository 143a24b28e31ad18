//! A job as clients get it: in full, or as the digest that its metrics show.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::exit::{Ending, EndingKind};
use super::prediction::Prediction;
use super::severity::Severity;
use crate::model::account::{Account, Efficiency};
use crate::model::diagnosis::Diagnosis;
use crate::model::forecast::Forecast;
use crate::model::graph::GraphFigures;
use crate::model::timeline::Strip;

/// An entry of `jobs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Job {
    /// Two users' jobs can have the same.
    pub id: String,
    /// The id of the user who owns its traces.
    pub owner: u32,
    pub program: Option<String>,
    pub user: Option<String>,
    pub hpc_job: Option<String>,
    /// Those of `run --label`.
    pub labels: BTreeMap<String, String>,
    /// How its first process was started. A server tells that only to clients that it knows to be
    /// the owner or privileged, or that have its token.
    pub setup: Option<JobSetup>,
    pub severity: Severity,
    /// How the job is doing and why, and which of its ranks are missing.
    pub headline: String,
    /// `None` while it runs, and while some of its ranks are out of sight.
    pub ending: Option<Ending>,
    /// Worst first, and each name once.
    pub diagnoses: Vec<Diagnosis>,
    /// What only the ranks together show of their figures' limits, a sentence each.
    pub notes: Vec<String>,
    /// All its runs are results from the output folder, which the daemon no longer follows.
    pub is_past: bool,
    /// How many ranks were launched. Without ranks, the most processes that ran side by side.
    pub ranks: u32,
    pub ranks_seen: u32,
    /// How many processes were seen. Starting StarPU again makes no new one.
    pub processes: u32,
    /// The first 4,096 of those that have never been seen, or are out of reach now.
    pub missing_ranks: Vec<u32>,
    /// The rank that died first, where a hang began, or that holds the others up.
    pub culprit_rank: Option<u32>,
    /// That rank only stopped first, and waits for another. The cause of the hang is not known.
    pub culprit_only_waits: bool,
    /// The sum over the ranks that have been seen.
    pub tasks_executed: Option<u64>,
    /// Where the time of its ranks has gone. Absent for programs that do not run as one.
    pub account: Option<Account>,
    /// Over the computation, if the program declares its tasks' flops.
    pub flops_per_second: Option<f64>,
    /// How well its ranks have worked together so far.
    pub efficiency: Option<Efficiency>,
    /// Across all its ranks. It takes their traces, and a clean end.
    pub graph: Option<GraphFigures>,
    /// Its scaling curve and its kernels' gains. Only `open` and `report` give it, from its traces.
    pub prediction: Option<Prediction>,
    /// That of the rank which ends last.
    pub remaining_seconds: Option<f64>,
    /// The range around it, and what it rests on.
    pub forecast: Option<Forecast>,
    /// The earliest start of a rank, in Unix seconds.
    pub start_time: f64,
    /// From its first start to its last end, on the rank where that is longest.
    pub elapsed_seconds: f64,
    /// The earliest time at which one of its runs turns stale, unless news comes.
    pub stale_at: Option<f64>,
    /// The ids of its runs: the culprit's, then the worst.
    pub traces: Vec<String>,
    /// By rank. They stay fresh in a job whose whole entries take several messages.
    pub rank_figures: Vec<RankFigures>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct JobSetup {
    pub command: Vec<String>,
    /// The STARPU_* variables, without those that `run` sets for each job.
    pub variables: BTreeMap<String, String>,
}

/// The little that it takes to show a thousand ranks side by side.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct RankFigures {
    /// The id of the run.
    pub trace: String,
    pub rank: Option<u32>,
    /// "rank 2", or "process 4711 (solve)".
    pub name: String,
    pub severity: Severity,
    /// The Unix time up to which these figures are known.
    pub known_until: f64,
    pub busy_share: Option<f64>,
    pub tasks_executed: Option<u64>,
    pub mean_task_seconds: Option<f64>,
    pub strip: Strip,
}

/// Times are Unix seconds. A field that [`Job`] has too means the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobDigest {
    pub id: String,
    pub owner: u32,
    pub user: Option<String>,
    pub hpc_job: Option<String>,
    pub program: Option<String>,
    /// As Slurm lists them: "n[1-4,7]".
    pub hosts: String,
    pub severity: Severity,
    pub diagnoses: BTreeSet<String>,
    pub ranks: u32,
    pub ranks_seen: u32,
    pub culprit_rank: Option<u32>,
    pub tasks_executed: Option<u64>,
    pub efficiency: Option<Efficiency>,
    pub start_time: f64,
    pub elapsed_seconds: f64,
    pub time_limit: Option<f64>,
    /// Only the `run` that gives the verdict knows it. Until then, another program may follow.
    pub end_time: Option<f64>,
    pub ending: Option<EndingKind>,
}

impl Job {
    /// Whether it is more than one run of one process.
    pub fn has_parts(&self) -> bool {
        self.ranks > 1 || self.traces.len() > 1
    }

    /// What tells it from every other job, as `Run::job_key` gives it for its runs.
    pub fn key(&self) -> (&str, u32) {
        (&self.id, self.owner)
    }
}

impl JobDigest {
    pub fn key(&self) -> (&str, u32) {
        (&self.id, self.owner)
    }
}
