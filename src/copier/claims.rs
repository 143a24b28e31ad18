//! Keeps the programs of one job from overwriting each other's traces, if any of them lacks the
//! preloaded library. No trace is ever removed.
//!
//! StarPU gives every program of a user the same file name, and FxT truncates that file at its
//! first flush. From then on it writes through its handle, so the file can be renamed. A process
//! *claims* its path until that flush. In the job's own folder, `settle` does this after each look:
//!
//! - A file at a claimed path is set aside, as `NAME.1`, `NAME.2` and so on.
//! - Where several claim one path, a watcher hides each new file there the moment it appears. Two
//!   processes may still have opened it, so it is shown again only if it is one process's alone.
//!
//! Elsewhere nothing is moved, and a collision is only reported.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use super::session::Session;
use super::trace::candidate_paths;
use super::{LookRequester, trace};
use crate::os::draft::Draft;
use crate::os::timeouts;
use crate::text::printable;

/// The daemon's finder passes over such names.
const HIDDEN_NAME_START: &str = ".fxtail-shared-";

pub struct Claims {
    own_folder: Option<PathBuf>,
    files: Arc<Mutex<Files>>,
    /// The paths outside the own folder whose collision has been reported.
    reported: BTreeSet<PathBuf>,
    /// A process has been seen that does not choose a free name for its trace.
    is_needed: bool,
    _watcher: Option<RecommendedWatcher>,
}

/// What the watcher's thread shares with the copier's.
#[derive(Default)]
struct Files {
    /// The paths that several processes claim.
    contested: BTreeSet<PathBuf>,
    hidden: Vec<HiddenFile>,
    hidden_count: u64,
    /// Finished traces that still have the name which the next program would use.
    exposed: BTreeSet<PathBuf>,
}

struct HiddenFile {
    path: PathBuf,
    claimed: PathBuf,
    since: Instant,
}

impl Claims {
    pub fn new(own_folder: Option<&Path>, copier: LookRequester) -> Claims {
        let files = Arc::<Mutex<Files>>::default();
        // Without a watcher, files are hidden at the next look.
        let watcher = own_folder.and_then(|folder| {
            let watcher = start_watcher(folder, files.clone(), copier);
            watcher
                .inspect_err(|error| tracing::debug!("cannot watch the trace folder: {error}"))
                .ok()
        });
        Claims {
            own_folder: own_folder.map(PathBuf::from),
            files,
            reported: BTreeSet::new(),
            is_needed: false,
            _watcher: watcher,
        }
    }

    pub fn has_exposed_trace(&self) -> bool {
        !self.files.lock().exposed.is_empty()
    }

    /// Returns whether every trace is in its place. With `is_last`, it waits for nobody.
    pub fn settle(&mut self, sessions: &mut [&mut Session], is_last: bool) -> bool {
        self.is_needed |= sessions.iter().any(|session| !session.names_own_trace);
        if !self.is_needed {
            return true;
        }
        let hidden = {
            let mut files = self.files.lock();
            for path in files.contested.clone() {
                files.hide(&path);
            }
            std::mem::take(&mut files.hidden)
        };
        let mut waiting = Vec::new();
        for file in hidden {
            let is_writing =
                |it: &&mut Session| it.claim() == Some(&*file.claimed) && it.is_writing();
            if !sessions.iter().any(is_writing) {
                file.show_if_sound(sessions);
            } else if is_last {
                set_aside(&file.path, &file.claimed, sessions);
            } else {
                waiting.push(file);
            }
        }
        self.update_claims(sessions);
        let mut files = self.files.lock();
        files.hidden.extend(waiting);
        files.hidden.iter().all(|file| file.since.elapsed() > timeouts::STOPPED_FIRST_FLUSH)
    }

    fn update_claims(&mut self, sessions: &mut [&mut Session]) {
        self.clear_claimed_paths(sessions);
        let mut claimants = BTreeMap::<PathBuf, Vec<&mut Session>>::new();
        for session in sessions {
            if let Some(path) = session.claim().filter(|_| !session.is_over()) {
                claimants.entry(path.into()).or_default().push(session);
            }
        }
        let mut contested = BTreeSet::new();
        for (path, claimants) in claimants {
            let is_own = path.parent() == self.own_folder.as_deref();
            if claimants.len() < 2 {
                continue;
            }
            // StarPU's own conversion opens the trace by its name.
            if is_own && !claimants.iter().any(|session| session.converts_own_trace) {
                claimants.into_iter().for_each(|session| session.is_contested = true);
                contested.insert(path);
            } else if self.reported.insert(path.clone()) {
                tracing::warn!(
                    "processes {} and {} both trace to {}, and will overwrite each other; give \
                     each its own STARPU_FXT_SUFFIX",
                    claimants[0].pid,
                    claimants[1].pid,
                    printable(&path.to_string_lossy())
                );
            }
        }
        self.files.lock().contested = contested;
    }

    /// Sets aside each earlier trace that a first flush would overwrite.
    fn clear_claimed_paths(&self, sessions: &[&mut Session]) {
        for session in sessions.iter().filter(|session| !session.is_over()) {
            let Some(path) = session.claim() else { continue };
            if path.parent() != self.own_folder.as_deref()
                || !path.metadata().is_ok_and(|found| found.len() > 0)
                || !session.has_not_begun_to_write()
            {
                continue;
            }
            // When MPI ranks start StarPU again, FxT renames this file, and complains if it is gone.
            let is_alone = sessions.iter().filter(|it| it.claim() == Some(path)).count() == 1;
            if !(session.uses_mpi && is_alone && leave_empty_file(path, sessions).is_ok()) {
                set_aside(path, path, sessions);
            }
            self.files.lock().exposed.remove(path);
        }
    }
}

fn start_watcher(
    folder: &Path,
    files: Arc<Mutex<Files>>,
    copier: LookRequester,
) -> notify::Result<RecommendedWatcher> {
    let take = move |event: notify::Result<notify::Event>| {
        let Ok(notify::Event { kind, paths, .. }) = event else { return };
        for path in paths.into_iter().filter(|path| path.file_name().is_some_and(ends_with_rank)) {
            let mut files = files.lock();
            if kind.is_access() {
                files.exposed.insert(path);
            } else if files.contested.contains(&path) {
                files.hide(&path);
            }
            copier.look(Duration::ZERO);
        }
    };
    // The only access that it asks for is the closing of a file that was written.
    let kinds = EventKindMask::CREATE | EventKindMask::ACCESS_CLOSE;
    let mut watcher = RecommendedWatcher::new(take, Config::default().with_event_kinds(kinds))?;
    watcher.watch(folder, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}

/// As every name does that StarPU gives a trace.
fn ends_with_rank(name: &OsStr) -> bool {
    name.to_string_lossy().rsplit_once('_').is_some_and(|(_, rank)| rank.parse::<u32>().is_ok())
}

impl Files {
    fn hide(&mut self, claimed: &Path) {
        let path = claimed.with_file_name(format!("{HIDDEN_NAME_START}{}", self.hidden_count));
        if fs::rename(claimed, &path).is_ok() {
            self.hidden_count += 1;
            self.hidden.push(HiddenFile { path, claimed: claimed.into(), since: Instant::now() });
        }
    }
}

impl HiddenFile {
    fn show_if_sound(self, sessions: &mut [&mut Session]) {
        let is_sound = trace::open(&self.path).is_some_and(|trace| {
            let mut claimants = sessions.iter().filter(|it| it.claim() == Some(&*self.claimed));
            !claimants.any(|session| session.contradicts(&trace))
        });
        if is_sound {
            set_aside(&self.path, &self.claimed, sessions);
        } else {
            // Their tail files stay, and stand for them.
            let path = printable(&self.path.to_string_lossy()).into_owned();
            tracing::warn!("two processes seem to have written one trace; it is kept as {path}");
        }
    }
}

fn set_aside(file: &Path, claimed: &Path, sessions: &[&mut Session]) {
    if let Some(aside) = free_path(claimed, sessions) {
        let outcome = fs::rename(file, &aside);
        tracing::debug!("setting {} aside as {}: {outcome:?}", claimed.display(), aside.display());
    }
}

/// As `set_aside`, but at no moment is there no file at the path.
fn leave_empty_file(path: &Path, sessions: &[&mut Session]) -> io::Result<()> {
    let empty = Draft::beside(path)?;
    empty.file().set_permissions(path.metadata()?.permissions())?;
    fs::hard_link(path, free_path(path, sessions).ok_or(io::ErrorKind::AlreadyExists)?)?;
    empty.put_at(path).map(drop)
}

fn free_path(claimed: &Path, sessions: &[&mut Session]) -> Option<PathBuf> {
    let is_claimed = |path: &Path| sessions.iter().any(|session| session.claim() == Some(path));
    candidate_paths(claimed).skip(1).find(|it| it.symlink_metadata().is_err() && !is_claimed(it))
}
