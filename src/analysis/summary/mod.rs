//! The figures of whole runs, as text for people and as JSON.
//!
//! `verdict` and `figures`, or `other_trace`, word them, and `gate` decides the exit status.

mod figures;
pub mod gate;
mod other_trace;
mod verdict;

use serde::Serialize;

use crate::api::job::Job;
use crate::job::jobs_of;
use crate::store::paths;
use crate::store::result::RunResult;
pub use figures::describe_all;
pub use other_trace::OtherTrace;
pub use verdict::{job_verdict, verdict};

/// The whole of `summary --json`.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Summary<'a> {
    pub traces: &'a [RunResult],
    pub jobs: &'a [Job],
    /// A sentence for each PATH that could not be read.
    pub errors: &'a [String],
    /// In place of `traces` and `jobs`, for another program's trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_trace: Option<&'a OtherTrace>,
}

impl Summary<'_> {
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is text or a number") + "\n"
    }
}

/// What `summary --json` prints for these runs.
pub fn json(results: &[RunResult]) -> String {
    Summary { traces: results, jobs: &jobs_of(&paths::runs_of(results)), ..Summary::default() }
        .json()
}
