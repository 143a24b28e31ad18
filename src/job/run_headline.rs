//! How a run is doing, in one word and one sentence. The page and `top` both show these.

use std::sync::Arc;

use crate::api::board::{OutputState, Run, Status};
use crate::api::entry::RunEntry;
use crate::api::severity::Severity;
use crate::model::Snapshot;
use crate::model::snapshot::KindFigures;
use crate::text::{as_clause, bytes, duration, percent};

/// Diagnoses take time to appear. Until then, a job is not called healthy if its main kind of
/// worker, which is listed first, is less busy than this.
const HEALTHY_SHARE: f64 = 0.5;
const RECENT_TASKS: usize = 32;

impl RunEntry {
    pub fn of(run: &Arc<Run>) -> RunEntry {
        let (severity, headline) = judge(run);
        RunEntry {
            run: run.clone(),
            severity,
            headline,
            notes: notes(run),
            recent_tasks: run.snapshot.timeline.recent_tasks(RECENT_TASKS),
            strip: run.snapshot.timeline.strip(),
        }
    }
}

/// The run's severity, and its headline.
pub fn judge(run: &Run) -> (Severity, String) {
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
    match run.status {
        _ if !run.caught_up => {
            unknown(&format!("Catching up: {} of trace left to read.", bytes(run.backlog_bytes)))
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
            let lead = format!("Ended without a clean shutdown after {work}");
            // Lost time is not why a run has died.
            let headline = match diagnosis.filter(|worst| !worst.critical) {
                Some(loss) => format!("{lead}. Until then, {}", as_clause(&loss.message)),
                None => because(lead),
            };
            (Severity::Aborted, headline)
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

/// "1,540 tasks in 1.2 s"
pub(super) fn work_done(figures: &Snapshot) -> String {
    let elapsed = duration(figures.elapsed_seconds);
    match figures.tasks_executed {
        Some(1) => format!("1 task in {elapsed}"),
        Some(count) => format!("{} tasks in {elapsed}", grouped(count)),
        None => elapsed,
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

pub(super) fn as_sentence(clause: &str) -> String {
    let mut sentence = format!("{clause}.");
    if let Some(initial) = sentence.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    sentence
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

fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
