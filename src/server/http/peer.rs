//! Which user is at the other end of a connection, for `server.per_user`.
//!
//! The kernel knows that of a Unix socket, and of a TCP socket whose other end is on this machine.
//! sshd makes a tunnel's connection as the user who logged in.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

use anyhow::Context;
use nix::unistd::User;
use tokio::sync::Semaphore;

use super::listener::is_loopback;
use crate::server::ServerSettings;
use crate::server::source::Visibility;

/// Under /proc/self they are there even if a service's /proc shows only processes.
const SOCKET_TABLES: [&str; 2] = ["/proc/self/net/tcp", "/proc/self/net/tcp6"];
/// A table that changes while it is read can leave a line out.
const READINGS: usize = 3;
const DEFAULT_OVERFLOW_UID: u32 = 65534;

/// What is known of a client when its connection is accepted.
#[derive(Clone, Copy, Debug)]
pub enum Peer {
    User(u32),
    Tcp { ours: SocketAddr, theirs: SocketAddr },
    Unknown,
}

pub struct PerUser {
    privileged: Vec<u32>,
    /// In a user namespace, all users from outside it have this one uid.
    stranger: Option<u32>,
    /// Reading a socket table takes milliseconds, so one is read at a time.
    reading: Semaphore,
}

impl PerUser {
    /// `None` if the setting is off.
    pub fn new(settings: &ServerSettings) -> anyhow::Result<Option<PerUser>> {
        if !settings.per_user {
            return Ok(None);
        }
        let mut privileged = vec![0];
        for name in &settings.privileged_users {
            let by_name = || Some(User::from_name(name).ok()??.uid.as_raw());
            let uid = name.parse().ok().or_else(by_name);
            privileged.push(uid.with_context(|| {
                format!("privileged_users names {name:?}, who is no user here; a uid will do too")
            })?);
        }
        Ok(Some(PerUser { privileged, stranger: overflow_uid(), reading: Semaphore::new(1) }))
    }

    pub async fn visibility_of(&self, peer: Peer) -> Visibility {
        let uid = match peer {
            Peer::User(uid) => Some(uid),
            Peer::Tcp { ours, theirs } if is_loopback(theirs) => {
                let _turn = self.reading.acquire().await;
                let found = tokio::task::spawn_blocking(move || owner_of_socket(theirs, ours));
                found.await.ok().flatten()
            }
            Peer::Tcp { .. } | Peer::Unknown => None,
        };
        let visibility = match uid {
            Some(uid) if Some(uid) == self.stranger => Visibility::Nothing,
            Some(uid) if self.privileged.contains(&uid) => Visibility::All,
            Some(uid) => Visibility::Owner(uid),
            None => Visibility::Nothing,
        };
        tracing::debug!("{peer:?} has the uid {uid:?}, and sees {visibility:?}");
        visibility
    }
}

/// `None` if this process can tell every user of the machine from every other.
fn overflow_uid() -> Option<u32> {
    let map = std::fs::read_to_string("/proc/self/uid_map").ok()?;
    if map.split_whitespace().eq(["0", "0", "4294967295"]) {
        return None;
    }
    let configured = std::fs::read_to_string("/proc/sys/kernel/overflowuid").unwrap_or_default();
    Some(configured.trim().parse().unwrap_or(DEFAULT_OVERFLOW_UID))
}

fn owner_of_socket(local: SocketAddr, remote: SocketAddr) -> Option<u32> {
    let search = |table: &&str| {
        let mut lines = BufReader::new(File::open(table).ok()?).lines().map_while(Result::ok);
        lines.find_map(|line| owner_in_line(&line, local, remote))
    };
    (0..READINGS).find_map(|_| SOCKET_TABLES.iter().find_map(search))
}

fn owner_in_line(line: &str, local: SocketAddr, remote: SocketAddr) -> Option<u32> {
    let fields: Vec<_> = line.split_whitespace().take(10).collect();
    let [_, from, to, _, _, _, _, uid, _, inode] = fields[..] else { return None };
    let is = |field, wanted: SocketAddr| {
        parse_address(field) == Some((wanted.ip().to_canonical(), wanted.port()))
    };
    // A socket that its process has closed has no inode, and is listed as root's.
    if is(from, local) && is(to, remote) && inode != "0" { uid.parse().ok() } else { None }
}

/// "0100007F:1F90": the address as words in this machine's byte order, then the port.
fn parse_address(field: &str) -> Option<(IpAddr, u16)> {
    let (words, port) = field.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..words.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(words.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?),
    };
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_socket_has_its_user_while_it_is_open_and_none_afterwards() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ours = listener.local_addr().unwrap();
        let client = TcpStream::connect(ours).unwrap();
        let (_accepted, theirs) = listener.accept().unwrap();
        assert_eq!(owner_of_socket(theirs, ours), Some(nix::unistd::geteuid().as_raw()));
        drop(client);
        assert_eq!(owner_of_socket(theirs, ours), None);
    }

    #[tokio::test]
    async fn a_peer_on_another_machine_sees_nothing() {
        let settings = ServerSettings { per_user: true, ..ServerSettings::default() };
        let per_user = PerUser::new(&settings).unwrap().unwrap();
        let [ours, theirs] = ["192.0.2.1:80", "192.0.2.2:9"].map(|text| text.parse().unwrap());
        assert_eq!(per_user.visibility_of(Peer::Tcp { ours, theirs }).await, Visibility::Nothing);
    }
}
