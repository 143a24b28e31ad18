//! A run's busy share over time in a few bytes, for the picture of all the ranks of a job.

use serde::{Deserialize, Serialize};

use super::samples::{Sample, SamplesView};
use crate::model::seconds;

const MAX_CELLS: u64 = 128;

/// The history of a run's main kind of worker: its GPUs, if it has any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Strip {
    /// The time that a cell stands for. The first starts with the run.
    pub step_seconds: f64,
    /// A character for each of up to 128 cells: a digit for how many ninths it is busy, or `?` if
    /// that is not known.
    pub busy: String,
}

impl Strip {
    pub(super) fn of(samples: &SamplesView, until: u64) -> Strip {
        let main = samples.iter().next_back().and_then(|last| last.sums.kinds.first());
        let Some(kind) = main.map(|totals| totals.kind) else { return Strip::default() };
        let sums = |sample: &Sample| {
            let totals = sample.sums.kinds.iter().find(|totals| totals.kind == kind);
            totals.map_or([0.0; 2], |totals| [totals.busy as f64, totals.observed as f64])
        };
        // A power of two keeps the cells in place while the run grows.
        let step = until.div_ceil(MAX_CELLS).next_power_of_two();
        let mut cells = vec![[0.0; 2]; until.div_ceil(step) as usize];
        let (mut time, mut earlier) = (0, [0.0; 2]);
        for sample in samples.iter() {
            let (later, end) = (sums(sample), sample.time.min(until));
            let length = end.saturating_sub(time) as f64;
            while time < end {
                let next = end.min((time / step + 1).saturating_mul(step));
                for (sum, cell) in cells[(time / step) as usize].iter_mut().enumerate() {
                    *cell += (later[sum] - earlier[sum]) * (next - time) as f64 / length;
                }
                time = next;
            }
            earlier = later;
        }
        let character = |&[busy, observed]: &[f64; 2]| match observed {
            ..=0.0 => '?',
            _ => char::from(b'0' + (9.0 * busy / observed).round().clamp(0.0, 9.0) as u8),
        };
        Strip { step_seconds: seconds(step), busy: cells.iter().map(character).collect() }
    }
}
