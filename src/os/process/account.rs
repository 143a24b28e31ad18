//! The rights with which a process makes files, and how root takes them on.

use std::io;

use nix::unistd::{Gid, Uid, geteuid, getgroups, setfsgid, setfsuid};

use super::{Process, Status};

#[derive(Clone, Debug)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
    /// Its supplementary groups, which often are what opens a project's folder.
    groups: Vec<u32>,
    pub umask: u32,
    /// Its pid in its own namespace.
    pub own_pid: u32,
}

impl Process {
    pub fn account(&self) -> io::Result<Account> {
        let status = Status::of(self.pid)?;
        let groups = status.field("Groups").unwrap_or_default().split_whitespace();
        Ok(Account {
            uid: status.last_number("Uid", 10).ok_or(io::ErrorKind::InvalidData)?,
            gid: status.last_number("Gid", 10).ok_or(io::ErrorKind::InvalidData)?,
            groups: groups.flat_map(str::parse).collect(),
            umask: status.last_number("Umask", 8).unwrap_or(0o077),
            own_pid: status.last_number("NSpid", 10).unwrap_or(self.pid),
        })
    }
}

impl Account {
    /// The job chooses where its trace lies, so root goes there with the job's rights only.
    pub fn acting<T>(&self, action: impl FnOnce() -> T) -> T {
        if !geteuid().is_root() || self.uid == 0 {
            return action();
        }
        let own_groups: Vec<_> = getgroups().into_iter().flatten().map(Gid::as_raw).collect();
        set_thread_groups(&self.groups);
        let own_gid = setfsgid(Gid::from_raw(self.gid));
        let own_uid = setfsuid(Uid::from_raw(self.uid));
        let outcome = action();
        setfsuid(own_uid);
        setfsgid(own_gid);
        set_thread_groups(&own_groups);
        outcome
    }
}

/// The C library's `setgroups` would change every thread of the process.
fn set_thread_groups(groups: &[libc::gid_t]) {
    // SAFETY: The kernel reads this many group ids from the slice, and keeps no pointer.
    unsafe { libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr()) };
}
