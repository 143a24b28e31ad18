//! How often a folder is polled. On a network file system, each look costs a round trip.

use std::time::Duration;

/// A folder counts as active for this long after a change in it.
pub(super) const ACTIVE_FOR: Duration = Duration::from_secs(600);
/// The looks at one folder take at most one part in this many of a core.
const POLL_WAIT_PER_COST: u32 = 2000;
const EVENT_WAIT_PER_COST: u32 = 100;
const LONGEST_WAIT_FOR_COST: Duration = Duration::from_secs(3);
/// However many folders there are, each is looked at this often.
pub const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// The folders of a class share a number of looks a second, so that thousands of old folders
/// neither load the file server nor delay the few in which something happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FolderClass {
    /// The user named it.
    Named,
    Active,
    /// It is quiet, but it has subfolders, so a job's folder may appear in it.
    Branch,
    Leaf,
}

impl FolderClass {
    pub const COUNT: usize = 4;

    /// The wait until the next look at one of `folders` such folders, whose last look took `cost`.
    pub fn wait(self, folders: usize, cost: Duration, poll_interval: Duration) -> Duration {
        let looks_per_second = match self {
            FolderClass::Named => 100,
            FolderClass::Active => 40,
            FolderClass::Branch => 20,
            FolderClass::Leaf => 10,
        };
        let fair = Duration::from_secs(folders as u64) / looks_per_second;
        let for_cost = (cost * POLL_WAIT_PER_COST).min(LONGEST_WAIT_FOR_COST);
        poll_interval.max(fair.min(LONGEST_WAIT)).max(for_cost)
    }
}

/// The shortest wait after a look, however many events come.
pub(super) fn wait_after_event(cost: Duration) -> Duration {
    (cost * EVENT_WAIT_PER_COST).clamp(Duration::from_millis(20), LONGEST_WAIT_FOR_COST / 4)
}

/// The wait between looks that trust no folder's time, given that between ordinary looks.
pub(super) fn thorough_wait(cost: Duration, ordinary_wait: Duration) -> Duration {
    let for_cost = cost * 2 * POLL_WAIT_PER_COST;
    for_cost.clamp(Duration::from_secs(10), Duration::from_secs(120)).max(10 * ordinary_wait)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_of_old_folders_share_ten_looks_a_second_and_slow_no_other() {
        let poll = Duration::from_millis(500);
        let wait = |class: FolderClass, folders| class.wait(folders, Duration::ZERO, poll);
        assert_eq!(wait(FolderClass::Leaf, 3), poll);
        assert_eq!(wait(FolderClass::Leaf, 2000), Duration::from_secs(200));
        assert_eq!(wait(FolderClass::Leaf, 1_000_000), LONGEST_WAIT);
        assert_eq!(wait(FolderClass::Active, 20), poll);
    }
}
