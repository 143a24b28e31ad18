//! What `run` tells the user. All of it goes to standard error: the output is the job's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;

use crate::api::board::{Board, OutputState, Run};
use crate::cli::summary::verdict;
use crate::daemon::Daemon;
use crate::text::printable;

const MAX_VERDICTS: usize = 8;
/// Slurm, PBS and LSF, in that order.
const SUBMIT_HOSTS: [&str; 3] = ["SLURM_SUBMIT_HOST", "PBS_O_HOST", "LSB_SUB_HOST"];

pub fn announce(daemon: &Daemon) {
    if daemon.url().is_empty() {
        return;
    }
    let host = crate::os::host::name();
    let login_node = SUBMIT_HOSTS.iter().find_map(|name| std::env::var(name).ok());
    let mut text = format!("watch the job at {}\n", daemon.url());
    text.extend(daemon.token_notice().map(|notice| format!("{notice}\n")));
    if let Some(address) = daemon.address() {
        let command = tunnel(address, host, login_node.as_deref());
        text += &format!("from another machine, first run: {command}\n");
    }
    // The tasks of one step share the output folder.
    let name = format!("url-{}-{}.txt", host.replace('/', "_"), std::process::id());
    let path = daemon.output_dir().join(name);
    if let Err(error) = write_url(&path, &daemon.url()) {
        text += &format!("cannot write {}: {error}\n", path.display());
    }
    say(&text);
}

fn tunnel(address: SocketAddr, host: &str, login_node: Option<&str>) -> String {
    let jump = login_node.filter(|node| node.split('.').next() != host.split('.').next());
    let jump = jump.map(|node| format!("-J {node} ")).unwrap_or_default();
    let port = address.port();
    let target = if address.ip().is_unspecified() {
        format!("localhost:{port}")
    } else {
        address.to_string()
    };
    format!("ssh -N -L {port}:{target} {jump}{host}")
}

fn write_url(path: &Path, url: &str) -> io::Result<()> {
    let _ = fs::remove_file(path);
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = File::options().write(true).create_new(true).open(path)?;
    file.write_all(format!("{url}\n").as_bytes())
}

/// `traces` is the trace folder, unless it was left empty.
pub fn conclude(board: Option<&Board>, traces: Option<&Path>) {
    let mut runs: Vec<_> = board.iter().flat_map(|board| &board.runs).collect();
    runs.sort_by_key(|run| run.snapshot.rank);
    let mut text: String =
        runs.iter().take(MAX_VERDICTS).map(|run| describe(run, runs.len() > 1)).collect();
    if runs.len() > MAX_VERDICTS {
        text += &format!("and {} more; `fxtail summary` shows them\n", runs.len() - MAX_VERDICTS);
    }
    if let Some(folder) = traces {
        text += &format!("traces: {}\n", printable(&folder.to_string_lossy()));
    } else if runs.is_empty() {
        text +=
            "the job left no trace; `fxtail doctor PROGRAM` says whether its StarPU can trace\n";
    }
    say(&text);
}

fn describe(run: &Run, among_others: bool) -> String {
    let mut text = match run.snapshot.rank {
        Some(rank) => format!("rank {rank}: "),
        None if among_others => format!("process {}: ", run.pid),
        None => String::new(),
    };
    text += &verdict(&run.snapshot);
    if let Some(folder) = run.output.folder.as_deref().map(printable) {
        text += &match run.output.state {
            OutputState::Complete => format!("Paje file: {folder}/paje.trace\n"),
            OutputState::Off => String::new(),
            state => format!("Paje file, incomplete ({state}): {folder}/paje.trace\n"),
        };
    }
    text
}

/// In one write, so that the lines of several tasks do not mix.
fn say(text: &str) {
    let lines: String = text.lines().map(|line| format!("fxtail: {}\n", printable(line))).collect();
    let _ = io::stderr().write_all(lines.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tunnel_goes_through_the_login_node() {
        let command = |address: &str, login| tunnel(address.parse().unwrap(), "n7", login);
        assert_eq!(command("127.0.0.1:80", Some("front")), "ssh -N -L 80:127.0.0.1:80 -J front n7");
        assert_eq!(command("0.0.0.0:80", Some("n7.site")), "ssh -N -L 80:localhost:80 n7");
    }
}
