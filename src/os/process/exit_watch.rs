//! Learns the exit status of a process that is not our child.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::{Process, read_stat};
use crate::os::users::own_uid;

/// The first version of the kernel's `struct pidfd_info`.
#[repr(C)]
#[derive(Default)]
struct Information {
    wanted: u64,
    cgroup: u64,
    ids: [u32; 11],
    status: i32,
}

const WANT_EXIT: u64 = 1 << 3;
const GET_INFORMATION: libc::Ioctl = libc::_IOWR::<Information>(0xff, 11);

/// It is made while the process lives.
pub struct ExitWatch {
    process: Process,
    handle: Option<OwnedFd>,
}

impl ExitWatch {
    pub fn new(process: &Process) -> ExitWatch {
        // SAFETY: The call takes no pointer, and a descriptor that it gives is ours alone.
        let handle = unsafe {
            let handle = libc::syscall(libc::SYS_pidfd_open, process.pid, 0);
            (handle >= 0).then(|| OwnedFd::from_raw_fd(handle as i32))
        };
        ExitWatch { process: process.clone(), handle }
    }

    /// For a process that has ended. /proc tells until its parent has asked, and Linux 6.15 or later
    /// also afterwards.
    pub fn status(&self) -> Option<ExitStatus> {
        let stat = read_stat(&self.process.file(""));
        let unreaped = stat.filter(|stat| stat.starttime == self.process.started);
        // /proc shows 0 to those who may not know, so only a failure is believed.
        let failure =
            unreaped.as_ref().and_then(|stat| stat.exit_code).filter(|&status| status != 0);
        let is_ours = || self.process.account().is_ok_and(|it| it.uid == own_uid());
        let success = || unreaped.as_ref().filter(|_| is_ours())?.exit_code;
        failure.or_else(|| self.kept_status()).or_else(success).map(ExitStatus::from_raw)
    }

    fn kept_status(&self) -> Option<i32> {
        let mut found = Information { wanted: WANT_EXIT, ..Information::default() };
        // SAFETY: The request's number has the size of the structure that the kernel fills in.
        let outcome =
            unsafe { libc::ioctl(self.handle.as_ref()?.as_raw_fd(), GET_INFORMATION, &mut found) };
        (outcome == 0 && found.wanted & WANT_EXIT != 0).then_some(found.status)
    }
}
