//! The job's parent. Its first thread starts the job, reports on it, and takes the front's orders.
//!
//! That thread leaves every disk and standard error to other threads, so it always answers.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::SystemTime;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getppid};

use super::assignment::Assignment;
use super::channel::{Channel, Order, Received, Report, let_go_of};
use super::front::InheritedSignals;
use super::observer::Observer;
use super::options::JobOptions;
use super::progress::FinishingProgress;
use super::trace_plan::{Obstacle, TracePlan};
use super::{job, launchers, notices};
use crate::copier::Environment;
use crate::daemon::Flags;
use crate::os::clock;
use crate::os::executor::within;
use crate::os::host;
use crate::os::timeouts;
use crate::pipeline::job_identity::{HYDRA_VARIABLE, JOB_ID_VARIABLE, Launch};
use crate::text;

const RUNNING_TICK_MILLISECONDS: u16 = 1000;
const FINISHING_TICK_MILLISECONDS: u16 = 5;

pub fn supervise(
    options: JobOptions,
    flags: Flags,
    front: Pid,
    signals: InheritedSignals,
    channel: &Channel,
) -> ! {
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    let inherited_files = inherited_descriptors();
    if getppid() == front {
        start_and_follow(options, flags, front, signals, channel);
    }
    crate::os::log::flush();
    // A thread that waits for a disk keeps our files open, however we exit.
    let_go_of(&inherited_files);
    channel.close();
    // SAFETY: It runs nothing more of ours, while other threads may hold any lock.
    unsafe { libc::_exit(0) }
}

fn start_and_follow(
    options: JobOptions,
    flags: Flags,
    front: Pid,
    signals: InheritedSignals,
    channel: &Channel,
) {
    let environment = Environment::own();
    let run_pid = front.as_raw() as u32;
    let now = clock::unix_now() as u64;
    let hydra = launchers::hydra_address();
    let variable =
        |name: &str| if name == HYDRA_VARIABLE { hydra.clone() } else { environment.text(name) };
    let launch = Launch::of_run(&variable, host::name(), run_pid, now);
    let plan = make_plan(&options, &flags, &launch);
    let began = SystemTime::now();
    let mut command = Command::new(&options.command[0]);
    command.args(&options.command[1..]);
    if let Some(plan) = &plan {
        command.envs(plan.variables.iter().cloned()).env(JOB_ID_VARIABLE, &launch.id);
        command.envs(hydra.map(|address| (HYDRA_VARIABLE, address)));
    }
    // SAFETY: The calls in it are async-signal-safe.
    unsafe { command.pre_exec(move || signals.restore()) };
    // The job is never reaped here. It passes to the front, and keeps its pid until then.
    let job = match command.spawn() {
        Ok(child) => Pid::from_raw(child.id() as i32),
        Err(error) => return report_failed_start(error, options.command, plan, channel),
    };
    channel.send(Report::Started { pid: job.as_raw() });
    let_go_of(&[libc::STDIN_FILENO, libc::STDOUT_FILENO]);
    // When memory runs out, the kernel should end us and not the job.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let observer = plan.and_then(|plan| {
        Observer::start(Assignment { options, plan, launch, run_pid, job, began }, flags)
    });
    follow(job, front, observer.as_ref(), channel);
}

fn make_plan(options: &JobOptions, flags: &Flags, launch: &Launch) -> Option<TracePlan> {
    let saves_outputs = options.saves_outputs(flags);
    let options = options.clone();
    let made = within(timeouts::TRACE_FOLDER, move || TracePlan::make(&options, saves_outputs));
    let (plan, notice) = match made.unwrap_or(Err(Obstacle::Stalled)) {
        Ok(plan) => {
            // All ranks would say the same.
            let is_told = !plan.notices.is_empty() && job::is_first_rank(launch);
            let notice = is_told.then(|| plan.notices.join(". Also, "));
            (Some(plan), notice)
        }
        // Every rank has the same command, and so comes to the same end.
        Err(obstacle @ Obstacle::LockedContainer) => {
            (None, Some(format!("{obstacle}; the job runs untraced")))
        }
        // The other ranks trace, and would wait for this one for ever if it did not.
        Err(obstacle) if launch.may_have_peers() => {
            let notice = format!("{obstacle}; this rank traces to /tmp");
            (Some(TracePlan::in_starpus_own_place()), Some(notice))
        }
        Err(obstacle) => (None, Some(format!("{obstacle}; the job runs untraced"))),
    };
    if let Some(notice) = notice {
        within(timeouts::RUN_MESSAGE, move || tracing::warn!("{}", text::printable(&notice)));
    }
    plan
}

fn report_failed_start(
    error: io::Error,
    words: Vec<OsString>,
    plan: Option<TracePlan>,
    channel: &Channel,
) {
    // As a shell has it.
    let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
    channel.send(Report::Ended { status: code << 8 });
    crate::os::log::print_error(&anyhow::Error::new(error).context(words[0].display().to_string()));
    if let Some(plan) = plan {
        plan.remove_prefix();
        plan.remove_folder_if_empty();
    }
}

/// Returns when the job has ended and the observer is done, or when the front leaves.
fn follow(job: Pid, front: Pid, observer: Option<&Observer>, channel: &Channel) {
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let Ok(children) = SignalFd::with_flags(&Signal::SIGCHLD.into(), flags) else { return };
    let mut has_ended = false;
    let mut is_stopped = false;
    let mut progress = FinishingProgress::default();
    loop {
        while let Ok(Some(_)) = children.read_signal() {}
        if !has_ended {
            stop_front_with_job(job, front, &mut is_stopped);
        }
        if !has_ended && let Some(status) = exit_status(job) {
            has_ended = true;
            channel.send(Report::Ended { status: status.into_raw() });
            if is_stopped {
                let _ = kill(front, Signal::SIGCONT);
            }
            observer.iter().for_each(|observer| observer.note_end(status));
        }
        match channel.receive() {
            Received::Message(Order::Look { signal }) => {
                observer.iter().for_each(|observer| observer.note_signal(signal));
                if !has_ended {
                    observer.iter().for_each(|observer| observer.copy_buffers());
                }
                channel.send(Report::Looked);
            }
            Received::Message(Order::Leave { is_late: true }) => return give_up(observer),
            Received::Message(Order::Leave { .. }) | Received::Closed => return,
            Received::Nothing => {}
        }
        if has_ended && observer.is_none_or(Observer::is_done) {
            return;
        }
        if has_ended && observer.is_some_and(|observer| observer.is_computing(&mut progress)) {
            channel.send(Report::Computing);
        }
        let sources = [children.as_fd(), channel.as_fd()];
        let tick = if has_ended { FINISHING_TICK_MILLISECONDS } else { RUNNING_TICK_MILLISECONDS };
        let _ = poll(&mut sources.map(|source| PollFd::new(source, PollFlags::POLLIN)), tick);
    }
}

/// A shell takes its terminal back only when the process that it started stops.
fn stop_front_with_job(job: Pid, front: Pid, is_stopped: &mut bool) {
    while let Some((how, signal)) = next_change(job, libc::WSTOPPED | libc::WCONTINUED) {
        if how == libc::CLD_TRAPPED {
            continue;
        }
        let stop = Signal::try_from(signal).ok().filter(|_| how == libc::CLD_STOPPED);
        *is_stopped = stop.is_some();
        let _ = kill(front, stop.unwrap_or(Signal::SIGCONT));
    }
}

fn exit_status(job: Pid) -> Option<ExitStatus> {
    let (how, status) = next_change(job, libc::WEXITED | libc::WNOWAIT)?;
    // Another thread of ours is taking its stack. The kernel tells of that whatever is asked for.
    if how == libc::CLD_TRAPPED {
        return None;
    }
    Some(ExitStatus::from_raw(if how == libc::CLD_EXITED { status << 8 } else { status }))
}

/// How the job has changed, and by which signal or with which code. `nix::waitid` would fail for a
/// job that a real-time signal has ended.
fn next_change(job: Pid, options: libc::c_int) -> Option<(libc::c_int, libc::c_int)> {
    // SAFETY: All zeros are a valid `siginfo_t`, and the call fills in the fields that are read.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, job.as_raw() as libc::id_t, &mut info, options | libc::WNOHANG);
        (info.si_pid() != 0).then(|| (info.si_code, info.si_status()))
    }
}

fn give_up(observer: Option<&Observer>) {
    let verdict = observer.and_then(Observer::unsaid_verdict).unwrap_or_default();
    within(timeouts::RUN_MESSAGE, move || {
        notices::say(&format!(
            "gave up on the outputs, because a disk is stalled or too slow; `fxtail summary` and \
             `fxtail convert` can make them from the traces\n{verdict}"
        ));
    });
}

/// The files that we were started with. Those that we open are all closed by an exec.
fn inherited_descriptors() -> Vec<RawFd> {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    // SAFETY: The call only reads a flag, and fails for a number that is not open.
    open.filter(|&descriptor| unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == 0).collect()
}
