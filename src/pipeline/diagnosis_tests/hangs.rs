//! Hangs, their roots, and what only looks like a hang.

use super::{Patient, SECOND, names};
use crate::model::diagnosis::WaitKind;
use crate::model::vocabulary::WorkerState;
use crate::os::process::Doing;

#[test]
fn a_hang_is_stuck_after_thirty_seconds_and_nothing_else() {
    let patient = Patient::sick("hang", "").fed_whole();
    let before = &patient.after_silence(29)[0];
    assert!(
        !before.critical && before.message.contains("now wait for task \"hang\""),
        "{before:?}"
    );
    for silence in [30, 600] {
        let found = patient.after_silence(silence);
        assert_eq!(names(&found), ["stuck_task"]);
        assert!(
            found[0].critical && found[0].message.starts_with("Task \"hang\" has been running")
        );
    }
}

#[test]
fn a_task_is_not_stuck_before_ten_times_the_longest_of_its_name() {
    let mut patient = Patient::sick("memory_pressure", "stuck_after = '1ms'");
    patient.feed_until(|model| {
        model.tasks_ended() >= 20
            && model.workers().iter().any(|worker| worker.state == WorkerState::Executing)
    });
    assert!(!names(&patient.after_silence(1)).contains(&"stuck_task".into()));
    assert!(patient.after_silence(20)[0].message.contains("the longest before it took"));
}

#[test]
fn a_deadlock_is_stalled_after_a_minute_and_never_low_parallelism() {
    let patient = Patient::sick("deadlock", "").fed_whole();
    assert_eq!(names(&patient.after_silence(59)), [""; 0]);
    let found = patient.after_silence(61);
    assert_eq!(names(&found), ["stalled"]);
    assert!(found[0].message.contains("10 are pending, none of them ready"), "{found:?}");
}

#[test]
fn stale_data_is_no_hang() {
    for illness in ["hang", "deadlock"] {
        let patient = Patient::sick(illness, "stalled_after = '1ns'").fed_whole();
        let found = patient.pipeline.snapshot(None).diagnoses;
        assert!(!found.iter().any(|diagnosis| diagnosis.critical), "{found:?}");
    }
}

#[test]
fn a_killed_run_keeps_the_hang_of_its_last_known_moment() {
    for (illness, name) in [("hang", "stuck_task"), ("deadlock", "stalled")] {
        let mut patient = Patient::sick(illness, "").fed_whole();
        patient.pipeline.finish();
        let found = patient.after_silence(100);
        assert_eq!(names(&found), [name]);
        assert!(found[0].message.starts_with("When the trace ends"));
    }
}

#[test]
fn each_hang_names_its_root_live_and_once_killed() {
    for (mode, kind, evidence) in [
        ("tag", WaitKind::Tag, "tag 0x2a waits for tag 0xdead, which no task carries"),
        ("tagwait", WaitKind::Tag, "none is pending: tag 0xbeef waits for tag 0xdead"),
        ("cycle", WaitKind::Cycle, "(job 21, tag 0x1, tag 0x2, job 22)"),
        ("acquire", WaitKind::Data, "acquired the data \"pressure\""),
        (
            "reacquire",
            WaitKind::Data,
            "none is pending: the application has acquired the data \"pressure\"",
        ),
        ("paused", WaitKind::Pause, "starpu_pause"),
    ] {
        let mut patient = Patient::sick(&format!("hang_{mode}"), "").fed_whole();
        assert!(patient.after_silence(58).iter().all(|diagnosis| !diagnosis.critical), "{mode}");
        let live = patient.after_silence(61);
        patient.pipeline.finish_at(Some(patient.clock_after(61)));
        for found in [live, patient.pipeline.snapshot(None).diagnoses] {
            assert_eq!(names(&found), ["stalled"], "{mode}");
            let root = found[0].waits_for.as_ref().unwrap();
            assert!(root.kind == kind && found[0].message.contains(evidence), "{found:?}");
            assert_eq!(root.task.as_deref(), Some("warm"));
            assert!(root.source.as_ref().unwrap().starts_with("hang.c:"), "{root:?}");
        }
    }
}

#[test]
fn a_deadlock_that_the_graph_does_not_show_needs_the_threads_states() {
    let mut patient = Patient::sick("hang_lock", "").fed_whole();
    assert!(patient.after_silence(1000).iter().all(|diagnosis| !diagnosis.critical));
    patient.observe(61, |thread| thread.doing = Doing::Futex);
    let found = patient.after_silence(61);
    assert!(found[0].critical && found[0].message.contains("application is blocked"), "{found:?}");
}

#[test]
fn what_computes_or_writes_is_no_hang_for_ten_minutes() {
    for (mode, name) in [("acquire", "stalled"), ("tagwait", "stalled"), ("save", "stuck_task")] {
        let mut patient = Patient::sick(&format!("hang_{mode}"), "").fed_whole();
        for (silence, expected) in [(61, &[][..]), (598, &[]), (601, &[name])] {
            let now = patient.clock_after(silence);
            patient.observe(silence, |thread| thread.active_at = Some(now - SECOND));
            let mut found = patient.after_silence(silence);
            found.retain(|diagnosis| diagnosis.critical);
            assert_eq!(names(&found), expected, "{mode} after {silence} s");
        }
    }
}

#[test]
fn a_hang_is_listed_from_when_progress_stopped_and_has_no_forecast() {
    let patient = Patient::sick("hang_tag", "").fed_whole();
    assert!(patient.snapshot_after(1).remaining_seconds.is_some());
    let snapshot = patient.snapshot_after(100);
    let [hang] = &snapshot.past_diagnoses[..] else { panic!("{:?}", snapshot.past_diagnoses) };
    assert!(hang.critical && hang.end_seconds.is_none());
    assert!((hang.start_seconds - snapshot.last_task_seconds.unwrap()).abs() < 0.1);
    assert_eq!(snapshot.remaining_seconds, None);
}

#[test]
fn the_advice_for_a_run_that_is_over_needs_no_process() {
    let mut patient = Patient::sick("hang", "").fed_whole();
    assert!(patient.after_silence(40)[0].advice.contains("stack"));
    patient.pipeline.finish();
    assert!(!patient.after_silence(40)[0].advice.contains("stack"));
}
