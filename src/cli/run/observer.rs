//! The copier and the daemon beside a job. They have threads of their own, so whether they fail,
//! panic or hang, the job gets its signals and its exit status gets through.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

use super::notices;
use crate::api::board::BoardFeed;
use crate::copier::{Copier, Prompter};
use crate::daemon::{Daemon, Flags, Role};
use crate::os::host;
use crate::server::{ServerSettings, TakenPort};
use crate::text::printable;

const TICK: Duration = Duration::from_millis(10);
const HINT_INTERVAL: Duration = Duration::from_millis(500);
/// The longest that a signal waits for the copier.
const LOOK_PATIENCE: Duration = Duration::from_secs(1);
/// A shell or mpirun can end a moment before the processes that it started.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(2);
/// After the job's end: the time left once we are told to stop, and the time after which we
/// count as hung if we have used no more than `IDLE_PROCESSOR_TIME` in it.
const INTERRUPTED_PATIENCE: Duration = Duration::from_secs(3);
const HUNG_PATIENCE: Duration = Duration::from_secs(30);
const IDLE_PROCESSOR_TIME: Duration = Duration::from_millis(500);

pub struct Observer {
    prompter: Option<Prompter>,
    news: mpsc::Sender<News>,
    board: Arc<OnceLock<BoardFeed>>,
    thread: JoinHandle<()>,
}

enum News {
    Found(PathBuf),
    JobEnded,
}

impl Observer {
    pub fn start(pid: u32, folder: PathBuf, flags: Flags) -> Option<Observer> {
        // The job has its own limit by now.
        host::raise_open_files_limit();
        let (news, received) = mpsc::channel();
        let finds = news.clone();
        // This fails for a job that has ended already, whose trace is all there is.
        let copier = Copier::start(&[pid], move |path| _ = finds.send(News::Found(path.into())));
        let prompter = copier.as_ref().ok().map(Copier::prompter);
        let board = Arc::<OnceLock<_>>::default();
        let shared = board.clone();
        let observe = move || observe(copier.ok(), &folder, flags, &received, &shared);
        let thread = std::thread::Builder::new().name("observer".into()).spawn(observe).ok()?;
        Some(Observer { prompter, news, board, thread })
    }

    pub fn look_now(&self) {
        if let Some(prompter) = &self.prompter {
            prompter.look(LOOK_PATIENCE);
        }
    }

    /// Waits for the outputs and the verdict for as long as work on them goes on.
    pub fn finish(self, is_interrupted_within: impl Fn(Duration) -> bool) {
        let _ = self.news.send(News::JobEnded);
        let used = || clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).map(Duration::from);
        let (mut progress, mut interrupted) = ((Instant::now(), Duration::ZERO), None);
        while !self.thread.is_finished() {
            if is_interrupted_within(TICK) {
                interrupted.get_or_insert_with(Instant::now);
            }
            let used = used().unwrap_or_default();
            // A conversion is a process of its own.
            let is_converting = self.board.get().is_some_and(|it| it.borrow().health.is_converting);
            if is_converting || used > progress.1 + IDLE_PROCESSOR_TIME {
                progress = (Instant::now(), used);
            }
            if progress.0.elapsed() > HUNG_PATIENCE
                || interrupted.is_some_and(|at| at.elapsed() > INTERRUPTED_PATIENCE)
            {
                return;
            }
        }
    }
}

fn observe(
    copier: Option<Copier>,
    folder: &Path,
    flags: Flags,
    news: &mpsc::Receiver<News>,
    board: &OnceLock<BoardFeed>,
) {
    // The copier goes on without a daemon: its tail files still save a killed job's end.
    let daemon = start_daemon(folder, flags).inspect_err(|error| {
        let error = format!("{error:#}");
        tracing::warn!("{}; the job goes on, traced but not followed", printable(&error));
    });
    let daemon = daemon.ok().inspect(|daemon| _ = board.set(daemon.feed()));
    let follow = |path: PathBuf| {
        // A folder that is not ours holds other jobs' traces.
        let is_news = path.parent() != Some(folder) && !path.is_dir();
        if let Some(daemon) = daemon.as_ref().filter(|_| is_news) {
            daemon.remote().add_path(&path);
        }
    };
    loop {
        match news.recv_timeout(HINT_INTERVAL) {
            Ok(News::Found(path)) => follow(path),
            Ok(News::JobEnded) | Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let (Some(daemon), Some(copier)) = (&daemon, &copier) {
            daemon.set_hints(copier.hints());
        }
    }
    if let Some(copier) = copier {
        let (prompter, ended) = (copier.prompter(), Instant::now());
        while prompter.look(LOOK_PATIENCE) == Some(true) {
            if ended.elapsed() > STRAGGLER_PATIENCE {
                tracing::warn!(
                    "a traced process outlives the command; `fxtail watch --pid` can follow it"
                );
                break;
            }
            std::thread::sleep(TICK);
        }
        copier.stop();
    }
    for news in news.try_iter() {
        if let News::Found(path) = news {
            follow(path);
        }
    }
    let board = daemon.map(Daemon::finish);
    let kept = std::fs::remove_dir(folder).is_err().then_some(folder);
    notices::conclude(board.as_deref(), kept);
}

fn start_daemon(folder: &Path, flags: Flags) -> anyhow::Result<Daemon> {
    let mut config = flags.into_config()?;
    config.watch.paths = vec![folder.into()];
    let start = |config| Daemon::start(config, TakenPort::TakeAnother, Role::Guest);
    let daemon = start(config.clone()).or_else(|error| {
        tracing::warn!("{}; the job goes on, unserved", printable(&format!("{error:#}")));
        (config.server, config.metrics) = (ServerSettings::off(), Default::default());
        start(config)
    })?;
    notices::announce(&daemon);
    Ok(daemon)
}
