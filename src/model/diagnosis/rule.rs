//! The one shape of a rule, and the list of all rules.

use super::sums::Sums;
use super::{
    Diagnoser, Diagnosis, Scope, Thresholds, WaitsFor, hangs, lost_time, memory, slow_worker,
    slowdown, speeds, threads,
};
use crate::base;
use crate::model::Model;

/// In the order of their metrics.
const RULES: &[Rule] = &[
    hangs::STUCK_TASK,
    hangs::STALLED,
    memory::THRASHING,
    memory::MEMORY_PRESSURE,
    speeds::MISPLACED_TASKS,
    slow_worker::SLOW_WORKER,
    lost_time::TRANSFERS,
    lost_time::MPI_WAIT,
    lost_time::IMBALANCE,
    lost_time::THROTTLED,
    lost_time::SUBMISSION,
    lost_time::SYNCHRONISATION,
    lost_time::LOW_PARALLELISM,
    lost_time::OVERHEAD,
    threads::OVERSUBSCRIBED,
    slowdown::SLOWDOWN,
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

pub(super) struct Rule {
    name: &'static str,
    judges: Judges,
    check: fn(&Evidence) -> Option<Finding>,
    /// It explains time that other rules find lost, so it comes before them.
    is_root_cause: bool,
    /// The diagnoses that say only a part of what this one says.
    replaces: &'static [&'static str],
}

/// What a rule looks at, which decides when it is asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Judges {
    /// Whether the job still advances. What such a rule finds is critical.
    Progress,
    /// The sums of a span: a window, or the whole run.
    Span,
    /// Times of tasks or of threads, of which it keeps its own history.
    OwnHistory,
}

impl Rule {
    pub const fn new(
        name: &'static str,
        judges: Judges,
        check: fn(&Evidence) -> Option<Finding>,
    ) -> Rule {
        Rule { name, judges, check, is_root_cause: false, replaces: &[] }
    }

    pub const fn root_cause(self, replaces: &'static [&'static str]) -> Rule {
        Rule { is_root_cause: true, replaces, ..self }
    }
}

/// What a rule says when it holds.
pub(super) struct Finding {
    message: String,
    advice: &'static str,
    share: Option<f64>,
    waits_for: Option<WaitsFor>,
}

impl Finding {
    pub fn new(message: String, advice: &'static str) -> Finding {
        Finding { message, advice, share: None, waits_for: None }
    }

    /// Adds the share of worker time that is lost.
    pub fn costing(self, share: f64) -> Finding {
        Finding { share: Some(share), ..self }
    }

    pub fn waiting_for(self, root: WaitsFor) -> Finding {
        Finding { waits_for: Some(root), ..self }
    }
}

/// All that a rule may look at.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub diagnoser: &'a Diagnoser,
    pub model: &'a Model,
    pub until: u64,
    pub scope: Scope,
    pub sums: &'a Sums,
    /// The span is one of a loss that comes and goes, which is worth naming at a smaller share.
    pub recurs: bool,
}

impl Evidence<'_> {
    pub fn thresholds(&self) -> &Thresholds {
        &self.diagnoser.thresholds
    }

    /// Asks every rule of one sort.
    pub fn judge(&self, judges: Judges) -> Vec<Diagnosis> {
        let ask = |rule: &Rule| {
            let Finding { message, advice, share, waits_for } = (rule.check)(self)?;
            Some(Diagnosis {
                name: rule.name.into(),
                critical: judges == Judges::Progress,
                share,
                message,
                advice: advice.into(),
                waits_for,
            })
        };
        RULES.iter().filter(|rule| rule.judges == judges).filter_map(ask).collect()
    }
}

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
