//! The readers, on bytes in memory, for the fuzz targets and the property tests. Not a stable API.

pub mod base;
pub mod foreign;

use std::ops::Range;

use crate::export::{Exporters, OutputKind};
use crate::fxt::Header;
use crate::input::tail::Tail;
use crate::model::{Limits, saving};
use crate::pipeline::{Options, Pipeline};

/// How to decode a trace. The default is as the daemon does, in one read.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The sizes of the reads, in turn.
    pub sizes: Vec<usize>,
    /// After each read, go on from a saved copy of the pipeline and the Paje writer.
    pub restores: bool,
    pub memory_share: Option<usize>,
    pub group_names: bool,
    pub range: Option<Range<u64>>,
}

pub struct Decoded {
    /// What each read appends to the Paje file, and last what its end does.
    pub appends: Vec<Vec<u8>>,
    /// A JSON array: the figures after a long silence, and the final ones.
    pub figures: String,
    /// The saved pipeline before its end.
    pub state: Vec<u8>,
    /// The most memory that the pipeline said it held after a read.
    pub peak_memory: usize,
}

impl Plan {
    /// Returns `None` if the trace has no whole header.
    pub fn decode(&self, bytes: &[u8]) -> Option<Decoded> {
        let header = Header::parse(bytes).ok()??;
        let paje = Exporters::for_run(true, false);
        let mut pipeline = self.with_share(Pipeline::new(&header, self.options(), paje));
        let mut appends = Vec::new();
        let mut peak_memory = 0;
        let mut sizes = self.sizes.iter().cycle();
        while let rest @ [_, ..] = &bytes[pipeline.offset() as usize..] {
            let size = sizes.next().map_or(rest.len(), |size| *size.clamp(&1, &rest.len()));
            pipeline.feed(&rest[..size]);
            appends.push(take_output(&mut pipeline));
            peak_memory = peak_memory.max(pipeline.memory_bytes());
            if self.restores {
                pipeline = self.restored(pipeline);
            }
        }
        let model = pipeline.model();
        let last_record = model.origin().map(|origin| origin.saturating_add(model.now()));
        let live = pipeline.snapshot(last_record.map(|time| time.saturating_add(1 << 36)));
        let state = saved(&pipeline);
        pipeline.finish();
        appends.push(take_output(&mut pipeline));
        let figures = serde_json::to_string(&(live, pipeline.snapshot(None))).ok()?;
        Some(Decoded { appends, figures, state, peak_memory })
    }

    fn options(&self) -> Options {
        Options {
            limits: Limits::LIVE,
            timeline: true,
            group_names: self.group_names,
            range: self.range.clone(),
            ..Options::default()
        }
    }

    fn with_share(&self, mut pipeline: Pipeline<Exporters>) -> Pipeline<Exporters> {
        if let Some(share) = self.memory_share {
            pipeline.set_memory_share(share);
        }
        pipeline
    }

    fn restored(&self, mut pipeline: Pipeline<Exporters>) -> Pipeline<Exporters> {
        let paje = saving::to_bytes(pipeline.sink());
        let paje = saving::read(&mut &paje[..]).expect("a saved writer can be restored");
        let restored = Pipeline::restore(saved(&pipeline).as_slice(), self.options(), paje);
        self.with_share(restored.expect("a saved pipeline can be restored"))
    }
}

fn saved(pipeline: &Pipeline<Exporters>) -> Vec<u8> {
    let mut state = Vec::new();
    pipeline.save_to(&mut state).expect("memory takes any bytes");
    state
}

fn take_output(pipeline: &mut Pipeline<Exporters>) -> Vec<u8> {
    let output = pipeline.sink().output(OutputKind::Paje);
    output.map(|output| std::mem::take(output).bytes().to_vec()).unwrap_or_default()
}

/// What the daemon appends to the Paje file after each read of this size.
pub fn appends(bytes: &[u8], size: usize) -> Vec<Vec<u8>> {
    let decoded = Plan { sizes: vec![size], ..Plan::default() }.decode(bytes);
    let mut appends = decoded.map(|decoded| decoded.appends).unwrap_or_default();
    appends.pop();
    appends
}

/// Decodes a trace as the daemon does, in reads of these sizes in turn. Returns its Paje file and
/// its figures, or `None` if it has no whole header.
pub fn trace_in_pieces(bytes: &[u8], sizes: &[usize]) -> Option<(Vec<u8>, String)> {
    let decoded = Plan { sizes: sizes.to_vec(), ..Plan::default() }.decode(bytes)?;
    Some((decoded.appends.concat(), decoded.figures))
}

pub fn trace(bytes: &[u8]) {
    trace_in_pieces(bytes, &[1000]);
}

/// Reads a tail file, and decodes the records that it holds.
pub fn tail(bytes: &[u8]) {
    let tail = Tail::new(bytes);
    let Ok(Some(state)) = tail.state() else { return };
    let paje = Exporters::for_run(true, false);
    let mut pipeline = Pipeline::new(&state.header(), Options::offline(None), paje);
    let (mut offset, mut chunk) = (state.start, [0; 1000]);
    while let Ok(count @ 1..) = tail.read(&state, offset, &mut chunk) {
        pipeline.feed(&chunk[..count]);
        offset += count as u64;
    }
    pipeline.snapshot(state.look.monotonic);
    pipeline.finish();
}
