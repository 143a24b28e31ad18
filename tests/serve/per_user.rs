//! By default, each client sees only the jobs of the user that it runs as.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;

use serde_json::Value;

use crate::setup::*;
use support::{Daemon, FXTAIL, Metrics, Process, Recording, clean_command, stdout_of, wait_until};

const ADA: u32 = 61_001;
const BOB: u32 = 61_002;
const MONITOR: u32 = 61_003;
const STRANGER: u32 = 61_004;
const CONFIG: &str = "[server]\nprivileged_users = ['61003', 'root']\n\
    socket_mode = '0666'";

/// A finished trace of Ada's, and one of Bob's.
fn two_users_traces() -> [Recording; 2] {
    [("1.4.7-odd-names", ADA), ("1.4.7-opencl", BOB)].map(|(name, owner)| {
        let recording = Recording::unpack(name);
        chown(&recording.traces[0], Some(owner), Some(owner)).unwrap();
        recording
    })
}

fn curl(user: u32, arguments: &[&str]) -> String {
    let mut command = clean_command("curl");
    stdout_of(command.current_dir("/").uid(user).gid(user).arg("--silent").args(arguments))
}

/// Which of the recordings the text gives away.
fn named_in(text: &str, recordings: &[Recording; 2]) -> [bool; 2] {
    recordings.each_ref().map(|one| text.contains(one.path().to_str().unwrap()))
}

const WHO_SEES_WHAT: [(u32, [bool; 2]); 5] = [
    (ADA, [true, false]),
    (BOB, [false, true]),
    (STRANGER, [false, false]),
    (MONITOR, [true, true]),
    (0, [true, true]),
];

#[test]
#[ignore = "needs curl"]
fn as_root_every_route_shows_a_loopback_client_its_own_jobs() {
    let (setup, recordings) = (Setup::new(CONFIG), two_users_traces());
    let daemon = setup.follow(&recordings.each_ref().map(|one| one.traces[0].clone()));
    // The other users cannot enter the folder that the tests were built in.
    set_mode(&setup.path(""), 0o755);
    stdout_of(clean_command("install").arg(*FXTAIL).arg(setup.path("fxtail")));
    for (user, seen) in WHO_SEES_WHAT {
        for route in ["/api/v1/traces", "/metrics"] {
            let text = curl(user, &[&daemon.url(route)]);
            assert_eq!(named_in(&text, &recordings), seen, "{user} {route}");
        }
        let jobs: Value =
            serde_json::from_str(&curl(user, &[&daemon.url("/api/v1/jobs")])).unwrap();
        let count = seen.iter().filter(|&&seen| seen).count();
        assert_eq!(jobs["jobs"].as_array().unwrap().len(), count, "{user}");
        assert_eq!(jobs["hidden_jobs"], 2 - count);
        let metrics = Metrics::parse(curl(user, &[&daemon.url("/metrics")]));
        assert_eq!(metrics.sum("fxtail_hidden_jobs", &[]), Some(2.0 - count as f64));

        let mut top = clean_command(setup.path("fxtail"));
        let text =
            stdout_of(top.current_dir("/").uid(user).gid(user).arg("top").arg(daemon.url("")));
        assert_eq!(named_in(&text, &recordings), seen, "{user} /ws");
        assert_eq!(text.contains("follows none of yours"), user == STRANGER, "{text}");
        assert_eq!(text.contains("hidden: each user"), count < 2, "{text}");
    }
    assert_eq!(daemon.logs().matches("jobs were hidden").count(), 1);
}

#[test]
#[ignore = "needs curl"]
fn as_root_a_unix_socket_tells_its_clients_apart_too() {
    let (setup, recordings) = (Setup::new(CONFIG), two_users_traces());
    set_mode(&setup.path(""), 0o755);
    let socket = setup.path("socket").to_str().unwrap().to_owned();
    let mut command = setup.command(&format!("unix:{socket}"));
    let daemon = Process::spawn(command.args(recordings.iter().map(|one| &one.traces[0])));
    daemon.wait_for_log("serving on");
    let seen_by = |user| {
        let text = curl(user, &["--unix-socket", &socket, "http://localhost/api/v1/traces"]);
        named_in(&text, &recordings)
    };
    wait_until("both traces", || seen_by(0) == [true, true]);
    for (user, seen) in WHO_SEES_WHAT {
        assert_eq!(seen_by(user), seen, "{user}");
    }
}

#[test]
#[ignore = "needs curl"]
fn as_root_a_setting_that_lets_clients_in_another_way_shows_them_every_job() {
    let recordings = two_users_traces();
    let bearer = format!("Authorization: Bearer {TOKEN}");
    for (setting, sees_all) in [
        ("token_file = 'token'", true),
        ("open_metrics = true", true),
        ("allow_unauthenticated = true", true),
        ("per_user = false", true),
        ("token_file = 'token'\nper_user = true", false),
        ("scrape_token_file = 'token'", false),
    ] {
        let setup = Setup::new(&format!("[server]\n{setting}"));
        let daemon = Daemon::start(
            setup.command("127.0.0.1:0").args(recordings.iter().map(|one| &one.traces[0])),
        );
        let seen_by = |user| {
            named_in(
                &curl(user, &["--header", &bearer, &daemon.url("/api/v1/traces")]),
                &recordings,
            )
        };
        wait_until("both traces", || seen_by(0) == [true, true]);
        assert_eq!(seen_by(ADA), [true, sees_all], "{setting}");
    }
}

#[test]
#[ignore = "needs curl"]
fn as_root_open_and_the_textfile_are_private_too() {
    let (setup, recordings) = (Setup::new(CONFIG), two_users_traces());
    set_mode(&setup.path(""), 0o755);
    let mut open = Daemon::command("open");
    open.arg("--config").arg(setup.path("config.toml")).arg("--textfile").arg(setup.path(""));
    let daemon = Daemon::start(open.args(recordings.iter().map(|one| &one.traces[0])));
    for (user, seen) in WHO_SEES_WHAT {
        assert_eq!(named_in(&curl(user, &[&daemon.url("/metrics")]), &recordings), seen, "{user}");
        let mut cat = clean_command("cat");
        let read = cat.current_dir("/").uid(user).gid(user).arg(setup.path("fxtail.prom")).output();
        assert_eq!(read.unwrap().status.success(), seen == [true, true], "{user}");
    }
}

#[test]
fn as_root_two_users_jobs_with_one_id_are_two() {
    let setup = Setup::new("");
    let recordings = [ADA, BOB].map(|owner| {
        let recording = Recording::unpack("1.4.7-mpi-cholesky");
        for trace in &recording.traces {
            chown(trace, Some(owner), Some(owner)).unwrap();
        }
        recording
    });
    let daemon = setup.follow(&[&recordings[0].traces[..], &recordings[1].traces[..2]].concat());
    let jobs = daemon.get("/api/v1/jobs").json()["jobs"].take();
    let mut seen: Vec<_> = jobs
        .as_array()
        .unwrap()
        .iter()
        .map(|job| (job["owner"].as_u64(), job["ranks_seen"].as_u64()))
        .collect();
    seen.sort();
    assert_eq!(seen, [(Some(ADA.into()), Some(4)), (Some(BOB.into()), Some(2))]);
    assert_eq!(jobs[0]["id"], jobs[1]["id"]);
    let metrics = daemon.metrics();
    let series = metrics.select("starpu_job_ranks_seen", &[]);
    assert!(series.len() == 2 && series[0].labels != series[1].labels, "{series:?}");
}

/// This thread and its children get a network of their own, with one more address in it.
fn enter_own_network() {
    nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNET).unwrap();
    stdout_of(clean_command("ip").args(["link", "set", "lo", "up"]));
    stdout_of(clean_command("ip").args(["address", "add", "192.0.2.1/32", "dev", "lo"]));
}

#[test]
#[ignore = "needs curl and iproute2"]
fn as_root_the_scrape_token_gives_another_machine_every_jobs_metrics_and_nothing_else() {
    enter_own_network();
    let (setup, recordings) =
        (Setup::new("[server]\nscrape_token_file = 'token'"), two_users_traces());
    let daemon =
        Daemon::start(setup.command("0.0.0.0:0").args(recordings.iter().map(|one| &one.traces[0])));
    assert!(daemon.address.ip().is_loopback(), "the link opens in a browser");
    let ask = |token: &str, route: &str| {
        let url = format!("http://192.0.2.1:{}{route}", daemon.address.port());
        curl(0, &["--include", "--header", &format!("Authorization:{token}"), &url])
    };
    let bearer = format!(" Bearer {TOKEN}");
    wait_until("both traces", || named_in(&ask(&bearer, "/metrics"), &recordings) == [true, true]);
    assert_eq!(named_in(&ask(&bearer, "/api/v1/traces"), &recordings), [false, false]);
    for wrong in ["", " Bearer 0123456789abcdef0123"] {
        assert!(ask(wrong, "/metrics").starts_with("HTTP/1.1 401"));
    }
    assert_eq!(named_in(&curl(ADA, &[&daemon.url("/metrics")]), &recordings), [true, false]);
}

#[test]
#[ignore = "needs curl and iproute2"]
fn as_root_a_client_beyond_loopback_sees_nothing() {
    enter_own_network();
    let (setup, recordings) = (Setup::new(CONFIG), two_users_traces());
    let mut command = setup.command("0.0.0.0:0");
    command
        .args(["--allow-unauthenticated", "--per-user"])
        .args(recordings.iter().map(|one| &one.traces[0]));
    let daemon = Daemon::start(&mut command);
    let ask =
        |host: &str| curl(0, &[&format!("http://{host}:{}/api/v1/traces", daemon.address.port())]);
    wait_until("both traces", || named_in(&ask("127.0.0.1"), &recordings) == [true, true]);
    let text = ask("192.0.2.1");
    assert!(named_in(&text, &recordings) == [false, false] && text.contains("cannot tell who"));
}

#[test]
fn an_unknown_privileged_user_is_named_and_left_out() {
    let daemon = Setup::new("[server]\nprivileged_users = ['no such user']").start();
    assert!(daemon.logs().contains("\"no such user\", who is no user here"));
}
