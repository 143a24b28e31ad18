//! `--push`: to a real Prometheus, and to receivers that misbehave.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use nix::sys::signal::Signal;
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::dashboard_rules::{files, list, panels, queries, read};
use crate::dashboards::{expand, needs_a_verdict};
use crate::setup::{Setup, TOKEN};
use crate::step::{Step, is_finished, wait_for_job};
use support::{
    Answer, Daemon, Metrics, Process, Prometheus, Receiver, Recording, starpu, wait_until,
};

const EXECUTED: &str = "starpu_tasks_executed_total";
const OK: Answer = Answer::Status(200);

/// `run` with these flags, around a command that puts a recording in its trace folder and exits with 7.
fn run_recording(setup: &Setup, recording: &Recording, flags: &[&str]) -> Process {
    let mut command = Daemon::command("run");
    command.current_dir(setup.path("")).env("TMPDIR", setup.path("")).args(flags);
    command.args(["--", "sh", "-c", "cp \"$0\" \"$STARPU_FXT_PREFIX\"; exit 7"]);
    let mut run = Process::spawn(command.arg(&recording.traces[0]));
    assert_eq!(run.wait().code(), Some(7), "{}", run.logs());
    run
}

fn tasks_in(recording: &Recording) -> Option<f64> {
    recording.expected()["traces"][0]["tasks_executed"].as_f64()
}

fn ending(metrics: &Metrics) -> Vec<&str> {
    let kinds = metrics.select("starpu_job_ending", &[]).into_iter().filter(|it| it.value == 1.0);
    kinds.map(|kind| kind.labels["kind"].as_str()).collect()
}

fn steered(folder: &Path, flags: &[&str], steps: &str) -> Command {
    let mut command = Daemon::command("run");
    starpu::environment(&mut command).current_dir(folder).env("TMPDIR", folder).args(flags);
    command.arg("--").arg(starpu::program("steered-job")).args(steps.split(' '));
    command
}

#[test]
#[ignore = "needs StarPU and Prometheus"]
fn prometheus_gets_a_short_jobs_totals_and_the_dashboards_tell_its_ending() {
    let (setup, prometheus) = (Setup::new(""), Prometheus::with_config("{}"));
    let mut run = Process::spawn(&mut steered(
        &setup.path(""),
        &["--push", &prometheus.url],
        "init work=123 shutdown",
    ));
    assert!(run.wait().success() && !run.logs().contains("WARN"), "{}", run.logs());

    for total in [
        EXECUTED,
        "starpu_job_tasks_executed_total",
        "starpu_task_duration_seconds_bucket{le='+Inf'}",
    ] {
        assert_eq!(prometheus.query(&format!("sum({total})"))[0].value, 123.0, "{total}");
    }
    assert_eq!(
        prometheus.query("starpu_job_info{job='fxtail-push'}")[0].labels["program"],
        "steered-job"
    );
    assert!(prometheus.query("fxtail_build_info").is_empty());
    let [cluster, _, job] = files().each_ref().map(read);
    for dashboard in [&cluster, &job] {
        let [starts, hangs, ends] = list(&dashboard["annotations"]["list"]) else { panic!() };
        let found = |annotation: &serde_json::Value| {
            prometheus.query(&expand(annotation["expr"].as_str().unwrap(), ".+"))
        };
        assert!(found(starts)[0].value < found(ends)[0].value && found(hangs).is_empty());
        assert_eq!(found(ends)[0].labels["kind"], "clean");
        let query = panels(dashboard).flat_map(queries).find(|query| needs_a_verdict(query));
        assert_eq!(prometheus.query(&expand(query.unwrap(), ".+"))[0].labels["kind"], "clean");
    }
}

#[test]
#[ignore = "needs StarPU"]
fn a_job_that_is_cancelled_or_hangs_ends_as_that_and_keeps_no_figure_of_a_running_one() {
    let setup =
        Setup::new("[diagnoses]\nstuck_after = '1s'\nstalled_after = '1s'\nworking_after = '1s'");
    for (flags, steps, kind) in [
        (&[][..], "init work=40 await=never", "cancelled"),
        (
            &["--config", "config.toml", "--end-after-hang", "1s"],
            "init work=40 block=never",
            "hung",
        ),
    ] {
        let receiver = Receiver::start(OK, None);
        let flags = [flags, &["--push", &receiver.url()]].concat().join(" ");
        let mut run =
            Daemon::start(&mut steered(&setup.path(""), &Vec::from_iter(flags.split(' ')), steps));
        if kind == "cancelled" {
            run.wait_for_metric(EXECUTED, &[], 40.0);
            wait_until("a push", || {
                receiver.latest().sum("fxtail_run_memory_bytes", &[]).is_some()
            });
            run.signal(Signal::SIGTERM);
        }
        run.wait();
        let last = receiver.latest();
        assert_eq!(
            (ending(&last), last.sum(EXECUTED, &[])),
            (vec![kind], Some(40.0)),
            "{}",
            run.logs()
        );
        assert_eq!(last.sum("starpu_job_severity", &[("severity", "aborted")]), Some(1.0));
        assert_eq!(last.sum("fxtail_run_memory_bytes", &[]), None);
    }
}

#[test]
fn the_last_rank_to_end_pushes_the_totals_although_rank_0_has_left() {
    let receiver = Receiver::start(OK, None);
    let step = Step { flags: vec!["--push".into(), receiver.url()], ..Step::new() };
    let (mut first, mut others) = step.start(["inf"; 4]);
    wait_for_job(&first, "every rank's end", is_finished);
    step.end(0, 0);
    assert!(first.wait().success() && ending(&receiver.latest()).is_empty());
    for (rank, run) in (1..).zip(&mut others) {
        step.end(rank, if rank == 3 { 5 } else { 0 });
        run.wait();
    }
    let last = receiver.latest();
    assert_eq!(last.sum(EXECUTED, &[("instance", "7.0")]), Some(step.tasks() as f64));
    assert_eq!(
        (ending(&last), last.sum("starpu_job_culprit_rank", &[])),
        (vec!["failed"], Some(3.0))
    );
    assert_eq!(last.select("starpu_run_info", &[]).len(), 4);
}

#[test]
fn a_service_pushes_what_it_serves_and_sends_again_what_was_not_taken() {
    let (receiver, recording) =
        (Receiver::start(Answer::Status(503), None), Recording::unpack("1.4.7-odd-names"));
    let setup = Setup::new(&format!("[metrics]\npush = '{}'", receiver.url()));
    let mut daemon = setup.follow(&recording.traces);
    for status in [503, 429] {
        receiver.answer(Answer::Status(status));
        wait_until("a refusal", || {
            receiver.requests().iter().any(|it| it.answer == Answer::Status(status))
        });
    }
    receiver.answer(OK);
    wait_until("the totals", || receiver.latest().sum(EXECUTED, &[]) == tasks_in(&recording));
    let requests = receiver.requests();
    let taken = requests.iter().find(|request| request.answer == OK).unwrap();
    assert!(taken.body == requests[0].body, "the first request is not lost");
    for line in [
        "POST /api/v1/write ",
        "content-encoding: snappy",
        "x-prometheus-remote-write-version: 0.1.0",
    ] {
        assert!(taken.head.contains(line), "{}", taken.head);
    }

    let scraped = daemon.metrics();
    assert!(daemon.stop(Signal::SIGTERM).success() && !daemon.logs().contains("cannot push"));
    let pushed = receiver.latest();
    for sample in scraped.samples.iter().filter(|it| !it.name.starts_with("fxtail_")) {
        let labels = sample.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let labels: Vec<_> = labels.filter(|(_, value)| !value.is_empty()).collect();
        assert_eq!(pushed.sum(&sample.name, &labels), Some(sample.value), "{sample:?}");
    }
    assert_eq!(pushed.sum("fxtail_push_dropped_samples_total", &[]), Some(0.0));
}

#[test]
fn a_receiver_that_refuses_is_not_asked_twice_and_the_log_says_so_once() {
    let receiver = Receiver::start(Answer::Status(400), None);
    let setup = Setup::new(&format!(
        "[metrics]\npush = '{}?key=secret'\npush_interval = '100ms'",
        receiver.url()
    ));
    let mut daemon = setup.start();
    wait_until("several pushes", || receiver.requests().len() > 3);
    assert!(daemon.metrics().sum("fxtail_push_dropped_samples_total", &[]) > Some(0.0));
    assert!(daemon.stop(Signal::SIGTERM).success());
    assert!(receiver.requests().windows(2).all(|pair| pair[0].body != pair[1].body));
    let logs = daemon.logs();
    assert_eq!(logs.matches("400 Bad Request (\\u{1b}[2Jwhy); dropped").count(), 1, "{logs}");
    assert!(!logs.contains("secret"), "{logs}");
}

#[test]
fn a_receiver_that_is_down_or_silent_costs_the_job_only_a_line() {
    let (setup, recording) = (Setup::new(""), Recording::unpack("1.4.7-odd-names"));
    // Bound and not listening, so that the port refuses and stays ours.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let down = format!("http://{}", closed.local_addr().unwrap());
    for (url, cause) in
        [(down, "refused"), (Receiver::start(Answer::Never, None).url(), "too slowly")]
    {
        let logs = run_recording(&setup, &recording, &["--push", &url]).logs();
        let told: Vec<_> = logs.lines().filter(|line| line.contains("cannot push")).collect();
        assert!(
            told.len() == 1 && told[0].contains(cause) && told[0].ends_with("with the last state"),
            "{logs}"
        );
        assert!(logs.contains("report: open"), "{logs}");
    }
}

#[test]
fn https_needs_a_trusted_certificate_and_carries_a_secret_from_a_file() {
    let (setup, recording) = (Setup::new(""), Recording::unpack("1.4.7-odd-names"));
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    setup.write("cert", &identity.cert.pem());
    setup.write("password", "\u{feff}pass word\r\n");
    #[allow(deprecated, reason = "the provider that the server uses")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = rustls::ServerConfig::builder_with_provider(provider.into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let tls = tls.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap();
    let receiver = Receiver::start(OK, Some(Arc::new(tls)));
    let push = |user: &str, flags: &str| {
        let flags = format!("--push https://{user}localhost:{} {flags}", receiver.address.port());
        run_recording(&setup, &recording, &Vec::from_iter(flags.split(' '))).logs()
    };

    assert!(push("", "--push-token-file token").contains("cannot push"));
    assert!(
        push("", "--push-ca-file cert --push-token-file missing").contains("cannot use missing")
    );
    assert!(receiver.requests().is_empty());
    let bearer = format!("Bearer {TOKEN}");
    for (user, flags, header) in [
        ("", "--push-token-file token", &*bearer),
        ("ada@", "--push-password-file password", "Basic YWRhOnBhc3Mgd29yZA=="),
    ] {
        assert!(!push(user, &format!("--push-ca-file cert {flags}")).contains("cannot push"));
        let head = receiver.requests().pop().unwrap().head;
        assert!(head.contains(&format!("authorization: {header}\r\n")), "{head}");
    }
    assert_eq!(receiver.latest().sum(EXECUTED, &[]), tasks_in(&recording).map(|tasks| 2.0 * tasks));
}

#[test]
fn a_service_does_not_start_with_a_secret_that_it_cannot_read() {
    let setup = Setup::new("[metrics]\npush = 'http://127.0.0.1:9'\npush_token_file = 'missing'");
    assert!(setup.refusal("127.0.0.1:0").contains("cannot use missing"));
}
