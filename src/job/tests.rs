use super::words::rank_list;
use super::*;
use crate::api::board::Status;
use crate::api::exit::{EndingKind, Exit};
use crate::api::outline::Outline;
use crate::api::severity::Severity;
use crate::model::Snapshot;
use crate::model::diagnosis::Diagnosis;
use crate::pipeline::job_identity::Launch;

fn rank(job: &str, rank: u32, status: Status) -> Run {
    let snapshot = Snapshot {
        rank: Some(rank),
        ranks: Some(4),
        mpi_key: Some(77),
        tasks_executed: Some(10),
        elapsed_seconds: 2.0,
        ..Snapshot::default()
    };
    Run {
        id: format!("{job}/{rank}"),
        path: format!("/{job}/prof_file_ada_{rank}"),
        job: job.to_owned(),
        status,
        caught_up: true,
        snapshot,
        ..Run::default()
    }
}

/// Every case also shows that the outlines of the runs give the same jobs.
fn jobs_of(runs: &[Arc<Run>]) -> Vec<Job> {
    let outline = |run| Outline::of(&RunEntry::of(run)).into_entry();
    let from_outlines = jobs_of_entries(&runs.iter().map(outline).collect::<Vec<_>>());
    let jobs = super::jobs_of(runs);
    assert_eq!(format!("{from_outlines:?}"), format!("{jobs:?}"));
    jobs
}

fn shared(runs: impl IntoIterator<Item = Run>) -> Vec<Arc<Run>> {
    runs.into_iter().map(Arc::new).collect()
}

#[test]
fn a_job_sums_its_ranks_and_names_those_that_are_missing() {
    let jobs = jobs_of(&shared([3, 0].map(|number| rank("7.0", number, Status::Finished))));
    let [job] = &jobs[..] else { panic!("{jobs:?}") };
    assert_eq!((job.ranks, job.ranks_seen, job.tasks_executed), (4, 2, Some(20)));
    assert_eq!((job.severity, job.culprit_rank), (Severity::Finished, None));
    assert_eq!(
        job.headline,
        "Finished after 20 tasks in 2.0 s. Seen: 2 of 4 ranks; ranks 1-2 are missing."
    );
}

#[test]
fn the_first_rank_to_die_is_the_culprit_and_its_job_comes_first() {
    let mut runs: Vec<_> = (0..4).map(|number| rank("bad", number, Status::Aborted)).collect();
    assert_eq!(jobs_of(&shared(runs.clone()))[0].culprit_rank, None);
    let signal = Some("SIGSEGV".to_owned());
    runs[2].exit = Some(Exit { signal, is_first_failure: true, ..Exit::default() });
    runs.push(rank("a good one", 0, Status::Finished));
    let job = &jobs_of(&shared(runs))[0];
    assert_eq!((job.culprit_rank, job.traces[0].as_str()), (Some(2), "bad/2"));
    assert_eq!(job.headline, "Crashed after 40 tasks in 2.0 s: rank 2 died first, of SIGSEGV.");
}

#[test]
fn a_rank_that_is_out_of_reach_is_missing_and_its_job_is_stale() {
    let mut runs: Vec<_> = (0..4).map(|number| rank("7.0", number, Status::Running)).collect();
    runs[1].status = Status::Stale;
    runs[1].stalled = Some("Its node does not answer.".to_owned());
    let job = &jobs_of(&shared(runs))[0];
    assert_eq!(
        (job.severity, job.ranks_seen, &job.missing_ranks[..]),
        (Severity::Stale, 3, &[1][..])
    );
}

#[test]
fn an_absurd_number_of_ranks_costs_little() {
    let mut run = rank("7.0", u32::MAX, Status::Finished);
    run.snapshot.ranks = Some(u32::MAX);
    assert_eq!(jobs_of(&shared([run]))[0].missing_ranks.len(), MAX_MISSING_RANKS);
}

#[test]
fn two_jobs_that_share_starpus_key_are_told_apart_by_their_files() {
    let order = [("a", 0), ("b", 1), ("b", 0), ("a", 1), ("c", 2)];
    let unnamed =
        |(folder, number)| Run { job: "mpi-77".into(), ..rank(folder, number, Status::Running) };
    let mut runs = shared(order.map(unnamed));
    settle_job_ids(&mut runs);
    let ids: Vec<_> = runs.iter().map(|run| run.job.as_str()).collect();
    assert_eq!(ids, ["mpi-77", "mpi-77-2", "mpi-77-2", "mpi-77", "mpi-77"]);
}

#[test]
fn a_rank_whose_launch_was_not_seen_joins_its_fellows() {
    let launch = Some(Launch { id: "7.0".into(), rank: Some(0), ranks: Some(4) });
    let named = Run { launch, ..rank("7.0", 0, Status::Running) };
    let mut runs = shared([rank("mpi-77", 1, Status::Running), named]);
    settle_job_ids(&mut runs);
    assert_eq!(runs[0].job, "7.0");
}

#[test]
fn ranks_are_listed_as_ranges() {
    assert_eq!(rank_list(&[2]), "rank 2");
    assert_eq!(rank_list(&[0, 4, 5, 6, 9]), "ranks 0, 4-6 and 9");
    assert_eq!(rank_list(&[0, 2, 4, 6, 8, 10, 12]), "ranks 0, 2, 4, 6, 8, 10 and more");
}

/// Four ranks that the copier has seen go: each with its signal or status, and the time of the look.
fn ended_by(exits: [(&str, f64); 4]) -> Job {
    let run = |(number, (how, time)): (u32, (&str, f64))| {
        let signal = how.starts_with("SIG").then(|| how.to_owned());
        let exit = Exit { signal, code: how.parse().ok(), time: Some(time), ..Exit::default() };
        Run { exit: Some(exit), ..rank("7.0", number, Status::Aborted) }
    };
    jobs_of(&shared((0..).zip(exits).map(run))).remove(0)
}

#[test]
fn of_several_deaths_the_first_is_blamed_only_where_it_can_be_told() {
    for (exits, culprit) in [
        // An older kernel tells only when each went.
        ([("", 2.0), ("", 1.0), ("", 2.0), ("", 2.0)], Some(1)),
        ([("SIGKILL", 2.0), ("SIGKILL", 2.0), ("SIGABRT", 1.0), ("1", 2.0)], Some(2)),
        ([("1", 1.0), ("SIGABRT", 1.0), ("SIGPIPE", 1.0), ("SIGSEGV", 1.0)], Some(3)),
        ([("3", 1.0), ("SIGTERM", 1.0), ("SIGTERM", 1.0), ("SIGTERM", 1.0)], Some(0)),
        ([("1", 1.0), ("SIGABRT", 1.0), ("SIGTERM", 2.0), ("SIGTERM", 2.0)], None),
        ([("SIGKILL", 1.0); 4], None),
    ] {
        assert_eq!(ended_by(exits).culprit_rank, culprit, "{exits:?}");
    }
    assert_eq!(
        ended_by([("SIGKILL", 1.0); 4]).headline,
        "Killed after 40 tasks in 2.0 s: ranks 0-3 died of SIGKILL, and which was first is not known."
    );
}

#[test]
fn a_signal_that_ends_a_job_is_named_for_its_reason_where_that_is_known() {
    for (is_at_limit, hpc_job, kind) in [
        (Some(true), Some("7"), EndingKind::TimeLimit),
        (Some(false), Some("7"), EndingKind::Cancelled),
        (None, Some("7"), EndingKind::Killed),
        (None, None, EndingKind::Cancelled),
    ] {
        let told = |number| {
            let signal = Some("SIGTERM".to_owned());
            // Only rank 0 asks.
            let is_at_limit = is_at_limit.filter(|_| number == 0);
            let exit =
                Exit { requested_by: signal.clone(), signal, is_at_limit, ..Exit::default() };
            let hpc_job = hpc_job.map(String::from);
            Run { exit: Some(exit), hpc_job, ..rank("7.0", number, Status::Aborted) }
        };
        let job = jobs_of(&shared((0..4).map(told))).remove(0);
        assert_eq!((job.ending.map(|it| it.kind), job.culprit_rank), (Some(kind), None));
    }
}

#[test]
fn a_rank_whose_run_has_yet_to_tell_of_a_signal_is_not_blamed_for_it() {
    let signal = Some("SIGTERM".to_owned());
    let seen = Exit { signal: signal.clone(), ..Exit::default() };
    let told = Exit { requested_by: signal, ..seen.clone() };
    let exits = [(Some(told), false), (Some(seen), true), (None, true)];
    let run = |(number, (exit, awaits_command))| Run {
        exit,
        awaits_command,
        ..rank("7.0", number, Status::Aborted)
    };
    let job = jobs_of(&shared((0..).zip(exits).map(run))).remove(0);
    assert_eq!(
        (job.ending.map(|it| it.kind), job.culprit_rank),
        (Some(EndingKind::Cancelled), None)
    );
}

#[test]
fn a_hang_that_only_a_saved_result_tells_of_comes_before_the_signal() {
    let signal = Some("SIGTERM".to_owned());
    let exit = Some(Exit { requested_by: signal.clone(), signal, ..Exit::default() });
    let mut saved = rank("7.0", 2, Status::Stale);
    let hang = Diagnosis { name: "stuck_task".into(), critical: true, ..Diagnosis::default() };
    saved.snapshot.diagnoses.push(hang);
    let mut told = Run { exit, ..rank("7.0", 0, Status::Aborted) };
    let kind =
        |told: &Run| jobs_of(&shared([told.clone(), saved.clone()])).remove(0).ending.unwrap().kind;
    assert_eq!(kind(&told), EndingKind::Hung);

    // A task that ends later shows that the job went on.
    told.snapshot.last_task_seconds = Some(100.0);
    assert_eq!(kind(&told), EndingKind::Cancelled);
}

#[test]
fn a_job_is_judged_by_its_gpus_also_if_its_first_rank_has_none() {
    let runs = [("cpu", 0.9), ("cuda", 0.1)].into_iter().zip(0..).map(|((kind, busy), number)| {
        let mut run = rank("7.0", number, Status::Running);
        let figures = serde_json::json!({
            "kind": kind, "workers": 1, "idle_seconds": {},
            "busy_share": busy, "recent_busy_share": busy, "recent_tasks_per_second": 5.0,
        });
        run.snapshot.kinds = vec![serde_json::from_value(figures).unwrap()];
        run.snapshot.ranks = Some(2);
        run
    });
    let job = &jobs_of(&shared(runs))[0];
    assert_eq!(job.severity, Severity::Unknown, "{}", job.headline);
    assert!(job.headline.contains("1 CUDA worker 10% busy and 1 CPU worker"), "{}", job.headline);
}
