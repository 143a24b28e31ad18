//! What `run` shows while no trace file exists, and what it says at the end.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use nix::sys::signal::{Signal, kill};
use nix::sys::stat::{Mode, umask};

use support::scene::{EXECUTED, Scene, at_gate};
use support::{Daemon, Process, fxtail, starpu, wait_until};

#[test]
fn a_free_port_is_taken_if_the_default_one_is_not() {
    let scene = Scene::new();
    // If this fails, another program holds it.
    let _held = std::net::TcpListener::bind("127.0.0.1:19430");
    let mut command = fxtail();
    command.args(["run", "--trace-dir", "traces", "sleep", "600"]).current_dir(scene.path(""));
    let run = Daemon::start(&mut command);
    assert_ne!(run.address.port(), 19430);
    assert_eq!(run.get("/healthz").status, 200);
}

#[test]
fn with_a_token_the_link_is_explained_and_the_token_stays_out_of_the_log() {
    let (scene, token) = (Scene::new(), "0123456789abcdef");
    fs::write(scene.path("token"), token).unwrap();
    fs::set_permissions(scene.path("token"), fs::Permissions::from_mode(0o600)).unwrap();
    let mut command = Daemon::command("run");
    command.args(["--token-file", "token", "--trace-dir", "traces", "sleep", "600"]);
    let run = Daemon::start(command.current_dir(scene.path("")));
    run.wait_for_log(&format!("{} (TOKEN is in token)", run.url("/?token=TOKEN")));
    assert!(!run.logs().contains(token));
}

#[test]
#[ignore = "needs StarPU"]
fn a_viewer_learns_of_a_killed_job_before_the_server_stops() {
    let scene = Scene::new();
    let run = Daemon::start(&mut scene.run_job("steered-job", "init work=30 await=end"));
    let (job, mut viewer) = (at_gate(&run, "end"), run.websocket());
    viewer.wait_for("the job", |message| message["traces"][0]["status"] == "running");
    kill(job, Signal::SIGKILL).unwrap();
    viewer.wait_for("its end", |message| message["traces"][0]["status"] == "aborted");
}

#[test]
#[ignore = "needs StarPU"]
fn a_hung_job_shows_without_a_trace_and_is_diagnosed_as_stuck() {
    let scene = Scene::new();
    let mut command = scene.run_job("known-job", "200 50000 2 600");
    let run = Daemon::start(command.env("SLURM_JOB_ID", "4711").env("SLURM_JOB_USER", "ada"));
    let labels = [("hpc_job", "4711"), ("user", "ada")];
    run.wait_for_metric(EXECUTED, &labels, 200.0);
    run.wait_for_metric("starpu_submitted_tasks", &labels, 10.0);
    run.wait_for_metric("starpu_running_tasks", &labels, 1.0);
    let trace =
        run.wait_for_trace("the diagnosis", |run| run["diagnoses"][0]["name"] == "stuck_task");
    let workers = trace["worker_details"].as_array().unwrap();
    let running: Vec<_> = workers.iter().flat_map(|it| it["running"].as_array().unwrap()).collect();
    assert!(matches!(running[..], [task] if task["name"] == "hang"), "{running:?}");
    assert_eq!((scene.traces().len(), scene.tails().len()), (0, 1));
}

#[test]
#[ignore = "needs StarPU"]
fn the_url_is_printed_and_stored_and_a_verdict_closes_the_run() {
    let scene = Scene::new();
    let mut run =
        Daemon::start(&mut scene.run_job("steered-job", "init work=30 await=end shutdown"));
    run.websocket()
        .wait_for("the tasks", |message| message.to_string().contains(r#""tasks_executed":30"#));
    let host = nix::unistd::gethostname().unwrap().into_string().unwrap();
    let url = fs::read_to_string(scene.path(&format!("output/url-{host}-{}.txt", run.pid())));
    assert!(url.unwrap().starts_with(&run.url("")));
    scene.open("end");
    assert!(run.wait().success());
    let (logs, address) = (run.logs(), run.address);
    for expected in [
        &format!("ssh -N -L {}:{address} {host}", address.port()),
        "30 tasks in ",
        "2 CPU workers: ",
        "% busy",
        scene.paje_files()[0].strip_prefix(scene.path("")).unwrap().to_str().unwrap(),
        scene.traces()[0].parent().unwrap().to_str().unwrap(),
    ] {
        assert!(logs.contains(expected), "no {expected:?} in {logs}");
    }
    assert_eq!(run.stdout().lines().count(), 1);
}

#[test]
#[ignore = "needs StarPU"]
fn the_verdict_comes_though_nothing_is_served_and_the_run_has_left_the_board() {
    let scene = Scene::new();
    fs::write(scene.path("config"), "watch.linger = '0s'\nserver.token_file = 'absent'").unwrap();
    let mut command = Daemon::command("run");
    starpu::environment(&mut command).current_dir(scene.path(""));
    command.args([
        "--config",
        "config",
        "--log",
        "info",
        "--trace-dir",
        "traces",
        "--",
        "sh",
        "-c",
    ]);
    command.arg("$0 10 100 2; until [ -e end ]; do sleep 0.1; done");
    let mut run = Process::spawn(command.arg(starpu::program("known-job")));
    run.wait_for_log("finished, after");
    scene.open("end");
    assert!(run.wait().success());
    let logs = run.logs();
    assert!(logs.contains("unserved") && !logs.contains("serving on"), "{logs}");
    assert!(logs.contains("10 tasks in ") && logs.contains("Paje file: "), "{logs}");
}

#[test]
#[ignore = "needs StarPU"]
fn runs_that_share_their_folders_stay_apart_and_a_service_sees_all() {
    let scene = Scene::new();
    let service = Daemon::watch(&scene.path("traces"), &scene.path("service"));
    let mut runs = [10, 20].map(|tasks| {
        let steps = format!("init work={tasks} await=end shutdown");
        (Daemon::start(&mut scene.run_job("steered-job", &steps)), f64::from(tasks))
    });
    service.wait_for_metric(EXECUTED, &[], 30.0);
    for (run, tasks) in &runs {
        run.wait_for_metric(EXECUTED, &[], *tasks);
    }
    assert!(scene.traces().is_empty());
    scene.open("end");
    assert!(runs.iter_mut().all(|(run, _)| run.wait().success()));
    scene.assert_paje_is_that_of_the_traces(2);
}

#[test]
#[ignore = "needs StarPU"]
fn a_stopped_job_is_stale_until_it_goes_on() {
    let scene = Scene::new();
    let run = Daemon::start(&mut scene.run_job("steered-job", "init work=5 await=never"));
    let pid = at_gate(&run, "never");
    run.wait_for_metric(EXECUTED, &[], 5.0);
    kill(pid, Signal::SIGSTOP).unwrap();
    run.wait_for_trace("staleness", |run| run["status"] == "stale");
    kill(pid, Signal::SIGCONT).unwrap();
    run.wait_for_trace("life", |run| run["status"] == "running" && run["live"] == true);
}

#[test]
#[ignore = "needs StarPU"]
fn the_tail_is_bounded_by_the_buffer_and_as_private_as_the_trace() {
    let scene = Scene::new();
    let mut command = scene.run_job("steered-job", "init work=5 await=more work=5000 await=never");
    // SAFETY: The call is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            umask(Mode::from_bits_retain(0o027));
            Ok(())
        });
    }
    let run = Daemon::start(command.env("STARPU_TRACE_BUFFER_SIZE", "1"));
    let tail = || scene.tails()[0].metadata().unwrap();
    run.wait_for_metric(EXECUTED, &[], 5.0);
    assert_eq!(tail().mode() & 0o777, 0o640);
    scene.open("more");
    run.wait_for_metric(EXECUTED, &[], 5005.0);
    assert!(tail().len() <= (1 << 20) + 8192);
    fs::set_permissions(&scene.traces()[0], std::os::unix::fs::PermissionsExt::from_mode(0o600))
        .unwrap();
    wait_until("the tail to follow the trace", || tail().mode() & 0o777 == 0o600);
}
