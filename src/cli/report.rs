//! `fxtail report`: the page of finished runs, as one HTML file that needs nothing else.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::PATH_HELP;
use crate::analysis::opened;
use crate::analysis::report::html;
use crate::api::board::Board;
use crate::os::audience::Audience;
use crate::os::draft::Draft;
use crate::os::safe_path::is_same_file;
use crate::store::folder::SUMMARY_NAME;
use crate::store::paths;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true, value_name = "PATH", help = PATH_HELP)]
    paths: Vec<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
}

/// A PATH that cannot be read is named and makes the status 1. The report has all the others.
pub fn execute(Arguments { paths, output }: Arguments) -> anyhow::Result<ExitCode> {
    let board = opened::board_of(&paths)?;
    let text = html(&board);
    if output == Path::new("-") {
        io::stdout().write_all(text.as_bytes())?;
    } else {
        save(&text, &output, &inputs(&paths, &board))
            .with_context(|| format!("cannot write {}", output.display()))?;
    }
    Ok(if board.unreadable.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The files and folders that the report is made of, as far as they exist.
fn inputs(named: &[PathBuf], board: &Board) -> Vec<PathBuf> {
    let of_runs = board.runs.iter().flat_map(|run| {
        let result = run.output.folder.as_ref().map(|folder| Path::new(folder).join(SUMMARY_NAME));
        [Some(PathBuf::from(&run.path)), run.tail.as_ref().map(PathBuf::from), result]
    });
    let exists = |path: &PathBuf| path.is_file() || path.is_dir();
    named.iter().cloned().chain(of_runs.flatten()).filter(exists).collect()
}

/// The file appears whole or not at all, and only for those who may read all its inputs.
fn save(text: &str, output: &Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    if let Ok(existing) = output.metadata() {
        ensure!(!existing.is_dir(), "it is a folder; name a file");
        ensure!(!inputs.iter().any(|input| is_same_file(input, output)), "it is one of the inputs");
        ensure!(!paths::is_stored(output), "it is a trace or a result, which would be lost");
        // A pipe or a device must not be replaced.
        if !existing.is_file() {
            return Ok(fs::write(output, text)?);
        }
    }
    let target = output.canonicalize().or_else(|_| std::path::absolute(output))?;
    let folder = target.parent().context("it has no folder")?;
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let draft = Draft::new_in(folder)?;
    draft.file().write_all(text.as_bytes())?;
    let audience_of =
        |input: &PathBuf| File::open(input).map_or(Audience::own(), |file| Audience::of(&file));
    inputs
        .iter()
        .map(audience_of)
        .reduce(Audience::and)
        .unwrap_or(Audience::own())
        .restrict(draft.file())?;
    draft.put_at(&target)?;
    Ok(())
}
