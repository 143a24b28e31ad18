//! The copier and the daemon beside a job. They have threads of their own, so whether they fail,
//! panic or hang, the job gets its signals and its exit status gets through.
//!
//! The supervisor calls `start`, `note_signal` and `copy_buffers` at each signal, and `note_end`
//! once, and then waits for `is_done`. None of these blocks for long.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::alerts::Alerts;
use super::assignment::Assignment;
use super::assignment::ObserverState;
use super::command_text::CommandText;
use super::front::ENDING;
use super::hangs::Hangs;
use super::job::{self, Member};
use super::progress::FinishingProgress;
use super::settings::settings_for;
use super::stacks::StackTaker;
use super::trace_plan::TracePlan;
use super::{launchers, notices, time_limit};
use crate::api::board::Board;
use crate::api::exit::Exit;
use crate::copier::{Copier, Discovery, Environment, LookRequester};
use crate::daemon::{Config, Daemon, Flags, Role};
use crate::job::testimony::{RunOfProcess, Statement};
use crate::os::host;
use crate::os::process::Status;
use crate::os::timeouts;
use crate::server::ServerSettings;
use crate::text::printable;

const TICK: Duration = Duration::from_millis(500);
const STRAGGLER_TICK: Duration = Duration::from_millis(10);

pub struct Observer {
    job: Pid,
    copier: Option<LookRequester>,
    news: mpsc::Sender<News>,
    shared: Arc<ObserverState>,
    thread: JoinHandle<()>,
}

enum News {
    Found(PathBuf),
    /// A launcher has started ranks that we cannot see.
    BlindSpot(String),
    Exit(RunOfProcess, Exit),
    JobEnded(ExitStatus),
}

impl Observer {
    pub fn start(assignment: Assignment, flags: Flags) -> Option<Observer> {
        // The job has its own limit by now.
        host::raise_open_files_limit();
        let (news, received) = mpsc::channel();
        let Assignment { job, ref plan, .. } = assignment;
        let copier =
            start_copier(job, plan, assignment.options.saves_outputs(&flags), news.clone());
        let requester = copier.as_ref().map(Copier::requester);
        let folder = plan.folder.as_ref().map(|folder| folder.path.clone());
        let shared = Arc::new(ObserverState { folder, ..ObserverState::default() });
        let work = Observation { assignment, copier, news: received, shared: shared.clone() };
        let thread = std::thread::Builder::new().name("observer".into());
        let thread = thread.spawn(move || work.observe(flags)).ok()?;
        Some(Observer { job, copier: requester, news, shared, thread })
    }

    pub fn note_signal(&self, signal: i32) {
        if let Ok(signal) = Signal::try_from(signal)
            && (ENDING.contains(&signal) || signal == Signal::SIGXCPU)
        {
            self.shared.note_request(signal);
        }
    }

    /// Once more, before a signal that may end the job.
    pub fn copy_buffers(&self) {
        if let Some(copier) = &self.copier {
            copier.look(timeouts::COPIER_LOOK);
        }
    }

    pub fn note_end(&self, status: ExitStatus) {
        // A signal to the whole group or step is pending here before the front can tell of it.
        let pending = Status::own().ok().and_then(|own| own.signals("ShdPnd")).unwrap_or(0);
        if let Some(signal) = ENDING.into_iter().find(|&it| pending >> (it as u32 - 1) & 1 != 0) {
            self.shared.note_request(signal);
        }
        let _ = self.news.send(News::JobEnded(status));
    }

    pub fn is_done(&self) -> bool {
        self.thread.is_finished()
    }

    /// Says yes about once a second while the outputs get on, and are held up by no disk.
    pub fn is_computing(&self, progress: &mut FinishingProgress) -> bool {
        let will_convert = self.shared.will_convert.load(Ordering::Relaxed);
        progress.is_computing(&self.board(), will_convert.then_some(self.job))
    }

    fn board(&self) -> Arc<Board> {
        self.shared.board.get().map(|feed| feed.borrow().clone()).unwrap_or_default()
    }

    /// The verdict on the latest figures, if the observer has not come to give its own.
    pub fn unsaid_verdict(&self) -> Option<String> {
        if self.shared.has_said_verdict.load(Ordering::Relaxed) {
            return None;
        }
        let verdict = job::verdict_text(&self.board(), self.shared.folder.as_deref());
        Some(format!("as far as they were read:\n{verdict}"))
    }
}

/// `None` for a job that has ended already, whose trace is all there is.
fn start_copier(
    job: Pid,
    plan: &TracePlan,
    saves_outputs: bool,
    news: mpsc::Sender<News>,
) -> Option<Copier> {
    let tell = move |discovery: Discovery| match discovery {
        Discovery::Path(path) => _ = news.send(News::Found(path.into())),
        Discovery::Exit(run, exit) => _ = news.send(News::Exit(run, exit)),
        Discovery::Program(process) if launchers::is_launcher(&process.name) => {
            let environment = Environment::of(process).unwrap_or_default();
            let words = process.command();
            if let Some(text) = launchers::blind_spot(&words, &|name| environment.text(name)) {
                if let Some(warning) = launchers::uneven_switch(&environment) {
                    tracing::warn!("{warning}");
                }
                let _ = news.send(News::BlindSpot(text));
            }
        }
        Discovery::Program(_) => {}
    };
    Copier::start(&[job.as_raw() as u32], plan.folder.clone(), saves_outputs, tell).ok()
}

struct Observation {
    assignment: Assignment,
    copier: Option<Copier>,
    news: mpsc::Receiver<News>,
    shared: Arc<ObserverState>,
}

impl Observation {
    fn observe(mut self, flags: Flags) {
        // The copier goes on without a daemon: its tail files still save a killed job's end.
        let mut served = self
            .start_daemon(flags)
            .inspect_err(|error| {
                let error = format!("{error:#}");
                tracing::warn!("{}; the job goes on, traced but not followed", printable(&error));
            })
            .ok();
        let Some(status) = self.follow_job(served.as_ref()) else {
            return;
        };
        let request = self.shared.request.get().copied();
        if let Some((daemon, member)) = &mut served {
            daemon.remote().tell(Statement::Command(member.note_exit(
                status,
                request,
                daemon.server(),
            )));
        }
        let has_stragglers = self.await_stragglers(request.is_some() || status.code().is_none());
        // The copier's end can take longer than the second that a launcher leaves a failed job.
        if let Some((daemon, _)) = &served {
            self.news.try_iter().for_each(|news| self.pass_on(news, daemon));
        }
        if let Some(copier) = self.copier.take() {
            copier.stop();
        }
        let say = |text: &str| {
            notices::say(text);
            self.shared.has_said_verdict.store(true, Ordering::Relaxed);
        };
        let Assignment { plan, began, run_pid, .. } = &self.assignment;
        let is_in_use = has_stragglers || plan.may_still_be_used(*run_pid);
        if !is_in_use {
            plan.remove_prefix();
        }
        let kept_folder = || {
            if is_in_use { self.shared.folder.as_deref() } else { plan.remove_folder_if_empty() }
        };
        let Some((daemon, member)) = served else {
            return say(&job::verdict_text(&Board::default(), kept_folder()));
        };
        self.news.try_iter().for_each(|news| self.pass_on(news, &daemon));
        if let Some(trace) = plan.trace_outside(*began) {
            self.follow_path(&daemon, &trace);
        }
        member.await_last_ranks(daemon.server());
        let board = daemon.finish();
        notices::note_generated_files(plan);
        let copies = plan.copy_traces_to_chosen(&board);
        let traces = kept_folder().or(copies.as_deref());
        notices::note_full_disk(&board, traces);
        member.conclude(&board, traces, &say);
    }

    fn start_daemon(&self, flags: Flags) -> anyhow::Result<(Daemon, Member)> {
        let Assignment { launch, run_pid, .. } = &self.assignment;
        let mut config = settings_for(&self.assignment, flags)?;
        self.shared.will_convert.store(config.convert.enabled, Ordering::Relaxed);
        let mut member = Member::new(launch.clone(), *run_pid, &mut config);
        let taken_port = member.await_turn(&config.server);
        let metrics = config.metrics.clone();
        let start = |config: Config| Daemon::start(config, taken_port, Role::Guest);
        let daemon = start(config.clone()).or_else(|error| {
            tracing::warn!("{}; the job goes on, unserved", printable(&format!("{error:#}")));
            config.server = ServerSettings::off();
            config.metrics = metrics.clone().without_textfile();
            start(config)
        })?;
        let _ = self.shared.board.set(daemon.feed());
        if job::is_first_rank(launch) {
            notices::announce(&daemon);
        }
        notices::store_url(&daemon, *run_pid);
        member.join(daemon.server(), &metrics, daemon.output_dir());
        Ok((daemon, member))
    }

    /// Returns the job's status.
    fn follow_job(&self, served: Option<&(Daemon, Member)>) -> Option<ExitStatus> {
        let daemon = served.map(|(daemon, _)| daemon);
        let is_first_rank = job::is_first_rank(&self.assignment.launch);
        let limit = daemon.map(|daemon| time_limit::follow(daemon.remote(), is_first_rank));
        let mut alerts = Alerts::default();
        let mut hangs = Hangs::new(&self.assignment, daemon, &self.shared);
        let mut stacks = StackTaker::default();
        let words = CommandText::of(&self.assignment.options.command).words;
        let environment = Environment::own();
        if let Some(text) = launchers::blind_spot(&words, &|name| environment.text(name)) {
            alerts.note_blind_spot(&text);
        }
        let mut ticked = Instant::now();
        loop {
            match self.news.recv_timeout(TICK.saturating_sub(ticked.elapsed())) {
                Ok(News::BlindSpot(text)) => alerts.note_blind_spot(&text),
                Ok(News::JobEnded(status)) => return Some(status),
                Ok(news) => {
                    if let Some(daemon) = daemon {
                        self.pass_on(news, daemon);
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if ticked.elapsed() < TICK {
                continue;
            }
            ticked = Instant::now();
            let Some((daemon, member)) = served else { continue };
            if let Some(copier) = &self.copier {
                daemon.set_hints(copier.hints());
            }
            let jobs = member.outlets.update(daemon.server());
            if is_first_rank {
                let board = daemon.board();
                alerts.check(&board, limit.as_ref().and_then(|limit| limit.seconds_left()));
                let copy_buffers = || {
                    _ = self.copier.as_ref().map(|it| it.requester().look(timeouts::COPIER_LOOK))
                };
                hangs.check(&jobs, &board, &copy_buffers);
            }
            if let Some(copier) = &self.copier {
                stacks.follow(daemon.server().hang(), copier.requester(), daemon.remote());
            }
        }
    }

    fn pass_on(&self, news: News, daemon: &Daemon) {
        match news {
            News::Found(path) => self.follow_path(daemon, &path),
            News::Exit(run, exit) => daemon.remote().tell(Statement::Exit(run, exit)),
            News::BlindSpot(_) | News::JobEnded(_) => {}
        }
    }

    fn follow_path(&self, daemon: &Daemon, path: &Path) {
        // The daemon watches our folder anyway, and any other folder holds other jobs' traces.
        if path.parent() != self.shared.folder.as_deref() && !path.is_dir() {
            daemon.remote().add_path(path);
        }
    }

    /// Returns whether a traced process is still there.
    fn await_stragglers(&self, is_signalled: bool) -> bool {
        let Some(copier) = &self.copier else { return false };
        let patience =
            if is_signalled { timeouts::STRAGGLERS_AFTER_SIGNAL } else { timeouts::STRAGGLERS };
        let requester = copier.requester();
        let ended = Instant::now();
        let mut has_stragglers = false;
        while !has_stragglers && requester.look(timeouts::COPIER_LOOK) == Some(true) {
            has_stragglers = ended.elapsed() > patience;
            std::thread::sleep(STRAGGLER_TICK);
        }
        if has_stragglers {
            tracing::warn!(
                "a traced process outlives the command; `fxtail watch --pid` can follow it"
            );
        }
        has_stragglers
    }
}
