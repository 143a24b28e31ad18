//! Checks that a job can be traced and that the daemon can run. It changes nothing.
//!
//! `examine` goes through the program, the environment, the folders and the server, in that order.

mod command;
mod elf;
mod environment;
mod folders;
mod libraries;
mod program;
mod run_folder;

use std::fmt;
use std::path::{Path, PathBuf};

use crate::daemon::Config;
use crate::server;
use crate::text::printable;
pub use command::{Arguments, execute};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grade {
    Fine,
    Warning,
    Failure,
}

pub struct Finding {
    pub grade: Grade,
    subject: &'static str,
    fact: String,
    /// What to change.
    advice: Option<String>,
}

impl Finding {
    fn fine(subject: &'static str, fact: impl Into<String>) -> Self {
        Self { grade: Grade::Fine, subject, fact: fact.into(), advice: None }
    }

    fn warning(subject: &'static str, fact: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { grade: Grade::Warning, subject, fact: fact.into(), advice: Some(advice.into()) }
    }

    fn failure(subject: &'static str, fact: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { grade: Grade::Failure, ..Self::warning(subject, fact, advice) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const INDENT: &str = "\n               ";
        let grade = match self.grade {
            Grade::Fine => "ok",
            Grade::Warning => "warn",
            Grade::Failure => "FAIL",
        };
        let lines: Vec<_> = self.fact.trim_end().split('\n').map(printable).collect();
        write!(out, "{grade:<6}{:<9}{}", self.subject, lines.join(INDENT))?;
        self.advice.iter().try_for_each(|advice| write!(out, "{INDENT}-> {}", printable(advice)))
    }
}

pub fn examine(
    program: Option<&Path>,
    trace_dir: Option<PathBuf>,
    config: anyhow::Result<Config>,
) -> Vec<Finding> {
    let mut findings = program.map_or_else(|| environment::check_tracing(None), program::check);
    findings.push(environment::check_memory_access());
    findings.extend(run_folder::check(trace_dir));
    match config {
        Ok(config) => {
            findings.push(Finding::fine("config", "the settings are valid"));
            findings.extend(folders::check(&config));
            findings.push(check_server(&config));
        }
        Err(error) => findings.push(Finding::failure(
            "config",
            format!("{error:#}"),
            "mend it, after config.example.toml; the folders and the port are not checked yet",
        )),
    }
    findings
}

fn check_server(config: &Config) -> Finding {
    match server::check(&config.server, &config.metrics) {
        Ok(url) if url.is_empty() => Finding::fine("server", "it is switched off"),
        Ok(url) => Finding::fine("server", format!("can serve on {url}")),
        Err(error) => Finding::failure(
            "server",
            format!("{error:#}"),
            "see --listen, and [server] and [metrics] in the configuration; \
             an fxtail that already runs holds its own port",
        ),
    }
}
