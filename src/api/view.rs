//! What a viewer of a timeline asks over `/ws`, and the answers. docs/developers/server.md describes them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::graph::ChainStep;
use crate::model::timeline::{Charts, Found, Lane, LongestTask, Marks, Overview, TimelineView};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ViewerRequest {
    View(ViewRequest),
    Inspect(InspectRequest),
    /// Asks a service to list a run or a job whose result is too old to be listed anyway.
    Find {
        id: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ViewRequest {
    /// The client's own number, which the answers repeat.
    #[serde(default)]
    pub request: u64,
    /// `None` ends the view.
    pub trace: Option<String>,
    /// `None` follows the run.
    pub end_seconds: Option<f64>,
    #[serde(default)]
    pub span_seconds: f64,
    #[serde(default)]
    pub columns: u64,
    /// The number of a task name that takes every cell in which it occurs.
    pub stressed_name: Option<u16>,
    /// Asks for the steps of the chain that held the run up.
    #[serde(default)]
    pub chain: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct InspectRequest {
    #[serde(default)]
    pub request: u64,
    pub lane: Lane,
    pub start_seconds: f64,
    pub end_seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ViewerMessage {
    View(Box<View>),
    Inspection(Inspection),
}

/// A timeline and its charts. The parts that may be absent are sent only when the client lacks
/// them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct View {
    pub request: u64,
    /// The time up to which the run is known.
    pub until_seconds: f64,
    /// The width of a column. Column n starts at n times this.
    pub step_seconds: f64,
    /// The first column to keep, and the one after the last.
    pub columns: [u64; 2],
    /// The rows replace all columns from this one on.
    pub first_column: u64,
    /// A row for each lane: a flat list of pairs of a number of columns and their code.
    pub workers: Vec<Vec<u32>>,
    /// The same for transfers.
    pub links: Vec<Vec<u32>>,
    /// Its `state` is `full`; `reading`, while single tasks are read from the trace and another
    /// view follows; or `merged`, with a `reason`.
    pub detail: ViewDetail,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub legend: Option<Legend>,
    /// Sent at most every 400 ms, together with `whole_run`, `marks` and `chain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub charts: Option<Charts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub whole_run: Option<Overview>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub marks: Option<Marks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub longest: Option<Vec<LongestTask>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub chain: Option<Vec<ChainStep>>,
}

/// Whether a view shows all that its pixels could.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum ViewDetail {
    Full,
    /// Single tasks are being read from the trace; another view follows.
    Reading,
    /// Neighbouring tasks are drawn as one, for the reason given, if there is one.
    Merged {
        reason: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Legend {
    /// The id and the name of each lane's worker.
    pub workers: Vec<(u32, Arc<str>)>,
    /// The source and the destination of each lane of transfers.
    pub links: Vec<(u32, u32)>,
    pub names: Vec<Arc<str>>,
}

impl Legend {
    pub fn of(timeline: &TimelineView) -> Legend {
        let TimelineView { workers, links, names, .. } = timeline;
        Legend { workers: workers.to_vec(), links: links.to_vec(), names: names.to_vec() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Inspection {
    pub request: u64,
    pub found: Option<Found>,
}
