//! Whether a run is alive, silent or over. A trace has no end mark, so this weighs the signs.

use std::time::Duration;

use super::config::WatchSettings;
use crate::input::growing::GrowingTrace;
use crate::input::tail::{ProcessState, State};
use crate::model::Snapshot;
use crate::model::vocabulary::Phase;
use crate::os::clock;
use crate::os::host::Presence;
use crate::starpu::Release;

/// A copier reports several times a second. After this many seconds it counts as gone.
const COPIER_SILENCE: f64 = 3.0;
/// A clean shutdown is in the last flush, which may still be arriving.
const AFTER_SHUTDOWN: Duration = Duration::from_millis(500);
/// The header's pid is only a hint, so the file must be quiet too.
const AFTER_EXIT: Duration = Duration::from_secs(2);

/// The tail file's state, if a copier keeps it up to date.
pub fn live_tail(stream: &GrowingTrace) -> Option<&State> {
    stream.tail().filter(|state| {
        state.job == ProcessState::Recording && clock::unix_now() - state.look.wall < COPIER_SILENCE
    })
}

/// What is wrong with a flush that has stood unfinished for a while.
pub fn unfinished_flush(stream: &GrowingTrace) -> Option<String> {
    let bytes = stream.undeclared().filter(|_| stream.quiet_for() >= AFTER_EXIT)?;
    Some(format!(
        "at offset {}: {} bytes lie past the size in the header, and count once the run has ended; \
         the job was killed during a flush, or is in one now",
        bytes.start,
        bytes.end - bytes.start
    ))
}

fn is_before_1_4(snapshot: &Snapshot) -> bool {
    [Release::V1_2, Release::V1_3].iter().any(|old| snapshot.layout == Some(old.name()))
}

/// For a run that has been read as far as it can be. `trusts_pid` is false once the trace has
/// grown while its process seemed gone, as it does from a container, or in a replay.
pub fn is_over(
    stream: &GrowingTrace,
    phase: Phase,
    shown: Option<&Snapshot>,
    trusts_pid: bool,
    settings: &WatchSettings,
) -> bool {
    match stream.tail().map(|state| state.job) {
        Some(ProcessState::Gone | ProcessState::Closed) => return true,
        _ if live_tail(stream).is_some() => return false,
        _ if stream.is_replaced() => return true,
        _ => {}
    }
    let quiet = stream.quiet_for();
    if phase == Phase::Finished && stream.backlog() == 0 && !stream.has_unflushed() {
        return quiet >= AFTER_SHUTDOWN;
    }
    quiet >= AFTER_EXIT
        && match if trusts_pid { stream.process() } else { Presence::Unknown } {
            Presence::Alive => false,
            Presence::Gone => true,
            Presence::Unknown if stream.is_deleted() || phase == Phase::Finished => true,
            // Up to 1.3, a job that shuts down while paused records nothing of it. A pause fills
            // no buffer, so only the last flush ends in one.
            Presence::Unknown if phase == Phase::Paused && shown.is_some_and(is_before_1_4) => true,
            Presence::Unknown if stream.undeclared().is_some() => quiet >= settings.stale_after,
            Presence::Unknown if stream.is_in_place() || stream.awaits_first_flush() => {
                quiet >= settings.give_up_after
            }
            Presence::Unknown => quiet >= settings.stale_after,
        }
}
