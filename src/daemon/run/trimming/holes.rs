//! Writes a trace's candidates, makes one of them its base, and punches the hole.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use crate::input::checkpoint::Checkpoint;
use crate::input::opening::Opening;
use crate::input::run_key::RunKey;
use crate::input::trimmed;
use crate::os::audience::Audience;
use crate::os::disk;
use crate::os::draft::Draft;
use crate::os::safe_path::{SafePath, handle_path};

/// The files are removed when this is dropped.
pub struct CandidateFiles {
    /// No trace outside this folder is trimmed.
    own_folder: PathBuf,
    files: BTreeMap<u64, Draft>,
}

impl CandidateFiles {
    pub fn new(own_folder: PathBuf) -> CandidateFiles {
        CandidateFiles { own_folder, files: BTreeMap::new() }
    }

    /// Writes a candidate into the trace's folder.
    pub fn save(&mut self, checkpoint: &Checkpoint, folder: &Path) -> io::Result<()> {
        let draft = Draft::new_in(folder)?;
        checkpoint.write_to(draft.file())?;
        self.files.insert(checkpoint.head.position, draft);
        Ok(())
    }

    pub fn discard(&mut self, positions: RangeInclusive<u64>) {
        self.files.retain(|position, _| !positions.contains(position));
    }

    /// Makes the candidate at this position the base, and drops all before it.
    pub fn trim(&mut self, position: u64, trace: &File, key: &RunKey) -> io::Result<()> {
        // If that candidate could not be saved, an earlier one is better than none.
        let later = self.files.split_off(&(position + 1));
        let Some((position, base)) = std::mem::replace(&mut self.files, later).pop_last() else {
            return Ok(());
        };
        let place = SafePath::of(trace)?;
        if !place.path().starts_with(&self.own_folder) {
            return Err(io::Error::other("the trace has left the folder that `run` made"));
        }
        let writable = File::options().write(true).open(handle_path(trace))?;
        publish(base, trace, &place.sibling(trimmed::base_name(key).as_ref()))?;

        let opening = Opening::of_file(trace).map_err(io::Error::other)?;
        if opening.key().is_none_or(|found| found.first_time != key.first_time) {
            return Err(io::Error::other("another run has the trace file now"));
        }
        let hole = trimmed::hole_before(position, opening.header.events_offset());
        if !hole.is_empty() {
            // A daemon that has completed the run must not take the hole for new records.
            let modified = trace.metadata()?.modified()?;
            disk::punch_hole(&writable, hole)?;
            let _ = writable.set_modified(modified);
        }
        Ok(())
    }
}

/// Puts the base in its place for good, readable by those who may read the trace.
fn publish(base: Draft, trace: &File, place: &SafePath) -> io::Result<()> {
    let metadata = trace.metadata()?;
    // Some file systems have no owners or permissions to set.
    let _ = fchown(base.file(), Some(metadata.uid()), Some(metadata.gid()));
    let _ = Audience::of_file_alone(trace).admit_to(base.file());
    base.file().sync_all()?;
    base.put_at(place.path())?;
    File::open(place.folder())?.sync_all()
}
