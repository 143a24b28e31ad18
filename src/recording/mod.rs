//! Reads a trace that has stopped growing, compressed or not.

mod compression;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, bail};

use crate::fxt::{Header, MAX_HEADER_BYTES};
use crate::model::Sink;
use crate::pipeline::{ForeignTrace, Identity, Options, Pipeline};
use crate::text::printable;

/// Small enough to stay in the processor's cache.
const CHUNK_BYTES: usize = 256 << 10;

pub struct Recording {
    pub path: PathBuf,
    pub header: Header,
    /// Everything from the first record on.
    events: Box<dyn Read + Send>,
    /// How many bytes of records the header declares.
    declared: u64,
    delivered: u64,
    chunk: Vec<u8>,
    /// Bytes of the file as it is stored, read so far.
    progress: Arc<AtomicU64>,
    warnings: Vec<String>,
}

impl Recording {
    pub fn open(path: &Path) -> anyhow::Result<Recording> {
        Recording::open_unnamed(path).with_context(|| path.display().to_string())
    }

    fn open_unnamed(path: &Path) -> anyhow::Result<Recording> {
        let progress = Arc::new(AtomicU64::new(0));
        let mut reader =
            compression::open(Counted { file: File::open(path)?, count: progress.clone() })?;
        let mut start = Vec::new();
        let header = loop {
            let wanted = start.len().max(4096) as u64;
            // What was read before an error still counts; the error comes again with the records.
            let before = start.len();
            let outcome = reader.by_ref().take(wanted).read_to_end(&mut start);
            match Header::parse(&start)? {
                Some(header) => break header,
                None if start.len() > before && start.len() <= MAX_HEADER_BYTES => _ = outcome?,
                None if outcome.map(|_| start.is_empty())? => bail!("the file is empty"),
                None if start.len() < 20 => bail!(
                    "not an FxT trace, or one that ends at offset {} in its header",
                    start.len()
                ),
                None => bail!(
                    "the FxT header is unfinished at offset {}; the job was killed during its first flush, or is in it now",
                    start.len().min(MAX_HEADER_BYTES)
                ),
            }
        };
        let size_field =
            start[header.block_offset as usize..].first_chunk().copied().unwrap_or_default();
        start.drain(..header.events_offset() as usize);
        Ok(Recording {
            path: path.to_owned(),
            declared: header.committed_bytes(size_field),
            header,
            events: Box::new(io::Cursor::new(start).chain(reader)),
            delivered: 0,
            chunk: vec![0; CHUNK_BYTES],
            progress,
            warnings: Vec::new(),
        })
    }

    /// The next bytes of the records; none at their end.
    ///
    /// Records past the declared size count too: FxT wrote them, and was stopped before it said so.
    pub fn read(&mut self) -> anyhow::Result<&[u8]> {
        let offset = self.header.events_offset() + self.delivered;
        let count = loop {
            match self.events.read(&mut self.chunk) {
                Ok(count) => break count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.raw_os_error().is_none() => {
                    self.warnings.push(format!(
                        "at offset {offset}: the compressed data is cut short or damaged ({error})"
                    ));
                    (self.events, self.declared) = (Box::new(io::empty()), self.delivered);
                    break 0;
                }
                Err(error) => {
                    return Err(error)
                        .with_context(|| format!("{}: at offset {offset}", self.path.display()));
                }
            }
        };
        self.delivered += count as u64;
        Ok(&self.chunk[..count])
    }

    /// How many bytes of the stored file have been read.
    pub fn progress(&self) -> u64 {
        self.progress.load(Ordering::Relaxed)
    }

    /// Runs the whole trace through a pipeline, calling `after_chunk` as it goes, and logs the warnings.
    pub fn decode<S: Sink>(
        &mut self,
        options: Options,
        sink: S,
        mut after_chunk: impl FnMut(&mut S, u64) -> anyhow::Result<()>,
    ) -> anyhow::Result<Pipeline<S>> {
        let mut pipeline = Pipeline::new(&self.header, options, sink);
        loop {
            let bytes = self.read()?;
            let is_over = bytes.is_empty();
            if is_over {
                pipeline.finish()
            } else {
                pipeline.feed(bytes)
            }
            if pipeline.identity() == Identity::Foreign {
                return Err(ForeignTrace).with_context(|| self.path.display().to_string());
            }
            after_chunk(pipeline.sink(), self.progress())?;
            if is_over {
                break;
            }
        }
        self.warnings.extend(pipeline.take_warnings().iter().map(ToString::to_string));
        self.check_size();
        for warning in &self.warnings {
            tracing::warn!("{}: {warning}", printable(&self.path.to_string_lossy()));
        }
        Ok(pipeline)
    }

    fn check_size(&mut self) {
        let (declared, found) = (self.declared, self.delivered);
        let offset = self.header.events_offset() + declared.min(found);
        if found > declared {
            self.warnings.push(format!(
                "at offset {offset}: {} bytes lie past the size in the header, and were read; \
                 the job was killed during a flush, or is in one now",
                found - declared
            ));
        } else if found < declared {
            self.warnings.push(format!(
                "at offset {offset}: the file ends {} bytes short of the size in its header; \
                 it was cut, the disk was full, or two jobs wrote it at once",
                declared - found
            ));
        } else if found == 0 {
            self.warnings.push(format!(
                "at offset {offset}: no records; the job was killed during its first flush"
            ));
        }
    }

    /// What `decode` found wrong, a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

struct Counted {
    file: File,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file
            .read(buffer)
            .inspect(|&count| _ = self.count.fetch_add(count as u64, Ordering::Relaxed))
    }
}
