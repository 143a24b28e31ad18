//! `output.max_total`: what all outputs of a daemon take, and the most that they may.
//!
//! Whoever writes an output asks first and counts it afterwards. A service also calls `measure`
//! now and then, which finds what earlier daemons have left and what has been removed.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::disk::default_cap;
use crate::daemon::config::OutputSettings;
use crate::export::OutputKind;
use crate::store::folder::MANIFEST_NAME;

/// Files that can be made again leave one part in this many of the total to the results.
const PARTS_FOR_RESULTS: u64 = 10;
/// With less room than this, a Paje file would be little more than its header.
const SMALLEST_FILE_BYTES: u64 = 64 << 10;
/// A run's folder has `converted/otf2/traces/`, and nothing deeper.
const MAX_DEPTH: usize = 4;

pub struct Total {
    dir: PathBuf,
    configured: Option<u64>,
    /// The default leaves room for a run that takes all of a configured `output.max_size`.
    least_default: u64,
    state: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    taken: u64,
    /// `None` until the disk has been asked.
    cap: Option<u64>,
    is_measured: bool,
    /// All bytes that have been counted so far. It never falls.
    added: u64,
}

impl Total {
    /// A `run` counts only its own writes, because its folder may hold a user's earlier jobs.
    pub fn new(settings: &OutputSettings, counts_whole_folder: bool) -> Total {
        let files = 1 + u64::from(settings.paje) + u64::from(settings.perfetto);
        Total {
            dir: settings.dir(),
            configured: settings.max_total.map(|size| size.0),
            least_default: settings.max_size.map_or(0, |size| size.0.saturating_mul(files)),
            state: Mutex::new(Usage { is_measured: !counts_whole_folder, ..Usage::default() }),
        }
    }

    /// The bytes that are taken, and the cap.
    pub fn figures(&self) -> Option<(u64, u64)> {
        let usage = self.state.lock();
        Some((usage.taken, usage.cap?))
    }

    /// To be called before a run's first write. It uses the disk.
    pub fn prepare(&self) {
        let is_measured = self.state.lock().is_measured;
        if is_measured { self.update_cap() } else { self.measure() }
    }

    /// Adds up the runs' folders.
    pub fn measure(&self) {
        let added_before = self.state.lock().added;
        let entries = self.dir.read_dir().into_iter().flatten().flatten();
        let folders = entries.map(|entry| entry.path()).filter(|path| holds_outputs(path));
        let found = folders.map(|folder| bytes_in(&folder)).fold(0, u64::saturating_add);
        let mut usage = self.state.lock();
        // What was written meanwhile may count twice until the next time, but is never missed.
        usage.taken = found.saturating_add(usage.added - added_before);
        usage.is_measured = true;
        drop(usage);
        self.update_cap();
    }

    /// The default never falls: a disk that others fill makes writing wait at `min_free`.
    fn update_cap(&self) {
        let taken = self.state.lock().taken;
        let by_default = || default_cap(&self.dir, taken).max(self.least_default);
        let cap = self.configured.unwrap_or_else(by_default);
        let mut usage = self.state.lock();
        usage.cap = usage.cap.max(Some(cap));
    }

    /// How many more bytes may go to Paje files, checkpoints and conversions.
    pub fn room(&self) -> u64 {
        let usage = self.state.lock();
        usage
            .cap
            .map_or(u64::MAX, |cap| (cap - cap / PARTS_FOR_RESULTS).saturating_sub(usage.taken))
    }

    /// How long a growing file of this length may become.
    pub fn cap_for(&self, length: u64) -> u64 {
        match self.room() {
            ..SMALLEST_FILE_BYTES if length == 0 => 0,
            room => room.saturating_add(length),
        }
    }

    /// Some outputs that took `before` bytes take `after` now.
    pub fn count(&self, before: u64, after: u64) {
        let mut usage = self.state.lock();
        usage.taken = usage.taken.saturating_add(after).saturating_sub(before);
        usage.added += after.saturating_sub(before);
    }
}

/// The output folder may hold a user's other things too.
fn holds_outputs(folder: &Path) -> bool {
    let names = [MANIFEST_NAME, OutputKind::Paje.file_name()];
    !folder.is_symlink() && names.iter().any(|name| folder.join(name).exists())
}

/// The lengths of all files in a folder and below it.
pub fn bytes_in(folder: &Path) -> u64 {
    bytes_down_to(folder, MAX_DEPTH)
}

fn bytes_down_to(folder: &Path, depth: usize) -> u64 {
    let mut bytes = 0u64;
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        bytes = bytes.saturating_add(match entry.metadata() {
            Ok(found) if found.is_file() => found.len(),
            Ok(found) if found.is_dir() && depth > 0 => bytes_down_to(&entry.path(), depth - 1),
            _ => 0,
        });
    }
    bytes
}
