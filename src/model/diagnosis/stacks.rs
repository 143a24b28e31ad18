//! The stacks of threads, and how those of many threads and ranks are merged.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A sentence has no more of a stack than this.
const FRAMES_THAT_MATTER: usize = 4;
/// C++ templates make names of several lines.
const LONGEST_SHOWN_NAME: usize = 80;

/// One call. What the program's files do not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Frame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The name of the program or library that has its code.
    pub module: String,
    /// It is in StarPU, MPI, the C library or a library's pool of threads.
    pub is_runtime: bool,
}

/// Threads that have the same stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct StackGroup {
    /// In rising order. Empty for processes that have no rank.
    pub ranks: Vec<u32>,
    pub threads: u32,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

impl Frame {
    /// "solve (solver.c:42)", or as much of that as is known.
    fn describe(&self) -> String {
        let Some(function) = &self.function else { return self.module.clone() };
        let function = crate::text::shortened(function, LONGEST_SHOWN_NAME).into_owned();
        match (self.file.as_deref().and_then(|file| file.rsplit('/').next()), self.line) {
            (Some(file), Some(line)) if !self.is_runtime => format!("{function} ({file}:{line})"),
            _ => function,
        }
    }
}

/// The application's innermost frames, after the call by which it has entered the runtime:
/// "pthread_mutex_lock, from update (solver.c:42), from main (solver.c:90)".
pub fn frames_that_matter(frames: &[Frame]) -> String {
    let own = frames.iter().position(|frame| !frame.is_runtime);
    let entry = own.and_then(|own| frames.get(own.checked_sub(1)?));
    let start_up = |frame: &&Frame| frame.function.as_deref() == Some("_start");
    let shown = frames.iter().filter(|frame| own.is_none() || !frame.is_runtime);
    let shown = entry.into_iter().chain(shown.filter(|frame| !start_up(frame)));
    let mut parts: Vec<_> = shown.map(Frame::describe).collect();
    parts.dedup();
    parts.truncate(FRAMES_THAT_MATTER);
    parts.join(", from ")
}

/// Makes one group of those with equal frames. The rarest come first, since a hang's cause is
/// where few threads are.
pub fn merge_stacks(groups: impl IntoIterator<Item = StackGroup>) -> Vec<StackGroup> {
    let mut by_frames = BTreeMap::<Vec<Frame>, (Vec<u32>, u32)>::new();
    for group in groups {
        let (ranks, threads) = by_frames.entry(group.frames).or_default();
        ranks.extend(group.ranks);
        *threads = threads.saturating_add(group.threads);
    }
    let group = |(frames, (mut ranks, threads)): (_, (Vec<u32>, u32))| {
        ranks.sort_unstable();
        ranks.dedup();
        StackGroup { ranks, threads, frames }
    };
    let mut merged: Vec<_> = by_frames.into_iter().map(group).collect();
    merged.sort_by_key(|group| (group.ranks.len(), group.threads));
    merged
}
