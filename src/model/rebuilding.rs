//! Copies the model into a base, and rebuilds it from one.
//!
//! Each part of the model has its own `to_base` and `from_base`, beside the code whose assumptions
//! they must uphold. Whatever can be derived is derived again, and a `Validator` checks the rest.

use serde::de::DeserializeOwned;

use super::graph::ChainWait;
use super::vocabulary::{IdleReason, WorkerState};
use super::{
    Limits, Model, NameId, TICK, anomaly, data, executions, mpi, names, pending, recording, totals,
};
use crate::base::{self, Legend, List, Word, ensure, member, word};
use crate::starpu::WorkerKind;
use crate::text::printable;

/// Nine years.
const MAX_TIME: u64 = 1 << 58;
/// Far above the nanoseconds of all workers together, or the bytes of all transfers.
const MAX_SUM: f64 = 1e30;
const MAX_SENTENCE_BYTES: usize = 8192;

/// Checks the values of a base against the run that it describes.
pub struct Validator {
    now: u64,
    names: usize,
    workers: usize,
    /// For each place in a stored list, the index of its member in our own enum.
    idle_reasons: Vec<usize>,
    worker_states: Vec<usize>,
    chain_waits: Vec<usize>,
    /// What `Layout::force` has returned.
    pub to_old_numbering: Option<bool>,
}

/// The order of the model's own lists.
pub fn legend() -> Legend {
    Legend {
        idle_reasons: IdleReason::ALL.into_iter().map(word).collect(),
        worker_states: WorkerState::ALL.into_iter().map(word).collect(),
        chain_waits: ChainWait::ALL.into_iter().map(word).collect(),
    }
}

fn indexes<T: DeserializeOwned + PartialEq>(
    words: List<Word>,
    all: &[T],
) -> base::Result<Vec<usize>> {
    words.convert(all.len(), |word| {
        let found: T = member(&word)?;
        Ok(all.iter().position(|known| *known == found).unwrap_or_default())
    })
}

fn in_our_order<T: Copy + Default, const N: usize>(
    stored: &[T],
    indexes: &[usize],
) -> base::Result<[T; N]> {
    ensure(stored.len() == indexes.len(), "a list does not match its legend")?;
    let mut values = [T::default(); N];
    for (&index, &value) in indexes.iter().zip(stored) {
        values[index] = value;
    }
    Ok(values)
}

impl Validator {
    /// Without a run, it accepts no name and no worker.
    pub fn new(legend: Legend, run: Option<&base::Run>) -> base::Result<Validator> {
        let now = run.map_or(MAX_TIME, |run| run.now);
        ensure(now <= MAX_TIME, "an impossible time")?;
        Ok(Validator {
            now,
            names: run.map_or(0, |run| run.names.len()),
            workers: run.map_or(0, |run| run.workers.len()),
            idle_reasons: indexes(legend.idle_reasons, &IdleReason::ALL)?,
            worker_states: indexes(legend.worker_states, &WorkerState::ALL)?,
            chain_waits: indexes(legend.chain_waits, &ChainWait::ALL)?,
            to_old_numbering: None,
        })
    }

    /// Moments of the run, or lengths of time within it.
    pub(super) fn times(&self, times: impl IntoIterator<Item = u64>) -> base::Result<()> {
        ensure(times.into_iter().all(|time| time <= self.now), "a time lies after its own")
    }

    /// Counts that may be added up, and counted on from.
    pub(super) fn counts(&self, counts: impl IntoIterator<Item = u64>) -> base::Result<()> {
        ensure(
            counts.into_iter().fold(0, u64::saturating_add) <= base::MAX_COUNT,
            "an impossible count",
        )
    }

    pub(super) fn sums(&self, sums: impl IntoIterator<Item = f64>) -> base::Result<()> {
        ensure(sums.into_iter().all(|sum| sum.abs() <= MAX_SUM), "an impossible sum")
    }

    pub(super) fn name(&self, name: u32) -> base::Result<NameId> {
        ensure((name as usize) < self.names, "it refers to a task name that it lacks")?;
        Ok(NameId(name))
    }

    pub(super) fn worker(&self, worker: u32) -> base::Result<usize> {
        ensure((worker as usize) < self.workers, "it refers to a worker that it lacks")?;
        Ok(worker as usize)
    }

    pub(super) fn workers(&self) -> usize {
        self.workers
    }

    pub(super) fn kind(&self, kind: &str) -> base::Result<WorkerKind> {
        let kind: WorkerKind = member(kind)?;
        Ok(self.to_old_numbering.map_or(kind, |to_old| kind.renumbered(to_old)))
    }

    /// Text that outputs take to be fxtail's own.
    pub(super) fn sentence(&self, text: &str) -> base::Result<String> {
        ensure(text.len() <= MAX_SENTENCE_BYTES, "a sentence is too long")?;
        Ok(printable(text).into())
    }

    pub(super) fn by_idle_reason<T: Copy + Default>(
        &self,
        stored: &[T],
    ) -> base::Result<[T; IdleReason::ALL.len()]> {
        in_our_order(stored, &self.idle_reasons)
    }

    pub(super) fn by_worker_state(
        &self,
        stored: &[u64],
    ) -> base::Result<[u64; WorkerState::ALL.len()]> {
        in_our_order(stored, &self.worker_states)
    }

    pub(super) fn by_chain_wait(
        &self,
        stored: &[u64],
    ) -> base::Result<[u64; ChainWait::ALL.len()]> {
        in_our_order(stored, &self.chain_waits)
    }
}

impl Model {
    /// For a model that has neither ended nor been given a range.
    pub fn to_base(&self) -> base::Run {
        let (anomalies, unknown_codes) = self.anomalies.to_base();
        base::Run {
            origin: self.origin,
            now: self.now,
            events: self.events,
            recording: self.recording.to_base(),
            names: self.names.to_base(),
            threads: self.threads().iter().map(|thread| thread.to_base()).collect(),
            workers: self.workers().iter().map(|worker| worker.to_base()).collect(),
            halts: (self.workers.halts, self.workers.halted_at),
            sleep: self.idle.to_base(&self.workers.kinds),
            queue: self.queue.to_base(),
            executed: self.executed.to_base(),
            data: self.data.to_base(),
            mpi: self.mpi.to_base(),
            recent: self.history.to_base(),
            anomalies,
            unknown_codes,
            has_lost_detail: self.shortage.has_lost_detail,
        }
    }

    /// What it holds beyond the limits stays.
    pub fn from_base(saved: base::Run, limits: Limits, valid: &Validator) -> base::Result<Model> {
        valid.counts([saved.events])?;
        valid.times([saved.halts.1])?;
        let mut model = Model {
            origin: saved.origin,
            now: saved.now,
            next_tick: (saved.now / TICK + 1) * TICK,
            events: saved.events,
            recording: recording::Recording::from_base(saved.recording, valid)?,
            names: names::Names::from_base(saved.names)?,
            queue: pending::Queue::from_base(saved.queue, valid)?,
            executed: executions::Executed::from_base(saved.executed, valid)?,
            data: data::Data::from_base(saved.data, valid)?,
            mpi: mpi::Mpi::from_base(saved.mpi)?,
            history: totals::RecentTotals::from_base(saved.recent, valid)?,
            anomalies: anomaly::Anomalies::from_base(saved.anomalies, saved.unknown_codes)?,
            ..Model::new(limits)
        };
        model.shortage.has_lost_detail = saved.has_lost_detail;
        (model.workers.halts, model.workers.halted_at) = saved.halts;
        for thread in saved.threads.at_most(Limits::OFFLINE.threads)? {
            model.threads.add_from_base(thread)?;
        }
        for worker in saved.workers.at_most(Limits::OFFLINE.workers)? {
            model.add_worker_from_base(worker, valid)?;
        }
        model.threads.check_roles()?;
        model.idle = super::idle::Idle::from_base(saved.sleep, model.workers(), valid)?;
        Ok(model)
    }
}
