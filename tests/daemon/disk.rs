//! The limits on the output, and a disk that fills.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use serde_json::Value;

use support::site::{Following, Site, assert_holds, folder_of, paje_of};
use support::trace::Trace;
use support::{Daemon, clean_command, wait_until};

#[track_caller]
fn finishes_with_output(daemon: &Daemon, trace: &Trace, state: &str) -> Value {
    let run = daemon.wait_for_trace(state, |run| {
        run["status"] == "finished" && run["output"]["state"] == state
    });
    assert_eq!(run["events"], trace.events_until(trace.len()));
    run
}

/// The daemon's command, as the last arguments of another.
fn wrapped(wrapper: &[&str], site: &Site) -> Daemon {
    let inner = site.command("");
    let mut command = clean_command(wrapper[0]);
    command.args(&wrapper[1..]).arg(inner.get_program()).args(inner.get_args()).arg(&site.traces);
    Daemon::start(command.env("OUTPUT", &site.output))
}

#[test]
fn the_size_cap_ends_the_file_at_a_whole_line_and_a_higher_one_goes_on() {
    let (site, trace) = (Site::new(), Trace::small());
    let link = trace.paje().windows(4).position(|bytes| bytes == b"\n19\t").unwrap();
    let mut daemon = site.watch(&format!("output.max_size = {}", link + 5));
    trace.write(&site.path);
    let run = finishes_with_output(&daemon, &trace, "size_cap");
    let before_link = trace.paje()[..link].iter().rposition(|&byte| byte == b'\n').unwrap();
    assert_holds(&paje_of(&run), &trace.paje()[..=before_link]);
    daemon.wait_for_log("output.max_size");
    daemon.stop(Signal::SIGTERM);
    Daemon::start(site.command("").arg(&site.path)).ends(&trace, "finished");
}

#[test]
fn below_the_floor_the_figures_go_on() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("output.min_free = '1000 PB'");
    trace.write(&site.path);
    assert_holds(&paje_of(&finishes_with_output(&daemon, &trace, "disk_full")), b"");
    daemon.stop(Signal::SIGTERM);
    site.watch("").ends(&trace, "finished");
}

#[test]
fn with_paje_off_only_the_result_is_written_unless_that_is_off_too() {
    for keeps_results in [true, false] {
        let (site, trace) = (Site::new(), Trace::small());
        let mut command = site.command(&format!("output.results = {keeps_results}"));
        let mut daemon = Daemon::start(command.arg("--no-paje").arg(&site.traces));
        trace.write(&site.path);
        finishes_with_output(&daemon, &trace, "off");
        daemon.stop(Signal::SIGTERM);
        let folders = site.run_folders();
        assert_eq!(folders.len(), usize::from(keeps_results));
        for folder in folders {
            assert!(folder.join("summary.json").exists() && !folder.join("paje.trace").exists());
        }
    }
}

#[test]
fn a_write_that_fails_half_way_leaves_whole_lines_and_is_made_up_for() {
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-cholesky"));
    let daemon = wrapped(&["sh", "-c", "ulimit -S -f 1000 && exec \"$@\"", "sh"], &site);
    trace.write(&site.path);
    let written = fs::read(paje_of(&finishes_with_output(&daemon, &trace, "failed"))).unwrap();
    assert!(written.ends_with(b"\n") && trace.paje().starts_with(&written));
    let (_, most) =
        nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_FSIZE).unwrap();
    let (pid, limit) = (daemon.pid() as i32, libc::rlimit { rlim_cur: most, rlim_max: most });
    // SAFETY: the new limit outlives the call, and the old one is not asked for.
    assert_eq!(unsafe { libc::prlimit(pid, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut()) }, 0);
    daemon.ends(&trace, "finished");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_and_then_room_again_loses_nothing() {
    let (site, trace) = (Site::new(), Trace::recorded("1.4.7-cholesky"));
    fs::create_dir(&site.output).unwrap();
    let mount = "mount -t tmpfs -o size=8m tmpfs \"$OUTPUT\" && exec \"$@\"";
    let daemon =
        wrapped(&["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"], &site);
    let inside =
        |path: PathBuf| PathBuf::from(format!("/proc/{}/root{}", daemon.pid(), path.display()));
    let mut writer = trace.begin(&site.path);
    daemon.reads(writer.flush(30));
    let ballast = inside(site.output.join("ballast"));
    fs::write(&ballast, vec![0; 8 << 20]).unwrap_err();
    writer.finish();
    let run = finishes_with_output(&daemon, &trace, "disk_full");
    fs::remove_file(ballast).unwrap();
    finishes_with_output(&daemon, &trace, "complete");
    assert_holds(&inside(paje_of(&run)), trace.paje());
}

#[test]
fn retention_removes_only_what_fxtail_made_and_has_finished_with() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("");
    let [plain, annotated] = [1, 2].map(|pid| {
        trace.with_pid(pid).write(&site.traces.join(pid.to_string()));
        daemon.ends(&trace.with_pid(pid), "finished")
    });
    let mut writer = trace.begin(&site.path);
    let going_on = daemon.reads(writer.flush(50));
    daemon.stop(Signal::SIGTERM);
    let theirs =
        [site.output.join("mine/paje.trace"), folder_of(&annotated).join("prof_file_user_0")];
    fs::create_dir(site.output.join("mine")).unwrap();
    theirs.iter().for_each(|path| trace.write(path));

    let _daemon = site.watch("output.retention = '1ms'");
    wait_until("the removal", || !folder_of(&plain).exists() && !paje_of(&annotated).exists());
    assert!(theirs.iter().all(|path| path.exists()) && paje_of(&going_on).exists());
    assert_eq!(site.traces.read_dir().unwrap().count(), 3);
}
