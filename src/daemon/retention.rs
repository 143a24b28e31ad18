//! `output.retention`: how long the outputs of a run are kept.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::foreign::paje_output;
use crate::store::folder::{self, RunFolder};

/// However short the retention, an unfinished run is left this long for a daemon to take it up.
const TIME_TO_RESUME: Duration = Duration::from_secs(3600);

/// Removes the outputs of runs that nobody has written to for this long.
pub fn remove_old_runs(dir: &Path, retention: Duration) {
    let paths = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_old = |path: &PathBuf| {
        folder::age(path)
            .is_some_and(|age| age > retention && (age > TIME_TO_RESUME || folder::has_ended(path)))
    };
    for path in paths.filter(is_old) {
        let removed = RunFolder::open(path.clone()).map(RunFolder::remove);
        match removed.or_else(|| paje_output::remove_folder(&path)) {
            Some(Ok(())) => {
                tracing::info!("removed {}: older than output.retention", path.display())
            }
            Some(Err(error)) => tracing::warn!("cannot remove {}: {error}", path.display()),
            None => {}
        }
    }
}
