//! Reports the files that appear or change under the watched paths.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::listing::{Listing, Scan, Seen, Sighting};
use super::wakeup::Wakeup;
use crate::os::clock;
use crate::os::safe_path::SafePath;

/// Scans are spaced so that they take at most one part in this many of a core.
const POLLING_THRIFT: u32 = 2000;
const EVENT_THRIFT: u32 = 100;
const MIN_SPACING: Duration = Duration::from_millis(20);
const MAX_SPACING: Duration = Duration::from_secs(3);
const THOROUGH_SPACING: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(120));
const MAX_POLLED: usize = 10_000;

/// How far and how often to look.
pub struct Reach {
    pub depth: u8,
    pub poll_interval: Duration,
    /// Our own output.
    pub skipped_folder: PathBuf,
}

pub struct Finder {
    reach: Reach,
    roots: Vec<Root>,
    wakeup: Wakeup,
    again: HashSet<PathBuf>,
    polled: HashSet<PathBuf>,
    earliest: Instant,
    due: Instant,
    thorough_due: Instant,
}

/// A path that the user gave. Until it exists, it may turn out to be a file or a folder.
struct Root {
    place: SafePath,
    file: Seen,
    /// The folder itself, or else the one around it.
    listing: Listing,
}

impl Finder {
    /// `wake` is called, from another thread, when `hurry` would be worthwhile.
    pub fn new(reach: Reach, wake: Option<impl Fn() + Send + 'static>) -> Finder {
        let now = Instant::now();
        Finder {
            reach,
            roots: Vec::new(),
            wakeup: wake.map(Wakeup::new).unwrap_or_default(),
            again: HashSet::new(),
            polled: HashSet::new(),
            earliest: now,
            due: now,
            thorough_due: now,
        }
    }

    pub fn add(&mut self, path: &Path) {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let place = SafePath::named(path.components().collect());
        if self.roots.iter().all(|root| root.place.path() != place.path()) {
            let listing = Listing::new(place.clone(), self.reach.depth, None);
            self.roots.push(Root { place, file: Seen::default(), listing });
            self.due = Instant::now();
        }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    /// Asks for a scan within this time, if that is cheap enough.
    pub fn hurry(&mut self, within: Duration) {
        self.due = self.due.min(self.earliest.max(Instant::now() + within));
    }

    /// Makes the next scan a thorough one.
    pub fn look_at_everything(&mut self) {
        self.thorough_due = Instant::now();
    }

    /// Has the next scan report this file, even if it has not changed.
    pub fn report_again(&mut self, path: &Path) {
        self.again.insert(path.into());
    }

    /// Has every scan look at this file: a rerun overwrites a trace without changing its folder.
    pub fn keep_polling(&mut self, path: &Path) {
        if self.polled.len() < MAX_POLLED {
            self.polled.insert(path.into());
        }
    }

    pub fn scan(&mut self) -> Vec<Sighting> {
        let (now, cpu_before) = (Instant::now(), clock::thread_cpu_time());
        let thorough = now >= self.thorough_due;
        if thorough {
            self.polled.retain(|path| path.symlink_metadata().is_ok());
        }
        let mut scan = Scan {
            thorough,
            touched: self.wakeup.take_touched(),
            again: std::mem::take(&mut self.again),
            polled: &self.polled,
            skipped_folder: &self.reach.skipped_folder,
            wakeup: &mut self.wakeup,
            sightings: Vec::new(),
        };
        for root in &mut self.roots {
            root.scan(self.reach.depth, &mut scan);
        }
        let cost = clock::thread_cpu_time().saturating_sub(cpu_before);
        self.earliest = now + (cost * EVENT_THRIFT).clamp(MIN_SPACING, MAX_SPACING / 4);
        self.due = now + self.reach.poll_interval;
        if thorough {
            let (least, most) = THOROUGH_SPACING;
            self.thorough_due = now + (cost * 2 * POLLING_THRIFT).clamp(least, most);
        } else if scan.sightings.is_empty() {
            self.due = self.due.max(now + (cost * POLLING_THRIFT).min(MAX_SPACING));
        }
        // The ranks of a job then keep their order.
        scan.sightings.sort_by(|a, b| a.place.path().cmp(b.place.path()));
        scan.sightings
    }

    /// What keeps traces from being found, a sentence each.
    pub fn problems(&self) -> Vec<String> {
        self.roots.iter().filter_map(Root::problem).collect()
    }
}

impl Root {
    fn scan(&mut self, depth: u8, scan: &mut Scan) {
        let is_folder = self.place.path().is_dir();
        if is_folder != self.listing.only.is_none() {
            self.listing.forget(scan.wakeup);
            self.listing = match self.place.path().parent().filter(|_| !is_folder) {
                Some(around) => {
                    Listing::new(SafePath::named(around.into()), 0, Some(self.place.clone()))
                }
                None => Listing::new(self.place.clone(), depth, None),
            };
        }
        if !is_folder {
            self.file.look(self.place.clone(), None, scan);
        }
        self.listing.scan(scan);
    }

    fn problem(&self) -> Option<String> {
        let place = &self.place;
        if self.listing.only.is_some() {
            return place.metadata().err().map(|error| match error.kind() {
                ErrorKind::NotFound => format!("{place} does not exist yet."),
                _ => format!("{place} cannot be read: {error}."),
            });
        }
        if let Some(error) = &self.listing.problem {
            return Some(format!("The folder {place} cannot be read: {error}."));
        }
        let closed = || self.listing.subfolders().filter(|folder| folder.problem.is_some());
        let example = &closed().min_by_key(|folder| folder.place.path())?.place;
        Some(format!(
            "{} of the folders in {place} cannot be read, such as {example}; StarPU makes its \
             folders for their owner alone.",
            closed().count()
        ))
    }
}
