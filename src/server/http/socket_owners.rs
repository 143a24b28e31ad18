//! Which user owns a TCP socket of this machine.
//!
//! The kernel answers that for one socket in microseconds, through `sock_diag`. Where a sandbox
//! forbids netlink, the tables of all sockets in /proc are read, which takes milliseconds.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use netlink_packet_core::{NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;
use tokio::sync::Mutex;

/// Under /proc/self they are there even if a service's /proc shows only processes.
const SOCKET_TABLES: [&str; 2] = ["/proc/self/net/tcp", "/proc/self/net/tcp6"];
/// A table that changes while it is read can leave a line out.
const READINGS: usize = 3;

/// An address in which IPv4 is not mapped to IPv6.
type Plain = (IpAddr, u16);
/// The uid of each socket, by its own address and its peer's.
type Owners = BTreeMap<[Plain; 2], u32>;

pub struct SocketOwners {
    /// The latest reading of the tables, and when it began. All clients who wait share the next.
    table: Mutex<(Instant, Owners)>,
}

impl SocketOwners {
    pub fn new() -> SocketOwners {
        SocketOwners { table: Mutex::new((Instant::now(), Owners::new())) }
    }

    /// `None` if no process has such a socket open.
    pub async fn owner(&self, local: SocketAddr, remote: SocketAddr) -> Option<u32> {
        let wanted = [local, remote].map(|address| (address.ip().to_canonical(), address.port()));
        match ask_kernel(wanted) {
            Ok(owner) => owner,
            Err(_) => self.look_in_tables(wanted).await,
        }
    }

    async fn look_in_tables(&self, wanted: [Plain; 2]) -> Option<u32> {
        let asked_at = Instant::now();
        let mut table = self.table.lock().await;
        // An earlier reading may list another user's socket that had the same addresses.
        if table.0 <= asked_at || !table.1.contains_key(&wanted) {
            let began = Instant::now();
            *table = (began, tokio::task::spawn_blocking(move || read_until(wanted)).await.ok()?);
        }
        table.1.get(&wanted).copied()
    }
}

/// The answer is there as soon as the request is sent, so this does not wait.
fn ask_kernel([local, remote]: [Plain; 2]) -> io::Result<Option<u32>> {
    let request = SockDiagMessage::InetRequest(InetRequest {
        family: if local.0.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id: SocketId {
            source_address: local.0,
            source_port: local.1,
            destination_address: remote.0,
            destination_port: remote.1,
            interface_id: 0,
            cookie: [0xff; 8],
        },
    });
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST;
    let mut message = NetlinkMessage::new(header, request.into());
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);

    let socket = Socket::new(NETLINK_SOCK_DIAG)?;
    socket.set_non_blocking(true)?;
    socket.send(&bytes, 0)?;
    let (answer, _) = socket.recv_from_full()?;
    match NetlinkMessage::deserialize(&answer).map_err(io::Error::other)?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) => {
            let found = found.header;
            // In place of a connection that is gone, the kernel gives a listener on its port. A
            // socket that its process has closed has no inode, and is listed as root's.
            let is_open = found.socket_id.destination_port == remote.1 && found.inode != 0;
            Ok(is_open.then_some(found.uid))
        }
        // "No such socket" is also what a kernel without the `tcp_diag` module says.
        _ => Err(io::ErrorKind::NotFound.into()),
    }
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
        let owners = SocketOwners::new();
        let us = Some(crate::os::users::own_uid());
        for (bound, reached) in [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1")] {
            let listener = TcpListener::bind((bound, 0)).unwrap();
            let ours = listener.local_addr().unwrap();
            let client = TcpStream::connect((reached, ours.port())).unwrap();
            let (_accepted, theirs) = listener.accept().unwrap();
            let wanted = [theirs, ours].map(|address| (address.ip(), address.port()));
            assert_eq!(ask_kernel(wanted).unwrap(), us);
            assert_eq!(owners.look_in_tables(wanted).await, us);
            drop(client);
            assert_eq!(owners.owner(theirs, ours).await, None);
            assert_eq!(owners.look_in_tables(wanted).await, None);
        }
    }

    #[test]
    fn a_listener_does_not_stand_for_a_connection_from_its_port() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let wanted = [(address.ip(), address.port()), (address.ip(), 9)];
        assert_eq!(ask_kernel(wanted).unwrap(), None);
    }
}
