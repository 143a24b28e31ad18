//! The process that stands in for the job: its signals and its exit status pass through.
//!
//! It never touches a file and prints nothing, so nothing can keep it from ending.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::bail;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{Pid, getpgid, getpgrp, getpid, getsid};

use super::channel::{Channel, Order, Received, Report, let_go_of};
use super::group_signals::GroupSignals;
use crate::os::process::Process;
use crate::os::timeouts;

/// What users and batch systems send to a job.
const FORWARDED: [Signal; 9] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGXCPU,
    Signal::SIGURG,
];
/// Those among them that ask for the end.
pub const ENDING: [Signal; 4] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
/// A batch system signals the processes of a step one after the other.
const SIGNAL_SPREAD: Duration = Duration::from_millis(30);
/// Signals that come within this time of each other are one request.
const SAME_REQUEST: Duration = Duration::from_millis(250);

/// The signals that both processes of `run` block, so that they can be read.
pub struct HeldSignals {
    received: SignalFd,
    pub inherited: InheritedSignals,
}

/// What the job would have had without us.
#[derive(Clone, Copy)]
pub struct InheritedSignals {
    mask: SigSet,
    child_action: SigHandler,
}

impl HeldSignals {
    pub fn hold() -> io::Result<HeldSignals> {
        // With SIGXFSZ among them, a file size limit gives an error and does not end us.
        let held =
            SigSet::from_iter(FORWARDED) | Signal::SIGCHLD | Signal::SIGCONT | Signal::SIGXFSZ;
        let received = SignalFd::with_flags(&held, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        let mask = held.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: No handler is installed. If SIGCHLD stayed ignored, the exit status would be lost.
        let child_action = unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        Ok(HeldSignals { received, inherited: InheritedSignals { mask, child_action } })
    }
}

impl InheritedSignals {
    /// It may be called between a fork and an exec.
    pub fn restore(&self) -> io::Result<()> {
        // SAFETY: An inherited action is no function.
        unsafe { signal::signal(Signal::SIGCHLD, self.child_action) }?;
        Ok(self.mask.thread_set_mask()?)
    }
}

pub struct Front {
    signals: SignalFd,
    /// `None` once the supervisor has left.
    channel: Option<Channel>,
    /// `None` once it has been reaped.
    supervisor: Option<Pid>,
    job: Option<Pid>,
    status: Option<ExitStatus>,
    is_looking: bool,
    /// When we were last asked to end.
    asked_to_end: Option<Instant>,
    /// When the supervisor last reported that it computes.
    computing: Option<Instant>,
}

impl Front {
    pub fn stand_in(
        signals: HeldSignals,
        channel: Channel,
        supervisor: Pid,
    ) -> anyhow::Result<ExitCode> {
        let mut front = Front {
            signals: signals.received,
            channel: Some(channel),
            supervisor: Some(supervisor),
            job: None,
            status: None,
            is_looking: false,
            asked_to_end: None,
            computing: None,
        };
        let_go_of(&[libc::STDIN_FILENO, libc::STDOUT_FILENO]);
        front.await_reports(Duration::MAX, |front| front.job.is_some() || front.status.is_some());
        if let Some(job) = front.job {
            front.pass_signals_until_end(job);
        }
        let Some(status) = front.status else { bail!("the process that starts the job has died") };
        front.await_outputs();
        Ok(end_as(status))
    }

    fn pass_signals_until_end(&mut self, job: Pid) {
        let mut group = GroupSignals::start();
        while self.status.is_none() {
            self.await_news(Duration::MAX);
            while self.status.is_none()
                && let Some((signal, info)) = self.next_signal()
            {
                if signal == Signal::SIGCONT {
                    self.continue_job(job, &info);
                    continue;
                }
                if signal != Signal::SIGURG {
                    self.have_buffers_copied(signal);
                }
                let is_for_the_job = is_for_the_job(job, signal, &info, &mut group);
                if ENDING.contains(&signal) {
                    self.asked_to_end = Some(Instant::now());
                }
                self.reap();
                if is_for_the_job && self.status.is_none() {
                    let _ = signal::kill(job, signal);
                }
            }
            self.reap();
        }
    }

    /// We stop when the job does, so whoever continues us means the job.
    fn continue_job(&self, job: Pid, info: &siginfo) {
        let is_from_supervisor = self.supervisor == Some(Pid::from_raw(info.ssi_pid as i32));
        let is_stopped = || Process::find(job.as_raw() as u32).is_some_and(|job| job.stopped);
        if !is_from_supervisor && is_stopped() {
            let _ = signal::kill(job, Signal::SIGCONT);
        }
    }

    fn have_buffers_copied(&mut self, signal: Signal) {
        self.order(Order::Look { signal: signal as i32 });
        self.is_looking = true;
        self.await_reports(timeouts::LOOK_BEFORE_SIGNAL, |front| !front.is_looking);
    }

    /// Waits for the Paje files and the verdict, for as long as the user can be expected to.
    fn await_outputs(&mut self) {
        let ended = Instant::now();
        let mut signalled: Option<Instant> = None;
        while self.channel.is_some() {
            let deadline = match signalled {
                Some(at) => at + timeouts::RUN_FINISH_AFTER_SIGNAL,
                None => (ended + timeouts::RUN_FINISH)
                    .max(self.computing.unwrap_or(ended) + timeouts::RUN_PROGRESS),
            };
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { break };
            self.await_news(left);
            let Some((signal, _)) = self.next_signal() else { continue };
            if !ENDING.contains(&signal) {
                continue;
            }
            match self.asked_to_end {
                Some(at) if at.elapsed() < SAME_REQUEST => {}
                Some(_) => break,
                // The job has died of this same request, a moment before it reached us.
                None if ended.elapsed() < SAME_REQUEST => {
                    self.order(Order::Look { signal: signal as i32 });
                    self.asked_to_end = Some(Instant::now());
                }
                None => {
                    signalled = Some(Instant::now());
                    self.asked_to_end = signalled;
                }
            }
        }
        self.order(Order::Leave { is_late: ended.elapsed() >= timeouts::RUN_FINISH });
        let leaving = Instant::now();
        // Reaping both adds their processor time to ours, as `time` and Slurm expect.
        while self.supervisor.is_some() && leaving.elapsed() < timeouts::SUPERVISOR_EXIT {
            while self.next_signal().is_some() {}
            self.reap();
            if self.supervisor.is_some() {
                self.await_news(timeouts::SUPERVISOR_EXIT.saturating_sub(leaving.elapsed()));
            }
        }
    }

    fn order(&self, order: Order) {
        self.channel.iter().for_each(|channel| channel.send(&order));
    }

    /// Leaves signals pending meanwhile.
    fn await_reports(&mut self, patience: Duration, is_enough: impl Fn(&Front) -> bool) {
        let began = Instant::now();
        while let Some(channel) = self.channel.as_ref().filter(|_| !is_enough(self))
            && let Some(left) = patience.checked_sub(began.elapsed())
        {
            let _ = poll(&mut [PollFd::new(channel.as_fd(), PollFlags::POLLIN)], timeout(left));
            self.read_reports();
        }
    }

    /// Returns at a signal or a report.
    fn await_news(&mut self, patience: Duration) {
        let sources = [Some(self.signals.as_fd()), self.channel.as_ref().map(AsFd::as_fd)];
        let sources = sources.into_iter().flatten().map(|it| PollFd::new(it, PollFlags::POLLIN));
        let _ = poll(&mut sources.collect::<Vec<_>>(), timeout(patience));
        self.read_reports();
    }

    fn read_reports(&mut self) {
        while let Some(channel) = &self.channel {
            match channel.receive() {
                Received::Message(Report::Started { pid }) => self.job = Some(Pid::from_raw(pid)),
                Received::Message(Report::Looked) => self.is_looking = false,
                Received::Message(Report::Ended { status }) => {
                    self.status = Some(ExitStatus::from_raw(status));
                }
                Received::Message(Report::Computing) => self.computing = Some(Instant::now()),
                Received::Closed => self.channel = None,
                Received::Nothing => break,
            }
        }
    }

    fn next_signal(&self) -> Option<(Signal, siginfo)> {
        std::iter::from_fn(|| self.signals.read_signal().ok()?).find_map(|info| {
            let signal = Signal::try_from(info.ssi_signo as i32).ok()?;
            (signal == Signal::SIGCONT || FORWARDED.contains(&signal)).then_some((signal, info))
        })
    }

    /// The job's orphans become our children, and so does the job once the supervisor is gone.
    fn reap(&mut self) {
        let mut status = 0;
        // SAFETY: The call writes only the status. nix's own fails on a real-time signal.
        while let pid @ 1.. = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            let pid = Some(Pid::from_raw(pid));
            if pid == self.job {
                self.status = Some(ExitStatus::from_raw(status));
            } else if pid == self.supervisor {
                self.supervisor = None;
            }
        }
    }
}

fn timeout(patience: Duration) -> PollTimeout {
    patience.max(Duration::from_millis(1)).try_into().unwrap_or(PollTimeout::NONE)
}

/// Whether the job misses a signal that it would have had without us. It must not get one
/// twice: a second SIGINT ends StarPU in the middle of writing its trace.
fn is_for_the_job(job: Pid, signal: Signal, info: &siginfo, group: &mut GroupSignals) -> bool {
    std::thread::sleep(SIGNAL_SPREAD);
    let sent_to_all = group.has_received(signal);
    if sent_to_all {
        // `timeout` signals its child and then its group, which is one request.
        let again = SignalFd::with_flags(&signal.into(), SfdFlags::SFD_NONBLOCK);
        let _ = again.and_then(|again| again.read_signal());
    }
    let from_kernel = info.ssi_code == libc::SI_KERNEL;
    let shares_group = getpgid(Some(job)) == Ok(getpgrp());
    match signal {
        // It is about our own processor time.
        Signal::SIGXCPU if from_kernel => false,
        _ if !shares_group => true,
        // A terminal tells only the leader of its session that it has hung up.
        Signal::SIGHUP if from_kernel => !sent_to_all && getsid(None) == Ok(getpid()),
        Signal::SIGINT | Signal::SIGQUIT if from_kernel => false,
        _ => !sent_to_all,
    }
}

/// Ends as the job did. Dying of the same signal is what makes a shell leave its loop.
fn end_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // Our core would overwrite the job's.
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = nix::sys::prctl::set_dumpable(false);
    // SAFETY: No handler is installed, and the set is initialised before it is read. nix has no
    // names for the real-time signals.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
