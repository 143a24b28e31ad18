//! The runs that have ended. They are shown for a while, and their files are known again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Config;
use crate::api::board::{self, Status};
use crate::input::reader::{Extent, RunReader};
use crate::input::run_key::RunKey;
use crate::store::result::leave_timeline_in;

/// A run's files are seen once more after its end, and must be recognised then.
const REMEMBERED: Duration = Duration::from_secs(30);
/// The timelines of ended runs take at most one part in this many of `limits.memory`.
const MEMORY_PARTS: u64 = 4;

pub struct EndedRuns {
    /// The figures of runs that have left the board are needed once more, at the very end.
    keeps_verdicts: bool,
    runs: VecDeque<EndedRun>,
}

/// It holds no file open.
pub struct EndedRun {
    /// Its number in the order of arrival.
    pub number: u64,
    pub key: RunKey,
    pub extent: Extent,
    pub view: Arc<board::Run>,
    pub timeline_bytes: usize,
    /// The user named its trace, so it stays until another run takes that path.
    pub is_kept: bool,
    pub is_shown: bool,
    pub ended_at: Instant,
}

/// What a file is to the runs that have ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// It belongs to one, and holds nothing new.
    Known,
    Unrelated,
    /// Its run seemed to have been aborted, and goes on.
    Revived,
}

impl EndedRuns {
    pub fn new(keeps_verdicts: bool) -> EndedRuns {
        EndedRuns { keeps_verdicts, runs: VecDeque::new() }
    }

    pub fn add(&mut self, run: EndedRun) {
        self.runs.push_back(run);
    }

    /// A run that is known takes the file's present name.
    pub fn relate(&mut self, reader: &RunReader) -> Relation {
        let extent = reader.extent();
        let path = reader.place.path().to_string_lossy();
        let inode = |extent: Extent| extent.trace.map(|stamp| stamp.inode);
        let is_its_run = |run: &&mut EndedRun| {
            run.key == reader.key && (run.view.path == path || inode(run.extent) == inode(extent))
        };
        let Some(run) = self.runs.iter_mut().rev().find(is_its_run) else {
            return Relation::Unrelated;
        };
        // A tail file that outlives its trace, or its run, brings nothing new.
        let is_news = extent.trace.is_some_and(|stamp| Some(stamp) != run.extent.trace)
            || extent.copied_until > run.extent.copied_until;
        if is_news {
            let was_aborted = run.view.status == Status::Aborted;
            return if was_aborted { Relation::Revived } else { Relation::Unrelated };
        }
        if extent.trace.is_some() && run.view.path != path {
            let view = Arc::make_mut(&mut run.view);
            view.file = reader.place.name().to_string_lossy().into();
            view.path = path.into();
        }
        Relation::Known
    }

    /// Makes way for a run that is followed from now on.
    pub fn give_way_to(&mut self, reader: &RunReader) {
        let path = reader.place.path().to_string_lossy();
        self.runs.retain(|run| run.key != reader.key || run.view.path != path);
        for run in self.runs.iter_mut().filter(|run| run.view.path == path) {
            run.is_kept = false;
        }
    }

    /// A followed run has taken over this id, with its output folder.
    pub fn forget_id(&mut self, id: &str) {
        self.runs.retain(|run| run.view.id != id);
    }

    pub fn ids_of(&self, key: &RunKey) -> impl Iterator<Item = String> {
        let runs = self.runs.iter().filter(move |run| run.key == *key && run.is_shown);
        runs.map(|run| run.view.id.clone())
    }

    pub fn memory_bytes(&self) -> usize {
        self.runs.iter().map(|run| run.timeline_bytes).sum()
    }

    /// Lets go of what has lingered long enough, or takes too much.
    pub fn tidy(&mut self, now: Instant, config: &Config) {
        let mut excess =
            self.memory_bytes().saturating_sub((config.limits.memory.0 / MEMORY_PARTS) as usize);
        for run in &mut self.runs {
            run.is_shown &= run.is_kept || now < run.ended_at + config.watch.linger;
            if run.timeline_bytes > 0 && (excess > 0 || !run.is_shown) {
                excess = excess.saturating_sub(std::mem::take(&mut run.timeline_bytes));
                free_timeline(Arc::make_mut(&mut run.view), config);
            }
        }
        let keeps_all = self.keeps_verdicts;
        self.runs.retain(|run| run.is_shown || keeps_all || now < run.ended_at + REMEMBERED);
        self.runs.drain(..self.runs.len().saturating_sub(config.limits.traces.get()));
        self.runs.shrink_to(2 * self.runs.len());
    }

    pub fn views_mut(&mut self) -> impl Iterator<Item = &mut Arc<board::Run>> {
        self.runs.iter_mut().map(|run| &mut run.view)
    }

    /// Those on show with their numbers; at the very end, all that are remembered.
    pub fn views(&self, is_last: bool) -> impl Iterator<Item = (u64, Arc<board::Run>)> {
        let shown = self.runs.iter().filter(move |run| run.is_shown || is_last);
        shown.map(|run| (run.number, run.view.clone()))
    }
}

fn free_timeline(run: &mut board::Run, config: &Config) {
    match run.output.folder.clone() {
        Some(folder) if config.output.results => leave_timeline_in(folder.into(), run),
        _ => {
            run.snapshot.timeline = Default::default();
            run.warnings.push("its timeline is no longer kept in memory".into());
        }
    }
}
