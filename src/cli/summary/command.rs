//! `fxtail summary`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::other_trace::OtherTrace;
use crate::daemon::Config;
use crate::input::finished::{Recording, distinct_runs};
use crate::input::foreign::{ForeignOptions, ForeignTrace};
use crate::model::Snapshot;
use crate::pipeline::Options;
use crate::starpu::Release;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    /// Traces, which may be compressed with gzip, xz or zstd, or the tail files of killed jobs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Take the thresholds of the diagnoses from this configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read the traces as written by this StarPU, whatever they show
    #[arg(long, value_name = "VERSION")]
    layout: Option<Release>,
    #[command(flatten)]
    foreign: ForeignOptions,
}

#[derive(Serialize)]
struct Trace {
    file: String,
    path: String,
    /// The tail file that gave the last records.
    tail: Option<String>,
    host: String,
    pid: u32,
    program: Option<String>,
    start_time: u64,
    warnings: Vec<String>,
    #[serde(flatten)]
    snapshot: Snapshot,
}

#[derive(Default, Serialize)]
struct Summary {
    traces: Vec<Trace>,
    errors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_trace: Option<OtherTrace>,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut options = Options::offline(arguments.layout);
    if let Some(path) = &arguments.config {
        options.thresholds = Config::load(path)?.diagnoses;
    }
    let mut summary = Summary::default();
    let mut files = distinct_runs(&arguments.files);
    if let Some(mut trace) = ForeignTrace::open(&arguments.files, &arguments.foreign)? {
        files.clear();
        summary.other_trace = Some(OtherTrace::read(&mut trace)?);
        summary.errors = trace.errors();
        summary.errors.iter().for_each(|error| crate::cli::report(&anyhow::anyhow!("{error}")));
    }
    for path in &files {
        match read(path, options.clone()) {
            Ok(trace) => summary.traces.push(trace),
            Err(error) => {
                crate::cli::report(&error);
                summary.errors.push(format!("{error:#}"));
            }
        }
    }
    let text = if arguments.json {
        serde_json::to_string_pretty(&summary)? + "\n"
    } else {
        summary
            .traces
            .iter()
            .map(describe)
            .chain(summary.other_trace.as_ref().map(OtherTrace::describe))
            .collect::<Vec<_>>()
            .join("\n")
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(if summary.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(path: &Path, options: Options) -> anyhow::Result<Trace> {
    let mut recording = Recording::open(path)?;
    let pipeline = recording.decode(options, (), |_, _| Ok(()))?;
    let (path, header) = (&recording.path, recording.header.clone());
    Ok(Trace {
        file: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        path: path.to_string_lossy().into_owned(),
        tail: recording.tail_path().map(|path| path.to_string_lossy().into_owned()),
        host: header.host,
        pid: header.pid,
        program: header.program,
        start_time: header.start_time,
        warnings: recording.warnings().to_vec(),
        snapshot: pipeline.snapshot(recording.known_until()),
    })
}

fn describe(trace: &Trace) -> String {
    let rank = trace.snapshot.rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
    let title = format!("{} ({rank}process {} on {})", trace.path, trace.pid, trace.host);
    format!("{}\n{}", printable(&title), crate::cli::summary::report(&trace.snapshot))
}
