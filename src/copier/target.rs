//! One process that may record, now or later, and what stands in the way of copying it.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::unistd::geteuid;

use super::buffer::{Buffer, Phase};
use super::environment::Environment;
use super::session::{Obstacle, Session};
use super::symbols::{Loaded, SymbolCache};
use crate::input::tail::{ProcessState, TailError};
use crate::os::process::Process;

/// Reading a memory map holds up the process's own allocations, so it is done sparingly.
const INSPECTION_INTERVAL: Duration = Duration::from_millis(200);
/// For so long, a new process is inspected at every change: it is loading its libraries.
const YOUTH: Duration = Duration::from_secs(5);
/// A process that is starting or ending looks broken for a moment.
const PATIENCE: Duration = Duration::from_millis(500);
/// A program may load StarPU long before it calls it.
const PATIENCE_WITH_SILENCE: Duration = Duration::from_secs(5);

pub struct Target {
    process: Process,
    met: Instant,
    /// When the memory map was last read, and the virtual size then.
    inspected: Option<(Instant, u64)>,
    loaded: Loaded,
    memory: Option<File>,
    session: Option<Session>,
    has_recorded: bool,
    guessed_trace: bool,
    /// A sentence, and from when on it is worth saying.
    problem: Option<(String, Instant)>,
}

impl Target {
    pub fn new(process: Process) -> Self {
        Target {
            process,
            met: Instant::now(),
            inspected: None,
            loaded: Loaded::default(),
            memory: None,
            session: None,
            has_recorded: false,
            guessed_trace: false,
            problem: None,
        }
    }

    pub fn is_recording(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_recording)
    }

    pub fn problem(&self) -> Option<String> {
        let (text, _) = self.problem.as_ref().filter(|(_, due)| *due <= Instant::now())?;
        Some(format!("process {} ({}): {text}", self.process.pid, self.process.name))
    }

    /// Returns whether the process still exists.
    pub fn look(&mut self, symbols: &mut SymbolCache, found: &dyn Fn(&Path)) -> bool {
        let Some(process) = self.process.again() else {
            self.end_session(ProcessState::Gone);
            return false;
        };
        self.process = process;
        if self.session.is_none() {
            self.inspect(symbols, found);
            self.session = self.find_recorder();
        }
        let Some(session) = &mut self.session else { return true };
        self.has_recorded = true;
        match session.look(&self.process, found) {
            Ok(Phase::Idle) => self.end_session(ProcessState::Closed),
            Ok(_) | Err(Obstacle::Tail(_, TailError::Taken)) => self.problem = None,
            Err(Obstacle::Ended) => self.end_session(ProcessState::Gone),
            Err(obstacle) => self.note(format!("{obstacle}; {FALLBACK}"), PATIENCE),
        }
        true
    }

    pub fn leave(mut self) {
        self.end_session(ProcessState::Unwatched);
    }

    fn end_session(&mut self, job: ProcessState) {
        if let Some(session) = self.session.take() {
            session.end(job);
        }
        (self.inspected, self.problem) = (None, None);
    }

    fn note(&mut self, text: String, patience: Duration) {
        if self.problem.as_ref().is_none_or(|(known, _)| *known != text) {
            self.problem = Some((text, Instant::now() + patience));
        }
    }

    /// Learns what the process has loaded, if that may have changed.
    fn inspect(&mut self, symbols: &mut SymbolCache, found: &dyn Fn(&Path)) {
        let size = self.process.virtual_size;
        let due = self.inspected.is_none_or(|(at, earlier_size)| {
            earlier_size != size
                && (self.met.elapsed() < YOUTH || at.elapsed() > INSPECTION_INTERVAL)
        });
        if !due {
            return;
        }
        self.inspected = Some((Instant::now(), size));
        (self.loaded, self.memory) = (Loaded::default(), None);
        let outcome = symbols.inspect(&self.process).and_then(|loaded| {
            self.loaded = loaded;
            if !self.loaded.recorders.is_empty() {
                let memory = File::open(self.process.file("mem"))?;
                // The pid must not have passed to a stranger in the meantime.
                self.memory = self.process.again().map(|_| memory);
            }
            Ok(())
        });
        let environment = || Environment::of(&self.process);
        match outcome {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && size > 0 => {
                if !std::mem::replace(&mut self.guessed_trace, true) {
                    found(&match environment() {
                        Some(environment) => self.process.locate(&environment.likely_trace()),
                        None => Environment::own().trace_folder().into(),
                    });
                }
                let remedy = remedy(&self.process);
                self.note(format!("its memory may not be read, so {FALLBACK}. {remedy}"), PATIENCE);
            }
            Ok(()) if self.loaded.starpu && self.loaded.recorders.is_empty() => {
                let text = "its StarPU was built without FxT; configure it with --with-fxt";
                self.note(text.into(), PATIENCE_WITH_SILENCE);
            }
            Ok(())
                if self.loaded.starpu
                    && !self.has_recorded
                    && environment().is_some_and(|environment| !environment.turns_tracing_on()) =>
            {
                let text = "it records nothing; start it with STARPU_FXT_TRACE=1";
                self.note(text.into(), PATIENCE_WITH_SILENCE);
            }
            _ => self.problem = None,
        }
    }

    fn find_recorder(&self) -> Option<Session> {
        let memory = self.memory.as_ref()?;
        let mut buffers = self.loaded.recorders.iter().filter_map(|&variables| {
            memory.try_clone().ok().map(|memory| Buffer::new(memory, variables))
        });
        let buffer =
            buffers.find(|buffer| buffer.phase().is_ok_and(|it| it == Phase::Recording))?;
        Some(Session::new(buffer, self.process.account().ok()?))
    }
}

const FALLBACK: &str = "only what it flushes to its trace can be shown";

/// Why the kernel refuses, and what would make it agree.
fn remedy(process: &Process) -> &'static str {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let is_ours = process.account().is_ok_and(|account| account.uid == geteuid().as_raw());
    // Yama guards the memory, but not the link to the program.
    let only_memory_is_closed = fs::read_link(process.file("exe")).is_ok();
    match scope.trim() {
        _ if !is_ours => "It is another user's: run fxtail as that user, or with CAP_SYS_PTRACE",
        "1" if only_memory_is_closed => {
            "kernel.yama.ptrace_scope is 1: start the job with `fxtail run`, or set that to 0"
        }
        "2" => "kernel.yama.ptrace_scope is 2: give fxtail CAP_SYS_PTRACE, or set that to 1",
        "3" => "kernel.yama.ptrace_scope is 3, which only a reboot with a lower value undoes",
        _ => {
            "It is set-uid, has capabilities, is an unreadable file or called PR_SET_DUMPABLE, or \
             a security module forbids it: remove that, or give fxtail CAP_SYS_PTRACE"
        }
    }
}
