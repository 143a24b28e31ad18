//! The ranks to which this process has had a link, and has none now.

use std::collections::BTreeSet;

use parking_lot::Mutex;

#[derive(Default)]
pub struct BrokenLinks(Mutex<BTreeSet<u32>>);

impl BrokenLinks {
    pub fn ranks(&self) -> BTreeSet<u32> {
        self.0.lock().clone()
    }

    pub(super) fn note_working(&self, rank: u32) {
        self.0.lock().remove(&rank);
    }

    pub(super) fn note_broken(&self, rank: u32) {
        self.0.lock().insert(rank);
    }
}
