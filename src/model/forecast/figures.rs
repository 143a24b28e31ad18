//! What a snapshot says of the time left and of iterations. Times are seconds.

use serde::{Deserialize, Serialize};

use crate::text::named::named_enum;

/// The range around a snapshot's `remaining_seconds`, and what it rests on.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Forecast {
    pub low_seconds: f64,
    pub high_seconds: f64,
    pub basis: ForecastBasis,
    /// If not, it covers only the tasks that are submitted, and the program may submit more.
    pub covers_whole_run: bool,
    /// The share that is done, from 0 to 1, of the time that the forecast covers.
    pub progress: f64,
    pub sentence: String,
}

named_enum! {
    #[derive(Default)]
    pub enum ForecastBasis {
        /// The tasks that are submitted: the recent cost of a task, and how many are pending at
        /// each depth of the graph.
        #[default]
        Submitted = "submitted",
        /// The count of `--iterations`, and the time of the iterations so far.
        Iterations = "iterations",
        /// What the earlier run of `--like` had left at the same count of tasks, at this run's
        /// pace.
        Like = "like",
    }
}

/// The iterations that the program marks with `starpu_iteration_push`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct IterationFigures {
    /// How many have been followed by another.
    pub completed: u64,
    /// As given by `--iterations`.
    pub total: Option<u64>,
    pub mean_seconds: f64,
    /// The mean of the latest quarter of them.
    pub recent_seconds: f64,
    /// The latest quarter against the first: 0.5 means half as long again. It needs eight.
    pub drift: Option<f64>,
    /// These are the iterations within the first outer one, which is the only one so far.
    pub is_inner: bool,
    pub sentence: String,
}
