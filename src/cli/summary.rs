//! `fxtail summary`: its flags and its exit status.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use clap::builder::PossibleValuesParser;

use super::{GATE_FAILED, PATH_HELP};
use crate::analysis::summary::{OtherTrace, Summary, describe_all, gate};
use crate::daemon::Config;
use crate::input::foreign::{ForeignOptions, ForeignTrace};
use crate::job::jobs_of;
use crate::pipeline::Options;
use crate::starpu::Release;
use crate::store::paths::{self, Rereading};
use crate::text::{self, printable};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true, value_name = "PATH", help = PATH_HELP)]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit with 3 if a job hung, was aborted, or has one of these diagnoses
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = PossibleValuesParser::new(gate::names()))]
    fail_on: Vec<String>,
    /// Judge only the time from here on, counted from each trace's start
    #[arg(long, value_name = "SECONDS", value_parser = text::parse_nanoseconds)]
    from: Option<u64>,
    /// Judge only the time up to here
    #[arg(long, value_name = "SECONDS", value_parser = text::parse_nanoseconds)]
    to: Option<u64>,
    /// Count tasks whose names carry coordinates, like "dgemm( A(1, 2) )", under their codelet
    #[arg(long)]
    group_names: bool,
    /// Take the thresholds of the diagnoses from this configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read the traces as written by this StarPU, whatever they show
    #[arg(long, value_name = "VERSION")]
    layout: Option<Release>,
    #[command(flatten)]
    foreign: ForeignOptions,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    if let Some(trace) = ForeignTrace::open(&arguments.paths, &arguments.foreign)? {
        return summarise_other(trace, &arguments);
    }
    let options = arguments.options()?;
    let rereading =
        if arguments.changes_figures() { Rereading::Always } else { Rereading::IfUnfinished };
    let loaded = paths::load(&arguments.paths, &options, rereading);
    let runs = loaded.runs();
    let jobs = jobs_of(&runs);
    let text = if arguments.json {
        Summary { traces: &loaded.results, jobs: &jobs, errors: &loaded.errors, other_trace: None }
            .json()
    } else {
        describe_all(&loaded.results, &jobs)
    };
    std::io::stdout().write_all(text.as_bytes())?;

    let failures = gate::failures(&arguments.fail_on, &jobs, &runs);
    for failure in &failures {
        let _ = writeln!(std::io::stderr(), "fxtail: {}", printable(failure));
    }
    Ok(match (loaded.errors.is_empty(), failures.is_empty()) {
        (_, false) => ExitCode::from(GATE_FAILED),
        (false, _) => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    })
}

impl Arguments {
    fn changes_figures(&self) -> bool {
        self.from.or(self.to).is_some()
            || self.group_names
            || self.config.is_some()
            || self.layout.is_some()
    }

    fn options(&self) -> anyhow::Result<Options> {
        let mut options = Options::offline(self.layout);
        if let Some(path) = &self.config {
            options.thresholds = Config::load(path)?.diagnoses;
        }
        options.group_names = self.group_names;
        if self.from.or(self.to).is_some() {
            let range = self.from.unwrap_or(0)..self.to.unwrap_or(u64::MAX);
            ensure!(!range.is_empty(), "--to must be later than --from");
            options.range = Some(range);
        }
        Ok(options)
    }
}

fn summarise_other(mut trace: ForeignTrace, arguments: &Arguments) -> anyhow::Result<ExitCode> {
    ensure!(
        !arguments.changes_figures() && arguments.fail_on.is_empty(),
        "--from, --to, --fail-on, --group-names, --config and --layout are only for StarPU's traces"
    );
    let other = OtherTrace::read(&mut trace)?;
    let errors = trace.errors();
    errors.iter().for_each(|error| crate::os::log::print_error(&anyhow!("{error}")));
    let text = match arguments.json {
        true => Summary { other_trace: Some(&other), errors: &errors, ..Summary::default() }.json(),
        false => other.describe(),
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
