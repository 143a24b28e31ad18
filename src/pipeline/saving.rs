//! Saves a pipeline as a cache, and brings it back as it was. The caller saves its own sink.
//!
//! This is the model's private state as serde writes it, so only the same build can read it, and
//! nothing in it is checked.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use super::decoder::{Decoder, Observers};
use super::warnings::Warnings;
use super::{FirstFlush, Options, Pipeline};
use crate::fxt::{Framer, OwnedRecord};
use crate::model::timeline::Timeline;
use crate::model::{Model, Sink, saving};
use crate::starpu::Layout;

/// Generic, so that one definition serves to save borrowed parts and to restore owned ones.
#[derive(Serialize, Deserialize)]
struct Saved<Fr, La, Wt, Mo, Ob, Wn> {
    events_offset: u64,
    first_flush: Option<FirstFlush>,
    finished: bool,
    framer: Fr,
    layout: La,
    waiting: Wt,
    model: Mo,
    observers: Ob,
    warnings: Wn,
}

type Borrowed<'a> =
    Saved<&'a Framer, &'a Layout, &'a [OwnedRecord], &'a Model, &'a Observers, &'a Warnings>;
type Owned = Saved<Framer, Layout, Vec<OwnedRecord>, Model, Observers, Warnings>;

fn read(input: &mut dyn Read, options: Options) -> io::Result<Owned> {
    let mut saved: Owned = saving::read(input)?;
    options.configure(&mut saved.model);
    saved.observers.diagnoser.set_thresholds(options.thresholds);
    saved.observers.exports_only |= options.exports_only;
    let timeline = &mut saved.observers.timeline;
    if !options.timeline {
        *timeline = None;
    } else if timeline.is_none() {
        *timeline = Some(Timeline::default());
    }
    Ok(saved)
}

impl<S: Sink> Pipeline<S> {
    /// Equal states give equal bytes. It makes small writes, so give it a buffered output.
    pub fn save_to(&self, output: &mut impl Write) -> io::Result<()> {
        let Decoder { layout, waiting, model, sinks: (observers, _), warnings } = &self.decoder;
        let saved: Borrowed = Saved {
            events_offset: self.events_offset,
            first_flush: self.first_flush,
            finished: self.finished,
            framer: &self.framer,
            layout,
            waiting: waiting.as_slice(),
            model,
            observers,
            warnings,
        };
        saving::write(&saved, output)
    }

    /// Feed it next the bytes from `offset` on. It makes small reads, so give it a buffered input.
    /// Call `Sink::join` on a sink that was not saved with it.
    pub fn restore(mut input: impl Read, options: Options, sink: S) -> io::Result<Self> {
        let cache_stamp = options.cache_stamp();
        let Saved {
            events_offset,
            first_flush,
            finished,
            framer,
            layout,
            waiting,
            model,
            observers,
            warnings,
        } = read(&mut input, options)?;
        let decoder = Decoder { layout, waiting, model, sinks: (observers, sink), warnings };
        Ok(Pipeline {
            framer,
            decoder,
            events_offset,
            first_flush,
            finished,
            memory_share: None,
            cache_stamp,
        })
    }
}
