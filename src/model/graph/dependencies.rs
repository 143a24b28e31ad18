//! Follows each job from its submission until it is finished.
//!
//! A job collects what those before it hand on when it finishes itself. So each dependency costs
//! two visits to the earlier job, and one to a job that is finished already.

use super::node::{ACQUIRES, COUNTED, Gate, HAS_TAG, Path, RELEASES, Stage};
use super::nodes::Nodes;
use super::{Entry, Graph};
use crate::model::Model;

/// How many jobs without code, one behind the other, are followed back from a later job.
const DEEPEST_RECURSION: u32 = 64;

impl Graph {
    pub(super) fn submit(&mut self, model: &Model, time: u64, job: u64, thread: u64) {
        let is_task = std::mem::take(&mut self.counting);
        if is_task && self.began.is_none() {
            self.begin(time);
        }
        let by_mpi = model.mpi.thread == Some(thread);
        let link = if by_mpi { 0 } else { self.awaited_link };
        let mut level = self.levels.reached;
        if self.nodes.entry(job).has(HAS_TAG) {
            level = level.max(self.level_of_awaited_tags(job));
        }
        let node = self.nodes.entry(job);
        node.stage = Stage::Pending;
        node.path.join(Path { length: 0, link, gate: Gate::new(time, by_mpi) });
        if is_task && !node.has(COUNTED) {
            node.flags |= COUNTED;
            node.level = node.level.max(level).saturating_add(1);
            self.levels.add(node.level);
        } else if node.has(ACQUIRES) {
            self.acquisitions.has_to_wait();
        }
    }

    pub(super) fn depend(&mut self, before: u64, after: u64) {
        let (level, handed_on) = match self.nodes.get_mut(before) {
            Some(node) if node.is_finished() => (0, Some(node.path)),
            Some(node) => (node.level, None),
            None => {
                let length = self.nodes.forgotten_length(before);
                (0, length.map(|length| Path { length, ..Path::default() }))
            }
        };
        if let Some(path) = handed_on {
            self.note_edge(before, after);
            return self.nodes.entry(after).path.join(path);
        }
        let node = self.nodes.add_edge(before, after);
        let level = level.saturating_add(node.has(COUNTED).into());
        if level > node.level {
            if node.has(COUNTED) {
                self.levels.remove(node.level);
                self.levels.add(level);
            }
            node.level = level;
        }
    }

    /// An acquisition is two jobs. The dependency between them comes first, and then those of the
    /// first job on the tasks that use the data.
    #[inline(never)]
    pub(super) fn note_acquisition(&mut self, model: &Model, time: u64, before: u64, after: u64) {
        if let Some((first, second)) = self.acquisitions.latest
            && first == after
        {
            let level = self.nodes.entry(first).level;
            let second = self.nodes.entry(second);
            if !second.has(COUNTED) {
                second.level = second.level.max(level);
            }
        } else if let Some(first) = self.nodes.get_mut(before)
            && first.stage == Stage::Mentioned
            && first.flags == 0
        {
            // Neither job need be submitted, so this is when the application has asked for the data.
            let asked = Path { gate: Gate::new(time, false), ..Path::default() };
            first.flags |= ACQUIRES;
            first.path.join(asked);
            let second = self.nodes.entry(after);
            second.flags |= RELEASES;
            second.path.join(asked);
            self.acquisitions.latest = Some((before, after));
        } else {
            return;
        }
        self.acquisitions.may_be_granted(model);
    }

    /// A job has got the last lock on its data from this worker's task, which the chain now follows.
    /// Returns since when it had waited for nothing else, if that is known.
    #[inline(never)]
    pub fn unlock(&mut self, model: &Model, job: u64, worker: usize) -> Option<u64> {
        let node = self.nodes.get(job).filter(|node| node.stage == Stage::Pending)?;
        let mut path = node.path;
        for before in self.nodes.before(node) {
            path.join(Some(before.path).filter(|_| before.is_finished())?);
        }
        if node.has(HAS_TAG) {
            path.join(self.path_of_awaited_tags(job));
        }
        let holder = self.chain.latest_on(model.workers()[worker].id);
        self.nodes.entry(job).path.join(Path { link: holder, ..Path::default() });
        Some(self.chain.end_of(path.link).max(path.gate.time()))
    }

    /// Gives what a task that ends was handed, and its source. `None` if another worker of the same
    /// parallel task has ended it before.
    #[inline(always)]
    pub(super) fn end_job(&mut self, job: u64) -> Option<(Path, u16)> {
        let node = self.nodes.entry(job);
        if node.stage == Stage::Ended {
            return None;
        }
        if node.has(COUNTED) {
            self.levels.reached = node.level;
        }
        let source = node.source;
        Some((self.collect(job, Stage::Ended, 0), source))
    }

    #[inline(always)]
    pub(super) fn hand_on(&mut self, job: u64, path: Path) {
        let node = self.nodes.entry(job);
        node.path = path;
        if node.has(HAS_TAG) {
            self.tags.finish_job(job, path);
        }
    }

    #[inline(always)]
    pub(super) fn mark_done(&mut self, model: &Model, time: u64, job: u64) {
        self.last_step = time;
        let Some(node) = self.nodes.get_mut(job) else { return };
        if node.is_finished() {
            node.stage = Stage::Done;
            return;
        }
        if self.acquisitions.latest.is_some_and(|(first, _)| first == job) {
            self.acquisitions.may_be_granted(model);
        }
        self.pass_through(job, 0);
    }

    /// Finishes a job that has no code, which hands on just what it was handed.
    #[inline(never)]
    pub(super) fn pass_through(&mut self, job: u64, depth: u32) -> Path {
        if self.nodes.entry(job).has(RELEASES) {
            self.acquisitions.release(job);
        }
        let path = self.collect(job, Stage::Done, depth);
        self.note(|| Entry::Passed { job });
        self.hand_on(job, path);
        path
    }

    /// Closes a job's dependencies. StarPU records that a job is done only after those that it
    /// releases have run, if they have no code, so an earlier job may have to be finished first.
    #[inline(always)]
    fn collect(&mut self, job: u64, stage: Stage, depth: u32) -> Path {
        let node = self.nodes.entry(job);
        node.stage = stage;
        if node.has(COUNTED) {
            node.flags &= !COUNTED;
            self.levels.remove(node.level);
        }
        let has_tag = node.has(HAS_TAG);
        let mut path = node.path;
        let mut edges = Nodes::take_edges(node);
        while let Some(before) = self.nodes.next_before(&mut edges) {
            let (before, is_finished, handed_on) = (before.job, before.is_finished(), before.path);
            if is_finished || depth >= DEEPEST_RECURSION {
                path.join(handed_on);
            } else {
                path.join(self.pass_through(before, depth + 1));
            }
            self.note_edge(before, job);
        }
        if has_tag {
            path.join(self.path_of_awaited_tags(job));
            if let Some(journal) = &mut self.journal {
                let carriers = self.tags.awaited_by(job).filter_map(|tag| tag.carrier);
                carriers.for_each(|before| journal.add_edge(before, job));
            }
        }
        path
    }

    #[inline(never)]
    pub(super) fn carry_tag(&mut self, tag: u64, job: u64) {
        self.nodes.entry(job).flags |= HAS_TAG;
        self.tags.carry(tag, job);
    }

    /// The tag of a task is finished by then. Any other is that of a job without code, or one that
    /// the application notifies.
    #[inline(never)]
    pub(super) fn finish_tag(&mut self, time: u64, tag: u64) {
        let state = self.tags.get(tag);
        if state.is_some_and(|state| state.path.is_some()) {
            return;
        }
        let carrier = state.and_then(|state| self.nodes.get(state.carrier?));
        match carrier.filter(|node| node.stage == Stage::Pending) {
            Some(node) => _ = self.pass_through(node.job, 0),
            None => self.tags.finish(tag, Path { gate: Gate::new(time, false), ..Path::default() }),
        }
    }

    #[inline(never)]
    fn path_of_awaited_tags(&self, job: u64) -> Path {
        let mut path = Path::default();
        self.tags.awaited_by(job).filter_map(|tag| tag.path).for_each(|other| path.join(other));
        path
    }

    #[inline(never)]
    fn level_of_awaited_tags(&self, job: u64) -> u32 {
        let carriers = self.tags.awaited_by(job).filter_map(|tag| self.nodes.get(tag.carrier?));
        carriers.map(|node| node.level).max().unwrap_or(0)
    }
}
