//! Copies a trace out of a container's own folder, flush by flush, as FxT would have written it.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::trace::candidate_paths;
use crate::fxt::BLOCK_HEADER_BYTES;
use crate::input::reader::TraceFile;

const STEP_BYTES: usize = 1 << 20;

pub struct Mirror {
    pub file: File,
    /// The time of its run's first record.
    pub first_time: u64,
    /// How many bytes of records it holds.
    copied: u64,
}

impl Mirror {
    /// Makes a file with the trace's header, at `path` or under the next name that is free.
    pub fn create(trace: &TraceFile, path: &Path) -> io::Result<Mirror> {
        let mut options = File::options();
        options.write(true).create_new(true).mode(trace.metadata.mode() & 0o666);
        let is_taken = |error: &io::Error| error.kind() == io::ErrorKind::AlreadyExists;
        let mut attempts = candidate_paths(path).map(|path| options.open(path));
        let file = attempts.find(|attempt| !attempt.as_ref().is_err_and(is_taken));
        let file = file.ok_or(io::ErrorKind::AlreadyExists)??;
        let mirror = Mirror { file, first_time: trace.mark.key.first_time, copied: 0 };

        let mut front = vec![0; trace.header.events_offset() as usize];
        trace.file.read_exact_at(&mut front, 0)?;
        front[trace.header.block_offset as usize..][..8].copy_from_slice(&size_field(0));
        mirror.file.write_all_at(&front, 0)?;
        Ok(mirror)
    }

    pub fn catch_up(&mut self, trace: &TraceFile) -> io::Result<()> {
        if self.copied >= trace.committed() {
            return Ok(());
        }
        let mut bytes = vec![0; STEP_BYTES];
        while self.copied < trace.committed() {
            let wanted = (trace.committed() - self.copied).min(STEP_BYTES as u64) as usize;
            let count = trace.read(self.copied, &mut bytes[..wanted])?;
            if count == 0 {
                break;
            }
            self.file.write_all_at(&bytes[..count], trace.header.events_offset() + self.copied)?;
            self.copied += count as u64;
        }
        self.file.write_all_at(&size_field(self.copied), trace.header.block_offset)
    }
}

/// The copier follows only jobs of its own byte order.
fn size_field(record_bytes: u64) -> [u8; 8] {
    (BLOCK_HEADER_BYTES as u64 + record_bytes).to_ne_bytes()
}
