//! The signs of a GPU that is kept from its work.

use super::gain::Cure;
use super::rule::{Evidence, Finding, Judges, Rule};
use crate::model::vocabulary::{IdleReason, WorkerState};
use crate::text::percent;

/// A device is left out if it is busy for less than this share of what the busiest is.
const LEFT_OUT: f64 = 0.25;
/// Tasks were ready for this share of the time in which such a device had none.
const READY_MEANWHILE: f64 = 0.5;
const BUSY_PEER: f64 = 0.5;

pub(super) const UNPINNED_MEMORY: Rule = Rule::new("unpinned_memory", Judges::Span, |evidence| {
    blocked_driver(
        evidence,
        evidence.sums.details.blocking_copies,
        "in copies that should be asynchronous, as happens with memory that is not pinned",
        "Allocate the data with starpu_malloc, or pin them with starpu_memory_pin.",
    )
})
.root_cause(&["transfers"]);

pub(super) const ALLOCATION: Rule = Rule::new("allocation", Judges::Span, |evidence| {
    blocked_driver(
        evidence,
        evidence.sums.details.allocation,
        "allocating and freeing buffers",
        "Give temporary data a few fixed sizes, so that StarPU can reuse their buffers.",
    )
})
.root_cause(&["overhead"]);

/// A driver that is blocked sees a task's end late, so the trace cannot tell how much of that time
/// the device has worked. The finding therefore has no share.
fn blocked_driver(
    evidence: &Evidence,
    time: f64,
    cause: &str,
    advice: &'static str,
) -> Option<Finding> {
    let share = evidence.sums.share(time);
    if share < evidence.thresholds().blocked_driver.0 {
        return None;
    }
    let message = format!(
        "The GPUs' threads were blocked for {} of their time {cause}; the GPUs may be less busy than \
         they seem, since their tasks' times include those waits.",
        percent(share)
    );
    Some(Finding::new(message, advice).costing_up_to(share).cured_by(Cure::ShortensTasks(share)))
}

pub(super) const IDLE_DEVICE: Rule =
    Rule::new("idle_device", Judges::Span, idle_device).root_cause(&[]);

fn idle_device(evidence: &Evidence) -> Option<Finding> {
    let Evidence { model, sums, until, .. } = *evidence;
    let gpus = || model.units().filter(|unit| unit.kind.is_gpu());
    let busy_times = gpus().map(|unit| {
        let time = unit.sheet.by_state(unit.state, until)[WorkerState::Executing as usize];
        (time, unit.kind, unit.worker)
    });
    let busy_times: Vec<_> = busy_times.collect();
    let &(most, kind, busiest) = busy_times.iter().max()?;
    let &(least, _, idlest) = busy_times.iter().filter(|gpu| gpu.1 == kind).min()?;

    let asleep = sums.lost_to(IdleReason::Imbalance);
    let devices = f64::from(sums.workers);
    let are_others_busy = sums.share(sums.busy) * devices >= BUSY_PEER;
    let is_left_out = (least as f64) < most as f64 * LEFT_OUT;
    if !is_left_out || !are_others_busy || asleep * devices < READY_MEANWHILE {
        return None;
    }
    let name = |worker: usize| {
        let worker = &model.workers()[worker];
        format!("{}{}", worker.kind.title(), worker.device)
    };
    let message = format!(
        "{} slept while tasks were ready, and has worked for {} as long as {}.",
        name(idlest),
        percent(least as f64 / most as f64),
        name(busiest),
    );
    let advice = "If the scheduler uses performance models, as dmda does, slow first timings may have \
                  spoilt that device's: calibrate again (STARPU_CALIBRATE=2).";
    Some(Finding::new(message, advice).costing(asleep).cured_by(Cure::ChangesGraph))
}
