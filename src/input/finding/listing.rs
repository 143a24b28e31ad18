//! One look at one folder: what it holds, and what has changed in it since the last look.
//!
//! All the file system calls of finding are here. A look touches no subfolder, since that may be
//! another mount; it only names them, and each gets a `Listing` of its own.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::wakeup::Wakeup;
use crate::input::tail::is_tail_name;
use crate::os::clock;
use crate::os::draft::UNFINISHED;
use crate::os::safe_path::{SafePath, Stamp, changed_at};

const MAX_ENTRIES: usize = 100_000;
/// File times are coarse, so a file this young could change again and look the same.
const UNSETTLED: Duration = Duration::from_millis(50);
/// A file that changed this recently is examined at every look.
const RECENT: Duration = Duration::from_secs(60);
/// The most that a folder's time is taken to lag behind the change that it dates.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// A file that is new or has changed.
pub struct Sighting {
    pub place: SafePath,
    pub metadata: Metadata,
    /// It lies beside this named file, and matters only if it is the tail of that trace.
    pub tail_of: Option<SafePath>,
    /// How long before the watch began it last changed. `None` if it has changed since.
    pub idle_before_watch: Option<Duration>,
    /// For how long it has been seen to stay the same.
    pub unchanged_for: Duration,
}

/// What the next look must do beyond the usual.
#[derive(Default)]
pub(super) struct Orders {
    /// Trust no folder's time, and examine every file.
    pub thorough: bool,
    /// Files to examine, since an event named them.
    pub touched: HashSet<OsString>,
    /// Files to report whether or not they have changed.
    pub again: HashSet<OsString>,
    /// Files to examine at every look from now on.
    pub polled: HashSet<OsString>,
}

/// What one look has found.
#[derive(Default)]
pub(super) struct Findings {
    pub sightings: Vec<Sighting>,
    pub new_folders: Vec<Listing>,
    /// Files and folders.
    pub gone: Vec<PathBuf>,
    /// Something has changed since an earlier look.
    pub is_active: bool,
    pub problem: Option<io::Error>,
    pub cost: Duration,
}

pub(super) struct Listing {
    /// A path that the user gave may turn out to be a file or a folder.
    pub place: SafePath,
    /// How many levels of subfolders are wanted.
    depth: u8,
    /// Set while `place` is no folder. Then the folder around it is listed, for tail files alone.
    named_file: Option<NamedFile>,
    /// When the watch began: on our monotonic clock, and on the clock that dates this folder's files.
    began: Instant,
    began_by_files: Option<SystemTime>,
    /// The device and inode of the folder that was listed.
    identity: Option<(u64, u64)>,
    pub device: u64,
    version: Option<Version>,
    pub watch: Option<PathBuf>,
    wakeup: Option<Arc<Wakeup>>,
    entries: HashMap<OsString, Entry>,
}

/// Differs after a write, and after a change of permissions.
#[derive(Clone, Copy, PartialEq)]
struct Version(Stamp, SystemTime);

impl Version {
    /// `None` while the file is unsettled.
    fn of(metadata: &Metadata) -> Option<Version> {
        let changed = changed_at(metadata);
        let age = changed.elapsed().unwrap_or_else(|ahead| ahead.duration());
        (age > UNSETTLED).then(|| Version(Stamp::of(metadata), changed))
    }
}

struct NamedFile {
    /// Where it really lies, if the user has named a link.
    target: SafePath,
    seen: Seen,
}

struct Entry {
    inode: u64,
    /// `None` for a folder.
    file: Option<Seen>,
}

#[derive(Default)]
struct Seen {
    version: Option<Version>,
    /// Its stamp, and since when it has had that.
    stamp: Option<(Stamp, Instant)>,
    /// For a file that was there at the folder's first look: when the watch began.
    watched_since: Option<SystemTime>,
    idle_before_watch: Option<Duration>,
    is_polled: bool,
}

impl Seen {
    fn is_recent(&self, now: Instant) -> bool {
        let before = self.idle_before_watch.unwrap_or_default();
        self.stamp.is_none_or(|(_, since)| now.saturating_duration_since(since) + before < RECENT)
    }

    /// Gives a sighting if the file has changed, or in any case if `again`.
    fn examine(
        &mut self,
        place: SafePath,
        again: bool,
        now: Instant,
    ) -> io::Result<Option<Sighting>> {
        let metadata = place.metadata()?;
        let stamp = Stamp::of(&metadata);
        let since = match self.stamp {
            Some((earlier, since)) if earlier == stamp => since,
            _ => {
                let began = self.watched_since.take();
                self.idle_before_watch =
                    began.and_then(|began| began.duration_since(changed_at(&metadata)).ok());
                now
            }
        };
        self.stamp = Some((stamp, since));
        let version = Version::of(&metadata);
        let has_changed = version.is_none() || version != self.version;
        self.version = version;
        Ok((has_changed || again).then(|| Sighting {
            place,
            metadata,
            tail_of: None,
            idle_before_watch: self.idle_before_watch,
            unchanged_for: now.saturating_duration_since(since),
        }))
    }
}

impl Listing {
    pub fn new(place: SafePath, depth: u8, began: Instant, wakeup: Option<Arc<Wakeup>>) -> Listing {
        Listing {
            place,
            depth,
            named_file: None,
            began,
            began_by_files: None,
            identity: None,
            device: 0,
            version: None,
            watch: None,
            wakeup,
            entries: HashMap::new(),
        }
    }

    /// For a named file, the folder in which it lies.
    pub fn around(&self) -> Option<&Path> {
        Some(self.named_file.as_ref()?.target.folder())
    }

    pub fn has_subfolders(&self) -> bool {
        self.entries.values().any(|entry| entry.file.is_none())
    }

    pub fn look(&mut self, orders: &Orders, now: Instant) -> Findings {
        let cpu_before = clock::thread_cpu_time();
        let mut findings = Findings::default();
        let folder = self.choose_folder(&mut findings);
        findings.problem = self.list(&folder, orders.thorough, &mut findings).err();
        if findings.problem.as_ref().is_some_and(|error| error.kind() == ErrorKind::NotFound) {
            self.forget(&folder, &mut findings);
        }
        for (name, entry) in &mut self.entries {
            let Some(seen) = &mut entry.file else { continue };
            seen.is_polled |= orders.polled.contains(name);
            let again = orders.again.contains(name);
            let is_flagged = orders.thorough || again || orders.touched.contains(name);
            if (is_flagged || seen.is_polled || seen.is_recent(now))
                && let Ok(Some(mut sighting)) = seen.examine(folder.child(name), again, now)
            {
                sighting.tail_of = self.named_file.as_ref().map(|named| named.target.clone());
                findings.sightings.push(sighting);
            }
        }
        if let Some(NamedFile { seen, .. }) = &mut self.named_file {
            let again = orders.again.contains(self.place.name());
            findings.problem = match seen.examine(self.place.clone(), again, now) {
                Ok(sighting) => {
                    findings.sightings.extend(sighting);
                    None
                }
                Err(error) => Some(error),
            };
        }
        // The ranks of a job then keep their order.
        findings.sightings.sort_by(|a, b| a.place.path().cmp(b.place.path()));
        findings.is_active |= findings.sightings.iter().any(|it| it.idle_before_watch.is_none());
        findings.cost = clock::thread_cpu_time().saturating_sub(cpu_before);
        findings
    }

    /// The place itself, or else the folder around it.
    fn choose_folder(&mut self, findings: &mut Findings) -> SafePath {
        let is_file = self.place.is_named() && !self.place.path().is_dir();
        let target = is_file.then(|| self.place.link_target().unwrap_or(self.place.clone()));
        if target.as_ref().map(SafePath::path)
            != self.named_file.as_ref().map(|it| it.target.path())
        {
            self.forget(&self.folder(), findings);
            let seen = Seen { watched_since: Some(self.began_by_our_clock()), ..Seen::default() };
            self.named_file = target.map(|target| NamedFile { target, seen });
        }
        self.folder()
    }

    fn folder(&self) -> SafePath {
        self.around().map_or_else(|| self.place.clone(), |around| SafePath::named(around.into()))
    }

    fn began_by_our_clock(&self) -> SystemTime {
        SystemTime::now() - self.began.elapsed()
    }

    fn list(
        &mut self,
        folder: &SafePath,
        thorough: bool,
        findings: &mut Findings,
    ) -> io::Result<()> {
        let metadata = folder.metadata()?;
        if !metadata.is_dir() {
            return Err(ErrorKind::NotFound.into());
        }
        self.device = metadata.dev();
        let version = Version::of(&metadata);
        if version.is_some() && version == self.version && !thorough {
            return Ok(());
        }
        self.version = None;
        // A folder that is made again can have the same inode, so every listing renews the watch.
        if let Some(wakeup) = &self.wakeup {
            wakeup.watch(folder.path());
            self.watch = Some(folder.path().into());
        }
        let names = std::fs::read_dir(folder.path())?;
        let identity = Some((metadata.dev(), metadata.ino()));
        let is_first = self.identity != identity;
        if is_first {
            self.forget(folder, findings);
            self.identity = identity;
        }
        // A file server has its own clock, and a change that we have just noticed shows its time.
        let began = match is_first {
            true => self.began_by_files.take().unwrap_or_else(|| self.began_by_our_clock()),
            false => changed_at(&metadata) - self.began.elapsed() - CLOCK_SLACK,
        };
        let mut earlier = std::mem::take(&mut self.entries);
        for found in names.flatten() {
            if self.entries.len() == MAX_ENTRIES {
                break;
            }
            let name = found.file_name();
            let is_folder = found.file_type().is_ok_and(|kind| kind.is_dir());
            let is_same =
                |entry: &Entry| entry.inode == found.ino() && entry.file.is_none() == is_folder;
            if earlier.get(&name).is_some_and(is_same) {
                self.entries.extend(earlier.remove_entry(&name));
            } else if self.wants(&name, is_folder) {
                if is_folder {
                    findings.new_folders.push(self.subfolder(&name, began));
                }
                let seen = Seen { watched_since: is_first.then_some(began), ..Seen::default() };
                let file = (!is_folder).then_some(seen);
                self.entries.insert(name, Entry { inode: found.ino(), file });
                findings.is_active |= !is_first;
            }
        }
        findings.gone.extend(earlier.keys().map(|name| folder.path().join(name)));
        self.version = version;
        match self.entries.len() {
            MAX_ENTRIES => Err(io::Error::other(format!("it has over {MAX_ENTRIES} entries"))),
            _ => Ok(()),
        }
    }

    fn wants(&self, name: &OsStr, is_folder: bool) -> bool {
        match (self.named_file.is_some(), is_folder) {
            (true, true) => false,
            (true, false) => is_tail_name(name),
            (false, true) => self.depth > 0,
            // fxtail's own drafts, and traces that `run` holds aside for a moment.
            (false, false) => !name.as_encoded_bytes().starts_with(UNFINISHED.as_bytes()),
        }
    }

    fn subfolder(&self, name: &OsStr, began_by_files: SystemTime) -> Listing {
        Listing {
            began_by_files: Some(began_by_files),
            device: self.device,
            ..Listing::new(self.place.child(name), self.depth - 1, self.began, self.wakeup.clone())
        }
    }

    fn forget(&mut self, folder: &SafePath, findings: &mut Findings) {
        self.version = None;
        self.identity = None;
        findings.gone.extend(self.entries.drain().map(|(name, _)| folder.path().join(name)));
    }
}
