//! With `per_user`, each client sees only the jobs of the user that it runs as.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;

use serde_json::Value;

use crate::setup::*;
use crate::support::{Daemon, FXTAIL, Process, Recording, clean_command, stdout_of, wait_until};

const ADA: u32 = 61_001;
const BOB: u32 = 61_002;
const MONITOR: u32 = 61_003;
const STRANGER: u32 = 61_004;
const CONFIG: &str = "[server]\nper_user = true\nprivileged_users = ['61003', 'root']\n\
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
    stdout_of(clean_command("install").arg(FXTAIL).arg(setup.path("fxtail")));
    for (user, seen) in WHO_SEES_WHAT {
        for route in ["/api/v1/traces", "/metrics"] {
            let text = curl(user, &[&daemon.url(route)]);
            assert_eq!(named_in(&text, &recordings), seen, "{user} {route}");
        }
        let jobs: Value =
            serde_json::from_str(&curl(user, &[&daemon.url("/api/v1/jobs")])).unwrap();
        let count = seen.iter().filter(|&&seen| seen).count();
        assert_eq!(jobs["jobs"].as_array().unwrap().len(), count, "{user}");

        let mut top = clean_command(setup.path("fxtail"));
        let text =
            stdout_of(top.current_dir("/").uid(user).gid(user).arg("top").arg(daemon.url("")));
        assert_eq!(named_in(&text, &recordings), seen, "{user} /ws");
        assert_eq!(text.contains("follows none of yours"), user == STRANGER, "{text}");
    }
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
#[ignore = "needs curl and iproute2"]
fn as_root_a_client_beyond_loopback_sees_nothing() {
    // This thread and its children get a network of their own, with one more address in it.
    nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNET).unwrap();
    stdout_of(clean_command("ip").args(["link", "set", "lo", "up"]));
    stdout_of(clean_command("ip").args(["address", "add", "192.0.2.1/32", "dev", "lo"]));
    let (setup, recordings) = (Setup::new(CONFIG), two_users_traces());
    let mut command = setup.command("0.0.0.0:0");
    command.arg("--allow-unauthenticated").args(recordings.iter().map(|one| &one.traces[0]));
    let daemon = Daemon::start(&mut command);
    let ask =
        |host: &str| curl(0, &[&format!("http://{host}:{}/api/v1/traces", daemon.address.port())]);
    wait_until("both traces", || named_in(&ask("127.0.0.1"), &recordings) == [true, true]);
    let text = ask("192.0.2.1");
    assert!(named_in(&text, &recordings) == [false, false] && text.contains("cannot tell who"));
}

#[test]
fn an_unknown_privileged_user_stops_the_start() {
    let setup = Setup::new("[server]\nper_user = true\nprivileged_users = ['no such user']");
    assert!(setup.refusal("127.0.0.1:0").contains("\"no such user\", who is no user here"));
}
