//! The command line. One definition gives the help, the man page and the completions.

mod compare;
mod convert;
mod demo;
mod doctor;
mod generate;
mod open;
mod predict;
#[cfg(test)]
mod reference;
mod replay;
mod report;
mod run;
mod summary;
mod top;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::os::environment::variable;
use crate::os::log;

/// The help of a PATH argument.
const PATH_HELP: &str = "A trace (gzip, xz and zstd are unpacked), a tail file, a folder of those, \
    a run's folder, a job-ID.json, or a whole output folder";
/// The status of `summary --fail-on` and `compare --tolerance` when the check fails.
const GATE_FAILED: u8 = 3;

/// Shows a running StarPU job from its FxT trace.
#[derive(Parser)]
#[command(name = "fxtail", version)]
struct Cli {
    /// How much to log: off, error, warn, info, debug or trace [env: FXTAIL_LOG]
    #[arg(long, global = true, value_name = "LEVEL", display_order = 900)]
    log: Option<LevelFilter>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Follow trace files and folders, and serve what they show
    Watch(watch::Arguments),
    /// Start a job with tracing on, and watch it
    Run(run::Arguments),
    /// Replay an embedded recording (its GPUs are simulated) through the daemon, until stopped
    Demo(demo::Arguments),
    /// Write a finished trace again at its own pace, the way FxT does
    Replay(replay::Arguments),
    /// Print the figures of whole runs
    Summary(summary::Arguments),
    /// Serve finished results or traces, until stopped
    Open(open::Arguments),
    /// Write the page of finished runs as one HTML file that needs nothing else
    Report(report::Arguments),
    /// Say which of two runs is faster and why, or rank many
    Compare(compare::Arguments),
    /// Replay a job's graph with other workers, a faster kernel or a free network
    Predict(predict::Arguments),
    /// Convert finished traces, as starpu_fxt_tool does
    Convert(convert::Arguments),
    /// Show the jobs of one or more daemons in the terminal
    Top(top::Arguments),
    /// Check that a program can be traced and that the daemon can run
    Doctor(doctor::Arguments),
    /// Write the man pages and shell completions
    Generate(generate::Arguments),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::parse_from(convert::in_long_form(std::env::args_os().collect()));
    // Under `run`, the terminal is the job's.
    let quiet = matches!(cli.command, Command::Run(_));
    let inherited = variable("FXTAIL_LOG").map(|level| level.to_string_lossy().parse());
    let level = cli.log.or(inherited.clone().and_then(Result::ok));
    log::start(level.unwrap_or(if quiet { LevelFilter::WARN } else { LevelFilter::INFO }));
    if let Some(Err(error)) = inherited {
        tracing::warn!("FXTAIL_LOG is ignored: {error}");
    }
    let outcome = match cli.command {
        Command::Watch(arguments) => watch::execute(arguments),
        Command::Run(arguments) => run::execute(arguments),
        Command::Demo(arguments) => demo::execute(arguments),
        Command::Replay(arguments) => replay::execute(arguments),
        Command::Summary(arguments) => summary::execute(arguments),
        Command::Open(arguments) => open::execute(arguments),
        Command::Report(arguments) => report::execute(arguments),
        Command::Compare(arguments) => compare::execute(arguments),
        Command::Predict(arguments) => predict::execute(arguments),
        Command::Convert(arguments) => convert::execute(arguments),
        Command::Top(arguments) => top::execute(arguments),
        Command::Doctor(arguments) => doctor::execute(arguments),
        Command::Generate(arguments) => generate::execute(arguments),
    };
    log::flush();
    outcome.unwrap_or_else(|error| {
        log::print_error(&error);
        ExitCode::FAILURE
    })
}
