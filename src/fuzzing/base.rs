//! Bases, below their file's checksums and compression.
//!
//! An input is MessagePack: the records that follow the base, as one binary value, and the state.

use std::hint::black_box;

use crate::base::{self, Base, version_1};
use crate::export::Exporters;
use crate::model::timeline::Grid;
use crate::model::{Limits, Sink};
use crate::pipeline::{Options, Pipeline};

const MAX_BYTES: u64 = 32 << 20;

/// Returns the figures, after a long silence and at the end, or why the base is refused.
pub fn current(input: &[u8]) -> Result<String, String> {
    go_on(input, |state| base::read(state, MAX_BYTES))
}

/// The same for the state in a checkpoint of version 1.
pub fn migrated(input: &[u8]) -> Result<String, String> {
    go_on(input, |state| version_1::read(state, MAX_BYTES))
}

/// An input for `migrated` as one for `current`, by way of the model.
pub fn converted(input: &[u8]) -> Result<Vec<u8>, String> {
    let (_, state) = split(input)?;
    let pipeline = rebuilt(version_1::read(state, MAX_BYTES))?;
    let mut converted = input[..input.len() - state.len()].to_vec();
    pipeline.to_base().write_to(&mut converted).map_err(|error| error.to_string())?;
    Ok(converted)
}

/// The state of an input for `current`, read and written again without the model.
pub fn rewritten(input: &[u8]) -> Result<Vec<u8>, String> {
    let (_, state) = split(input)?;
    let saved: Base = base::read(state, MAX_BYTES).map_err(|error| error.0)?;
    let mut rewritten = input[..input.len() - state.len()].to_vec();
    saved.write_to(&mut rewritten).map_err(|error| error.to_string())?;
    Ok(rewritten)
}

fn split(mut input: &[u8]) -> Result<(&[u8], &[u8]), String> {
    let length = rmp::decode::read_bin_len(&mut input).map_err(|error| error.to_string())?;
    input.split_at_checked(length as usize).ok_or("the records are cut short".into())
}

fn rebuilt(saved: base::Result<Base>) -> Result<Pipeline<Exporters>, String> {
    let options = Options { limits: Limits::LIVE, timeline: true, ..Options::default() };
    let pipeline =
        saved.and_then(|saved| Pipeline::from_base(saved, options, Exporters::for_run(true, true)));
    pipeline.map_err(|error| error.0)
}

fn go_on(input: &[u8], read: impl Fn(&[u8]) -> base::Result<Base>) -> Result<String, String> {
    let (records, state) = split(input)?;
    let mut pipeline = rebuilt(read(state))?;
    let (model, exporters) = pipeline.model_and_sink();
    exporters.join(model);
    black_box(pipeline.snapshot(None));
    pipeline.feed(records);
    black_box((pipeline.take_warnings(), pipeline.to_base()));
    let model = pipeline.model();
    let much_later =
        model.origin().map(|origin| origin.saturating_add(model.now()).saturating_add(1 << 40));
    let silent = pipeline.snapshot(much_later);
    pipeline.finish();
    let last = pipeline.snapshot(None);

    let timeline = &last.timeline;
    let grid = Grid { step: timeline.until / 50 + 1, columns: 0..50 };
    black_box((
        timeline.charts(0..timeline.until, 50),
        timeline.strip(),
        timeline.reduced_to(1000),
    ));
    black_box((timeline.draw_workers(&grid, None), timeline.draw_links(&grid)));
    pipeline.set_memory_share(1);
    serde_json::to_string(&(silent, last)).map_err(|error| error.to_string())
}
