//! Which user is at the other end of a connection, for `server.per_user`.
//!
//! The kernel knows that of a Unix socket, and of a TCP socket whose other end is on this machine.
//! sshd makes a tunnel's connection as the user who logged in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use tokio::sync::Mutex;

use super::listener::is_loopback;
use crate::os::users;
use crate::server::source::Visibility;
use crate::server::{ServerSettings, Unit};

/// Under /proc/self they are there even if a service's /proc shows only processes.
const SOCKET_TABLES: [&str; 2] = ["/proc/self/net/tcp", "/proc/self/net/tcp6"];
/// A table that changes while it is read can leave a line out.
const READINGS: usize = 3;
const DEFAULT_OVERFLOW_UID: u32 = 65534;
/// The account that Prometheus's packages make.
pub const PROMETHEUS: &str = "prometheus";

/// What is known of a client when its connection is accepted.
#[derive(Clone, Copy, Debug)]
pub enum Peer {
    User(u32),
    Tcp { ours: SocketAddr, theirs: SocketAddr },
    Unknown,
}

pub struct PerUser {
    privileged: BTreeSet<u32>,
    /// In a user namespace, all users from outside it have this one uid.
    stranger: Option<u32>,
    /// Reading a socket table takes milliseconds, so all clients who wait share the next reading.
    /// This is the latest, and when it began.
    sockets: Mutex<(Instant, Owners)>,
}

/// An address as the tables have it: IPv4 is not mapped to IPv6.
type Plain = (IpAddr, u16);
/// The uid of each socket, by its own address and its peer's.
type Owners = BTreeMap<[Plain; 2], u32>;

impl PerUser {
    /// `None` if every client sees every job.
    pub fn new(settings: &ServerSettings) -> Option<PerUser> {
        if !settings.is_per_user() {
            return None;
        }
        let mut privileged = BTreeSet::from([0]);
        for name in &settings.privileged_users {
            match users::uid_of(name) {
                Some(uid) => _ = privileged.insert(uid),
                // The shipped configuration names it, in case it is there.
                None if name == PROMETHEUS => {}
                None => tracing::warn!(
                    "privileged_users names {name:?}, who is no user here, and is left out"
                ),
            }
        }
        // A configuration that sets `per_user` itself has named all who may see more.
        match (settings.per_user, settings.unit) {
            (None, Some(Unit::System)) => privileged.extend(users::uid_of(PROMETHEUS)),
            // Whoever starts fxtail by hand can read all that they give it, such as a colleague's
            // trace or a result from another machine.
            (None, None) => _ = privileged.insert(users::own_uid()),
            _ => {}
        }
        Some(PerUser {
            privileged,
            stranger: overflow_uid(),
            sockets: Mutex::new((Instant::now(), Owners::new())),
        })
    }

    /// The users who see every job.
    pub fn privileged(&self) -> &BTreeSet<u32> {
        &self.privileged
    }

    pub async fn visibility_of(&self, peer: Peer) -> Visibility {
        let uid = match peer {
            Peer::User(uid) => Some(uid),
            Peer::Tcp { ours, theirs } if is_loopback(theirs) => {
                self.owner_of_socket(theirs, ours).await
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

    async fn owner_of_socket(&self, local: SocketAddr, remote: SocketAddr) -> Option<u32> {
        let wanted = [local, remote].map(|address| (address.ip().to_canonical(), address.port()));
        let asked_at = Instant::now();
        let mut sockets = self.sockets.lock().await;
        // An earlier reading may list another user's socket that had the same addresses.
        if sockets.0 <= asked_at || !sockets.1.contains_key(&wanted) {
            let began = Instant::now();
            *sockets = (began, tokio::task::spawn_blocking(move || read_until(wanted)).await.ok()?);
        }
        sockets.1.get(&wanted).copied()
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

/// The sockets that are connected to the same address as the wanted one.
fn read_until(wanted: [Plain; 2]) -> Owners {
    let mut owners = Owners::new();
    let port = format!(":{:04X} ", wanted[1].1);
    for table in SOCKET_TABLES.repeat(READINGS) {
        let lines = File::open(table).into_iter().flat_map(|file| BufReader::new(file).lines());
        let likely = lines.map_while(Result::ok).filter(|line| line.contains(&port));
        let sockets = likely.filter_map(|line| parse_line(&line));
        owners.extend(sockets.filter(|([_, remote], _)| *remote == wanted[1]));
        if owners.contains_key(&wanted) {
            break;
        }
    }
    owners
}

fn parse_line(line: &str) -> Option<([Plain; 2], u32)> {
    let fields: Vec<_> = line.split_whitespace().take(10).collect();
    let [_, from, to, _, _, _, _, uid, _, inode] = fields[..] else { return None };
    // A socket that its process has closed has no inode, and is listed as root's.
    let uid = uid.parse().ok().filter(|_| inode != "0")?;
    Some(([parse_address(from)?, parse_address(to)?], uid))
}

/// "0100007F:1F90": the address as words in this machine's byte order, then the port.
fn parse_address(field: &str) -> Option<Plain> {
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

    #[tokio::test]
    async fn a_socket_has_its_user_while_it_is_open_and_none_afterwards() {
        let per_user = PerUser::new(&ServerSettings::default()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ours = listener.local_addr().unwrap();
        let client = TcpStream::connect(ours).unwrap();
        let (_accepted, theirs) = listener.accept().unwrap();
        assert_eq!(
            per_user.owner_of_socket(theirs, ours).await,
            Some(nix::unistd::geteuid().as_raw())
        );
        drop(client);
        assert_eq!(per_user.owner_of_socket(theirs, ours).await, None);
    }

    #[tokio::test]
    async fn a_peer_on_another_machine_sees_nothing() {
        let per_user = PerUser::new(&ServerSettings::default()).unwrap();
        let [ours, theirs] = ["192.0.2.1:80", "192.0.2.2:9"].map(|text| text.parse().unwrap());
        assert_eq!(per_user.visibility_of(Peer::Tcp { ours, theirs }).await, Visibility::Nothing);
    }
}
