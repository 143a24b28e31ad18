//! A program that has tracing off: it is told so, and its threads still show a deadlock.

use super::rule::{Evidence, Finding, Judges, Rule};
use super::{Scope, WaitsFor};
use crate::model::seconds;
use crate::text::duration;

/// Many programs turn tracing on a moment after StarPU's start.
const START_UP: u64 = 1_000_000_000;

pub const NAME: &str = "untraced";
pub(super) const UNTRACED: Rule = Rule::new(NAME, Judges::Recording, untraced);

fn untraced(evidence: &Evidence) -> Option<Finding> {
    let Evidence { model, until, scope, .. } = *evidence;
    let message = match scope {
        _ if !model.is_untraced() => return None,
        Scope::WholeRun => "The program kept tracing off, so none of its tasks was recorded.",
        _ if until < model.paused_since()?.saturating_add(START_UP) => return None,
        _ => "The program has kept tracing off so far, so none of its tasks is recorded.",
    };
    let advice = "Have it call starpu_fxt_start_profiling, as Chameleon does with --trace. Or let \
                  `fxtail run` keep tracing on: that takes a shared StarPU, and neither --no-preload \
                  nor --keep-pauses.";
    Some(Finding::new(message.into(), advice))
}

/// The diagnosis `stalled`, for while tracing is off.
pub(super) fn deadlock(evidence: &Evidence) -> Option<Finding> {
    let Evidence { diagnoser, model, until, scope, .. } = *evidence;
    let thresholds = evidence.thresholds();
    let (since, blocked_workers) = diagnoser.threads.all_waiting_since(model, until)?;
    // A rank may be waiting for others that work.
    let least = if model.has_peers() { thresholds.working_after } else { thresholds.stalled_after };
    let blocked_for = until.saturating_sub(since);
    if scope == Scope::LatestRecords || blocked_for < least.0 {
        return None;
    }
    let workers = match model.workers().len() {
        _ if blocked_workers == 0 => "every worker is idle".into(),
        all if blocked_workers == all => "so is every worker".into(),
        _ if blocked_workers == 1 => "so is 1 worker; the others are idle".into(),
        _ => format!("so are {blocked_workers} workers; the others are idle"),
    };
    let opening = if scope == Scope::Now { "No" } else { "When the trace ends, no" };
    let message = format!(
        "{opening} thread has worked for {}: the main thread is blocked, and {workers}.",
        duration(seconds(blocked_for))
    );
    let advice = "With tracing off, only the threads show this. Look at their stacks, which \
                  `fxtail run` takes.";
    let root = WaitsFor { since_seconds: seconds(since), ..WaitsFor::default() };
    Some(Finding::new(message, advice).waiting_for(root))
}
