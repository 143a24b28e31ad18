//! `fxtail watch`: the daemon as a service, until a signal stops it.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::doctor;
use crate::copier::{Copier, Discovery};
use crate::daemon::{Config, Daemon, Flags, Role, StopSignals};
use crate::job::testimony::Statement;
use crate::os::host;
use crate::server::{HandoverLimits, TakenPort, Unit};
use crate::text::printable;

/// With only `--pid` to follow, the last figures are served for this long after the processes' end.
const LAST_LOOK_TIME: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// Trace files, or folders in which traces will appear [default: $STARPU_FXT_PREFIX, else /tmp]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also see this process and its descendants before they flush, by reading their memory.
    /// Without a PATH, end when they have
    #[arg(long, value_name = "PID", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Leave other hosts' traces alone, as on a shared file system
    #[arg(long)]
    this_host_only: bool,
    /// Follow FxT traces that are not StarPU's through this event map; `eztrace` names the shipped one
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Be this systemd unit's service, to which each `fxtail run` of the node hands its figures
    #[arg(long, value_name = "UNIT", conflicts_with = "pid")]
    unit: Option<Unit>,
    #[command(flatten)]
    daemon: Flags,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let config_file = arguments.daemon.config.clone();
    let mut config = arguments.daemon.into_config()?;
    config.server.unit = arguments.unit;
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
    // A unit that fails is only started again, and nobody is there to choose another port.
    let taken_port =
        if arguments.unit.is_some() { TakenPort::TakeAnother } else { TakenPort::Fail };
    let daemon = Daemon::start(config.clone(), taken_port, Role::Service)?;
    if let Some(unit) = arguments.unit {
        take_handovers(&daemon, unit, config, config_file);
    }
    for path in &paths {
        tracing::info!("watching {}", printable(&path.to_string_lossy()));
    }
    let remote = daemon.remote();
    let tell = move |discovery: Discovery| match discovery {
        Discovery::Path(path) => remote.add_path(path),
        Discovery::Exit(run, exit) => remote.tell(Statement::Exit(run, exit)),
        Discovery::Program(_) => {}
    };
    let start_copier = || Copier::start(&arguments.pid, None, false, tell);
    let copier = (!arguments.pid.is_empty()).then(start_copier).transpose()?;
    let mut needed_at = Instant::now();
    let mut is_over = false;
    while !is_over && !signals.arrive_within(Duration::from_secs(1)) {
        if let Some(copier) = &copier {
            daemon.set_hints(copier.hints());
        }
        if !paths.is_empty() || copier.as_ref().is_none_or(Copier::has_processes) {
            needed_at = Instant::now();
        }
        is_over = needed_at.elapsed() >= LAST_LOOK_TIME;
        ensure!(daemon.is_running(), "the engine has failed");
    }
    tracing::info!("stopping{}", if is_over { ", since the processes have ended" } else { "" });
    if let Some(copier) = copier {
        copier.stop();
    }
    if is_over {
        daemon.finish();
    }
    Ok(ExitCode::SUCCESS)
}

/// Without its socket, the service still follows the traces that it can see.
fn take_handovers(daemon: &Daemon, unit: Unit, config: Config, config_file: Option<PathBuf>) {
    let limits = HandoverLimits {
        runs: config.limits.traces.get(),
        runs_per_user: config.limits.traces_per_user.get(),
        linger: config.watch.linger,
    };
    let examiner = doctor::examiner(config, config_file, daemon.url());
    if let Err(error) = daemon.server().take_handovers(unit, limits, examiner) {
        tracing::warn!("{error:#}; no `fxtail run` can hand over its figures");
    }
}
