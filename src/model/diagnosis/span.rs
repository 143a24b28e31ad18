//! The part of the run that is judged: from the first task's submission to the last one's end.
//! Every program has a start-up and a shutdown, which would be the main finding of a short run.

use serde::{Deserialize, Serialize};

use super::sums::Sums;
use crate::base::{self};
use crate::model::Model;
use crate::model::Validator;
use crate::model::vocabulary::IdleReason;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Computation {
    /// The run's sums at the first submission.
    pub start: Option<Sums>,
    /// The count of ended tasks, and the run's sums when the latest of them ended.
    end: Option<(u64, Sums)>,
}

impl Computation {
    /// To be called at each tick, and before the workers stop being traced.
    pub fn look(&mut self, model: &Model, run: &Sums) {
        if self.known_end(model).is_none() {
            self.end = at_last_task(model, run).map(|sums| (model.executed.total, sums));
        }
    }

    fn known_end(&self, model: &Model) -> Option<&Sums> {
        let (tasks, sums) = self.end.as_ref()?;
        (*tasks == model.executed.total && is_drained(model)).then_some(sums)
    }

    /// The sums of the computation, given those of the whole run.
    pub fn of(&self, model: &Model, run: &Sums) -> Option<Sums> {
        let end = self.known_end(model).cloned().or_else(|| at_last_task(model, run));
        Some(Sums { time: run.time, ..end.as_ref().unwrap_or(run).since(self.start.as_ref()?) })
    }
}

fn is_drained(model: &Model) -> bool {
    model.executed.running + model.queue.waiting() == 0
}

/// Takes out the time since the last task, in which all workers have waited for the application.
fn at_last_task(model: &Model, run: &Sums) -> Option<Sums> {
    if !is_drained(model) {
        return None;
    }
    let since = run.time.saturating_sub(model.executed.last_end?) as f64 * f64::from(run.workers);
    let mut sums = run.clone();
    let idle = &mut sums.idle[IdleReason::Submission as usize];
    let after = since.min(*idle);
    *idle -= after;
    sums.observed -= after;
    Some(sums)
}

impl Computation {
    pub fn to_base(&self) -> base::Computation {
        base::Computation {
            start: self.start.as_ref().map(Sums::to_base),
            end: self.end.as_ref().map(|(tasks, sums)| (*tasks, sums.to_base())),
        }
    }

    pub fn from_base(saved: base::Computation, valid: &Validator) -> base::Result<Computation> {
        let start = saved.start.map(|sums| Sums::from_base(sums, valid));
        let end = saved.end.map(|(tasks, sums)| Ok((tasks, Sums::from_base(sums, valid)?)));
        Ok(Computation { start: start.transpose()?, end: end.transpose()? })
    }
}
