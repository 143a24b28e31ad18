//! The decoding loop: finds runs, gives each its turn, and publishes the board.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use tokio::sync::watch;

use super::admission::Admission;
use super::conversion::Conversions;
use super::output::{Outputs, disk};
use super::run::RunContext;
use super::run_table::RunTable;
use super::service::Service;
use super::{Config, Remote, Role, hints};
use crate::api::board::{Board, Health};
use crate::copier::Environment;
use crate::input::growing::{Finder, Reach};
use crate::os::clock;
use crate::pipeline::CHUNK_BYTES;
use crate::text::printable;

/// How often runs are looked at and published, while there are any.
const TICK: Duration = Duration::from_millis(100);
const IDLE_TICK: Duration = Duration::from_secs(1);
/// Snapshots take at most one part in this many of the time.
const PUBLISHING_THRIFT: u32 = 5;
/// After catching up for this long, the figures do not wait for the next tick.
const LONG_SPELL: Duration = Duration::from_millis(50);
const FINISHING_ROUNDS: usize = 2;
/// How long a daemon that is told to stop may go on with what has been written already.
const STOPPING_TIME: Duration = Duration::from_secs(3);
const CHORE_INTERVAL: Duration = Duration::from_secs(5);
/// How long nothing may appear before the log says why that may be.
const HINT_DELAY: Duration = Duration::from_secs(3);

pub enum Command {
    /// Something has happened in a watched folder.
    Wake,
    Add(PathBuf),
    Hints(Vec<String>),
    Finish,
    Stop,
}

pub struct Engine {
    finder: Finder,
    admission: Admission,
    run_table: RunTable,
    conversions: Conversions,
    context: RunContext,
    service: Option<Service>,
    publisher: watch::Sender<Arc<Board>>,
    publish_at: Instant,
    busy_since: Option<Instant>,
    chores_at: Instant,
    retention_at: Instant,
    started: Instant,
    disk: Option<(u64, u64)>,
    given_hints: Vec<String>,
    logged_hints: Vec<String>,
}

impl Engine {
    pub fn new(
        config: Config,
        role: Role,
        remote: Remote,
        publisher: watch::Sender<Arc<Board>>,
    ) -> anyhow::Result<Engine> {
        let outputs = Outputs::new(&config).context("cannot start the writing thread")?;
        let watch = &config.watch;
        let reach = Reach {
            depth: watch.depth,
            poll_interval: watch.poll_interval,
            skipped_folder: outputs.dir.clone(),
        };
        let mut finder =
            Finder::new(reach, watch.notify.then_some(move || remote.send(Command::Wake)));
        watch.paths.iter().for_each(|path| finder.add(path));
        let service = (role == Role::Service).then(|| Service::new(&outputs.dir));
        let watching_since =
            service.as_ref().map_or(SystemTime::UNIX_EPOCH, |service| service.watching_since);
        let environment =
            if role == Role::Guest { Environment::own() } else { Environment::default() };
        let now = Instant::now();
        Ok(Engine {
            admission: Admission::new(watching_since, finder.scan()),
            finder,
            run_table: RunTable::new(role == Role::Guest),
            conversions: Conversions::default(),
            context: RunContext {
                config,
                outputs,
                environment,
                chunk: vec![0; CHUNK_BYTES],
                finishing: false,
            },
            service,
            publisher,
            publish_at: now,
            busy_since: None,
            chores_at: now,
            retention_at: now,
            started: now,
            disk: None,
            given_hints: Vec::new(),
            logged_hints: Vec::new(),
        })
    }

    pub fn first_board() -> Board {
        Board {
            health: Health { heartbeat: clock::unix_now(), ..Health::default() },
            ..Board::default()
        }
    }

    /// The server is up.
    pub fn announce(&self) {
        self.service.iter().for_each(Service::start);
    }

    pub fn serve(mut self, commands: &mpsc::Receiver<Command>) {
        self.admission.scan(&mut self.finder, &mut self.run_table, &mut self.context);
        let mut pause = self.turn();
        loop {
            for command in commands.recv_timeout(pause).into_iter().chain(commands.try_iter()) {
                match command {
                    Command::Wake => self.finder.hurry(Duration::ZERO),
                    Command::Add(path) => self.finder.add(&path),
                    Command::Hints(hints) => self.given_hints = hints,
                    Command::Finish => return self.finish(),
                    Command::Stop => return self.stop(),
                }
            }
            pause = self.turn();
        }
    }

    /// Returns how long the loop may sleep.
    fn turn(&mut self) -> Duration {
        let was_idle = self.run_table.is_idle();
        if Instant::now() >= self.finder.due() {
            self.admission.scan(&mut self.finder, &mut self.run_table, &mut self.context);
        }
        let is_busy = self.run_table.take_turns(&mut self.context, TICK);
        let now = Instant::now();
        let spell = self.busy_since.take_if(|_| !is_busy).map(|since| now - since);
        self.busy_since = self.busy_since.or(is_busy.then_some(now));
        if (was_idle && !self.run_table.is_idle()) || spell >= Some(LONG_SPELL) {
            self.publish_at = now;
        }
        if now >= self.chores_at {
            self.do_chores();
        }
        if now >= self.publish_at {
            if !is_busy {
                self.context.outputs.writer_thread.settle(TICK / 10);
            }
            self.publish();
        }
        let watchdog = self.service.as_mut().map_or(IDLE_TICK, Service::turn);
        let wake_at = if is_busy { now } else { self.publish_at.min(self.finder.due()) };
        wake_at.saturating_duration_since(Instant::now()).min(watchdog)
    }

    fn publish(&mut self) {
        let began = Instant::now();
        let was_idle = self.run_table.is_idle();
        for run in self.run_table.retire(&self.context) {
            if let Some(shown) = run.shown() {
                tracing::info!(
                    "{}: {}, after {} events",
                    run.stream.place,
                    shown.status,
                    shown.snapshot.events
                );
            }
            // Its path may hold the next run, or have grown since the last look.
            self.finder.report_again(run.stream.place.path());
            self.conversions.offer(run, &self.context);
        }
        if self.run_table.is_idle() && !was_idle {
            self.context.outputs.writer_thread.release_buffers();
        }
        self.conversions.advance(&self.run_table, &self.context);
        self.show();
        let tick =
            if self.run_table.is_idle() && self.conversions.is_idle() { IDLE_TICK } else { TICK };
        self.publish_at = began + tick.max(began.elapsed() * PUBLISHING_THRIFT);
    }

    fn show(&mut self) {
        let runs = self.run_table.show(&self.context.config, self.context.finishing);
        let mut hints = self.given_hints.clone();
        if runs.is_empty() {
            hints.extend(self.explain());
        }
        let health = Health {
            heartbeat: clock::unix_now(),
            runs_started: self.run_table.arrivals(),
            refused: self.admission.counts.clone(),
            disk: self.disk,
            is_converting: !self.conversions.is_idle(),
        };
        self.publisher.send_replace(Arc::new(Board { runs, hints, health }));
    }

    fn explain(&mut self) -> Vec<String> {
        let hints = hints::explain(&self.finder, &self.admission);
        if self.service.is_some()
            && self.run_table.arrivals() == 0
            && self.started.elapsed() >= HINT_DELAY
        {
            if self.logged_hints.is_empty() {
                tracing::info!("no trace has appeared yet");
            }
            for hint in &hints {
                if !self.logged_hints.contains(hint) && self.logged_hints.len() < 32 {
                    tracing::info!("{}", printable(hint));
                    self.logged_hints.push(hint.clone());
                }
            }
        }
        hints
    }

    fn do_chores(&mut self) {
        let (now, dir) = (Instant::now(), &self.context.outputs.dir);
        self.chores_at = now + CHORE_INTERVAL;
        self.disk = crate::os::disk::space(dir);
        self.admission.tidy();
        return_free_memory();
        if let Some(retention) =
            self.context.config.output.retention.filter(|_| now >= self.retention_at)
        {
            self.retention_at = now + (retention / 10).min(Duration::from_secs(600));
            // Removing large files takes a while on a shared file system.
            let dir = dir.clone();
            let _ =
                std::thread::Builder::new().spawn(move || disk::remove_old_runs(&dir, retention));
        }
    }

    /// Reads what has arrived, as far as time allows. A run that goes on is not ended.
    fn stop(&mut self) {
        let began = Instant::now();
        self.finder.look_at_everything();
        self.admission.scan(&mut self.finder, &mut self.run_table, &mut self.context);
        self.service.iter().for_each(Service::stop);
        self.run_table.look_again();
        while self.run_table.take_turns(&mut self.context, TICK) && began.elapsed() < STOPPING_TIME
        {
        }
        self.context.outputs.writer_thread.settle(TICK);
        self.show();
    }

    fn finish(&mut self) {
        self.context.finishing = true;
        // A second round is for runs that waited for room. A writer that lives on must not keep us.
        for _ in 0..FINISHING_ROUNDS {
            self.finder.look_at_everything();
            self.admission.scan(&mut self.finder, &mut self.run_table, &mut self.context);
            while !self.run_table.is_idle() || !self.conversions.is_idle() {
                if !self.run_table.take_turns(&mut self.context, TICK) {
                    self.context.outputs.writer_thread.settle(TICK);
                    self.publish();
                    std::thread::sleep(TICK / 20);
                }
            }
        }
        self.publish();
    }
}

/// glibc keeps what a thousand jobs or a crowd of viewers have freed, unless it is asked.
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only gives unused pages back to the system.
    unsafe {
        libc::malloc_trim(0);
    }
}
