//! All the writers of one trace, as the one sink that `convert` and the daemon give a pipeline.

use serde::{Deserialize, Serialize};

use super::OutputKind;
use super::buffer::Buffer;
use super::paje::{self, PajeWriter};
use crate::model::{Change, Model, Sink};

/// The life cycle:
///
/// 1. Make it, or restore it together with its pipeline. A new one that is given to a restored
///    pipeline is told so by `Sink::join`.
/// 2. Feed the pipeline, and take each `output` between feeds. The outputs grow by whole lines or
///    packets, and depend on the trace's bytes alone.
/// 3. Between feeds, `end_segment` and `begin_segment` start a new file, and `stop` ends one.
/// 4. Finish the pipeline, and take the outputs once more.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exporters {
    pub paje: Option<PajeWriter>,
}

impl Exporters {
    /// The files that the daemon grows.
    pub fn for_run(paje: bool, _perfetto: bool) -> Exporters {
        Exporters { paje: paje.then(|| PajeWriter::new(paje::Options::default())) }
    }

    /// What has been written to a file since its buffer was last emptied.
    pub fn output(&mut self, kind: OutputKind) -> Option<&mut Buffer> {
        match kind {
            OutputKind::Paje => Some(self.paje.as_mut()?.output()),
            _ => None,
        }
    }

    pub fn stop(&mut self, kind: OutputKind) {
        if kind == OutputKind::Paje {
            self.paje = None;
        }
    }

    pub fn end_segment(&mut self, kind: OutputKind, model: &Model) {
        if let (OutputKind::Paje, Some(paje)) = (kind, &mut self.paje) {
            paje.end_segment(model);
        }
    }

    pub fn begin_segment(&mut self, kind: OutputKind, model: &Model) {
        if let (OutputKind::Paje, Some(paje)) = (kind, &mut self.paje) {
            paje.begin_segment(model);
        }
    }
}

impl Sink for Exporters {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        self.paje.apply(model, time, change);
    }

    fn join(&mut self, model: &Model) {
        self.paje.join(model);
    }

    fn memory_bytes(&self) -> usize {
        self.paje.memory_bytes()
    }

    fn shed(&mut self, model: &Model, keep_bytes: usize) -> u64 {
        self.paje.shed(model, keep_bytes)
    }
}
