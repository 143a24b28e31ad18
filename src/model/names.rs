//! Task names, each kept once.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Model;
use super::memory::{hashed_bytes, text_bytes};
use super::saving::sorted_map;
use super::vocabulary::OTHER_NAME;
use crate::base::{self, List, ensure};
use crate::fxt::Text;

/// A small number for a task name, given in order of appearance.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct NameId(pub(super) u32);

impl NameId {
    /// The trace does not name the task. StarPU uses the same word.
    pub const UNKNOWN: NameId = NameId(0);
    /// Stands for all names beyond the limit.
    pub const OTHER: NameId = NameId(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Names {
    /// By the recorded bytes, and by the text that they decode to.
    #[serde(serialize_with = "sorted_map")]
    ids: HashMap<Box<[u8]>, NameId>,
    texts: Vec<Arc<str>>,
    bytes: usize,
}

impl Default for Names {
    fn default() -> Names {
        let mut names = Names { ids: HashMap::default(), texts: Vec::new(), bytes: 0 };
        names.add(b"unknown");
        names.add(OTHER_NAME.as_bytes());
        names
    }
}

impl Names {
    /// `NameId::UNKNOWN` and `NameId::OTHER`, which do not count against the limit.
    const BUILT_IN: usize = 2;

    fn add(&mut self, bytes: &[u8]) -> NameId {
        // An empty label is no label to Prometheus, and an empty field aborts `pj_dump`.
        let text = if bytes.is_empty() { "(empty)".into() } else { String::from_utf8_lossy(bytes) };
        self.bytes += hashed_bytes::<(Box<[u8]>, NameId)>() + 2 * text_bytes(text.len());
        let next = NameId(self.texts.len() as u32);
        let id = *self.ids.entry(text.as_bytes().into()).or_insert(next);
        if id == next {
            self.texts.push(text.into());
        }
        self.ids.insert(bytes.into(), id);
        id
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes
    }
}

impl Model {
    /// By `NameId`.
    pub fn names(&self) -> &[Arc<str>] {
        &self.names.texts
    }

    pub fn name(&self, id: NameId) -> &Arc<str> {
        &self.names.texts[id.index()]
    }

    pub fn set_groups_names(&mut self, groups_names: bool) {
        self.groups_names = groups_names;
    }

    /// The name under which a task is counted, and whether coordinates were taken out of it.
    #[inline]
    pub(super) fn task_name(&mut self, recorded: Text) -> (NameId, bool) {
        let recorded = recorded.bytes();
        let name = if self.groups_names { without_coordinates(recorded) } else { recorded };
        (self.intern(name), name.len() != recorded.len())
    }

    /// The codelet's name follows the task's, where the trace has it.
    #[cold]
    pub(super) fn name_by_codelet(&mut self, job: u64, codelet: Text) {
        if self.queue.tasks.get(job).is_some_and(|task| task.has_coordinates) {
            self.queue.tasks.entry(job).name = self.intern(codelet.bytes());
        }
    }

    #[inline]
    fn intern(&mut self, bytes: &[u8]) -> NameId {
        self.names.ids.get(bytes).copied().unwrap_or_else(|| self.add_name(bytes))
    }

    #[cold]
    fn add_name(&mut self, bytes: &[u8]) -> NameId {
        let count = self.names.ids.len() - Names::BUILT_IN;
        let has_room = self.shortage.admits(count, self.limits.task_names);
        if has_room { self.names.add(bytes) } else { NameId::OTHER }
    }
}

/// A name up to its first number, or up to the bracket or blank before that. Digits that a letter
/// follows, as in "fft3d", are no number.
fn without_coordinates(name: &[u8]) -> &[u8] {
    let ends_number = |&index: &usize| {
        name[index].is_ascii_digit() && !name.get(index + 1).is_some_and(u8::is_ascii_alphanumeric)
    };
    let Some(last_digit) = (0..name.len()).find(ends_number) else { return name };
    let before =
        name[..last_digit].split(|byte| b"([{< ".contains(byte)).next().unwrap_or_default();
    let is_cut_at_number = before.len() == last_digit;
    let is_filler = |byte: &u8| b"_-.,:;=#/".contains(byte);
    let mut stem = before;
    while let [rest @ .., b'0'..=b'9'] = stem
        && is_cut_at_number
    {
        stem = rest;
    }
    while let [rest @ .., last] = stem
        && is_filler(last)
    {
        stem = rest;
    }
    if stem.is_empty() { b"unknown" } else { stem }
}

impl Names {
    pub fn to_base(&self) -> List<String> {
        self.texts.iter().map(|text| text.to_string()).collect()
    }

    pub fn from_base(texts: List<String>) -> base::Result<Names> {
        let mut names = Names::default();
        ensure(texts.len() >= Names::BUILT_IN, "it lacks task names")?;
        for (index, text) in
            texts.at_most(base::MAX_NAMES)?.iter().enumerate().skip(Names::BUILT_IN)
        {
            ensure(text.len() <= base::MAX_TEXT_BYTES, "a text is too long")?;
            ensure(names.add(text.as_bytes()).index() == index, "it has a task name twice")?;
        }
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coordinates_go_and_other_names_stay() {
        for (name, stem) in [
            ("dgemm( A(1, 2) )", "dgemm"),
            ("gemm_12_3", "gemm"),
            ("trsm[10][2]", "trsm"),
            ("update m=1 n=2", "update"),
            ("task42", "task"),
            ("fft3d(7)", "fft3d"),
            ("fft3d", "fft3d"),
            ("copy (async)", "copy (async)"),
            ("17", "unknown"),
            ("", ""),
        ] {
            assert_eq!(without_coordinates(name.as_bytes()), stem.as_bytes(), "{name}");
        }
    }
}
