//! A running `watch`, `demo` or `run`, and its clients.

use std::net::{SocketAddr, TcpStream};
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use super::{DEADLINE, Metrics, Process, Response, fxtail, poll, wait_for};

/// Has the methods of [`Process`] too.
pub struct Daemon {
    process: Process,
    pub address: SocketAddr,
}

impl Daemon {
    /// `fxtail SUBCOMMAND` on a free port, to add arguments to before [`Daemon::start`].
    pub fn command(subcommand: &str) -> Command {
        let mut command = fxtail();
        command.args([subcommand, "--listen", "127.0.0.1:0"]);
        command
    }

    /// Starts a command and waits for the first URL that it logs.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let process = Process::spawn(command);
        let address = wait_for("the daemon's URL", || {
            let running = process.is_running();
            let address = first_address(&process.logs());
            assert!(running || address.is_some(), "{command:?} ended without a URL");
            address
        });
        Self { process, address }
    }

    #[track_caller]
    pub fn watch(path: &Path, output: &Path) -> Self {
        Self::start(Self::command("watch").arg("--output").arg(output).arg(path))
    }

    pub fn url(&self, route: &str) -> String {
        format!("http://{}{route}", self.address)
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Response {
        super::get(&self.url(route))
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        let response = self.get("/metrics");
        assert_eq!(response.status, 200, "{}", response.body);
        Metrics::parse(response.body)
    }

    /// Scrapes until the selected samples add up to `value`, and returns that scrape.
    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, labels: &[(&str, &str)], value: f64) -> Metrics {
        let mut last = None;
        let found = poll(|| {
            let metrics = self.metrics();
            last = metrics.sum(name, labels);
            (last == Some(value)).then_some(metrics)
        });
        assert!(found.is_some(), "{name}{labels:?} is {last:?}, not {value}");
        found.unwrap()
    }

    /// The list in /api/v1/traces.
    #[track_caller]
    pub fn traces(&self) -> Vec<Value> {
        serde_json::from_value(self.get("/api/v1/traces").json()["traces"].take()).unwrap()
    }

    #[track_caller]
    pub fn wait_for_trace(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let found = poll(|| self.traces().into_iter().find(&wanted));
        assert!(found.is_some(), "gave up waiting for {what}: {}", Value::from(self.traces()));
        found.unwrap()
    }

    #[track_caller]
    pub fn websocket(&self) -> Socket {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        Socket(tungstenite::client(format!("ws://{}/ws", self.address), stream).unwrap().0)
    }
}

fn first_address(logs: &str) -> Option<SocketAddr> {
    let whole_lines = &logs[..logs.rfind('\n')?];
    whole_lines.split("://").skip(1).find_map(|rest| {
        let mut words = rest.split(|c: char| !c.is_ascii_hexdigit() && !".:[]".contains(c));
        words.next()?.trim_end_matches(['.', ':']).parse().ok()
    })
}

impl Deref for Daemon {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Daemon {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

pub struct Socket(pub WebSocket<TcpStream>);

impl Socket {
    /// The next JSON message, or `None` once the connection has ended.
    pub fn receive(&mut self) -> Option<Value> {
        loop {
            if let Message::Text(text) = self.0.read().ok()? {
                return Some(serde_json::from_str(&text).unwrap());
            }
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, what: &str, mut wanted: impl FnMut(&Value) -> bool) -> Value {
        let start = Instant::now();
        while let Some(message) = self.receive().filter(|_| start.elapsed() < DEADLINE) {
            if wanted(&message) {
                return message;
            }
        }
        panic!("no message showed {what}");
    }
}
