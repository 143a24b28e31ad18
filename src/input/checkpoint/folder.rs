//! The checkpoints in a run's output folder. Each is named by its position in the trace.

use std::io;
use std::path::{Path, PathBuf};

use super::{CheckpointError, CheckpointFile, CheckpointHead};
use crate::input::run_key::RunKey;
use crate::os::safe_path::SafePath;
use crate::pipeline::Options;

pub const FOLDER_NAME: &str = "checkpoints";

pub fn path_of(run_folder: &Path, position: u64) -> PathBuf {
    run_folder.join(FOLDER_NAME).join(position.to_string())
}

/// The positions for which there is a file, in rising order.
pub fn positions(run_folder: &Path) -> Vec<u64> {
    let entries = std::fs::read_dir(run_folder.join(FOLDER_NAME)).into_iter().flatten().flatten();
    let mut positions: Vec<u64> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    positions.sort_unstable();
    positions
}

/// Offers `restore` this run's caches that suit these options, the latest first, until it takes one.
/// It gives `None` for one that it has no use for.
pub fn restore_latest<T>(
    run_folder: &Path,
    key: &RunKey,
    options: &Options,
    mut restore: impl FnMut(&CheckpointFile) -> Result<Option<T>, CheckpointError>,
) -> Option<(CheckpointHead, T)> {
    let folder = SafePath::named(run_folder.into()).child(FOLDER_NAME.as_ref());
    for position in positions(run_folder).into_iter().rev() {
        let place = folder.child(position.to_string().as_ref());
        let outcome = CheckpointFile::open(&place).and_then(|found| {
            let suits = found.head.key == *key && found.is_our_cache(options);
            let restored = if suits { restore(&found)? } else { None };
            Ok(restored.map(|restored| (found.head, restored)))
        });
        match outcome {
            Ok(None) => tracing::debug!("{place} is passed over"),
            Ok(restored) => {
                tracing::debug!("resuming from {place}");
                return restored;
            }
            Err(error) => tracing::warn!("{place} is not used: {error}"),
        }
    }
    None
}

pub fn remove_all(run_folder: &Path) -> io::Result<()> {
    match std::fs::remove_dir_all(run_folder.join(FOLDER_NAME)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
