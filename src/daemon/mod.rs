//! Follows the traces under the watched paths into the output folder, and onto the board.
//!
//! `Daemon::start` starts the server and the `engine`. The engine has the `pool` look through the
//! folders, passes what is found through `admission`, and gives each `run` its `step`s until
//! `liveness` finds it over. Dropping the daemon stops it, and `finish` ends all its runs.

mod admission;
mod command;
mod config;
mod conversion;
mod converter;
mod ended_runs;
mod engine;
mod flags;
mod foreign;
mod hints;
mod life;
mod liveness;
mod output;
mod past_runs;
mod retention;
mod retry;
mod run;
mod run_table;
mod service;
mod step;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::Context;

use crate::api::board::{Board, BoardFeed, Health};
use crate::job::testimony::Statement;
use crate::os::{clock, log};
use crate::server::{self, PushOrigin, Pushed, Pusher, Server, TakenPort};
#[cfg(test)]
pub use admission::Reason;
use command::Command;
pub use config::Config;
pub use converter::Converter;
use engine::Engine;
pub use flags::Flags;
pub use service::StopSignals;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Follows whatever appears, and reports to systemd.
    Service,
    /// Follows a command's own folder, in which no trace is too old.
    Guest,
}

/// Follows and serves until it is dropped. That stops it without ending any run's output, so a
/// later daemon can go on with it.
pub struct Daemon {
    server: Server,
    pusher: Option<Pusher>,
    output_dir: PathBuf,
    board: BoardFeed,
    remote: Remote,
    engine: Option<JoinHandle<()>>,
}

/// Reaches a daemon from any thread.
#[derive(Clone)]
pub struct Remote(mpsc::Sender<Command>);

impl Daemon {
    pub fn start(config: Config, taken_port: TakenPort, role: Role) -> anyhow::Result<Daemon> {
        log::never_block();
        let (commands, received) = mpsc::channel();
        let remote = Remote(commands);
        let health = Health { heartbeat: clock::unix_now(), ..Health::default() };
        let (publisher, board) =
            tokio::sync::watch::channel(Arc::new(Board { health, ..Board::default() }));

        // A `run` pushes for its job, and goes on without if it cannot.
        let is_pushing_itself = config.launch.is_none();
        let push_url = if is_pushing_itself { server::check_push(&config.metrics)? } else { None };
        let output_dir = config.output.dir();
        let began = Instant::now();
        let engine =
            Engine::new(config.clone(), role, (remote.clone(), received), publisher, began)?;
        if role == Role::Service {
            // A trace that is written once we serve must not be dated before the watch began.
            std::thread::sleep(service::FILE_TIME_LAG.saturating_sub(began.elapsed()));
        }
        let server = Server::start(&config.server, &config.metrics, taken_port, board.clone())?;
        let mut pusher = None;
        if let Some(url) = push_url {
            pusher = server.push(&config.metrics, PushOrigin::Daemon)?;
            tracing::info!("pushing to {url}");
        }
        let engine = std::thread::Builder::new()
            .name("engine".into())
            .spawn(move || engine.serve())
            .context("cannot start the engine")?;
        Ok(Daemon { server, pusher, output_dir, board, remote, engine: Some(engine) })
    }

    /// Where a browser finds the page, without any token.
    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn token_notice(&self) -> Option<&str> {
        self.server.token_notice()
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.server.address()
    }

    /// It is made when the first run needs it.
    pub fn output_dir(&self) -> &Path {
        &self.output_dir
    }

    pub fn board(&self) -> Arc<Board> {
        self.board.borrow().clone()
    }

    pub fn feed(&self) -> BoardFeed {
        self.board.clone()
    }

    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    /// Adds sentences to the board's hints, in place of those given before.
    pub fn set_hints(&self, hints: Vec<String>) {
        self.remote.send(Command::Hints(hints));
    }

    /// False once the engine has failed.
    pub fn is_running(&self) -> bool {
        self.engine.as_ref().is_some_and(|engine| !engine.is_finished())
    }

    /// For when every traced process is gone: reads all that they left, ends their outputs, and
    /// returns the last board. Runs on a stalled disk are left after some ten seconds.
    pub fn finish(mut self) -> Arc<Board> {
        self.end(Command::Finish);
        self.board()
    }

    fn end(&mut self, command: Command) {
        self.remote.send(command);
        if let Some(engine) = self.engine.take() {
            // A panic has been printed already.
            let _ = engine.join();
        }
        if let Some(pusher) = self.pusher.take() {
            pusher.push_last(None, Pushed::default());
            pusher.wait();
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.end(Command::Stop);
    }
}

impl Remote {
    /// Follows one more file or folder, as if it had been named at the start.
    pub fn add_path(&self, path: &Path) {
        self.send(Command::Add(path.into()));
    }

    /// Tells the Unix time at which the batch system will end the job.
    pub fn set_time_limit(&self, time: f64) {
        self.send(Command::TimeLimit(time));
    }

    /// Adds what no trace tells to the runs that it is about.
    pub fn tell(&self, statement: Statement) {
        self.send(Command::Tell(statement));
    }

    fn send(&self, command: Command) {
        // A daemon that has stopped needs no more commands.
        let _ = self.0.send(command);
    }
}
