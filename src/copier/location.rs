//! Where the path that a process gives its trace leads, which a container can change.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::OwnFolder;
use crate::os::process::Process;
use crate::os::safe_path::handle_path;

pub struct Location {
    /// The path as the process has it.
    pub theirs: PathBuf,
    /// Where we read the trace.
    pub source: PathBuf,
    /// Where others will find it, with its tail file beside it.
    pub shown: PathBuf,
    /// A folder that only the process's container has. This handle keeps it past the container's
    /// end, and the trace is mirrored from it.
    private_folder: Option<File>,
}

impl Location {
    /// `None` if the process has no such folder, and so will fail to write its trace.
    pub fn of(process: &Process, theirs: &Path, own: Option<&OwnFolder>) -> Option<Location> {
        let name = theirs.file_name()?;
        let at = |source: PathBuf| Location {
            theirs: theirs.into(),
            shown: source.clone(),
            source,
            private_folder: None,
        };
        let folder = process.resolve(theirs.parent()?)?;
        let through_root = process.through_root(&folder);
        if is_same_folder(&folder, &through_root) {
            return Some(at(folder.join(name)));
        }
        let Some(own) = own else { return Some(at(through_root.join(name))) };
        let can_reach_own = || is_same_folder(&own.path, &process.through_root(&own.path));
        if is_same_folder(&own.path, &through_root)
            || (folder == own.prefix && can_reach_own() && link_in_place(&through_root, &own.path))
        {
            return Some(at(own.path.join(name)));
        }
        tracing::debug!("process {} has its own {}", process.pid, folder.display());
        let handle = File::open(&through_root).ok()?;
        let source = handle_path(&handle).join(name);
        Some(Location { shown: own.path.join(name), private_folder: Some(handle), ..at(source) })
    }

    pub fn is_private(&self) -> bool {
        self.private_folder.is_some()
    }
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|found| (found.dev(), found.ino())).ok();
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// A container with its own /tmp lacks our link, so StarPU has made a folder of that name. While
/// that is empty, a link can take its place, and the trace does not fill the container's memory.
fn link_in_place(folder: &Path, target: &Path) -> bool {
    let other = folder.with_extension("link");
    let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    if !is_empty || symlink(target, &other).is_err() {
        return false;
    }
    let exchange = || renameat_with(CWD, &other, CWD, folder, RenameFlags::EXCHANGE);
    if exchange().is_ok() {
        if fs::remove_dir(&other).is_ok() {
            return true;
        }
        // A trace has appeared in it meanwhile.
        let _ = exchange();
    }
    let _ = fs::remove_file(&other);
    false
}
