//! Decides which files become runs, and says why the others do not.
//!
//! `probe` opens a file that the finder has sighted, `rules` decides on the facts, and `probe` then
//! checks that the trace is StarPU's. `Refusals` remembers the files that were left.

pub mod probe;
pub mod rules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::input::finding::Sighting;
use crate::input::tail::is_tail_name;
use crate::text::printable;
pub use rules::Reason;

const MAX_REMEMBERED: usize = 4096;

pub struct FileRefusal {
    pub reason: Reason,
    /// A sentence for the user, unless the file is most likely none of our business.
    pub message: Option<String>,
}

impl FileRefusal {
    pub fn new(sighting: &Sighting, reason: Reason, why: impl std::fmt::Display) -> FileRefusal {
        FileRefusal { reason, message: Some(format!("{}: not followed: {why}", sighting.place)) }
    }
}

#[derive(Default)]
pub struct Refusals {
    by_file: BTreeMap<PathBuf, FileRefusal>,
    counts: BTreeMap<Reason, u64>,
}

impl Refusals {
    /// Counts and reports a file once for each reason. Returns whether it was counted.
    pub fn note(&mut self, sighting: &Sighting, refusal: FileRefusal) -> bool {
        let path = sighting.place.path();
        let reason = refusal.reason;
        if self.by_file.get(path).is_some_and(|earlier| earlier.reason == reason) {
            return false;
        }
        tracing::debug!("{}: left: {reason}", sighting.place);
        if refusal.message.is_none() && matches!(reason, Reason::NotFxt | Reason::Unreadable) {
            self.by_file.remove(path);
            return false;
        }
        *self.counts.entry(reason).or_default() += 1;
        if self.by_file.len() < MAX_REMEMBERED {
            if let Some(message) = &refusal.message {
                tracing::warn!("{}", printable(message));
            }
            self.by_file.insert(path.into(), refusal);
        }
        true
    }

    /// Forgets a file, or all the files in a folder.
    pub fn forget(&mut self, top: &Path) {
        let below = self.by_file.range(top.to_owned()..).map(|(path, _)| path);
        let paths: Vec<_> = below.take_while(|path| path.starts_with(top)).cloned().collect();
        for path in paths {
            self.by_file.remove(&path);
        }
    }

    pub fn files(&self, reason: Reason) -> impl Iterator<Item = &Path> {
        let refused = self.by_file.iter().filter(move |(_, refusal)| refusal.reason == reason);
        refused.map(|(path, _)| path.as_path())
    }

    pub fn messages(&self) -> impl Iterator<Item = &String> {
        self.by_file.values().filter_map(|refusal| refusal.message.as_ref())
    }

    /// How many files have been refused for each reason, by its name.
    pub fn counts(&self) -> BTreeMap<String, u64> {
        let count = |reason| self.counts.get(&reason).copied().unwrap_or(0);
        Reason::ALL.map(|reason| (reason.name().into(), count(reason))).into()
    }
}

/// A trace is known by its content. The name only tells which files are worth a warning.
pub fn is_likely_trace(sighting: &Sighting) -> bool {
    let name = sighting.place.name();
    sighting.place.is_named()
        || (sighting.tail_of.is_none()
            && (is_tail_name(name) || name.as_encoded_bytes().starts_with(b"prof_file_")))
}
