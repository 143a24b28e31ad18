//! The files of an OTF2 archive, which lie beside its anchor.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::foreign::Source;
use crate::foreign::otf2::Part;

pub fn path_of(anchor: &Path, part: Part) -> PathBuf {
    match part {
        Part::Anchor => anchor.into(),
        Part::Definitions => anchor.with_extension("def"),
        Part::DefinitionsOf(location) => anchor.with_extension("").join(format!("{location}.def")),
        Part::EventsOf(location) => anchor.with_extension("").join(format!("{location}.evt")),
    }
}

/// An archive can have more locations than a process may have open files, so none stays open.
pub fn source(path: PathBuf) -> Source {
    Source::new(Reopened { path, offset: 0 })
}

struct Reopened {
    path: PathBuf,
    offset: u64,
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = File::open(&self.path)?.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
