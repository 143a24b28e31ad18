//! The results in the output folder, which the service lists after their runs have left the board.
//!
//! `refresh` reads the disk, so it is a chore of the pool. Only figures are kept in memory; a
//! timeline is read again when a viewer asks for it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use crate::api::board::Run;
use crate::os::safe_path::Stamp;
use crate::os::users::own_uid;
use crate::store::folder::SUMMARY_NAME;
use crate::store::result::{RunResult, leave_timeline_in};
use crate::text::printable;

/// Every new viewer is sent all of them, so their files may take no more than this together.
/// Those that links name may take as much again.
const MAX_BYTES: u64 = 16 << 20;
/// Another process may save a result, so one refresh in this many does not trust the folder's time.
const THOROUGH_EVERY: u32 = 60;
const MOST_UNREADABLE: usize = 20;

#[derive(Default)]
pub struct PastRuns {
    /// By the name of the run's folder.
    folders: HashMap<OsString, Folder>,
    /// The output folder as it was at the last listing, and what that gave.
    stamp: Option<Stamp>,
    runs: Vec<Arc<Run>>,
    refreshes: u32,
    wanted: Vec<String>,
}

#[derive(Default)]
struct Folder {
    /// When its result was saved, and its size. `None` if it has none that is ours.
    saved: Option<(SystemTime, u64)>,
    /// The error is a sentence.
    run: Option<Result<Arc<Run>, String>>,
    /// The id of its job, once a link has asked for a job.
    job: Option<String>,
}

impl Folder {
    fn is_among(&mut self, wanted: &[String], path: &Path) -> bool {
        let job = || RunResult::load_figures(path).map(|result| result.run.job).unwrap_or_default();
        wanted.iter().any(|id| path.ends_with(id))
            || (!wanted.is_empty() && wanted.contains(self.job.get_or_insert_with(job)))
    }

    fn is_too_old(&self) -> bool {
        self.saved.is_some() && self.run.is_none()
    }
}

impl PastRuns {
    /// A sentence for each of those that should be listed, and cannot be read.
    pub fn unreadable(&self) -> Vec<String> {
        let errors = self.folders.values().filter_map(|folder| folder.run.clone()?.err());
        let mut errors: Vec<_> = errors.collect();
        errors.sort();
        errors.truncate(MOST_UNREADABLE);
        errors
    }

    /// Returns the `most` results that were saved last and those that are `wanted`, oldest first, but for those of the runs
    /// that are `followed`. There may be very many folders, so one whose result is too old to be
    /// shown is examined again only if its run has `ended` anew.
    pub fn refresh(
        &mut self,
        output_dir: &Path,
        most: usize,
        followed: &HashSet<String>,
        ended: &HashSet<String>,
        wanted: Vec<String>,
    ) -> Vec<Arc<Run>> {
        let stamp = output_dir.metadata().ok().map(|folder| Stamp::of(&folder));
        let is_thorough = self.refreshes.is_multiple_of(THOROUGH_EVERY);
        self.refreshes = self.refreshes.wrapping_add(1);
        if stamp == self.stamp && ended.is_empty() && wanted == self.wanted && !is_thorough {
            return self.runs.clone();
        }
        (self.stamp, self.wanted) = (stamp, wanted);
        let mut earlier = std::mem::take(&mut self.folders);
        for entry in std::fs::read_dir(output_dir).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let id = name.to_string_lossy();
            if followed.contains(&*id) || !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            let folder = match earlier.remove(&name) {
                Some(folder) if folder.is_too_old() && !ended.contains(&*id) => folder,
                known => {
                    let saved = saved(&entry.path());
                    known
                        .filter(|it| it.saved == saved)
                        .unwrap_or(Folder { saved, ..Folder::default() })
                }
            };
            self.folders.insert(name, folder);
        }

        let mut folders: Vec<_> = self.folders.iter_mut().collect();
        folders.sort_by_key(|(name, folder)| std::cmp::Reverse((folder.saved, *name)));
        let mut bytes = 0;
        let mut runs = Vec::new();
        for (name, folder) in folders {
            let Some((_, size)) = folder.saved else { continue };
            let is_recent = runs.len() < most && bytes + size <= MAX_BYTES;
            if is_recent
                || (bytes + size <= 2 * MAX_BYTES
                    && folder.is_among(&self.wanted, &output_dir.join(name)))
            {
                bytes += size;
                runs.extend(folder.run.get_or_insert_with(|| load(output_dir, name)).clone());
            } else {
                folder.run = None;
            }
        }
        runs.reverse();
        self.runs.clone_from(&runs);
        runs
    }
}

/// Others may be able to write in the output folder, and a result says whose job it is.
fn saved(folder: &Path) -> Option<(SystemTime, u64)> {
    let file = folder.join(SUMMARY_NAME).symlink_metadata().ok()?;
    let is_ours = file.is_file() && file.uid() == own_uid();
    is_ours.then_some((file.modified().ok()?, file.len()))
}

fn load(output_dir: &Path, name: &OsString) -> Result<Arc<Run>, String> {
    let folder = output_dir.join(name);
    let result = RunResult::load(&folder).map_err(|error| format!("{error:#}"));
    let mut run = result
        .inspect_err(|error| tracing::warn!("not listed: {}", printable(error)))?
        .left_behind()
        .run;
    run.id = name.to_string_lossy().into();
    run.is_past = true;
    leave_timeline_in(folder, &mut run);
    Ok(Arc::new(run))
}
