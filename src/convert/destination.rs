//! An output file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tracing::debug;

use crate::os::audience::Audience;
use crate::os::draft::Draft;

/// Where the bytes go.
pub enum Destination {
    Plain(File),
    Gzip(Box<GzEncoder<File>>),
}

impl Destination {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Destination::Plain(file) => file.write_all(bytes),
            Destination::Gzip(encoder) => encoder.write_all(bytes),
        }
    }

    pub fn close(self) -> io::Result<()> {
        let file = match self {
            Destination::Plain(file) => file,
            Destination::Gzip(encoder) => encoder.finish()?,
        };
        // NFS reports a full disk only now.
        Ok(nix::unistd::close(file)?)
    }
}

/// A private file under a temporary name, which is removed unless it is put in place.
pub struct Staged {
    draft: Draft,
    pub target: PathBuf,
}

impl Staged {
    fn create(target: PathBuf) -> io::Result<(File, Staged)> {
        let draft = Draft::beside(&target)?;
        Ok((draft.file().try_clone()?, Staged { draft, target }))
    }

    pub fn put_in_place(self, audience: Audience) -> io::Result<()> {
        // Some file systems have no modes.
        let _ = audience.restrict(self.draft.file());
        self.draft.put_at(&self.target).map(drop)
    }
}

/// Opens a new file or folder to those who may read the inputs. Some file systems have no modes.
pub fn share(path: &Path, audience: Audience) {
    if let Err(error) = File::open(path).and_then(|file| audience.restrict(&file)) {
        debug!("{} keeps its mode: {error}", path.display());
    }
}

/// A pipe or a device is written as it is, and a link is kept.
pub fn open(path: &Path) -> io::Result<(Destination, Option<Staged>)> {
    let is_descriptor =
        ["/dev/fd", "/dev/stderr", "/proc"].iter().any(|start| path.starts_with(start));
    let (file, staged) = if is_standard_output(path) {
        (io::stdout().as_fd().try_clone_to_owned()?.into(), None)
    } else if is_descriptor || fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        (File::create(path)?, None)
    } else {
        let (file, staged) =
            Staged::create(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()))?;
        (file, Some(staged))
    };
    let destination = if path.extension().is_some_and(|extension| extension == "gz") {
        Destination::Gzip(Box::new(GzEncoder::new(file, Compression::fast())))
    } else {
        Destination::Plain(file)
    };
    Ok((destination, staged))
}

fn is_standard_output(path: &Path) -> bool {
    path == Path::new("/dev/stdout") || path.file_name().is_some_and(|name| name == "-")
}

pub fn cannot_write(path: &Path) -> impl Fn() -> String {
    move || format!("cannot write {}", path.display())
}
