//! Where decoding begins: at a cache, else at the base of a trimmed trace, else at the first record.

use super::RunReader;
use crate::input::checkpoint::CheckpointHead;
use crate::input::trimmed;
use crate::model::Sink;
use crate::pipeline::{Options, Pipeline};

/// A pipeline as a checkpoint had it.
pub struct Resumed<S> {
    pub head: CheckpointHead,
    pub pipeline: Pipeline<S>,
}

pub struct Begun<S> {
    /// The next bytes that are read are for this.
    pub pipeline: Pipeline<S>,
    /// Of the checkpoint that stands for the records before them.
    pub head: Option<CheckpointHead>,
    /// Why the base cannot be used. Until there is another, the hole is read as it is.
    pub warning: Option<String>,
}

impl RunReader {
    /// A cache has its own sink. Any other pipeline gets this one, which joins a trimmed run where
    /// its records begin.
    pub fn begin<S: Sink>(
        &mut self,
        cache: Option<Resumed<S>>,
        options: Options,
        sink: S,
    ) -> Begun<S> {
        let begun = match (cache, &self.base) {
            (Some(Resumed { head, pipeline }), _) => {
                Begun { pipeline, head: Some(head), warning: None }
            }
            (None, None) => Begun {
                pipeline: Pipeline::new(&self.header, options, sink),
                head: None,
                warning: None,
            },
            (None, Some(base)) => match base.restore(options.clone(), ()) {
                Ok(restored) => {
                    let mut pipeline = restored.with_sink(sink);
                    let (model, sink) = pipeline.model_and_sink();
                    sink.join(model);
                    Begun { pipeline, head: Some(base.head.clone()), warning: None }
                }
                Err(error) => {
                    self.base = None;
                    let warning = format!("{} is not used: {error}", trimmed::base_name(&self.key));
                    Begun { warning: Some(warning), ..self.begin(None, options, sink) }
                }
            },
        };
        self.checksums = begun.head.as_ref().map(|head| head.checksums.clone()).unwrap_or_default();
        self.checksums.forget_before(self.dropped_bytes());
        self.seek(begun.head.as_ref().map_or(0, |head| head.position));
        begun
    }

    pub fn seek(&mut self, position: u64) {
        self.position = position;
        self.blocked = false;
    }
}
