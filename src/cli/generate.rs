use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn execute(_: Arguments) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`generate` is not built yet")
}
