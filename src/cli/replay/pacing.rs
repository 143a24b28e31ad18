//! Writes a finished trace again, the way FxT does.
//!
//! The `Pacer` says when each record was made, and the `Flusher` appends those that are due.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;

use crate::fxt::{BLOCK_HEADER_BYTES, Consumer, Damage, Framer, Header, Record};
use crate::input::compression;
use crate::input::opening::Opening;
use crate::starpu;

const READ_BYTES: u64 = 256 << 10;
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
const MAX_FLUSH_BYTES: u64 = 16 << 20;

/// A trace file that grows by flushes.
pub struct Flusher {
    file: File,
    header: Header,
    flushed: u64,
}

impl Flusher {
    /// Truncates the file, and writes the header: `front` is all that precedes the records.
    pub fn create(path: &Path, header: &Header, front: &[u8]) -> io::Result<Flusher> {
        let mut front = front.to_vec();
        front[header.block_offset as usize..][..8].fill(0);
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let file = File::create(path)?;
        file.write_all_at(&front, 0)?;
        Ok(Flusher { file, header: header.clone(), flushed: 0 })
    }

    /// Appends records. They count once they are declared.
    pub fn append(&mut self, records: &[u8]) -> io::Result<()> {
        self.file.write_all_at(records, self.header.events_offset() + self.flushed)?;
        self.flushed += records.len() as u64;
        Ok(())
    }

    /// Rewrites the event block's size.
    pub fn declare(&self, record_bytes: u64) -> io::Result<()> {
        let size = record_bytes.saturating_add(BLOCK_HEADER_BYTES as u64);
        let field =
            if self.header.format.big_endian { size.to_be_bytes() } else { size.to_le_bytes() };
        self.file.write_all_at(&field, self.header.block_offset)
    }
}

/// The end of a record, and when the job had got that far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    /// Among the records, of which the first is at 0.
    pub offset: u64,
    /// Nanoseconds since the first record. It never steps back.
    pub elapsed: u64,
}

/// Finds where the records end, and steps over damage.
pub struct Pacer {
    framer: Framer,
    marker: Marker,
}

struct Marker {
    header: Header,
    origin: Option<u64>,
    latest: Mark,
    marks: Vec<Mark>,
}

impl Pacer {
    pub fn new(header: &Header) -> Pacer {
        let latest = Mark::default();
        let marker = Marker { header: header.clone(), origin: None, latest, marks: Vec::new() };
        Pacer { framer: starpu::framer(header), marker }
    }

    /// A mark for each record that these next bytes complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Mark> {
        self.framer.feed(bytes, &mut self.marker);
        std::mem::take(&mut self.marker.marks)
    }
}

impl Consumer for Marker {
    fn record(&mut self, record: Record) {
        let format = self.header.format;
        let elapsed = record.time.saturating_sub(*self.origin.get_or_insert(record.time));
        self.latest.offset += (format.head_bytes() + record.count() * format.word_bytes()) as u64;
        self.latest.elapsed = self.latest.elapsed.max(elapsed);
        self.marks.push(self.latest);
    }

    fn damage(&mut self, damage: Damage) {
        self.latest.offset = damage.offset + damage.length - self.header.events_offset();
    }
}

pub struct Pace {
    pub speed: f64,
    /// Flush when this much is recorded, and not by the clock.
    pub buffer_bytes: Option<u64>,
}

/// Writes `source` to `target`, which ends up with the same bytes.
pub fn replay(source: &Path, target: &Path, pace: Pace) -> anyhow::Result<()> {
    let named = |path: &Path| path.display().to_string();
    let (opening, rest) = open(source).with_context(|| named(source))?;
    let mut records = opening.records().chain(rest);
    let declared = opening.declared_bytes();
    let mut pacer = Pacer::new(&opening.header);
    let mut flusher = None;
    let began = Instant::now();
    // Like FxT, this leaves the target alone until its first flush.
    let mut flush = |bytes: &[u8], due: Duration, is_last: bool| {
        std::thread::sleep(due.saturating_sub(began.elapsed()));
        let flusher = match &mut flusher {
            Some(flusher) => flusher,
            none => none.insert(Flusher::create(target, &opening.header, opening.front())?),
        };
        flusher.append(bytes)?;
        flusher.declare(if is_last { declared } else { declared.min(flusher.flushed) })
    };
    let due = |mark: Mark| {
        Duration::try_from_secs_f64(mark.elapsed as f64 / 1e9 / pace.speed).unwrap_or(Duration::MAX)
    };
    let mut unflushed = Vec::new();
    let mut flushed = Mark::default();
    let mut latest = Mark::default();
    loop {
        let held = unflushed.len();
        let count = records
            .by_ref()
            .take(READ_BYTES)
            .read_to_end(&mut unflushed)
            .with_context(|| named(source))?;
        if count == 0 {
            return flush(&unflushed, due(latest), true).with_context(|| named(target));
        }
        for mark in pacer.feed(&unflushed[held..]) {
            let is_due = match pace.buffer_bytes {
                Some(buffer) => mark.offset - flushed.offset > buffer,
                None => {
                    due(mark) - due(flushed) > FLUSH_INTERVAL
                        || mark.offset - flushed.offset > MAX_FLUSH_BYTES
                }
            };
            if is_due && latest.offset > flushed.offset {
                let bytes = unflushed.drain(..(latest.offset - flushed.offset) as usize);
                flush(bytes.as_slice(), due(latest), false).with_context(|| named(target))?;
                flushed = Mark { offset: latest.offset, ..mark };
            }
            latest = mark;
        }
    }
}

/// The trace's opening, and what follows it.
fn open(path: &Path) -> anyhow::Result<(Opening, impl Read + use<>)> {
    let mut reader = compression::open(File::open(path)?)?;
    Ok((Opening::read(&mut reader)?, reader))
}
