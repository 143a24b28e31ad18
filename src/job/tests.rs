use super::words::rank_list;
use super::*;
use crate::api::board::Status;
use crate::api::exit::Exit;
use crate::api::outline::Outline;
use crate::api::severity::Severity;
use crate::model::Snapshot;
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
