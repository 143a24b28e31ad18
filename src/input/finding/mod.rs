//! Reports the files that appear or change under the watched paths.
//!
//! The `Finder` only keeps the schedule, and makes no call that a file system could stall.
//! `take_due` hands out a `FolderLook` for each folder whose time has come. The caller runs each on
//! some thread, and gives it back to `complete`. A folder that never comes back delays no other.

mod listing;
mod schedule;
mod wakeup;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::os::safe_path::SafePath;
pub use listing::Sighting;
use listing::{Findings, Listing, Orders};
use schedule::FolderClass;
pub use schedule::LONGEST_WAIT;
use wakeup::Wakeup;

/// How far and how often to look.
pub struct Reach {
    pub depth: u8,
    pub poll_interval: Duration,
    /// Our own output.
    pub skipped_folder: PathBuf,
}

pub struct Finder {
    reach: Reach,
    began: Instant,
    wakeup: Option<Arc<Wakeup>>,
    /// The paths that the user gave.
    roots: Vec<PathBuf>,
    /// Sorted by path, so a folder is followed by all that lies in it.
    folders: BTreeMap<PathBuf, Folder>,
    /// By the watched folder. The named files in one folder share its watch.
    watches: BTreeMap<PathBuf, HashSet<PathBuf>>,
    class_sizes: [usize; FolderClass::COUNT],
    serials: u64,
    due: Instant,
}

/// A watched folder, or a named file.
struct Folder {
    /// Tells it from an earlier folder of the same path.
    serial: u64,
    /// `None` while it is away for a look.
    listing: Option<Box<Listing>>,
    orders: Orders,
    class: FolderClass,
    /// For a named file, the folder in which its tail file would lie.
    around: Option<PathBuf>,
    watch: Option<PathBuf>,
    problem: Option<io::Error>,
    active_at: Option<Instant>,
    /// It is looked at when it is due, but never before the earliest time.
    due: Option<Instant>,
    earliest: Instant,
    thorough_due: Instant,
}

/// One look at one folder, on its way to a thread and back.
pub struct FolderLook {
    serial: u64,
    listing: Box<Listing>,
    orders: Orders,
    findings: Findings,
}

/// What a look has shown.
#[derive(Default)]
pub struct Changes {
    pub sightings: Vec<Sighting>,
    /// Files and folders that are no longer there.
    pub gone: Vec<PathBuf>,
}

impl FolderLook {
    pub fn path(&self) -> &Path {
        self.listing.place.path()
    }

    /// The device on which the folder was last seen.
    pub fn device(&self) -> u64 {
        self.listing.device
    }

    /// This may wait on the file system for any length of time.
    pub fn run(&mut self, now: Instant) {
        self.findings = self.listing.look(&self.orders, now);
    }
}

impl Finder {
    /// `wake` is called, from another thread, when `take_events` has something to take.
    pub fn new(
        reach: Reach,
        now: Instant,
        wake: Option<impl Fn() + Send + Sync + 'static>,
    ) -> Finder {
        let warn = |error: &notify::Error| {
            tracing::warn!("no file system events, so only polling: {error}");
        };
        Finder {
            reach,
            began: now,
            wakeup: wake.and_then(|wake| Wakeup::start(wake).inspect_err(warn).ok()),
            roots: Vec::new(),
            folders: BTreeMap::new(),
            watches: BTreeMap::new(),
            class_sizes: Default::default(),
            serials: 0,
            due: now,
        }
    }

    pub fn add(&mut self, path: &Path, now: Instant) {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let path: PathBuf = path.components().collect();
        if !self.roots.contains(&path) {
            self.remove_below(&path);
            self.remove(&path);
            self.roots.push(path.clone());
            let place = SafePath::named(path);
            let listing = Listing::new(place, self.reach.depth, self.began, self.wakeup.clone());
            self.insert(listing, FolderClass::Named, None, now);
        }
    }

    fn insert(
        &mut self,
        listing: Listing,
        class: FolderClass,
        active_at: Option<Instant>,
        now: Instant,
    ) {
        self.serials += 1;
        self.class_sizes[class as usize] += 1;
        self.due = self.due.min(now);
        let path = listing.place.path().to_owned();
        let folder = Folder {
            serial: self.serials,
            listing: Some(Box::new(listing)),
            orders: Orders::default(),
            class,
            around: None,
            watch: None,
            problem: None,
            active_at,
            due: Some(now),
            earliest: now,
            thorough_due: now,
        };
        self.folders.insert(path, folder);
    }

    fn remove(&mut self, path: &Path) {
        if let Some(folder) = self.folders.remove(path) {
            self.class_sizes[folder.class as usize] -= 1;
            self.move_watch(path, folder.watch, None);
        }
    }

    /// Removes the folder and all below it, but for what the user has named.
    fn remove_below(&mut self, top: &Path) {
        let below = self.folders.range(top.to_owned()..).map(|(path, _)| path);
        let is_named_below = |path: &Path| {
            self.roots.iter().any(|root| root.starts_with(top) && path.starts_with(root))
        };
        let below = below.take_while(|path| path.starts_with(top));
        let paths: Vec<_> = below.filter(|path| !is_named_below(path)).cloned().collect();
        paths.iter().for_each(|path| self.remove(path));
    }

    fn move_watch(&mut self, path: &Path, from: Option<PathBuf>, to: Option<PathBuf>) {
        if from == to {
            return;
        }
        if let Some(watch) = to {
            self.watches.entry(watch).or_default().insert(path.into());
        }
        let Some(watch) = from else { return };
        let paths = self.watches.entry(watch.clone()).or_default();
        paths.remove(path);
        if paths.is_empty() {
            self.watches.remove(&watch);
            if let Some(wakeup) = &self.wakeup {
                wakeup.unwatch(&watch);
            }
        }
    }

    /// When `take_due` may next have something.
    pub fn due(&self) -> Instant {
        self.due
    }

    /// Whether the user has given this very path.
    pub fn is_named(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| root == path)
    }

    pub fn take_due(&mut self, now: Instant) -> Vec<FolderLook> {
        let mut looks = Vec::new();
        if now < self.due {
            return looks;
        }
        self.due = now + Duration::from_secs(3600);
        for folder in self.folders.values_mut().filter(|folder| folder.listing.is_some()) {
            let Some(due) = folder.due.map(|due| due.max(folder.earliest)) else { continue };
            if due > now {
                self.due = self.due.min(due);
            } else if let Some(listing) = folder.listing.take() {
                let mut orders = std::mem::take(&mut folder.orders);
                orders.thorough |= now >= folder.thorough_due;
                folder.due = None;
                let findings = Findings::default();
                looks.push(FolderLook { serial: folder.serial, listing, orders, findings });
            }
        }
        looks
    }

    pub fn complete(&mut self, look: FolderLook, now: Instant) -> Changes {
        let FolderLook { serial, listing, orders, findings } = look;
        let path = listing.place.path().to_owned();
        let Some(folder) = self.folders.get_mut(&path).filter(|folder| folder.serial == serial)
        else {
            return Changes::default();
        };
        if findings.is_active {
            folder.active_at = Some(now);
        }
        self.class_sizes[folder.class as usize] -= 1;
        folder.class = folder.class_at(now, &listing);
        self.class_sizes[folder.class as usize] += 1;
        // A look that found something, or did more than usual, is no measure of an idle one.
        let is_usual = !orders.thorough && findings.sightings.is_empty();
        let cost = if is_usual { findings.cost } else { Duration::ZERO };
        let folders = self.class_sizes[folder.class as usize];
        let wait = folder.class.wait(folders, cost, self.reach.poll_interval);
        let due = folder.due.map_or(now + wait, |hurried| hurried.min(now + wait));
        folder.due = Some(due);
        if !folder.orders.thorough {
            folder.earliest = now + schedule::wait_after_event(findings.cost);
        }
        if orders.thorough {
            folder.thorough_due = now + schedule::thorough_wait(findings.cost, wait);
        }
        self.due = self.due.min(due.max(folder.earliest));
        folder.problem = findings.problem;
        folder.around = listing.around().map(Into::into);
        let watch = listing.watch.clone();
        let earlier_watch = std::mem::replace(&mut folder.watch, watch.clone());
        folder.listing = Some(listing);
        self.move_watch(&path, earlier_watch, watch);

        findings.gone.iter().for_each(|gone| self.remove_below(gone));
        for listing in findings.new_folders {
            let path = listing.place.path();
            if path != self.reach.skipped_folder && !self.folders.contains_key(path) {
                // Until its first look it counts as a leaf, since most folders are.
                self.insert(listing, FolderClass::Leaf, findings.is_active.then_some(now), now);
            }
        }
        Changes { sightings: findings.sightings, gone: findings.gone }
    }

    /// Brings forward the looks at the folders in which the kernel has seen something happen.
    pub fn take_events(&mut self, now: Instant) {
        let Some(events) = self.wakeup.as_ref().map(|wakeup| wakeup.take_events()) else { return };
        if events.some_are_lost {
            self.folders.values_mut().for_each(|folder| folder.hurry(now));
        }
        for touched in events.touched {
            let in_its_folder = touched.parent().zip(touched.file_name());
            for (watch, name) in in_its_folder.into_iter().chain([(&*touched, "".as_ref())]) {
                for path in self.watches.get(watch).into_iter().flatten() {
                    if let Some(folder) = self.folders.get_mut(path) {
                        folder.orders.touched.insert(name.into());
                        folder.hurry(now);
                    }
                }
            }
        }
        self.due = self.due.min(now);
    }

    /// Has every folder looked at thoroughly, at once.
    pub fn look_at_everything(&mut self, now: Instant) {
        for folder in self.folders.values_mut() {
            folder.orders.thorough = true;
            folder.earliest = now;
            folder.hurry(now);
        }
        self.due = now;
    }

    /// Has the file's folder looked at by this time.
    pub fn look_by(&mut self, file: &Path, time: Instant) {
        self.order(file, |folder, _| folder.hurry(time));
        self.due = self.due.min(time);
    }

    /// Has the next look report this file, even if it has not changed. That look comes by `time`.
    pub fn report_again(&mut self, file: &Path, time: Instant) {
        self.order(file, |folder, name| _ = folder.orders.again.insert(name));
        self.look_by(file, time);
    }

    /// Has every look examine this file: a rerun overwrites a trace without changing its folder.
    pub fn keep_polling(&mut self, file: &Path) {
        self.order(file, |folder, name| _ = folder.orders.polled.insert(name));
    }

    /// A file is seen by its folder, and by each named file in that folder.
    fn order(&mut self, file: &Path, mut give: impl FnMut(&mut Folder, OsString)) {
        let (Some(around), Some(name)) = (file.parent(), file.file_name()) else { return };
        if let Some(folder) = self.folders.get_mut(around) {
            give(folder, name.into());
        }
        for root in &self.roots {
            if let Some(folder) = self.folders.get_mut(root)
                && folder.around.as_ref().is_some_and(|ours| ours == around || root == file)
            {
                give(folder, name.into());
            }
        }
    }

    /// What keeps traces from being found, a sentence each.
    pub fn problems(&self) -> Vec<String> {
        self.roots.iter().filter_map(|root| self.problem_of(root)).collect()
    }

    fn problem_of(&self, root: &Path) -> Option<String> {
        let folder = self.folders.get(root)?;
        let shown = |path: &Path| SafePath::named(path.into());
        let place = shown(root);
        if let Some(error) = &folder.problem {
            return Some(match error.kind() {
                ErrorKind::NotFound => format!("{place} does not exist yet."),
                _ if folder.around.is_some() => format!("{place} cannot be read: {error}."),
                _ => format!("The folder {place} cannot be read: {error}."),
            });
        }
        let below = self.folders.range(root.to_owned()..);
        let mut closed = below
            .take_while(|(path, _)| path.starts_with(root))
            .filter(|(path, folder)| folder.problem.is_some() && path.parent() == Some(root));
        let example = shown(closed.next()?.0);
        Some(format!(
            "{} of the folders in {place} cannot be read, such as {example}; StarPU makes its \
             folders for their owner alone.",
            1 + closed.count()
        ))
    }
}

impl Folder {
    fn hurry(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    fn class_at(&self, now: Instant, listing: &Listing) -> FolderClass {
        if self.class == FolderClass::Named {
            FolderClass::Named
        } else if self.active_at.is_some_and(|time| now < time + schedule::ACTIVE_FOR) {
            FolderClass::Active
        } else if listing.has_subfolders() {
            FolderClass::Branch
        } else {
            FolderClass::Leaf
        }
    }
}
