//! Finds the descendants of some processes.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::os::process::Process;

/// A container's /proc/loadavg may not tell of births, so it is not trusted for longer.
const MAX_SEARCH_INTERVAL: Duration = Duration::from_secs(1);
/// Between two uses of one pid, a search must see it unused. This bounds the harm if none did.
const STRANGERS_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Family {
    /// The host's newest pid at the last two searches, and when the last one was.
    newest: [Option<String>; 2],
    searched: Option<Instant>,
    /// Pids that are known to be no descendants, and since when they are collected.
    strangers: HashSet<u32>,
    strangers_since: Option<Instant>,
}

impl Family {
    /// The descendants of `members` that are not among them.
    pub fn newcomers(&mut self, members: BTreeSet<u32>) -> Vec<Process> {
        if members.is_empty() || !self.may_have_grown() {
            Vec::new()
        } else if Path::new("/proc/thread-self/children").exists() {
            by_children("/proc".as_ref(), members).into_iter().filter_map(Process::find).collect()
        } else {
            self.by_parents(members)
        }
    }

    /// A pid is given out a moment before its process shows, so each birth is searched for twice.
    fn may_have_grown(&mut self) -> bool {
        let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let newest = load.split_whitespace().last().map(String::from);
        let quiet = self.newest.iter().all(|earlier| earlier.is_some() && *earlier == newest);
        if quiet && self.searched.is_some_and(|at| at.elapsed() < MAX_SEARCH_INTERVAL) {
            return false;
        }
        self.newest = [self.newest[1].take(), newest];
        self.searched = Some(Instant::now());
        true
    }

    /// For kernels that list no children: asks each new process for its parent, and nothing else.
    fn by_parents(&mut self, mut members: BTreeSet<u32>) -> Vec<Process> {
        if self.strangers_since.is_none_or(|since| since.elapsed() > STRANGERS_LIFETIME) {
            self.strangers.clear();
            self.strangers_since = Some(Instant::now());
        }
        let present: HashSet<_> = numbered_entries(Path::new("/proc")).collect();
        self.strangers.retain(|pid| present.contains(pid));
        let is_new = |pid: &u32| !members.contains(pid) && !self.strangers.contains(pid);
        let mut new: Vec<_> =
            present.into_iter().filter(is_new).filter_map(Process::find).collect();
        let mut found = Vec::new();
        while let Some(index) = new.iter().position(|process| members.contains(&process.parent)) {
            members.insert(new[index].pid);
            found.push(new.swap_remove(index));
        }
        self.strangers.extend(new.iter().map(|process| process.pid));
        found
    }
}

fn by_children(proc: &Path, mut members: BTreeSet<u32>) -> Vec<u32> {
    let (mut parents, mut found) = (Vec::from_iter(members.clone()), Vec::new());
    while let Some(parent) = parents.pop() {
        let threads = proc.join(format!("{parent}/task"));
        for thread in numbered_entries(&threads) {
            let children = fs::read_to_string(threads.join(format!("{thread}/children")));
            for child in children.unwrap_or_default().split_whitespace().flat_map(str::parse) {
                if members.insert(child) {
                    parents.push(child);
                    found.push(child);
                }
            }
        }
    }
    found
}

fn numbered_entries(folder: &Path) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The integration tests take only the way that their kernel offers.
    #[test]
    fn the_children_of_every_thread_are_followed_down() {
        let proc = tempfile::tempdir().unwrap();
        for (thread, children) in
            [("1/task/1", "2 9 "), ("2/task/2", "3 "), ("2/task/4", "5 6 "), ("5/task/5", "7 ")]
        {
            fs::create_dir_all(proc.path().join(thread)).unwrap();
            fs::write(proc.path().join(thread).join("children"), children).unwrap();
        }
        assert_eq!(BTreeSet::from_iter(by_children(proc.path(), [2, 3].into())), [5, 6, 7].into());
    }
}
