//! All the writers of one trace, as the one sink that `convert` and the daemon give a pipeline.
//!
//! Both use this very type, so the decoder is compiled once for them. The writers of text are
//! inlined into it. Those on the slice layer are called dynamically, and cost one test when absent.

use serde::{Deserialize, Serialize};

use super::buffer::Buffer;
use super::otf2::Otf2Writer;
use super::paje::{self, PajeWriter};
use super::perfetto::PerfettoWriter;
use super::side_files::SideFiles;
use super::tables::Tables;
use super::{OutputKind, present};
use crate::model::{Change, Model, Sink};
use crate::pipeline::merge::Mailbox;
use crate::pipeline::slices::{
    InRange, ModelSlices, ModelSlicesOptions, SliceSink, Slices, TimeRange,
};

/// In a growing Perfetto file, an arrow starts from none but this many of the latest tasks.
const LIVE_REMEMBERED_TASKS: usize = 1 << 15;

/// A writer of slices, with all that feeds it from the model.
pub type SliceExporter<W> = Box<ModelSlices<InRange<W>>>;

pub fn slice_exporter<W: SliceSink + 'static>(
    options: ModelSlicesOptions,
    part: u32,
    range: TimeRange,
    writer: W,
) -> SliceExporter<W> {
    Box::new(ModelSlices::new(options, Slices::for_part(part, InRange::new(range, writer))))
}

/// The life cycle:
///
/// 1. Make it, or restore it together with its pipeline. A new one that is given to a restored
///    pipeline is told so by `Sink::join`.
/// 2. Feed the pipeline, and take each `output` between feeds. The outputs grow by whole lines or
///    packets, and depend on the trace's bytes alone.
/// 3. Between feeds, `end_segment` and `begin_segment` start a new file, and `stop` ends one.
/// 4. Finish the pipeline, and take the outputs once more.
#[derive(Default, Serialize, Deserialize)]
pub struct Exporters {
    pub paje: Option<PajeWriter>,
    pub perfetto: Option<SliceExporter<PerfettoWriter>>,
    /// Only `convert` has the others, and it saves nothing.
    #[serde(skip)]
    pub otf2: Option<SliceExporter<Otf2Writer>>,
    #[serde(skip)]
    pub side_files: Option<Box<SideFiles>>,
    #[serde(skip)]
    pub tables: Option<Box<Tables>>,
    #[serde(skip)]
    pub mailbox: Option<Mailbox>,
}

impl Exporters {
    /// The files that the daemon grows.
    pub fn for_run(paje: bool, perfetto: bool) -> Exporters {
        let options =
            ModelSlicesOptions { remembered_tasks: LIVE_REMEMBERED_TASKS, ..Default::default() };
        Exporters {
            paje: paje.then(|| PajeWriter::new(paje::Options::default())),
            perfetto: perfetto.then(|| growing_perfetto(options)),
            ..Exporters::default()
        }
    }

    /// What has been written to a file since its buffer was last emptied.
    pub fn output(&mut self, kind: OutputKind) -> Option<&mut Buffer> {
        match kind {
            OutputKind::Paje => Some(self.paje.as_mut()?.output()),
            OutputKind::Perfetto => Some(self.perfetto.as_mut()?.slices.sink.sink.output()),
            _ => self.side_files.as_mut()?.output(kind),
        }
    }

    pub fn stop(&mut self, kind: OutputKind) {
        match kind {
            OutputKind::Paje => self.paje = None,
            OutputKind::Perfetto => self.perfetto = None,
            _ => {}
        }
    }

    /// Ends what is open at the model's present. Take the output before `begin_segment`.
    pub fn end_segment(&mut self, kind: OutputKind, model: &Model) {
        match (kind, &mut self.paje, &mut self.perfetto) {
            (OutputKind::Paje, Some(paje), _) => paje.end_segment(model),
            (OutputKind::Perfetto, _, Some(perfetto)) => {
                perfetto.apply(model, model.now(), Change::Settled);
            }
            _ => {}
        }
    }

    /// What follows is a file that can be read alone.
    pub fn begin_segment(&mut self, kind: OutputKind, model: &Model) {
        match (kind, &mut self.paje, &mut self.perfetto) {
            (OutputKind::Paje, Some(paje), _) => paje.begin_segment(model),
            (OutputKind::Perfetto, _, Some(perfetto)) => {
                let mut next = growing_perfetto(perfetto.options().clone());
                next.follow(perfetto);
                *perfetto = next;
                present::replay(model, perfetto);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn apply_to_slices(&mut self, model: &Model, time: u64, change: Change) {
        self.perfetto.apply(model, time, change);
        self.otf2.apply(model, time, change);
    }
}

fn growing_perfetto(options: ModelSlicesOptions) -> SliceExporter<PerfettoWriter> {
    slice_exporter(options, 0, TimeRange::default(), PerfettoWriter::new(0))
}

impl Sink for Exporters {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        self.paje.apply(model, time, change);
        self.mailbox.apply(model, time, change);
        if let Some(side_files) = &mut self.side_files {
            SideFiles::apply(side_files, model, time, change);
        }
        self.tables.apply(model, time, change);
        if self.perfetto.is_some() | self.otf2.is_some() {
            self.apply_to_slices(model, time, change);
        }
    }

    #[inline(always)]
    fn record(&mut self, code: u32) {
        if let Some(side_files) = &mut self.side_files {
            SideFiles::record(side_files, code);
        }
    }

    fn join(&mut self, model: &Model) {
        self.paje.join(model);
        self.mailbox.join(model);
        self.side_files.join(model);
        present::replay(model, &mut self.perfetto);
        present::replay(model, &mut self.otf2);
    }

    fn memory_bytes(&self) -> usize {
        self.paje.memory_bytes() + self.perfetto.memory_bytes()
    }

    fn shed(&mut self, model: &Model, keep_bytes: usize) -> u64 {
        let dropped = self.paje.shed(model, keep_bytes);
        dropped + self.perfetto.shed(model, keep_bytes.saturating_sub(self.paje.memory_bytes()))
    }
}
