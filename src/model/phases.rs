//! The spans of a run that its program has asked to trace, as `run`'s library marks them.

use serde::{Deserialize, Serialize};

use super::{Validator, seconds};
use crate::base::{self, List, copy_fields};

/// Later phases are only counted.
const MAX_PHASES: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PhaseFigures {
    pub start_seconds: f64,
    /// For a phase that the program has not ended, the time until which the run is known.
    pub end_seconds: f64,
    /// The tasks that ended within it.
    pub tasks_executed: Option<u64>,
}

/// A moment of the run, and how many tasks had ended by then.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct PhaseMark {
    pub time: u64,
    pub tasks: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Phases {
    ended: Vec<[PhaseMark; 2]>,
    /// How many more have ended.
    left_out: u64,
    open: Option<PhaseMark>,
    has_marks: bool,
    /// Where the figures begin.
    from: u64,
}

impl Phases {
    pub fn note(&mut self, begins: bool, mark: PhaseMark) {
        // A program whose first mark is a stop has wanted tracing from its start.
        if !self.has_marks && !begins {
            self.open = Some(PhaseMark { time: self.from, tasks: 0 });
        }
        self.has_marks = true;
        if begins {
            self.open.get_or_insert(mark);
        } else if let Some(start) = self.open.take() {
            match self.ended.len() < MAX_PHASES {
                true => self.ended.push([start, mark]),
                false => self.left_out += 1,
            }
        }
    }

    /// A range begins, in which tasks are counted from 0.
    pub fn reset(&mut self, now: u64) {
        let open = self.open.map(|_| PhaseMark { time: now, tasks: 0 });
        *self = Phases { open, has_marks: self.has_marks, from: now, ..Phases::default() };
    }

    /// The first phases, and how many more there are.
    pub fn figures(&self, latest: PhaseMark, has_tasks: bool) -> (Vec<PhaseFigures>, u64) {
        let open = self.open.map(|start| [start, latest]);
        let figures = |[start, end]: &[PhaseMark; 2]| PhaseFigures {
            start_seconds: seconds(start.time),
            end_seconds: seconds(end.time.max(start.time)),
            tasks_executed: has_tasks.then_some(end.tasks.saturating_sub(start.tasks)),
        };
        let is_open_left_out = open.is_some() && self.ended.len() == MAX_PHASES;
        let first = self.ended.iter().chain(&open).take(MAX_PHASES).map(figures).collect();
        (first, self.left_out + u64::from(is_open_left_out))
    }

    pub fn to_base(&self) -> Option<base::Phases> {
        let mark = |mark: &PhaseMark| copy_fields!(mark, base::PhaseMark { time, tasks });
        self.has_marks.then(|| base::Phases {
            ended: self
                .ended
                .iter()
                .map(|[start, end]| (mark(start), mark(end)))
                .collect::<List<_>>(),
            left_out: self.left_out,
            open: self.open.as_ref().map(mark),
        })
    }

    pub fn from_base(saved: Option<base::Phases>, valid: &Validator) -> base::Result<Phases> {
        let Some(saved) = saved else { return Ok(Phases::default()) };
        valid.counts([saved.left_out])?;
        let mark = |mark: base::PhaseMark| copy_fields!(mark, PhaseMark { time, tasks });
        Ok(Phases {
            ended: saved.ended.convert(MAX_PHASES, |(start, end)| Ok([mark(start), mark(end)]))?,
            left_out: saved.left_out,
            open: saved.open.map(mark),
            has_marks: true,
            from: 0,
        })
    }
}
