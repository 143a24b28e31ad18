//! A checkpoint: the state of a pipeline, which stands for all the records before a place in a trace.
//!
//! There are two kinds. A *cache* lies in a run's output `folder`, and only spares decoding: it is
//! used if this build and this user wrote it. A *base* lies beside a trimmed trace, and is all that
//! is left of its start: every later release reads it, and checks all that it says.
//!
//! A reader opens either as a `CheckpointFile`, judges it by its head, and calls `restore`.

pub mod folder;
mod format;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::opening::FileFrom;
use super::reader::Checksums;
use super::run_key::RunKey;
use crate::base::{self, Invalid};
use crate::model::{Sink, saving};
use crate::os::safe_path::SafePath;
use crate::os::users;
use crate::pipeline::{Options, Pipeline};
use format::{Section, Sections};

/// The fastest level that still codes its literals. A checkpoint's cost is mostly this.
const COMPRESSION_LEVEL: i32 = 1;
/// 8 MiB. A file states the memory that unpacking it takes, and ours state 512 KiB.
const MAX_WINDOW_LOG: u32 = 23;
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

impl From<Invalid> for CheckpointError {
    fn from(invalid: Invalid) -> CheckpointError {
        CheckpointError::Damaged(invalid.0)
    }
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
    /// That of the pipeline in a cache. A base has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_stamp: Option<String>,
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
    layout: Sections,
}

impl Checkpoint {
    /// With the writers of the output files, so that these can go on too.
    pub fn cache<S: Sink + Serialize>(
        head: CheckpointHead,
        pipeline: &mut Pipeline<S>,
    ) -> io::Result<Checkpoint> {
        Ok(Checkpoint {
            head: CheckpointHead { cache_stamp: Some(pipeline.cache_stamp().into()), ..head },
            state: compress(|mut out| pipeline.save_to(&mut out))?,
            writers: pack(pipeline.sink())?,
        })
    }

    pub fn base<S: Sink>(head: CheckpointHead, pipeline: &Pipeline<S>) -> io::Result<Checkpoint> {
        let state = compress(|out| pipeline.to_base().write_to(out))?;
        Ok(Checkpoint { head, state, writers: Vec::new() })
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

    /// Whether it is a cache that can be trusted, and that suits these options.
    pub fn is_our_cache(&self, options: &Options) -> bool {
        let owner = self.file.metadata().map(|found| found.uid());
        self.head.cache_stamp == Some(options.cache_stamp())
            && owner.is_ok_and(|owner| owner == users::own_uid())
    }

    /// The pipeline as it was, with a sink that the caller makes ready.
    pub fn restore<S: Sink>(
        &self,
        options: Options,
        sink: S,
    ) -> Result<Pipeline<S>, CheckpointError> {
        let state = self.read(self.layout.state)?;
        if self.is_our_cache(&options) {
            return Pipeline::restore(decompress(state)?, options, sink).map_err(damaged);
        }
        let packed = read_at_most(state, options.base_bytes / 8)?;
        // Each may take `base_bytes` for a moment. No file is read meanwhile, so none can stall this.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        let state = read_at_most(decompress(&packed[..])?, options.base_bytes / 2)?;
        let room = options.base_bytes - state.len() as u64;
        let saved = match self.layout.version {
            1 => base::version_1::read(&state, room)?,
            _ => base::read(&state, room)?,
        };
        drop((packed, state));
        Ok(Pipeline::from_base(saved, options, sink)?)
    }

    /// The writers of the output files, from a cache that `is_our_cache`.
    pub fn writers<T: DeserializeOwned>(&self) -> Result<T, CheckpointError> {
        saving::read(&mut decompress(self.read(self.layout.writers)?)?).map_err(damaged)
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

/// What `pack` made of one of the stored forms. It may take `max_bytes` of memory twice: as
/// bytes, and as the value.
pub fn unpack<T: DeserializeOwned>(packed: impl Read, max_bytes: u64) -> anyhow::Result<T> {
    Ok(base::read(&read_at_most(decompress(packed)?, max_bytes)?, max_bytes)?)
}

fn read_at_most(input: impl Read, max_bytes: u64) -> Result<Vec<u8>, Invalid> {
    let mut bytes = Vec::new();
    input
        .take(max_bytes + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Invalid(error.to_string()))?;
    base::ensure(bytes.len() as u64 <= max_bytes, "it would take more memory than is allowed")?;
    Ok(bytes)
}

fn damaged(cause: impl ToString) -> CheckpointError {
    CheckpointError::Damaged(cause.to_string())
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
    let mut decoder = zstd::Decoder::new(packed)?;
    decoder.window_log_max(MAX_WINDOW_LOG)?;
    Ok(BufReader::with_capacity(STREAM_BUFFER_BYTES, decoder))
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
