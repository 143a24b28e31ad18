//! Whether a run is alive, silent or over. A trace has no end mark, so this weighs the signs.
//!
//! After each look at a run's files, `Liveness::observe` notes what has changed. `status` and
//! `end` then judge the `Signs`. All times are the local monotonic clock's, and the caller gives
//! them: neither a step of the wall clock nor another host's clock can change a judgement.

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use super::config::WatchSettings;
use crate::api::board::Status;
use crate::input::reader::Extent;
use crate::input::tail::{Look, ProcessState};
use crate::model::vocabulary::Phase;
use crate::os::host::{Presence, Recorder};
use crate::text::named::named_enum;

/// A copier reports several times a second, so after this long it counts as gone.
pub const COPIER_SILENCE: Duration = Duration::from_secs(3);
/// A clean shutdown is in the last flush, which may still be arriving.
const AFTER_SHUTDOWN: Duration = Duration::from_millis(500);
/// The header's pid is only a hint, so the file must be quiet too.
pub const AFTER_EXIT: Duration = Duration::from_secs(2);
/// Around a flush, bytes are missing for a moment. For longer, the trace file has been lost.
const LONGEST_GAP: Duration = Duration::from_secs(3);

/// What has been seen of one run over time.
pub struct Liveness {
    /// `None` once the trace has grown while its process seemed gone, as it does in a replay.
    pub recorder: Option<Recorder>,
    extent: Extent,
    changed_at: Instant,
    /// For how long the files had been quiet when they were first seen.
    quiet_before: Duration,
    copier_look: Option<Look>,
    copier_heard_at: Option<Instant>,
    /// The latest time at which all that the files held had been decoded.
    drained_at: Instant,
    has_news: bool,
}

impl Liveness {
    /// A first look says nothing of the copier: its report could be from long ago.
    pub fn new(now: Instant, extent: Extent, look: Option<Look>, quiet_for: Duration) -> Liveness {
        Liveness {
            recorder: None,
            extent,
            changed_at: now,
            quiet_before: quiet_for,
            copier_look: look,
            copier_heard_at: None,
            drained_at: now,
            has_news: false,
        }
    }

    /// Takes how far the files go now, and the copier's latest report.
    pub fn observe(&mut self, now: Instant, extent: Extent, look: Option<Look>) {
        if extent != self.extent {
            self.extent = extent;
            self.changed_at = now;
            self.quiet_before = Duration::ZERO;
            self.has_news = true;
        }
        if look.is_some() && look != self.copier_look {
            self.copier_look = look;
            self.hear_copier(now);
        }
    }

    pub fn hear_copier(&mut self, now: Instant) {
        self.copier_heard_at = Some(now);
        self.has_news = true;
    }

    /// Whether the files have grown or the copier has reported, since the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    pub fn note_drained(&mut self, now: Instant) {
        self.drained_at = now;
    }

    /// For how long the files have not changed.
    pub fn quiet_for(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.changed_at) + self.quiet_before
    }

    /// For how long decoding has been behind the files.
    pub fn behind_for(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.drained_at)
    }

    /// `None` until the copier has been seen to report.
    pub fn copier_silent_for(&self, now: Instant) -> Option<Duration> {
        self.copier_heard_at.map(|heard_at| now.saturating_duration_since(heard_at))
    }
}

/// How a run stands at one moment. Gathering these takes no system call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signs {
    pub phase: Phase,
    /// What the copier last said of the job, if there is a tail file.
    pub copier_says: Option<ProcessState>,
    pub copier_silent_for: Option<Duration>,
    pub quiet_for: Duration,
    pub behind_for: Duration,
    /// For how long the next bytes have been missing, though later ones are there.
    pub blocked_for: Duration,
    /// Bytes can be decoded without a further look.
    pub has_more: bool,
    /// All is decoded, and the tail file has nothing that the trace lacks.
    pub is_read_whole: bool,
    /// Bytes lie past the size in the header.
    pub is_in_flush: bool,
    /// Another run has overwritten the trace.
    pub is_replaced: bool,
    /// This StarPU records nothing of a shutdown while tracing is paused.
    pub ends_unseen_in_pause: bool,
    /// The pipeline has been told that nothing more will come.
    pub has_ended: bool,
    /// All the lines so far are in the Paje file, or never will be.
    pub is_written: bool,
}

/// What has become of the run's trace file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFate {
    /// It is where it was, or its tail file says that it is still to come.
    InPlace,
    Moved,
    Deleted,
}

named_enum! {
    /// Why a run counts as over.
    pub enum End {
        CopierSaw = "the copier saw the process or its tracing end",
        Replaced = "another run has overwritten the trace",
        Shutdown = "the trace ends in StarPU's shutdown",
        ProcessGone = "its process is gone",
        Deleted = "its trace is deleted, and its process cannot be seen",
        LastFlushInPause = "a flush ends in a pause, which only the last one does",
        TornFlush = "a flush has stood unfinished for watch.stale_after",
        Lost = "its trace has been out of place and quiet for watch.stale_after",
        GivenUp = "nothing has come for watch.give_up_after, and its process cannot be seen",
    }
}

impl Signs {
    fn has_live_copier(&self) -> bool {
        self.copier_says == Some(ProcessState::Recording)
            && self.copier_silent_for.is_some_and(|silence| silence < COPIER_SILENCE)
    }

    /// Whether records arrive as they are made, so that silence means that nothing happens.
    pub fn is_live(&self) -> bool {
        !self.has_ended && self.has_live_copier() && self.blocked_for < LONGEST_GAP
    }

    /// The status, and the reason for it.
    pub fn status(&self, settings: &WatchSettings) -> (Status, &'static str) {
        let is_whole = self.is_read_whole && !self.is_live();
        let is_silent = self.quiet_for.max(self.blocked_for) >= settings.stale_after;
        match self.phase {
            // Whoever sees that a run has ended may open its Paje file, so that comes first.
            Phase::Finished if self.is_written && (self.has_ended || is_whole) => {
                (Status::Finished, "StarPU has shut down, and all is written")
            }
            _ if self.is_written && self.has_ended => {
                (Status::Aborted, "it is over, and the trace shows no shutdown")
            }
            _ if self.copier_says == Some(ProcessState::Stopped) => {
                (Status::Stale, "the copier says that the process is stopped")
            }
            _ if is_silent && !self.has_more && !self.is_live() => {
                (Status::Stale, "nothing has come for watch.stale_after, and no copier reports")
            }
            Phase::Starting => (Status::Starting, "no worker is up yet"),
            Phase::Paused => (Status::Paused, "the program has switched tracing off"),
            Phase::Running | Phase::Finished => (Status::Running, "its workers are up"),
        }
    }

    /// How many seconds from now the figures turn stale unless newer ones come; negative if they
    /// have. They also do when the daemon is behind the files for that long.
    pub fn seconds_until_stale(&self, settings: &WatchSettings) -> f64 {
        let (age, allowed) = match self.is_live() {
            true => (self.behind_for, settings.stale_after.max(COPIER_SILENCE)),
            false => (self.behind_for.max(self.quiet_for), settings.stale_after),
        };
        allowed.as_secs_f64() - age.as_secs_f64()
    }

    /// Why the run is over, if it is. It must have been read as far as it can be. `inquire` asks
    /// the system about the process and the file, and is called only if the answer matters.
    pub fn end(
        &self,
        settings: &WatchSettings,
        inquire: impl FnOnce() -> (Presence, FileFate),
    ) -> Option<End> {
        let after = |quiet: Duration, end: End| (self.quiet_for >= quiet).then_some(end);
        if matches!(self.copier_says, Some(ProcessState::Gone | ProcessState::Closed)) {
            return Some(End::CopierSaw);
        }
        if self.has_live_copier() {
            return None;
        }
        if self.is_replaced {
            return Some(End::Replaced);
        }
        if self.phase == Phase::Finished && self.is_read_whole {
            return after(AFTER_SHUTDOWN, End::Shutdown);
        }
        if self.quiet_for < AFTER_EXIT {
            return None;
        }
        match inquire() {
            (Presence::Alive, _) => None,
            (Presence::Gone, _) => Some(End::ProcessGone),
            (_, FileFate::Deleted) => Some(End::Deleted),
            _ if self.phase == Phase::Finished => Some(End::Shutdown),
            // A pause fills no buffer, so no flush but the last one ends in a pause.
            _ if self.phase == Phase::Paused && self.ends_unseen_in_pause => {
                Some(End::LastFlushInPause)
            }
            _ if self.is_in_flush => after(settings.stale_after, End::TornFlush),
            (_, FileFate::InPlace) => after(settings.give_up_after, End::GivenUp),
            (_, FileFate::Moved) => after(settings.stale_after, End::Lost),
        }
    }
}
