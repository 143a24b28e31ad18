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
    pub fn acting<T>(&self, action: impl FnOnce() -> T) -> io::Result<T> {
        if !geteuid().is_root() || self.uid == 0 {
            return Ok(action());
        }
        let groups = getgroups()?.into_iter().map(Gid::as_raw).collect();
        set_thread_groups(&self.groups)?;
        let gid = setfsgid(Gid::from_raw(self.gid));
        let _own_rights = OwnRights { groups, gid, uid: setfsuid(Uid::from_raw(self.uid)) };
        Ok(action())
    }
}

/// Gives the thread its rights back when it is dropped, also in a panic.
struct OwnRights {
    uid: Uid,
    gid: Gid,
    groups: Vec<libc::gid_t>,
}

impl Drop for OwnRights {
    fn drop(&mut self) {
        setfsuid(self.uid);
        setfsgid(self.gid);
        if let Err(error) = set_thread_groups(&self.groups) {
            tracing::warn!("cannot take back our own groups: {error}");
        }
    }
}

/// The C library's `setgroups` would change every thread of the process.
fn set_thread_groups(groups: &[libc::gid_t]) -> io::Result<()> {
    // SAFETY: The kernel reads this many group ids from the slice, and keeps no pointer.
    let outcome = unsafe { libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr()) };
    Ok(nix::errno::Errno::result(outcome).map(drop)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    fn owner_of_a_new_file() -> u32 {
        tempfile::tempfile_in("/tmp").unwrap().metadata().unwrap().uid()
    }

    #[test]
    #[ignore = "needs root"]
    fn as_root_our_rights_are_back_after_a_panic_and_impossible_groups_are_an_error() {
        let account = Account { uid: 4711, gid: 4711, groups: vec![4712], umask: 0, own_pid: 1 };
        assert_eq!(account.acting(owner_of_a_new_file).unwrap(), 4711);
        assert!(std::panic::catch_unwind(|| account.acting(|| panic!("on purpose"))).is_err());
        assert_eq!(owner_of_a_new_file(), 0);
        assert!(Account { groups: vec![u32::MAX], ..account }.acting(owner_of_a_new_file).is_err());
    }
}
