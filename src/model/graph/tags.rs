//! StarPU's tags: which job carries each, and which other tags it waits for.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::node::Path;
use crate::base::{self, List, Pairs};
use crate::model::Validator;
use crate::model::saving::sorted_map;

/// How many tags that are done are kept for those that may yet depend on them.
const REMEMBERED_TAGS: usize = 8192;

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Tag {
    pub carrier: Option<u64>,
    pub waits_for: SmallVec<[u64; 3]>,
    /// Set once it is done.
    pub path: Option<Path>,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Tags {
    #[serde(serialize_with = "sorted_map")]
    tags: HashMap<u64, Tag>,
    /// The tag of each job that has one and is not finished.
    #[serde(serialize_with = "sorted_map")]
    of_jobs: HashMap<u64, u64>,
    done: VecDeque<u64>,
    dependencies: usize,
    /// An unknown tag may then be one that was done long ago.
    pub has_forgotten: bool,
}

impl Tags {
    pub fn get(&self, tag: u64) -> Option<&Tag> {
        self.tags.get(&tag)
    }

    pub fn of_job(&self, job: u64) -> Option<u64> {
        self.of_jobs.get(&job).copied()
    }

    /// A tag that is done starts afresh when another job takes it.
    pub fn carry(&mut self, tag: u64, job: u64) {
        let state = self.tags.entry(tag).or_default();
        state.carrier = Some(job);
        state.path = None;
        self.of_jobs.insert(job, tag);
    }

    pub fn depend(&mut self, before: u64, after: u64) {
        self.tags.entry(after).or_default().waits_for.push(before);
        self.dependencies += 1;
    }

    /// The tags that a job's tag waits for.
    pub fn awaited_by(&self, job: u64) -> impl Iterator<Item = &Tag> {
        let own = self.of_job(job).and_then(|tag| self.get(tag));
        own.into_iter().flat_map(|own| &own.waits_for).filter_map(|&tag| self.get(tag))
    }

    pub fn finish_job(&mut self, job: u64, path: Path) {
        if let Some(tag) = self.of_jobs.remove(&job) {
            self.finish(tag, path);
        }
    }

    pub fn finish(&mut self, tag: u64, path: Path) {
        let state = self.tags.entry(tag).or_default();
        self.dependencies -= std::mem::take(&mut state.waits_for).len();
        state.path = Some(path);
        self.done.push_back(tag);
        if self.done.len() > REMEMBERED_TAGS
            && let Some(oldest) = self.done.pop_front()
            && self.get(oldest).is_some_and(|old| old.path.is_some() && old.waits_for.is_empty())
        {
            self.tags.remove(&oldest);
            self.has_forgotten = true;
        }
    }

    /// The lowest tag that waits for one that is not done.
    pub fn first_waiting(&self) -> Option<u64> {
        let waiting = self.tags.iter().filter(|(_, tag)| self.first_awaited(tag).is_some());
        waiting.map(|(&id, _)| id).min()
    }

    /// A tag that this one still waits for. One that is known comes before one that may be forgotten.
    pub fn first_awaited(&self, tag: &Tag) -> Option<u64> {
        let mut awaited = tag.waits_for.iter().copied();
        let known = awaited.clone().find(|&id| self.get(id).is_some_and(|tag| tag.path.is_none()));
        known.or_else(|| awaited.find(|&id| self.get(id).is_none()))
    }

    pub fn forget_lengths(&mut self) {
        self.tags.values_mut().filter_map(|tag| tag.path.as_mut()).for_each(|path| path.length = 0);
    }

    /// An empty table that knows that it has forgotten.
    pub fn emptied(&self) -> Tags {
        Tags { has_forgotten: self.has_forgotten || !self.tags.is_empty(), ..Tags::default() }
    }

    /// A hash table is about half full.
    pub fn memory_bytes(&self) -> usize {
        2 * self.tags.len() * size_of::<(u64, Tag)>()
            + (4 * self.of_jobs.len() + self.done.len() + self.dependencies) * size_of::<u64>()
    }
}

impl Tags {
    pub fn to_base(&self) -> base::Tags {
        let tags = self.tags.iter().map(|(&id, tag)| {
            (
                id,
                base::Tag {
                    carrier: tag.carrier,
                    waits_for: List::of(&tag.waits_for),
                    path: tag.path.map(Path::to_base),
                },
            )
        });
        base::Tags {
            tags: tags.collect(),
            of_jobs: Pairs::of(&self.of_jobs),
            done: self.done.iter().copied().collect(),
            has_forgotten: self.has_forgotten,
        }
    }

    /// `ended` is the number of the task that ended last.
    pub fn from_base(saved: base::Tags, ended: u64, valid: &Validator) -> base::Result<Tags> {
        let tags: HashMap<u64, Tag> = saved.tags.0.convert(usize::MAX, |(id, tag)| {
            let path = tag.path.map(|path| Path::from_base(path, ended, valid)).transpose()?;
            Ok((id, Tag { carrier: tag.carrier, waits_for: tag.waits_for.0.into(), path }))
        })?;
        Ok(Tags {
            dependencies: tags.values().map(|tag| tag.waits_for.len()).sum(),
            tags,
            of_jobs: saved.of_jobs.at_most(usize::MAX)?,
            done: saved.done.at_most(REMEMBERED_TAGS)?.into(),
            has_forgotten: saved.has_forgotten,
        })
    }
}
