//! Joins a run to its files on the writer thread: tasks go one way, and news the other.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use super::files::{News, RunFiles};
use super::settings::{Outputs, Settings};
use super::writer_thread::WriterThread;
use crate::export::buffer::Buffer;
use crate::os::audience::Audience;

pub struct Link {
    pub settings: Arc<Settings>,
    pub writer: Arc<WriterThread>,
    /// Only the writer thread locks it.
    files: Arc<Mutex<Option<RunFiles>>>,
    news: mpsc::Receiver<News>,
    paje_bytes: Arc<AtomicU64>,
    undone_tasks: Arc<AtomicUsize>,
    /// Those of them that write lines.
    undone_writes: Arc<AtomicUsize>,
}

/// Counts a task until it has been done, or has failed.
struct Counted(Arc<AtomicUsize>);

impl Counted {
    fn among(count: &Arc<AtomicUsize>) -> Counted {
        count.fetch_add(1, Ordering::Relaxed);
        Counted(count.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}

impl Link {
    pub fn new(outputs: &Outputs, settings: Arc<Settings>, audience: Audience) -> Link {
        let (sender, news) = mpsc::channel();
        let paje_bytes = Arc::<AtomicU64>::default();
        let files = RunFiles::new(settings.clone(), audience, sender, paje_bytes.clone());
        Link {
            settings,
            writer: outputs.writer.clone(),
            files: Arc::new(Mutex::new(Some(files))),
            news,
            paje_bytes,
            undone_tasks: Arc::default(),
            undone_writes: Arc::default(),
        }
    }

    pub fn ask(&self, task: impl FnOnce(&mut RunFiles) + Send + 'static) {
        let files = self.files.clone();
        let counted = Counted::among(&self.undone_tasks);
        self.writer.submit(move || {
            with_files(&files, task);
            drop(counted);
        });
    }

    /// Takes the buffer away, and has its lines written if there are any.
    pub fn write(
        &self,
        lines: &mut Buffer,
        task: impl FnOnce(&mut RunFiles, &[u8]) + Send + 'static,
    ) {
        let lines = std::mem::take(lines);
        if lines.bytes().is_empty() {
            return self.writer.give_back(lines);
        }
        let files = self.files.clone();
        let counted = [&self.undone_tasks, &self.undone_writes].map(Counted::among);
        self.writer.submit_lines(lines, move |lines| {
            with_files(&files, |files| task(files, lines));
            drop(counted);
        });
    }

    pub fn next_news(&self) -> Option<News> {
        self.news.try_recv().ok()
    }

    pub fn is_idle(&self) -> bool {
        self.undone_tasks.load(Ordering::Acquire) == 0
    }

    pub fn has_written_lines(&self) -> bool {
        self.undone_writes.load(Ordering::Acquire) == 0
    }

    /// Returns whether all tasks are done.
    pub fn wait(&self, patience: Duration) -> bool {
        self.writer.wait_for(patience, || self.is_idle())
    }

    pub fn paje_bytes(&self) -> u64 {
        self.paje_bytes.load(Ordering::Relaxed)
    }
}

impl Drop for Link {
    /// Closing a file can wait for its disk too.
    fn drop(&mut self) {
        let files = self.files.clone();
        self.writer.submit(move || *files.lock().unwrap_or_else(PoisonError::into_inner) = None);
    }
}

fn with_files(files: &Mutex<Option<RunFiles>>, task: impl FnOnce(&mut RunFiles)) {
    if let Some(files) = files.lock().unwrap_or_else(PoisonError::into_inner).as_mut() {
        files.guarded(task);
    }
}
