//! Copies the unflushed FxT buffers of running jobs to their tail files, without stopping them.

mod buffer;
mod environment;
mod family;
mod run;
mod session;
mod symbols;
mod target;
mod trace;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Context;

use crate::os::process::Process;
pub use environment::Environment;
use family::Family;
use symbols::SymbolCache;
use target::Target;

use crate::text::printable;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const MAX_HINTS: usize = 8;

pub struct Copier {
    requests: mpsc::Sender<Request>,
    hints: Arc<Mutex<Vec<String>>>,
    thread: JoinHandle<()>,
}

enum Request {
    /// Answered, after a look, with whether any job is still recording.
    Look(mpsc::Sender<bool>),
    Stop,
}

/// Asks a copier for a look out of turn.
#[derive(Clone)]
pub struct Prompter(mpsc::Sender<Request>);

impl Prompter {
    /// Whether any job is still recording; `None` if the copier gave no answer in time.
    pub fn look(&self, patience: Duration) -> Option<bool> {
        let (answer, answered) = mpsc::channel();
        self.0.send(Request::Look(answer)).ok()?;
        answered.recv_timeout(patience).ok()
    }
}

impl Copier {
    /// Follows these processes and their descendants. `found` gets the path of each tail file;
    /// for a run that cannot have one, that of its trace, which may not exist yet; and if that
    /// cannot be known either, the folder in which traces usually appear.
    pub fn start(pids: &[u32], found: impl Fn(&Path) + Send + 'static) -> anyhow::Result<Copier> {
        let find = |&pid| Process::find(pid).with_context(|| format!("there is no process {pid}"));
        let roots = pids.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        let (requests, requested) = mpsc::channel();
        let hints = Arc::<Mutex<_>>::default();
        let work = Work {
            family: Family::default(),
            targets: roots.into_iter().map(|root| (root.pid, Target::new(root))).collect(),
            symbols: SymbolCache::default(),
            found: Box::new(found),
            hints: hints.clone(),
        };
        let thread = std::thread::Builder::new().name("copier".into());
        let thread = thread.spawn(move || work.run(&requested)).context("cannot start a thread")?;
        Ok(Copier { requests, hints, thread })
    }

    /// Why a job is not being copied, a sentence each.
    pub fn hints(&self) -> Vec<String> {
        self.hints.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn prompter(&self) -> Prompter {
        Prompter(self.requests.clone())
    }

    /// Takes a last look, and says in each tail file that nobody looks any more.
    pub fn stop(self) {
        let _ = self.requests.send(Request::Stop);
        // A panic has been printed already.
        let _ = self.thread.join();
    }
}

struct Work {
    family: Family,
    targets: BTreeMap<u32, Target>,
    symbols: SymbolCache,
    found: Box<dyn Fn(&Path) + Send>,
    hints: Arc<Mutex<Vec<String>>>,
}

impl Work {
    fn run(mut self, requests: &mpsc::Receiver<Request>) {
        let mut pause = Duration::ZERO;
        loop {
            let request = requests.recv_timeout(pause);
            let began = Instant::now();
            self.look();
            pause = LOOK_INTERVAL.saturating_sub(began.elapsed());
            match request {
                Ok(Request::Look(answer)) => {
                    let _ = answer.send(self.targets.values().any(Target::is_recording));
                }
                Ok(Request::Stop) | Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        self.targets.into_values().for_each(Target::leave);
    }

    fn look(&mut self) {
        for child in self.family.newcomers(self.targets.keys().copied().collect()) {
            self.targets.insert(child.pid, Target::new(child));
        }
        self.targets.retain(|_, target| target.look(&mut self.symbols, &self.found));

        let problems = self.targets.values().filter_map(Target::problem);
        let hints: Vec<_> = problems.map(|text| printable(&text).into()).take(MAX_HINTS).collect();
        let shared = || self.hints.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = std::mem::replace(&mut *shared(), hints.clone());
        for hint in hints.iter().filter(|hint| !earlier.contains(hint)) {
            tracing::warn!("{hint}");
        }
    }
}
