//! How much of the output disk may be used, and for how long.

use std::path::Path;

use crate::daemon::config::OutputSettings;
use crate::os::disk::{floor, space};

const LARGEST_DEFAULT_CAP: u64 = 100_000_000_000;
/// Unless configured, the output files take one part in this many of the free room.
const PARTS_OF_FREE_ROOM: u64 = 4;

#[derive(Clone, Copy)]
pub struct DiskLimits {
    pub max_size: Option<u64>,
    min_free: Option<u64>,
}

impl OutputSettings {
    /// Whether the disk has more room than `min_free`.
    pub fn has_room(&self) -> bool {
        DiskLimits::new(self).has_room(&self.dir(), 0)
    }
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
        self.max_size.unwrap_or_else(|| default_cap(folder, written))
    }
}

pub(super) fn default_cap(folder: &Path, written: u64) -> u64 {
    let room = space(folder).map_or(u64::MAX, |(free, _)| free.saturating_add(written));
    LARGEST_DEFAULT_CAP.min(room / PARTS_OF_FREE_ROOM)
}
