//! The earlier parts of an output file: `paje.000001.trace` and so on, before `paje.trace`.
//! Each is a file that a viewer reads alone.

use std::io;
use std::path::{Path, PathBuf};

use crate::export::OutputKind;

/// A file's share of `--keep` holds this many segments, the growing one included.
const SEGMENTS_IN_SHARE: u64 = 4;
/// A segment ends between two reads of the trace, so it can pass its size by their lines.
const OVERSHOOT_BYTES: u64 = 256 << 10;
/// A smaller segment would be mostly its header.
const SMALLEST_SEGMENT_BYTES: u64 = 64 << 10;

/// The size at which a segment ends, for a file that may take `share` bytes in all.
pub fn size_for(share: u64) -> u64 {
    SMALLEST_SEGMENT_BYTES.max(share / SEGMENTS_IN_SHARE)
}

/// The number in the name of a segment of this kind.
pub fn number_in(name: &str, kind: OutputKind) -> Option<u64> {
    let (stem, extension) = kind.file_name().split_once('.')?;
    let (digits, rest) = name.strip_prefix(stem)?.strip_prefix('.')?.split_once('.')?;
    if rest == extension { digits.parse().ok() } else { None }
}

/// The numbers and paths of a file's segments, the oldest first.
pub fn list(folder: &Path, kind: OutputKind) -> Vec<(u64, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut segments: Vec<_> = entries
        .filter_map(|entry| Some((number_in(entry.file_name().to_str()?, kind)?, entry.path())))
        .collect();
    segments.sort();
    segments
}

/// Gives the growing file the name of the next segment too. Its own name is then free to be
/// replaced, and is never missing meanwhile, unless the file system has no hard links.
pub fn add(folder: &Path, kind: OutputKind) -> io::Result<()> {
    let number = list(folder, kind).last().map_or(1, |(last, _)| last.saturating_add(1));
    let name = kind.file_name().replacen('.', &format!(".{number:06}."), 1);
    let growing = folder.join(kind.file_name());
    std::fs::hard_link(&growing, folder.join(&name))
        .or_else(|_| std::fs::rename(&growing, folder.join(&name)))
}

/// Removes the oldest segments, so that they and a full growing one stay within `share`.
pub fn drop_oldest(folder: &Path, kind: OutputKind, share: u64) -> io::Result<()> {
    let mut taken = size_for(share) + OVERSHOOT_BYTES;
    for (_, path) in list(folder, kind).into_iter().rev() {
        taken += path.symlink_metadata()?.len();
        if taken > share {
            tracing::debug!("removing {}, to stay within --keep", path.display());
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}
