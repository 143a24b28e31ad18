//! The user's recipe of docs/dashboards.md, word for word, with each of its receivers.

use std::fs;
use std::os::unix::fs::symlink;

use crate::alone;
use crate::cluster::{BatchJob, Cluster, the_one_verdict};
use support::{self, Process, commands_in, query, source, starpu, stdout_of, wait_for_query};

/// `ready` is the route that answers once the receiver takes samples.
fn follow_recipe(block: usize, url: &str, ready: &str) {
    let _turn = alone();
    let cluster = Cluster::start();
    let share = cluster.work().join("share");
    fs::create_dir(&share).unwrap();
    symlink(source("dashboards"), share.join("dashboards")).unwrap();
    symlink(source("systemd/example.sbatch"), share.join("example.sbatch")).unwrap();
    let shell = |line: &str| {
        let mut command = cluster.command("bash");
        command.args(["-c", line]).env("share", &share);
        command
    };
    let [start, submit] = &commands_in("dashboards.md", "The user's recipe")[block][..] else {
        panic!()
    };
    let _receiver = Process::spawn(&mut shell(start.strip_suffix('&').unwrap()));
    support::wait_until("the receiver", || {
        support::agent().get(format!("{url}{ready}")).call().is_ok_and(|it| it.status() == 200)
    });
    let run_solver = |arguments: &str| {
        let script =
            format!("#!/bin/sh\nexec {} {arguments}\n", starpu::program("mpi-hang").display());
        fs::write(cluster.work().join("solver.sh"), script).unwrap();
        stdout_of(&mut shell("install solver.sh solver"));
        // The solver wants four ranks.
        let line = format!(
            "sbatch() {{ command sbatch --parsable --ntasks-per-node=2 \"$@\"; }}; {submit}"
        );
        BatchJob { cluster: &cluster, id: stdout_of(&mut shell(&line)).trim().into() }
    };
    let assert_last_state = |batch: &BatchJob, ending: &str| {
        let output = batch.end();
        let job = the_one_verdict(&output, &batch.folder(), &format!("{}.0", batch.id));
        let (of_job, tasks) = (format!("hpc_job='{}'", batch.id), &job["tasks_executed"]);
        wait_for_query(url, &format!("starpu_job_ending{{{of_job}, kind='{ending}'}} == 1"));
        for total in ["starpu_tasks_executed_total", "starpu_job_tasks_executed_total"] {
            wait_for_query(url, &format!("sum({total}{{{of_job}}}) == {tasks}"));
        }
        let info = query(url, &format!("starpu_job_info{{{of_job}}}"));
        assert_eq!(Vec::from_iter(info.iter().map(|it| &it.labels["hosts"])), ["n[1-2]"]);
        assert!(query(url, "starpu_job_severity{severity='slow'} == 1").is_empty());
        assert!(!output.contains("cannot push"), "{output}");
        tasks.as_u64()
    };

    assert_eq!(assert_last_state(&run_solver("ok 5"), "clean"), Some(20));
    let slow = run_solver("slowrank 2000");
    slow.wait_for("the slow rank", |job| job["culprit_rank"] == 2);
    wait_for_query(
        url,
        "starpu_job_culprit_rank == 2 and on (starpu_job) starpu_job_time_limit_timestamp_seconds",
    );
    stdout_of(cluster.command("scancel").arg(&slow.id));
    assert_last_state(&slow, "cancelled");
}

#[test]
#[ignore = "needs Slurm, StarPU and Prometheus"]
fn as_root_prometheus_gets_the_exact_totals_of_a_short_job_and_a_cancelled_one() {
    follow_recipe(0, "http://127.0.0.1:9090", "/-/ready");
}

#[test]
#[ignore = "needs Slurm, StarPU and VictoriaMetrics"]
fn as_root_so_does_victoria_metrics() {
    follow_recipe(1, "http://127.0.0.1:8428", "/health");
}
