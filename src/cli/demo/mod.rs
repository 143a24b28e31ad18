//! `fxtail demo`: plays an embedded recording as if it were a job, and serves it until stopped.

mod player;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::daemon::{Daemon, Flags, Role, StopSignals};
use crate::server::TakenPort;
use player::{Demo, SLOWDOWN};

const STEP: Duration = Duration::from_millis(50);
const LINGER: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(mut_arg("output", |output| output.help(
    "Folder for the Paje files of the last two rounds [default: a temporary one]"
)))]
pub struct Arguments {
    #[command(flatten)]
    daemon: Flags,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut config = arguments.daemon.into_config()?;
    let signals = StopSignals::catch()?;
    let scratch = tempfile::Builder::new().prefix("fxtail-demo-").tempdir();
    let scratch = scratch.context("cannot make a temporary folder")?;
    // Deep enough for a service that watches /tmp not to take it for a job.
    let traces = scratch.path().join("simulated/traces");
    std::fs::create_dir_all(&traces)?;
    config.watch.paths = vec![traces.clone()];
    config.watch.linger = LINGER;
    config.watch.this_host_only = false;
    config.output.dir.get_or_insert_with(|| scratch.path().join("output"));
    config.output.make_dir()?;
    let mut demo = Demo::new(&traces)?;
    demo.advance().context("cannot write the demo's trace")?;
    let daemon = Daemon::start(config, TakenPort::TakeAnother, Role::Guest)?;
    let _ = writeln!(
        std::io::stdout(),
        "A recorded Cholesky factorisation on 9 CPUs and 3 simulated GPUs, {SLOWDOWN} times slower \
         than it ran.\nIt starts again every minute; Ctrl-C stops it.\n\n  \
         page     {url}\n  metrics  {}/metrics\n  Paje     {}\n",
        daemon.url().trim_end_matches('/'),
        daemon.output_dir().display(),
        url = daemon.url(),
    );
    while !signals.arrive_within(STEP) {
        ensure!(daemon.is_running(), "the engine has failed");
        demo.advance().context("cannot write the demo's trace")?;
        demo.remove_old_outputs(&daemon.board());
    }
    Ok(ExitCode::SUCCESS)
}
