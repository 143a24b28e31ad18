//! The checkpoints in a run's output folder. Each is named by its position in the trace.

use std::path::{Path, PathBuf};

use super::CheckpointFile;
use crate::input::pairing::RunKey;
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

/// This run's caches that suit these options, the latest first, each with its path.
pub fn latest_first(
    run_folder: &Path,
    key: &RunKey,
    options: &Options,
) -> impl Iterator<Item = (SafePath, CheckpointFile)> + use<> {
    let folder = SafePath::named(run_folder.into()).child(FOLDER_NAME.as_ref());
    let key = key.clone();
    let options = options.clone();
    positions(run_folder).into_iter().rev().filter_map(move |position| {
        let place = folder.child(position.to_string().as_ref());
        match CheckpointFile::open(&place) {
            Ok(found) => {
                (found.head.key == key && found.is_our_cache(&options)).then_some((place, found))
            }
            Err(error) => {
                tracing::warn!("{place} is not used: {error}");
                None
            }
        }
    })
}
