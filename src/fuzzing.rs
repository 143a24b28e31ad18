//! The readers, on bytes in memory, for the fuzz targets and the property tests. Not a stable API.

use crate::export::paje::PajeWriter;
use crate::fxt::Header;
use crate::input::tail::Tail;
use crate::model::Limits;
use crate::pipeline::{Options, Pipeline};

/// A pipeline like the daemon's, and the records to feed it.
fn start(bytes: &[u8]) -> Option<(Pipeline<PajeWriter>, &[u8])> {
    let header = Header::parse(bytes).ok()??;
    let options = Options { limits: Limits::LIVE, timeline: true, ..Options::offline(None) };
    let pipeline = Pipeline::new(&header, options, PajeWriter::new(Default::default()));
    Some((pipeline, &bytes[header.events_offset() as usize..]))
}

/// What the daemon appends to the Paje file after each read of this size.
pub fn appends(bytes: &[u8], size: usize) -> Vec<Vec<u8>> {
    let Some((mut pipeline, records)) = start(bytes) else { return Vec::new() };
    let append = |piece| {
        pipeline.feed(piece);
        std::mem::take(pipeline.sink().output()).bytes().to_vec()
    };
    records.chunks(size).map(append).collect()
}

/// Decodes a trace as the daemon does, in reads of these sizes in turn. Returns its Paje file and
/// its figures, or `None` if it has no whole header.
pub fn trace_in_pieces(bytes: &[u8], sizes: &[usize]) -> Option<(Vec<u8>, String)> {
    let (mut pipeline, mut rest) = start(bytes)?;
    for size in sizes.iter().cycle() {
        let Some((piece, after)) = rest.split_at_checked((*size).max(1)) else { break };
        pipeline.feed(piece);
        rest = after;
    }
    pipeline.feed(rest);
    let later = pipeline
        .model()
        .origin()
        .map(|origin| origin.saturating_add(pipeline.model().now()).saturating_add(1 << 36));
    let live = pipeline.snapshot(later);
    pipeline.finish();
    let figures = serde_json::to_string(&(live, pipeline.snapshot(None))).ok()?;
    Some((pipeline.sink().output().bytes().to_vec(), figures))
}

pub fn trace(bytes: &[u8]) {
    trace_in_pieces(bytes, &[1000]);
}

/// Reads a tail file, and decodes the records that it holds.
pub fn tail(bytes: &[u8]) {
    let tail = Tail::new(bytes);
    let Ok(Some(state)) = tail.state() else { return };
    let paje = PajeWriter::new(Default::default());
    let mut pipeline = Pipeline::new(&state.header(), Options::offline(None), paje);
    let (mut offset, mut chunk) = (state.start, [0; 1000]);
    while let Ok(count @ 1..) = tail.read(&state, offset, &mut chunk) {
        pipeline.feed(&chunk[..count]);
        offset += count as u64;
    }
    pipeline.snapshot(state.look.monotonic);
    pipeline.finish();
}
