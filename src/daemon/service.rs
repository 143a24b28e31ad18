//! Life as a service: systemd's protocol, stop signals, and the mark that tells the next daemon
//! since when nobody has been watching.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use super::Remote;
use super::command::Command;
use crate::input::finding::LONGEST_WAIT;
use crate::os::draft::Draft;
use crate::os::process::is_ignored;
use crate::os::timeouts;
use crate::os::{executor, host};

/// A file's time lags behind the clock by up to one tick of the kernel.
pub(super) const FILE_TIME_LAG: Duration = Duration::from_millis(12);

pub(super) struct Service {
    watchdog: Option<Duration>,
    fed_at: Instant,
    started_at: Instant,
    mark_path: PathBuf,
    /// The time from the earlier daemon's mark to our start, once that has been read.
    pub unwatched_for: Option<Duration>,
}

/// An empty file in the output folder. Every trace older than its time has been dealt with.
pub(super) struct Mark {
    path: PathBuf,
    time: SystemTime,
}

impl Service {
    /// Reads the earlier daemon's mark, and tells the engine. Without one, it makes the first.
    pub fn new(output_dir: &Path, engine: Remote, now: Instant) -> Service {
        let mark_path = output_dir.join(format!(".watching-{}", host::name().replace('/', "_")));
        let mark = Mark { path: mark_path.clone(), time: SystemTime::now() - now.elapsed() };
        executor::within(timeouts::WATCH_MARK, move || {
            let earlier = mark.path.symlink_metadata().and_then(|file| file.modified()).ok();
            let unwatched_for = earlier.and_then(|earlier| mark.time.duration_since(earlier).ok());
            engine.send(Command::UnwatchedFor(unwatched_for.unwrap_or_default()));
            if unwatched_for.is_none() {
                mark.write();
            }
        });
        let watchdog = sd_notify::watchdog_enabled();
        Service { watchdog, fed_at: now, started_at: now, mark_path, unwatched_for: None }
    }

    pub fn announce(&self) {
        notify(NotifyState::Ready);
    }

    pub fn announce_stop(&self) {
        notify(NotifyState::Stopping);
    }

    /// The engine's loop alone calls this, so systemd restarts us if that hangs. Returns when it
    /// must be called again.
    pub fn feed_watchdog(&mut self, now: Instant) -> Option<Instant> {
        let interval = self.watchdog? / 4;
        if now >= self.fed_at + interval {
            self.fed_at = now;
            notify(NotifyState::Watchdog);
        }
        Some(self.fed_at + interval)
    }

    /// The mark to leave in case we are killed. It lags by as long as a trace can go unnoticed.
    pub fn running_mark(&self, now: Instant) -> Option<Mark> {
        let running_for = now.saturating_duration_since(self.started_at);
        let lag = (running_for + self.unwatched_for?).min(2 * LONGEST_WAIT);
        self.mark_at(SystemTime::now() - lag)
    }

    /// `None` until the earlier mark has been read, since it must not be lost.
    pub fn mark_at(&self, time: SystemTime) -> Option<Mark> {
        self.unwatched_for.map(|_| Mark { path: self.mark_path.clone(), time })
    }
}

impl Mark {
    /// Without an output folder there is nothing to go on with after a restart.
    pub fn write(self) {
        let write = || {
            let draft = Draft::beside(&self.path)?;
            draft.file().set_modified(self.time - FILE_TIME_LAG)?;
            draft.put_at(&self.path)
        };
        if let Err(error) = write() {
            tracing::debug!("cannot write {}: {error}", self.path.display());
        }
    }
}

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot report to systemd: {error}");
    }
}

/// SIGTERM, SIGINT and, unless under `nohup`, SIGHUP. A second SIGTERM or SIGINT ends the process at
/// once; a terminal that closes may well send two SIGHUP.
pub struct StopSignals(mpsc::Receiver<()>);

impl StopSignals {
    pub fn catch() -> anyhow::Result<StopSignals> {
        let install = || {
            let stopping = Arc::new(AtomicBool::new(false));
            for signal in [SIGTERM, SIGINT] {
                signal_hook::flag::register_conditional_default(signal, stopping.clone())?;
                signal_hook::flag::register(signal, stopping.clone())?;
            }
            // Under a file size limit, a write must fail rather than end us.
            signal_hook::flag::register(SIGXFSZ, Arc::default())?;
            let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
            if !is_ignored(SIGHUP) {
                signals.add_signal(SIGHUP)?;
            }
            let (sender, receiver) = mpsc::channel();
            let forward = move || signals.forever().try_for_each(|_| sender.send(()));
            std::thread::Builder::new().name("signals".into()).spawn(forward)?;
            std::io::Result::Ok(StopSignals(receiver))
        };
        install().context("cannot catch signals")
    }

    /// Whether one arrives within this time.
    pub fn arrive_within(&self, time: Duration) -> bool {
        self.0.recv_timeout(time) != Err(RecvTimeoutError::Timeout)
    }
}
