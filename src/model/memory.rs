//! What the model's tables take of memory, and what they give up when a run has too little.
//!
//! Pending tasks, handles and open transfers can be forgotten, oldest first, and the counts stay
//! right. Names, threads and links are referred to for good, so they can only stop growing.

use serde::{Deserialize, Serialize};

use super::Model;
use super::anomaly::Anomaly;

/// A table that may not grow still takes this many entries, so that the main figures are kept.
const ALWAYS_ALLOWED: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Shortage {
    /// The tables that cannot shrink have taken all the room that they may have.
    is_full: bool,
    pub has_lost_detail: bool,
}

impl Shortage {
    /// Whether a table of this length may take one more entry.
    pub fn admits(&mut self, length: usize, limit: usize) -> bool {
        let lacks_room = self.is_full && length >= ALWAYS_ALLOWED;
        self.has_lost_detail |= lacks_room && length < limit;
        length < limit && !lacks_room
    }
}

impl Model {
    /// The bytes that `shed` cannot give back.
    pub fn lasting_bytes(&self) -> usize {
        size_of::<Model>()
            + self.queue.lasting_bytes()
            + self.workers.memory_bytes()
            + self.threads.memory_bytes()
            + self.names.memory_bytes()
            + self.executed.memory_bytes()
            + self.history.memory_bytes()
    }

    /// The bytes of the pending tasks, of the handles and of the open transfers.
    pub fn detail_bytes(&self) -> [usize; 3] {
        [
            self.queue.tasks.memory_bytes(),
            self.data.handles.memory_bytes(),
            self.data.transfer_bytes(),
        ]
    }

    /// Stops the lasting tables from growing while they hold more than this.
    pub fn limit_lasting_bytes(&mut self, bytes: usize) {
        self.shortage.is_full = self.lasting_bytes() > bytes;
    }

    /// Gives back the room of the tables that have been much larger than they are now.
    pub fn release_spare_memory(&mut self) {
        self.queue.tasks.release_spare_memory();
        self.data.release_spare_memory();
    }

    /// Brings each part of `detail_bytes` down to `keep_bytes`.
    pub fn shed(&mut self, keep_bytes: usize) {
        let tasks = self.queue.forget_oldest(keep_bytes);
        self.count_lost(Anomaly::PendingTasksOverMemory, tasks);
        let handles = self.data.handles.forget_oldest(keep_bytes);
        self.count_lost(Anomaly::HandlesOverMemory, handles);
        let transfers = self.data.forget_oldest_transfers(keep_bytes);
        self.count_lost(Anomaly::TransfersOverMemory, transfers);
    }

    /// Counts detail that was given up for want of memory.
    pub fn count_lost(&mut self, anomaly: Anomaly, count: u64) {
        self.anomalies.add(anomaly, count);
        self.shortage.has_lost_detail |= count > 0;
    }
}

/// What an entry of a hash table costs at worst: a table that has just grown is 7/16 full.
pub const fn hashed_bytes<T>() -> usize {
    (size_of::<T>() + 1) * 16 / 7
}

/// What a text costs on the heap, with its counts and the allocator's share.
pub const fn text_bytes(length: usize) -> usize {
    length + 32
}

/// The most that any one part may keep, so that all of them together fit in `budget`. Small parts
/// stay whole, and the large ones share the rest evenly.
pub fn fair_share(sizes: &[usize], budget: usize) -> usize {
    let mut sizes = sizes.to_vec();
    sizes.sort_unstable();
    let mut left = budget;
    for (index, &size) in sizes.iter().enumerate() {
        let even_share = left / (sizes.len() - index);
        if size > even_share {
            return even_share;
        }
        left -= size;
    }
    budget
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_parts_give_way_first() {
        assert_eq!(fair_share(&[10, 500, 20], 1000), 1000);
        assert_eq!(fair_share(&[10, 500, 20], 130), 100);
        assert_eq!(fair_share(&[10, 500, 300], 210), 100);
        assert_eq!(fair_share(&[10, 500, 300], 9), 3);
    }
}
