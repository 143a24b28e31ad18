//! Addresses, and the sockets that listen on them.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, UnixAddr};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    /// "HOST:PORT"
    Tcp(String),
    Unix(PathBuf),
    Off,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Address, Self::Err> {
        let is_host = |host: &str| !host.is_empty() && !host.contains('/');
        match (text.strip_prefix("unix:"), text.rsplit_once(':')) {
            _ if text == "off" => Ok(Address::Off),
            (Some(path), _) if !path.is_empty() => Ok(Address::Unix(path.into())),
            (None, Some((host, port))) if is_host(host) && port.parse::<u16>().is_ok() => {
                Ok(Address::Tcp(text.to_owned()))
            }
            _ => Err("expected HOST:PORT (such as 127.0.0.1:19430), unix:PATH or off"),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Address, Self::Error> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> String {
        match address {
            Address::Tcp(text) => text,
            Address::Unix(path) => format!("unix:{}", path.display()),
            Address::Off => "off".to_owned(),
        }
    }
}

/// The permissions of a Unix socket.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct SocketMode(u32);

impl SocketMode {
    pub const OWNER_ONLY: SocketMode = SocketMode(0o600);
    pub const EVERYBODY: SocketMode = SocketMode(0o666);
}

impl TryFrom<String> for SocketMode {
    type Error = &'static str;

    fn try_from(text: String) -> Result<SocketMode, Self::Error> {
        let mode = u32::from_str_radix(&text, 8).ok().filter(|&mode| mode <= 0o777);
        mode.map(SocketMode).ok_or("expected permissions in octal, such as \"0660\"")
    }
}

impl From<SocketMode> for String {
    fn from(mode: SocketMode) -> String {
        format!("{:04o}", mode.0)
    }
}

/// A socket that listens, before any runtime knows it.
pub enum Listener {
    Tcp { socket: std::net::TcpListener, address: SocketAddr, host: String },
    Unix { socket: UnixListener, file: SocketFile },
}

/// Removes a Unix socket's file when dropped.
pub struct SocketFile(pub PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Listener {
    /// Listens on the first of a host's addresses that can be had.
    pub fn tcp(host: &str, candidates: &[SocketAddr]) -> io::Result<Listener> {
        let socket = std::net::TcpListener::bind(candidates)?;
        // The standard library's queue is too short for viewers that all reconnect at once.
        socket::listen(&socket, Backlog::MAXCONN)?;
        Ok(Listener::Tcp { address: socket.local_addr()?, socket, host: host.to_owned() })
    }

    pub fn unix(path: &Path, mode: SocketMode) -> io::Result<Listener> {
        remove_if_abandoned(path)?;
        let socket: OwnedFd =
            socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        socket::bind(socket.as_raw_fd(), &UnixAddr::new(path)?)?;
        let file = SocketFile(path.to_owned());
        // Nobody can connect before `listen`, so the umask's permissions never count.
        fs::set_permissions(path, Permissions::from_mode(mode.0))?;
        socket::listen(&socket, Backlog::MAXCONN)?;
        Ok(Listener::Unix { socket: socket.into(), file })
    }

    pub fn tcp_address(&self) -> Option<SocketAddr> {
        match self {
            Listener::Tcp { address, .. } => Some(*address),
            Listener::Unix { .. } => None,
        }
    }

    /// Hands the socket to the current runtime.
    pub fn register(self) -> io::Result<Acceptor> {
        Ok(match self {
            Listener::Tcp { socket, .. } => {
                socket.set_nonblocking(true)?;
                Acceptor::Tcp(socket.try_into()?)
            }
            Listener::Unix { socket, file } => {
                socket.set_nonblocking(true)?;
                Acceptor::Unix { socket: socket.try_into()?, _file: file }
            }
        })
    }
}

/// A killed daemon leaves its socket's file behind. Any other file stays.
fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let Ok(found) = fs::symlink_metadata(path) else { return Ok(()) };
    if !found.file_type().is_socket() {
        return Err(io::Error::other("a file that is no socket has this name"));
    }
    match UnixStream::connect(path) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        _ => Ok(()),
    }
}

pub fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub enum Acceptor {
    Tcp(tokio::net::TcpListener),
    Unix { socket: tokio::net::UnixListener, _file: SocketFile },
}

impl Acceptor {
    pub async fn accept(&self) -> io::Result<(Box<dyn Stream>, Peer)> {
        match self {
            Acceptor::Tcp(socket) => {
                let (stream, theirs) = socket.accept().await?;
                let _ = stream.set_nodelay(true);
                let peer =
                    stream.local_addr().map_or(Peer::Unknown, |ours| Peer::Tcp { ours, theirs });
                Ok((Box::new(stream), peer))
            }
            Acceptor::Unix { socket, .. } => {
                let (stream, _) = socket.accept().await?;
                let peer = stream.peer_cred().map_or(Peer::Unknown, |peer| Peer::User(peer.uid()));
                Ok((Box::new(stream), peer))
            }
        }
    }
}

/// What is known of a client when its connection is accepted.
#[derive(Clone, Copy, Debug)]
pub enum Peer {
    User(u32),
    Tcp { ours: SocketAddr, theirs: SocketAddr },
    Unknown,
}
