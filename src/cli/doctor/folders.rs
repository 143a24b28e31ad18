//! Whether the daemon can read where it watches and write where it should.
//!
//! Each is tried: modes do not tell about access lists, capabilities or read-only mounts.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::Checked;
use crate::daemon::Config;

pub fn check(config: &Config) -> Vec<Checked> {
    let watched = config.watch.paths();
    let mut findings: Vec<_> = watched.iter().map(|path| check_watched(path)).collect();
    let traces = trace_folder();
    if !watched.iter().any(|path| reaches(path, config.watch.depth, &traces)) {
        findings.push(Checked::warning(
            "watch",
            format!("this shell's jobs write to {}, which is not watched", traces.display()),
            "add it to watch.paths, or point STARPU_FXT_PREFIX at a watched folder",
        ));
    }
    findings.extend(check_output(config));
    findings
}

pub fn check_watched(path: &Path) -> Checked {
    let opened = path.metadata().and_then(|metadata| match metadata.file_type() {
        // Opening it through `.` takes the right to enter as well as to list.
        kind if kind.is_dir() => path.join(".").read_dir().map(drop),
        kind if kind.is_file() => File::open(path).map(drop),
        _ => Err(io::Error::other("it is neither a file nor a folder")),
    });
    let shown = path.display();
    match opened {
        Ok(()) => Checked::fine("watch", format!("can read {shown}")),
        Err(error) if error.kind() == ErrorKind::NotFound => Checked::warning(
            "watch",
            format!("{shown} does not exist yet"),
            "check its spelling; fxtail will wait for it",
        ),
        Err(error) => Checked::failure(
            "watch",
            format!("cannot read {shown}: {error}"),
            "watch another path, run fxtail as its owner, or use the system service",
        ),
    }
}

fn reaches(watched: &Path, depth: u8, folder: &Path) -> bool {
    let resolve = |path: &Path| -> PathBuf {
        path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default()
    };
    let (watched, folder) = (resolve(watched), resolve(folder));
    watched.is_file() && watched.parent() == Some(&folder)
        || folder.ancestors().take(usize::from(depth) + 1).any(|above| above == watched)
}

/// `None` if nothing large is written.
pub fn check_output(config: &Config) -> Option<Checked> {
    if !config.output.paje && !config.convert.enabled {
        return None;
    }
    let folder = config.output.dir();
    let shown = folder.display();
    Some(match try_writing(&folder) {
        Ok(()) if !config.output.has_room() => Checked::warning(
            "output",
            format!("the disk of {shown} is down to output.min_free, so Paje files would wait"),
            "make room, lower output.min_free, or choose another folder with --output",
        ),
        Ok(()) => Checked::fine("output", format!("can write to {shown}")),
        Err(error) => Checked::failure(
            "output",
            format!("cannot write to {shown}: {error}"),
            "choose another folder with --output, or pass --no-paje",
        ),
    })
}

/// Writes a nameless file in the folder, or in the one where it would be made.
pub fn try_writing(folder: &Path) -> io::Result<()> {
    let nearest = nearest_existing(folder)?;
    // Without the name that tempfile adds to its errors.
    let plain = |error: io::Error| io::Error::from(error.kind());
    io::Write::write_all(&mut tempfile::tempfile_in(nearest).map_err(plain)?, b"x")
}

/// The folder, or the one in which it would be made.
pub fn nearest_existing(folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let is_missing =
        |path: &&Path| path.symlink_metadata().is_err_and(|e| e.kind() == ErrorKind::NotFound);
    Ok(folder.ancestors().find(|path| !is_missing(path)).unwrap_or(&folder).into())
}

/// Where StarPU writes its trace.
pub fn trace_folder() -> PathBuf {
    let prefix = crate::os::environment::variable("STARPU_FXT_PREFIX");
    prefix.map_or_else(|| "/tmp/".into(), PathBuf::from)
}
