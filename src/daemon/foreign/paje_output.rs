//! The Paje file of another program's trace. It is written anew whenever its trace is read anew.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::daemon::config::OutputSettings;
use crate::daemon::output::disk::DiskLimits;
use crate::daemon::output::total::Total;
use crate::export::OutputKind;
use crate::os::audience::Audience;
use crate::store::folder::lock;
use crate::text::printable;

pub struct PajeOutput {
    path: PathBuf,
    limits: DiskLimits,
    total: Arc<Total>,
    length: u64,
    /// The locked folder and the file, or why the file grows no more.
    open: io::Result<(File, File)>,
}

pub fn folder_name(format: &str, checksum: u32) -> String {
    format!("{format}-{checksum:08x}")
}

/// Removes a folder that was made here and is not in use. `None` for any other.
pub fn remove_folder(path: &Path) -> Option<io::Result<()>> {
    let name = path.file_name()?.to_str()?;
    let (format @ ("rastro" | "fxt"), checksum) = name.split_once('-')? else { return None };
    if name != folder_name(format, u32::from_str_radix(checksum, 16).ok()?) {
        return None;
    }
    let _lock = lock(path).ok()?;
    let removed = std::fs::remove_file(path.join(OutputKind::Paje.file_name()));
    // A file that somebody has added stays, and so does its folder.
    Some(removed.inspect(|()| _ = std::fs::remove_dir(path)))
}

impl PajeOutput {
    pub fn create(
        settings: &OutputSettings,
        total: Arc<Total>,
        folder_name: &str,
        audience: Audience,
    ) -> PajeOutput {
        total.prepare();
        let folder = settings.dir().join(folder_name);
        let path = folder.join(OutputKind::Paje.file_name());
        let create = || {
            match DirBuilder::new().mode(0o700).create(&folder) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            let handle = lock(&folder)?;
            total.count(path.symlink_metadata().map_or(0, |earlier| earlier.len()), 0);
            let mut options = File::options();
            options.write(true).create(true).truncate(true).mode(0o600);
            let file = options.custom_flags(libc::O_NOFOLLOW).open(&path)?;
            audience.admit_to(&file)?;
            audience.admit_to(&handle)?;
            Ok((handle, file))
        };
        let output = PajeOutput {
            open: create(),
            path,
            limits: DiskLimits::new(settings),
            total,
            length: 0,
        };
        output.report_trouble();
        output
    }

    /// Takes whole lines. After a failure the file still ends with one.
    pub fn append(&mut self, lines: &[u8]) {
        let Ok((_, file)) = &self.open else { return };
        if lines.is_empty() {
            return;
        }
        let added = lines.len() as u64;
        let written = if self.length + added > self.limits.cap(&self.path, self.length) {
            Err(io::Error::other("it has reached its size cap"))
        } else if added > self.total.room() {
            Err(io::Error::other("all outputs together have reached output.max_total"))
        } else if !self.limits.has_room(&self.path, added) {
            Err(io::Error::other("the disk is down to output.min_free"))
        } else {
            file.write_all_at(lines, self.length).inspect_err(|_| _ = file.set_len(self.length))
        };
        match written {
            Ok(()) => {
                self.total.count(0, added);
                self.length += added;
            }
            Err(error) => {
                self.open = Err(error);
                self.report_trouble();
            }
        }
    }

    pub fn path(&self) -> Option<String> {
        self.open.is_ok().then(|| self.path.to_string_lossy().into_owned())
    }

    pub fn trouble(&self) -> Option<String> {
        let error = self.open.as_ref().err()?;
        Some(format!("{} grows no more: {error}", self.path.display()))
    }

    fn report_trouble(&self) {
        if let Some(trouble) = self.trouble() {
            tracing::warn!("{}", printable(&trouble));
        }
    }

    pub fn remove(self) {
        if self.open.is_ok() && std::fs::remove_file(&self.path).is_ok() {
            self.total.count(self.length, 0);
            let _ = self.path.parent().map(std::fs::remove_dir);
        }
    }
}
