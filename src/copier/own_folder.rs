//! The folder that was made for a job's traces, and the prefix by which the job reaches it.
//!
//! StarPU aborts if it can neither find nor make its prefix, and FxT ends the program if it cannot
//! open its trace. A container may lack the folder, but nearly always has a /tmp. So the prefix is
//! a name in /tmp, which is one of two things:
//!
//! - a link to the folder, for processes that can follow it;
//! - a folder of its own, from which the copier mirrors each trace.
//!
//! The copier turns one into the other as it meets the job's processes. A container with its own
//! /tmp has its own such folder, which StarPU makes.

use std::cell::Cell;
use std::ffi::CString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use super::trace;
use super::trace::candidate_paths;
use crate::os::process::Process;
use crate::os::safe_path::is_same_file;

/// In no other folder does the copier move or add a trace.
#[derive(Clone, Debug)]
pub struct OwnFolder {
    pub path: PathBuf,
    /// The job's STARPU_FXT_PREFIX.
    pub prefix: PathBuf,
    /// A process could not follow the link, so the prefix stays a folder from now on.
    is_unlinked: Cell<bool>,
}

impl OwnFolder {
    pub fn direct(path: PathBuf) -> OwnFolder {
        OwnFolder { prefix: path.clone(), path, is_unlinked: Cell::new(false) }
    }

    pub fn linked_from_tmp(path: PathBuf) -> OwnFolder {
        OwnFolder::by_way_of_tmp(path, |path, prefix| symlink(path, prefix))
    }

    /// For a job that is known to use a container, and may end before the copier's first look.
    pub fn staged_in_tmp(path: PathBuf) -> OwnFolder {
        OwnFolder::by_way_of_tmp(path, |_, prefix| make_private_folder(prefix))
    }

    fn by_way_of_tmp(path: PathBuf, make: impl Fn(&Path, &Path) -> io::Result<()>) -> OwnFolder {
        let prefix = Path::new("/tmp").join(path.file_name().unwrap_or_default());
        match make(&path, &prefix) {
            Ok(()) => OwnFolder { prefix, ..OwnFolder::direct(path) },
            // As when the folder itself is in /tmp.
            Err(_) => OwnFolder::direct(path),
        }
    }

    pub(super) fn is_unlinked(&self) -> bool {
        self.is_unlinked.get()
    }

    /// Gives the process a folder at the prefix, if it has nothing there that it can use.
    pub(super) fn keep_reachable(&self, process: &Process) {
        let theirs = process.through_root(&self.prefix);
        if !self.prefix.starts_with("/tmp") || process.resolve(&self.prefix).is_some() {
            return;
        }
        if !theirs.is_symlink() {
            // Before 1.4, StarPU does not make it. The process's own rights decide whether it may be.
            if let Ok(account) = process.account() {
                let _ = account.acting(|| make_private_folder(&theirs));
            }
            return;
        }
        let other = theirs.with_extension("folder");
        if make_private_folder(&other).is_ok() && exchange(&other, &theirs) {
            tracing::debug!("process {} cannot follow {:?}", process.pid, self.prefix);
            self.is_unlinked.set(true);
        }
        let _ = fs::remove_file(&other).or_else(|_| fs::remove_dir(&other));
    }

    /// Turns an empty folder at the prefix into a link, if the process can follow that. Its trace
    /// is then written only once, and fills no /tmp.
    pub(super) fn link_if_reachable(&self, process: &Process) {
        let theirs = process.through_root(&self.prefix);
        let is_empty = || fs::read_dir(&theirs).is_ok_and(|mut entries| entries.next().is_none());
        if self.is_unlinked()
            || theirs.is_symlink()
            || is_same_file(&self.path, &theirs)
            || !is_same_file(&self.path, &process.through_root(&self.path))
            || !is_empty()
        {
            return;
        }
        let other = theirs.with_extension("link");
        if symlink(&self.path, &other).is_ok() {
            // If it cannot be removed, a trace has appeared in it meanwhile.
            if exchange(&other, &theirs) && fs::remove_dir(&other).is_err() {
                exchange(&other, &theirs);
            }
            let _ = fs::remove_file(&other);
        }
    }

    /// After the job's end. What the copier has not mirrored whole is moved to the folder.
    pub fn remove_prefix(&self) {
        if self.prefix == self.path || fs::remove_file(&self.prefix).is_ok() {
            return;
        }
        let files =
            |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        let mirrors: Vec<_> = files(&self.path).filter_map(|path| trace::open(&path)).collect();
        for file in files(&self.prefix) {
            let is_mirrored = trace::open(&file).is_some_and(|trace| {
                mirrors
                    .iter()
                    .any(|it| it.mark.key == trace.mark.key && it.held >= trace.committed())
            });
            let wanted = self.path.join(file.file_name().unwrap_or_default());
            let free = candidate_paths(&wanted).find(|path| !path.exists());
            if is_mirrored || free.is_some_and(|free| fs::copy(&file, free).is_ok()) {
                let _ = fs::remove_file(&file);
            }
        }
        if fs::remove_dir(&self.prefix).is_err() {
            tracing::warn!("some of the job's traces are left in {:?}", self.prefix);
        }
    }
}

fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// In one step, so that the job always finds something at either path.
fn exchange(one: &Path, other: &Path) -> bool {
    let [Ok(one), Ok(other)] = [one, other].map(|path| CString::new(path.as_os_str().as_bytes()))
    else {
        return false;
    };
    let (here, flags) = (libc::AT_FDCWD, libc::RENAME_EXCHANGE);
    // SAFETY: The kernel only reads both strings. glibc has no function for this before 2.28.
    unsafe {
        libc::syscall(libc::SYS_renameat2, here, one.as_ptr(), here, other.as_ptr(), flags) == 0
    }
}
