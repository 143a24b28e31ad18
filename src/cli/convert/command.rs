//! `fxtail convert`, which also answers to the name starpu_fxt_tool.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, ValueEnum};

use crate::cli::convert::{self, Interruption, Request};
use crate::export::OutputKind;
use crate::export::style::Switches;
use crate::starpu::Release;

const NAME: &str = "convert";
const REPLACED_TOOL: &str = "starpu_fxt_tool";

#[derive(clap::Args)]
#[command(version, disable_version_flag = true, args_override_self = true)]
#[command(
    after_help = "Long flags may be typed with one dash, as for starpu_fxt_tool: -no-events."
)]
pub struct Arguments {
    /// The trace, or the ranks of an MPI job; gzip, xz and zstd are unpacked
    #[arg(short, long = "input", required = true, num_args = 1.., value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The Paje file, within the folder; it is compressed if its name ends in .gz
    #[arg(short, long, default_value = OutputKind::Paje.file_name(), value_name = "FILE")]
    output: PathBuf,
    /// The folder for all outputs
    #[arg(short, long, default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// Write only these outputs [default: all but number-events]
    #[arg(long, value_delimiter = ',', value_name = "OUTPUT,...")]
    only: Vec<OutputKind>,
    /// Also count the records by code, in number_events.data
    #[arg(long)]
    number_events: bool,
    #[command(flatten)]
    switches: Switches,
    /// Start the Paje file with a comment that names fxtail's version and the inputs
    #[arg(long)]
    comment: bool,
    /// Read the traces as written by this StarPU, whatever they show
    #[arg(long, value_name = "VERSION")]
    layout: Option<Release>,
    /// Print the version
    #[arg(short = 'v', long, action = ArgAction::Version)]
    version: (),
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let is_wanted = |output: &OutputKind| match output {
        OutputKind::NumberEvents => arguments.number_events || arguments.only.contains(output),
        _ => arguments.only.is_empty() || arguments.only.contains(output),
    };
    let request = Request {
        outputs: OutputKind::value_variants().iter().copied().filter(is_wanted).collect(),
        inputs: crate::input::finished::distinct_runs(&arguments.inputs),
        folder: arguments.directory,
        paje: arguments.output,
        switches: arguments.switches,
        layout: arguments.layout,
        comment: arguments.comment,
    };
    let interruption = Interruption::default();
    let Err(error) = convert::run(&request, interruption.clone()) else {
        return Ok(ExitCode::SUCCESS);
    };
    crate::cli::report(&error);
    interruption.pass_on();
    Ok(ExitCode::FAILURE)
}

/// Rewrites a command line in starpu_fxt_tool's manner as one that clap reads.
pub fn in_long_form(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments
        .first()
        .and_then(|program| Path::new(program).file_name())
        .is_some_and(|name| name == REPLACED_TOOL)
    {
        arguments.splice(..1, ["fxtail".into(), NAME.into()]);
    }
    let cli = crate::cli::Cli::command();
    let named = arguments
        .iter()
        .enumerate()
        .skip(1)
        .find_map(|(at, word)| Some((at, cli.find_subcommand(word)?)));
    if let Some((at, command)) = named.filter(|(_, command)| command.get_name() == NAME) {
        for word in &mut arguments[at..] {
            let flag = word.to_str().and_then(|word| word.strip_prefix('-'));
            if let Some(flag) = flag
                .filter(|&flag| command.get_arguments().any(|known| known.get_long() == Some(flag)))
            {
                *word = format!("--{flag}").into();
            }
        }
    }
    arguments
}
