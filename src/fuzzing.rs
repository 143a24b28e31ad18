//! The readers, on bytes in memory, for the fuzz targets and the property tests. Not a stable API.

use crate::fxt::Header;
use crate::model::Limits;
use crate::paje::PajeWriter;
use crate::pipeline::{Options, Pipeline};
use crate::tail::Tail;

/// Decodes a trace as the daemon does, in reads of these sizes in turn. Returns its Paje file and
/// its figures, or `None` if it has no whole header.
pub fn trace_in_pieces(bytes: &[u8], sizes: &[usize]) -> Option<(Vec<u8>, String)> {
    let header = Header::parse(bytes).ok()??;
    let options = Options { limits: Limits::LIVE, timeline: true, ..Options::offline(None) };
    let mut pipeline = Pipeline::new(&header, options, PajeWriter::new(Default::default()));
    let mut rest = &bytes[header.events_offset() as usize..];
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
