//! Saves a pipeline, and brings it back as it was. The caller saves the pipeline's own sink.
//!
//! The format is a version number and then a map of named fields, both in MessagePack. A field that
//! is added later needs `#[serde(default)]`; any other change needs a new version and a migration.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use super::decoder::{Decoder, Observers};
use super::warnings::Warnings;
use super::{FirstFlush, Options, Pipeline};
use crate::fxt::{Framer, OwnedRecord};
use crate::model::timeline::Timeline;
use crate::model::{Model, Sink, saving};
use crate::starpu::Layout;

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("saved in version {0} of its format, and this fxtail reads version {VERSION}")]
    Version(u32),
    #[error("the saved state cannot be read: {0}")]
    Unreadable(#[from] io::Error),
}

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

fn write(saved: &Borrowed, output: &mut dyn Write) -> io::Result<()> {
    saving::write(&VERSION, output)?;
    saving::write(saved, output)
}

fn read(input: &mut dyn Read, options: Options) -> Result<Owned, RestoreError> {
    let version = saving::read(input)?;
    if version != VERSION {
        return Err(RestoreError::Version(version));
    }
    let mut saved: Owned = saving::read(input)?;
    options.configure(&mut saved.model);
    saved.observers.diagnoser.set_thresholds(options.thresholds);
    saved.observers.exports_only |= options.exports_only;
    let timeline = &mut saved.observers.timeline;
    if !options.timeline {
        *timeline = None;
    } else if timeline.is_none() {
        timeline.insert(Timeline::default()).join(&saved.model);
    }
    Ok(saved)
}

impl<S: Sink> Pipeline<S> {
    /// Equal states give equal bytes. It makes small writes, so give it a buffered output.
    pub fn save_to(&self, output: &mut impl Write) -> io::Result<()> {
        let Decoder { layout, waiting, model, sinks: (observers, _), warnings } = &self.decoder;
        let saved = Saved {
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
        write(&saved, output)
    }

    /// Feed it next the bytes from `offset` on. It reads no more than was saved, in small reads, so
    /// give it a buffered input. All of `options` holds, but for the layout.
    /// Call `Sink::join` on a sink that was not saved with it.
    pub fn restore(mut input: impl Read, options: Options, sink: S) -> Result<Self, RestoreError> {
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
        Ok(Pipeline { framer, decoder, events_offset, first_flush, finished, memory_share: None })
    }
}
