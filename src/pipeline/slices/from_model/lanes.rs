//! Tracks side by side, for slices that overlap without nesting.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::add_thread_track;
use crate::pipeline::slices::{Slices, TrackId};

#[derive(Serialize, Deserialize)]
pub(super) struct Lanes {
    parent: TrackId,
    name: String,
    count: usize,
    free: BTreeSet<TrackId>,
}

impl Lanes {
    pub fn new(parent: TrackId, name: String) -> Lanes {
        Lanes { parent, name, count: 0, free: BTreeSet::new() }
    }

    /// The first lane that is free, or a new one.
    pub fn take(&mut self, out: &mut Slices, time: u64) -> TrackId {
        self.free.pop_first().unwrap_or_else(|| {
            self.count += 1;
            match self.count {
                1 => add_thread_track(out, time, self.parent, &self.name),
                nth => add_thread_track(out, time, self.parent, &format!("{} ({nth})", self.name)),
            }
        })
    }

    pub fn give_back(&mut self, lane: TrackId) {
        self.free.insert(lane);
    }
}
