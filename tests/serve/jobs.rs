//! Recorded MPI jobs as `/api/v1/jobs` and `/ws` show them.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::setup::Setup;
use support::{Daemon, source, unxz, wait_for};

/// Unpacks the four traces of a mode of tests/jobs/mpi-hang.c.
fn ring(setup: &Setup, mode: &str) -> Vec<PathBuf> {
    let folder = setup.path(mode);
    std::fs::create_dir(&folder).unwrap();
    let unpack = |rank| {
        let path = folder.join(format!("prof_file_user_{rank}"));
        let bytes = unxz(&source(format!("tests/diagnoses/recordings/ring_{mode}_{rank}.xz")));
        std::fs::write(&path, bytes).unwrap();
        path
    };
    (0..4).map(unpack).collect()
}

fn jobs(daemon: &Daemon) -> Vec<Value> {
    serde_json::from_value(daemon.get("/api/v1/jobs").json()["jobs"].take()).unwrap()
}

#[test]
fn the_slow_rank_is_named_and_an_even_job_has_no_culprit() {
    let setup = Setup::new("");
    let daemon = setup.follow(&[ring(&setup, "slowrank"), ring(&setup, "ok")].concat());
    let mut listed = jobs(&daemon);
    assert_eq!(daemon.websocket().receive().unwrap()["jobs"], json!(listed));
    listed.sort_by_key(|job| job["culprit_rank"].is_null());
    let [slow, even] = &listed[..] else { panic!("{listed:?}") };
    assert_eq!(
        (&slow["culprit_rank"], &slow["diagnoses"][0]["name"]),
        (&json!(2), &json!("slow_rank"))
    );
    assert!(slow["headline"].as_str().unwrap().contains("rank 2"), "{slow}");
    assert_eq!((&even["culprit_rank"], &even["ranks_seen"]), (&Value::Null, &json!(4)));
    let of_slow = |run: &&Value| run["job"] == slow["id"];
    assert_eq!(daemon.traces().iter().filter(of_slow).count(), 4);
}

#[test]
fn two_jobs_that_began_in_one_second_are_two_jobs() {
    let setup = Setup::new("");
    let mut traces = ring(&setup, "ok");
    std::fs::create_dir(setup.path("twin")).unwrap();
    for trace in traces.clone() {
        // With another time for its first record, a copy is another run that has the same key.
        let mut bytes = std::fs::read(&trace).unwrap();
        let at = support::records::events_offset(&bytes);
        let earlier = support::records::word(&bytes, at) - 1;
        bytes[at..at + 8].copy_from_slice(&earlier.to_le_bytes());
        traces.push(setup.path("twin").join(trace.file_name().unwrap()));
        std::fs::write(traces.last().unwrap(), bytes).unwrap();
    }
    let daemon = setup.follow(&traces);
    let seen: Vec<_> = jobs(&daemon).iter().map(|job| job["ranks_seen"].clone()).collect();
    assert_eq!(seen, [4, 4]);
    let twins = daemon.traces().into_iter().filter(|run| run["path"].to_string().contains("twin"));
    let ids: Vec<_> = twins.map(|run| run["job"].clone()).collect();
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
}

#[test]
fn a_node_that_has_some_of_the_ranks_names_the_others() {
    let setup = Setup::new("");
    let daemon = setup.follow(&ring(&setup, "ok")[2..]);
    let job = wait_for("the job", || jobs(&daemon).pop());
    assert_eq!(
        json!([job["ranks"], job["ranks_seen"], job["missing_ranks"]]),
        json!([4, 2, [0, 1]])
    );
}

#[test]
fn a_job_whose_peers_may_be_another_communicators_says_so() {
    let setup = Setup::new("");
    let unpack = |rank| {
        let path = setup.path(&format!("prof_file_user_{rank}"));
        let packed = source(format!("tests/recordings/special/sub-communicator-{rank}.xz"));
        std::fs::write(&path, unxz(&packed)).unwrap();
        path
    };
    let daemon = setup.follow(&[0, 1, 2, 3].map(unpack));
    assert!(jobs(&daemon)[0]["notes"].to_string().contains("communicator"));
}
