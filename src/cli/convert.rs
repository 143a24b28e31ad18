//! `fxtail convert`, which also answers to the name starpu_fxt_tool.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use clap::{ArgAction, CommandFactory, ValueEnum};

use super::{Cli, PATH_HELP};
use crate::convert::{ConvertRequest, Interruption, convert_starpu, foreign, inputs};
use crate::export::OutputKind;
use crate::export::style::Switches;
use crate::input::foreign::{ForeignOptions, ForeignTrace, read_text};
use crate::pipeline::merge::Alignment;
use crate::pipeline::slices::TimeRange;
use crate::starpu::Release;
use crate::store::paths;
use crate::text;

const NAME: &str = "convert";
const REPLACED_TOOL: &str = "starpu_fxt_tool";

#[derive(clap::Args)]
#[command(version, disable_version_flag = true, args_override_self = true)]
#[command(
    after_help = "Long flags may be typed with one dash, as for starpu_fxt_tool: -no-events."
)]
pub struct Arguments {
    #[arg(short, long = "input", required = true, num_args = 1.., value_name = "PATH")]
    #[arg(help = PATH_HELP)]
    inputs: Vec<PathBuf>,
    /// The Paje file, or with `--only perfetto` that file, within the folder; it is compressed if
    /// its name ends in .gz [default: paje.trace]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The folder for all outputs
    #[arg(short, long, default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// Write only these outputs [default: all but number-events, perfetto, otf2, csv and parquet]
    #[arg(long, value_delimiter = ',', value_name = "OUTPUT,...")]
    only: Vec<OutputKind>,
    /// Also count the records by code, in number_events.data
    #[arg(long)]
    number_events: bool,
    #[command(flatten)]
    switches: Switches,
    /// How the clocks of ranks are aligned [default: host; as starpu_fxt_tool, barrier]
    #[arg(long, value_name = "HOW")]
    align: Option<Alignment>,
    /// In Perfetto and OTF2, leave out what comes before this many seconds into the trace
    #[arg(long, value_name = "SECONDS", value_parser = text::parse_nanoseconds)]
    from: Option<u64>,
    /// In Perfetto and OTF2, leave out what comes after this many seconds into the trace
    #[arg(long, value_name = "SECONDS", value_parser = text::parse_nanoseconds)]
    to: Option<u64>,
    /// In Perfetto, also show what StarPU's threads do between tasks
    #[arg(long)]
    runtime_states: bool,
    /// Start the Paje file with a comment that names fxtail's version and the inputs
    #[arg(long)]
    comment: bool,
    /// Start the Paje file with this text, as a comment
    #[arg(long, value_name = "TEXT")]
    comment_text: Option<String>,
    /// Start the Paje file with the lines of this file, as comments
    #[arg(long, value_name = "FILE")]
    comment_file: Option<PathBuf>,
    /// Read the traces as written by this StarPU, whatever they show
    #[arg(long, value_name = "VERSION")]
    layout: Option<Release>,
    /// Print the version
    #[arg(short = 'v', long, action = ArgAction::Version)]
    version: (),
    #[command(flatten)]
    foreign: ForeignOptions,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let interruption = Interruption::default();
    let Err(error) = convert(arguments, interruption.clone()) else { return Ok(ExitCode::SUCCESS) };
    crate::os::log::print_error(&error);
    interruption.pass_on();
    Ok(ExitCode::FAILURE)
}

fn convert(arguments: Arguments, interruption: Interruption) -> anyhow::Result<()> {
    let paths = inputs::without_results(&arguments.inputs);
    if let Some(trace) = ForeignTrace::open(&paths, &arguments.foreign)? {
        let mut request = arguments.request(trace.paths.clone())?;
        if let Some(kind) =
            arguments.only.iter().find(|it| it.is_side_file() || it.table_format().is_some())
        {
            bail!(
                "{} is made only of StarPU's traces; others give paje, perfetto and otf2",
                kind.file_name()
            );
        }
        request.outputs.retain(|kind| !kind.is_side_file());
        return foreign::convert(&request, trace, interruption);
    }
    let request = arguments.request(paths::traces(&paths)?)?;
    ensure!(
        request.range == TimeRange::default() || request.outputs.iter().all(|it| it.is_of_slices()),
        "--from and --to cut only the outputs perfetto and otf2 of a StarPU trace; name those with --only"
    );
    convert_starpu(&request, interruption)
}

impl Arguments {
    fn request(&self, inputs: Vec<PathBuf>) -> anyhow::Result<ConvertRequest> {
        let is_wanted = |kind: &OutputKind| match kind {
            _ if self.only.contains(kind) => true,
            OutputKind::NumberEvents => self.number_events,
            _ => self.only.is_empty() && (*kind == OutputKind::Paje || kind.is_side_file()),
        };
        let outputs: Vec<_> =
            OutputKind::value_variants().iter().copied().filter(is_wanted).collect();
        let named = if outputs == [OutputKind::Perfetto] { outputs[0] } else { OutputKind::Paje };
        ensure!(
            self.output.is_none() || outputs.contains(&named),
            "-o names the Paje file, or with --only perfetto that file; -d chooses the folder"
        );
        let range = TimeRange { from: self.from.unwrap_or(0), to: self.to.unwrap_or(u64::MAX) };
        ensure!(range.from < range.to, "--to must be later than --from");
        Ok(ConvertRequest {
            comments: self.comments(&inputs)?,
            inputs,
            folder: self.directory.clone(),
            renamed: self.output.clone().map(|name| (named, name)),
            outputs,
            switches: self.switches,
            layout: self.layout,
            alignment: self.align.unwrap_or_default(),
            range,
            runtime_states: self.runtime_states,
        })
    }

    fn comments(&self, inputs: &[PathBuf]) -> anyhow::Result<Vec<String>> {
        let mut lines = Vec::new();
        if self.comment {
            lines.push(concat!("fxtail ", env!("CARGO_PKG_VERSION")).into());
            lines.extend(inputs.iter().map(|input| format!("input: {}", input.display())));
        }
        lines.extend(self.comment_text.iter().flat_map(|text| text.lines()).map(String::from));
        if let Some(file) = &self.comment_file {
            lines.extend(read_text(file)?.trim_start_matches('\u{feff}').lines().map(String::from));
        }
        Ok(lines)
    }
}

/// Rewrites a command line in starpu_fxt_tool's manner as one that clap reads.
pub fn in_long_form(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments
        .first()
        .and_then(|program| Path::new(program).file_name())
        .is_some_and(|name| name == REPLACED_TOOL)
    {
        arguments.splice(..1, ["fxtail", NAME, "--align=barrier"].map(OsString::from));
    }
    let cli = Cli::command();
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
