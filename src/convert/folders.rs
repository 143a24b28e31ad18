//! An output that is a folder of files. They are made under a temporary name, and moved at the end.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::TempDir;

use super::destination::cannot_write;
use super::destination::share;
use crate::os::audience::Audience;
use crate::os::draft::UNFINISHED;

pub struct StagedFolder {
    temporary: TempDir,
    pub target: PathBuf,
}

impl StagedFolder {
    pub fn create(target: PathBuf) -> io::Result<StagedFolder> {
        // A link may lead to another file system, to which nothing can be moved.
        let beside = if target.is_dir() { &target } else { target.parent().unwrap_or(&target) };
        let mut builder = tempfile::Builder::new();
        builder.prefix(UNFINISHED).permissions(Permissions::from_mode(0o700));
        Ok(StagedFolder { temporary: builder.tempdir_in(beside)?, target })
    }

    pub fn path(&self) -> &Path {
        self.temporary.path()
    }

    pub fn append(&self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        let file = File::options().append(true).create(true).open(self.path().join(name));
        let written = file.and_then(|mut file| file.write_all(bytes));
        written.with_context(cannot_write(&self.target.join(name)))
    }

    /// Replaces the entries of the same names, and leaves the folder's others.
    pub fn put_in_place(self, audience: Audience) -> io::Result<()> {
        let entries = entries_of(self.path())?;
        if !self.target.is_dir() {
            fs::create_dir(&self.target)?;
            share(&self.target, audience);
        }
        let replaced = tempfile::tempdir_in(self.path())?;
        for entry in entries {
            let name = entry.file_name().unwrap_or_default();
            let target = self.target.join(name);
            share(&entry, audience);
            if entry.is_dir() {
                entries_of(&entry)?.iter().for_each(|file| share(file, audience));
                if target.is_dir() {
                    replace_folder(&target, &replaced.path().join(name))?;
                }
            }
            fs::rename(entry, target)?;
        }
        Ok(())
    }
}

/// By name, which for an OTF2 archive puts the anchor last.
fn entries_of(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    Ok(entries)
}

/// Moves an earlier archive's folder of events away, unless it holds something else too.
fn replace_folder(earlier: &Path, aside: &Path) -> io::Result<()> {
    let is_archive_part =
        |file: &PathBuf| file.extension().is_some_and(|it| it == "evt" || it == "def");
    match entries_of(earlier)?.into_iter().find(|file| !is_archive_part(file)) {
        Some(other) => Err(io::Error::other(format!("{} is in the way", other.display()))),
        None => fs::rename(earlier, aside),
    }
}
