//! The thread that makes every call to the output disk, so that no run ever waits in one.
//!
//! Runs `submit` tasks, which are done in order. A run that has lines to write first asks
//! `has_room`, and borrows a buffer with `lend`.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::export::buffer::Buffer;

/// More than this would only hide a slow disk. The trace file is the queue.
const MAX_UNWRITTEN_BYTES: usize = 1 << 20;
const MAX_SPARE_BUFFERS: usize = 8;
/// A task that takes this long shows a disk that does not answer. Nobody waits for it any more.
pub const STALL: Duration = Duration::from_secs(3);
/// After this long without work, the spare buffers are freed.
const IDLE_TIME: Duration = Duration::from_secs(5);

type Task = Box<dyn FnOnce() + Send>;

/// The thread ends with the last handle, once it has done its tasks. Nothing waits for that.
pub struct WriterThread(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    task_added: Condvar,
    task_done: Condvar,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    /// When the task that is under way was begun.
    busy_since: Option<Instant>,
    unwritten_bytes: usize,
    spare: Vec<Buffer>,
    is_closed: bool,
}

impl WriterThread {
    pub fn start() -> io::Result<WriterThread> {
        let shared = Arc::<Shared>::default();
        let served = shared.clone();
        std::thread::Builder::new().name("write".into()).spawn(move || served.serve())?;
        Ok(WriterThread(shared))
    }

    pub fn submit(&self, task: impl FnOnce() + Send + 'static) {
        self.0.lock().tasks.push_back(Box::new(task));
        self.0.task_added.notify_one();
    }

    /// As `submit`, for a task that writes these lines. Their buffer is used again.
    pub fn submit_lines(&self, lines: Buffer, write: impl FnOnce(&[u8]) + Send + 'static) {
        self.0.lock().unwritten_bytes += lines.len();
        let shared = self.0.clone();
        self.submit(move || {
            write(lines.bytes());
            let mut queue = shared.lock();
            queue.unwritten_bytes -= lines.len();
            queue.keep_spare(lines);
        });
    }

    pub fn give_back(&self, buffer: Buffer) {
        self.0.lock().keep_spare(buffer);
    }

    /// Gives a run a buffer that has grown already. Between its turns, a run holds none.
    pub fn lend(&self, lines: &mut Buffer) {
        let mut lent = self.0.lock().spare.pop().unwrap_or_default();
        lent.put(lines.bytes());
        *lines = lent;
    }

    /// Waits a while for the disk to take more.
    pub fn has_room(&self, patience: Duration) -> bool {
        self.wait_until(patience, |queue| queue.unwritten_bytes < MAX_UNWRITTEN_BYTES)
    }

    /// Waits a while for something that a task brings about.
    pub fn wait_for(&self, patience: Duration, holds: impl Fn() -> bool) -> bool {
        self.wait_until(patience, |_| holds())
    }

    fn wait_until(&self, patience: Duration, holds: impl Fn(&Queue) -> bool) -> bool {
        let queue = self.0.lock();
        if queue.busy_since.is_some_and(|since| since.elapsed() >= STALL) {
            return holds(&queue);
        }
        let waited = self.0.task_done.wait_timeout_while(queue, patience, |queue| !holds(queue));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// For how long the task that is under way has been.
    pub fn busy_for(&self, now: Instant) -> Duration {
        self.0
            .lock()
            .busy_since
            .map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
    }
}

impl Drop for WriterThread {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.task_added.notify_one();
    }
}

impl Queue {
    fn keep_spare(&mut self, mut buffer: Buffer) {
        if self.spare.len() < MAX_SPARE_BUFFERS {
            buffer.clear();
            self.spare.push(buffer);
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        while let Some(task) = self.next_task() {
            task();
            self.lock().busy_since = None;
            self.task_done.notify_all();
        }
    }

    fn next_task(&self) -> Option<Task> {
        let mut queue = self.lock();
        loop {
            if let Some(task) = queue.tasks.pop_front() {
                queue.busy_since = Some(Instant::now());
                return Some(task);
            } else if queue.is_closed {
                return None;
            }
            let waited = self.task_added.wait_timeout(queue, IDLE_TIME);
            let (woken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            queue = woken;
            if wait.timed_out() {
                queue.spare.clear();
            }
        }
    }
}
