//! Copies the unflushed FxT buffers of running jobs to their tail files, without stopping them.
//!
//! [`Copier::start`] starts a thread that takes a look every 100 ms, until [`Copier::stop`]. A look
//! goes down this list:
//!
//! | Module | Its part |
//! |---|---|
//! | `round`, `family` | find the job's new processes, and choose which are due |
//! | `target`, `modules`, `symbols` | learn whether one process has FxT loaded, and where its variables are |
//! | `session`, `buffer` | copy what one recording has added to its buffer |
//! | `location`, `own_folder`, `mirror`, `trace` | find its trace, also inside a container |
//! | `tail_keeper` | write its tail file, as far as the disk has room |
//! | `spinning` | with tracing off, tell its idle workers from its busy ones |
//! | `last_word`, `stacks` | tell how a process ended, and where its threads are |
//! | `claims` | keep processes from overwriting each other's traces |

mod buffer;
mod claims;
mod environment;
mod family;
mod last_word;
mod location;
mod mirror;
mod modules;
mod own_folder;
mod round;
mod session;
mod spinning;
mod stacks;
mod symbols;
mod tail_keeper;
mod target;
mod trace;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::Mutex;

use crate::api::exit::Exit;
use crate::job::testimony::RunOfProcess;
use crate::os::process::Process;
use crate::os::timeouts;
use crate::text::printable;
use claims::Claims;
pub use environment::Environment;
pub use family::descendants;
pub use own_folder::OwnFolder;
use round::JobRound;
pub use stacks::{Names, stacks_of};
pub use symbols::PRELOAD_NAME;

const MAX_HINTS: usize = 8;
const RETRY_PAUSE: Duration = Duration::from_millis(4);

pub struct Copier {
    requests: mpsc::Sender<CopierRequest>,
    hints: Arc<Mutex<Vec<String>>>,
    has_processes: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

/// What the copier tells its owner.
pub enum Discovery<'a> {
    /// A file to follow. It is a run's tail file; for a run that cannot have one, its trace, which
    /// may not exist yet; and if that cannot be known either, the folder where traces usually are.
    Path(&'a Path),
    /// One of the job's processes has begun to run a program.
    Program(&'a Process),
    /// One that has recorded is gone. After a crash it comes again, with the faulting stack.
    Exit(RunOfProcess, Exit),
}

enum CopierRequest {
    /// Answered, after a look, with whether any job is still recording.
    Look(mpsc::Sender<bool>),
    Recorders(mpsc::Sender<Vec<(RunOfProcess, Process)>>),
    Stop,
}

/// Asks a copier for a look out of turn, from any thread.
#[derive(Clone)]
pub struct LookRequester(mpsc::Sender<CopierRequest>);

impl LookRequester {
    /// Whether any job is still recording; `None` if the copier gave no answer in time.
    pub fn look(&self, patience: Duration) -> Option<bool> {
        let (answer, answered) = mpsc::channel();
        self.0.send(CopierRequest::Look(answer)).ok()?;
        answered.recv_timeout(patience).ok()
    }

    /// The processes that are recording, each with its run.
    pub fn recorders(&self, patience: Duration) -> Vec<(RunOfProcess, Process)> {
        let (answer, answered) = mpsc::channel();
        let _ = self.0.send(CopierRequest::Recorders(answer));
        answered.recv_timeout(patience).unwrap_or_default()
    }
}

impl Copier {
    /// Follows these processes and their descendants. Each tail file tells other daemons whether the
    /// copier's owner `saves_outputs`.
    pub fn start(
        pids: &[u32],
        own_folder: Option<OwnFolder>,
        saves_outputs: bool,
        tell: impl Fn(Discovery) + Send + 'static,
    ) -> anyhow::Result<Copier> {
        let find = |&pid| Process::find(pid).with_context(|| format!("there is no process {pid}"));
        let roots = pids.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        let (requests, requested) = mpsc::channel();
        let hints = Arc::<Mutex<_>>::default();
        let shared_hints = hints.clone();
        let has_processes = Arc::new(AtomicBool::new(true));
        let shared_has_processes = has_processes.clone();
        let requester = LookRequester(requests.clone());
        let work = move || {
            let claims = Claims::new(own_folder.as_ref().map(|it| &*it.path), requester);
            let round = JobRound::new(roots, own_folder, saves_outputs, claims, Box::new(tell));
            look_until_stopped(round, &requested, &shared_hints, &shared_has_processes);
        };
        let thread = std::thread::Builder::new().name("copier".into()).spawn(work);
        Ok(Copier {
            requests,
            hints,
            has_processes,
            thread: thread.context("cannot start a thread")?,
        })
    }

    /// Why a job is not being copied, a sentence each.
    pub fn hints(&self) -> Vec<String> {
        self.hints.lock().clone()
    }

    /// False once all the processes and their descendants have ended.
    pub fn has_processes(&self) -> bool {
        self.has_processes.load(Ordering::Relaxed)
    }

    pub fn requester(&self) -> LookRequester {
        LookRequester(self.requests.clone())
    }

    /// Takes a last look, and says in each tail file that nobody looks any more.
    pub fn stop(self) {
        let _ = self.requests.send(CopierRequest::Stop);
        // A panic has been printed already.
        let _ = self.thread.join();
    }
}

fn look_until_stopped(
    mut round: JobRound,
    requests: &mpsc::Receiver<CopierRequest>,
    shared_hints: &Mutex<Vec<String>>,
    has_processes: &AtomicBool,
) {
    let mut pause = Duration::ZERO;
    loop {
        let request = requests.recv_timeout(pause);
        let began = Instant::now();
        round.look(request.is_ok());
        while request.is_ok()
            && round.is_any_behind(began)
            && began.elapsed() < timeouts::REQUESTED_LOOK_RETRY
        {
            std::thread::sleep(RETRY_PAUSE);
            round.look(true);
        }
        publish_hints(round.problems(), shared_hints);
        has_processes.store(round.has_processes(), Ordering::Relaxed);
        pause = round.interval().saturating_sub(began.elapsed());
        match request {
            Ok(CopierRequest::Look(answer)) => _ = answer.send(round.is_any_recording()),
            Ok(CopierRequest::Recorders(answer)) => _ = answer.send(round.recorders()),
            Ok(CopierRequest::Stop) | Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
    round.leave();
}

/// Logs the hints that are new.
fn publish_hints(problems: impl Iterator<Item = String>, shared: &Mutex<Vec<String>>) {
    let hints: Vec<_> = problems.map(|text| printable(&text).into()).take(MAX_HINTS).collect();
    let earlier = {
        let mut shared = shared.lock();
        std::mem::replace(&mut *shared, hints.clone())
    };
    for hint in hints.iter().filter(|hint| !earlier.contains(hint)) {
        tracing::warn!("{hint}");
    }
}
