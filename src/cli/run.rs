//! `fxtail run`.

use std::process::ExitCode;

use crate::daemon::Flags;
use crate::launch::{self, JobOptions};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    job: JobOptions,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    launch::start(arguments.job, arguments.flags)
}
