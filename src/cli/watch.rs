//! `fxtail watch`: the daemon as a service, until a signal stops it.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;

use crate::copier::Copier;
use crate::daemon::{Daemon, Flags, Role, StopSignals};
use crate::os::host;
use crate::server::TakenPort;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    /// Trace files, or folders in which traces will appear [default: $STARPU_FXT_PREFIX, else /tmp]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also see this process and its descendants before they flush, by reading their memory
    #[arg(long, value_name = "PID", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Leave other hosts' traces alone, as on a shared file system
    #[arg(long)]
    this_host_only: bool,
    /// Follow FxT traces that are not StarPU's through this event map; `eztrace` names the shipped one
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    #[command(flatten)]
    daemon: Flags,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut config = arguments.daemon.into_config()?;
    config.watch.this_host_only |= arguments.this_host_only;
    config.watch.map = arguments.map.or(config.watch.map);
    if !arguments.paths.is_empty() {
        config.watch.paths = arguments.paths;
    }
    if arguments.pid.is_empty() {
        config.watch.paths = config.watch.paths();
    }
    if config.output.paje || config.convert.enabled {
        config.output.make_dir()?;
    }
    host::raise_open_files_limit();
    let signals = StopSignals::catch()?;
    let paths = config.watch.paths.clone();
    let daemon = Daemon::start(config, TakenPort::Fail, Role::Service)?;
    for path in paths {
        tracing::info!("watching {}", printable(&path.to_string_lossy()));
    }
    let remote = daemon.remote();
    let start_copier = || Copier::start(&arguments.pid, move |path| remote.add_path(path));
    let copier = (!arguments.pid.is_empty()).then(start_copier).transpose()?;
    while !signals.arrive_within(Duration::from_secs(1)) {
        if let Some(copier) = &copier {
            daemon.set_hints(copier.hints());
        }
        ensure!(daemon.is_running(), "the engine has failed");
    }
    tracing::info!("stopping");
    if let Some(copier) = copier {
        copier.stop();
    }
    Ok(ExitCode::SUCCESS)
}
