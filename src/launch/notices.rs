//! What `run` tells the user. All of it goes to standard error: the output is the job's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;

use super::trace_plan::TracePlan;
use crate::api::board::Board;
use crate::daemon::Daemon;
use crate::os::{disk, host};
use crate::text::printable;

/// Slurm, PBS and LSF, in that order.
const SUBMIT_HOSTS: [&str; 3] = ["SLURM_SUBMIT_HOST", "PBS_O_HOST", "LSB_SUB_HOST"];

/// The opening lines.
pub fn announce(daemon: &Daemon) {
    if daemon.url().is_empty() {
        return;
    }
    let mut text = format!("watch the job at {}\n", daemon.url());
    text.extend(daemon.token_notice().map(|notice| format!("{notice}\n")));
    if let Some(address) = daemon.address() {
        let command = tunnel_command(address);
        text += &format!("from another machine, first run: {command}\n");
    }
    if daemon.server().is_open_to_others() {
        text += "as the settings ask, others on this node can see the page too\n";
    }
    say(&text);
}

/// The ssh command that brings this address of ours to the user's own machine.
pub fn tunnel_command(address: SocketAddr) -> String {
    let login_node = SUBMIT_HOSTS.iter().find_map(|name| std::env::var(name).ok());
    tunnel(address, host::name(), login_node.as_deref())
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

pub fn store_url(daemon: &Daemon, run_pid: u32) {
    if daemon.url().is_empty() {
        return;
    }
    // The tasks of one step share the output folder.
    let name = format!("url-{}-{run_pid}.txt", host::name().replace('/', "_"));
    let path = daemon.output_dir().join(name);
    if let Err(error) = write_url(&path, &daemon.url()) {
        say(&format!("cannot write {}: {error}", path.display()));
    }
}

fn write_url(path: &Path, url: &str) -> io::Result<()> {
    let _ = fs::remove_file(path);
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = File::options().write(true).create_new(true).open(path)?;
    file.write_all(format!("{url}\n").as_bytes())
}

pub fn note_generated_files(plan: &TracePlan) {
    if let Some(folder) = plan.move_generated_files() {
        say(&format!("StarPU's own paje.trace and its companions are in {}", folder.display()));
    }
}

/// A disk can be too full for any run to appear and tell of it.
pub fn note_full_disk(board: &Board, traces: Option<&Path>) {
    let is_full = |folder: &&Path| disk::space(folder).is_some_and(|(free, _)| free == 0);
    if let Some(folder) = traces.filter(is_full)
        && !board.runs.iter().any(|run| run.storage.is_full)
    {
        say(&format!(
            "the trace disk is full, so records may be missing from {}; see --keep and --trace-dir",
            folder.display()
        ));
    }
}

/// In one write, so that the lines of several tasks do not mix.
pub fn say(text: &str) {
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
