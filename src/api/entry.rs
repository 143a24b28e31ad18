//! A run as clients get it: what the daemon published, and what is concluded from that.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::board::Run;
use super::exit::Ending;
use super::severity::Severity;
use crate::model::snapshot::KindFigures;
use crate::model::timeline::{EndedTask, Strip};
use crate::pipeline::job_identity::JobFacts;
use crate::text::printable;

/// An entry of `traces`: one run. Times that are not Unix times are seconds since its first record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Trace"))]
#[serde(default)]
pub struct RunEntry {
    #[serde(flatten)]
    pub run: Arc<Run>,
    pub severity: Severity,
    /// One sentence that says how the run is doing, and why. It may quote task names.
    pub headline: String,
    /// `None` while it runs.
    pub ending: Option<Ending>,
    /// What to bear in mind when reading the figures, a sentence each.
    pub notes: Vec<String>,
    /// The 32 tasks that ended last, oldest first. In a job of over 64 ranks, only a rank's own
    /// `run` has them.
    pub recent_tasks: Vec<EndedTask>,
    pub strip: Strip,
}

/// A run as `/api/v1/traces` and a result have it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunWithEnding<R> {
    pub ending: Option<Ending>,
    #[serde(flatten)]
    pub run: R,
}

impl RunEntry {
    /// The order in which runs are listed: the worst first, then the newest. Results of earlier
    /// times come last, however they ended.
    pub fn compare(&self, other: &RunEntry) -> std::cmp::Ordering {
        let newer = other.run.start_time.total_cmp(&self.run.start_time);
        (self.run.is_past, self.severity).cmp(&(other.run.is_past, other.severity)).then(newer)
    }
}

/// Whose a run is, for the log: "user ada, job 4711.0".
pub fn user_and_job(user: Option<&str>, owner: u32, job: Option<&str>) -> String {
    let mut text = format!("user {}", user.unwrap_or(&owner.to_string()));
    text.extend(job.map(|job| format!(", job {job}")));
    printable(&text).into()
}

impl Run {
    /// Sets `job` from the launch, the batch job, the MPI key and the process.
    pub fn with_job_id(self) -> Run {
        let facts = JobFacts {
            launch: self.launch.as_ref(),
            hpc_job: self.hpc_job.as_deref(),
            mpi_key: self.snapshot.mpi_key,
            host: &self.host,
            pid: self.pid,
        };
        Run { job: facts.job_id(), ..self }
    }

    /// What tells its job from every other. A job chooses its id, but not its owner.
    pub fn job_key(&self) -> (&str, u32) {
        (&self.job, self.owner)
    }

    /// The same in every daemon that follows the run. Their ids for it can differ in the date, which
    /// a tail file gives less exactly, and in the number of a second folder.
    pub fn identity(&self) -> (&str, u32) {
        let undated = self.id.split_once('-').map_or(&*self.id, |(_, rest)| rest);
        (undated.split('.').next().unwrap_or(undated), self.owner)
    }

    pub fn user_and_job(&self) -> String {
        user_and_job(self.user.as_deref(), self.owner, Some(&self.job))
    }

    /// Its MPI rank, or else the number that the launcher gave it.
    pub fn rank_in_job(&self) -> Option<u32> {
        self.snapshot.rank.or_else(|| self.launch.as_ref()?.rank)
    }

    /// "rank 2", or "process 4711".
    pub fn name_in_job(&self) -> String {
        match self.rank_in_job() {
            Some(rank) => format!("rank {rank}"),
            None => format!("process {}", self.pid),
        }
    }

    /// How many ranks its job should have.
    pub fn size_of_job(&self) -> Option<u32> {
        self.snapshot.ranks.or_else(|| self.launch.as_ref()?.ranks)
    }

    /// Over the last few seconds, or over the whole computation once the run is over.
    pub fn busy_share(&self, kind: &KindFigures) -> Option<f64> {
        if self.status.has_ended() {
            self.snapshot.busy_share(kind)
        } else {
            kind.recent_busy_share
        }
    }

    /// That of the GPUs, where there are any: they are listed first.
    pub fn main_busy_share(&self) -> Option<f64> {
        self.busy_share(self.snapshot.kinds.first()?)
    }

    pub fn mean_task_seconds(&self) -> Option<f64> {
        let tasks = &self.snapshot.task_details;
        let timed: f64 = tasks.iter().map(|task| task.timed as f64).sum();
        let seconds: f64 = tasks.iter().map(|task| task.seconds).sum();
        (timed > 0.0).then(|| seconds / timed)
    }
}
