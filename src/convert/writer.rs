//! Writes on a thread of its own, so that decoding goes on meanwhile.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;

use anyhow::{Context, anyhow};

use super::destination::Destination;
use super::destination::cannot_write;
use crate::export::buffer::Buffer;

const QUEUED_BUFFERS: usize = 8;

pub struct Writer {
    full: Option<SyncSender<(usize, Buffer)>>,
    emptied: Receiver<Buffer>,
    thread: Option<JoinHandle<anyhow::Result<()>>>,
}

impl Writer {
    /// The paths are for error messages.
    pub fn start(mut destinations: Vec<(PathBuf, Destination)>) -> anyhow::Result<Writer> {
        let (full, queue) = mpsc::sync_channel::<(usize, Buffer)>(QUEUED_BUFFERS);
        let (give_back, emptied) = mpsc::channel();
        let thread = std::thread::Builder::new().name("writer".into()).spawn(move || {
            for (index, mut buffer) in queue {
                let (path, destination) = &mut destinations[index];
                destination.write(buffer.bytes()).with_context(cannot_write(path))?;
                buffer.clear();
                let _ = give_back.send(buffer);
            }
            destinations.into_iter().try_for_each(|(path, destination)| {
                destination.close().with_context(cannot_write(&path))
            })
        })?;
        Ok(Writer { full: Some(full), emptied, thread: Some(thread) })
    }

    /// Takes the buffer's text, and leaves an empty buffer in its place.
    pub fn write(&mut self, destination: usize, buffer: &mut Buffer) -> anyhow::Result<()> {
        let text = std::mem::replace(buffer, self.emptied.try_recv().unwrap_or_default());
        match self.full.as_ref().map(|full| full.send((destination, text))) {
            Some(Ok(())) => Ok(()),
            _ => self.finish(),
        }
    }

    /// Waits until all is written, or for the error that stopped it.
    pub fn finish(&mut self) -> anyhow::Result<()> {
        self.full = None;
        let outcome = self.thread.take().and_then(|thread| thread.join().ok());
        outcome.unwrap_or_else(|| Err(anyhow!("the writing thread has stopped")))
    }
}
