//! Checks the values of a base before the model takes them.

use serde::de::DeserializeOwned;

use super::NameId;
use super::graph::ChainWait;
use super::vocabulary::{IdleReason, WorkerState};
use crate::base::{self, Legend, List, Word, ensure, member, word};
use crate::starpu::WorkerKind;
use crate::text::printable;

/// Checks the values of a base against the run that it describes.
pub struct Validator {
    now: u64,
    names: usize,
    workers: usize,
    /// For each place in a stored list, the index of its member in our own enum.
    idle_reasons: Vec<usize>,
    worker_states: Vec<usize>,
    chain_waits: Vec<usize>,
    /// Set if `--layout` numbers the kinds of worker otherwise than the base did: true for the
    /// numbering up to StarPU 1.3.
    pub to_old_numbering: Option<bool>,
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
        ensure(
            times.into_iter().all(|time| time <= self.now),
            "it has a time after its latest record",
        )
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

/// Nine years.
pub(super) const MAX_TIME: u64 = 1 << 58;

/// Far above the nanoseconds of all workers together, or the bytes of all transfers.
pub(super) const MAX_SUM: f64 = 1e30;

pub(super) const MAX_SENTENCE_BYTES: usize = 8192;

/// The order of the model's own lists.
pub fn legend() -> Legend {
    Legend {
        idle_reasons: IdleReason::ALL.into_iter().map(word).collect(),
        worker_states: WorkerState::ALL.into_iter().map(word).collect(),
        chain_waits: ChainWait::ALL.into_iter().map(word).collect(),
    }
}

pub(super) fn indexes<T: DeserializeOwned + PartialEq>(
    words: List<Word>,
    all: &[T],
) -> base::Result<Vec<usize>> {
    words.convert(all.len(), |word| {
        let found: T = member(&word)?;
        Ok(all.iter().position(|known| *known == found).unwrap_or_default())
    })
}

pub(super) fn in_our_order<T: Copy + Default, const N: usize>(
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
