//! Reads on one thread while each pipeline decodes and formats on another.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::Recording;
use crate::model::Sink;
use crate::pipeline::{CHUNK_BYTES, Pipeline};

/// Each read wakes a thread, so they are larger than the pieces that are fed.
const READ_BYTES: usize = 4 * CHUNK_BYTES;
const QUEUED_READS: usize = 2;

#[derive(Clone)]
struct FilledBuffer {
    buffer: Arc<Vec<u8>>,
    filled: Range<usize>,
    progress: u64,
}

impl Recording {
    /// Feeds all that is left. Returns false, having read nothing, if the system refuses a thread.
    pub(super) fn feed_on_threads<S: Sink + Send>(
        &mut self,
        pipelines: &mut [&mut Pipeline<S>],
        after_chunk: &(impl Fn(&mut S, u64) -> anyhow::Result<()> + Sync),
    ) -> anyhow::Result<bool> {
        std::thread::scope(|scope| {
            let (mut queues, mut threads) = (Vec::new(), Vec::new());
            for pipeline in pipelines {
                let (queue, reads) = sync_channel(QUEUED_READS);
                let work = move || feed_each(reads, pipeline, after_chunk);
                let thread = std::thread::Builder::new().name("decode".into());
                let Ok(thread) = thread.spawn_scoped(scope, work) else { return Ok(false) };
                queues.push(queue);
                threads.push(thread);
            }
            let read = self.read_for(queues);
            for thread in threads {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            read.map(|()| true)
        })
    }

    /// Goes on until the end, or until a pipeline takes no more.
    fn read_for(&mut self, queues: Vec<SyncSender<FilledBuffer>>) -> anyhow::Result<()> {
        // Besides the queued buffers, one is being filled and one decoded. So each is free again when
        // its turn comes, and `make_mut` copies nothing.
        let mut buffers: [Arc<Vec<u8>>; QUEUED_READS + 2] = Default::default();
        for turn in (0..buffers.len()).cycle() {
            let buffer = Arc::make_mut(&mut buffers[turn]);
            buffer.resize(READ_BYTES, 0);
            let filled = self.read_into(buffer)?;
            let read =
                FilledBuffer { buffer: buffers[turn].clone(), filled, progress: self.progress() };
            if read.filled.is_empty() || queues.iter().any(|it| it.send(read.clone()).is_err()) {
                break;
            }
        }
        Ok(())
    }
}

fn feed_each<S: Sink>(
    reads: Receiver<FilledBuffer>,
    pipeline: &mut Pipeline<S>,
    after_chunk: impl Fn(&mut S, u64) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    for read in reads {
        for chunk in read.buffer[read.filled].chunks(CHUNK_BYTES) {
            pipeline.feed(chunk);
            if pipeline.refusal().is_some() {
                return Ok(());
            }
            after_chunk(pipeline.sink(), read.progress)?;
        }
    }
    Ok(())
}
