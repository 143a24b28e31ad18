//! Life as a service: systemd's protocol, stop signals, and knowing that the last daemon was killed.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use crate::os::host;

const MARK_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Service {
    watchdog: Option<Duration>,
    fed: Instant,
    /// A file that only a killed daemon leaves. Every trace older than it had been dealt with.
    mark: PathBuf,
    marked: (Instant, SystemTime),
    pub watching_since: SystemTime,
}

impl Service {
    pub fn new(output_dir: &Path) -> Service {
        let started = SystemTime::now();
        let mark = output_dir.join(format!(".watching-{}", host::name().replace('/', "_")));
        let left = mark.symlink_metadata().and_then(|mark| mark.modified());
        let watching_since = left.map_or(started, |left| left.min(started));
        let (now, watchdog) = (Instant::now(), sd_notify::watchdog_enabled());
        Service { watchdog, fed: now, mark, marked: (now, started), watching_since }
    }

    pub fn start(&self) {
        self.set_mark(self.watching_since);
        notify(NotifyState::Ready);
    }

    /// Called by the decoding loop alone, so systemd restarts us when that hangs. Returns how long
    /// the loop may sleep.
    pub fn turn(&mut self) -> Duration {
        if self.marked.0.elapsed() > MARK_INTERVAL {
            self.set_mark(self.marked.1);
            self.marked = (Instant::now(), SystemTime::now());
        }
        let Some(interval) = self.watchdog.map(|limit| limit / 4) else { return MARK_INTERVAL };
        if self.fed.elapsed() >= interval {
            self.fed = Instant::now();
            notify(NotifyState::Watchdog);
        }
        interval
    }

    pub fn stop(&self) {
        notify(NotifyState::Stopping);
        let _ = std::fs::remove_file(&self.mark);
    }

    /// Without an output folder there is nothing to go on with after a restart.
    fn set_mark(&self, time: SystemTime) {
        let _ = std::fs::remove_file(&self.mark);
        let mark = File::options().write(true).create_new(true).mode(0o600).open(&self.mark);
        let _ = mark.and_then(|mark| mark.set_modified(time));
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

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: All zeros are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
