//! `fxtail compare`: which of two runs is faster and why, or a ranking of many.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use super::{GATE_FAILED, PATH_HELP};
use crate::analysis::compare::{Comparison, Ranking, Side, load_all, ranking_text};
use crate::pipeline::Options;

#[derive(clap::Args)]
#[command(
    after_help = "Two PATHs are BEFORE and AFTER. One PATH of several jobs, or more than two, are ranked. \
        Jobs with the same set-up count as repeats, which show the noise."
)]
pub struct Arguments {
    #[arg(required = true, value_name = "PATH", help = PATH_HELP)]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the ranking as CSV, also of two PATHs
    #[arg(long, conflicts_with_all = ["json", "tolerance"])]
    csv: bool,
    /// Exit with 3 if AFTER is slower by more than this, such as 5%, or did not end cleanly
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    tolerance: Option<f64>,
    /// Count tasks whose names carry coordinates under their codelet; this reads the traces
    #[arg(long)]
    group_names: bool,
}

/// "0.05" could mean 5% or a twentieth of one, so a fraction needs its sign.
fn parse_percent(text: &str) -> Result<f64, String> {
    let digits = text.trim().trim_end_matches('%').trim_end();
    match digits.parse::<f64>() {
        Ok(number) if number > 0.0 && number < 1.0 && !text.contains('%') => {
            Err(format!("write {digits}% or {}%", number * 100.0))
        }
        Ok(number) if number >= 0.0 && number.is_finite() => Ok(number / 100.0),
        _ => Err("expected a percentage, such as 5%".into()),
    }
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let options = Options { group_names: arguments.group_names, ..Options::default() };
    match &arguments.paths[..] {
        [before, after] if !arguments.csv => compare_two([before, after], &arguments, &options),
        _ => rank(&arguments, &options),
    }
}

fn rank(arguments: &Arguments, options: &Options) -> anyhow::Result<ExitCode> {
    ensure!(arguments.tolerance.is_none(), "--tolerance takes two PATHs: BEFORE and AFTER");
    let loaded = load_all(&arguments.paths, options);
    ensure!(!loaded.results.is_empty(), "there is no run to compare");
    let sweep = Ranking::of(&loaded.results).sweep;
    ensure!(
        sweep.job_count() > 1,
        "{}: it holds only one job, and nothing to compare that with",
        arguments.paths[0].display()
    );
    let bytes = match (arguments.json, arguments.csv) {
        (true, _) => (serde_json::to_string_pretty(&sweep)? + "\n").into(),
        (_, true) => ranking_text::as_csv(&sweep)?,
        _ => ranking_text::describe(&sweep).into(),
    };
    std::io::stdout().write_all(&bytes)?;
    Ok(if loaded.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn compare_two(
    paths: [&PathBuf; 2],
    arguments: &Arguments,
    options: &Options,
) -> anyhow::Result<ExitCode> {
    let (before, after) = (Side::load(paths[0], options)?, Side::load(paths[1], options)?);
    let comparison = Comparison::of(&before, &after, arguments.tolerance);
    let text = match arguments.json {
        true => serde_json::to_string_pretty(&comparison)? + "\n",
        false => comparison.describe(),
    };
    std::io::stdout().write_all(text.as_bytes())?;
    ensure!(
        arguments.tolerance.is_none() || before.shortfall().is_none(),
        "{}: it is no measure for a tolerance",
        paths[0].display()
    );
    Ok(if comparison.passed == Some(false) {
        ExitCode::from(GATE_FAILED)
    } else {
        ExitCode::SUCCESS
    })
}
