//! A run's folder, and the manifest that says whose it is and how far it has come.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::input::growing::{Extent, GrowingTrace, RunKey};
use crate::os::safe_path::SafePath;

pub const PAJE_NAME: &str = "paje.trace";
pub const CONVERTED_NAME: &str = "converted";
const MANIFEST_NAME: &str = "run.json";
const DRAFT_NAME: &str = ".run.json.new";
const MANIFEST_VERSION: u32 = 1;
const MAX_MANIFEST_BYTES: u64 = 64 << 10;
/// Folders of one run: by other versions, with other options, or for copies of its trace.
const MAX_VARIANTS: usize = 10_000;
/// Some thousand years from now; later dates cannot be written.
const LAST_DATE: u64 = 1 << 35;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// The version of fxtail, and the options that shape the Paje file.
    made_by: String,
    #[serde(flatten)]
    key: RunKey,
    owner: u32,
    trace: String,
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
    pub fn new(stream: &GrowingTrace, made_by: &str) -> Manifest {
        Manifest {
            version: MANIFEST_VERSION,
            made_by: made_by.into(),
            key: stream.key.clone(),
            owner: stream.owner,
            trace: stream.place.path().to_string_lossy().into(),
            inode: stream.extent().trace.map(|stamp| stamp.inode),
            ended: None,
        }
    }

    /// `Ok(None)` if the folder has none.
    fn read(folder: &Path) -> io::Result<Option<Manifest>> {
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

/// The names that a run's folder can have, by preference. They sort by the time of the start,
/// which is moved by `shift` seconds.
pub fn names_for(stream: &GrowingTrace, shift: i64) -> impl Iterator<Item = String> + use<> {
    let RunKey { host, pid, first_time } = &stream.key;
    let plain = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
    let host: String = host.chars().take_while(|&c| c != '.').filter(plain).take(40).collect();
    let start = stream.header.start_time.min(LAST_DATE).saturating_add_signed(shift);
    let date =
        humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(start));
    let name = format!("{}-{host}-{pid}-{first_time:x}", date.to_string().replace(['-', ':'], ""));
    (1..=MAX_VARIANTS).map(move |n| if n == 1 { name.clone() } else { format!("{name}.{n}") })
}

/// The folders that have been made for this run. A tail file's start can be a little off the
/// header's, and either may have named them.
fn existing(dir: &Path, stream: &GrowingTrace) -> impl Iterator<Item = PathBuf> {
    [0, -1, 1, -2, 2].into_iter().flat_map(|shift| {
        let paths = names_for(stream, shift).map(|name| dir.join(name));
        paths.take_while(|path| path.symlink_metadata().is_ok())
    })
}

/// Whether a daemon began this run's output and did not get to its end.
pub fn is_unfinished(dir: &Path, stream: &GrowingTrace, converts: bool) -> bool {
    let manifests = existing(dir, stream).filter_map(|path| Manifest::read(&path).ok().flatten());
    let is_open =
        |ended: Completion| (converts && ended.awaits_conversion) || !ended.covers(stream.extent());
    let latest = manifests.filter(|manifest| manifest.key == stream.key).last();
    latest.is_some_and(|manifest| manifest.ended.is_none_or(is_open))
}

impl Completion {
    /// A tail file that has been removed since takes nothing away.
    pub fn covers(&self, input: Extent) -> bool {
        self.input.trace == input.trace && self.input.copied_until >= input.copied_until
    }
}

impl RunFolder {
    /// Takes over the folder that an earlier daemon made for this run, or makes one.
    pub fn claim(dir: &Path, stream: &GrowingTrace, wanted: Manifest) -> io::Result<RunFolder> {
        std::fs::create_dir_all(dir)?;
        for path in existing(dir, stream) {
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
        for path in names_for(stream, 0).map(|name| dir.join(name)) {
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

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn is_removed(&self) -> bool {
        let ours = self.handle.metadata().ok().filter(|ours| ours.nlink() > 0);
        let found = self.path.symlink_metadata().ok();
        ours.zip(found).is_none_or(|(ours, found)| ours.ino() != found.ino())
    }

    fn saved(self) -> io::Result<RunFolder> {
        if Manifest::read(&self.path).ok().flatten().as_ref() != Some(&self.manifest) {
            self.save()?;
        }
        Ok(self)
    }

    pub fn save(&self) -> io::Result<()> {
        let draft = self.path.join(DRAFT_NAME);
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        options.open(&draft)?.write_all(&serde_json::to_vec_pretty(&self.manifest)?)?;
        std::fs::rename(draft, self.path.join(MANIFEST_NAME))
    }

    /// Removes what fxtail has put here, and the folder if nothing else is in it.
    pub fn remove(self) -> io::Result<()> {
        let is_converted = |name: &str| {
            matches!(name.strip_prefix(CONVERTED_NAME), Some("" | ".part" | ".inputs"))
        };
        let is_paje = |name: &str| {
            name.strip_prefix(PAJE_NAME)
                .is_some_and(|end| end.is_empty() || end.starts_with(".kept-"))
        };
        for entry in std::fs::read_dir(&self.path)? {
            let entry = entry?;
            match entry.file_name().to_string_lossy() {
                name if is_converted(&name) && entry.file_type()?.is_dir() => {
                    std::fs::remove_dir_all(entry.path())?
                }
                name if is_paje(&name) || name == DRAFT_NAME => std::fs::remove_file(entry.path())?,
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

/// How long ago anything was written in a run's folder.
pub fn age(folder: &Path) -> Option<Duration> {
    let modified = |name| folder.join(name).symlink_metadata().ok()?.modified().ok();
    modified(MANIFEST_NAME).max(modified(PAJE_NAME))?.elapsed().ok()
}

/// Opens a folder that is ours and not in use. Anyone may have made one of that name.
fn lock(path: &Path) -> io::Result<File> {
    let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
    let handle = File::options().read(true).custom_flags(flags).open(path)?;
    if handle.metadata()?.uid() != nix::unistd::geteuid().as_raw() {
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
        .is_ok_and(|all| all.flatten().all(|entry| entry.file_name() == DRAFT_NAME))
}
