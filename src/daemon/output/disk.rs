//! How much of the output disk may be used, and for how long.

use std::path::Path;
use std::time::Duration;

use super::folder::{self, RunFolder};
use crate::daemon::config::OutputSettings;
use crate::os::disk::space;

/// Unless it is set, the floor is this, or a twentieth of a smaller disk.
const DEFAULT_MIN_FREE: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub struct DiskLimits {
    pub max_size: u64,
    min_free: Option<u64>,
}

impl DiskLimits {
    pub fn new(settings: &OutputSettings) -> DiskLimits {
        let max_size = settings.max_size.map_or(100_000_000_000, |size| size.0);
        DiskLimits { max_size, min_free: settings.min_free.map(|size| size.0) }
    }

    pub fn has_room(&self, path: &Path, bytes: u64) -> bool {
        space(path).is_none_or(|(free, total)| {
            free >= bytes.saturating_add(self.min_free.unwrap_or(DEFAULT_MIN_FREE.min(total / 20)))
        })
    }
}

/// Removes the outputs of runs that nobody has written to for this long.
pub fn remove_old_runs(dir: &Path, retention: Duration) {
    let paths = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in paths.filter(|path| folder::age(path) > Some(retention)) {
        match RunFolder::open(path.clone()).map(RunFolder::remove) {
            Some(Ok(())) => {
                tracing::info!("removed {}: older than output.retention", path.display())
            }
            Some(Err(error)) => tracing::warn!("cannot remove {}: {error}", path.display()),
            None => {}
        }
    }
}
