//! A checkpoint: the state of a pipeline, which stands for all the records before a place in a trace.
//!
//! The daemon makes one with `Checkpoint::of`, and has it written. A reader opens it as a
//! `CheckpointFile`, judges it by its head, and calls `restore`. `format` has the layout, and
//! `folder` the checkpoints in a run's output folder.

pub mod folder;
mod format;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::growing::Checksums;
use super::opening::FileFrom;
use super::pairing::RunKey;
use crate::model::{Sink, saving};
use crate::os::safe_path::SafePath;
use crate::pipeline::{Options, Pipeline};
use format::{Layout, Section};

/// The fastest level that still codes its literals. A checkpoint's cost is mostly this.
const COMPRESSION_LEVEL: i32 = 1;
const STREAM_BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("not a checkpoint")]
    NotCheckpoint,
    #[error("a checkpoint of version {0}, which this fxtail cannot read; use a newer one")]
    Version(u32),
    #[error("a damaged checkpoint: {0}")]
    Damaged(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What a checkpoint stands for. It is read without the state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckpointHead {
    #[serde(flatten)]
    pub key: RunKey,
    /// How many bytes of records had been decoded.
    pub position: u64,
    /// The time of the latest of them, in nanoseconds since the first.
    pub time: u64,
    /// Of decoded bytes that the trace file had yet to confirm.
    pub checksums: Checksums,
    /// What was wrong with the records so far, a sentence each.
    pub warnings: Vec<String>,
    /// How far each output file had come. A file that was held up is not listed.
    pub outputs: Vec<OutputMark>,
}

/// The end of an output file at a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputMark {
    pub name: String,
    pub bytes: u64,
    /// Of its last bytes, to tell that it is still the same file.
    pub checksum: u32,
    /// It had reached its size cap, so the checkpoint has no writer for it.
    pub is_capped: bool,
    /// The configured cap. Under another one, a capped file may go on.
    pub max_size: Option<u64>,
}

/// A checkpoint that is yet to be written. Its state is compressed already.
pub struct Checkpoint {
    pub head: CheckpointHead,
    state: Vec<u8>,
    writers: Vec<u8>,
}

/// A checkpoint whose head has been read and checked.
pub struct CheckpointFile {
    pub head: CheckpointHead,
    pub file: File,
    layout: Layout,
}

impl Checkpoint {
    /// It leaves out the pipeline's sink.
    pub fn of<S: Sink>(head: CheckpointHead, pipeline: &Pipeline<S>) -> io::Result<Checkpoint> {
        let state = compress(|mut out| pipeline.save_to(&mut out))?;
        Ok(Checkpoint { head, state, writers: Vec::new() })
    }

    /// Adds the writers of the output files, so that these can go on too.
    pub fn with_writers(self, writers: &impl Serialize) -> io::Result<Checkpoint> {
        Ok(Checkpoint { writers: pack(writers)?, ..self })
    }

    /// About the size of its file.
    pub fn bytes(&self) -> u64 {
        (self.state.len() + self.writers.len()) as u64
    }

    pub fn write_to(&self, mut file: &File) -> io::Result<()> {
        file.write_all(&format::encode_front(&self.head, [&self.state, &self.writers])?)?;
        file.write_all(&self.state)?;
        file.write_all(&self.writers)
    }
}

impl CheckpointFile {
    pub fn open(place: &SafePath) -> Result<CheckpointFile, CheckpointError> {
        let file = place.open()?;
        let (head, layout) = format::decode_front(&mut FileFrom { file: &file, offset: 0 })?;
        Ok(CheckpointFile { head, file, layout })
    }

    /// The pipeline as it was, with a sink that the caller makes ready. A state that unpacks to
    /// more than `max_bytes` is refused, since another user may have written the file.
    pub fn restore<S: Sink>(
        &self,
        options: Options,
        sink: S,
        max_bytes: u64,
    ) -> Result<Pipeline<S>, CheckpointError> {
        let state = decompress(self.read(self.layout.state)?)?.take(max_bytes);
        match catch_unwind(AssertUnwindSafe(|| Pipeline::restore(state, options, sink))) {
            Ok(restored) => restored.map_err(|error| CheckpointError::Damaged(error.to_string())),
            Err(_) => Err(CheckpointError::Damaged("its state is impossible".into())),
        }
    }

    /// What `Checkpoint::with_writers` was given.
    pub fn writers<T: DeserializeOwned>(&self) -> Result<T, CheckpointError> {
        unpack(self.read(self.layout.writers)?)
            .map_err(|error| CheckpointError::Damaged(error.to_string()))
    }

    /// Whether the state has the checksum that it was written with.
    pub fn verify(&self) -> Result<(), CheckpointError> {
        self.read(self.layout.state).map(drop)
    }

    /// Goes through a section for its checksum, and then gives it from its start.
    fn read(&self, section: Section) -> Result<impl Read, CheckpointError> {
        let bytes = || FileFrom { file: &self.file, offset: section.offset }.take(section.length);
        section.verify(bytes())?;
        Ok(bytes())
    }
}

/// Whether a file begins as a checkpoint does.
pub fn is_checkpoint(place: &SafePath) -> bool {
    !matches!(
        CheckpointFile::open(place),
        Err(CheckpointError::NotCheckpoint | CheckpointError::Io(_))
    )
}

/// A value as it is saved, and compressed.
pub fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    compress(|out| saving::write(value, out))
}

pub fn unpack<T: DeserializeOwned>(packed: impl Read) -> io::Result<T> {
    saving::read(&mut decompress(packed)?)
}

type Compressor = BufWriter<zstd::Encoder<'static, Vec<u8>>>;

/// The state is compressed as it is written, so a large one is never held twice.
fn compress(write: impl FnOnce(&mut Compressor) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut out = BufWriter::with_capacity(STREAM_BUFFER_BYTES, encoder);
    write(&mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
}

fn decompress(packed: impl Read) -> io::Result<impl Read> {
    Ok(BufReader::with_capacity(STREAM_BUFFER_BYTES, zstd::Decoder::new(packed)?))
}

/// Of checkpoints at these rising positions, the one whose loss leaves the smallest gap. The last
/// is never chosen, and `from` is where decoding can begin without any.
pub fn most_redundant(from: u64, positions: &[u64]) -> Option<usize> {
    let gap = |&index: &usize| {
        let before = index.checked_sub(1).map_or(from, |before| positions[before]);
        positions[index + 1].saturating_sub(before)
    };
    (0..positions.len().saturating_sub(1)).min_by_key(gap)
}

#[cfg(test)]
mod tests;
