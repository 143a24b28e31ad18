//! How much more memory this process's cgroup may take. A batch system limits a job in this way.

use std::fs;
use std::path::Path;

use procfs_core::{FromRead, ProcessCGroups};

/// Where a version of cgroups has its figures.
struct Layout {
    root: &'static str,
    limit: &'static str,
    used: &'static str,
    /// The lines of `memory.stat` for cached files, which the kernel drops when it needs the room.
    cached: [&'static str; 2],
}

const VERSION_1: Layout = Layout {
    root: "/sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    used: "memory.usage_in_bytes",
    cached: ["total_active_file", "total_inactive_file"],
};
const VERSION_2: Layout = Layout {
    root: "/sys/fs/cgroup",
    limit: "memory.max",
    used: "memory.current",
    cached: ["active_file", "inactive_file"],
};

/// In bytes. `None` if no limit is known.
pub fn room() -> Option<u64> {
    let groups = ProcessCGroups::from_file("/proc/self/cgroup").ok()?.0;
    let (group, layout) = match groups.iter().find(|it| it.controllers.contains(&"memory".into())) {
        Some(group) => (group, VERSION_1),
        None => (groups.iter().find(|group| group.hierarchy == 0)?, VERSION_2),
    };
    let folder = Path::new(layout.root).join(group.pathname.trim_start_matches('/'));
    let limiting = folder.ancestors().take_while(|folder| folder.starts_with(layout.root));
    limiting.filter_map(|folder| layout.room_in(folder)).min()
}

impl Layout {
    fn room_in(&self, folder: &Path) -> Option<u64> {
        let read = |name| fs::read_to_string(folder.join(name)).ok();
        let limit: u64 = read(self.limit)?.trim().parse().ok()?;
        let mut used: u64 = read(self.used)?.trim().parse().ok()?;
        for (name, bytes) in read("memory.stat")?.lines().filter_map(|line| line.split_once(' ')) {
            if self.cached.contains(&name) {
                used = used.saturating_sub(bytes.parse().ok()?);
            }
        }
        Some(limit.saturating_sub(used))
    }
}

/// The integration tests take only the version that their kernel offers.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_files_take_no_room_and_max_is_no_limit() {
        let group = tempfile::tempdir().unwrap();
        let write = |name, text| fs::write(group.path().join(name), text).unwrap();
        write("memory.current", "700\n");
        write("memory.stat", "shmem 300\ninactive_file 150\nactive_file 50\n");
        write("memory.max", "1000\n");
        assert_eq!(VERSION_2.room_in(group.path()), Some(500));
        write("memory.max", "max\n");
        assert_eq!(VERSION_2.room_in(group.path()), None);
    }
}
