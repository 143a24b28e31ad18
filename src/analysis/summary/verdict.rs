//! The verdict on a run or a job: its figures, one finding, and one piece of advice.

use std::fmt::Write;

use crate::api::board::Run;
use crate::api::exit::{Ending, EndingKind};
use crate::api::job::Job;
use crate::api::severity::Severity;
use crate::job::stack_lines;
use crate::model::Snapshot;
use crate::model::account::{Account, KindAccount};
use crate::model::diagnosis::{Diagnosis, UNTRACED};
use crate::model::phases::PhaseFigures;
use crate::model::snapshot::KindFigures;
use crate::model::vocabulary::Phase;
use crate::text::{count_of, duration, percent, printable};

/// A smaller part of the run, and a smaller share of the workers' time, are not worth a word.
const NOTABLE_PART: f64 = 0.05;
const NOTABLE_LOSS: f64 = 0.02;
const NO_RATE: &str = "GFlop/s unknown: no task declares its flops (STARPU_FLOPS)";
const PHASES_IN_VERDICT: usize = 4;
/// Workers that are less busy than this are not called healthy, even if no cause stands out.
const HEALTHY_SHARE: f64 = 0.8;

pub fn verdict(run: &Run, ending: Option<&Ending>) -> String {
    figures(&run.snapshot) + &lines(finding(run, ending))
}

/// Each sentence that is not empty on a line of its own, made fit for a terminal.
pub(super) fn lines(sentences: impl IntoIterator<Item = String>) -> String {
    let sentences = sentences.into_iter().filter(|sentence| !sentence.is_empty());
    sentences.map(|sentence| format!("{}\n", printable(&sentence))).collect()
}

/// How it ended, unless that was well. Then the worst diagnosis and its remedy, or that there is none.
pub(super) fn finding(run: &Run, ending: Option<&Ending>) -> Vec<String> {
    let snapshot = &run.snapshot;
    if let Some(ending) = ending.filter(|it| it.kind != EndingKind::Clean) {
        let mut lines = vec![ending.sentence.clone()];
        match snapshot.diagnoses.first() {
            Some(hang) if hang.critical => lines.extend(explain_hang(hang)),
            Some(worst) if worst.name == UNTRACED => {
                lines.extend([worst.message.clone(), worst.remedy()])
            }
            Some(worst) => lines.push(format!("Until then: {}", worst.message)),
            None => {}
        }
        return lines;
    }
    match snapshot.diagnoses.first() {
        Some(worst) if worst.advice.is_empty() => vec![format!("Until then: {}", worst.message)],
        Some(worst) => vec![worst.message.clone(), worst.remedy()],
        None if snapshot.phase == Phase::Finished => {
            Vec::from_iter(health("run", &snapshot.account))
        }
        None => Vec::new(),
    }
}

fn explain_hang(hang: &Diagnosis) -> Vec<String> {
    let mut lines = stack_lines(&hang.stacks);
    if !lines.is_empty() {
        lines.insert(0, "Where its threads were, the rarest first:".into());
    }
    lines.push(hang.remedy());
    lines
}

fn health(subject: &str, account: &Option<Account>) -> Option<String> {
    Some(match account.as_ref()?.kinds.first()?.executing() >= HEALTHY_SHARE {
        true => format!("The {subject} is healthy: no problem was found."),
        false => "Nothing else stands out.".into(),
    })
}

/// A job's sentence, its one piece of advice, and how well its ranks have worked together.
pub fn job_verdict(job: &Job) -> Vec<String> {
    let mut lines = vec![job.headline.clone()];
    match job.diagnoses.first() {
        Some(hang) if hang.critical => lines.extend(explain_hang(hang)),
        Some(worst) => lines.push(worst.remedy()),
        None if job.severity == Severity::Finished => lines.extend(health("job", &job.account)),
        None => {}
    }
    if let Some(efficiency) = job.efficiency.filter(|_| job.severity == Severity::Finished) {
        lines.push(format!(
            "Parallel efficiency is {}: load balance {} times communication efficiency {}.",
            percent(efficiency.parallel),
            percent(efficiency.load_balance),
            percent(efficiency.communication),
        ));
    }
    let lacks_flops = job.efficiency.is_some() && job.severity == Severity::Finished;
    lines.extend(job.flops_per_second.map(describe_rate).or(lacks_flops.then(|| NO_RATE.into())));
    lines.retain(|line| !line.is_empty());
    lines
}

/// A few lines: time, tasks, and the busy share by kind of worker.
pub(super) fn figures(snapshot: &Snapshot) -> String {
    let tasks = match snapshot.tasks_executed {
        Some(count) => count_of(count, "task"),
        None => "an unknown number of tasks".to_owned(),
    };
    let end = duration(snapshot.elapsed_seconds);
    let mut text = match (snapshot.from_seconds, snapshot.phase) {
        (Some(from), _) => format!("{tasks} from {} to {end}\n", duration(from)),
        (None, Phase::Finished) => format!("{tasks} in {end}\n"),
        (None, _) => format!("{tasks} in {end}; no clean shutdown was recorded\n"),
    };
    text.extend(snapshot.account.as_ref().and_then(describe_parts));
    for kind in &snapshot.kinds {
        let _ = writeln!(text, "{}", describe_kind(kind, snapshot));
    }
    let lacks_flops =
        snapshot.tasks_executed > Some(0) && snapshot.kinds.iter().all(|kind| kind.flops.is_none());
    let rate = snapshot.flops_per_second.map(describe_rate);
    let rate = rate.or(lacks_flops.then(|| NO_RATE.into())).filter(|_| snapshot.hang().is_none());
    text.extend(rate.map(|line| line + "\n"));
    text.extend(describe_phases(snapshot));
    text
}

/// "1 phase that the program asked to trace: 550 tasks in 1.2 s, from 0.3 s"
fn describe_phases(snapshot: &Snapshot) -> Option<String> {
    let count = (snapshot.phases.len() as u64).saturating_add(snapshot.phases_left_out);
    let describe = |phase: &PhaseFigures| {
        let tasks = phase.tasks_executed.map(|tasks| format!("{} in ", count_of(tasks, "task")));
        let length = duration(phase.end_seconds - phase.start_seconds);
        format!("{}{length}, from {}", tasks.unwrap_or_default(), duration(phase.start_seconds))
    };
    let mut parts: Vec<_> = snapshot.phases.iter().take(PHASES_IN_VERDICT).map(describe).collect();
    if count > parts.len() as u64 {
        parts.push(format!("and {} more", count - parts.len() as u64));
    }
    let phases = count_of(count, "phase");
    (count > 0).then(|| format!("{phases} that the program asked to trace: {}\n", parts.join("; ")))
}

/// "of that, 2.3 s of computation, 6.3 s before the first task", unless it is nearly all computation.
fn describe_parts(account: &Account) -> Option<String> {
    let whole: f64 = account.parts().iter().map(|part| part.1).sum();
    let others = [
        (account.start_up_seconds, "before the first task"),
        (account.ending_seconds, "after the last"),
        (account.untraced_seconds, "with tracing off"),
    ];
    let notable = others.into_iter().filter(|&(time, _)| time >= whole * NOTABLE_PART);
    let parts: Vec<_> = notable.map(|(time, when)| format!("{} {when}", duration(time))).collect();
    let computation = duration(account.computation_seconds);
    (account.computation_seconds > 0.0 && !parts.is_empty())
        .then(|| format!("of that, {computation} of computation, {}\n", parts.join(", ")))
}

fn describe_kind(kind: &KindFigures, snapshot: &Snapshot) -> String {
    let account = snapshot.account.as_ref().and_then(|account| account.kind(kind.kind));
    let whole_run = || kind.busy_share.map(|share| format!("{} busy", percent(share)));
    // The workers that sleep around a hang are its symptom, and no cause of lost time.
    let describe = |account: &KindAccount| match snapshot.hang() {
        Some(_) => format!("{} busy", percent(account.executing())),
        None => busy_and_lost(account),
    };
    match account.map(describe).or_else(whole_run) {
        Some(shares) => format!("{}: {shares}", kind.title()),
        None => kind.title(),
    }
}

/// "71% busy, most time lost to imbalance (16%)"
pub(super) fn busy_and_lost(account: &KindAccount) -> String {
    let loss = match account.largest_loss() {
        (_, ..NOTABLE_LOSS) => String::new(),
        (Some(reason), lost) => {
            format!(", most time lost to {} ({})", reason.description(), percent(lost))
        }
        (None, lost) => format!(", {} unexplained", percent(lost)),
    };
    format!("{} busy{loss}", percent(account.executing()))
}

/// "15.9 GFlop/s over the computation"
fn describe_rate(flops_per_second: f64) -> String {
    match flops_per_second / 1e9 {
        ..0.05 => "under 0.1 GFlop/s over the computation".into(),
        rate => format!("{rate:.1} GFlop/s over the computation"),
    }
}
