//! The thread that writes a trace's candidates, makes one of them its base, and punches the hole.
//! Waiting for the disk to hold a base can take seconds, which the figures must not.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use tempfile::NamedTempFile;

use crate::input::checkpoint::Checkpoint;
use crate::input::opening::Opening;
use crate::input::pairing::RunKey;
use crate::input::trimmed;
use crate::os::disk;
use crate::os::safe_path::{SafePath, handle_path};

pub enum Task {
    /// Writes a candidate into the trace's folder.
    Save { checkpoint: Box<Checkpoint>, folder: PathBuf },
    /// Removes the candidates at these positions.
    Discard(RangeInclusive<u64>),
    /// Makes the candidate at this position the base, and drops all before it.
    Trim { position: u64, trace: File, key: RunKey },
}

pub enum Answer {
    Trimmed(io::Result<()>),
    Other(io::Result<()>),
}

/// The thread ends when this is dropped, and its candidates go with it.
pub struct HoleThread {
    tasks: mpsc::Sender<Task>,
    answers: mpsc::Receiver<Answer>,
    unanswered: usize,
}

struct Candidates {
    /// No trace outside this folder is trimmed.
    own_folder: PathBuf,
    files: BTreeMap<u64, NamedTempFile>,
}

impl HoleThread {
    pub fn start(own_folder: PathBuf) -> HoleThread {
        let (tasks, queue) = mpsc::channel();
        let (reply, answers) = mpsc::channel();
        let mut candidates = Candidates { own_folder, files: BTreeMap::new() };
        let serve = move || {
            for task in queue {
                let _ = reply.send(candidates.perform(task));
            }
        };
        if let Err(error) = std::thread::Builder::new().name("trim".into()).spawn(serve) {
            tracing::warn!("cannot start the thread that trims the trace: {error}");
        }
        HoleThread { tasks, answers, unanswered: 0 }
    }

    pub fn ask(&mut self, task: Task) {
        self.unanswered += usize::from(self.tasks.send(task).is_ok());
    }

    pub fn next_answer(&mut self) -> Option<Answer> {
        let answer = self.answers.try_recv().ok()?;
        self.unanswered -= 1;
        Some(answer)
    }

    pub fn is_idle(&self) -> bool {
        self.unanswered == 0
    }
}

impl Candidates {
    fn perform(&mut self, task: Task) -> Answer {
        match task {
            Task::Save { checkpoint, folder } => Answer::Other(self.save(&checkpoint, &folder)),
            Task::Discard(positions) => {
                self.files.retain(|position, _| !positions.contains(position));
                Answer::Other(Ok(()))
            }
            Task::Trim { position, trace, key } => {
                Answer::Trimmed(self.trim(position, &trace, &key))
            }
        }
    }

    fn save(&mut self, checkpoint: &Checkpoint, folder: &Path) -> io::Result<()> {
        let file = tempfile::Builder::new().prefix(".fxtail-checkpoint-").tempfile_in(folder)?;
        checkpoint.write_to(file.as_file())?;
        self.files.insert(checkpoint.head.position, file);
        Ok(())
    }

    fn trim(&mut self, position: u64, trace: &File, key: &RunKey) -> io::Result<()> {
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
fn publish(base: NamedTempFile, trace: &File, place: &SafePath) -> io::Result<()> {
    let trace = trace.metadata()?;
    let has_group = fchown(base.as_file(), Some(trace.uid()), Some(trace.gid())).is_ok();
    let readers = if has_group { 0o044 } else { 0o004 };
    // Some file systems have no permissions to set.
    let _ = base.as_file().set_permissions(Permissions::from_mode(0o600 | trace.mode() & readers));
    base.as_file().sync_all()?;
    base.persist(place.path())?;
    File::open(place.folder())?.sync_all()
}
