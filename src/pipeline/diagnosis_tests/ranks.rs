//! The ranks of a job together, in a ring of four in which rank 2 goes wrong.

use super::{Patient, names};
use crate::model::Snapshot;
use crate::model::diagnosis::{JobFindings, WaitKind, diagnose_job};

fn ring(mode: &str, snapshot: impl Fn(Patient) -> Snapshot) -> Vec<Snapshot> {
    (0..4).map(|rank| snapshot(Patient::sick(&format!("ring_{mode}_{rank}"), ""))).collect()
}

/// Judges the snapshots as another process gets them.
fn judge(ranks: &[Snapshot]) -> JobFindings {
    let sent: Vec<Snapshot> = serde_json::from_str(&serde_json::to_string(ranks).unwrap()).unwrap();
    diagnose_job(&sent.iter().collect::<Vec<_>>())
}

/// The job made ten times as long, as it is 8 s after its barrier.
fn running(patient: Patient) -> Snapshot {
    let mut patient = patient.slowed(10);
    patient.feed_until(|model| !model.barriers().is_empty());
    let until = patient.clock_after(8);
    while u64::from_le_bytes(*patient.events[patient.fed..].first_chunk().unwrap()) < until {
        patient.advance();
    }
    patient.pipeline.snapshot(Some(until))
}

#[test]
fn the_slow_rank_is_named_with_its_evidence_while_it_runs_and_afterwards() {
    for (mode, evidence) in [
        ("slowrank", "its \"step\" tasks take"),
        ("morework", "it has more work"),
        ("latestart", "it started late"),
    ] {
        for ranks in [ring(mode, running), ring(mode, Patient::last_snapshot)] {
            let found = judge(&ranks);
            assert_eq!(names(&found.diagnoses), ["slow_rank"], "{mode}");
            assert_eq!(found.culprit_rank, Some(2), "{found:?}");
            assert!(found.diagnoses[0].message.contains(evidence), "{found:?}");
        }
    }
}

#[test]
fn an_even_job_has_no_culprit() {
    for ranks in [ring("ok", running), ring("ok", Patient::last_snapshot)] {
        let found = judge(&ranks);
        assert!(found.diagnoses.is_empty() && found.culprit_rank.is_none(), "{found:?}");
    }
}

#[test]
fn only_the_others_are_told_that_they_wait() {
    for ranks in [ring("slowrank", running), ring("slowrank", Patient::last_snapshot)] {
        let waits = |rank: &Snapshot| names(&rank.diagnoses).contains(&"mpi_wait".into());
        assert_eq!(ranks.iter().map(waits).collect::<Vec<_>>(), [true, true, false, true]);
    }
}

#[test]
fn a_missing_message_names_the_rank_that_stopped_first_and_whom_it_last_heard_from() {
    for mode in ["nosend", "badtag", "blocking"] {
        let found = judge(&ring(mode, |patient| patient.fed_whole().snapshot_after(61)));
        assert_eq!(names(&found.diagnoses), ["stalled"], "{mode}");
        let hang = &found.diagnoses[0];
        let root = hang.waits_for.as_ref().unwrap();
        assert_eq!(
            (root.kind, root.rank, root.last_heard_from),
            (WaitKind::Message, Some(3), Some(2))
        );
        assert!(hang.message.starts_with("Rank 3 stopped first"), "{hang:?}");
        assert!(hang.critical && hang.message.contains("last heard from rank 2"), "{hang:?}");
        assert!(hang.advice.contains("a receive that no rank sends to"), "{hang:?}");
    }
    let cured = judge(&ring("ok", |patient| patient.fed_whole().snapshot_after(61)));
    assert!(cured.diagnoses.is_empty(), "{cured:?}");
}

#[test]
fn a_stuck_task_stays_the_jobs_sentence_once_the_others_stall() {
    for silence in [31, 100] {
        let found =
            judge(&ring("stucktask", |patient| patient.fed_whole().snapshot_after(silence)));
        assert_eq!(
            (names(&found.diagnoses), found.culprit_rank),
            (vec!["stuck_task".into()], Some(2))
        );
    }
}

#[test]
fn ranks_that_wait_for_one_that_still_works_do_not_hang() {
    let mut ranks = ring("stucktask", |patient| patient.fed_whole().snapshot_after(100));
    ranks[2].diagnoses.clear();
    let found = judge(&ranks);
    assert!(found.culprit_rank == Some(2) && !found.diagnoses[0].critical, "{found:?}");
}
