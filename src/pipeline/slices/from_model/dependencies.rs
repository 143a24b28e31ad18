//! Arrows between the tasks that ran. Each is drawn when its later task starts.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::model::JobTable;
use crate::pipeline::slices::{LinkKind, Point, SliceLink, Slices};

const SMALLEST_RING: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Dependencies {
    /// For each task that has not started, the tasks that it waits for.
    waiting: JobTable<SmallVec<[u64; 2]>>,
    /// The job and the start of ended tasks, by the job's low bits. StarPU counts jobs up, so a
    /// task is forgotten when it is older than the ring is long.
    ended: Vec<Option<(u64, Point)>>,
    pub lost: u64,
}

impl Dependencies {
    pub fn add(&mut self, before: u64, after: u64) {
        self.waiting.entry(after).push(before);
    }

    pub fn drop_waiting(&mut self, job: u64) {
        self.waiting.remove(job);
    }

    pub fn drop_all_waiting(&mut self) {
        self.waiting = JobTable::default();
    }

    pub fn take_waiting_of(&mut self, other: &mut Dependencies) {
        self.waiting = std::mem::take(&mut other.waiting);
    }

    /// The ring grows up to `most` tasks before any is forgotten.
    pub fn note_end(&mut self, job: u64, start: Point, most: usize) {
        if job >= self.ended.len() as u64 && self.ended.len() < most {
            let wanted = (job.min(most as u64 - 1) as usize + 1).next_power_of_two();
            self.resize(wanted.max(SMALLEST_RING));
        }
        if let Some(slot) = self.slot(job) {
            self.ended[slot] = Some((job, start));
        }
    }

    pub fn draw_to(&mut self, out: &mut Slices, job: u64, to: Point) {
        let Some(mut earlier) = self.waiting.remove(job) else { return };
        // A task depends on another once for each piece of data that they share.
        earlier.sort_unstable();
        earlier.dedup();
        for before in earlier {
            match self.slot(before).and_then(|slot| self.ended[slot]) {
                Some((found, from)) if found == before && from.time < to.time => {
                    let kind = LinkKind::Dependency;
                    out.link(&SliceLink { name: "dependency", kind, from, to, details: &[] });
                }
                Some((found, _)) if found > before => self.lost += 1,
                // It ran on no worker, as StarPU's own tasks do.
                _ => {}
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.waiting.memory_bytes() + size_of_val(&self.ended[..])
    }

    pub fn shed(&mut self, keep_bytes: usize) -> u64 {
        let keep_bytes = keep_bytes.saturating_sub(size_of_val(&self.ended[..]));
        self.waiting.forget_oldest(keep_bytes, |_, _| {})
    }

    fn slot(&self, job: u64) -> Option<usize> {
        Some(job as usize & self.ended.len().checked_sub(1)?)
    }

    #[cold]
    fn resize(&mut self, length: usize) {
        let earlier = std::mem::replace(&mut self.ended, vec![None; length]);
        for (job, start) in earlier.into_iter().flatten() {
            self.ended[job as usize & (length - 1)] = Some((job, start));
        }
    }
}
