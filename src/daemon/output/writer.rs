//! The executor that makes every call to the output disk, so that no run ever waits in one, and
//! the buffers in which lines go there.
//!
//! A run that has lines to write first asks `has_room`, and borrows a buffer with `lend`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::export::buffer::Buffer;
use crate::os::executor::Executor;
use crate::os::timeouts;

/// More than this would only hide a slow disk. The trace file is the queue.
const MAX_UNWRITTEN_BYTES: usize = 1 << 20;
const MAX_SPARE_BUFFERS: usize = 8;

pub struct OutputWriter {
    pub executor: Arc<Executor>,
    buffers: Arc<Mutex<Buffers>>,
}

#[derive(Default)]
struct Buffers {
    unwritten_bytes: usize,
    spare: Vec<Buffer>,
}

/// Lines on their way to the disk. Once dropped, their buffer is used again.
pub struct UnwrittenLines {
    lines: Buffer,
    buffers: Arc<Mutex<Buffers>>,
}

impl OutputWriter {
    pub fn new() -> OutputWriter {
        OutputWriter { executor: Executor::new("write"), buffers: Arc::default() }
    }

    /// Gives a run a buffer that has grown already. Between its turns, a run holds none.
    pub fn lend(&self, lines: &mut Buffer) {
        let mut lent = self.buffers.lock().spare.pop().unwrap_or_default();
        lent.put(lines.bytes());
        *lines = lent;
    }

    pub fn take_back(&self, lines: &mut Buffer) -> UnwrittenLines {
        self.buffers.lock().unwritten_bytes += lines.len();
        UnwrittenLines { lines: std::mem::take(lines), buffers: self.buffers.clone() }
    }

    pub fn free_spare_buffers(&self) {
        self.buffers.lock().spare.clear();
    }

    /// Waits a moment for the disk to take more.
    pub fn has_room(&self) -> bool {
        let has_room = || self.buffers.lock().unwritten_bytes < MAX_UNWRITTEN_BYTES;
        has_room() || self.executor.wait_until(self.timeout(), has_room)
    }

    /// How long a run's turn may wait for the disk. One that does not answer is not waited for.
    pub fn timeout(&self) -> Duration {
        if self.is_stalled(Instant::now()) { Duration::ZERO } else { timeouts::OUTPUT_WRITER }
    }

    pub fn is_stalled(&self, now: Instant) -> bool {
        self.executor.busy_for(now) >= timeouts::OUTPUT_STALL
    }
}

impl UnwrittenLines {
    pub fn bytes(&self) -> &[u8] {
        self.lines.bytes()
    }
}

impl Drop for UnwrittenLines {
    fn drop(&mut self) {
        let mut buffers = self.buffers.lock();
        buffers.unwritten_bytes -= self.lines.len();
        if buffers.spare.len() < MAX_SPARE_BUFFERS {
            self.lines.clear();
            buffers.spare.push(std::mem::take(&mut self.lines));
        }
    }
}
