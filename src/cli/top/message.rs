//! What `top` reads of a /ws message. Every text in it is made printable here, as it comes in.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::text::printable;

const VERSION: u64 = 1;

/// Text that a terminal will not act on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub struct Text(String);

impl From<String> for Text {
    fn from(text: String) -> Text {
        Text(printable(&text).into())
    }
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

#[derive(Deserialize)]
pub struct Update {
    pub time: f64,
    pub hints: Vec<Text>,
    pub order: Vec<String>,
    pub traces: Vec<Trace>,
}

impl Update {
    /// `None` for a message of a type that came after this version.
    pub fn parse(json: &str) -> anyhow::Result<Option<Update>> {
        #[derive(Deserialize)]
        struct Envelope {
            r#type: String,
            version: Option<u64>,
        }
        const NOT_OURS: &str = "its messages are not fxtail's";
        let Envelope { r#type, version } = serde_json::from_str(json).context(NOT_OURS)?;
        if r#type != "snapshot" && r#type != "update" {
            return Ok(None);
        }
        let version = version.context(NOT_OURS)?;
        ensure!(version <= VERSION, "its messages have version {version}; use a newer fxtail");
        serde_json::from_str(json).context(NOT_OURS)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Critical,
    /// No daemon says this: it is what `top` makes of a daemon that says nothing.
    #[serde(skip)]
    Offline,
    Aborted,
    Stale,
    Slow,
    Healthy,
    Finished,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Severity {
    pub fn rank(self) -> usize {
        use Severity::*;
        let worst_first = [Critical, Offline, Aborted, Stale, Slow, Unknown, Healthy, Finished];
        worst_first.iter().take_while(|&&other| other != self).count()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Trace {
    pub id: String,
    pub file: Text,
    pub path: Text,
    pub host: Text,
    pub pid: u32,
    pub program: Option<Text>,
    pub user: Option<Text>,
    pub hpc_job: Option<Text>,
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    pub mpi_key: Option<u64>,
    pub status: Text,
    pub severity: Severity,
    pub headline: Text,
    pub caught_up: bool,
    pub live: bool,
    pub backlog_bytes: u64,
    pub start_time: f64,
    pub known_until: f64,
    pub elapsed_seconds: f64,
    pub last_task_seconds: Option<f64>,
    pub iteration: Option<i64>,
    pub ready: Option<u64>,
    pub submitted: Option<u64>,
    pub running: Option<u64>,
    pub tasks_executed: Option<u64>,
    pub kinds: Vec<Kind>,
    pub worker_details: Vec<Worker>,
    pub task_details: Vec<Task>,
    pub transfers: Vec<Transfer>,
    pub memory_used_bytes: Option<BTreeMap<u32, u64>>,
    pub mpi_sent_bytes: Option<BTreeMap<Text, u64>>,
    pub diagnoses: Vec<Diagnosis>,
    pub notes: Vec<Text>,
}

impl Trace {
    pub fn is_over(&self) -> bool {
        matches!(self.severity, Severity::Finished | Severity::Aborted)
    }

    /// Of the last few seconds, or of the whole run once it is over.
    pub fn busy_share(&self, kind: &Kind) -> Option<f64> {
        if self.is_over() { kind.busy_share } else { kind.recent_busy_share }
    }

    /// Of the GPUs, where there are any: they come first.
    pub fn main_busy_share(&self) -> Option<f64> {
        self.busy_share(self.kinds.first()?)
    }

    pub fn tasks_per_second(&self) -> Option<f64> {
        if self.is_over() {
            let done = self.tasks_executed.filter(|_| self.elapsed_seconds > 0.0);
            return done.map(|done| done as f64 / self.elapsed_seconds);
        }
        self.kinds.iter().filter_map(|kind| kind.recent_tasks_per_second).reduce(|a, b| a + b)
    }
}

#[derive(Deserialize)]
pub struct Kind {
    pub kind: Text,
    pub workers: u32,
    pub busy_share: Option<f64>,
    pub busy_seconds: Option<f64>,
    pub idle_seconds: BTreeMap<Text, f64>,
    pub recent_busy_share: Option<f64>,
    pub recent_flops_per_second: Option<f64>,
    pub recent_tasks_per_second: Option<f64>,
}

#[derive(Deserialize)]
pub struct Worker {
    pub name: Text,
    pub state: Text,
    pub running: Vec<RunningTask>,
}

#[derive(Deserialize)]
pub struct RunningTask {
    pub name: Text,
    pub since_seconds: f64,
}

#[derive(Deserialize)]
pub struct Task {
    pub name: Text,
    pub kind: Text,
    pub count: u64,
    pub timed: u64,
    pub seconds: f64,
    pub p50_seconds: Option<f64>,
    pub p99_seconds: Option<f64>,
}

#[derive(Deserialize)]
pub struct Transfer {
    pub src: u32,
    pub dst: u32,
    pub bytes: u64,
    pub bytes_per_second: f64,
}

#[derive(Deserialize)]
pub struct Diagnosis {
    pub name: Text,
    pub message: Text,
    pub advice: Text,
}
