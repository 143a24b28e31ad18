//! `replay`, `demo`, and what `watch` tells systemd.

use std::fs;
use std::os::unix::net::UnixDatagram;

use nix::sys::signal::Signal;

use support::site::{Site, assert_holds, paje_of};
use support::trace::Trace;
use support::{
    DEADLINE, Daemon, Process, Recording, damaged, fxtail, recordings, stdout_of, wait_until,
};

#[test]
fn replay_writes_the_same_bytes() {
    let (site, whole) = (Site::new(), Trace::small().bytes());
    for bytes in
        [whole, damaged("killed-in-flush"), damaged("two-writers"), damaged("after-sigint")]
    {
        fs::write(site.beside("source"), &bytes).unwrap();
        for options in [&["--speed", "inf"][..], &["--speed", "1000", "--buffer", "64KiB"]] {
            stdout_of(
                fxtail().arg("replay").args(options).arg(site.beside("source")).arg(&site.path),
            );
            assert_holds(&site.path, &bytes);
        }
    }
}

#[test]
fn replay_makes_the_folders_of_its_target() {
    let (site, trace) = (Site::new(), Trace::small());
    trace.write(&site.path);
    for (target, written) in [("a/b/c", "a/b/c"), ("d/e/", "d/e/prof_file_user_0"), ("f", "f")] {
        let mut command = fxtail();
        command.args(["replay", "--speed", "inf"]).arg(&site.path).arg(target);
        stdout_of(command.current_dir(site.beside("")));
        assert_holds(&site.beside(written), &trace.bytes());
    }
}

#[test]
fn watch_says_what_to_do_with_a_compressed_trace() {
    let site = Site::new();
    let packed = recordings().join("1.4.7-opencl/prof_file_user_0.xz");
    let daemon = Daemon::start(site.command("").arg(packed));
    daemon.wait_for_log("not followed: it is compressed; unpack it, or use `fxtail replay`");
}

#[test]
fn watch_says_that_an_otf2_archive_cannot_be_followed() {
    let site = Site::new();
    let daemon = site.watch("");
    Trace::small().write(&site.beside("trace"));
    let mut convert = fxtail();
    convert.args(["convert", "--only", "otf2", "-i"]).arg(site.beside("trace"));
    stdout_of(convert.current_dir(&site.traces));
    daemon.wait_for_log("traces.otf2: not followed: an OTF2 archive cannot be followed");
}

#[test]
fn replay_keeps_the_pace_of_the_job() {
    let (site, job) = (Site::new(), Recording::unpack("1.4.7-simulated-gpus"));
    let daemon = site.watch("");
    // The job took a second and a half, so this takes 25 minutes.
    let _slow = Process::spawn(
        fxtail().args(["replay", "--speed", "0.001"]).arg(&job.traces[0]).arg(&site.traces),
    );
    let first = daemon.wait_for_trace("its start", |run| run["file"] == "prof_file_user_0");
    let later =
        daemon.wait_for_trace("progress", |run| run["events"].as_u64() > first["events"].as_u64());
    assert!(later["elapsed_seconds"].as_f64() < Some(1.0));
}

#[test]
fn replay_harms_no_file_when_it_is_given_a_wrong_one() {
    let (site, trace) = (Site::new(), Trace::small());
    trace.write(&site.path);
    fs::write(site.beside("text"), "this is no trace, whatever else it is").unwrap();
    for (source, cause) in
        [(site.path.clone(), "overwrite itself"), (site.beside("text"), "not an FxT trace")]
    {
        let output = fxtail().arg("replay").arg(source).arg(&site.path).output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause)
        );
        assert_holds(&site.path, &trace.bytes());
    }
}

#[test]
fn the_demo_is_a_live_job_and_leaves_nothing_behind() {
    let site = Site::new();
    let mut demo = Daemon::start(
        Daemon::command("demo").env("TMPDIR", &site.traces).current_dir(&site.traces),
    );
    let run = demo.wait_for_trace("tasks", |run| {
        run["tasks_executed"].as_u64() > Some(0) && run["live"] == true
    });
    demo.wait_for_trace("more tasks", |now| {
        now["tasks_executed"].as_u64() > run["tasks_executed"].as_u64()
    });
    assert_eq!(run["workers"]["cuda"], 3);
    wait_until("the Paje file", || paje_of(&run).metadata().unwrap().len() > 0);
    assert!(demo.stop(Signal::SIGINT).success());
    assert!(demo.stdout().contains("simulated"));
    assert_eq!(site.traces.read_dir().unwrap().count(), 0);
}

#[test]
fn systemd_hears_of_readiness_life_and_the_stop() {
    let site = Site::new();
    let socket = UnixDatagram::bind(site.beside("notify")).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    let hear = || {
        let mut message = [0; 64];
        let count = socket.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..count]).trim().to_owned()
    };
    // As systemd does, the shell gives its own pid, which the daemon then takes over.
    let inner = site.command("");
    let mut command = support::clean_command("sh");
    command
        .args(["-c", "WATCHDOG_PID=$$ exec \"$@\"", "sh"])
        .arg(inner.get_program())
        .args(inner.get_args());
    command.env("NOTIFY_SOCKET", site.beside("notify")).env("WATCHDOG_USEC", "2000000");
    let mut daemon = Daemon::start(command.arg(&site.traces));
    assert_eq!(hear(), "READY=1");
    assert_eq!([hear(), hear()], ["WATCHDOG=1"; 2]);
    daemon.signal(Signal::SIGTERM);
    while hear() != "STOPPING=1" {}
    assert!(daemon.wait().success());
}
