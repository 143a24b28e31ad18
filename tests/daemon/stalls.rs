//! A mount that stops answering, as that of a dead NFS server does.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;

use support::scene::{EXECUTED, Scene};
use support::site::{Following, Site};
use support::trace::Trace;
use support::{Daemon, Process, clean_command, stdout_of, wait_until};

/// Only this thread, and the processes that it starts from now on, see its mounts.
fn have_own_mounts() {
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    let private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    mount(None::<&str>, "/", None::<&str>, private, None::<&str>).unwrap();
}

/// Covers a folder with a FUSE mount that nobody serves, until it is dropped.
struct DeadMount {
    folder: PathBuf,
    _device: File,
}

impl DeadMount {
    fn over(folder: &Path) -> DeadMount {
        fs::create_dir_all(folder).unwrap();
        let device = File::options().read(true).write(true).open("/dev/fuse").unwrap();
        let options = format!("fd={},rootmode=40000,user_id=0,group_id=0", device.as_raw_fd());
        mount(Some("dead"), folder, Some("fuse"), MsFlags::empty(), Some(&*options)).unwrap();
        DeadMount { folder: folder.into(), _device: device }
    }
}

impl Drop for DeadMount {
    fn drop(&mut self) {
        umount2(&self.folder, MntFlags::MNT_DETACH | MntFlags::UMOUNT_NOFOLLOW).unwrap();
    }
}

#[track_caller]
fn stops_cleanly(daemon: &mut Daemon) {
    let began = Instant::now();
    assert!(daemon.stop(Signal::SIGTERM).success());
    // systemd waits for 90 s.
    assert!(began.elapsed() < Duration::from_secs(30));
}

#[test]
#[ignore = "needs root"]
fn as_root_a_stalled_mount_stops_only_its_own_runs_and_they_say_so() {
    have_own_mounts();
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-opencl"));
    let sick = site.traces.join("sick");
    fs::create_dir(&sick).unwrap();
    let daemon = site.watch("watch.stale_after = '1h'");
    let begin = |pid: u32| trace.with_pid(pid).begin(&sick.join(pid.to_string()));
    let mut on_mount: Vec<_> = (1..=40).map(begin).collect();
    let mut healthy = trace.begin(&site.path);
    on_mount.iter_mut().chain([&mut healthy]).for_each(|writer| _ = writer.flush(60));
    let events = trace.events_until(trace.at(60));
    daemon.wait_for_metric("fxtail_events_total", &[], 41.0 * events as f64);

    let mount = DeadMount::over(&sick);
    daemon.reads(healthy.flush(80));
    let metrics = daemon.wait_for_metric("fxtail_trace_stalled", &[], 40.0);
    assert!(metrics.sum("fxtail_stalled_paths", &[]) > Some(0.0));
    daemon.wait_for_log("sick/1: stalled");
    for run in daemon.traces() {
        let is_healthy = trace.is(&run);
        assert_eq!(run["status"], if is_healthy { "running" } else { "stale" });
        assert_eq!(run["stalled"].to_string().contains("does not answer"), !is_healthy);
    }
    healthy.finish();
    daemon.ends(&trace, "finished");
    site.let_daemon_look(&daemon);

    drop(mount);
    on_mount.iter_mut().for_each(|writer| writer.finish());
    daemon.wait_for_metric("fxtail_runs", &[("status", "finished")], 42.0);
    daemon.ends(&on_mount[0].trace, "finished");
    daemon.wait_for_metric("fxtail_stalled_paths", &[], 0.0);
}

#[test]
#[ignore = "needs root"]
fn as_root_the_daemon_starts_serves_and_stops_with_every_other_mount_stalled() {
    have_own_mounts();
    let (site, trace) = (Site::new(), Trace::small());
    let (named, textfiles) = (site.beside("named"), site.beside("textfiles"));
    let folders = [&site.traces.join("a"), &named, &site.output, &textfiles];
    let _mounts = folders.map(|folder| DeadMount::over(folder));
    let mut command = site.command("");
    command.arg("--textfile").arg(&textfiles).arg(&named).arg(&site.traces);
    let mut daemon = Daemon::start(&mut command);
    wait_until("a hint", || daemon.hints().contains("named does not answer"));
    daemon.wait_for_log("output: stalled");

    trace.write(&site.path);
    let events = trace.events_until(trace.len());
    daemon.wait_for_trace("the figures", |run| run["events"] == events);
    assert_eq!(daemon.get("/healthz").status, 200);
    stops_cleanly(&mut daemon);
}

#[test]
fn a_log_that_takes_no_lines_holds_up_no_run() {
    use std::io::{BufRead, Write};
    let (site, trace) = (Site::new(), Trace::small());
    let (reader, mut writer) = std::io::pipe().unwrap();
    let room = nix::fcntl::fcntl(&writer, nix::fcntl::FcntlArg::F_SETPIPE_SZ(4096)).unwrap();
    let mut command = site.command("");
    command.arg(&site.traces).stderr(writer.try_clone().unwrap());
    let mut daemon = command.spawn().unwrap();
    let mut lines = std::io::BufReader::new(reader).lines().map(Result::unwrap);
    let serving = lines.find(|line| line.contains("serving on ")).unwrap();
    let url = format!("{}/api/v1/traces", serving.rsplit(' ').next().unwrap());
    lines.find(|line| line.contains("watching")).unwrap();
    let filler = std::thread::spawn(move || writer.write_all(&vec![b'\n'; room as usize]));

    for pid in 0..20 {
        trace.with_pid(4_000_000 + pid).write(&site.traces.join(format!("prof_file_user_{pid}")));
    }
    let all_finish = std::panic::catch_unwind(|| {
        support::wait_until("every run", || {
            let runs = support::get(&url).json()["traces"].take();
            runs.as_array().unwrap().iter().filter(|run| run["status"] == "finished").count() == 20
        })
    });
    let logged = all_finish
        .is_ok()
        .then(|| lines.by_ref().filter(|line| line.contains(": finished")).take(20).count());
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    drop((lines, filler));
    assert_eq!(logged, Some(20));
}

#[test]
#[ignore = "needs root and StarPU"]
fn as_root_a_library_on_a_stalled_mount_is_named_and_holds_up_no_other_process() {
    have_own_mounts();
    let scene = Scene::new();
    fs::create_dir(scene.path("sick")).unwrap();
    let mut compiler = clean_command("cc");
    stdout_of(
        compiler.args(["-shared", "-xc", "/dev/null", "-o"]).arg(scene.path("sick/empty.so")),
    );
    let mut sleeper = clean_command("sh");
    sleeper.args(["-c", "echo loaded; while :; do LD_PRELOAD= sleep 1; done"]);
    let sleeper = Process::spawn(sleeper.env("LD_PRELOAD", scene.path("sick/empty.so")));
    let job = Process::spawn(&mut scene.job_alone("init work=10 await=never"));
    wait_until("the library to load", || sleeper.stdout().contains("loaded"));

    let _mount = DeadMount::over(&scene.path("sick"));
    let mut watch = Daemon::command("watch");
    for pid in [sleeper.pid(), job.pid()] {
        watch.arg("--pid").arg(pid.to_string());
    }
    let daemon = Daemon::start(watch.arg("--no-paje").current_dir(scene.path("")));
    daemon.wait_for_metric(EXECUTED, &[], 10.0);
    daemon.wait_for_log("sick/empty.so does not answer");
}
