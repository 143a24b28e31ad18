//! Finds the children of a process, and knows when there can be no new ones.
//!
//! Each look calls `note_births`. A process needs `children_of` only if the `generation` has
//! changed since its last search.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::os::process::{Process, numbered_entries};

/// A container's /proc/loadavg may not tell of births, so it is not trusted for longer.
const MAX_GENERATION_TIME: Duration = Duration::from_secs(1);
/// A pid that is used again between two listings keeps its old parent, for at most this long.
const PARENTS_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Family {
    /// The host's newest pid at the start of the last two generations.
    newest: [Option<String>; 2],
    generation: u64,
    generation_began: Option<Instant>,
    /// For kernels that list no children: the parent of every process, and since when it is kept.
    parents: HashMap<u32, u32>,
    parents_since: Option<Instant>,
}

impl Family {
    /// A pid is given out a moment before its process shows, so each birth starts two generations.
    pub fn note_births(&mut self) {
        let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let newest = load.split_whitespace().last().map(String::from);
        let is_quiet = self.newest.iter().all(|earlier| earlier.is_some() && *earlier == newest);
        if is_quiet && self.generation_began.is_some_and(|at| at.elapsed() < MAX_GENERATION_TIME) {
            return;
        }
        self.newest = [self.newest[1].take(), newest];
        self.generation += 1;
        self.generation_began = Some(Instant::now());
        if self.parents_since.is_some() || !Path::new("/proc/thread-self/children").exists() {
            self.list_parents();
        }
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn children_of(&self, pid: u32) -> Vec<u32> {
        if self.parents_since.is_none() {
            return listed_children("/proc".as_ref(), pid);
        }
        self.parents.iter().filter(|(_, parent)| **parent == pid).map(|(child, _)| *child).collect()
    }

    /// Asks each new process of the host for its parent, and for nothing else.
    fn list_parents(&mut self) {
        if self.parents_since.is_none_or(|since| since.elapsed() > PARENTS_LIFETIME) {
            self.parents.clear();
            self.parents_since = Some(Instant::now());
        }
        let with_parent = |pid| match self.parents.get(&pid) {
            Some(&parent) => Some((pid, parent)),
            None => Some((pid, Process::find(pid)?.parent)),
        };
        self.parents = numbered_entries("/proc".as_ref()).filter_map(with_parent).collect();
    }
}

/// All that descend from this process at present.
pub fn descendants(pid: u32) -> Vec<Process> {
    let mut family = Family::default();
    family.note_births();
    let mut found = Vec::new();
    let mut unsearched = family.children_of(pid);
    while let Some(pid) = unsearched.pop() {
        found.extend(Process::find(pid));
        unsearched.extend(family.children_of(pid));
    }
    found
}

fn listed_children(proc: &Path, pid: u32) -> Vec<u32> {
    let threads = proc.join(format!("{pid}/task"));
    let mut children = Vec::new();
    for thread in numbered_entries(&threads) {
        let list = fs::read_to_string(threads.join(format!("{thread}/children")));
        children.extend(list.unwrap_or_default().split_whitespace().flat_map(str::parse::<u32>));
    }
    children
}

/// The integration tests take only the way that their kernel offers.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_children_of_every_thread_are_found() {
        let proc = tempfile::tempdir().unwrap();
        for (thread, children) in [("1/task/1", "2 9 "), ("2/task/2", "3 "), ("2/task/4", "5 6 ")] {
            fs::create_dir_all(proc.path().join(thread)).unwrap();
            fs::write(proc.path().join(thread).join("children"), children).unwrap();
        }
        let mut children = listed_children(proc.path(), 2);
        children.sort();
        assert_eq!(children, [3, 5, 6]);
    }

    #[test]
    fn without_such_lists_children_are_found_by_their_parent() {
        let mut family = Family::default();
        family.list_parents();
        let parent = std::os::unix::process::parent_id();
        assert!(family.children_of(parent).contains(&std::process::id()));
        assert!(!family.children_of(parent).contains(&parent));
    }
}
