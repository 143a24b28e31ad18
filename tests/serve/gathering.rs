//! Several `run`s as the ranks of one job, which meet in its output folder.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::step::{Step, is_finished, kill_with_its_program, wait_for_job};
use support::{Daemon, FXTAIL, Process, clean_command, get, wait_for};

#[test]
fn rank_0_shows_all_and_the_last_to_end_gives_the_verdict() {
    let step = Step::new();
    let (mut first, mut others) = step.start(["inf"; 4]);
    let job = wait_for_job(&first, "every rank's end", is_finished);
    assert_eq!((&job["id"], &job["tasks_executed"]), (&json!("7.0"), &json!(step.tasks())));
    let metrics = first.metrics();
    let counted = metrics.sum("starpu_task_duration_seconds_bucket", &[("le", "100")]);
    assert_eq!(counted, Some(step.tasks() as f64));

    let mut socket = first.websocket();
    let remote = &job["rank_figures"][3]["trace"];
    let view = json!({"type": "view", "trace": remote, "span_seconds": 100, "columns": 50});
    socket.0.send(view.to_string().into()).unwrap();
    let view = socket.wait_for("rank 3's timeline", |message| message["type"] == "view");
    assert!(view["legend"]["names"].to_string().contains("gemm"), "{view}");

    step.end(0, 0);
    assert!(first.wait().success() && !first.logs().contains("job 7.0"), "{}", first.logs());
    for (rank, run) in (1..).zip(&mut others) {
        step.end(rank, 0);
        assert!(run.wait().success());
    }
    assert_eq!([others[0].logs(), others[1].logs()], ["", ""]);
    assert!(others[2].logs().starts_with("fxtail: job 7.0: "), "{}", others[2].logs());
    assert_eq!(step.saved_job()["tasks_executed"], step.tasks());
}

#[test]
fn a_rank_whose_run_is_killed_is_missing_from_the_page() {
    let step = Step::new();
    let (first, mut others) = step.start(["inf", "inf", "0.01", "inf"]);
    wait_for_job(&first, "every rank", |job| job["ranks_seen"] == 4);
    kill_with_its_program(&mut others[1]);
    let job = wait_for_job(&first, "a missing rank", |job| job["ranks_seen"] == 3);
    assert_eq!((&job["severity"], &job["missing_ranks"]), (&json!("stale"), &json!([2])));
    assert!(job["headline"].as_str().unwrap().ends_with("rank 2 is missing."), "{job}");
}

#[test]
fn without_the_gathering_process_the_verdict_is_made_from_the_folder() {
    let step = Step::new();
    let (mut first, mut others) = step.start(["inf"; 4]);
    wait_for_job(&first, "every rank's end", is_finished);
    let own = first.wait_for_trace("rank 0", |run| run["rank"] == 0 && run["status"] == "finished");
    wait_for("its result", || {
        let saved = std::fs::read(step.output(own["id"].as_str()?).join("summary.json")).ok()?;
        let saved: Value = serde_json::from_slice(&saved).ok()?;
        (saved["tasks_executed"] == own["tasks_executed"]).then_some(())
    });
    kill_with_its_program(&mut first);

    // Each of the others still serves its own rank.
    let urls = step.output("").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let suffix = format!("-{}.txt", others[0].pid());
    let url = urls.into_iter().find(|path| path.to_str().unwrap().ends_with(&suffix)).unwrap();
    let url = std::fs::read_to_string(url).unwrap();
    let jobs = get(&format!("{}/api/v1/jobs", url.trim())).json();
    assert_eq!(jobs["jobs"][0]["missing_ranks"], json!([0, 2, 3]));

    (1..4).for_each(|rank| step.end(rank, 0));
    assert!(others.iter_mut().all(|run| run.wait().success()));
    let logs: String = others.iter().map(Process::logs).collect();
    assert_eq!(logs.matches("fxtail: job 7.0: ").count(), 1, "{logs}");
    assert_eq!(step.saved_job()["tasks_executed"], step.tasks());
}

#[test]
#[ignore = "needs root"]
fn as_root_a_rank_that_is_killed_on_another_node_is_known_by_its_link() {
    let step = Step { is_apart: true, ..Step::new() };
    let (mut first, mut others) = step.start(["inf", "inf", "0.01", "inf"]);
    wait_for_job(&first, "every rank", |job| job["ranks_seen"] == 4);
    kill_with_its_program(&mut others[1]);
    wait_for_job(&first, "a missing rank", |job| job["ranks_seen"] == 3);
    step.end(0, 0);
    step.end(1, 0);
    assert!(first.wait().success() && others[0].wait().success());
    // Rank 3 is still at work, though no other can see its process or has a link to it.
    assert!(!step.output("job-7.0.json").exists(), "{}{}", first.logs(), others[0].logs());
    step.end(3, 0);
    assert!(others[2].wait().success());
    assert_eq!(others[2].logs().matches("fxtail: job 7.0: ").count(), 1, "{}", others[2].logs());
}

#[test]
#[ignore = "needs root"]
fn as_root_so_is_rank_0() {
    let step = Step { is_apart: true, ..Step::new() };
    let debugged = |rank| Process::spawn(step.command(rank, "inf").env("FXTAIL_LOG", "debug"));
    let mut others = [1, 2, 3].map(debugged);
    let mut first = Daemon::start(&mut step.command(0, "inf"));
    wait_for_job(&first, "every rank's end", is_finished);
    kill_with_its_program(&mut first);
    others[0].wait_for_log("cannot reach the job's first rank");
    (1..4).for_each(|rank| step.end(rank, 0));
    assert!(others.iter_mut().all(|run| run.wait().success()));
    let logs: String = others.iter().map(Process::logs).collect();
    assert_eq!(logs.matches("fxtail: job 7.0: ").count(), 1, "{logs}");
}

#[test]
fn the_first_rank_to_fail_is_named() {
    let step = Step::new();
    let (mut first, mut others) = step.start(["inf"; 4]);
    wait_for_job(&first, "every rank's end", is_finished);
    step.end(2, 3);
    assert_eq!(others[1].wait().code(), Some(3));
    // A launcher may kill the rest for it, so the files are there already.
    assert_eq!(step.saved_job()["culprit_rank"], 2);
    [1, 3].into_iter().for_each(|rank| step.end(rank, 1));
    assert!([0, 2].into_iter().all(|other| others[other].wait().code() == Some(1)));
    step.end(0, 0);
    first.wait();
    let words = "rank 2 failed first, with status 3, after StarPU's shutdown.";
    assert!(first.logs().contains(words), "{}", first.logs());
    assert_eq!(step.saved_job()["culprit_rank"], 2);
}

#[test]
fn the_secret_is_private_and_a_rank_without_it_is_not_heard() {
    let step = Step::new();
    let first = Daemon::start(&mut step.command(0, "inf"));
    let path = step.output(".job-7.0.invitation");
    let text = wait_for("the invitation", || std::fs::read_to_string(&path).ok());
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut invitation: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(invitation["hosts"], json!(["127.0.0.1"]));

    let mut plain = TcpStream::connect(format!("127.0.0.1:{}", invitation["port"])).unwrap();
    std::io::Write::write_all(&mut plain, b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    let _ = std::io::Read::read_to_end(&mut plain, &mut answer);
    assert!(!answer.starts_with(b"HTTP"));

    invitation["secret"] = "0".repeat(64).into();
    std::fs::write(&path, invitation.to_string()).unwrap();
    let other = Process::spawn(step.command(1, "inf").env("FXTAIL_LOG", "debug"));
    other.wait_for_log("cannot reach the job's first rank");
    assert_eq!(wait_for_job(&first, "rank 0", |job| job.is_object())["ranks_seen"], 1);
    std::fs::write(&path, text).unwrap();
    wait_for_job(&first, "rank 1", |job| job["ranks_seen"] == 2);
}

#[test]
fn a_port_that_every_rank_is_given_goes_to_rank_0() {
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let step = Step { listen: free.to_string(), ..Step::new() };
    let (first, others) = step.start(["inf"; 4]);
    assert_eq!(first.url(""), format!("http://{free}"));
    wait_for_job(&first, "every rank's end", is_finished);
    assert_eq!(others.each_ref().map(Process::logs), ["", "", ""]);
}

#[test]
fn the_ranks_of_mpichs_launcher_are_one_job() {
    // With -pmi-port, it gives no size.
    for rank in ["PMI_SIZE=2 PMI_RANK", "PMI_ID"] {
        let step = Step::new();
        let helper = step.folder.path().join("hydra_pmi_proxy");
        std::os::unix::fs::symlink("/bin/sh", &helper).unwrap();
        let script = r#"export MPI_LOCALNRANKS=2; for rank in 0 1; do
        env $RANK=$rank MPI_LOCALRANKID=$rank "$0" run --listen 127.0.0.1:0 -- sh -c \
            'cp "$0" "$STARPU_FXT_PREFIX"' prof_file_*_$rank & done; wait"#;
        let mut command = clean_command(helper);
        command.args(["-c", script, *FXTAIL, "--control-port", "n1:45715"]).env("RANK", rank);
        command.current_dir(step.recording.path()).env("TMPDIR", step.folder.path());
        let said = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert_eq!(said.matches("watch the job at").count(), 1, "{said}");
        assert_eq!(said.matches("fxtail: job mpirun-").count(), 1, "{said}");
    }
}
