//! Judges the computation of a run that is over: as one, or phase by phase if its phases differ.

use super::Diagnosis;
use super::gain::Bounds;
use super::phases::Part;
use super::rule::{Evidence, Judges};
use super::sums::Sums;
use crate::model::account::{KindAccount, PhaseAccount};
use crate::model::seconds;
use crate::model::vocabulary::IdleReason;
use crate::starpu::WorkerKind;
use crate::text::{as_clause, duration};

/// A loss in one phase is told if it is this share of the whole computation.
const LEAST_OF_WHOLE: f64 = 0.1;
/// A loss that the whole computation shows too is told of a phase only if that has so much of it.
const MOST_OF_A_LOSS: f64 = 0.7;
/// Workers that are less busy than this get their largest loss told, even below its threshold.
const MOSTLY_BUSY: f64 = 0.6;
/// In a run that died sooner, the shares are those of its first and last moments.
const FEWEST_TASKS_BEFORE_DEATH: f64 = 20.0;

#[derive(Clone, Copy)]
pub(super) struct WholeRun<'a> {
    pub sums: &'a Sums,
    /// Empty unless they differ.
    pub phases: &'a [Part],
    pub bounds: Option<Bounds>,
}

/// `whole` has the sums of the computation.
pub(super) fn judge(whole: Evidence, phases: &[Part]) -> Vec<Diagnosis> {
    let mut found = judge_span(whole);
    whole.diagnoser.rounds.add_overall(whole, &mut found);

    let of_phase = |phase: &Part| judge_span(Evidence { sums: &phase.sums, ..whole });
    let mut cases = Vec::new();
    for phase in phases {
        let weight = phase.sums.observed / whole.sums.observed;
        let case = |it: Diagnosis| (it.share.unwrap_or(0.0) * weight, phase, it);
        cases.extend(of_phase(phase).into_iter().map(case));
    }
    // What several phases show is told of the one in which it costs most, which thus comes last.
    cases.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (cost, phase, diagnosis) in cases {
        let earlier = found.iter().position(|other| other.name == diagnosis.name);
        let reason = IdleReason::from_name(&diagnosis.name);
        let of_whole = earlier.and_then(|index| found[index].share);
        let share = reason.map(|it| whole.sums.lost_to(it)).or(of_whole).unwrap_or(cost);
        if cost < LEAST_OF_WHOLE || (earlier.is_some() && cost < share * MOST_OF_A_LOSS) {
            continue;
        }
        let replaced = earlier.map(|index| found.remove(index));
        let gains = replaced.iter().chain([&diagnosis]).filter_map(|it| it.gain_seconds);
        found.push(Diagnosis {
            share: Some(share),
            gain_seconds: gains.reduce(f64::max),
            message: format!(
                "In the phase from {} to {}, {}",
                duration(seconds(phase.start)),
                duration(seconds(phase.sums.time)),
                as_clause(&diagnosis.message)
            ),
            ..diagnosis
        });
    }
    found
}

fn judge_span(evidence: Evidence) -> Vec<Diagnosis> {
    let found = evidence.judge(Judges::Span);
    if !found.is_empty() || evidence.sums.share(evidence.sums.busy) >= MOSTLY_BUSY {
        return found;
    }
    let mut smaller = Evidence { is_lenient: true, ..evidence }.judge(Judges::Span);
    super::rules::rank(&mut smaller);
    smaller.truncate(1);
    smaller
}

/// A run that has died needs to know why, and not how to be faster.
pub(super) fn without_tuning(diagnoses: &mut Vec<Diagnosis>, computation: Option<&Sums>) {
    let has_run = computation.is_some_and(|sums| sums.tasks >= FEWEST_TASKS_BEFORE_DEATH);
    diagnoses.retain(|it| has_run || !it.is_tuning());
    diagnoses.iter_mut().for_each(Diagnosis::drop_tuning_advice);
}

pub(super) fn account_of(phase: &Part, kind: WorkerKind) -> PhaseAccount {
    let sums = &phase.sums;
    let idle = IdleReason::ALL.map(|reason| sums.lost_to(reason));
    PhaseAccount {
        start_seconds: seconds(phase.start),
        seconds: sums.length() / 1e9,
        tasks: sums.tasks as u64,
        mean_task_seconds: sums.mean_task().map(|mean| mean / 1e9),
        workers: KindAccount::of_run(kind, sums.workers, 1.0, sums.share(sums.busy), idle),
    }
}
