//! A daemon with a configuration of the test's own, and clients that speak plain bytes.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use support::{DEADLINE, Daemon, Process, fxtail};

pub const TOKEN: &str = "0123456789abcdef+/=";

/// A folder for a daemon to work in. Paths in its configuration are relative to it.
pub struct Setup {
    folder: TempDir,
}

impl Setup {
    /// The file "token" holds `TOKEN`.
    pub fn new(config: &str) -> Setup {
        let setup = Setup { folder: TempDir::new().unwrap() };
        let config = config.replace("FOLDER", setup.folder.path().to_str().unwrap());
        setup.write("config.toml", &config);
        setup.write("token", &format!("{TOKEN}\n"));
        setup
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file that only its owner can read.
    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
        set_mode(&self.path(name), 0o600);
    }

    /// Watches the folder "traces", which does not exist, on this address.
    pub fn command(&self, listen: &str) -> Command {
        let mut command = fxtail();
        command.current_dir(&self.folder).args(["watch", "--listen", listen]);
        command.args(["--config", "config.toml", "--output", "output", "traces"]);
        command
    }

    pub fn start(&self) -> Daemon {
        self.follow(&[])
    }

    /// Starts the daemon, and waits until it has read these finished traces.
    pub fn follow(&self, traces: &[PathBuf]) -> Daemon {
        let daemon = Daemon::start(self.command("127.0.0.1:0").args(traces));
        for trace in traces {
            daemon.wait_for_trace("a finished run", |run| {
                run["path"] == trace.to_str().unwrap()
                    && run["status"] == "finished"
                    && run["caught_up"] == true
                    && run["output"]["state"] == "complete"
            });
        }
        daemon
    }

    /// The log of a daemon that must not start.
    #[track_caller]
    pub fn refusal(&self, listen: &str) -> String {
        let mut daemon = Process::spawn(&mut self.command(listen));
        assert!(!daemon.wait().success());
        assert!(!daemon.logs().contains("serving"), "{}", daemon.logs());
        daemon.logs()
    }
}

pub fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}

pub fn connect(daemon: &Daemon) -> TcpStream {
    let stream = TcpStream::connect(daemon.address).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream
}

pub fn request(route: &str, host: &str, headers: &str) -> String {
    format!("GET {route} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n")
}

pub const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

/// Sends a request, and reads no more of the answer than its status.
#[track_caller]
pub fn status_of(stream: &mut (impl Read + Write), request: &str) -> u16 {
    stream.write_all(request.as_bytes()).unwrap();
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

/// The rest of an answer.
pub fn rest_of(mut stream: impl Read) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[track_caller]
pub fn wait_for_refusals(daemon: &Daemon, reason: &str, count: u32) {
    daemon.wait_for_metric("fxtail_refusals_total", &[("reason", reason)], count.into());
}
