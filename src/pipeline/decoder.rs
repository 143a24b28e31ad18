//! Takes the framer's records to the model, and the model's changes to the sinks.

use serde::{Deserialize, Serialize};

use super::warnings::{Warning, Warnings};
use crate::fxt::{Consumer, Damage, OwnedRecord, Record};
use crate::model::diagnosis::Diagnoser;
use crate::model::timeline::Timeline;
use crate::model::{Change, Model, Sink};
use crate::starpu::{self, Layout};

/// How many records may wait for evidence of the layout.
pub(super) const MAX_WAITING_RECORDS: usize = 200_000;

pub(super) struct Decoder<S> {
    pub layout: Layout,
    /// Records from the first one that needs a layout which the trace has not shown yet.
    pub waiting: Vec<OwnedRecord>,
    pub model: Model,
    pub sinks: (Observers, S),
    pub warnings: Warnings,
}

/// The sinks that every pipeline has, and that a snapshot draws on.
#[derive(Serialize, Deserialize)]
pub(super) struct Observers {
    pub diagnoser: Diagnoser,
    pub timeline: Option<Timeline>,
    /// The diagnoser is told nothing, and once it has missed a change it never can be again.
    pub exports_only: bool,
}

impl Sink for Observers {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        if !self.exports_only {
            self.diagnoser.apply(model, time, change);
        }
        if let Some(timeline) = &mut self.timeline {
            timeline.apply(model, time, change);
            timeline.correct_new_sample(|time, kinds| self.diagnoser.correct(model, time, kinds));
        }
    }

    fn start_range(&mut self, model: &Model) {
        if !self.exports_only {
            self.diagnoser.start_range(model);
        }
    }
}

impl<S: Sink> Decoder<S> {
    #[cold]
    fn wait(&mut self, record: Record) {
        self.layout.observe(record);
        self.waiting.push(record.to_owned());
        if self.layout.is_decided() || self.waiting.len() >= MAX_WAITING_RECORDS {
            self.stop_waiting();
        }
    }

    #[cold]
    pub fn stop_waiting(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        self.layout.assume();
        tracing::debug!(
            records = self.waiting.len(),
            assumed = self.layout.is_assumed(),
            "the records that waited for evidence of the layout are decoded"
        );
        if self.layout.is_assumed() {
            self.warnings.add(Warning::LayoutUncertain);
        }
        for record in std::mem::take(&mut self.waiting) {
            self.record(record.borrow());
        }
    }
}

impl<S: Sink> Consumer for Decoder<S> {
    #[inline(always)]
    fn record_quickly(&mut self, record: Record) -> bool {
        if self.sinks.1.skips_detail() && starpu::is_detail(record.code) {
            return true;
        }
        self.model.apply_routine(record, &mut self.layout, &mut self.sinks)
    }

    fn record(&mut self, record: Record) {
        if !self.waiting.is_empty() || self.layout.must_wait_at(record) {
            self.wait(record);
        } else {
            self.model.apply(record, &mut self.layout, &mut self.sinks);
        }
    }

    fn damage(&mut self, damage: Damage) {
        if self.model.is_past_range() {
            return;
        }
        tracing::debug!(?damage, "bytes that hold no record are skipped");
        self.model.note_damage(damage.length);
        if let Some(timeline) = &mut self.sinks.0.timeline {
            timeline.note_damage(&self.model);
        }
        self.warnings.add_damage(damage);
    }
}
