//! `fxtail predict`: what a job would take under other conditions.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::PATH_HELP;
use crate::analysis::predict::{Conditions, describe, predict};
use crate::starpu::WorkerKind;
use crate::store::paths;

#[derive(clap::Args)]
#[command(after_help = "With no option, it gives the scaling curve and ranks the kernels.")]
pub struct Arguments {
    #[arg(required = true, value_name = "PATH", help = PATH_HELP)]
    paths: Vec<PathBuf>,
    /// The workers of each rank: N of the kind that did most of the work, or by kind, as cpu=8,cuda=2
    #[arg(long, value_name = "N|KIND=N,...", value_delimiter = ',', value_parser = parse_workers)]
    workers: Vec<(Option<WorkerKind>, u32)>,
    /// Make the tasks of this name FACTOR times as fast; it may be repeated
    #[arg(long, value_name = "NAME=FACTOR", value_parser = parse_speedup)]
    speedup: Vec<(String, f64)>,
    /// Let MPI messages take no time
    #[arg(long)]
    free_network: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn parse_workers(text: &str) -> Result<(Option<WorkerKind>, u32), String> {
    let (kind, count) = text.split_once('=').map_or((None, text), |(kind, it)| (Some(kind), it));
    let known = |name: &str| {
        let found =
            WorkerKind::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or("expected a kind of worker, such as cpu, cuda, hip or opencl")
    };
    let count = count.trim().parse().ok().filter(|&count| count > 0);
    Ok((kind.map(known).transpose()?, count.ok_or("expected a number of workers, from 1 on")?))
}

fn parse_speedup(text: &str) -> Result<(String, f64), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(name, factor)| {
        let factor: f64 = factor.trim().trim_end_matches('x').parse().ok()?;
        (factor > 0.0 && factor.is_finite()).then(|| (name.to_owned(), factor))
    });
    parsed.ok_or("expected a task's name and a factor above 0, such as gemm=2")
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { paths, workers, speedup, free_network, json } = arguments;
    let conditions = Conditions { workers, speedups: speedup, has_free_network: free_network };
    let prediction = predict(&paths::traces(&paths)?, &conditions)?;
    let text = if json {
        serde_json::to_string_pretty(&prediction)? + "\n"
    } else {
        describe(&prediction)
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
