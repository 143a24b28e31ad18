//! What `run` hands to a unit's service, and what the service makes of a sender that is no `run`.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::setup::{Setup, wait_for_refusals};
use crate::step::{Step, is_finished, kill_with_its_program, wait_for_job};
use support::{DEADLINE, Daemon, Recording, fxtail, wait_until};

const EXECUTED: &str = "starpu_tasks_executed_total";

/// The user unit's service, for the `run`s whose runtime folder this is.
fn service(setup: &Setup, runtime: &Path, watched: &[&Path]) -> Daemon {
    std::fs::create_dir_all(runtime.join("fxtail")).unwrap();
    let mut command = setup.command("127.0.0.1:0");
    let daemon = Daemon::start(
        command.args(["--unit", "user"]).args(watched).env("XDG_RUNTIME_DIR", runtime),
    );
    daemon.wait_for_log("watching");
    daemon
}

#[track_caller]
fn assert_has_timeline(service: &Daemon, trace: &Value) {
    let mut socket = service.websocket();
    let view = json!({"type": "view", "trace": trace, "span_seconds": 100, "columns": 50});
    socket.0.send(view.to_string().into()).unwrap();
    socket.wait_for("the timeline", |message| {
        message["legend"]["names"].to_string().contains("gemm")
    });
}

#[test]
fn a_service_that_starts_late_and_sees_no_trace_shows_the_job_and_how_it_ended() {
    let (setup, step) = (Setup::new(""), Step::new());
    let (mut first, mut others) = step.start(["inf"; 4]);
    let service = service(&setup, step.folder.path(), &[]);
    let job = wait_for_job(&service, "every rank", is_finished);
    assert_has_timeline(&service, &job["rank_figures"][3]["trace"]);
    assert_eq!(service.metrics().sum("starpu_job_ending", &[]), None);

    (0..4).for_each(|rank| step.end(rank, 0));
    assert!(first.wait().success() && others.iter_mut().all(|run| run.wait().success()));
    let metrics = service.wait_for_metric("starpu_job_ending", &[("kind", "clean")], 1.0);
    assert_eq!(metrics.sum(EXECUTED, &[]), Some(step.tasks() as f64));
    service.wait_for_log(": clean (user user, job 7.0)");
    assert_eq!(service.logs().matches("hands over the figures of").count(), 1);
}

#[test]
fn rank_0s_service_has_the_facts_of_ranks_that_are_on_other_nodes() {
    let (setup, step) = (Setup::new(""), Step::new());
    let service = service(&setup, &setup.path("run"), &[]);
    let _others = [1, 2, 3].map(|rank| support::Process::spawn(&mut step.command(rank, "inf")));
    let mut first = step.command(0, "inf");
    let mut first = Daemon::start(
        first.env("XDG_RUNTIME_DIR", setup.path("run")).env("SLURM_JOB_END_TIME", "4000000000"),
    );
    let metrics =
        service.wait_for_metric("starpu_job_tasks_executed_total", &[], step.tasks() as f64);
    assert_eq!(metrics.sum("starpu_job_ranks_seen", &[]), Some(4.0));
    assert_eq!(metrics.select("starpu_run_info", &[]).len(), 1);
    service.wait_for_metric("starpu_job_time_limit_timestamp_seconds", &[], 4e9);

    // Without its `run`, nothing is known of the whole job any more, but for a rank that has ended.
    service.wait_for_trace("rank 0's end", |run| run["status"] == "finished");
    kill_with_its_program(&mut first);
    service.wait_for_metric("starpu_job_ranks_seen", &[], 1.0);
}

#[test]
fn a_run_that_the_service_follows_too_counts_once_and_gets_no_second_paje_file() {
    let (setup, step) = (Setup::new(""), Step::new());
    let service = service(&setup, step.folder.path(), &[step.folder.path()]);
    let (mut first, mut others) = step.start(["inf"; 4]);
    wait_for_job(&first, "every rank", is_finished);
    wait_until("the service's own results", || {
        service.logs().matches(": finished, after").count() == 4
    });
    (0..4).for_each(|rank| step.end(rank, 0));
    assert!(first.wait().success() && others.iter_mut().all(|run| run.wait().success()));

    let metrics = service.wait_for_metric("starpu_job_ending", &[("kind", "clean")], 1.0);
    assert_eq!(metrics.sum(EXECUTED, &[]), Some(step.tasks() as f64));
    let jobs = service.get("/api/v1/jobs").json();
    assert_eq!(jobs["jobs"].as_array().unwrap().len(), 1, "{jobs}");
    assert_has_timeline(&service, &jobs["jobs"][0]["traces"][0]);
    let folders = setup.path("output").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|path| path.join("summary.json").exists()).collect();
    assert!(folders.len() == 4 && folders.iter().all(|it| !it.join("paje.trace").exists()));
}

#[test]
fn a_service_that_is_stopped_holds_up_no_job() {
    let (setup, step) = (Setup::new(""), Step::new());
    let service = service(&setup, step.folder.path(), &[]);
    service.signal(Signal::SIGSTOP);
    let (mut first, mut others) = step.start(["inf"; 4]);
    wait_for_job(&first, "every rank", is_finished);
    (0..4).for_each(|rank| step.end(rank, 0));
    assert!(first.wait().success() && others.iter_mut().all(|run| run.wait().success()));
    service.signal(Signal::SIGCONT);
}

#[test]
fn doctor_asks_the_service_and_is_content_with_its_port() {
    let setup = Setup::new("");
    let service = service(&setup, &setup.path(""), &[&setup.path("")]);
    let mut doctor = fxtail();
    doctor.current_dir(setup.path("")).env("XDG_RUNTIME_DIR", setup.path(""));
    let report =
        support::stdout_of(doctor.args(["doctor", "--listen", &service.address.to_string()]));
    for text in
        [&format!("serves on {}", service.url("")), "your user service: can write", "ok    server"]
    {
        assert!(report.contains(text), "{report}");
    }
}

/// Speaks the protocol, with entries of its own making.
struct Sender(UnixStream);

impl Sender {
    fn new(setup: &Setup, version: u32) -> Sender {
        let mut sender = Sender(UnixStream::connect(setup.path("fxtail/jobs.sock")).unwrap());
        sender.0.set_read_timeout(Some(DEADLINE)).unwrap();
        sender.send(&json!({"run": {"version": version}}));
        sender
    }

    /// The service may have closed the connection.
    fn send(&mut self, message: &Value) {
        let text = message.to_string();
        let _ = self.0.write_all(&[&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat());
    }

    fn hand_over(&mut self, entry: &Value) {
        let changed = json!([{"outline": {}, "has_entry": true}]);
        self.send(&json!({"report": {"time": 0, "period_seconds": 1, "changed": changed, "withdrawn": []}}));
        self.send(entry);
    }

    fn wait_for_closing(&mut self) {
        let outcome = self.0.read(&mut [0]);
        assert!(
            outcome
                .as_ref()
                .map_or_else(|it| it.kind() == std::io::ErrorKind::ConnectionReset, |&it| it == 0)
        );
    }
}

/// The entry of a real rank, as if it were running.
fn real_entry() -> Value {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let mut entry =
        Setup::new("").follow(&recording.traces[..1]).websocket().receive().unwrap()["traces"][0]
            .take();
    entry["status"] = "running".into();
    entry
}

fn with(entry: &Value, changes: Value) -> Value {
    let mut entry = entry.clone();
    entry.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    entry
}

#[test]
fn the_owner_comes_from_the_socket_and_what_passes_a_limit_is_refused() {
    let (setup, entry) = (Setup::new("[limits]\ntraces_per_user = 3"), real_entry());
    let service = service(&setup, &setup.path(""), &[]);
    let mut sender = Sender::new(&setup, 1);
    for number in 0..4 {
        sender.hand_over(&with(&entry, json!({"id": format!("d-{number}"), "owner": 61_001})));
    }
    wait_for_refusals(&service, "handover", 1);
    let owners: Vec<_> = service.traces().iter().map(|run| run["owner"].clone()).collect();
    assert_eq!(owners, vec![json!(nix::unistd::geteuid().as_raw()); 3]);
    drop(sender);
    service.wait_for_metric("fxtail_runs", &[("status", "stale")], 3.0);

    let twice = json!([entry["kinds"][0], entry["kinds"][0]]);
    let account = &entry["account"]["kinds"][0];
    let forged = json!({"answer": {"question": 0, "messages": [r#"{"type": "update"}"#]}});
    for changes in [
        json!({"job": "j".repeat(600)}),
        json!({"kinds": twice}),
        json!({"account": with(&entry["account"], json!({"kinds": [account, account]}))}),
        json!({"x": vec![json!([]); 50_000]}),
        json!({"status": 1}),
    ] {
        let mut sender = Sender::new(&setup, 1);
        sender.hand_over(&with(&entry, changes));
        sender.wait_for_closing();
    }
    let mut sender = Sender::new(&setup, 1);
    sender.send(&forged);
    sender.wait_for_closing();
    Sender::new(&setup, 2).wait_for_closing();
    wait_for_refusals(&service, "handover", 8);
    assert_eq!(service.traces().len(), 3);
}

/// Gives some numbers an extreme value, and empties some lists.
fn spoil(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        Value::Number(number) if random.u8(..6) == 0 => {
            *value = match number.as_u64() {
                Some(_) => json!([0, 1, u32::MAX][random.usize(..3)]),
                None => json!([0.0, -1.0, 1e308, -1e308, 5e-324][random.usize(..5)]),
            }
        }
        Value::Array(items)
            if items.first().is_some_and(Value::is_object) && random.u8(..8) == 0 =>
        {
            items.clear()
        }
        Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, random)),
        Value::Object(keys) => keys.values_mut().for_each(|item| spoil(item, random)),
        _ => {}
    }
}

#[test]
fn no_figures_in_the_ranks_of_a_job_keep_the_service_from_answering() {
    let (setup, entry) = (Setup::new(""), real_entry());
    let service = service(&setup, &setup.path(""), &[]);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..40 {
        let mut senders = Vec::new();
        for rank in 0..4 {
            let status = ["running", "running", "finished", "aborted"][random.usize(..4)];
            let mut entry =
                with(&entry, json!({"id": format!("d-{rank}"), "rank": rank, "status": status}));
            spoil(&mut entry, &mut random);
            entry["program"] = format!("round {round}").into();
            senders.push(Sender::new(&setup, 1));
            senders[rank].hand_over(&entry);
        }
        wait_until("the round", || {
            let metrics = service.metrics();
            let taken = service
                .traces()
                .iter()
                .filter(|run| run["program"] == format!("round {round}"))
                .count();
            assert_eq!(metrics.sum("fxtail_refusals_total", &[("reason", "handover")]), Some(0.0));
            taken == 4
        });
        assert_eq!(
            (service.get("/api/v1/jobs").status, service.get("/metrics").status),
            (200, 200),
            "round {round}"
        );
    }
    assert!(!service.logs().contains("panicked"), "{}", service.logs());
}
