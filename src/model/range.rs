//! Figures for a range of a run's time.
//!
//! The records before the range still build the state. At its start every sum goes back to zero, and
//! at its end the trace is taken to end. A task or a transfer belongs to the range in which it ends.

use std::ops::Range;

use super::{Model, Sink};

#[derive(Clone, Copy, Default)]
pub(super) enum Stage {
    #[default]
    WholeRun,
    Before {
        from: u64,
        to: u64,
    },
    Within {
        from: u64,
        to: u64,
    },
    After {
        from: u64,
    },
}

impl Stage {
    /// The time at which the next stage begins.
    pub fn end(self) -> u64 {
        match self {
            Stage::WholeRun => u64::MAX,
            Stage::Before { from, .. } => from,
            Stage::Within { to, .. } => to,
            Stage::After { .. } => 0,
        }
    }

    pub fn began_at(self) -> Option<u64> {
        match self {
            Stage::WholeRun | Stage::Before { .. } => None,
            Stage::Within { from, .. } | Stage::After { from } => Some(from),
        }
    }
}

impl Model {
    /// A restored model that is past the start of the range begins it where it stands.
    pub fn set_range(&mut self, range: Range<u64>) {
        let from = range.start.max(self.now);
        let to = range.end.max(from);
        self.range = match range.start {
            0 => Stage::Within { from: 0, to },
            _ => Stage::Before { from, to },
        };
        self.routine = Default::default();
    }

    /// Whether reading may stop before the trace ends.
    pub fn has_range_end(&self) -> bool {
        match self.range {
            Stage::WholeRun => false,
            Stage::Before { to, .. } | Stage::Within { to, .. } => to < u64::MAX,
            Stage::After { .. } => true,
        }
    }

    /// Whether no further record can change the figures.
    pub fn is_past_range(&self) -> bool {
        matches!(self.range, Stage::After { .. })
    }

    /// Crosses the ends of the range that lie before this time. Returns false if it is too late.
    pub(super) fn cross_range_until(&mut self, time: u64, sink: &mut impl Sink) -> bool {
        if let Stage::Before { from, .. } = self.range
            && time >= from
        {
            self.advance_to(from, sink);
            self.begin_range(sink);
        }
        if let Stage::Within { from, to } = self.range
            && time >= to
        {
            self.advance_to(to, sink);
            self.range = Stage::After { from };
            self.routine = Default::default();
        }
        !self.is_past_range()
    }

    /// Begins the range now, unless it has begun. One that lies beyond the trace is left empty.
    pub(super) fn begin_range(&mut self, sink: &mut impl Sink) {
        let Stage::Before { to, .. } = self.range else { return };
        let now = self.now;
        self.range = Stage::Within { from: now, to };
        self.settle_idle();
        self.idle.reset();
        self.workers.reset(now);
        self.record_cost.reset(self.events);
        self.executed.reset();
        self.queue.ready_peak = self.queue.ready;
        self.queue.submitted_peak = self.queue.submitted;
        self.queue.submitted_total = 0;
        self.data.links.clear();
        self.mpi.sent = Default::default();
        self.mpi.received = Default::default();
        self.recording.paused.reset(now);
        self.recording.traced.reset(now);
        self.recording.phases.reset(now);
        self.recording.flushes = 0;
        self.recording.flush_time = 0;
        self.history = Default::default();
        self.history.push(self.totals(now));
        sink.start_range(self);
    }
}
