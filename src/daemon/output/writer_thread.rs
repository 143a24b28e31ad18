//! The thread that writes every Paje file, while the next lines are being made.

use std::io;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use super::paje_file::{PajeFile, Stop};
use crate::export::buffer::Buffer;

/// More than this would only hide a slow disk. The trace file is the queue.
const MAX_UNWRITTEN: usize = 4;

/// A file, as both threads see it.
pub struct Target {
    file: Mutex<Option<PajeFile>>,
    unwritten: AtomicUsize,
    bytes: AtomicU64,
    stop: OnceLock<Stop>,
}

struct Job {
    target: Arc<Target>,
    lines: Buffer,
    is_last: bool,
}

pub struct WriterThread {
    jobs: Option<mpsc::Sender<Job>>,
    returned: mpsc::Receiver<Buffer>,
    unwritten: usize,
    spare: Vec<Buffer>,
    thread: Option<JoinHandle<()>>,
}

impl Target {
    pub fn new(file: PajeFile) -> Arc<Target> {
        let (unwritten, bytes) = (AtomicUsize::new(0), AtomicU64::new(file.len()));
        Arc::new(Target { file: Mutex::new(Some(file)), unwritten, bytes, stop: OnceLock::new() })
    }

    pub fn is_written(&self) -> bool {
        self.unwritten.load(Ordering::Acquire) == 0
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    pub fn stop(&self) -> Option<&Stop> {
        self.stop.get()
    }

    /// Once this returns, nothing more is written.
    pub fn abandon(&self) {
        *self.lock() = None;
    }

    fn lock(&self) -> MutexGuard<'_, Option<PajeFile>> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, lines: &[u8], is_last: bool) {
        if let Some(file) = self.lock().as_mut().filter(|_| self.stop().is_none()) {
            let outcome = file.put(lines).and_then(|()| if is_last { file.end() } else { Ok(()) });
            self.bytes.store(file.len(), Ordering::Relaxed);
            if let Err(stop) = outcome {
                self.stop.get_or_init(|| stop);
            }
        }
        self.unwritten.fetch_sub(1, Ordering::Release);
    }
}

impl WriterThread {
    pub fn start() -> io::Result<WriterThread> {
        let (jobs, queue) = mpsc::channel();
        let (give_back, returned) = mpsc::channel();
        let thread = std::thread::Builder::new().name("write".into()).spawn(move || {
            for Job { target, mut lines, is_last } in queue {
                target.write(lines.bytes(), is_last);
                lines.clear();
                let _ = give_back.send(lines);
            }
        })?;
        Ok(WriterThread {
            jobs: Some(jobs),
            returned,
            unwritten: 0,
            spare: Vec::new(),
            thread: Some(thread),
        })
    }

    /// Waits a while for the disk to take more.
    pub fn has_room(&mut self, patience: Duration) -> bool {
        self.wait_for(MAX_UNWRITTEN - 1, patience)
    }

    /// Waits a while for all to be written.
    pub fn settle(&mut self, patience: Duration) -> bool {
        self.wait_for(0, patience)
    }

    fn wait_for(&mut self, most_unwritten: usize, patience: Duration) -> bool {
        loop {
            let patience = if self.unwritten > most_unwritten { patience } else { Duration::ZERO };
            let Ok(buffer) = self.returned.recv_timeout(patience) else {
                return self.unwritten <= most_unwritten;
            };
            self.unwritten -= 1;
            if self.spare.len() < MAX_UNWRITTEN {
                self.spare.push(buffer);
            }
        }
    }

    /// Gives a run a buffer that has grown already. Between its turns, a run holds none.
    pub fn lend(&mut self, lines: &mut Buffer) {
        let mut lent = self.spare.pop().unwrap_or_default();
        lent.put(lines.bytes());
        *lines = lent;
    }

    /// Takes the buffer away, and has its lines written.
    pub fn write(&mut self, target: &Arc<Target>, lines: &mut Buffer, is_last: bool) {
        let job = Job { target: target.clone(), lines: std::mem::take(lines), is_last };
        target.unwritten.fetch_add(1, Ordering::Relaxed);
        if self.jobs.as_ref().is_some_and(|jobs| jobs.send(job).is_ok()) {
            self.unwritten += 1;
        }
    }

    pub fn release_buffers(&mut self) {
        self.spare.clear();
    }
}

impl Drop for WriterThread {
    fn drop(&mut self) {
        self.jobs = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
