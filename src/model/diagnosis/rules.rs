//! The list of all rules.

use super::rule::{Evidence, Finding, Judges, Rule};
use super::{
    Diagnosis, gain, gpus, hangs, lost_time, memory, slow_worker, slowdown, speeds, threads,
    untraced,
};
use crate::base;

/// In the order of their metrics.
pub(super) const RULES: &[Rule] = &[
    hangs::STUCK_TASK,
    hangs::STALLED,
    memory::THRASHING,
    memory::MEMORY_PRESSURE,
    speeds::MISPLACED_TASKS,
    gpus::UNPINNED_MEMORY,
    gpus::ALLOCATION,
    gpus::IDLE_DEVICE,
    slow_worker::SLOW_WORKER,
    lost_time::TRANSFERS,
    lost_time::MPI_WAIT,
    lost_time::IMBALANCE,
    lost_time::THROTTLED,
    lost_time::SUBMISSION,
    lost_time::SYNCHRONISATION,
    lost_time::LOW_PARALLELISM,
    lost_time::DATA_LOCKS,
    lost_time::OVERHEAD,
    lost_time::TRACING,
    threads::OVERSUBSCRIBED,
    slowdown::SLOWDOWN,
    untraced::UNTRACED,
];

/// The name of every diagnosis that a run can have.
pub const DIAGNOSIS_NAMES: &[&str] = &{
    let mut names = [""; RULES.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = RULES[index].name;
        index += 1;
    }
    names
};

/// Drops the diagnoses that another replaces, and puts the worst first.
pub(super) fn rank(found: &mut Vec<Diagnosis>) {
    let rule = |diagnosis: &Diagnosis| RULES.iter().find(|rule| rule.name == diagnosis.name);
    let replaced: Vec<&str> =
        found.iter().filter_map(rule).flat_map(|rule| rule.replaces).copied().collect();
    found.retain(|diagnosis| !replaced.contains(&&*diagnosis.name));
    let tier = |diagnosis: &Diagnosis| {
        (diagnosis.critical, rule(diagnosis).is_some_and(|rule| rule.is_root_cause))
    };
    let cost = |diagnosis: &Diagnosis| diagnosis.share.unwrap_or(0.0);
    found.sort_by(|a, b| tier(b).cmp(&tier(a)).then(cost(b).total_cmp(&cost(a))));
}

/// A name from a stored file, as that of one of our rules.
pub(super) fn known_name(name: &str) -> base::Result<&'static str> {
    let found = DIAGNOSIS_NAMES.iter().find(|known| **known == name);
    found
        .copied()
        .ok_or_else(|| base::Invalid("it has a diagnosis that this fxtail does not know".into()))
}

impl Evidence<'_> {
    /// Asks every rule of one sort.
    pub fn judge(&self, judges: Judges) -> Vec<Diagnosis> {
        let ask = |rule: &Rule| {
            let Finding { message, advice, share, most_lost, cure, waits_for } =
                (rule.check)(self)?;
            Some(Diagnosis {
                name: rule.name.into(),
                critical: judges == Judges::Progress,
                share,
                gain_seconds: most_lost
                    .and_then(|lost| gain::seconds(self.sums, self.bounds, lost, cure)),
                message,
                advice: advice.into(),
                waits_for,
                stacks: Vec::new(),
            })
        };
        RULES.iter().filter(|rule| rule.judges == judges).filter_map(ask).collect()
    }
}
