//! Recursive tasks, which only submit other tasks and are no executions.
//!
//! StarPU records a start and an end for one all the same. In 1.4 it puts them on worker 0, whichever
//! thread runs it, where they would cut short the task that this worker really executes.

use serde::{Deserialize, Serialize};

use crate::base::{self, List};

/// Each thread has only a few under way. More means that their ends were missed.
const MAX_OPEN: usize = 1024;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Recursions {
    /// The jobs that are announced as recursive and have not ended.
    open: Vec<u64>,
    /// The latest start was of one of them.
    started_last: bool,
}

impl Recursions {
    #[cold]
    pub fn announce(&mut self, job: u64) {
        if self.open.len() >= MAX_OPEN {
            self.open.remove(0);
        }
        self.open.push(job);
    }

    /// Notes a start, and returns whether it is of a recursive task.
    #[inline(always)]
    pub fn starts(&mut self, job: u64) -> bool {
        self.started_last = !self.open.is_empty() && self.open.contains(&job);
        self.started_last
    }

    /// Notes an end, and returns whether it is of a recursive task.
    #[inline(always)]
    pub fn ends(&mut self, job: u64) -> bool {
        !self.open.is_empty() && self.remove(job)
    }

    #[cold]
    fn remove(&mut self, job: u64) -> bool {
        let position = self.open.iter().position(|&open| open == job);
        position.map(|position| self.open.remove(position)).is_some()
    }

    /// Whether a description of data, which names only a worker, belongs to a recursive task.
    #[inline(always)]
    pub fn is_describing(&self) -> bool {
        self.started_last
    }
}

impl Recursions {
    pub fn to_base(&self) -> base::Recursions {
        base::Recursions { open: List::of(&self.open), started_last: self.started_last }
    }

    pub fn from_base(saved: base::Recursions) -> base::Result<Recursions> {
        Ok(Recursions { open: saved.open.at_most(MAX_OPEN)?, started_last: saved.started_last })
    }
}
