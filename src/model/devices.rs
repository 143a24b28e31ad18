//! A GPU is judged as one, however many workers drive its streams: it is busy while any of them is.
//!
//! A *unit* is what is judged as one: a GPU, or any other worker.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::time_sheet::{Errand, TimeSheet};
use super::vocabulary::WorkerState;
use super::{Model, Validator};
use crate::base::{self, List, ensure};
use crate::starpu::{MemoryActivity, MemoryStep, WorkerKind};

#[derive(Serialize, Deserialize)]
pub(super) struct Device {
    /// Indexes of workers.
    pub streams: SmallVec<[usize; 4]>,
    pub state: WorkerState,
    pub sheet: TimeSheet,
}

/// A GPU, or any other worker.
pub(super) struct Unit<'a> {
    pub kind: WorkerKind,
    /// The index of its first worker.
    pub worker: usize,
    pub state: WorkerState,
    pub sheet: &'a TimeSheet,
}

impl Model {
    pub(super) fn units(&self) -> impl Iterator<Item = Unit<'_>> {
        self.workers.list.iter().enumerate().filter_map(|(index, worker)| {
            let (state, sheet) = match worker.gpu.map(|gpu| &self.workers.gpus[gpu]) {
                None => (worker.state, &worker.sheet),
                Some(gpu) if gpu.streams[0] == index => (gpu.state, &gpu.sheet),
                Some(_) => return None,
            };
            Some(Unit { kind: worker.kind, worker: index, state, sheet })
        })
    }

    /// The state of the stream that does the most.
    fn state_of_gpu(&self, gpu: &Device) -> WorkerState {
        use WorkerState::*;
        let has = |state| gpu.streams.iter().any(|&it| self.workers.list[it].state == state);
        let order = [Executing, Unknown, Fetching, Scheduling, Overhead, Sleeping];
        match (order.into_iter().find(|&state| has(state)), gpu.sheet.errand) {
            (Some(state @ (Executing | Unknown)), _) | (Some(state), None) => state,
            // A driver runs these errands also while it records that it sleeps.
            (Some(_), Some(Errand::Copy)) => Fetching,
            (Some(_), Some(_)) => Overhead,
            (None, _) => Inactive,
        }
    }

    #[inline(never)]
    pub(super) fn refresh_gpu(&mut self, index: usize) {
        let gpu = &self.workers.gpus[index];
        let (earlier, state) = (gpu.state, self.state_of_gpu(gpu));
        if state == earlier {
            return;
        }
        if state == WorkerState::Sleeping || earlier == WorkerState::Sleeping {
            self.note_sleep(self.workers.list[gpu.streams[0]].kind, state == WorkerState::Sleeping);
        }
        let gpu = &mut self.workers.gpus[index];
        gpu.sheet.book(earlier, self.now, &self.surroundings);
        gpu.state = state;
    }

    /// Begins or ends an errand of the unit that this worker belongs to.
    pub(super) fn set_errand(&mut self, worker: usize, errand: Option<Errand>) {
        let worker = &mut self.workers.list[worker];
        let gpu = worker.gpu;
        let (state, sheet) = match gpu.map(|gpu| &mut self.workers.gpus[gpu]) {
            None => (worker.state, &mut worker.sheet),
            Some(gpu) => (gpu.state, &mut gpu.sheet),
        };
        sheet.book(state, self.now, &self.surroundings);
        sheet.errand = errand;
        if let Some(gpu) = gpu {
            self.refresh_gpu(gpu);
        }
    }

    /// A device's memory is handled by the thread that drives it.
    #[inline(never)]
    pub(super) fn on_memory_step(&mut self, step: MemoryStep) {
        let errand = match step.activity {
            MemoryActivity::Allocating | MemoryActivity::Freeing => Errand::Allocation,
            MemoryActivity::CopyingAsync => Errand::Copy,
            _ => return,
        };
        let on_node = |node: u64| {
            let mut workers = self.workers.gpus.iter().map(|gpu| gpu.streams[0]);
            workers.find(|&worker| u64::from(self.workers.list[worker].node) == node)
        };
        if let Some(worker) = on_node(step.node).or_else(|| on_node(step.peer)) {
            self.set_errand(worker, step.started.then_some(errand));
        }
    }

    pub(super) fn gpus_to_base(&self) -> List<base::Device> {
        let sheets = self.workers.gpus.iter().map(|gpu| gpu.sheet.to_base());
        sheets.map(|(since, spent, causes)| base::Device { since, spent, causes }).collect()
    }

    /// For when the workers are there. A base of 0.2.0 has no devices, and each then gets the times
    /// of its busiest stream.
    pub(super) fn gpus_from_base(
        &mut self,
        saved: List<base::Device>,
        valid: &Validator,
    ) -> base::Result<()> {
        let count = self.workers.gpus.len();
        ensure(saved.is_empty() || saved.len() == count, "its devices do not match its workers")?;
        let mut saved = saved.0.into_iter();
        for index in 0..count {
            let streams = self.workers.gpus[index].streams.iter().map(|&it| &self.workers.list[it]);
            let busiest = streams.max_by_key(|worker| worker.time_executing(self.now));
            self.workers.gpus[index].sheet = match saved.next() {
                Some(it) => TimeSheet::from_base(it.since, &it.spent, Some(it.causes), valid)?,
                None => busiest.map(|worker| worker.sheet.clone()).unwrap_or_default(),
            };
            self.workers.gpus[index].state = self.state_of_gpu(&self.workers.gpus[index]);
        }
        Ok(())
    }
}
