//! One rank of a job, as the rules for a whole job see it.

use super::{RankPace, WaitsFor};
use crate::model::Snapshot;

/// One rank that has told its number and its pace.
#[derive(Clone, Copy)]
pub(super) struct RankFacts<'a> {
    pub number: u32,
    pub pace: &'a RankPace,
    pub snapshot: &'a Snapshot,
}

impl RankFacts<'_> {
    /// A time of this rank's on the clock that all ranks share.
    pub fn since_barrier(&self, seconds: f64) -> f64 {
        seconds - self.pace.barrier_seconds.unwrap_or(0.0)
    }

    pub fn has_own_cause(&self) -> bool {
        let root = self.snapshot.hang().and_then(|hang| hang.waits_for.as_ref());
        root.is_some_and(WaitsFor::is_own_cause)
    }

    pub fn stopped_at(&self) -> f64 {
        self.since_barrier(self.snapshot.last_task_seconds.unwrap_or(0.0))
    }
}
