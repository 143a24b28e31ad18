//! `fxtail top`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use crate::cli::top::{self, Client, Target};
use crate::os::environment::variable;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status of --once: 3 if a job is stalled or stuck, else 1 if a daemon \
                        did not answer or is still reading, else 0."
)]
pub struct Arguments {
    /// Daemons to show: HOST, HOST:PORT, an http(s) or ws(s) URL, or unix:PATH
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
    for url in &arguments.urls {
        let target = Target::parse(url)?;
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    let token_file = arguments.token_file.or(variable("FXTAIL_TOKEN_FILE").map(PathBuf::from));
    let (token_file, ca_file) = (token_file.as_deref(), arguments.ca_file.as_deref());
    let client = Client::new(&targets, token_file, ca_file, arguments.timeout)?;
    if arguments.once || !std::io::stdout().is_terminal() {
        top::print_once(&targets, &client)
    } else {
        top::show(targets, client)
    }
}
