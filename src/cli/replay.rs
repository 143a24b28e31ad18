use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn execute(_: Arguments) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`replay` is not built yet")
}
