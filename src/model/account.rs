//! A run's time, divided once into parts that add up. Every view reads its shares from here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::vocabulary::IdleReason;
use crate::starpu::WorkerKind;

const EXECUTING: &str = "executing";
const UNEXPLAINED: &str = "unexplained";

/// Where a run's time has gone. The four times add up to the elapsed time, or to the length of a
/// range.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Account {
    /// Until the first task is submitted.
    pub start_up_seconds: f64,
    /// From then until the last task ends, to within 0.05%. It goes on while tasks run or are
    /// pending.
    pub computation_seconds: f64,
    /// With tracing off, wherever that lies. The other three leave it out.
    pub untraced_seconds: f64,
    /// Since the last task has ended.
    pub ending_seconds: f64,
    /// GPUs first. It is empty until the computation begins.
    pub kinds: Vec<KindAccount>,
    /// In a run that is over, the phases of its computation if they differ.
    #[serde(default)]
    pub phases: Vec<PhaseAccount>,
}

/// One phase, for the workers that are judged: the GPUs, or else all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PhaseAccount {
    pub start_seconds: f64,
    /// Its length, without pauses of tracing.
    pub seconds: f64,
    pub tasks: u64,
    pub mean_task_seconds: Option<f64>,
    #[serde(flatten)]
    pub workers: KindAccount,
}

/// How well a job's ranks work together, as the POP centre defines it. A rank's useful time is the
/// mean time for which its workers execute: its GPUs, if the job has any.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Efficiency {
    /// The ranks' mean useful time over the largest.
    pub load_balance: f64,
    /// The largest useful time over the time of the job's computation.
    pub communication: f64,
    /// The product of the two.
    pub parallel: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct KindAccount {
    pub kind: WorkerKind,
    pub workers: u32,
    /// Of these workers' time in the computation: `executing`, each idle reason and `unexplained`.
    /// They add up to 1.
    pub shares: BTreeMap<String, f64>,
}

impl KindAccount {
    /// `seconds` has the time of each part that is known. Like `whole`, it is summed over the workers.
    fn new<'a>(
        kind: WorkerKind,
        workers: u32,
        whole: f64,
        seconds: impl Iterator<Item = (&'a str, f64)>,
    ) -> KindAccount {
        let mut shares = BTreeMap::<String, f64>::new();
        for (part, time) in seconds {
            *shares.entry(part.into()).or_default() += time;
        }
        let known: f64 = shares.values().sum();
        // The parts can pass the whole only by rounding, or in a file that was edited.
        let whole = whole.max(known).max(f64::MIN_POSITIVE);
        shares.values_mut().for_each(|time| *time /= whole);
        shares.insert(UNEXPLAINED.into(), 1.0 - known / whole);
        KindAccount { kind, workers, shares }
    }

    /// `idle` has the seconds of each of `IdleReason::ALL`.
    pub(super) fn of_run(
        kind: WorkerKind,
        workers: u32,
        whole: f64,
        busy: f64,
        idle: [f64; IdleReason::ALL.len()],
    ) -> KindAccount {
        let causes = IdleReason::ALL.into_iter().zip(idle);
        let causes = causes.filter(|&(reason, _)| reason != IdleReason::Unknown);
        let parts = causes.map(|(reason, time)| (reason.name(), time)).chain([(EXECUTING, busy)]);
        KindAccount::new(kind, workers, whole, parts)
    }

    pub fn executing(&self) -> f64 {
        self.share(EXECUTING)
    }

    pub fn lost_to(&self, reason: IdleReason) -> f64 {
        self.share(if reason == IdleReason::Unknown { UNEXPLAINED } else { reason.name() })
    }

    /// The name and the share of each part that is not executing.
    pub fn losses(&self) -> impl Iterator<Item = (&str, f64)> {
        self.shares
            .iter()
            .map(|(name, &share)| (name.as_str(), share))
            .filter(|it| it.0 != EXECUTING)
    }

    /// The largest share that is not executing. Its reason is `None` if it is unexplained.
    pub fn largest_loss(&self) -> (Option<IdleReason>, f64) {
        let losses = IdleReason::ALL.map(|reason| (Some(reason), self.lost_to(reason)));
        let unexplained = (None, self.share(UNEXPLAINED));
        losses.into_iter().fold(unexplained, |most, loss| if loss.1 > most.1 { loss } else { most })
    }

    fn share(&self, part: &str) -> f64 {
        self.shares.get(part).copied().unwrap_or(0.0)
    }
}

impl Account {
    pub fn kind(&self, kind: WorkerKind) -> Option<&KindAccount> {
        self.kinds.iter().find(|account| account.kind == kind)
    }

    /// The name and the seconds of each part, in the order of a run.
    pub fn parts(&self) -> [(&'static str, f64); 4] {
        [
            ("start_up", self.start_up_seconds),
            ("computation", self.computation_seconds),
            ("ending", self.ending_seconds),
            ("untraced", self.untraced_seconds),
        ]
    }

    /// That of ranks which run side by side. The job computes for as long as its longest rank does.
    /// What a rank does outside its own computation, its trace does not tell, so that is unexplained.
    pub fn of_ranks(ranks: &[&Account]) -> Option<Account> {
        if let [only] = ranks {
            return Some(Account::clone(only));
        }
        let least = |part: fn(&Account) -> f64| ranks.iter().map(|it| part(it)).reduce(f64::min);
        let most = |part: fn(&Account) -> f64| ranks.iter().map(|it| part(it)).reduce(f64::max);
        let elapsed = most(|rank| rank.parts().iter().map(|part| part.1).sum())?;
        let computation = most(|rank| rank.computation_seconds)?;
        let start_up = least(|rank| rank.start_up_seconds)?;
        let untraced = least(|rank| rank.untraced_seconds)?;
        let mut kinds: Vec<_> = ranks.iter().flat_map(|it| &it.kinds).map(|it| it.kind).collect();
        kinds.sort_by_key(|kind| kind.gpus_first());
        kinds.dedup();
        let of_kind = |kind| {
            let parts = || ranks.iter().filter_map(move |rank| Some((rank, rank.kind(kind)?)));
            let seconds = parts().flat_map(|(rank, part)| {
                let whole = rank.computation_seconds * f64::from(part.workers);
                let known = part.shares.iter().filter(|(name, _)| *name != UNEXPLAINED);
                known.map(move |(name, share)| (name.as_str(), share * whole))
            });
            let workers = parts().map(|(_, part)| part.workers).fold(0, u32::saturating_add);
            KindAccount::new(kind, workers, computation * f64::from(workers), seconds)
        };
        Some(Account {
            start_up_seconds: start_up,
            computation_seconds: computation,
            untraced_seconds: untraced,
            ending_seconds: (elapsed - computation - start_up - untraced).max(0.0),
            kinds: kinds.into_iter().map(of_kind).collect(),
            phases: Vec::new(),
        })
    }

    /// The mean time for which a worker of this kind executes.
    pub fn useful_seconds(&self, kind: WorkerKind) -> f64 {
        self.kind(kind).map_or(0.0, KindAccount::executing) * self.computation_seconds
    }

    /// For the account of a job, given those of its ranks. `None` until a task has run.
    pub fn efficiency(&self, ranks: &[&Account]) -> Option<Efficiency> {
        let kind = self.kinds.first()?.kind;
        let useful = || ranks.iter().map(|rank| rank.useful_seconds(kind));
        let most = useful().reduce(f64::max).filter(|&most| most > 0.0)?;
        let load_balance = useful().sum::<f64>() / ranks.len() as f64 / most;
        let communication = (most / self.computation_seconds).min(1.0);
        Some(Efficiency { load_balance, communication, parallel: load_balance * communication })
    }
}
