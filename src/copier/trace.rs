//! Finds the trace of a recording, which may have been renamed since FxT gave its path.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::input::reader::TraceFile;
use crate::os::safe_path::SafePath;

pub fn open(path: &Path) -> Option<TraceFile> {
    TraceFile::open(&SafePath::named(path.into())).ok()?
}

/// Without its `first_time`, a run can only be known at its own path. With it, the names that
/// differ after their last underscore are tried too: other ranks, and traces that were set aside.
pub fn find(path: &Path, pid: u32, first_time: Option<u64>) -> Option<TraceFile> {
    let is_wanted = |trace: &TraceFile| {
        let key = &trace.mark.key;
        key.pid == pid && first_time.is_none_or(|time| time == key.first_time)
    };
    let at_path = open(path).filter(is_wanted);
    if at_path.is_some() || first_time.is_none() {
        return at_path;
    }
    let name = path.file_name()?.as_bytes();
    let stem = &name[..=memchr::memrchr(b'_', name)?];
    let entries = fs::read_dir(path.parent()?).ok()?.flatten();
    let similar = entries.filter(|entry| entry.file_name().as_bytes().starts_with(stem));
    similar.filter_map(|entry| open(&entry.path())).find(is_wanted)
}

/// `NAME`, `NAME.1`, `NAME.2` and so on.
pub fn candidate_paths(path: &Path) -> impl Iterator<Item = PathBuf> {
    let numbered = (1..u32::MAX).map(|number| path.with_added_extension(number.to_string()));
    std::iter::once(path.into()).chain(numbered)
}
