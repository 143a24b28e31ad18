//! Where the path that a process gives its trace leads, which a container can change.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::own_folder::OwnFolder;
use crate::os::process::Process;
use crate::os::safe_path::handle_path;
use crate::os::safe_path::is_same_file;

pub struct Location {
    /// The path as the process has it.
    pub theirs: PathBuf,
    /// Where we read the trace.
    pub source: PathBuf,
    /// Where others will find it, with its tail file beside it.
    pub shown: PathBuf,
    /// A folder that will not last: a container's own, or the one that stands in for our link.
    /// This handle keeps it past the container's end, and the trace is mirrored from it.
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
        if let Some(own) = own.filter(|own| theirs.parent() == Some(&own.prefix)) {
            own.keep_reachable(process);
            own.link_if_reachable(process);
        }
        let folder = process.resolve(theirs.parent()?)?;
        let through_root = process.through_root(&folder);
        let is_shared = is_same_file(&folder, &through_root);
        let Some(own) = own else {
            return Some(at(if is_shared { folder } else { through_root }.join(name)));
        };
        if is_same_file(&own.path, &through_root) {
            return Some(at(own.path.join(name)));
        }
        if is_shared && folder != own.prefix {
            return Some(at(folder.join(name)));
        }
        tracing::debug!("the trace of process {} is mirrored from {folder:?}", process.pid);
        let handle = File::open(&through_root).ok()?;
        let source = handle_path(&handle).join(name);
        Some(Location { shown: own.path.join(name), private_folder: Some(handle), ..at(source) })
    }

    pub fn is_private(&self) -> bool {
        self.private_folder.is_some()
    }
}
