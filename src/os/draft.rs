//! A file that appears whole or not at all. A reader finds the old one or the new one.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

/// Starts the names of files that are not whole yet. The daemon's finder passes over such names.
pub const UNFINISHED: &str = ".fxtail-";
/// The name of a draft in a folder that has only one at a time.
pub const SOLE_DRAFT_NAME: &str = ".draft";

/// It is private, and is removed unless it is put in place.
pub struct Draft(NamedTempFile);

impl Draft {
    pub fn new_in(folder: &Path) -> io::Result<Draft> {
        Builder::new().prefix(UNFINISHED).tempfile_in(folder).map(Draft)
    }

    pub fn beside(path: &Path) -> io::Result<Draft> {
        Draft::new_in(folder_of(path))
    }

    /// For a folder that only this process writes. If it is killed, the next draft replaces this one.
    pub fn sole_beside(path: &Path) -> io::Result<Draft> {
        let _ = std::fs::remove_file(path.with_file_name(SOLE_DRAFT_NAME));
        Builder::new().prefix(SOLE_DRAFT_NAME).rand_bytes(0).tempfile_in(folder_of(path)).map(Draft)
    }

    pub fn file(&self) -> &File {
        self.0.as_file()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A link of that name is replaced, not followed.
    pub fn put_at(self, path: &Path) -> io::Result<File> {
        Ok(self.0.persist(path)?)
    }

    /// Fails with `AlreadyExists` if anything has that name.
    pub fn put_at_free(self, path: &Path) -> io::Result<File> {
        Ok(self.0.persist_noclobber(path)?)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}
