//! What a snapshot says of diagnoses, present and past. Times are seconds.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::stacks::StackGroup;
use crate::model::vocabulary::IdleReason;
use crate::text::duration;
use crate::text::named::named_enum;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Diagnosis {
    /// Scripts should rely on this, since the wording may change.
    pub name: Cow<'static, str>,
    /// The job makes no progress, as opposed to being slow.
    pub critical: bool,
    /// The share of worker time that it costs, where that is known.
    pub share: Option<f64>,
    /// The most that curing it would save. It is known for a run that has ended cleanly.
    #[serde(default)]
    pub gain_seconds: Option<f64>,
    /// One sentence with the evidence.
    pub message: String,
    /// What to try. It is empty for lost time in a run that has died.
    pub advice: Cow<'static, str>,
    /// The root of a hang.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub waits_for: Option<WaitsFor>,
    /// Where the threads were at a hang, if `run` has looked. The rarest stacks come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<Vec<StackGroup>>", optional))]
    pub stacks: Vec<StackGroup>,
}

impl Diagnosis {
    /// It is about how to be faster, which a run that has died does not need.
    pub fn is_tuning(&self) -> bool {
        !self.critical && self.name != super::UNTRACED
    }

    pub fn drop_tuning_advice(&mut self) {
        if self.is_tuning() {
            (self.advice, self.gain_seconds) = ("".into(), None);
        }
    }

    /// The advice, and the most that the loss has cost. Other block sizes may also speed the kernels up.
    pub fn remedy(&self) -> String {
        match self.gain_seconds {
            Some(gain) => {
                format!("{} Removing this loss would save at most {}.", self.advice, duration(gain))
            }
            None => self.advice.to_string(),
        }
    }
}

/// The root of a hang. What the trace does not tell is `None` or empty.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct WaitsFor {
    pub kind: WaitKind,
    /// Like "0xdead": the tag that nothing carries and then the one that waits for it, or the
    /// tags of a ring.
    pub tags: Vec<String>,
    /// StarPU's ids of the jobs of a ring, or of the job that is stuck or waits at the root.
    pub jobs: Vec<u64>,
    /// The name of the data that the application holds.
    pub data: Option<String>,
    /// The task that is stuck, or else the last one that ran.
    pub task: Option<String>,
    /// Where that task was submitted, like "solver.c:42".
    pub source: Option<String>,
    /// In a job's diagnosis, the rank where the hang began.
    pub rank: Option<u32>,
    /// The peer from which the latest message came.
    pub last_heard_from: Option<i32>,
    /// When progress stopped.
    pub since_seconds: f64,
}

named_enum! {
    #[derive(Default)]
    pub enum WaitKind {
        /// A tag that no task carries.
        Tag = "tag",
        /// Jobs and tags that wait for one another. The first eight are listed.
        Cycle = "cycle",
        /// Data that the application has acquired and not released.
        Data = "data",
        /// An MPI request that has not completed.
        Message = "message",
        /// `starpu_pause` without `starpu_resume`.
        Pause = "pause",
        /// A stuck task, a task that was never submitted, or nothing that the trace shows.
        #[default]
        Unknown = "unknown",
    }
}

/// A span of the run during which a diagnosis held.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PastDiagnosis {
    pub name: Cow<'static, str>,
    /// Only a hang that still lasts is critical.
    pub critical: bool,
    pub start_seconds: f64,
    /// `None` while it still holds.
    pub end_seconds: Option<f64>,
    /// Its latest sentence.
    pub message: String,
}

/// What the ranks of an MPI job are compared by. Shares are of worker time in the judged span,
/// which is the latest window of a running job and the whole of an ended one.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct RankPace {
    /// The length of the judged span, or 0 if it is too short to judge.
    pub judged_seconds: f64,
    pub busy_share: f64,
    /// The share lost to waits for messages or for the application, which may itself wait for ranks.
    pub wait_share: f64,
    /// The shares of the causes that reach a hundredth.
    pub lost: BTreeMap<IdleReason, f64>,
    /// How many tasks each worker ended in the span.
    pub tasks_per_worker: f64,
    /// When the rank passed StarPU-MPI's first barrier, which all ranks do together.
    pub barrier_seconds: Option<f64>,
    pub first_submission_seconds: Option<f64>,
    /// The rank runs tasks, or its application is known to compute or write.
    pub working: bool,
    /// The threshold `slow_rank`, so that a reader without the configuration judges alike.
    pub slow_rank_factor: f64,
}

impl WaitsFor {
    /// Whether the hang has a cause within its rank: a stuck task, or a root that is no message.
    pub fn is_own_cause(&self) -> bool {
        match self.kind {
            WaitKind::Message => false,
            WaitKind::Unknown => !self.jobs.is_empty(),
            _ => true,
        }
    }
}
