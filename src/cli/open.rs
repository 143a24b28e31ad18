//! `fxtail open`: serves finished runs until a signal stops it.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use super::PATH_HELP;
use crate::analysis::opened;
use crate::daemon::{Config, StopSignals};
use crate::os::{clock, log};
use crate::server::{self, Server, TakenPort};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true, value_name = "PATH", help = PATH_HELP)]
    paths: Vec<PathBuf>,
    /// Take the server's settings from this configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    server: server::Flags,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut config = arguments.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
    // A textfile there belongs to the service whose configuration this may be.
    config.metrics = Default::default();
    arguments.server.apply(&mut config.server, &mut config.metrics);
    let (publisher, feed) =
        tokio::sync::watch::channel(Arc::new(opened::board_of(&arguments.paths)?));
    log::never_block();
    let signals = StopSignals::catch()?;
    let server = Server::start(&config.server, &config.metrics, TakenPort::TakeAnother, feed)?;
    if let Some(address) = server.address() {
        tracing::info!(
            "from another machine, first run: {}",
            crate::launch::tunnel_command(address)
        );
    }
    while !signals.arrive_within(Duration::from_secs(1)) {
        publisher.send_modify(|board| Arc::make_mut(board).health.heartbeat = clock::unix_now());
    }
    Ok(ExitCode::SUCCESS)
}
