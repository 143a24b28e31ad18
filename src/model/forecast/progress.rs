//! How many tasks had ended at each time, and what they cost.

use serde::{Deserialize, Serialize};

use super::thinned::Thinned;
use crate::base::{self, copy_fields};
use crate::model::Validator;
use crate::model::vocabulary::IdleReason;
use crate::model::{Model, Totals};

/// `GraphFigures::progress` cuts a run's time into this many equal parts.
const PARTS: u64 = 50;

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(super) struct ProgressPoint {
    time: u64,
    pub tasks: u64,
    /// The worker time that tasks have cost: their own, the runtime's and that of their transfers.
    pub cost: u64,
    /// The time during which there were tasks to run.
    pub occupied: u64,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Progress {
    points: Thinned<ProgressPoint, 128>,
}

impl Progress {
    pub fn tick(&mut self, model: &Model, totals: &Totals) {
        self.points.push(self.point(model, totals));
    }

    /// The point that follows the latest one.
    pub fn point(&self, model: &Model, totals: &Totals) -> ProgressPoint {
        let mut point = ProgressPoint {
            time: totals.time,
            tasks: model.executed.total,
            ..ProgressPoint::default()
        };
        for kind in &totals.kinds {
            let reasons = [IdleReason::Overhead, IdleReason::Transfers, IdleReason::Imbalance];
            let costs = reasons.map(|reason| kind.idle[reason as usize]);
            point.cost = costs.into_iter().chain([kind.busy]).fold(point.cost, u64::saturating_add);
        }
        if let Some(latest) = self.points.items().last() {
            let has_tasks = model.unfinished_tasks() > 0;
            let since = if has_tasks { totals.time.saturating_sub(latest.time) } else { 0 };
            point.occupied = latest.occupied + since;
        }
        point
    }

    /// The latest point with at most this many tasks, or else the first.
    pub fn at_tasks(&self, tasks: u64) -> Option<ProgressPoint> {
        let points = self.points.items();
        points.get(points.partition_point(|point| point.tasks <= tasks).saturating_sub(1)).copied()
    }

    /// How many tasks had ended at even steps from `began` to the last task's end.
    pub fn curve(&self, model: &Model, began: u64) -> Vec<u64> {
        let Some(end) = model.executed.last_end.filter(|&end| end > began) else {
            return Vec::new();
        };
        let mut points = vec![(began, 0)];
        let within =
            self.points.items().iter().filter(|point| (began + 1..end).contains(&point.time));
        points.extend(within.map(|point| (point.time, point.tasks)));
        points.push((end, model.executed.total));
        let tasks_at = |part: u64| {
            let time = end - (end - began) / PARTS * (PARTS - part);
            let next = points.partition_point(|point| point.0 < time).clamp(1, points.len() - 1);
            let [before, after] = [points[next - 1], points[next]];
            let share = time.saturating_sub(before.0) as f64
                / after.0.saturating_sub(before.0).max(1) as f64;
            before.1 + (share * after.1.saturating_sub(before.1) as f64) as u64
        };
        (0..=PARTS).map(tasks_at).collect()
    }
}

impl Progress {
    pub fn to_base(&self) -> base::Thinned<base::ProgressPoint> {
        self.points.to_base(|point| {
            copy_fields!(point, base::ProgressPoint { time, tasks, cost, occupied })
        })
    }

    pub fn from_base(
        saved: base::Thinned<base::ProgressPoint>,
        valid: &Validator,
    ) -> base::Result<Progress> {
        let points = Thinned::from_base(saved, valid, |point| {
            valid.times([point.time, point.occupied])?;
            valid.counts([point.tasks])?;
            Ok(copy_fields!(point, ProgressPoint { time, tasks, cost, occupied }))
        })?;
        Ok(Progress { points })
    }
}
