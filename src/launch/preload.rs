//! The library that `run` preloads (its source is in preload/): where its file goes, and the
//! variables that load it.
//!
//! The loader prints an error in each process that cannot load the file. So the job gets the library
//! only from a place that all its processes are likely to see, and otherwise runs without.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};

use super::command_text::CommandText;
use super::containers;
use super::launchers::{self, LOADER_VARIABLE};
use crate::copier::PRELOAD_NAME;
use crate::os::draft::Draft;
use crate::os::environment::variable;
use crate::os::users::own_uid;
use crate::os::{clock, disk, executor, timeouts};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
/// The library's folder, the cache and the home.
const CHECKED_FOLDERS: usize = 3;

/// Why a folder cannot hold the library.
#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error("there is no home folder")]
    NoHome,
    #[error("{} has a space or a colon in its path", .0.display())]
    Unnameable(PathBuf),
    #[error("{} is on a disk that is mounted noexec", .0.display())]
    NoExec(PathBuf),
    #[error("others can write to {}", .0.display())]
    Shared(PathBuf),
    #[error("the job may start ranks on other nodes, which do not see {}", .0.display())]
    Local(PathBuf),
    #[error("the command's container may not see {}", .0.display())]
    Hidden(PathBuf),
    #[error("{} does not answer", .0.display())]
    Stalled(PathBuf),
    #[error("cannot write to {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
}

pub struct Preload {
    pub path: PathBuf,
    /// It lies in the job's trace folder, and goes at the job's end.
    is_temporary: bool,
}

impl Preload {
    /// Puts the library into the user's cache, which outlasts the job and which all nodes of a
    /// cluster share, or else into the job's trace folder.
    pub fn install(command: &CommandText, trace_folder: Option<&Path>) -> Result<Preload, Unfit> {
        let leaves_node = launchers::may_leave_node(command);
        let check_reach = |folder: &Path| match containers::may_hide(&command.text, folder) {
            true => Err(Unfit::Hidden(folder.into())),
            false => Ok(()),
        };
        let cached = cache_folder().and_then(|folder| {
            check_reach(&folder)?;
            let stalled = Unfit::Stalled(folder.clone());
            let install = move || install_in_cache(&folder, leaves_node);
            executor::within(timeouts::PRELOAD_CACHE, install).unwrap_or(Err(stalled))
        });
        let unfit = match cached {
            Ok(path) => return Ok(Preload { path, is_temporary: false }),
            Err(unfit) => unfit,
        };
        let Some(folder) = trace_folder else { return Err(unfit) };
        // The daemon's finder skips names that start with `.fxtail-`.
        let path = folder.join(format!(".{PRELOAD_NAME}.so"));
        let written = check_reach(folder)
            .and_then(|()| check_disk(folder, leaves_node))
            .and_then(|()| write(&path));
        written.map(|()| Preload { path, is_temporary: true }).map_err(|_| unfit)
    }

    /// What the job's environment gains.
    pub fn variables(&self, keeps_pauses: bool) -> Vec<(String, OsString)> {
        // AddressSanitizer ends a program in which a library is loaded before its own.
        let mut sanitizer = OsString::from("verify_asan_link_order=0");
        if let Some(options) = variable("ASAN_OPTIONS") {
            sanitizer.extend([":".as_ref(), &*options]);
        }
        let mut variables = vec![
            (LOADER_VARIABLE.into(), self.after(variable(LOADER_VARIABLE))),
            ("ASAN_OPTIONS".into(), sanitizer),
            ("FXTAIL_RUN_START".into(), (clock::unix_now() as u64).to_string().into()),
        ];
        if keeps_pauses {
            variables.push(("FXTAIL_KEEP_PAUSES".into(), "1".into()));
        }
        variables
    }

    /// The user's own list of libraries, and then ours. That of an outer `run` gives way.
    pub fn after(&self, list: Option<OsString>) -> OsString {
        let list = list.unwrap_or_default();
        let is_ours = |name: &[u8]| memchr::memmem::find(name, PRELOAD_NAME.as_bytes()).is_some();
        let names = list.as_bytes().split(|byte| b": ".contains(byte));
        let names = names.filter(|name| !name.is_empty() && !is_ours(name)).map(OsStr::from_bytes);
        Vec::from_iter(names.chain([self.path.as_os_str()])).join(":".as_ref())
    }

    /// After the job's end.
    pub fn remove_if_temporary(&self) {
        if self.is_temporary {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// The folder from which a job on this node would get the library. It changes nothing.
pub fn likely_folder(trace_parent: &Path) -> Result<PathBuf, Unfit> {
    let check = |folder: PathBuf| {
        check_disk(&folder, false)?;
        match disk::check_writable(&folder) {
            Err(error) if !is_whole(&folder.join(cached_name())) => {
                Err(Unfit::Unwritable(folder, error))
            }
            _ => Ok(folder),
        }
    };
    let cache =
        cache_folder().and_then(|folder| check_owners(&folder).and_then(|()| check(folder)));
    cache.or_else(|unfit| check(trace_parent.into()).map_err(|_| unfit))
}

fn cache_folder() -> Result<PathBuf, Unfit> {
    let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    Ok(cache.ok_or(Unfit::NoHome)?.join("fxtail"))
}

/// Each build has its own file, since a running job may use an earlier one.
fn cached_name() -> String {
    format!("{PRELOAD_NAME}-{:08x}.so", crc32fast::hash(LIBRARY))
}

fn install_in_cache(folder: &Path, leaves_node: bool) -> Result<PathBuf, Unfit> {
    check_disk(folder, leaves_node)?;
    check_owners(folder)?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| Unfit::Unwritable(folder.into(), error))?;
    // Somebody else may have made a folder meanwhile.
    check_owners(folder)?;
    let path = folder.join(cached_name());
    if !is_whole(&path) {
        write(&path)?;
    }
    Ok(path)
}

fn check_disk(folder: &Path, leaves_node: bool) -> Result<(), Unfit> {
    let disk = folder.ancestors().find_map(|path| statvfs(path).ok());
    if folder.as_os_str().as_bytes().iter().any(|byte| b": ".contains(byte)) {
        Err(Unfit::Unnameable(folder.into()))
    } else if disk.is_some_and(|disk| disk.flags().contains(FsFlags::ST_NOEXEC)) {
        Err(Unfit::NoExec(folder.into()))
    } else if leaves_node && disk::is_local(folder) {
        Err(Unfit::Local(folder.into()))
    } else {
        Ok(())
    }
}

/// Whoever can replace the file runs code in the job. Under `sudo -E`, the home is another's.
fn check_owners(folder: &Path) -> Result<(), Unfit> {
    const ALL_MAY_WRITE: u32 = 0o002;
    const STICKY: u32 = 0o1000;
    for (depth, path) in folder.ancestors().take(CHECKED_FOLDERS).enumerate() {
        let Ok(found) = path.metadata() else { continue };
        let is_open =
            found.mode() & ALL_MAY_WRITE != 0 && (depth == 0 || found.mode() & STICKY == 0);
        if is_open || ![0, own_uid()].contains(&found.uid()) {
            return Err(Unfit::Shared(path.into()));
        }
    }
    Ok(())
}

fn is_whole(path: &Path) -> bool {
    path.is_file() && fs::read(path).is_ok_and(|bytes| bytes == LIBRARY)
}

/// All ranks may do this at once. A sound file is not replaced: on NFS, that would take it from
/// the processes of other nodes that have loaded it.
fn write(path: &Path) -> Result<(), Unfit> {
    let put = || {
        let draft = Draft::beside(path)?;
        draft.file().write_all(LIBRARY)?;
        draft.file().set_permissions(Permissions::from_mode(0o555))?;
        let is_damaged = path.symlink_metadata().is_ok() && !is_whole(path);
        if is_damaged { draft.put_at(path) } else { draft.put_at_free(path) }
    };
    match put() {
        Err(error) if !is_whole(path) => {
            Err(Unfit::Unwritable(path.parent().unwrap_or(path).into(), error))
        }
        _ => Ok(()),
    }
}
