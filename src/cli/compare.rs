//! `fxtail compare`: which of two runs is faster, and why.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use super::{GATE_FAILED, PATH_HELP};
use crate::analysis::compare::{Comparison, Side};
use crate::pipeline::Options;

#[derive(clap::Args)]
#[command(
    after_help = "A folder that holds several runs of one job counts as repeats, which show its noise."
)]
pub struct Arguments {
    #[arg(value_name = "BEFORE", help = PATH_HELP)]
    before: PathBuf,
    /// The same, for the run to judge
    #[arg(value_name = "AFTER")]
    after: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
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
    let before = Side::load(&arguments.before, &options)?;
    let after = Side::load(&arguments.after, &options)?;
    let comparison = Comparison::of(&before, &after, arguments.tolerance);
    let text = match arguments.json {
        true => serde_json::to_string_pretty(&comparison)? + "\n",
        false => comparison.describe(),
    };
    std::io::stdout().write_all(text.as_bytes())?;
    ensure!(
        arguments.tolerance.is_none() || before.shortfall().is_none(),
        "{}: it is no measure for a tolerance",
        arguments.before.display()
    );
    Ok(if comparison.passed == Some(false) {
        ExitCode::from(GATE_FAILED)
    } else {
        ExitCode::SUCCESS
    })
}
