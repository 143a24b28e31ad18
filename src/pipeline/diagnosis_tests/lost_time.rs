//! Lost time, as a viewer of the running job sees it.

use super::{Patient, names};
use crate::model::vocabulary::{Phase, WorkerState};

const SHORT_WINDOW: &str = "window = '1s'\nhold = '2s'\n";

#[test]
fn a_pause_is_no_diagnosis_unless_tracing_has_never_been_on() {
    let mut patient = Patient::new("recordings/1.4.7-paused/prof_file_user_0", "");
    let mut said = Vec::new();
    while patient.advance() {
        if patient.pipeline.model().phase() == Phase::Paused {
            said.push(names(&patient.after_silence(1000)).join(" "));
        }
    }
    said.dedup();
    assert_eq!(said, ["untraced", ""]);
}

#[test]
fn a_long_serial_phase_is_no_stall_and_shows_after_the_hold_time() {
    let mut patient = Patient::sick("serial_phase", SHORT_WINDOW);
    patient.feed_until(|model| {
        let asleep = model.workers().iter().all(|worker| worker.state == WorkerState::Sleeping);
        model.tasks_ended() == 200 && !model.application_waits() && asleep
    });
    assert_eq!(names(&patient.after_silence(1)), [""; 0]);
    for silence in [3, 1000] {
        let found = patient.after_silence(silence);
        assert_eq!(names(&found), ["submission"]);
        assert!(found[0].message.contains("serial phase"), "{found:?}");
    }
}

#[test]
fn a_healthy_job_is_never_diagnosed_while_it_runs() {
    assert_eq!(Patient::sick("healthy", SHORT_WINDOW).headlines(), [""; 0]);
}

#[test]
fn a_job_that_is_sick_from_its_start_need_not_wait_for_the_hold_time() {
    for illness in ["submission", "throttled", "synchronisation", "imbalance", "low_parallelism"] {
        let mut patient = Patient::sick(illness, "warm_up = '500ms'");
        patient.feed_until(|model| model.tasks_ended() >= 30);
        assert_eq!(names(&patient.after_silence(0)), [illness]);
    }
}

#[test]
fn a_higher_threshold_silences_a_rule() {
    assert_eq!(Patient::sick("imbalance", "imbalance = 0.95").headlines(), [""; 0]);
}

#[test]
fn a_long_start_up_is_not_blamed_on_the_computation() {
    let mut patient = Patient::sick("healthy", "");
    patient.feed_until(|model| model.phase() == Phase::Running && model.workers().len() == 4);
    assert_eq!(names(&patient.after_silence(300)), [""; 0]);
    patient.delay_the_rest(300);
    let last = patient.last_snapshot();
    assert_eq!(names(&last.diagnoses), [""; 0]);
    assert!(last.past_diagnoses.is_empty(), "{:?}", last.past_diagnoses);
    let account = last.account.unwrap();
    assert_eq!(account.start_up_seconds.round(), 300.0);
    assert!(account.kinds[0].executing() > 0.95, "{account:?}");
}

#[test]
fn workers_that_wait_for_a_core_within_tasks_are_oversubscribed() {
    for (waiting, expected) in [(0.8, &["oversubscribed"][..]), (0.1, &[])] {
        let mut patient = Patient::sick("healthy", "").slowed(20);
        for second in 1..=30 {
            patient.feed_until_second(second as f64);
            patient.observe(0, |thread| {
                thread.waited_for_core = (second as f64 * waiting * 1e9) as u64
            });
        }
        assert_eq!(names(&patient.after_silence(0)), expected);
        assert_eq!(names(&patient.last_snapshot().diagnoses), expected);
    }
}

#[test]
fn idle_workers_that_spin_for_a_core_are_not_oversubscribed() {
    let mut patient = Patient::sick("low_parallelism", "").slowed(20);
    for second in 1..=30 {
        patient.feed_until_second(second as f64);
        patient.observe(0, |thread| thread.waited_for_core = second * 500_000_000);
    }
    assert_eq!(names(&patient.after_silence(0)), ["low_parallelism"]);
}
