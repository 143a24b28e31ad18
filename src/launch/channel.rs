//! What the two processes of `run` tell each other, and how they let go of the job's files.

use std::fs::File;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockType, recv, send, socketpair};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// From the supervisor to the front.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Started {
        pid: i32,
    },
    /// The job's buffers have been copied.
    Looked,
    /// The status as `waitpid` gives it.
    Ended {
        status: i32,
    },
    /// The outputs wait for a processor and not for a disk, so they will be finished.
    Computing,
}

/// From the front to the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// This signal has come, and may end the job. Copy its buffers, and answer `Looked`.
    Look { signal: i32 },
    /// We leave now. `is_late` if that is because the time is up.
    Leave { is_late: bool },
}

pub enum Received<T> {
    Message(T),
    Nothing,
    Closed,
}

/// One end of a pair of sockets. No call on it blocks.
pub struct Channel(OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Channel, Channel)> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let (one, other) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)?;
        Ok((Channel(one), Channel(other)))
    }

    /// A message to a process that has ended is dropped.
    pub fn send(&self, message: impl Serialize) {
        let bytes = serde_json::to_vec(&message).unwrap_or_default();
        let _ = send(self.0.as_raw_fd(), &bytes, MsgFlags::MSG_NOSIGNAL);
    }

    pub fn receive<T: DeserializeOwned>(&self) -> Received<T> {
        let mut bytes = [0; 128];
        match recv(self.0.as_raw_fd(), &mut bytes, MsgFlags::empty()) {
            // The other end has left some of ours unread, and its own messages follow.
            Err(Errno::ECONNRESET) => self.receive(),
            Err(Errno::EAGAIN | Errno::EINTR) => Received::Nothing,
            Ok(0) | Err(_) => Received::Closed,
            Ok(count) => {
                serde_json::from_slice(&bytes[..count]).map_or(Received::Nothing, Received::Message)
            }
        }
    }

    /// The other end sees this at once, also if our process cannot exit.
    pub fn close(&self) {
        if let Ok(socket) = self.0.try_clone() {
            let _ = UnixStream::from(socket).shutdown(Shutdown::Both);
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Puts /dev/null in the place of these files. The other end of a pipe learns that the job has
/// closed it only if we have closed it too.
pub fn let_go_of(descriptors: &[RawFd]) {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        for &descriptor in descriptors {
            // SAFETY: The descriptor stays open, so whoever holds its number still has a file.
            unsafe { libc::dup2(null.as_raw_fd(), descriptor) };
        }
    }
}
