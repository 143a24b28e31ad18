//! `fxtail top`.

use std::io::IsTerminal;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use crate::api::message::Update;
use crate::os::clock::unix_now;
use crate::os::environment::variable;
use crate::text::printable;
use crate::top::{self, Client, NodeAddress, ShownNode, message};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status of --once: 3 if a job is stalled or stuck, else 1 if a daemon \
                        did not answer or is still reading, else 0."
)]
pub struct Arguments {
    /// Daemons to show: HOST, HOST:PORT, an http(s) or ws(s) URL, or unix:PATH; or the files and
    /// folders of finished jobs, as `summary` takes them
    #[arg(value_name = "URL", default_value = top::DEFAULT_URL)]
    urls: Vec<String>,
    /// Print the jobs once, as text; this is the default when the output is no terminal
    #[arg(long)]
    once: bool,
    /// Show the daemons the token in this file [env: FXTAIL_TOKEN_FILE]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Trust the certificates in this PEM file instead of the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// How long to wait for a daemon
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = timeout)]
    timeout: Duration,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let sensible = Duration::from_millis(500)..=Duration::from_secs(3600);
    let time = humantime::parse_duration(text).ok().filter(|time| sensible.contains(time));
    time.ok_or("expected a time from 500ms to 1h, such as 10s")
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut targets = Vec::new();
    let (paths, urls): (Vec<_>, Vec<_>) = arguments.urls.iter().partition(|text| is_path(text));
    for url in urls {
        let target = NodeAddress::parse(url)?;
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    let token_file = arguments.token_file.or(variable("FXTAIL_TOKEN_FILE").map(PathBuf::from));
    let (token_file, ca_file) = (token_file.as_deref(), arguments.ca_file.as_deref());
    let client = Client::new(&targets, token_file, ca_file, arguments.timeout)?;
    let saved = if paths.is_empty() { None } else { Some(load(&paths)?) };
    if arguments.once || !std::io::stdout().is_terminal() {
        top::print_once(&targets, &client, saved)
    } else {
        top::show(targets, client, saved)
    }
}

/// An empty folder is none, because it may only happen to have a host's name.
fn is_path(text: &str) -> bool {
    match std::fs::metadata(text) {
        Ok(found) if found.is_dir() && !text.contains('/') => {
            std::fs::read_dir(text).is_ok_and(|mut entries| entries.next().is_some())
        }
        Ok(found) => !found.file_type().is_socket(),
        Err(_) => text.starts_with("./") || text.starts_with("../"),
    }
}

fn load(paths: &[&String]) -> anyhow::Result<ShownNode> {
    let label = match paths {
        [only] => printable(only).into_owned(),
        _ => format!("{} paths", paths.len()),
    };
    let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
    let update = Update::snapshot_of(
        &crate::store::paths::load_with_timelines(&paths)?.into_board(),
        unix_now(),
    );
    let mut node = ShownNode::new(&label);
    // As a message, its texts are made printable.
    if let Some(mut update) = message::parse(&serde_json::to_string(&update)?)? {
        update.traces.iter_mut().for_each(|entry| Arc::make_mut(&mut entry.run).is_past = false);
        node.take(update);
    }
    node.freeze();
    Ok(node)
}
