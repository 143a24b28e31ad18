use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn execute(_: Arguments) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`convert` is not built yet")
}

pub fn in_long_form(arguments: Vec<std::ffi::OsString>) -> Vec<std::ffi::OsString> {
    arguments
}
