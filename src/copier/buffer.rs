//! Reads FxT's buffer and its bookkeeping from the memory of a process that goes on running.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::symbols::Variables;
use crate::fxt::Format;
use crate::input::opening::{FIRST_RECORDS_BYTES, recording_thread};
use crate::starpu::Classes;

/// The trace of an MPI rank that has no folder, and must still meet the others in their barriers.
pub const NOWHERE: &str = "/dev/null";
const WORD_BYTES: usize = size_of::<usize>();
/// A busy job is between taking a slot and filling it at most moments.
const SAMPLES: usize = 50;
/// StarPU's paths are no longer.
const MAX_PATH_BYTES: usize = 1024;
/// FxT's variables all lie within this many bytes of each other.
const NEIGHBOURHOOD_BYTES: u64 = 256;

/// Errors of the kind `UnexpectedEof` mean that the program has ended.
pub struct Buffer {
    /// It stays with the program that it was opened on, whoever gets the pid next.
    memory: File,
    pid: Pid,
    variables: Variables,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BufferPhase {
    /// FxT is not set up: not yet, or no longer.
    Idle,
    Recording,
    /// The last flush is under way.
    Closing,
    /// It is over, but StarPU may still shut down and write the file again, as after Ctrl-C.
    Closed,
}

/// The record with which a recording begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetupRecord {
    pub first_time: u64,
    pub thread: u64,
}

impl SetupRecord {
    fn parse(records: &[u8]) -> Option<SetupRecord> {
        let first_time = Format::NATIVE.head(records)?.time;
        Some(SetupRecord { first_time, thread: recording_thread(Format::NATIVE, records)? })
    }
}

impl Buffer {
    pub fn new(memory: File, pid: u32, variables: Variables) -> Self {
        Buffer { memory, pid: Pid::from_raw(pid as i32), variables }
    }

    /// Reading by pid costs half as much as reading the file, which copies twice. The caller must
    /// read a variable afterwards: that fails if the program has ended, and the pid is another's.
    pub fn read_records(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let remote = RemoteIoVec { base: address as usize, len: bytes.len() };
        match process_vm_readv(self.pid, &mut [IoSliceMut::new(bytes)], &[remote]) {
            Ok(count) if count == remote.len => Ok(()),
            // A container may forbid the call.
            _ => self.memory.read_exact_at(bytes, address),
        }
    }

    fn array<const N: usize>(&self, address: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, address).map(|()| bytes)
    }

    fn word(&self, address: u64) -> io::Result<u64> {
        Ok(usize::from_ne_bytes(self.array(address)?) as u64)
    }

    fn int(&self, address: u64) -> io::Result<i32> {
        self.array(address).map(i32::from_ne_bytes)
    }

    pub fn capacity(&self) -> io::Result<u64> {
        self.array(self.variables.allocated).map(u64::from_ne_bytes)
    }

    pub fn phase(&self) -> io::Result<BufferPhase> {
        Ok(if self.capacity()? == 0 {
            BufferPhase::Idle
        } else if self.int(self.variables.allow_flush)? == 1 {
            BufferPhase::Recording
        } else if self.int(self.variables.active)? == 0 {
            BufferPhase::Closing
        } else {
            BufferPhase::Closed
        })
    }

    /// Whether the program has tracing off. Up to StarPU 1.3, any mask but 0 records everything.
    pub fn is_paused(&self, has_classes: bool) -> io::Result<bool> {
        let mask = Classes(self.int(self.variables.active)? as u32);
        Ok(if has_classes { mask.is_paused() } else { mask == Classes(0) })
    }

    /// Whether a flush is under way at this moment.
    pub fn is_writing(&self) -> io::Result<bool> {
        Ok(self.int(self.variables.flush_lock)? != 0 || self.phase()? == BufferPhase::Closing)
    }

    /// As `is_writing`, and also once the last flush is over.
    pub fn is_flushing(&self) -> io::Result<bool> {
        Ok(self.int(self.variables.flush_lock)? != 0 || self.phase()? != BufferPhase::Recording)
    }

    /// The address of the buffer in use, and its setup record if it is the run's first.
    /// `None` while it is empty: the buffers are never cleared, so what it shows then is old.
    pub fn beginning(&self) -> io::Result<Option<(u64, Option<SetupRecord>)>> {
        let address = self.word(self.variables.first_slot)?;
        if self.word(self.variables.filled)? == 0 {
            return Ok(None);
        }
        Ok(Some((address, SetupRecord::parse(&self.array::<FIRST_RECORDS_BYTES>(address)?))))
    }

    /// The address that the next record will get.
    pub fn next_slot(&self) -> io::Result<u64> {
        self.word(self.variables.next_slot)
    }

    /// How many bytes the buffer at `address` holds, if a moment comes when all are written.
    pub fn complete_length(&self, address: u64) -> io::Result<Option<u64>> {
        let capacity = self.capacity()?;
        for _ in 0..SAMPLES {
            // In this order, the two agree only if every slot that was taken has been filled.
            let filled = self.word(self.variables.filled)?;
            let taken = self.next_slot()?.wrapping_sub(address);
            if taken == filled && filled <= capacity {
                return Ok(Some(filled));
            }
        }
        Ok(None)
    }

    /// The trace's path as FxT has it. The environment cannot tell: it does not show the rank,
    /// nor what the program has set since it started.
    pub fn trace_path(&mut self) -> Option<PathBuf> {
        if self.variables.filename.is_none() {
            let centre = self.variables.neighbourhood;
            let around = centre.saturating_sub(NEIGHBOURHOOD_BYTES)..centre + NEIGHBOURHOOD_BYTES;
            self.variables.filename =
                around.step_by(WORD_BYTES).find(|&at| self.trace_path_at(at).is_some());
        }
        self.trace_path_at(self.variables.filename?)
    }

    fn trace_path_at(&self, pointer: u64) -> Option<PathBuf> {
        let mut bytes = [0; MAX_PATH_BYTES];
        let count = self.memory.read_at(&mut bytes, self.word(pointer).ok()?).ok()?;
        let path = &bytes[..memchr::memchr(0, &bytes[..count])?];
        // A rank, and perhaps the number that tells it from another program's.
        let is_number = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
        let ending = memchr::memrchr(b'_', path).map(|at| &path[at + 1..]).unwrap_or_default();
        let plausible = path == NOWHERE.as_bytes()
            || (path.contains(&b'/') && ending.split(|&byte| byte == b'.').all(is_number));
        plausible.then(|| OsStr::from_bytes(path).into())
    }
}
