//! Where a file lies, and how to open it without being led elsewhere.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::fcntl::{OFlag, open, openat};
use nix::sys::stat::Mode;
use serde::{Deserialize, Serialize};

use super::users;
use crate::text::printable;

/// Linux follows no more links in a row.
pub(super) const MAX_LINKS: usize = 40;

/// Whether both paths lead to one file or folder, which exists.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    identity_of(one).is_some_and(|one| Some(one) == identity_of(other))
}

/// The device and inode of what a path leads to.
pub fn identity_of(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// A path whose beginning the user gave, and whose last names were found in folders that anyone
/// may write to. Links are followed in the beginning alone.
#[derive(Clone, Debug)]
pub struct SafePath {
    path: PathBuf,
    found_names: usize,
}

impl SafePath {
    pub fn named(path: PathBuf) -> SafePath {
        SafePath { path, found_names: 0 }
    }

    /// A path that was stored. From the first name that belongs to another user than root or us, no
    /// link is followed.
    pub fn recalled(path: &Path) -> SafePath {
        let is_trusted = |start: &&Path| {
            start.symlink_metadata().is_ok_and(|found| [0, users::own_uid()].contains(&found.uid()))
        };
        let starts: Vec<_> = path.ancestors().filter(|start| start.file_name().is_some()).collect();
        let trusted = starts.iter().copied().rev().take_while(is_trusted).count();
        SafePath { path: path.into(), found_names: starts.len() - trusted }
    }

    /// Where an open file lies now, by the kernel's word.
    pub fn of(file: &File) -> io::Result<SafePath> {
        let path = handle_path(file).read_link()?;
        Ok(SafePath { found_names: path.iter().count().saturating_sub(1), path })
    }

    pub fn child(&self, name: &OsStr) -> SafePath {
        SafePath { path: self.path.join(name), found_names: self.found_names + 1 }
    }

    pub fn sibling(&self, name: &OsStr) -> SafePath {
        SafePath { path: self.path.with_file_name(name), found_names: self.found_names.max(1) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref())
    }

    /// Where a link that the user has named leads, whether or not a file is there yet.
    pub fn link_target(&self) -> Option<SafePath> {
        if !self.is_named() {
            return None;
        }
        let follow = |link: &SafePath| {
            Some(SafePath::named(link.folder().join(link.path.read_link().ok()?)))
        };
        std::iter::successors(follow(self), follow).take(MAX_LINKS).last()
    }

    pub fn is_named(&self) -> bool {
        self.found_names == 0
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        if self.is_named() { self.path.metadata() } else { self.path.symlink_metadata() }
    }

    /// Opens a regular file for reading.
    pub fn open(&self) -> io::Result<File> {
        let regular = |metadata: Metadata| match metadata.is_file() {
            true => Ok(()),
            false => Err(io::Error::other("not a regular file")),
        };
        // Merely opening a device or a FIFO has effects, so look first.
        regular(self.metadata()?)?;
        let file = File::from(self.walk(OFlag::O_RDONLY | OFlag::O_NONBLOCK | OFlag::O_NOCTTY)?);
        regular(file.metadata()?)?;
        Ok(file)
    }

    fn walk(&self, flags: OFlag) -> nix::Result<OwnedFd> {
        let flags = flags | OFlag::O_CLOEXEC;
        if self.is_named() || self.path.parent().is_none() {
            return open(&self.path, flags, Mode::empty());
        }
        let parent = SafePath { path: self.folder().into(), found_names: self.found_names - 1 };
        let folder = parent.walk(OFlag::O_PATH | OFlag::O_DIRECTORY)?;
        openat(folder, self.name(), flags | OFlag::O_NOFOLLOW, Mode::empty())
    }
}

impl std::fmt::Display for SafePath {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&printable(&self.path.to_string_lossy()))
    }
}

/// A path that leads to this very file, in this process and in a child that inherits it.
pub fn handle_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Tells whether a file has been written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub length: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Stamp { inode: metadata.ino(), length: metadata.len(), modified }
    }
}

/// When a file was last written, moved or given other permissions. Nobody can set this time.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    let since_epoch = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH.checked_add(since_epoch).unwrap_or(SystemTime::UNIX_EPOCH)
}

pub fn age(metadata: &Metadata) -> Duration {
    changed_at(metadata).elapsed().unwrap_or_default()
}
