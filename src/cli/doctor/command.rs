//! The flags of `fxtail doctor`, and its output.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::doctor::{self, Grade};
use crate::daemon::Flags;

#[derive(clap::Args)]
pub struct Arguments {
    /// A StarPU program or library. It is read, never run
    #[arg(value_name = "PROGRAM")]
    program: Option<PathBuf>,
    /// Check the folder of `run --trace-dir DIR` [env: FXTAIL_TRACE_DIR]
    #[arg(long, value_name = "DIR")]
    trace_dir: Option<PathBuf>,
    #[command(flatten)]
    daemon: Flags,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let config_file = arguments.daemon.config.clone();
    let config = arguments.daemon.into_config();
    let findings = doctor::examine(
        arguments.program.as_deref(),
        arguments.trace_dir,
        config_file.as_deref(),
        config,
    );
    let mut out = std::io::stdout().lock();
    for finding in &findings {
        writeln!(out, "{finding}")?;
    }
    if arguments.program.is_none() {
        writeln!(out, "To learn whether a program's StarPU can trace: fxtail doctor PROGRAM")?;
    }
    let failed = findings.iter().any(|finding| finding.grade == Grade::Failure);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
