//! What `/ws` and `/api/v1` send. docs/messages.md describes it for those who write clients.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::board::Run;
use super::entry::{RunEntry, RunWithEnding};
use super::job::Job;
use super::other_run::OtherRun;
use super::sweep::Sweep;
use crate::text::named::named_enum;

/// It changes only if a key changes its meaning.
pub const PROTOCOL_VERSION: u32 = 1;

named_enum! {
    pub enum UpdateKind {
        /// The first message of a connection.
        Snapshot = "snapshot",
        Update = "update",
    }
}

/// A message of `/ws`: the state of all runs and jobs, as far as the client lacks it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[cfg_attr(test, ts(concrete(Entry = RunEntry, Jobs = Vec<Job>, Texts = Vec<String>)))]
// The server fills in JSON that it has made once for all its clients; hence the parameters.
pub struct Update<Entry = RunEntry, Jobs = Vec<Job>, Texts = Vec<String>> {
    #[serde(rename = "type")]
    pub kind: UpdateKind,
    /// 1. It changes only if a key changes its meaning.
    pub version: u32,
    /// The daemon's clock, in Unix seconds. The age of a trace's data is this less its
    /// `known_until`.
    pub time: f64,
    /// While there is no trace: why that may be, a sentence each.
    pub hints: Texts,
    /// The runs that could not be read, a sentence each.
    #[serde(default)]
    pub unreadable: Vec<String>,
    /// The jobs of `open` or a report, ranked. Only a snapshot has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub sweep: Option<Arc<Sweep>>,
    /// How many current jobs are left out, because they are other users'.
    #[serde(default)]
    pub hidden_jobs: u32,
    /// The id of every trace, worst first, then newest first.
    pub order: Texts,
    /// Every job, worst first. A long list is left out while the client's last one still serves.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub jobs: Option<Jobs>,
    /// Whole entries, never differences.
    pub traces: Vec<Entry>,
}

/// The answer of `/api/v1/traces`. A rerun and the run before it are both listed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TraceList {
    /// They lack `severity`, `headline`, `notes`, `recent_tasks` and `strip`.
    #[cfg_attr(test, ts(as = "Vec<RunEntry>"))]
    pub traces: Vec<RunWithEnding<Arc<Run>>>,
    /// Traces of programs that do not use StarPU.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_traces: Vec<Arc<OtherRun>>,
    /// While there is no trace: why that may be, a sentence each.
    pub hints: Vec<String>,
    pub hidden_jobs: u32,
}

/// The answer of `/api/v1/jobs`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct JobList {
    pub jobs: Vec<Job>,
    pub hidden_jobs: u32,
}
