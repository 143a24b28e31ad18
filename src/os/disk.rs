//! The room on a file system, and giving back the room of a part of a file.

use std::fs::{File, Metadata};
use std::io::{self, Seek};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::{
    FallocateFlags, SeekFrom, StatVfs, StatVfsMountFlags, fallocate, fstatvfs, seek, statvfs,
};

const LARGEST_FLOOR: u64 = 1_000_000_000;
/// A disk with less room than this has refused a write, or is about to.
const NO_ROOM_BYTES: u64 = 64 << 10;
/// The unit of `st_blocks`, whatever the file system's own is.
const STAT_BLOCK_BYTES: u64 = 512;
const PROBE_BYTES: usize = 64 << 10;

/// Free and total bytes of the file system on which this path lies, or will.
pub fn space(path: &Path) -> Option<(u64, u64)> {
    free_and_total(path.ancestors().find_map(|path| statvfs(path).ok())?)
}

/// As `space`, for an open file.
pub fn space_around(file: &File) -> Option<(u64, u64)> {
    free_and_total(fstatvfs(file).ok()?)
}

/// Whether the disk of this file has no room. A read-only one has none either, and is not full.
pub fn is_full(file: &File) -> bool {
    let Ok(disk) = fstatvfs(file) else { return false };
    !disk.f_flag.contains(StatVfsMountFlags::RDONLY)
        && free_and_total(disk).is_some_and(|(free, _)| free < NO_ROOM_BYTES)
}

fn free_and_total(disk: StatVfs) -> Option<(u64, u64)> {
    let total = disk.f_blocks.saturating_mul(disk.f_frsize);
    (total > 0).then_some((disk.f_bavail.saturating_mul(disk.f_frsize), total))
}

/// The room that fxtail leaves to others, unless configured: 1 GB, or 5% of a smaller disk.
pub fn floor(total_bytes: u64) -> u64 {
    LARGEST_FLOOR.min(total_bytes / 20)
}

/// The room that a file takes, which its holes do not.
pub fn bytes_on_disk(metadata: &Metadata) -> u64 {
    metadata.blocks().saturating_mul(STAT_BLOCK_BYTES)
}

/// Gives back the room of these bytes, which read as zeros from then on. The length stays.
pub fn punch_hole(file: &File, bytes: Range<u64>) -> io::Result<()> {
    let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    Ok(fallocate(file, flags, bytes.start, bytes.end - bytes.start)?)
}

/// Where the hole that this offset lies in ends; the offset itself if it lies in none.
pub fn end_of_hole(mut file: &File, offset: u64) -> io::Result<u64> {
    let position = file.stream_position()?;
    let end = seek(file, SeekFrom::Data(offset));
    seek(file, SeekFrom::Start(position))?;
    Ok(end?)
}

/// Tries it on a file of its own in this folder.
pub fn can_punch_holes(folder: &Path) -> io::Result<()> {
    let probe = tempfile::tempfile_in(folder)?;
    // A byte is enough to give the file its length, so the probe needs hardly any room.
    probe.write_all_at(&[1], PROBE_BYTES as u64)?;
    punch_hole(&probe, 0..PROBE_BYTES as u64)
}
