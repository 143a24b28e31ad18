//! Another program's trace that the daemon follows. It has states, but no tasks or workers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The rastro files of one job, or one FxT trace that is read through an event map.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct OtherRun {
    /// The trace, or for rastro the folder of the ranks' files. No two have the same.
    pub path: String,
    /// "rastro" or "fxt".
    pub format: String,
    /// The id of the user who owns the files.
    pub owner: u32,
    /// Every file has shown its last record. FxT has none.
    pub has_ended: bool,
    /// The time of the latest event, since the first.
    pub elapsed_seconds: f64,
    /// Over all threads. Names beyond `limits.task_names` are summed as "(other)".
    pub states: BTreeMap<String, StateTime>,
    pub messages_sent: u64,
    pub message_bytes_sent: u64,
    /// The Paje file, unless none is written or it has stopped growing before its end.
    pub paje: Option<String>,
    /// A sentence each.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct StateTime {
    pub count: u64,
    /// Without the time of the states that are nested in it.
    pub seconds: f64,
}
