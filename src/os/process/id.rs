//! Names a process so that any later reader can tell whether it still runs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::Process;

/// A pid means something only in one boot of one host, and in one pid namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ProcessId {
    pub boot_id: String,
    /// The inode of the namespace that `pid` is in.
    pub pid_namespace: u64,
    pub pid: u32,
    /// Clock ticks from the boot to the start of the process.
    pub start_ticks: u64,
}

/// This boot's id, and our pid namespace.
static OWN_SCOPE: LazyLock<Option<(String, u64)>> = LazyLock::new(|| {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some((boot_id.trim().into(), fs::metadata("/proc/self/ns/pid").ok()?.ino()))
});

impl Process {
    pub fn id(&self) -> Option<ProcessId> {
        let (boot_id, pid_namespace) = OWN_SCOPE.clone()?;
        Some(ProcessId { boot_id, pid_namespace, pid: self.pid, start_ticks: self.started })
    }
}

impl ProcessId {
    /// `None` if that cannot be told from here: it is of another host, boot or pid namespace.
    pub fn is_alive(&self) -> Option<bool> {
        let (boot_id, pid_namespace) = OWN_SCOPE.as_ref()?;
        if *boot_id != self.boot_id || *pid_namespace != self.pid_namespace {
            return None;
        }
        let pid = Pid::from_raw(i32::try_from(self.pid).ok().filter(|&pid| pid > 0)?);
        Some(match Process::find(self.pid) {
            Some(process) => process.started == self.start_ticks,
            None if Process::is_listed(self.pid) => false,
            // A hardened service cannot see other users in /proc.
            None => nix::sys::signal::kill(pid, None) != Err(Errno::ESRCH),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_known_by_more_than_its_pid() {
        let own = Process::find(std::process::id()).unwrap().id().unwrap();
        assert_eq!(own.is_alive(), Some(true));
        let earlier = ProcessId { start_ticks: own.start_ticks - 1, ..own.clone() };
        assert_eq!(earlier.is_alive(), Some(false));
        assert_eq!(ProcessId { pid_namespace: 1, ..own.clone() }.is_alive(), None);
        assert_eq!(ProcessId { boot_id: "another".into(), ..own }.is_alive(), None);
    }
}
