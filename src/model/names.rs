//! Task names, each kept once.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Model;
use super::memory::{hashed_bytes, text_bytes};
use super::saving::sorted_map;
use super::snapshot::OTHER_TASKS;

/// A small number for a task name, given in order of appearance.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct NameId(u32);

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
        names.add(OTHER_TASKS.as_bytes());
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
    pub fn name(&self, id: NameId) -> &Arc<str> {
        &self.names.texts[id.index()]
    }

    #[inline]
    pub(super) fn intern(&mut self, bytes: &[u8]) -> NameId {
        self.names.ids.get(bytes).copied().unwrap_or_else(|| self.add_name(bytes))
    }

    #[cold]
    fn add_name(&mut self, bytes: &[u8]) -> NameId {
        let count = self.names.ids.len() - Names::BUILT_IN;
        let has_room = self.shortage.admits(count, self.limits.task_names);
        if has_room { self.names.add(bytes) } else { NameId::OTHER }
    }
}
