//! Starts a job and stands in for it: its signals and its exit status pass through.

mod command;
mod folder;
mod notices;
mod observer;
mod witness;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgid, getpgrp, getpid, getsid};

pub use command::{Arguments, execute};
pub use folder::make_trace_folder;
pub use observer::Observer;
use witness::Witness;

/// What users and batch systems send to a job. Stopping and continuing act on the whole group.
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
/// A batch system signals the processes of a step one after the other.
const SIGNAL_SPREAD: Duration = Duration::from_millis(30);

pub struct Job {
    child: Child,
    signals: SignalFd,
    witness: Witness,
}

impl Job {
    /// To be called before any thread is started, so that all of them leave the signals to `wait`.
    pub fn start(command: &mut Command) -> io::Result<Job> {
        // With SIGXFSZ among them, a file size limit gives an error and does not end us.
        let held = SigSet::from_iter(FORWARDED) | Signal::SIGCHLD | Signal::SIGXFSZ;
        let signals = SignalFd::with_flags(&held, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        let inherited_mask = held.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: No handler is installed. If SIGCHLD stayed ignored, the exit status would be lost.
        let inherited_action = unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        // SAFETY: Both calls are async-signal-safe, and an inherited action is no function.
        unsafe {
            command.pre_exec(move || {
                signal::signal(Signal::SIGCHLD, inherited_action)?;
                Ok(inherited_mask.thread_set_mask()?)
            });
        }
        Ok(Job { child: command.spawn()?, signals, witness: Witness::start() })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Passes signals on until the job ends. `last_look` comes before each that may end it.
    pub fn wait(&mut self, last_look: impl Fn()) -> io::Result<ExitStatus> {
        loop {
            while let Some((signal, from_kernel)) = self.next_signal(Duration::ZERO) {
                if signal != Signal::SIGURG {
                    last_look();
                }
                if self.is_for_the_job(signal, from_kernel) {
                    let _ = signal::kill(Pid::from_raw(self.pid() as i32), signal);
                }
            }
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            self.await_signal(PollTimeout::NONE);
        }
    }

    /// Once the job has ended: whether a signal comes within this time that asks us to end too.
    pub fn is_interrupted_within(&self, patience: Duration) -> bool {
        use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
        matches!(self.next_signal(patience), Some((SIGHUP | SIGINT | SIGQUIT | SIGTERM, _)))
    }

    fn await_signal(&self, timeout: PollTimeout) {
        use std::os::fd::AsFd;
        let _ = poll(&mut [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)], timeout);
    }

    fn next_signal(&self, patience: Duration) -> Option<(Signal, bool)> {
        self.await_signal(patience.try_into().unwrap_or(PollTimeout::MAX));
        std::iter::from_fn(|| self.signals.read_signal().ok()?).find_map(|received| {
            let signal = Signal::try_from(received.ssi_signo as i32).ok()?;
            FORWARDED.contains(&signal).then_some((signal, received.ssi_code == libc::SI_KERNEL))
        })
    }

    /// Whether the job misses a signal that it would have had without us. It must not get one
    /// twice: a second SIGINT ends StarPU in the middle of writing its trace.
    fn is_for_the_job(&mut self, signal: Signal, from_kernel: bool) -> bool {
        std::thread::sleep(SIGNAL_SPREAD);
        let sent_to_all = self.witness.has_received(signal);
        if sent_to_all {
            // `timeout` signals its child and then its group, which is one request.
            let again = SignalFd::with_flags(&signal.into(), SfdFlags::SFD_NONBLOCK);
            let _ = again.and_then(|again| again.read_signal());
        }
        let shares_group = getpgid(Some(Pid::from_raw(self.pid() as i32))) == Ok(getpgrp());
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
    pub fn pass_on(self, status: ExitStatus) -> ExitCode {
        drop(self.witness);
        let Some(number) = status.signal() else {
            return ExitCode::from(status.code().unwrap_or(1) as u8);
        };
        if let Ok(signal) = Signal::try_from(number) {
            // Our core would overwrite the job's.
            let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            let _ = nix::sys::prctl::set_dumpable(false);
            // SAFETY: No handler is installed.
            let _ = unsafe { signal::signal(signal, SigHandler::SigDfl) };
            let _ = SigSet::from(signal).thread_unblock();
            let _ = signal::raise(signal);
        }
        ExitCode::from(128 + number as u8)
    }
}
