//! The PATHs that `summary`, `open`, `report`, `compare`, `predict`, `top` and `convert` take.
//!
//! `locate` finds the runs that a PATH stands for. `load` then gives each one's result, from what
//! was saved or from its trace, and `traces` gives only the traces.

mod job_graphs;
mod locate;
mod reading;
mod records;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::folder::TIMELINE_NAME;
use crate::api::board::{Board, Health, Run};
use crate::job::settle_job_ids;
use crate::os::threads::side_by_side;
use crate::pipeline::Options;
use crate::store::result::{MAX_TIMELINES_BYTES, RunResult, leave_timeline_in};
pub use job_graphs::{Journals, by_job};
pub use locate::is_stored;
use locate::locate;
pub use records::traces_within;

/// Each takes the memory of a whole run.
const MOST_READERS: usize = 4;
/// At most this much of saved results' traces is read for their jobs' graphs, so that they open quickly.
const MOST_BYTES_FOR_GRAPHS: u64 = 1 << 30;

/// When a run's trace is read although a result was saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rereading {
    /// A saved result opens at once, however long its run was.
    Never,
    /// A result that was saved before its run's end lacks the last moments.
    IfUnfinished,
    /// The options ask for figures that no result holds.
    Always,
}

#[derive(Default)]
pub struct LoadedRuns {
    pub results: Vec<RunResult>,
    /// Each names its file. It has been printed, and has stopped no other run.
    pub errors: Vec<String>,
}

pub fn load(paths: &[PathBuf], options: &Options, rereading: Rereading) -> LoadedRuns {
    let mut loaded = LoadedRuns::default();
    let sources = locate(paths);
    let share = MAX_TIMELINES_BYTES / sources.len().max(1);
    let journals = (sources.len() > 1 && options.range.is_none()).then(Journals::default);
    let sources: Vec<_> = sources.into_iter().map(|source| Mutex::new(Some(source))).collect();
    let outcomes = side_by_side(sources.len(), MOST_READERS, |index| {
        let source = sources[index].lock().take().expect("each index comes once")?;
        let mut result = reading::read(source, options, rereading, journals.as_ref())?;
        keep_timeline_within(share, &mut result.run);
        anyhow::Ok(result)
    });
    for outcome in outcomes {
        match outcome {
            Ok(result) => loaded.results.push(result),
            Err(error) => {
                crate::os::log::print_error(&error);
                loaded.errors.push(format!("{error:#}"));
            }
        }
    }
    loaded.settle_ids();
    if let Some(journals) = journals {
        let runs = loaded.results.iter_mut().map(|result| &mut result.run);
        journals.add_graphs(runs, options, MOST_BYTES_FOR_GRAPHS);
    }
    loaded
}

/// A timeline that takes more is left in its file, or else made coarser.
fn keep_timeline_within(bytes: usize, run: &mut Run) {
    if run.snapshot.timeline.memory_bytes() <= bytes {
        return;
    }
    let folder = run.output.folder.as_ref().map(PathBuf::from);
    match folder.filter(|folder| {
        folder.join(TIMELINE_NAME).is_file() && RunResult::load_figures(folder).is_ok()
    }) {
        Some(folder) => leave_timeline_in(folder, run),
        None => run.snapshot.timeline = run.snapshot.timeline.reduced_to(bytes),
    }
}

/// The runs with their timelines, as a server or a report shows them. Fails if there is none.
pub fn load_with_timelines(paths: &[PathBuf]) -> anyhow::Result<LoadedRuns> {
    let loaded = load(paths, &Options { timeline: true, ..Options::default() }, Rereading::Never);
    anyhow::ensure!(!loaded.results.is_empty(), "there is no run to show");
    Ok(loaded)
}

/// The trace or tail file of each run. Fails if a run's is gone.
pub fn traces(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    locate(paths).into_iter().map(|source| records::trace_of(source?)).collect()
}

pub fn runs_of(results: &[RunResult]) -> Vec<Arc<Run>> {
    results.iter().map(|result| Arc::new(result.run.clone())).collect()
}

impl LoadedRuns {
    pub fn runs(&self) -> Vec<Arc<Run>> {
        runs_of(&self.results)
    }

    pub fn into_board(self) -> Board {
        let health = Health { heartbeat: crate::os::clock::unix_now(), ..Health::default() };
        Board {
            runs: self.runs(),
            unreadable: self.errors,
            is_of_files: true,
            health,
            ..Board::default()
        }
    }

    /// Tells apart the copies of one run, and the jobs whose StarPU keys collide.
    fn settle_ids(&mut self) {
        let mut runs = self.runs();
        settle_job_ids(&mut runs);
        let mut uses = std::collections::HashMap::<String, u32>::new();
        for (result, settled) in self.results.iter_mut().zip(runs) {
            let run = &mut result.run;
            run.job.clone_from(&settled.job);
            let count = uses.entry(run.id.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                run.id = format!("{}.{count}", run.id);
                run.job = format!("{}.{count}", run.job);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeline_is_held_to_its_share_of_the_memory() {
        let folder = tempfile::tempdir().unwrap();
        let trace = folder.path().join("trace");
        let mut made = support::trace::Trace::recorded("1.4.7-opencl");
        let mut tasks = support::synthetic::Trace::new();
        tasks.worker(0x100, 0, true);
        for job in 1..=5000 {
            tasks.at(job).submit(job).start(job, 0, "work").at(job + 1).end(job, 0);
        }
        made.records = tasks.records;
        made.write(&trace);
        let mut run = load_with_timelines(&[trace]).unwrap().results.remove(0).run;
        let whole = run.snapshot.timeline.memory_bytes();
        keep_timeline_within(whole, &mut run);
        assert_eq!(run.snapshot.timeline.memory_bytes(), whole);
        keep_timeline_within(whole / 2, &mut run);
        assert!((1..=whole / 2).contains(&run.snapshot.timeline.memory_bytes()));
    }
}
