//! The room on a file system, and giving back the room of a part of a file.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::statfs::{self, FsType};
use nix::sys::statvfs::{FsFlags, Statvfs, fstatvfs, statvfs};
use nix::unistd::{AccessFlags, Whence, access, lseek};

use super::memory_limit;
use crate::os::users::own_uid;

const LARGEST_FLOOR: u64 = 1_000_000_000;
/// A disk with less room than this has refused a write, or is about to.
pub const NO_ROOM_BYTES: u64 = 64 << 10;
/// The unit of `st_blocks`, whatever the file system's own is.
const STAT_BLOCK_BYTES: u64 = 512;
const PROBE_BYTES: usize = 64 << 10;
/// A network file system asks its servers for its room, so a roomy disk is asked only this often.
const ROOM_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// A disk is roomy while it has this many times what is needed.
const ROOMY_FACTOR: u64 = 16;

/// File systems that no other node sees. The last three are XFS, ZFS and ramfs.
const LOCAL_KINDS: [FsType; 8] = [
    statfs::EXT4_SUPER_MAGIC,
    statfs::BTRFS_SUPER_MAGIC,
    statfs::F2FS_SUPER_MAGIC,
    statfs::TMPFS_MAGIC,
    statfs::OVERLAYFS_SUPER_MAGIC,
    FsType(0x5846_5342),
    FsType(0x2fc1_2fc1),
    FsType(0x8584_58f6_u32 as _),
];

/// What a disk last said of its free bytes.
#[derive(Clone, Copy)]
pub struct KnownRoom {
    pub free: u64,
    pub asked: Instant,
}

impl KnownRoom {
    /// Whether these bytes are so sure to fit that the disk need not be asked again.
    pub fn vouches_for(&self, bytes: u64, now: Instant) -> bool {
        self.free / ROOMY_FACTOR > bytes && now - self.asked < ROOM_CHECK_INTERVAL
    }
}

/// Free and total bytes of the file system on which this path lies, or will.
pub fn space(path: &Path) -> Option<(u64, u64)> {
    free_and_total(path.ancestors().find_map(|path| statvfs(path).ok())?)
}

/// As `space`, for an open file.
pub fn space_around(file: &File) -> Option<(u64, u64)> {
    free_and_total(fstatvfs(file).ok()?)
}

/// As `space_around`, but no more is free than this user's quota allows, nor, for a file that lies
/// in memory, than this process's cgroup has left.
pub fn own_space_around(file: &File) -> Option<(u64, u64)> {
    let (free, total) = space_around(file)?;
    let is_in_memory =
        statfs::fstatfs(file).is_ok_and(|it| it.filesystem_type() == statfs::TMPFS_MAGIC);
    let memory = is_in_memory.then(memory_limit::room).flatten();
    Some((memory.into_iter().chain(quota_room(file)).fold(free, u64::min), total))
}

/// Linux tells from 5.14 on, for the file systems whose quotas it keeps itself.
fn quota_room(file: &File) -> Option<u64> {
    const LIMIT_UNIT_BYTES: u64 = 1024;
    let command = libc::QCMD(libc::Q_GETQUOTA, libc::USRQUOTA);
    // SAFETY: All zeros are a valid `dqblk`, and the call writes only that.
    let quota = unsafe {
        let mut quota: libc::dqblk = std::mem::zeroed();
        let (file, user) = (file.as_raw_fd(), own_uid());
        let outcome = libc::syscall(libc::SYS_quotactl_fd, file, command, user, &raw mut quota);
        (outcome == 0 && quota.dqb_bhardlimit > 0).then_some(quota)
    }?;
    Some(quota.dqb_bhardlimit.saturating_mul(LIMIT_UNIT_BYTES).saturating_sub(quota.dqb_curspace))
}

/// Whether this path lies, or will, on a disk that only this node has.
pub fn is_local(path: &Path) -> bool {
    let disk = path.ancestors().find_map(|path| statfs::statfs(path).ok());
    disk.is_some_and(|disk| LOCAL_KINDS.contains(&disk.filesystem_type()))
}

/// Whether this folder could be written to, once it is made. It changes nothing.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
    Ok(access(nearest, AccessFlags::W_OK | AccessFlags::X_OK)?)
}

/// Whether the disk of this file has no room. A read-only one has none either, and is not full.
pub fn is_full(file: &File) -> bool {
    let Ok(disk) = fstatvfs(file) else { return false };
    !disk.flags().contains(FsFlags::ST_RDONLY)
        && free_and_total(disk).is_some_and(|(free, _)| free < NO_ROOM_BYTES)
}

fn free_and_total(disk: Statvfs) -> Option<(u64, u64)> {
    let total = disk.blocks().saturating_mul(disk.fragment_size());
    (total > 0).then_some((disk.blocks_available().saturating_mul(disk.fragment_size()), total))
}

/// The room that fxtail leaves to others, unless configured: 1 GB, or 5% of a smaller disk.
pub fn floor(total_bytes: u64) -> u64 {
    LARGEST_FLOOR.min(total_bytes / 20)
}

/// The room that a file takes, which its holes do not.
pub fn bytes_on_disk(metadata: &Metadata) -> u64 {
    metadata.blocks().saturating_mul(STAT_BLOCK_BYTES)
}

/// A write that runs out of room leaves its file so. Any other seldom does.
pub fn ends_with_a_whole_block(metadata: &Metadata) -> bool {
    metadata.len().is_multiple_of(STAT_BLOCK_BYTES)
}

/// Gives back the room of these bytes, which read as zeros from then on. The length stays.
pub fn punch_hole(file: &File, bytes: Range<u64>) -> io::Result<()> {
    let flags = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
    Ok(fallocate(file, flags, bytes.start as i64, (bytes.end - bytes.start) as i64)?)
}

/// Where the hole that this offset lies in ends; the offset itself if it lies in none.
/// It moves the file's position.
pub fn end_of_hole(file: &File, offset: u64) -> io::Result<u64> {
    Ok(lseek(file, offset as i64, Whence::SeekData)? as u64)
}

/// Tries it on a file of its own in this folder.
pub fn can_punch_holes(folder: &Path) -> io::Result<()> {
    let probe = tempfile::tempfile_in(folder)?;
    // A byte is enough to give the file its length, so the probe needs hardly any room.
    probe.write_all_at(&[1], PROBE_BYTES as u64)?;
    punch_hole(&probe, 0..PROBE_BYTES as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_answer_with_much_to_spare_stands_in_for_a_new_one() {
        let room = KnownRoom { free: 1700, asked: Instant::now() };
        let after = |seconds| room.asked + Duration::from_secs(seconds);
        assert!(room.vouches_for(100, after(1)));
        assert!(!room.vouches_for(110, after(1)));
        assert!(!room.vouches_for(100, after(2)));
    }
}
