//! A job of 13 minutes with a loss in every iteration, an outlier, a slowdown and no hang.

use super::{Patient, names};
use crate::model::Snapshot;

/// The job's recording is this much faster than the job that it stands for.
const SPEED: u64 = 20;

/// A snapshot every two seconds, with the threads at work whenever the trace is silent.
fn polls(mut patient: Patient) -> (Vec<Snapshot>, Snapshot) {
    let mut polls = Vec::new();
    patient.advance();
    let mut poll_at = patient.clock_after(0);
    while let Some(next) = patient.events[patient.fed..].first_chunk() {
        let next = u64::from_le_bytes(*next);
        while poll_at < next {
            let silence = poll_at.saturating_sub(patient.clock_after(0)) / super::SECOND;
            patient.observe(silence, |thread| thread.active_at = Some(poll_at));
            polls.push(patient.pipeline.snapshot(Some(poll_at)));
            poll_at += 2 * super::SECOND;
        }
        patient.advance();
    }
    (polls, patient.last_snapshot())
}

fn has(snapshot: &Snapshot, name: &str, evidence: &str) -> bool {
    snapshot.diagnoses.iter().any(|found| found.name == name && found.message.contains(evidence))
}

#[test]
fn its_three_losses_are_named_and_nothing_is_critical() {
    let (polls, last) = polls(Patient::sick("long_phases", "").slowed(SPEED));
    let alarms: Vec<_> =
        polls.iter().flat_map(|poll| &poll.diagnoses).filter(|found| found.critical).collect();
    assert!(alarms.is_empty(), "{alarms:?}");

    for poll in polls.iter().filter(|poll| poll.iteration >= Some(3)) {
        assert!(
            has(poll, "low_parallelism", "\"solve\""),
            "{}: {:?}",
            poll.elapsed_seconds,
            poll.diagnoses
        );
        let is_slow = has(poll, "slowdown", "\"assemble\" tasks take");
        match poll.iteration {
            Some(..=13) => assert!(!is_slow),
            Some(15..) => assert!(is_slow, "{}: {:?}", poll.elapsed_seconds, poll.diagnoses),
            _ => {}
        }
    }

    assert_eq!(names(&last.diagnoses), ["low_parallelism", "slowdown"]);
    assert!(last.past_diagnoses.iter().all(|past| !past.critical && past.end_seconds.is_some()));
    assert!(last.past_diagnoses.iter().any(|past| past.name == "slowdown"));
    let graph = last.graph.unwrap();
    let outlier = graph.outlier_sentence.unwrap();
    assert!(outlier.starts_with("One \"assemble\" task took 20."), "{outlier}");
    assert!(outlier.contains("iteration 6, tag 0x600, submitted at long-phases.c:"), "{outlier}");
    let solve = graph.chain.tasks.iter().find(|tasks| &*tasks.name == "solve").unwrap();
    assert!((216.0..240.0).contains(&solve.seconds), "{solve:?}");
    assert!((75.0..80.0).contains(&graph.chain.submission_seconds), "{:?}", graph.chain);
    assert!(last.iterations.unwrap().drift.is_some());
}

#[test]
fn a_loss_in_every_iteration_is_steady_when_iterations_are_far_longer_than_the_window() {
    let (polls, last) = polls(Patient::sick("steady_phases", "").slowed(10 * SPEED));
    for poll in polls.iter().filter(|poll| poll.iteration >= Some(3)) {
        assert!(
            has(poll, "low_parallelism", "\"solve\""),
            "{}: {:?}",
            poll.elapsed_seconds,
            poll.diagnoses
        );
    }
    assert_eq!(names(&last.diagnoses), ["low_parallelism"]);
}
