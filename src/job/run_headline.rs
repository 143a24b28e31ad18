//! How a run is doing, in one word and one sentence. The page and `top` both show these.

use std::sync::Arc;

use super::run_ending::ending_of;
use super::words::work_done;
use crate::api::board::{OutputState, Run, Status};
use crate::api::entry::RunEntry;
use crate::api::exit::{Ending, EndingKind};
use crate::api::severity::Severity;
use crate::model::snapshot::KindFigures;
use crate::text::{as_clause, as_sentence, bytes, percent};

/// Diagnoses take time to appear. Until then, a job is not called healthy if its main kind of
/// worker, which is listed first, is less busy than this.
const HEALTHY_SHARE: f64 = 0.5;
const RECENT_TASKS: usize = 32;

impl RunEntry {
    pub fn of(run: &Arc<Run>) -> RunEntry {
        let ending = ending_of(run);
        let (severity, headline) = judge(run, ending.as_ref());
        RunEntry {
            run: run.clone(),
            severity,
            headline,
            ending,
            notes: notes(run),
            recent_tasks: run.snapshot.timeline.recent_tasks(RECENT_TASKS),
            strip: run.snapshot.timeline.strip(),
        }
    }
}

/// The run's severity, and its headline.
pub fn judge(run: &Run, ending: Option<&Ending>) -> (Severity, String) {
    if let Some(cause) = &run.stalled {
        return (Severity::Stale, cause.clone());
    }
    let figures = &run.snapshot;
    let diagnosis = figures.diagnoses.first();
    let because = |lead: String| match diagnosis {
        Some(diagnosis) => format!("{lead}: {}", as_clause(&diagnosis.message)),
        None => format!("{lead}."),
    };
    let work = work_done(figures);
    let unknown = |sentence: &str| (Severity::Unknown, sentence.to_owned());
    let is_bad = |it: &&Ending| it.kind != EndingKind::Clean || run.status == Status::Aborted;
    if let Some(ending) = ending.filter(is_bad).filter(|_| run.caught_up) {
        return (Severity::Aborted, ending.sentence.clone());
    }
    match run.status {
        _ if !run.caught_up => {
            unknown(&format!("Catching up: {} of trace left to read.", bytes(run.backlog_bytes)))
        }
        _ if run.is_stopped => {
            (Severity::Stale, format!("Stopped after {work}, by a signal or a debugger."))
        }
        Status::Starting => unknown("Starting: no worker is up yet."),
        Status::Paused => match diagnosis {
            Some(worst) if worst.critical => (Severity::Critical, because("Stuck".into())),
            Some(_) => unknown(&because("Paused".into())),
            None => unknown("Paused: the program has switched tracing off."),
        },
        Status::Stale => (
            Severity::Stale,
            format!(
                "Stale: nothing is known after {work}; FxT has not flushed since, or the job is stopped."
            ),
        ),
        Status::Aborted => {
            (Severity::Aborted, format!("Ended without a clean shutdown after {work}."))
        }
        Status::Finished => {
            let busy = match (diagnosis, busy(&figures.kinds, |kind| figures.busy_share(kind))) {
                (None, Some(busy)) => format!(", with {busy}"),
                _ => String::new(),
            };
            (Severity::Finished, because(format!("Finished after {work}{busy}")))
        }
        Status::Running => match (diagnosis, busy(&figures.kinds, |kind| kind.recent_busy_share)) {
            (Some(worst), _) if worst.critical => (Severity::Critical, because("Stuck".into())),
            (Some(_), _) => (Severity::Slow, because("Slow".into())),
            (None, None) => unknown("Running, but the trace does not show what the workers do."),
            (None, Some(_)) if figures.running == Some(0) && is_idle(&figures.kinds) => {
                unknown("Idle: no task has run in the last few seconds.")
            }
            (None, Some(busy)) if figures.kinds[0].recent_busy_share < Some(HEALTHY_SHARE) => {
                unknown(&format!("Running with {busy}; no cause for the idle time stands out yet."))
            }
            (None, Some(busy)) => {
                (Severity::Healthy, format!("Running with {busy}, and no problem found."))
            }
        },
    }
}

/// What to bear in mind when reading the run's figures, a sentence each.
pub fn notes(run: &Run) -> Vec<String> {
    let stopped = match run.output.state {
        OutputState::SizeCap => Some("the Paje file has reached its size cap, and grows no more"),
        OutputState::DiskFull => Some("the Paje file does not grow: the disk is too full"),
        OutputState::Failed => Some("the Paje file cannot be written"),
        _ => None,
    };
    let caveats = run.snapshot.caveats.iter().map(|caveat| caveat.explanation());
    let storage = run.storage.sentence();
    let clauses = caveats.chain(stopped).chain(storage.as_deref());
    clauses.map(as_sentence).chain(run.warnings.iter().cloned()).collect()
}

fn is_idle(kinds: &[KindFigures]) -> bool {
    kinds.iter().all(|kind| kind.recent_tasks_per_second == Some(0.0))
}

/// "3 CUDA workers 95% busy and 9 CPU workers 40% busy"
fn busy(kinds: &[KindFigures], share: impl Fn(&KindFigures) -> Option<f64>) -> Option<String> {
    let describe =
        |kind: &KindFigures| Some(format!("{} {} busy", kind.title(), percent(share(kind)?)));
    let parts: Vec<_> = kinds.iter().filter_map(describe).collect();
    (!parts.is_empty()).then(|| parts.join(" and "))
}
