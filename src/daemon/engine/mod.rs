//! The daemon's loop. It keeps the schedule, hands all work on files to the pool, and publishes the
//! board. It makes no file system call itself, so no disk can stop it.
//!
//! Each `turn` is given the time. It takes in the tasks that have ended, submits those that are due,
//! and publishes what has changed. `intake` leads a file from its sighting to a run, `chores` has the
//! work on the output folder, `statements` takes what no trace tells, `publishing` makes the board, and `shutdown` ends the loop.

mod chores;
mod intake;
mod publishing;
mod shutdown;
mod statements;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::admission::Refusals;
use super::admission::probe::Probed;
use super::admission::rules::Policy;
use super::command::Command;
use super::ended_runs::{EndedRun, EndedRuns};
use super::life::{Mode, Need};
use super::output::Outputs;
use super::run::{FollowedRun, RunContext};
use super::run_table::RunTable;
use super::service::Service;
use super::step::{Followed, Stepped};
use super::{Config, Remote, Role};
use crate::api::board::Board;
use crate::copier::Environment;
use crate::foreign::mapped::EventMap;
use crate::input::finding::{Finder, FolderLook, Reach, Sighting};
use crate::input::foreign::load_event_map;
use crate::job::testimony::CommandEnd;
use crate::os::executor::pool::{Pool, PoolSettings};
use crate::os::timeouts;
use crate::pipeline::CHUNK_BYTES;
use chores::{Chore, ChoreDone, Chores};
use publishing::Publisher;
use statements::Amendments;

const POOL_SETTINGS: PoolSettings = PoolSettings {
    thread_name: "decode",
    threads_per_group: 16,
    computing_timeout: timeouts::POOL_THREAD_COMPUTING,
    buffer_bytes: CHUNK_BYTES,
};

/// What a task of the pool works on.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Subject {
    Folder(PathBuf),
    File(PathBuf),
    /// An old trace, whose output an earlier daemon may have left unfinished.
    OutputOf(PathBuf),
    Run(u64),
    Chore(Chore),
    /// Files are closed, which on a network file system is a call to its server, or an amended result
    /// is saved. The daemon's exit waits for these.
    Closing,
}

enum TaskOutcome {
    Looked(Box<FolderLook>),
    Probed(Box<Probed>),
    Stepped(Box<Stepped>),
    Chore(ChoreDone),
    Closed,
}

pub struct Engine {
    role: Role,
    mode: Mode,
    context: Arc<RunContext>,
    commands: mpsc::Receiver<Command>,
    pool: Pool<Subject, TaskOutcome>,
    finder: Finder,
    /// At the very end, a writer that lives on must not bring its run back for ever.
    is_finding: bool,
    policy: Policy,
    /// The files that the pool is reading, each with the sighting that has come meanwhile.
    probing: HashMap<PathBuf, Option<Sighting>>,
    refusals: Refusals,
    runs: RunTable,
    ended_runs: EndedRuns,
    /// `run` tells it just before the daemon finishes.
    command_end: Option<CommandEnd>,
    amendments: Arc<Amendments>,
    /// `watch.map`, by which other programs' FxT traces are followed.
    event_map: Option<Arc<EventMap>>,
    chores: Chores,
    service: Option<Service>,
    publisher: Publisher,
    /// When a run last decoded something or came to its end.
    progress_at: Instant,
    internal_errors: u64,
}

impl Engine {
    /// The watch begins `now`: what has not changed since may be old.
    pub fn new(
        config: Config,
        role: Role,
        (remote, commands): (Remote, mpsc::Receiver<Command>),
        board: watch::Sender<Arc<Board>>,
        now: Instant,
    ) -> anyhow::Result<Engine> {
        let outputs = Outputs::new(&config, role);
        let reach = Reach {
            depth: config.watch.depth,
            poll_interval: config.watch.poll_interval,
            skipped_folder: outputs.dir.clone(),
        };
        let notice = remote.clone();
        let wake = config.watch.notify.then_some(move || notice.send(Command::Notice));
        let mut finder = Finder::new(reach, now, wake);
        config.watch.paths.iter().for_each(|path| finder.add(path, now));
        let is_guest = role == Role::Guest;
        let policy = Policy {
            this_host_only: config.watch.this_host_only,
            unwatched_for: if is_guest { Duration::MAX } else { Duration::ZERO },
        };
        let environment = if is_guest { Environment::own() } else { Environment::default() };
        Ok(Engine {
            role,
            mode: Mode::Following,
            service: (!is_guest).then(|| Service::new(&outputs.dir, remote.clone(), now)),
            event_map: config.watch.map.as_deref().map(load_event_map).transpose()?.map(Arc::new),
            context: Arc::new(RunContext { config, role, outputs, environment }),
            commands,
            pool: Pool::new(POOL_SETTINGS, move || remote.send(Command::Collect)),
            finder,
            is_finding: true,
            policy,
            probing: HashMap::new(),
            refusals: Refusals::default(),
            runs: RunTable::new(now),
            ended_runs: EndedRuns::new(is_guest),
            command_end: None,
            amendments: Arc::default(),
            chores: Chores::new(now),
            publisher: Publisher::new(board, now),
            progress_at: now,
            internal_errors: 0,
        })
    }

    /// Runs until it is told to finish or to stop. The server is up by now.
    pub fn serve(mut self) {
        self.service.iter().for_each(Service::announce);
        let mut wake_at = Instant::now();
        loop {
            match self.obey_until(wake_at) {
                Some(Mode::Finishing) => return self.finish(),
                Some(_) => return self.stop(),
                None => wake_at = self.turn(Instant::now()),
            }
        }
    }

    /// Sleeps until this time or the next command. Returns the mode that a command has asked for.
    fn obey_until(&mut self, wake_at: Instant) -> Option<Mode> {
        let pause = wake_at.saturating_duration_since(Instant::now());
        let mut next = self.commands.recv_timeout(pause).ok();
        while let Some(command) = next {
            let now = Instant::now();
            match command {
                Command::Collect => {}
                Command::Notice => self.finder.take_events(now),
                Command::Add(path) => self.finder.add(&path, now),
                Command::Hints(hints) => self.publisher.given_hints = hints,
                Command::TimeLimit(time) => {
                    let limit = &self.context.config.time_limit;
                    *limit.lock() = Some(time);
                }
                Command::Tell(statement) => self.hear(statement),
                Command::UnwatchedFor(time) => self.learn_unwatched_time(time, now),
                Command::Finish => return Some(Mode::Finishing),
                Command::Stop => return Some(Mode::Stopping),
            }
            next = self.commands.try_recv().ok();
        }
        None
    }

    /// Returns when the next turn is due.
    fn turn(&mut self, now: Instant) -> Instant {
        for (subject, outcome) in self.pool.take_ended() {
            self.take_in(subject, outcome, now);
        }
        if self.is_finding {
            for mut look in self.finder.take_due(now) {
                self.pool.submit(Subject::Folder(look.path().into()), Some(look.device()), |_| {
                    look.run(Instant::now());
                    TaskOutcome::Looked(Box::new(look))
                });
            }
        }
        let memory = self.context.config.limits.memory.0 as usize;
        let memory = memory.saturating_sub(self.ended_runs.memory_bytes());
        for (number, step) in self.runs.take_due(now, self.mode, memory) {
            let context = self.context.clone();
            self.pool.submit(Subject::Run(number), None, move |chunk| {
                TaskOutcome::Stepped(Box::new(step.run(&context, chunk)))
            });
        }
        let chores_due = self.start_chores(now);
        let pool_due = self.pool.supervise(now);
        self.report_stalls();
        let board_due = self.publish_if_due(now);
        let watchdog_due = self.service.as_mut().and_then(|service| service.feed_watchdog(now));
        let finder_due = self.is_finding.then(|| self.finder.due());
        let others = [finder_due, self.runs.due(), Some(chores_due), pool_due, watchdog_due];
        others.into_iter().flatten().fold(board_due, Instant::min)
    }

    fn take_in(&mut self, subject: Subject, outcome: Option<TaskOutcome>, now: Instant) {
        let Some(outcome) = outcome else { return self.give_up(subject, now) };
        match (subject, outcome) {
            (_, TaskOutcome::Looked(look)) => self.take_in_look(*look, now),
            (Subject::File(path) | Subject::OutputOf(path), TaskOutcome::Probed(probed)) => {
                self.take_in_probe(&path, *probed, now)
            }
            (Subject::Run(number), TaskOutcome::Stepped(stepped)) => {
                self.take_in_step(number, *stepped, now)
            }
            (Subject::Chore(chore), TaskOutcome::Chore(done)) => self.take_in_chore(chore, done),
            _ => {}
        }
    }

    /// A task has panicked. Only what it worked on is lost.
    fn give_up(&mut self, subject: Subject, now: Instant) {
        self.internal_errors += 1;
        self.publisher.is_outdated = true;
        tracing::error!("{}: given up after an internal error", self.name_of(&subject));
        match subject {
            Subject::Run(number) => {
                let slot = self.runs.remove(number);
                self.close(slot);
            }
            Subject::File(path) | Subject::OutputOf(path) => {
                self.take_in_probe(&path, Probed::Vanished, now)
            }
            Subject::Chore(chore) => self.take_in_chore(chore, ChoreDone::Failed),
            Subject::Folder(_) | Subject::Closing => {}
        }
    }

    fn take_in_step(&mut self, number: u64, stepped: Stepped, now: Instant) {
        let is_retired = stepped.need == Need::Nothing;
        if is_retired || stepped.need == Need::Decoding {
            self.progress_at = now;
        }
        let returned = self.runs.put_back(number, stepped, now);
        self.publisher.is_outdated |= returned.has_new_view || is_retired;
        if let Some(id) = returned.new_id {
            self.ended_runs.forget_id(&id);
        }
        match returned.released {
            Some(Followed::Starpu(run)) if is_retired => self.retire(number, run, now),
            Some(run) => self.close(run),
            None => {}
        }
        for candidate in returned.candidates {
            self.route(Box::new(candidate), now);
        }
    }

    fn retire(&mut self, number: u64, run: Box<FollowedRun>, now: Instant) {
        let place = &run.reader.place;
        if let Some(mut view) = run.shown().cloned() {
            let whose = view.user_and_job();
            tracing::info!(
                "{place}: {}, after {} events ({whose})",
                view.status,
                view.snapshot.events
            );
            self.chores.note_ended(&view.id);
            self.amend_retiring_run(&mut view);
            self.ended_runs.add(EndedRun {
                number,
                key: run.reader.key.clone(),
                extent: run.reader.extent(),
                view,
                timeline_bytes: run.timeline_bytes(),
                is_kept: self.role == Role::Service && self.finder.is_named(place.path()),
                is_shown: true,
                ended_at: now,
            });
        }
        // Its path may hold the next run, or have grown since the last look.
        self.finder.report_again(place.path(), now);
        if self.context.config.convert.enabled {
            self.chores.offer_for_conversion(run, now);
        } else {
            self.close(run);
        }
    }

    /// Drops something that holds open files.
    fn close(&self, holder: impl Send + 'static) {
        self.pool.submit(Subject::Closing, None, move |_| {
            drop(holder);
            TaskOutcome::Closed
        });
    }
}
