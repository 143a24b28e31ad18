//! `--convert` for a job whose ranks each have a `run`: one conversion of all their traces.
//!
//! Traces lie on each node's own disk. So each rank [`Merge::stage`]s its own in its run's folder,
//! and the last rank to end calls [`Merge::convert`].

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::ending::RankEnding;
use super::verdict::SeenJobs;
use super::{Say, files};
use crate::api::board::Run;
use crate::daemon::{Config, Converter};
use crate::os::host;
use crate::store::folder::CONVERSION_INPUTS_NAME;

pub struct Merge {
    arguments: Vec<String>,
}

impl Merge {
    /// `None` unless a conversion is asked for. The daemon then no longer makes one.
    pub fn take_from(config: &mut Config) -> Option<Merge> {
        let is_wanted = std::mem::take(&mut config.convert.enabled);
        is_wanted.then(|| Merge { arguments: Converter::arguments(config) })
    }

    /// Puts this rank's traces where other nodes can read them. `traces` is the folder of `run`.
    pub fn stage(&self, ending: &mut RankEnding, traces: Option<&Path>) {
        for run in &ending.runs {
            match stage(run, traces) {
                Ok(input) => _ = ending.staged.insert(run.id.clone(), input),
                Err(error) => tracing::warn!("{} cannot be merged: {error:#}", run.path),
            }
        }
    }

    pub fn convert(&self, outcome: &SeenJobs, endings: &[RankEnding], say: Say) {
        let staged: BTreeMap<_, _> = endings.iter().flat_map(|ending| &ending.staged).collect();
        for job in &outcome.jobs {
            for runs in programs_of(outcome.runs_of(job)) {
                let input = |run: &Arc<Run>| match staged.get(&run.id) {
                    Some(&input) => Some(input.clone()),
                    None => (run.host == host::name()).then(|| input_of(run).to_owned()),
                };
                let inputs: Vec<_> = runs.iter().filter_map(input).collect();
                say(&match self.convert_ranks(&runs, &inputs) {
                    Ok(folder) => format!(
                        "{} of {} ranks converted into {}",
                        inputs.len(),
                        job.ranks,
                        folder.display()
                    ),
                    Err(error) => format!("not converted: {error:#}"),
                });
            }
        }
        for folder in staged.values().filter_map(|input| input.parent()) {
            if folder.ends_with(CONVERSION_INPUTS_NAME) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }

    /// The results go to the lowest rank's folder.
    fn convert_ranks(&self, runs: &[Arc<Run>], inputs: &[PathBuf]) -> anyhow::Result<PathBuf> {
        ensure!(!inputs.is_empty(), "the traces are on other nodes");
        let mut converter =
            Converter::start(folder_of(&runs[0])?, inputs, &self.arguments, Vec::new())?;
        let status = converter.process.wait()?;
        converter.check(status)?;
        Ok(converter.put_in_place(files::audience_of(runs))?)
    }
}

/// Where each rank has run several programs in turn: the first of each rank, the second, and so on.
fn programs_of(runs: Vec<Arc<Run>>) -> Vec<Vec<Arc<Run>>> {
    let mut programs = Vec::<Vec<_>>::new();
    for of_rank in runs.chunk_by(|a, b| a.rank_in_job() == b.rank_in_job()) {
        programs.resize(programs.len().max(of_rank.len()), Vec::new());
        for (program, run) in programs.iter_mut().zip(of_rank) {
            program.push(run.clone());
        }
    }
    programs
}

/// A tail file leads to its trace, if there is one.
fn input_of(run: &Run) -> &Path {
    run.tail.as_ref().unwrap_or(&run.path).as_ref()
}

fn folder_of(run: &Run) -> anyhow::Result<&Path> {
    Ok(run.output.folder.as_ref().context("its run has no folder in the output")?.as_ref())
}

fn stage(traced: &Run, own_folder: Option<&Path>) -> anyhow::Result<PathBuf> {
    let staged = folder_of(traced)?.join(CONVERSION_INPUTS_NAME);
    DirBuilder::new().recursive(true).mode(0o700).create(&staged)?;
    let input = input_of(traced);
    let mut files = vec![PathBuf::from(&traced.path), input.to_owned()];
    // A trimmed trace needs the checkpoint that lies beside it.
    if let Some(folder) = own_folder.and(input.parent())
        && traced.storage.dropped_bytes > 0
    {
        files = folder.read_dir()?.flatten().map(|entry| entry.path()).collect();
    }
    files.dedup();
    for file in files.iter().filter(|file| file.is_file()) {
        let copy = staged.join(file.file_name().unwrap_or_default());
        if fs::hard_link(file, &copy).is_err() {
            // cp keeps the holes of a trimmed trace.
            run(Command::new("cp").arg("--").arg(file).arg(&copy))?;
        }
    }
    Ok(staged.join(input.file_name().unwrap_or_default()))
}

fn run(command: &mut Command) -> anyhow::Result<()> {
    let output = command.stdin(Stdio::null()).stdout(Stdio::null()).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    let last_words = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    ensure!(output.status.success(), "{}: {last_words}", output.status);
    Ok(())
}
