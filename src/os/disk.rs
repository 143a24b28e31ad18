//! The room on a file system.

use std::path::Path;

/// Free and total bytes of the file system on which this path lies, or will.
pub fn space(path: &Path) -> Option<(u64, u64)> {
    let disk = path.ancestors().find_map(|path| nix::sys::statvfs::statvfs(path).ok())?;
    #[allow(clippy::useless_conversion, reason = "the types are narrower on some machines")]
    let bytes = |blocks| u64::from(blocks).saturating_mul(u64::from(disk.fragment_size()));
    Some((bytes(disk.blocks_available()), bytes(disk.blocks()))).filter(|&(_, total)| total > 0)
}
