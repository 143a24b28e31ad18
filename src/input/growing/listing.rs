//! What one folder held at the last look, and what has changed in it since.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::wakeup::Wakeup;
use crate::input::tail::is_tail_name;
use crate::os::safe_path::{SafePath, Stamp, age, changed_at};

const MAX_ENTRIES: usize = 100_000;
/// File times are coarse.
const UNSETTLED: Duration = Duration::from_millis(50);
/// A file that changed this recently is looked at in every scan.
const RECENT: Duration = Duration::from_secs(60);

/// A file that is new or has changed.
pub struct Sighting {
    pub place: SafePath,
    pub metadata: Metadata,
    /// It lies beside a named file, and matters only if it is the tail of that trace.
    pub tail_of: Option<SafePath>,
}

impl Sighting {
    pub fn changed_at(&self) -> SystemTime {
        changed_at(&self.metadata)
    }
}

/// What all folders share during one scan.
pub(super) struct Scan<'a> {
    /// Trust no folder's time, and look at every file.
    pub thorough: bool,
    pub touched: HashSet<PathBuf>,
    /// Files to report whether or not they have changed.
    pub again: HashSet<PathBuf>,
    /// Files to look at, however old they are.
    pub polled: &'a HashSet<PathBuf>,
    pub skipped_folder: &'a Path,
    pub wakeup: &'a mut Wakeup,
    pub sightings: Vec<Sighting>,
}

pub(super) struct Listing {
    pub place: SafePath,
    depth: u8,
    /// Only this file matters, and tail files.
    pub only: Option<SafePath>,
    version: Option<Version>,
    watched_inode: Option<u64>,
    pub problem: Option<io::Error>,
    entries: HashMap<OsString, Entry>,
}

/// Differs after a write, and after a change of permissions.
#[derive(Clone, Copy, PartialEq)]
struct Version(Stamp, SystemTime);

impl Version {
    /// `None` for a file so young that it could change again and look the same.
    fn of(metadata: &Metadata) -> Option<Version> {
        let changed = changed_at(metadata);
        let age = changed.elapsed().unwrap_or_else(|ahead| ahead.duration());
        (age > UNSETTLED).then(|| Version(Stamp::of(metadata), changed))
    }
}

struct Entry {
    inode: u64,
    kind: Kind,
}

enum Kind {
    File(Seen),
    Folder(Box<Listing>),
}

#[derive(Default)]
pub(super) struct Seen {
    version: Option<Version>,
    /// Not worth a look in every scan.
    cold: bool,
}

impl Seen {
    pub fn look(&mut self, place: SafePath, tail_of: Option<&SafePath>, scan: &mut Scan) {
        let Ok(metadata) = place.metadata() else { return };
        let version = Version::of(&metadata);
        let changed = version.is_none() || version != self.version;
        *self = Seen { version, cold: age(&metadata) > RECENT };
        if changed || scan.again.contains(place.path()) {
            scan.sightings.push(Sighting { place, metadata, tail_of: tail_of.cloned() });
        }
    }
}

impl Listing {
    pub fn new(place: SafePath, depth: u8, only: Option<SafePath>) -> Listing {
        let entries = HashMap::new();
        Listing { place, depth, only, version: None, watched_inode: None, problem: None, entries }
    }

    pub fn scan(&mut self, scan: &mut Scan) {
        self.problem = self.refresh(scan).err();
        if self.problem.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::NotFound) {
            self.forget(scan.wakeup);
        }
        let flagged = scan.touched.iter().chain(&scan.again).chain(scan.polled);
        for path in flagged.filter(|path| path.parent() == Some(self.place.path())) {
            if let Some(Entry { kind: Kind::File(seen), .. }) =
                path.file_name().and_then(|name| self.entries.get_mut(name))
            {
                seen.cold = false;
            }
        }
        for (name, entry) in &mut self.entries {
            match &mut entry.kind {
                Kind::Folder(listing) => listing.scan(scan),
                Kind::File(seen) if seen.cold && !scan.thorough => {}
                Kind::File(seen) => seen.look(self.place.child(name), self.only.as_ref(), scan),
            }
        }
    }

    fn refresh(&mut self, scan: &mut Scan) -> io::Result<()> {
        let metadata = self.place.metadata()?;
        if !metadata.is_dir() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let version = Version::of(&metadata);
        if version.is_some() && version == self.version && !scan.thorough {
            return Ok(());
        }
        self.version = None;
        let names = std::fs::read_dir(self.place.path())?;
        // A folder that is made again can have the same inode, so renew the watch now and then.
        if self.watched_inode.replace(metadata.ino()) != Some(metadata.ino())
            || (scan.thorough && age(&metadata) < RECENT)
        {
            scan.wakeup.watch(self.place.path());
        }
        let mut earlier = std::mem::take(&mut self.entries);
        for found in names.flatten() {
            let (name, inode) = (found.file_name(), found.ino());
            let is_folder = found.file_type().is_ok_and(|kind| kind.is_dir());
            let is_same = |entry: &Entry| {
                entry.inode == inode && matches!(entry.kind, Kind::Folder(_)) == is_folder
            };
            if self.entries.len() == MAX_ENTRIES {
                break;
            } else if earlier.get(&name).is_some_and(is_same) {
                self.entries.extend(earlier.remove_entry(&name));
            } else if is_folder {
                let place = self.place.child(&name);
                if self.depth > 0 && place.path() != scan.skipped_folder {
                    let listing = Box::new(Listing::new(place, self.depth - 1, None));
                    self.entries.insert(name, Entry { inode, kind: Kind::Folder(listing) });
                }
            } else if self.only.is_none() || is_tail_name(&name) {
                self.entries.insert(name, Entry { inode, kind: Kind::File(Seen::default()) });
            }
        }
        forget_all(earlier, scan.wakeup);
        self.version = version;
        match self.entries.len() {
            MAX_ENTRIES => Err(io::Error::other(format!("it has over {MAX_ENTRIES} entries"))),
            _ => Ok(()),
        }
    }

    pub fn forget(&mut self, wakeup: &mut Wakeup) {
        self.version = None;
        if self.watched_inode.take().is_some() {
            wakeup.unwatch(self.place.path());
        }
        forget_all(std::mem::take(&mut self.entries), wakeup);
    }

    pub fn subfolders(&self) -> impl Iterator<Item = &Listing> {
        self.entries.values().filter_map(|entry| match &entry.kind {
            Kind::Folder(listing) => Some(&**listing),
            Kind::File(_) => None,
        })
    }
}

fn forget_all(entries: HashMap<OsString, Entry>, wakeup: &mut Wakeup) {
    for entry in entries.into_values() {
        if let Kind::Folder(mut listing) = entry.kind {
            listing.forget(wakeup);
        }
    }
}
