//! Other people's files, and who may read what is made of them.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use nix::unistd::geteuid;

use support::site::{Following, Site, folder_of, paje_of};
use support::trace::Trace;
use support::{Daemon, FXTAIL, clean_command, wait_until};

const SOMEONE: u32 = 60_001;
const SOMEONE_ELSE: u32 = 60_002;

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn open_site() -> Site {
    let site = Site::new();
    chmod(&site.beside(""), 0o755);
    for folder in site.beside("").ancestors() {
        assert_eq!(mode(folder) & 0o011, 0o011, "{folder:?} is closed; choose another TMPDIR");
    }
    chmod(&site.traces, 0o755);
    site
}

#[test]
fn links_fifos_and_sockets_are_skipped() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("");
    fs::create_dir(site.beside("elsewhere")).unwrap();
    trace.write(&site.beside("elsewhere/trace"));
    symlink(site.beside("elsewhere/trace"), &site.path).unwrap();
    symlink(site.beside("elsewhere"), site.traces.join("folder")).unwrap();
    symlink("loop", site.traces.join("loop")).unwrap();
    symlink("/dev/zero", site.traces.join("fxtail-a-1-1.tail")).unwrap();
    nix::unistd::mkfifo(&site.traces.join("fifo"), Mode::S_IRWXU).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(site.traces.join("socket")).unwrap();
    site.let_daemon_look(&daemon);
    daemon.counts_refusals("not_regular", 6);
    assert_eq!(daemon.traces().len(), 1);
    // A link that the user names is the user's choice.
    Daemon::start(site.command("").arg(&site.path)).ends(&trace, "finished");
}

#[test]
fn odd_names_stay_text_and_lead_nowhere() {
    let (site, trace) = (Site::new(), Trace::small());
    let daemon = site.watch("");
    let mut bytes = trace.bytes();
    let host = bytes.windows(5).position(|name| name == b"node1").unwrap();
    bytes[host..][..5].copy_from_slice(b"/../\x1b");
    fs::write(site.traces.join(OsStr::from_bytes(b"-a\n\x1b[2J\"\\\xff")), bytes).unwrap();
    let run = daemon.ends(&trace, "finished");
    assert_eq!(folder_of(&run).parent().unwrap(), site.output);
    assert_eq!(
        daemon.metrics().sum("starpu_tasks_executed_total", &[]),
        run["tasks_executed"].as_f64()
    );
    assert!(!daemon.logs().contains('\x1b'));
}

#[test]
fn a_link_in_place_of_a_run_folder_is_not_written_through() {
    let (site, trace) = (Site::new(), Trace::small());
    let mut daemon = site.watch("");
    trace.write(&site.path);
    let run = daemon.ends(&trace, "finished");
    daemon.stop(Signal::SIGTERM);
    fs::remove_dir_all(folder_of(&run)).unwrap();
    fs::create_dir(site.beside("elsewhere")).unwrap();
    symlink(site.beside("elsewhere"), folder_of(&run)).unwrap();
    Daemon::start(site.command("").arg(&site.path)).ends(&trace, "finished");
    assert_eq!(site.beside("elsewhere").read_dir().unwrap().count(), 0);
}

#[test]
fn outputs_are_readable_by_no_more_people_than_the_trace() {
    let (site, trace) = (open_site(), Trace::small());
    let daemon = site.watch("");
    let cases = [
        (0o755, 0o644, 0o644),
        (0o755, 0o600, 0o600),
        (0o755, 0o660, 0o640),
        (0o700, 0o644, 0o600),
        (0o750, 0o644, 0o640),
        (0o755, 0o604, 0o600),
    ];
    for ((folder_mode, trace_mode, expected), pid) in cases.into_iter().zip(1..) {
        let path = site.traces.join(format!("{pid}/trace"));
        fs::create_dir(path.parent().unwrap()).unwrap();
        chmod(path.parent().unwrap(), folder_mode);
        let mut writer = trace.with_pid(pid).begin(&path);
        chmod(&path, trace_mode);
        let run = daemon.reads(writer.flush(50));
        assert_eq!(mode(&paje_of(&run)), expected, "{folder_mode:o} {trace_mode:o}");
        chmod(&path, 0o600);
        wait_until("privacy", || (mode(&paje_of(&run)), mode(folder_of(&run))) == (0o600, 0o700));
    }
}

#[test]
#[ignore = "needs root"]
fn as_root_the_owner_of_a_trace_can_read_its_outputs() {
    let (site, trace) = (open_site(), Trace::small());
    let daemon = site.watch("");
    chmod(&site.output, 0o755);
    let mut writer = trace.begin(&site.path);
    chown(&site.path, Some(SOMEONE), Some(SOMEONE)).unwrap();
    chmod(&site.path, 0o600);
    let run = daemon.reads(writer.flush(50));
    let may = |user, group, right| {
        let mut test = clean_command("test");
        test.arg(right).arg(paje_of(&run)).uid(user).gid(group).status().unwrap().success()
    };
    assert!(may(SOMEONE, SOMEONE, "-r") && !may(SOMEONE, SOMEONE, "-w"));
    assert!(!may(SOMEONE_ELSE, SOMEONE, "-r"));
    chmod(&site.path, 0o640);
    wait_until("the group's right", || may(SOMEONE_ELSE, SOMEONE, "-r"));
    assert!(!may(SOMEONE_ELSE, SOMEONE_ELSE, "-r"));
    chmod(&site.path, 0o644);
    wait_until("everybody's right", || may(SOMEONE_ELSE, SOMEONE_ELSE, "-r"));
}

#[test]
fn permissions_may_be_taken_and_given_back() {
    let (site, trace) = (open_site(), Trace::small());
    let mut command = site.command("");
    // Root reads everything, so its daemon runs as someone else, from a place that they can reach.
    if geteuid().is_root() {
        let (program, arguments) = (site.beside("fxtail"), command);
        assert!(clean_command("cp").arg(*FXTAIL).arg(&program).status().unwrap().success());
        fs::create_dir(&site.output).unwrap();
        chown(&site.output, Some(SOMEONE), None).unwrap();
        command = clean_command(program);
        command.args(arguments.get_args()).uid(SOMEONE).gid(SOMEONE);
    }
    let daemon = Daemon::start(command.arg(&site.traces));
    let mut writer = trace.begin(&site.path);
    chmod(&site.path, 0o200);
    chmod(&site.traces, 0o300);
    writer.flush(30);
    wait_until("a hint", || daemon.hints().contains("traces cannot be read: Permission denied"));
    chmod(&site.traces, 0o755);
    wait_until("a hint", || daemon.hints().contains("user_0: not followed: Permission denied"));
    chmod(&site.path, 0o644);
    daemon.reads(&writer);
    chmod(&site.traces, 0o000);
    daemon.reads(writer.flush(60));
    chmod(&site.traces, 0o755);
    writer.finish();
    daemon.ends(&trace, "finished");
    assert_eq!(site.run_folders().len(), 1);
}
