//! Keeps a pipeline within its share of memory.

use super::Pipeline;
use crate::model::Sink;

impl<S: Sink> Pipeline<S> {
    /// About how much memory the run holds, its sink included.
    pub fn memory_bytes(&self) -> usize {
        let (observers, sink) = &self.decoder.sinks;
        observers.diagnoser.memory_bytes() + observers.timeline.memory_bytes() + sink.memory_bytes()
    }

    pub fn set_memory_share(&mut self, bytes: usize) {
        self.memory_share = Some(bytes);
    }
}
