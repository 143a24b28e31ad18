//! Curves from single tasks, for a range so short that the samples would give a longer one's figures.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::TimelineView;
use super::span::Span;
use crate::model::{KindTotals, seconds};
use crate::starpu::WorkerKind;

/// More tasks than this are not gone through for a chart.
const MAX_SPANS: usize = 50_000;

/// Each curve has one value for each interval between two times. Together they are the range.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FineCharts {
    time: Vec<f64>,
    kinds: Vec<FineKindCurves>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct FineKindCurves {
    kind: WorkerKind,
    busy_share: Vec<f32>,
    tasks_per_second: Vec<f32>,
}

impl TimelineView {
    /// `None` if some of the range's tasks have been merged. All workers must be observed throughout.
    pub(super) fn fine_charts(
        &self,
        times: Range<u64>,
        points: u64,
        kinds: &[KindTotals],
    ) -> Option<FineCharts> {
        let spans: Vec<_> = self.tasks_within(times.clone()).take(MAX_SPANS).collect();
        if times.is_empty()
            || spans.len() == MAX_SPANS
            || !spans.iter().all(|span| span.is_single())
        {
            return None;
        }
        let step = (times.end - times.start).div_ceil(points);
        let edges: Vec<_> = times.clone().step_by(step as usize).chain([times.end]).collect();
        let curves = kinds.iter().map(|totals| self.fine_curves(totals, &spans, &edges)).collect();
        Some(FineCharts { time: edges.into_iter().map(seconds).collect(), kinds: curves })
    }

    fn fine_curves(&self, totals: &KindTotals, spans: &[&Span], edges: &[u64]) -> FineKindCurves {
        let intervals = edges.len() - 1;
        let (mut busy, mut ended) = (vec![0.0; intervals], vec![0.0; intervals]);
        // The tasks in a GPU's pipeline overlap, and make it no busier.
        let mut busy_until = vec![0; self.kinds.len()];
        for span in spans {
            let lane = usize::from(span.lane);
            if self.kinds.get(lane) != Some(&totals.kind) {
                continue;
            }
            let start = span.start.max(busy_until[lane]);
            busy_until[lane] = span.end.max(start);
            let first = edges.partition_point(|&edge| edge <= start).saturating_sub(1);
            for index in (first..intervals).take_while(|&index| edges[index] < span.end) {
                let (from, to) = (edges[index], edges[index + 1]);
                busy[index] += span.end.min(to).saturating_sub(start.max(from)) as f64;
                if span.end <= to && !self.is_running(span) {
                    ended[index] += f64::from(span.count);
                }
            }
        }
        let per_nanosecond = |amounts: Vec<f64>, unit: f64| {
            let lengths = edges.windows(2).map(|ends| (ends[1] - ends[0]) as f64);
            amounts
                .iter()
                .zip(lengths)
                .map(|(amount, length)| (amount * unit / length) as f32)
                .collect()
        };
        FineKindCurves {
            kind: totals.kind,
            busy_share: per_nanosecond(busy, 1.0 / f64::from(totals.workers.max(1))),
            tasks_per_second: per_nanosecond(ended, 1e9),
        }
    }
}
