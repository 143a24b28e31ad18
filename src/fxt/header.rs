//! The blocks that precede the events.

use serde::{Deserialize, Serialize};

use super::Format;
use super::record::RecordHead;

const ARCHITECTURE_BYTES: usize = 4;
const FIRST_BIG_ENDIAN_ARCHITECTURE: u32 = 0x1_0000;
/// A block starts with its size, type and subtype.
pub const BLOCK_HEADER_BYTES: usize = 16;
const FIRST_INNER_BLOCK: usize = ARCHITECTURE_BYTES + BLOCK_HEADER_BYTES;
/// So many show where the records begin, behind a ruined header.
const RECORDS_IN_A_ROW: usize = 8;
/// Far above the header of a host with a million threads.
pub const MAX_HEADER_BYTES: usize = 64 << 20;

/// The unit of `times(2)` on Linux.
const TICKS_PER_SECOND: u64 = 100;

const INFO_BLOCK: u32 = 0x1;
const TIME_BLOCK: u32 = 0x10;
const UNAME_BLOCK: u32 = 0x11;
const PIDS_BLOCK: u32 = 0x14;
const KERNEL_EVENTS: [u32; 2] = [0x100, 0x101];
const NARROW_EVENTS: u32 = 0x200;
const WIDE_EVENTS: u32 = 0x201;

/// What an FxT file says about its recording. The host's process list is never kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub format: Format,
    pub host: String,
    /// Only a hint: whoever wrote the file chose it.
    pub pid: u32,
    /// The name of the recording process, if the header lists it.
    pub program: Option<String>,
    /// Unix seconds at which recording began.
    pub start_time: u64,
    /// Nanoseconds from then until the file was first written, to a hundredth of a second.
    pub first_flush_after: Option<u64>,
    /// Where the records that FxT had declared complete ended when this was read.
    pub declared_end: u64,
    /// Where the event block begins; its first 8 bytes are its size.
    pub block_offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HeaderError {
    #[error("not an FxT trace")]
    NotFxt,
    #[error("an FxT trace of the kernel, not of a program")]
    KernelTrace,
    #[error("damaged FxT header at byte {offset}: {what}")]
    Damaged { offset: usize, what: &'static str },
}

impl Header {
    /// Stands in for the header of a trace that is not written yet. Its `block_offset` is 0.
    pub fn unwritten(
        format: Format,
        host: String,
        pid: u32,
        program: Option<String>,
        start_time: u64,
    ) -> Header {
        Header {
            format,
            host,
            pid,
            program,
            start_time,
            first_flush_after: None,
            declared_end: 0,
            block_offset: 0,
        }
    }

    /// Reads the header from the first bytes of a file. `Ok(None)` means "not yet": more bytes
    /// are needed, or FxT has not filled in the sizes.
    pub fn parse(bytes: &[u8]) -> Result<Option<Header>, HeaderError> {
        let Some(architecture) = bytes.first_chunk::<ARCHITECTURE_BYTES>() else {
            return if bytes.first().is_none_or(|&byte| byte == 0) {
                Ok(None)
            } else {
                Err(HeaderError::NotFxt)
            };
        };
        let architecture = u32::from_be_bytes(*architecture);
        let big_endian = architecture >= FIRST_BIG_ENDIAN_ARCHITECTURE;
        if architecture & !(if big_endian { 0xff_0000 } else { 0xff }) != 0 {
            return Err(HeaderError::NotFxt);
        }
        let format = Format { big_endian, wide: true };
        let mut file = Cursor { bytes, at: ARCHITECTURE_BYTES, format };
        let Some((size, kind)) = file.block_header() else {
            return Ok(None);
        };
        if kind != INFO_BLOCK {
            return Err(HeaderError::NotFxt);
        }
        if size == 0 {
            return Ok(None);
        }
        if !(BLOCK_HEADER_BYTES as u64..=MAX_HEADER_BYTES as u64).contains(&size) {
            return Err(damaged(ARCHITECTURE_BYTES, "impossible size"));
        }
        let block_offset = ARCHITECTURE_BYTES + size as usize;
        let Some(info) = bytes.get(..block_offset) else {
            return Ok(None);
        };
        let mut header = read_info(Cursor { bytes: info, ..file }, false)?;
        file.at = block_offset;
        let Some((size, kind)) = file.block_header() else { return Ok(None) };
        header.format.wide = match kind {
            WIDE_EVENTS => true,
            NARROW_EVENTS => false,
            _ if KERNEL_EVENTS.contains(&kind) => return Err(HeaderError::KernelTrace),
            _ => return Err(damaged(block_offset, "no event block follows")),
        };
        header.declared_end = header.block_offset.saturating_add(size);
        Ok(Some(header))
    }

    /// Whether these first bytes of a file have a header's time block in its place.
    pub fn may_be_ruined(bytes: &[u8]) -> bool {
        let mut file = Cursor { bytes, at: FIRST_INNER_BLOCK, format: Format::NATIVE };
        file.block().is_some_and(|(kind, _)| kind == TIME_BLOCK)
    }

    /// Two threads that end the trace at once write over each other's sizes, and may write a part
    /// of the header twice. This takes what is left of it, and finds the records by their look.
    /// The size of the event block is then unknown.
    pub fn recover(bytes: &[u8]) -> Option<Header> {
        let format = Format::NATIVE;
        let head_at = |at: usize| format.head(bytes.get(at..)?).filter(|head| head.size > 0);
        let info = |end| Cursor { bytes: &bytes[..end], at: FIRST_INNER_BLOCK, format };
        // StarPU leaves the thread word at 0, and its clock does not jump by hours within so few.
        let are_records = |&start: &usize| {
            let next = |&(at, head): &(usize, RecordHead)| {
                Some((at + head.size, head_at(at + head.size)?))
            };
            let heads = std::iter::successors(head_at(start).map(|head| (start, head)), next);
            let heads: Vec<_> = heads.map(|(_, head)| head).take(RECORDS_IN_A_ROW).collect();
            let is_sound = |head: &RecordHead| {
                head.thread == 0 && head.code != 0 && head.time.abs_diff(heads[0].time) < 1 << 43
            };
            heads.len() == RECORDS_IN_A_ROW && heads[0].time > 1 << 24 && heads.iter().all(is_sound)
        };
        let first = (FIRST_INNER_BLOCK + BLOCK_HEADER_BYTES..bytes.len()).find(are_records)?;
        let header = read_info(info(first), true).ok()?;
        let block_offset = first.checked_sub(BLOCK_HEADER_BYTES)? as u64;
        Some(Header { block_offset, declared_end: first as u64, ..header })
    }

    /// Where the first record begins.
    pub fn events_offset(&self) -> u64 {
        self.block_offset + BLOCK_HEADER_BYTES as u64
    }

    /// How many bytes of records FxT has declared complete, given the 8 bytes at `block_offset`.
    pub fn committed_bytes(&self, size_field: [u8; 8]) -> u64 {
        self.format.u64(size_field).saturating_sub(BLOCK_HEADER_BYTES as u64)
    }
}

fn damaged(offset: usize, what: &'static str) -> HeaderError {
    HeaderError::Damaged { offset, what }
}

/// With `is_ruined`, it stops at the first block that makes no sense.
fn read_info(mut info: Cursor, is_ruined: bool) -> Result<Header, HeaderError> {
    let mut header = Header::unwritten(info.format, String::new(), 0, None, 0);
    header.block_offset = info.bytes.len() as u64;
    let mut has_time = false;
    while info.at < info.bytes.len() {
        let offset = info.at;
        let (kind, mut block) = match info.block() {
            Some(block) => block,
            None if is_ruined => break,
            None => return Err(damaged(offset, "a block overruns the header")),
        };
        match kind {
            TIME_BLOCK => {
                let cut = || damaged(offset, "the time block is cut short");
                if block.u32().ok_or_else(cut)? == 0 {
                    return Err(HeaderError::KernelTrace);
                }
                (header.pid, header.start_time) = read_pid_and_start(&mut block).ok_or_else(cut)?;
                header.first_flush_after = read_duration(block, header.start_time);
                has_time = true;
            }
            UNAME_BLOCK => header.host = read_host(block).unwrap_or_default(),
            PIDS_BLOCK => header.program = find_program(block, header.pid),
            _ => {}
        }
    }
    if has_time { Ok(header) } else { Err(damaged(info.at, "it has no time block")) }
}

fn read_pid_and_start(block: &mut Cursor) -> Option<(u32, u64)> {
    let cpus = block.u32()? as usize;
    block.take(cpus.checked_mul(4)?)?;
    let pid = block.u32()?;
    let _traced_pid = block.u32()?;
    Some((pid, block.u64()?))
}

/// The time block ends with the stop in Unix seconds, and with the start and the stop in ticks. The
/// ticks are finer, and are believed if the seconds agree with them.
fn read_duration(mut block: Cursor, start_time: u64) -> Option<u64> {
    let seconds = block.u64()?.checked_sub(start_time)?;
    let start = block.u64()?;
    let ticks = block.u64()?.checked_sub(start)?;
    let agree = (ticks / TICKS_PER_SECOND).abs_diff(seconds) <= 1;
    if agree { ticks.checked_mul(1_000_000_000 / TICKS_PER_SECOND) } else { None }
}

fn read_host(mut block: Cursor) -> Option<String> {
    let length = block.u32()? as usize;
    let host = block.take(length)?.split(|&byte| byte == b' ').nth(1)?;
    Some(short_text(host))
}

fn find_program(mut block: Cursor, pid: u32) -> Option<String> {
    loop {
        let id = block.u64().filter(|&id| id != 0)?;
        let name = block.take(16)?;
        if id == u64::from(pid) {
            return Some(short_text(super::until_nul(name)));
        }
    }
}

fn short_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(255)]).into_owned()
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    format: Format,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..count)?;
        self.at += count;
        Some(taken)
    }

    fn u32(&mut self) -> Option<u32> {
        Some(self.format.u32(self.take(4)?.try_into().ok()?))
    }

    fn u64(&mut self) -> Option<u64> {
        Some(self.format.u64(self.take(8)?.try_into().ok()?))
    }

    fn block_header(&mut self) -> Option<(u64, u32)> {
        let size = self.u64()?;
        let kind = self.u32()?;
        let _subtype = self.u32()?;
        Some((size, kind))
    }

    fn block(&mut self) -> Option<(u32, Cursor<'a>)> {
        let (size, kind) = self.block_header()?;
        let bytes = self.take(usize::try_from(size).ok()?.checked_sub(BLOCK_HEADER_BYTES)?)?;
        Some((kind, Cursor { bytes, at: 0, ..*self }))
    }
}
