//! Made-up traces of StarPU 1.4, for sizes that no recording has.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

const APPLICATION: u64 = 999;
const FIRST_WORKER_THREAD: u64 = 1000;
const NONE: u64 = u64::MAX;

/// A trace of another host, written as its records are made.
pub struct MadeUpTrace {
    file: BufWriter<File>,
    size_offset: u64,
    time: u64,
    workers: u64,
    jobs: u64,
}

fn block(kind: u64, content: &[u8]) -> Vec<u8> {
    [&(16 + content.len() as u64).to_le_bytes(), &kind.to_le_bytes(), content].concat()
}

fn word(text: &str) -> u64 {
    let mut bytes = [0; 8];
    bytes[..text.len()].copy_from_slice(text.as_bytes());
    u64::from_le_bytes(bytes)
}

impl MadeUpTrace {
    pub fn begin(path: &Path, pid: u32, workers: u64) -> MadeUpTrace {
        let counts = [1, 1, 2000, pid, 0].map(u32::to_le_bytes).concat();
        let times = [1_700_000_000, 1_700_000_000, 0, 0].map(u64::to_le_bytes).concat();
        let uname = b"Linux made-up 6";
        let info = [
            block(0x10, &[counts, times, 4096u32.to_le_bytes().into()].concat()),
            block(0x11, &[&(uname.len() as u32).to_le_bytes()[..], uname].concat()),
            block(0x14, &[0; 8]),
        ];
        let front = [&2u32.to_be_bytes()[..], &block(1, &info.concat())].concat();
        let mut file = BufWriter::new(File::create(path).unwrap());
        file.write_all(&[&front[..], &0u64.to_le_bytes(), &0x201u64.to_le_bytes()].concat())
            .unwrap();
        let mut trace =
            MadeUpTrace { file, size_offset: front.len() as u64, time: 1 << 40, workers, jobs: 0 };
        trace.record(0xffff, &[0x7fcf_ffff, APPLICATION, 0x80_0000]);
        trace.record(0x5122, &[0, APPLICATION]);
        for worker in 0..workers {
            let thread = FIRST_WORKER_THREAD + worker;
            trace.record(0x5100, &[0x100, worker, worker, 0, worker, 1, thread]);
            trace.record(0x5101, &[thread, worker]);
            trace.record(0x5118, &[thread]);
        }
        trace
    }

    fn record(&mut self, code: u64, parameters: &[u64]) {
        self.time += 100;
        let head = [self.time, 0, code << 8 | (parameters.len() as u64 + 1)];
        for word in head.iter().chain(parameters) {
            self.file.write_all(&word.to_le_bytes()).unwrap();
        }
    }

    /// Submits tasks that never run.
    pub fn submit(&mut self, tasks: u64) -> &mut Self {
        for _ in 0..tasks {
            self.jobs += 1;
            self.record(0x5106, &[0, APPLICATION]);
            self.record(0x511a, &[self.jobs, NONE, NONE, self.jobs, 0, 0, APPLICATION]);
        }
        self
    }

    /// Registers tiles that are never unregistered.
    pub fn register(&mut self, handles: u64) -> &mut Self {
        for handle in 0..handles {
            self.record(0x517c, &[0x5600_0000_0000 + handle * 1024, 4, NONE, 0, word("M9x9x1")]);
        }
        self
    }

    /// Runs tasks of a millisecond, named "work", on each worker in turn.
    pub fn run(&mut self, tasks: u64) -> &mut Self {
        for _ in 0..tasks {
            let job = self.submit(1).jobs;
            let worker = job % self.workers;
            let thread = FIRST_WORKER_THREAD + worker;
            self.record(0x5104, &[job, 0, APPLICATION]);
            self.record(0x5105, &[job, 0, thread]);
            self.record(0x5119, &[thread]);
            self.record(0x512b, &[job, thread, word("work")]);
            self.record(0x5102, &[job, 0, worker, 0]);
            self.time += 1_000_000;
            self.record(0x5103, &[job, 4, 7, worker, thread, word("cpu0")]);
            self.record(0x5125, &[job, thread]);
            self.record(0x5118, &[thread]);
        }
        self
    }

    pub fn flush(&mut self) {
        let size = self.file.stream_position().unwrap() - self.size_offset;
        self.file.get_ref().write_all_at(&size.to_le_bytes(), self.size_offset).unwrap();
    }
}
