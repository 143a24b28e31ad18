//! Keeps the checkpoints in a run's folder: the latest for a restart, and a few along the whole
//! run, from which a part of it can be read again.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use super::folder::write_whole;
use crate::input::checkpoint::{self, Checkpoint, CheckpointFile, folder};
use crate::os::audience::Audience;
use crate::os::safe_path::SafePath;
use crate::pipeline::Options;

const MAX_CHECKPOINTS: usize = 64;
/// The latest, one to fall back on, and the one that a held-up Paje file goes on from.
const MIN_CHECKPOINTS: usize = 3;
/// Beyond those, checkpoints take at most one part in this many of the trace's room.
const PARTS_OF_TRACE: u64 = 200;

pub fn save(run_folder: &Path, checkpoint: &Checkpoint, audience: Audience) -> io::Result<()> {
    let parent = run_folder.join(folder::FOLDER_NAME);
    match DirBuilder::new().mode(0o700).create(&parent) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        outcome => {
            outcome?;
            let _ = audience.admit_to(&std::fs::File::open(parent)?);
        }
    }
    let path = folder::path_of(run_folder, checkpoint.head.position);
    write_whole(&path, audience, |file| checkpoint.write_to(file))
}

/// Removes the checkpoints whose records have been dropped, and those that add least. The one at
/// `spared` stays.
pub fn thin(run_folder: &Path, dropped: u64, spared: Option<u64>) -> io::Result<()> {
    let path_of = |position| folder::path_of(run_folder, position);
    let (useless, mut positions): (Vec<u64>, Vec<u64>) =
        folder::positions(run_folder).into_iter().partition(|&position| position < dropped);
    useless.into_iter().try_for_each(|position| std::fs::remove_file(path_of(position)))?;

    let Some(&latest) = positions.last() else { return Ok(()) };
    let bytes_each = path_of(latest).symlink_metadata()?.len().max(1);
    let affordable = ((latest - dropped) / PARTS_OF_TRACE / bytes_each) as usize;
    let wanted = affordable.clamp(MIN_CHECKPOINTS, MAX_CHECKPOINTS);
    let mut excess = positions.len().saturating_sub(wanted);
    positions.pop();
    positions.retain(|&position| Some(position) != spared);
    while excess > 0
        && let Some(index) = checkpoint::most_redundant(dropped, &positions)
    {
        std::fs::remove_file(path_of(positions.remove(index)))?;
        excess -= 1;
    }
    Ok(())
}

/// Removes those that another build wrote, which would take the place of useful ones.
pub fn remove_stale(run_folder: &Path, options: &Options) -> io::Result<()> {
    for position in folder::positions(run_folder) {
        let path = folder::path_of(run_folder, position);
        let found = CheckpointFile::open(&SafePath::named(path.clone()));
        if found.is_ok_and(|found| !found.is_our_cache(options)) {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}
