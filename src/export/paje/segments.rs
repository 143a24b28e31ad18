//! Paje files that begin in the middle of a run, and that `pj_dump` and ViTE read alone.
//!
//! To cut a run into segments, call `end_segment` between two feeds, take the output, and call
//! `begin_segment`. A state or a task that lasts across the cut shows in both segments, each time
//! with its part of the time. Its details are given once. A link is in the segment where it ends.

use super::{PajeWriter, Palette, header};
use crate::export::present;
use crate::model::Model;

impl PajeWriter {
    /// Writes all that is held back, and ends the open states at the model's present.
    pub fn end_segment(&mut self, model: &Model) {
        self.end_flops();
        self.release_all(model);
        self.repeat_counts(model);
    }

    /// Writes the header, the containers, and the present counts and states.
    pub fn begin_segment(&mut self, model: &Model) {
        let now = model.now();
        header::write(&mut self.lines.out, &self.switches, self.lines.clock.at(now));
        self.palette = Palette::new(self.merged);
        self.lines.repeat_containers(now);
        self.repeat_counts(model);
        self.tasks.begin_segment(now, &mut self.lines);
        self.repeat_nodes(model, now);
        self.repeat_threads(model, now);
    }

    /// Brings a new writer up to the present of a model that was restored from a checkpoint.
    pub(super) fn join_run(&mut self, model: &Model) {
        present::replay(model, self);
        self.join_counts(model);
        // The file has been opened at time 0, which a viewer would show as a long blank.
        if !self.merged {
            self.release_all(model);
            self.lines.out.clear();
            self.begin_segment(model);
        }
    }
}
