//! The ready and submitted counts, and the push and pop events.

use serde::{Deserialize, Serialize};

use super::PajeWriter;
use super::hold_back::Reorder;
use super::lines::{Lines, Series};
use crate::export::buffer::Piece;
use crate::export::style::Switches;
use crate::model::{Model, QueueStep, QueueSums};

#[derive(Serialize, Deserialize)]
pub(super) struct Counts {
    held: Reorder<(QueueStep, u64)>,
    sums: QueueSums,
    ready_series: Series,
    submitted_series: Series,
    push_fields: Piece,
    pop_fields: Piece,
}

impl Counts {
    pub fn new(program: &str, scheduler: &str, switches: &Switches, lines: &mut Lines) -> Counts {
        let mut counts = Counts {
            held: Reorder::default(),
            sums: QueueSums::default(),
            ready_series: Series::new(scheduler, "nready", 0),
            submitted_series: Series::new(scheduler, "nsubmitted", 0),
            push_fields: Piece::new(&format!("\tpu\t{program}\t")),
            pop_fields: Piece::new(&format!("\tpo\t{program}\t")),
        };
        if !switches.no_counter {
            counts.write_both(0, lines);
        }
        counts
    }

    fn write_both(&mut self, time: u64, lines: &mut Lines) {
        lines.count(&mut self.submitted_series, time, self.sums.submitted);
        lines.count(&mut self.ready_series, time, self.sums.ready);
    }
}

impl PajeWriter {
    #[inline]
    pub(super) fn queue(&mut self, model: &Model, time: u64, step: QueueStep, job: u64) {
        if self.switches.no_counter {
            return;
        }
        let depth = self.hold_depth();
        if let Some((time, (step, job))) = self.counts.held.pass(time, (step, job), depth) {
            self.write_count(model, time, step, job);
        }
    }

    pub(super) fn release_counts(&mut self, model: &Model, until: u64) {
        while let Some((time, (step, job))) = self.counts.held.pop_until(until) {
            self.write_count(model, time, step, job);
        }
    }

    pub(super) fn restart_counts(&mut self, model: &Model) {
        let sums = QueueSums::after_pause(model);
        if std::mem::replace(&mut self.counts.sums, sums) != sums {
            self.repeat_counts(model);
        }
    }

    /// The steps before the present are not known, so the sums start from the model's levels.
    pub(super) fn join_counts(&mut self, model: &Model) {
        self.counts.sums = QueueSums::present(model);
        self.repeat_counts(model);
    }

    pub(super) fn repeat_counts(&mut self, model: &Model) {
        if !self.switches.no_counter {
            self.counts.write_both(model.now(), &mut self.lines);
        }
    }

    fn write_count(&mut self, model: &Model, time: u64, step: QueueStep, job: u64) {
        let PajeWriter { counts, lines, .. } = self;
        if let Some(submitted) = counts.sums.add(step, model) {
            lines.count(&mut counts.submitted_series, time, submitted);
        }
        let event = match step {
            QueueStep::Submit => return,
            QueueStep::Push => &counts.push_fields,
            QueueStep::Pop => &counts.pop_fields,
        };
        lines.count(&mut counts.ready_series, time, counts.sums.ready);
        if !self.switches.no_events {
            lines.short(b"9\t", time, |out| out.piece(event).number(job).put(b"\n"));
        }
    }
}
