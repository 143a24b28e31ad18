//! `fxtail generate`: the man pages and the shell completions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, ValueHint};
use clap_complete::{Generator, Shell};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write them, laid out like /usr/share or ~/.local/share
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn execute(Arguments { folder }: Arguments) -> anyhow::Result<ExitCode> {
    let mut command = super::Cli::command().disable_help_subcommand(true).bin_name("fxtail");
    command.build();

    for page in std::iter::once(&command).chain(command.get_subcommands()) {
        let source = concat!("fxtail ", env!("CARGO_PKG_VERSION"));
        let man = clap_mangen::Man::new(page.clone()).source(source);
        let mut text = Vec::new();
        man.render(&mut text)?;
        write(&folder.join("man/man1"), &man.get_filename(), &text)?;
    }
    for (shell, place, name) in [
        (Shell::Bash, "bash-completion/completions", "fxtail"),
        (Shell::Zsh, "zsh/vendor-completions", "_fxtail"),
        (Shell::Fish, "fish/vendor_completions.d", "fxtail.fish"),
    ] {
        let mut text = Vec::new();
        shell.generate(&command, &mut text);
        write(&folder.join(place), name, &text)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write(folder: &Path, name: &str, text: &[u8]) -> anyhow::Result<()> {
    let path = folder.join(name);
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
