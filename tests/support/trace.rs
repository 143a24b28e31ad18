//! Recorded traces, made into new runs and written as FxT writes them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::records::{BLOCK_HEADER_BYTES, events_offset, records, word};
use crate::{Recording, fxtail, stdout_of};

const PID_OFFSET: usize = 0x34;
const START_OFFSET: usize = 0x3c;
const UNAME_OFFSET: usize = 0x78;

#[derive(Clone)]
pub struct Trace {
    /// The header, with the event block's own.
    front: Vec<u8>,
    pub records: Vec<u8>,
    paje: Arc<OnceLock<Vec<u8>>>,
}

impl Trace {
    pub fn parse(mut front: Vec<u8>) -> Trace {
        let records = front.split_off(events_offset(&front));
        Trace { front, records, paje: Arc::default() }
    }

    pub fn recorded(name: &str) -> Trace {
        Trace::parse(Recording::unpack(name).bytes())
    }

    /// Some 400 kB, with transfers.
    pub fn small() -> Trace {
        Trace::recorded("1.4.7-out-of-core")
    }

    pub fn damaged(name: &str) -> Trace {
        Trace::parse(crate::damaged(name))
    }

    /// Another run with the same records.
    pub fn with_pid(&self, pid: u32) -> Trace {
        let mut trace = self.clone();
        trace.front[PID_OFFSET..][..4].copy_from_slice(&pid.to_le_bytes());
        trace
    }

    /// As if a process of this host had just begun to record it.
    pub fn of_process(&self, pid: u32) -> Trace {
        let mut trace = self.with_pid(pid);
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        trace.front[START_OFFSET..][..8].copy_from_slice(&now.to_le_bytes());
        let uname = format!("Linux {} 6", nix::unistd::gethostname().unwrap().display());
        let size = BLOCK_HEADER_BYTES + 4 + uname.len();
        let head = [(size as u64).to_le_bytes(), 0x11u64.to_le_bytes()].concat();
        let block = [&head[..], &(uname.len() as u32).to_le_bytes(), uname.as_bytes()].concat();
        let old_size = word(&trace.front, UNAME_OFFSET) as usize;
        trace.front.splice(UNAME_OFFSET..UNAME_OFFSET + old_size, block);
        let info_size = (trace.front.len() - 4 - BLOCK_HEADER_BYTES) as u64;
        trace.front[4..12].copy_from_slice(&info_size.to_le_bytes());
        trace
    }

    /// The run that was killed after so many bytes.
    pub fn cut(&self, end: usize) -> Trace {
        Trace {
            front: self.front.clone(),
            records: self.records[..end].into(),
            paje: Arc::default(),
        }
    }

    pub fn pid(&self) -> u32 {
        word(&self.front, PID_OFFSET) as u32
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Where each record of an undamaged trace ends.
    fn ends(&self) -> impl Iterator<Item = usize> {
        records(&self.records).scan(0, |end, record| {
            *end += record.len();
            Some(*end)
        })
    }

    /// The end of the record at this percentage of the bytes.
    pub fn at(&self, percent: usize) -> usize {
        self.ends().find(|&end| end >= self.len() * percent / 100).unwrap()
    }

    pub fn events_until(&self, end: usize) -> usize {
        self.ends().take_while(|&at| at <= end).count()
    }

    /// Truncates the file and writes the header, as the first flush does.
    pub fn begin(&self, path: &Path) -> Writer {
        let writer = Writer { file: File::create(path).unwrap(), trace: self.clone(), flushed: 0 };
        let mut front = self.front.clone();
        front[self.front.len() - BLOCK_HEADER_BYTES..][..8].fill(0);
        writer.file.write_all_at(&front, 0).unwrap();
        writer
    }

    pub fn write(&self, path: &Path) {
        self.begin(path).finish();
    }

    /// The file as it was recorded, whatever size it declares.
    pub fn bytes(&self) -> Vec<u8> {
        [&self.front[..], &self.records].concat()
    }

    /// What `convert` makes of it.
    pub fn paje(&self) -> &[u8] {
        self.paje.get_or_init(|| {
            let folder = tempfile::tempdir().unwrap();
            self.write(&folder.path().join("trace"));
            converted(&folder.path().join("trace"))
        })
    }

    /// Whether a run in the API is this one.
    pub fn is(&self, run: &Value) -> bool {
        run["pid"] == self.pid()
    }
}

pub fn converted(trace: &Path) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(fxtail().args(["convert", "--only", "paje", "-i"]).arg(trace).current_dir(&folder));
    std::fs::read(folder.path().join("paje.trace")).unwrap()
}

pub struct Writer {
    pub file: File,
    pub trace: Trace,
    pub flushed: usize,
}

impl Writer {
    pub fn put(&self, offset: usize, bytes: &[u8]) {
        self.file.write_all_at(bytes, (self.trace.front.len() + offset) as u64).unwrap();
    }

    pub fn append_until(&mut self, end: usize) {
        self.put(self.flushed, &self.trace.records[self.flushed..end]);
        self.flushed = end;
    }

    pub fn declare(&self, end: usize) {
        let (size, at) = (end + BLOCK_HEADER_BYTES, self.trace.front.len() - BLOCK_HEADER_BYTES);
        self.file.write_all_at(&(size as u64).to_le_bytes(), at as u64).unwrap();
    }

    pub fn flush_until(&mut self, end: usize) -> &mut Self {
        self.append_until(end);
        self.declare(end);
        self
    }

    pub fn flush(&mut self, percent: usize) -> &mut Self {
        self.flush_until(self.trace.at(percent))
    }

    pub fn finish(&mut self) {
        self.flush_until(self.trace.len());
    }
}
