//! Sleep that is due to locks on data, as tasks with STARPU_COMMUTE take them.
//!
//! No record says that a task waits for a lock. That shows only when it gets the last one, long
//! after its dependencies were done. By then the sleep of that time has another cause, so the latest
//! sleep is kept, and each such task claims as much of it as one worker could have spent on it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::base::{self, List, word};
use crate::model::vocabulary::IdleReason;
use crate::model::{Correction, Model, Validator};
use crate::starpu::WorkerKind;

/// The causes that mean only that no task was ready.
const CLAIMABLE: [IdleReason; 4] = [
    IdleReason::LowParallelism,
    IdleReason::Synchronisation,
    IdleReason::Throttled,
    IdleReason::Submission,
];
/// Older sleep keeps the cause that it has.
const MOST_SPANS: usize = 2048;

/// Nanoseconds by `CLAIMABLE`, summed over workers.
type Sleep = [u64; CLAIMABLE.len()];

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Locks {
    /// Empty until a task that commutes has started.
    kinds: Vec<KindSleep>,
    looked_at: u64,
}

#[derive(Deserialize, Serialize)]
struct KindSleep {
    kind: WorkerKind,
    /// All of it until the latest look, and the part that was due to locks.
    seen: Sleep,
    claimed: Sleep,
    /// The start and the end of each span in which some is unclaimed.
    unclaimed: VecDeque<(u64, u64, Sleep)>,
}

impl Locks {
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        !self.kinds.is_empty()
    }

    #[cold]
    pub fn turn_on(&mut self, model: &Model) {
        let idle = model.idle_until(model.now());
        let of_kind = |&kind: &WorkerKind| KindSleep {
            kind,
            seen: CLAIMABLE.map(|reason| idle.slept(kind)[reason as usize]),
            claimed: Sleep::default(),
            unclaimed: VecDeque::new(),
        };
        self.kinds = model.workers.kinds.iter().map(of_kind).collect();
        self.looked_at = model.now();
    }

    /// Ends a span. To be called at each task's end, which is where a wait can begin.
    #[inline(never)]
    pub fn look(&mut self, model: &Model) {
        let idle = model.idle_until(model.now());
        let start = std::mem::replace(&mut self.looked_at, model.now());
        for sleep in &mut self.kinds {
            let all = CLAIMABLE.map(|reason| idle.slept(sleep.kind)[reason as usize]);
            let seen = std::mem::replace(&mut sleep.seen, all);
            let new: Sleep = std::array::from_fn(|index| all[index].saturating_sub(seen[index]));
            if new != Sleep::default() {
                if sleep.unclaimed.len() >= MOST_SPANS {
                    sleep.unclaimed.pop_front();
                }
                sleep.unclaimed.push_back((start, model.now(), new));
            }
        }
    }

    /// A task has waited for locks since then, which a worker of this kind has now released.
    pub fn claim(&mut self, model: &Model, kind: WorkerKind, since: u64) {
        self.look(model);
        let Some(sleep) = self.kinds.iter_mut().find(|sleep| sleep.kind == kind) else { return };
        for (start, end, slept) in sleep.unclaimed.iter_mut().rev().take_while(|it| it.1 > since) {
            let mut left = end.saturating_sub(since.max(*start));
            for (unclaimed, claimed) in slept.iter_mut().zip(&mut sleep.claimed) {
                let taken = left.min(*unclaimed);
                *unclaimed -= taken;
                *claimed = claimed.saturating_add(taken);
                left -= taken;
            }
        }
        while sleep.unclaimed.back().is_some_and(|span| span.2 == Sleep::default()) {
            sleep.unclaimed.pop_back();
        }
    }

    pub fn corrections(&self) -> impl Iterator<Item = Correction> {
        self.kinds.iter().flat_map(|sleep| {
            let claims = CLAIMABLE.into_iter().zip(sleep.claimed);
            claims.map(|(from, time)| Correction {
                kind: sleep.kind,
                from,
                to: IdleReason::DataLocks,
                time,
            })
        })
    }

    pub fn memory_bytes(&self) -> usize {
        self.kinds.iter().map(|sleep| sleep.unclaimed.len() * size_of::<(u64, u64, Sleep)>()).sum()
    }

    pub fn to_base(&self) -> Option<base::Locks> {
        let kinds = self.kinds.iter().map(|sleep| base::LockedSleep {
            kind: word(sleep.kind),
            seen: sleep.seen,
            claimed: sleep.claimed,
            unclaimed: sleep.unclaimed.iter().copied().collect::<List<_>>(),
        });
        self.is_on().then(|| base::Locks { kinds: kinds.collect(), looked_at: self.looked_at })
    }

    pub fn from_base(saved: Option<base::Locks>, valid: &Validator) -> base::Result<Locks> {
        let Some(saved) = saved else { return Ok(Locks::default()) };
        let kinds = saved.kinds.convert(WorkerKind::ALL.len(), |saved| {
            Ok(KindSleep {
                kind: valid.kind(&saved.kind)?,
                seen: saved.seen,
                claimed: saved.claimed,
                unclaimed: saved.unclaimed.at_most(MOST_SPANS)?.into(),
            })
        })?;
        Ok(Locks { kinds, looked_at: saved.looked_at })
    }
}
