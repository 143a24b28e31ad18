//! One process that may record, now or later, and what stands in the way of copying it.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Discovery;
use super::buffer::{Buffer, BufferPhase};
use super::environment::Environment;
use super::last_word::{LastRun, PendingFault};
use super::location::Location;
use super::session::JobContext;
use super::session::{Obstacle, Session};
use super::symbols::LoadedSymbols;
use super::symbols::SymbolCache;
use crate::input::tail::{ProcessState, TailError};
use crate::job::testimony::RunOfProcess;
use crate::os::executor::Executor;
use crate::os::process::{ExitWatch, Process};
use crate::os::timeouts;
use crate::os::users::own_uid;

/// Reading a memory map holds up the process's own allocations, so it is done sparingly.
const INSPECTION_INTERVAL: Duration = Duration::from_millis(200);
/// For so long, a new process is inspected at every change: it is loading its libraries.
const YOUTH: Duration = Duration::from_secs(5);
/// A recording process has many threads, and each has its own list of children.
const RECORDER_SEARCH_INTERVAL: Duration = Duration::from_secs(1);

pub struct WatchedProcess {
    pub session: Option<Session>,
    pub looked: Instant,
    /// When it last ran, loaded something, or gained or lost a child.
    pub changed: Instant,
    process: Process,
    met: Instant,
    /// The name under which the copier's owner was last told of it.
    announced_name: Option<String>,
    /// The family's generation at the last search for its children, and when that was.
    searched: Option<(u64, Instant)>,
    /// When the memory map was last read, and the virtual size then.
    inspected: Option<(Instant, u64)>,
    loaded: LoadedSymbols,
    memory: Option<File>,
    has_recorded: bool,
    last_run: Option<LastRun>,
    exit_watch: Option<ExitWatch>,
    guessed_trace: bool,
    /// A sentence, and from when on it is worth saying.
    problem: Option<(String, Instant)>,
}

impl WatchedProcess {
    pub fn new(process: Process) -> Self {
        let now = Instant::now();
        WatchedProcess {
            session: None,
            looked: now,
            changed: now,
            process,
            met: now,
            announced_name: None,
            searched: None,
            inspected: None,
            loaded: LoadedSymbols::default(),
            memory: None,
            has_recorded: false,
            last_run: None,
            exit_watch: None,
            guessed_trace: false,
            problem: None,
        }
    }

    pub fn pid(&self) -> u32 {
        self.process.pid
    }

    pub fn parent(&self) -> u32 {
        self.process.parent
    }

    pub fn note_change(&mut self) {
        self.changed = Instant::now();
    }

    pub fn is_recording(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_recording)
    }

    /// Says yes at most once for each generation of the family.
    pub fn may_have_new_children(&mut self, generation: u64) -> bool {
        let is_due = self.searched.is_none_or(|(searched, at)| {
            searched != generation
                && (self.session.is_none() || at.elapsed() > RECORDER_SEARCH_INTERVAL)
        });
        if is_due {
            self.searched = Some((generation, Instant::now()));
        }
        is_due
    }

    pub fn problem(&self, do_others_record: bool) -> Option<String> {
        let (text, _) = self.problem.as_ref().filter(|(_, due)| *due <= Instant::now())?;
        let is_odd_rank = do_others_record && self.loaded.starpu_mpi && text == TRACING_IS_OFF;
        let danger = if is_odd_rank { SOME_RANKS_TRACE } else { "" };
        Some(format!("process {} ({}): {text}{danger}", self.process.pid, self.process.name))
    }

    /// Returns whether the process still exists.
    pub fn look(&mut self, shared: &mut RoundState) -> bool {
        let Some(process) = self.process.again() else {
            self.tell_exit(shared);
            self.end_session(ProcessState::Gone, shared);
            return false;
        };
        if process.cpu_ticks != self.process.cpu_ticks
            || process.virtual_size != self.process.virtual_size
        {
            self.note_change();
        }
        self.process = process;
        if self.session.is_none() {
            self.announce_program(shared);
            self.inspect(shared);
            self.session = self.find_recorder();
        }
        let Some(session) = &mut self.session else { return true };
        self.has_recorded = true;
        self.exit_watch.get_or_insert_with(|| ExitWatch::new(&self.process));
        let outcome = session.look(&self.process, &shared.job);
        self.last_run = session.last_run().or(self.last_run.take());
        match outcome {
            Ok(BufferPhase::Idle) => self.end_session(ProcessState::Closed, shared),
            Ok(_) | Err(Obstacle::Untraced | Obstacle::Tail(_, TailError::Taken)) => {
                self.problem = None
            }
            Err(Obstacle::Ended) => self.end_session(ProcessState::Gone, shared),
            Err(obstacle @ Obstacle::NoFolder(_)) => {
                self.note(obstacle.to_string(), Duration::ZERO)
            }
            Err(obstacle) => self.note(format!("{obstacle}; {FALLBACK}"), timeouts::BROKEN_PROCESS),
        }
        true
    }

    /// The run that it is recording.
    pub fn recorder(&self) -> Option<(RunOfProcess, Process)> {
        Some((self.last_run.as_ref().filter(|_| self.is_recording())?.run, self.process.clone()))
    }

    fn tell_exit(&mut self, shared: &mut RoundState) {
        let Some((last, watch)) = self.last_run.take().zip(self.exit_watch.take()) else { return };
        let run = last.run;
        let (exit, fault) = last.exit(&watch, &shared.namer);
        shared.faults.extend(fault);
        (shared.job.tell)(Discovery::Exit(run, exit));
    }

    pub fn end_session(&mut self, state: ProcessState, shared: &mut RoundState) {
        if let Some(mut session) = self.session.take() {
            tracing::debug!("the recording of process {} is {state:?}", self.process.pid);
            session.note_exit();
            shared.ended.push((session, state));
        }
        self.inspected = None;
        self.problem = None;
        self.note_change();
    }

    fn announce_program(&mut self, shared: &RoundState) {
        if !self.process.forked && self.announced_name.as_ref() != Some(&self.process.name) {
            self.announced_name = Some(self.process.name.clone());
            (shared.job.tell)(Discovery::Program(&self.process));
        }
    }

    fn note(&mut self, text: String, patience: Duration) {
        if self.problem.as_ref().is_none_or(|(known, _)| *known != text) {
            self.problem = Some((text, Instant::now() + patience));
        }
    }

    /// Learns what the process has loaded, if that may have changed.
    fn inspect(&mut self, shared: &mut RoundState) {
        let size = self.process.virtual_size;
        let due = self.inspected.is_none_or(|(at, earlier_size)| {
            (earlier_size != size || self.loaded.stalled.is_some())
                && (self.met.elapsed() < YOUTH || at.elapsed() > INSPECTION_INTERVAL)
        });
        if !due {
            return;
        }
        self.inspected = Some((Instant::now(), size));
        if let Some(own_folder) = &shared.job.own_folder {
            own_folder.keep_reachable(&self.process);
        }
        self.loaded = LoadedSymbols::default();
        self.memory = None;
        let outcome = shared.symbols.inspect(&self.process).and_then(|loaded| {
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
                if !self.guessed_trace {
                    self.guessed_trace = true;
                    (shared.job.tell)(Discovery::Path(&self.guess_trace()));
                }
                let remedy = remedy(&self.process);
                self.note(
                    format!("its memory may not be read, so {FALLBACK}. {remedy}"),
                    timeouts::BROKEN_PROCESS,
                );
            }
            Ok(()) if self.loaded.recorders.is_empty() && self.loaded.stalled.is_some() => {
                let file = self.loaded.stalled.clone().unwrap_or_default();
                let text = format!("the disk of {} does not answer, so {FALLBACK}", file.display());
                self.note(text, timeouts::STALLED_LIBRARY);
            }
            Ok(()) if self.loaded.starpu && self.loaded.recorders.is_empty() => {
                if let Some((file, error)) = &self.loaded.unreadable {
                    let text = format!(
                        "{} cannot be read from outside the process ({error}), so {FALLBACK}. In a \
                         container whose root is FUSE, start `fxtail run` inside it",
                        file.display()
                    );
                    return self.note(text, timeouts::BROKEN_PROCESS);
                }
                let text = "its StarPU was built without FxT; configure it with --with-fxt";
                self.note(text.into(), timeouts::SILENT_PROCESS);
            }
            Ok(())
                if self.loaded.starpu
                    && !self.has_recorded
                    && environment().is_some_and(|environment| !environment.turns_tracing_on()) =>
            {
                self.note(TRACING_IS_OFF.into(), timeouts::SILENT_PROCESS);
            }
            _ => self.problem = None,
        }
    }

    /// For a process whose memory is closed: its likely trace, or else the usual folder.
    fn guess_trace(&self) -> PathBuf {
        let Some(environment) = Environment::of(&self.process) else {
            return Environment::own().trace_folder().into();
        };
        let likely = environment.likely_trace();
        Location::of(&self.process, &likely, None).map_or(likely, |location| location.shown)
    }

    fn find_recorder(&self) -> Option<Session> {
        let memory = self.memory.as_ref()?;
        let mut buffers = self.loaded.recorders.iter().filter_map(|&variables| {
            memory.try_clone().ok().map(|memory| Buffer::new(memory, self.pid(), variables))
        });
        let buffer =
            buffers.find(|buffer| buffer.phase().is_ok_and(|it| it == BufferPhase::Recording))?;
        Session::new(&self.process, buffer, &self.loaded)
    }
}

const FALLBACK: &str = "only what it flushes to its trace can be shown";
const TRACING_IS_OFF: &str = "it records nothing; start it with STARPU_FXT_TRACE=1";
const SOME_RANKS_TRACE: &str =
    ". Others do record, and StarPU-MPI deadlocks at its start if only some of its ranks trace";

/// Why the kernel refuses, and what would make it agree.
fn remedy(process: &Process) -> &'static str {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let is_ours = process.account().is_ok_and(|account| account.uid == own_uid());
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

/// What the look at each process shares.
pub struct RoundState {
    pub symbols: SymbolCache,
    pub job: JobContext,
    /// Recordings that are over, and whose tail files do not say so yet.
    pub ended: Vec<(Session, ProcessState)>,
    pub faults: Vec<PendingFault>,
    /// It finds their functions and lines.
    pub namer: Arc<Executor>,
}
