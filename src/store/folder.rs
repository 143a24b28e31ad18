//! A run's folder, and the manifest that says whose it is and how far it has come.
//!
//! `RunFolder::claim` finds or makes the folder, and holds it until the run's outputs are done.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::segments;
use crate::export::OutputKind;
use crate::input::checkpoint;
use crate::input::reader::{Extent, RunReader};
use crate::input::run_key::RunKey;
use crate::os::audience::Audience;
use crate::os::draft::{Draft, SOLE_DRAFT_NAME};
use crate::os::safe_path::SafePath;
use crate::os::users::own_uid;

/// The files that can grow with a run.
pub const GROWING_KINDS: [OutputKind; 2] = [OutputKind::Paje, OutputKind::Perfetto];
pub const CONVERTED_NAME: &str = "converted";
/// The folders of a conversion that is under way: what it reads, and what it has written so far.
pub const CONVERSION_INPUTS_NAME: &str = "converted.inputs";
pub const CONVERSION_DRAFT_NAME: &str = "converted.part";
pub const MANIFEST_NAME: &str = "run.json";
/// The draft that fxtail 0.1.0 could leave.
const MANIFEST_DRAFT_NAME: &str = ".run.json.new";
const MANIFEST_VERSION: u32 = 1;
const MAX_MANIFEST_BYTES: u64 = 64 << 10;
/// Folders of one run: by other versions, with other options, or for copies of its trace.
const MAX_VARIANTS: usize = 10_000;
/// Some thousand years from now; later dates cannot be written.
const LAST_DATE: u64 = 1 << 35;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// The first release that wrote such a Paje file, and the options that shape it.
    made_by: String,
    #[serde(flatten)]
    pub key: RunKey,
    owner: u32,
    /// The path of the trace when it was last seen.
    pub trace: String,
    inode: Option<u64>,
    pub ended: Option<Completion>,
}

/// Everything that the run left has been written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub input: Extent,
    pub paje_bytes: u64,
    /// If not, the end was only presumed, and more may come.
    pub clean: bool,
    pub capped: bool,
    pub awaits_conversion: bool,
}

/// It is locked while it is open, against other daemons and against retention.
pub struct RunFolder {
    pub path: PathBuf,
    pub handle: File,
    pub manifest: Manifest,
}

impl Manifest {
    pub fn new(reader: &RunReader, made_by: &str) -> Manifest {
        Manifest {
            version: MANIFEST_VERSION,
            made_by: made_by.into(),
            key: reader.key.clone(),
            owner: reader.owner,
            trace: reader.place.path().to_string_lossy().into(),
            inode: reader.extent().trace.map(|stamp| stamp.inode),
            ended: None,
        }
    }

    /// `Ok(None)` if the folder has none.
    pub fn read(folder: &Path) -> io::Result<Option<Manifest>> {
        let file = match SafePath::named(folder.into()).child(MANIFEST_NAME.as_ref()).open() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let manifest: Manifest =
            serde_json::from_reader(io::BufReader::new(file.take(MAX_MANIFEST_BYTES)))?;
        match manifest.version {
            MANIFEST_VERSION => Ok(Some(manifest)),
            other => Err(io::Error::other(format!("its {MANIFEST_NAME} has version {other}"))),
        }
    }

    /// Whether `wanted` may go on with this folder.
    fn suits(&self, wanted: &Manifest) -> bool {
        let is_of_another_copy = self.inode.is_some_and(|inode| {
            wanted.inode.is_some_and(|ours| ours != inode)
                && Path::new(&self.trace).metadata().is_ok_and(|found| found.ino() == inode)
        });
        (&self.made_by, &self.key, self.owner) == (&wanted.made_by, &wanted.key, wanted.owner)
            && !is_of_another_copy
    }
}

/// The name of a run's folder, without the number of a variant. Names sort by the time of the
/// start, which is in Unix seconds.
fn plain_name(key: &RunKey, start: u64) -> String {
    let RunKey { host, pid, first_time } = key;
    let plain = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
    let host: String = host.chars().take_while(|&c| c != '.').filter(plain).take(40).collect();
    let start = SystemTime::UNIX_EPOCH + Duration::from_secs(start.min(LAST_DATE));
    let date = humantime::format_rfc3339_seconds(start).to_string().replace(['-', ':'], "");
    format!("{date}-{host}-{pid}-{first_time:x}")
}

/// The names that a run's folder can have, by preference.
pub fn names_for(key: &RunKey, start: u64) -> impl Iterator<Item = String> + use<> {
    let name = plain_name(key, start);
    (1..=MAX_VARIANTS).map(move |n| if n == 1 { name.clone() } else { format!("{name}.{n}") })
}

/// The folders that have been made for this run, by preference. Any of its variants may have been
/// removed. A tail file's start can be a little off the header's, and either may have named them.
fn existing(dir: &Path, key: &RunKey, start: u64) -> Vec<PathBuf> {
    let names = [0, -1, 1, -2, 2].map(|shift| plain_name(key, start.saturating_add_signed(shift)));
    let preference = |name: &str| {
        let (plain, variant) = name.split_once('.').unwrap_or((name, "1"));
        Some((names.iter().position(|name| name == plain)?, variant.parse::<usize>().ok()?))
    };
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter_map(|entry| Some((preference(entry.file_name().to_str()?)?, entry.path())))
        .collect();
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

/// Whether a daemon began this run's output and did not get to its end.
pub fn is_unfinished(dir: &Path, reader: &RunReader, converts: bool) -> bool {
    let folders = existing(dir, &reader.key, reader.header.start_time);
    let manifests = folders.iter().filter_map(|path| Manifest::read(path).ok().flatten());
    let is_open =
        |ended: Completion| (converts && ended.awaits_conversion) || !ended.covers(reader.extent());
    let latest = manifests.rev().find(|manifest| manifest.key == reader.key);
    latest.is_some_and(|manifest| manifest.ended.is_none_or(is_open))
}

impl Completion {
    /// A tail file that has been removed since takes nothing away.
    pub fn covers(&self, input: Extent) -> bool {
        self.input.trace == input.trace && self.input.copied_until >= input.copied_until
    }
}

impl RunFolder {
    /// Takes over the folder that an earlier daemon made for this run, or makes one. `start` is the
    /// run's, in Unix seconds.
    pub fn claim(dir: &Path, start: u64, wanted: Manifest) -> io::Result<RunFolder> {
        std::fs::create_dir_all(dir)?;
        for path in existing(dir, &wanted.key, start) {
            let Ok(handle) = lock(&path) else { continue };
            let earlier = match Manifest::read(&path) {
                Ok(Some(earlier)) if earlier.suits(&wanted) => earlier,
                Ok(None) if is_unused(&path) => wanted.clone(),
                Ok(_) => continue,
                Err(error) => {
                    tracing::warn!("{}: left as it is: {error}", path.display());
                    continue;
                }
            };
            let manifest = Manifest { ended: earlier.ended, ..wanted };
            return RunFolder { path, handle, manifest }.saved();
        }
        for path in names_for(&wanted.key, start).map(|name| dir.join(name)) {
            match DirBuilder::new().mode(0o700).create(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                outcome => outcome?,
            }
            return RunFolder { handle: lock(&path)?, path, manifest: wanted }.saved();
        }
        Err(io::Error::other("too many folders for one run"))
    }

    /// Opens a folder that fxtail made, unless it is in use.
    pub fn open(path: PathBuf) -> Option<RunFolder> {
        let handle = lock(&path).ok()?;
        Some(RunFolder { manifest: Manifest::read(&path).ok()??, path, handle })
    }

    pub fn is_removed(&self) -> bool {
        let ours = self.handle.metadata().ok().filter(|ours| ours.nlink() > 0);
        let found = self.path.symlink_metadata().ok();
        ours.zip(found).is_none_or(|(ours, found)| ours.ino() != found.ino())
    }

    fn saved(self) -> io::Result<RunFolder> {
        if Manifest::read(&self.path).ok().flatten().as_ref() != Some(&self.manifest) {
            self.save(Audience::private(self.manifest.owner))?;
        }
        Ok(self)
    }

    pub fn save(&self, audience: Audience) -> io::Result<()> {
        let text = serde_json::to_vec_pretty(&self.manifest)?;
        write_whole(&self.path.join(MANIFEST_NAME), audience, |mut file| file.write_all(&text))
    }

    /// Removes what fxtail has put here, and the folder if nothing else is in it.
    pub fn remove(self) -> io::Result<()> {
        let is_converted = |name: &str| {
            matches!(name, CONVERTED_NAME | CONVERSION_INPUTS_NAME | CONVERSION_DRAFT_NAME)
        };
        checkpoint::folder::remove_all(&self.path)?;
        for entry in std::fs::read_dir(&self.path)? {
            let entry = entry?;
            match entry.file_name().to_string_lossy() {
                name if is_converted(&name) && entry.file_type()?.is_dir() => {
                    std::fs::remove_dir_all(entry.path())?
                }
                name if is_output(&name) || is_draft(&name) => std::fs::remove_file(entry.path())?,
                _ => {}
            }
        }
        std::fs::remove_file(self.path.join(MANIFEST_NAME))?;
        match std::fs::remove_dir(&self.path) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            outcome => outcome,
        }
    }
}

/// Whether a file in a run's folder is one that fxtail made of the trace.
fn is_output(name: &str) -> bool {
    let is_of = |kind: OutputKind| {
        let end = name.strip_prefix(kind.file_name());
        end.is_some_and(|end| end.is_empty() || end.starts_with(".kept-"))
            || segments::number_in(name, kind).is_some()
    };
    GROWING_KINDS.into_iter().any(is_of) || [SUMMARY_NAME, TIMELINE_NAME].contains(&name)
}

/// As `is_output`, with the manifest.
pub fn is_stored(name: &str) -> bool {
    name == MANIFEST_NAME || is_output(name)
}

fn is_draft(name: &str) -> bool {
    name == SOLE_DRAFT_NAME || name == MANIFEST_DRAFT_NAME
}

/// Replaces a file of ours whole, or not at all.
pub fn write_whole(
    path: &Path,
    audience: Audience,
    write: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let draft = Draft::sole_beside(path)?;
    // Some file systems have no permissions to set; what we made there is private.
    let _ = audience.admit_to(draft.file());
    write(draft.file())?;
    draft.put_at(path).map(drop)
}

/// Whether the output in a folder was completed.
pub fn has_ended(folder: &Path) -> bool {
    Manifest::read(folder).is_ok_and(|manifest| manifest.is_some_and(|it| it.ended.is_some()))
}

/// How long ago anything was written in a run's folder.
pub fn age(folder: &Path) -> Option<Duration> {
    let modified = |name| folder.join(name).symlink_metadata().ok()?.modified().ok();
    let names = [MANIFEST_NAME, SUMMARY_NAME, OutputKind::Paje.file_name()];
    names.into_iter().filter_map(modified).max()?.elapsed().ok()
}

/// Opens a folder that is ours and not in use. Anyone may have made one of that name.
pub fn lock(path: &Path) -> io::Result<File> {
    let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
    let handle = File::options().read(true).custom_flags(flags).open(path)?;
    if handle.metadata()?.uid() != own_uid() {
        return Err(io::Error::other("the folder belongs to another user"));
    }
    match handle.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("the folder is in use")),
        // Some cluster file systems have no locks.
        _ => Ok(handle),
    }
}

/// A daemon that was killed just after making a folder leaves it so.
fn is_unused(folder: &Path) -> bool {
    std::fs::read_dir(folder)
        .is_ok_and(|all| all.flatten().all(|entry| is_draft(&entry.file_name().to_string_lossy())))
}

pub const SUMMARY_NAME: &str = "summary.json";

pub const TIMELINE_NAME: &str = "timeline.bin";
