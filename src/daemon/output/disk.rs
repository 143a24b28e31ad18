//! How much of the output disk may be used, and for how long.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::folder::{self, RunFolder};
use crate::daemon::config::OutputSettings;
use crate::os::disk::{floor, space};

const LARGEST_DEFAULT_CAP: u64 = 100_000_000_000;
/// Unless configured, the output files take one part in this many of the free room.
const PARTS_OF_FREE_ROOM: u64 = 4;
/// However short the retention, an unfinished run is left this long for a daemon to take it up.
const TIME_TO_RESUME: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub struct DiskLimits {
    pub max_size: Option<u64>,
    min_free: Option<u64>,
}

impl DiskLimits {
    pub fn new(settings: &OutputSettings) -> DiskLimits {
        DiskLimits {
            max_size: settings.max_size.map(|size| size.0),
            min_free: settings.min_free.map(|size| size.0),
        }
    }

    /// The room that is left to others on a disk of this size.
    pub fn floor(&self, total_bytes: u64) -> u64 {
        self.min_free.unwrap_or_else(|| floor(total_bytes))
    }

    pub fn has_room(&self, path: &Path, bytes: u64) -> bool {
        self.room(path) >= bytes.max(1)
    }

    /// The free bytes above the floor.
    pub fn room(&self, path: &Path) -> u64 {
        space(path).map_or(u64::MAX, |(free, total)| free.saturating_sub(self.floor(total)))
    }

    /// The most that files in `folder` may come to, which have `written` bytes already. They can
    /// be made again, so most of the room is left to the job.
    pub fn cap(&self, folder: &Path, written: u64) -> u64 {
        self.max_size.unwrap_or_else(|| {
            let room = space(folder).map_or(u64::MAX, |(free, _)| free.saturating_add(written));
            LARGEST_DEFAULT_CAP.min(room / PARTS_OF_FREE_ROOM)
        })
    }
}

/// Removes the outputs of runs that nobody has written to for this long.
pub fn remove_old_runs(dir: &Path, retention: Duration) {
    let paths = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_old = |path: &PathBuf| {
        folder::age(path)
            .is_some_and(|age| age > retention && (age > TIME_TO_RESUME || folder::has_ended(path)))
    };
    for path in paths.filter(is_old) {
        match RunFolder::open(path.clone()).map(RunFolder::remove) {
            Some(Ok(())) => {
                tracing::info!("removed {}: older than output.retention", path.display())
            }
            Some(Err(error)) => tracing::warn!("cannot remove {}: {error}", path.display()),
            None => {}
        }
    }
}

/// The room that the output files of one job have together. It is a quarter of what was free when
/// the first of them began, so that many ranks on one disk take no more than one process would.
#[derive(Default)]
pub struct SharedRoom(Mutex<Option<u64>>);

impl SharedRoom {
    pub fn begin_with(&self, bytes: u64) {
        self.left().get_or_insert(bytes);
    }

    /// How long a file of this length may become.
    pub fn cap_for(&self, length: u64) -> u64 {
        self.left().map_or(u64::MAX, |left| left.saturating_add(length))
    }

    pub fn take(&self, bytes: u64) {
        if let Some(left) = self.left().as_mut() {
            *left = left.saturating_sub(bytes);
        }
    }

    fn left(&self) -> MutexGuard<'_, Option<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
