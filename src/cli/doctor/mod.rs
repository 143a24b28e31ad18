//! Checks that a job can be traced and that the daemon can run. It changes nothing.
//!
//! `examine` goes through the program, the environment, the services, the folders and the server.

mod command;
mod elf;
mod environment;
mod folders;
mod libraries;
mod preload;
mod program;
mod run_folder;
mod service;

use std::fmt;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::daemon::Config;
use crate::os::timeouts;
use crate::server;
use crate::server::http::guard::SERVER_NAME;
use crate::server::http::plan::{AddressInUse, reachable};
use crate::text::printable;
pub use command::{Arguments, execute};
pub use service::examiner;

const MAX_ANSWER_BYTES: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grade {
    Fine,
    Warning,
    Failure,
}

#[derive(Serialize, Deserialize)]
pub struct Checked {
    pub grade: Grade,
    subject: String,
    fact: String,
    /// What to change.
    advice: Option<String>,
}

impl Checked {
    fn fine(subject: &'static str, fact: impl Into<String>) -> Self {
        Self { grade: Grade::Fine, subject: subject.into(), fact: fact.into(), advice: None }
    }

    fn warning(subject: &'static str, fact: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            grade: Grade::Warning,
            subject: subject.into(),
            fact: fact.into(),
            advice: Some(advice.into()),
        }
    }

    fn failure(subject: &'static str, fact: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { grade: Grade::Failure, ..Self::warning(subject, fact, advice) }
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const INDENT: &str = "\n               ";
        let grade = match self.grade {
            Grade::Fine => "ok",
            Grade::Warning => "warn",
            Grade::Failure => "FAIL",
        };
        let lines: Vec<_> = self.fact.trim_end().split('\n').map(printable).collect();
        write!(out, "{grade:<6}{:<9}{}", printable(&self.subject), lines.join(INDENT))?;
        self.advice.iter().try_for_each(|advice| write!(out, "{INDENT}-> {}", printable(advice)))
    }
}

pub fn examine(
    program: Option<&Path>,
    trace_dir: Option<PathBuf>,
    config_file: Option<&Path>,
    config: anyhow::Result<Config>,
) -> Vec<Checked> {
    let mut findings = match program {
        Some(program) => program::check(program, trace_dir.clone()),
        None => environment::check_tracing(None),
    };
    findings.push(environment::check_memory_access());
    findings.extend(run_folder::check(trace_dir));
    let services = service::check(config_file);
    findings.extend(services.findings);
    match config {
        Ok(config) => {
            findings.push(Checked::fine("config", "the settings are valid"));
            if !services.has_same_config {
                findings.extend(folders::check(&config));
                findings.push(check_server(&config));
                findings.extend(check_push(&config));
            }
        }
        Err(error) => findings.push(Checked::failure(
            "config",
            format!("{error:#}"),
            "mend it, after config.example.toml; the folders and the port are not checked yet",
        )),
    }
    findings
}

fn check_server(config: &Config) -> Checked {
    match server::check(&config.server, &config.metrics) {
        Ok(url) if url.is_empty() => Checked::fine("server", "it is switched off"),
        Ok(url) => Checked::fine("server", format!("can serve on {url}")),
        Err(error) => match error.downcast_ref::<AddressInUse>() {
            Some(&AddressInUse(address)) if is_served_by_fxtail(address) => {
                Checked::fine("server", format!("an fxtail serves on {address} already"))
            }
            _ => Checked::failure(
                "server",
                format!("{error:#}"),
                "see --listen, and [server] and [metrics] in the configuration",
            ),
        },
    }
}

/// The address is one of this machine's, since it could be bound if it were free.
fn is_served_by_fxtail(address: SocketAddr) -> bool {
    let mut answer = String::new();
    let mut ask = || {
        let mut stream = TcpStream::connect_timeout(&reachable(address), timeouts::PORT_HOLDER)?;
        stream.set_read_timeout(Some(timeouts::PORT_HOLDER))?;
        stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n")?;
        stream.take(MAX_ANSWER_BYTES).read_to_string(&mut answer)
    };
    ask().is_ok() && answer.contains(&format!("\r\nserver: {SERVER_NAME}\r\n"))
}

fn check_push(config: &Config) -> Option<Checked> {
    Some(match server::check_push(&config.metrics).transpose()? {
        Ok(url) => {
            Checked::fine("push", format!("the settings for {url} are valid; nothing was sent"))
        }
        Err(error) => Checked::failure("push", format!("{error:#}"), "see --push, and [metrics]"),
    })
}
