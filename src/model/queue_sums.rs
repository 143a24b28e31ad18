//! The ready and submitted counts as StarPU's tools sum them, for the outputs that replace theirs.
//!
//! Unlike the model's counts, these take a parallel task once for each of its records.

use serde::{Deserialize, Serialize};

use super::{Model, QueueStep};
use crate::starpu::Classes;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueSums {
    pub ready: i64,
    pub submitted: i64,
}

impl QueueSums {
    /// The model's own counts, which take a parallel task once.
    pub fn present(model: &Model) -> QueueSums {
        QueueSums { ready: model.queue.ready as i64, submitted: model.queue.waiting() as i64 }
    }

    pub fn after_pause(model: &Model) -> QueueSums {
        QueueSums { ready: 0, submitted: model.queue.submitted as i64 }
    }

    /// Returns the submitted count if the step changes it, and the trace has both its halves.
    #[inline]
    pub fn add(&mut self, step: QueueStep, model: &Model) -> Option<i64> {
        let less = |count: i64| if count <= 0 && !model.is_whole() { 0 } else { count - 1 };
        match step {
            QueueStep::Submit => self.submitted += 1,
            QueueStep::Push => self.ready += 1,
            QueueStep::Pop => {
                *self = QueueSums { ready: less(self.ready), submitted: less(self.submitted) }
            }
        }
        (step != QueueStep::Push && model.has_recorded(Classes::TASK.with(Classes::SCHEDULER)))
            .then_some(self.submitted)
    }
}
