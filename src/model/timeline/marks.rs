//! What the timeline shows beside the tasks: where iterations start, the program's own events, and
//! the gaps in which the trace does not tell what the workers did.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::{self, List, copy_fields, ensure};
use crate::model::Validator;
use crate::model::seconds;

/// Of iterations, of events and of gaps, each.
const MAX_MARKS: usize = 256;
const MAX_EVENT_CHARACTERS: usize = 80;

/// Cloning it is cheap, so a view has its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MarkLog {
    /// The time and the number of every iteration that is a multiple of 2 to the `thinnings`.
    iterations: Arc<Vec<(u64, i64)>>,
    thinnings: u32,
    /// A task of this iteration, or of a later one, starts a new iteration.
    pub next_iteration: i64,
    events: Arc<Vec<(u64, Arc<str>)>>,
    pub events_dropped: u64,
    /// In order. The last may be open, and then ends at `u64::MAX`.
    gaps: Arc<Vec<Range<u64>>>,
}

/// The marks of a range of time. Each begins with its time, in seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Marks {
    /// When an iteration's first task started, and its number. A long run keeps only some.
    iterations: Vec<(f64, i64)>,
    events: Vec<(f64, String)>,
    /// From when to when tracing was paused, left out the tasks, or is damaged.
    gaps: Vec<(f64, f64)>,
}

impl MarkLog {
    #[cold]
    pub fn start_iteration(&mut self, time: u64, number: i64) {
        self.next_iteration = number.saturating_add(1);
        let group = |number: i64, thinnings: u32| number.unbounded_shr(thinnings);
        let is_kept =
            |&(_, last): &(u64, i64)| group(last, self.thinnings) != group(number, self.thinnings);
        if self.iterations.last().is_none_or(is_kept) {
            let iterations = Arc::make_mut(&mut self.iterations);
            iterations.push((time, number));
            while iterations.len() > MAX_MARKS {
                self.thinnings += 1;
                iterations.dedup_by_key(|&mut (_, number)| group(number, self.thinnings));
            }
        }
    }

    /// When the log is full, the text that it holds most often loses every other event, so that a
    /// rare event outlives a frequent one. Among texts that are all different, the older half does.
    #[cold]
    pub fn add_event(&mut self, time: u64, text: &str) {
        let events = Arc::make_mut(&mut self.events);
        events.push((time, text.chars().take(MAX_EVENT_CHARACTERS).collect::<String>().into()));
        if events.len() <= MAX_MARKS {
            return;
        }
        let mut texts: Vec<_> = events.iter().map(|(_, text)| text.clone()).collect();
        texts.sort_unstable();
        let commonest = texts.chunk_by(|a, b| a == b).max_by_key(|same| same.len());
        let frequent = commonest.filter(|same| same.len() >= MAX_MARKS / 8).map(|same| &same[0]);
        let middle = events[MAX_MARKS / 2].0;
        let mut keeps = false;
        events.retain(|(time, text)| {
            let may_go = frequent.map_or(*time <= middle, |frequent| text == frequent);
            keeps ^= may_go;
            keeps || !may_go
        });
        self.events_dropped += (MAX_MARKS + 1 - events.len()) as u64;
    }

    pub fn is_in_gap(&self) -> bool {
        self.gaps.last().is_some_and(|gap| gap.end == u64::MAX)
    }

    /// When there are too many, the two closest gaps become one: what is not known must not look idle.
    pub fn open_gap(&mut self, time: u64) {
        let gaps = Arc::make_mut(&mut self.gaps);
        gaps.push(time..u64::MAX);
        if gaps.len() > MAX_MARKS {
            let between = |&index: &usize| gaps[index].start.saturating_sub(gaps[index - 1].end);
            let later = (1..gaps.len()).min_by_key(between).unwrap_or(1);
            gaps[later - 1].end = gaps.remove(later).end;
        }
    }

    pub fn close_gap(&mut self, time: u64) {
        if let Some(gap) = Arc::make_mut(&mut self.gaps).last_mut() {
            gap.end = time.max(gap.start);
        }
    }

    /// Whether a gap hides what came before or after these times.
    pub fn borders_gap(&self, start: u64, end: u64) -> bool {
        self.gaps.iter().any(|gap| gap.end == start || gap.start == end)
    }

    /// Forgets the iterations and events so far, to have room for all those that follow.
    pub fn start_close_up(&mut self) {
        let (gaps, next_iteration) = (self.gaps.clone(), self.next_iteration);
        *self = MarkLog { gaps, next_iteration, ..MarkLog::default() };
    }

    pub fn bytes(&self) -> usize {
        let events = self.events.len() * (size_of::<(u64, Arc<str>)>() + MAX_EVENT_CHARACTERS);
        size_of_val(&self.iterations[..]) + events + size_of_val(&self.gaps[..])
    }

    /// `until` is the time up to which the run is known.
    pub fn within(&self, times: Range<u64>, until: u64) -> Marks {
        let shown = |time: u64| (times.start..=times.end).contains(&time);
        let iterations = self.iterations.iter().filter(|(time, _)| shown(*time));
        let events = self.events.iter().filter(|(time, _)| shown(*time));
        let gaps = self.gaps.iter().filter(|gap| gap.start < times.end && gap.end > times.start);
        Marks {
            iterations: iterations.map(|&(time, number)| (seconds(time), number)).collect(),
            events: events.map(|(time, text)| (seconds(*time), text.to_string())).collect(),
            gaps: gaps.map(|gap| (seconds(gap.start), seconds(gap.end.min(until)))).collect(),
        }
    }
}

impl MarkLog {
    pub fn to_base(&self) -> base::Marks {
        let events = self.events.iter().map(|(time, text)| (*time, text.to_string()));
        copy_fields!(
            self,
            base::Marks {
                iterations: List::of(&self.iterations),
                thinnings,
                next_iteration,
                events: events.collect(),
                events_dropped,
                gaps: List(self.gaps.to_vec())
            }
        )
    }

    pub fn from_base(saved: base::Marks, valid: &Validator) -> base::Result<MarkLog> {
        valid.counts([saved.events_dropped])?;
        // Thinning never makes a negative number the same as a positive one.
        let mut numbers = saved.iterations.iter().map(|mark| mark.1).chain([saved.next_iteration]);
        ensure(
            numbers.all(|number| number >= 0) && saved.thinnings <= i64::BITS,
            "an impossible iteration",
        )?;
        let events: Vec<_> = saved.events.convert(MAX_MARKS, |(time, text)| {
            Ok((time, text.chars().take(MAX_EVENT_CHARACTERS).collect::<String>().into()))
        })?;
        Ok(copy_fields!(
            saved,
            MarkLog {
                iterations: saved.iterations.at_most(MAX_MARKS)?.into(),
                thinnings,
                next_iteration,
                events: events.into(),
                events_dropped,
                gaps: saved.gaps.at_most(MAX_MARKS)?.into()
            }
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_iterations_are_thinned_evenly() {
        let mut log = MarkLog::default();
        (0..10_000).for_each(|number| log.start_iteration(number as u64, number));
        let numbers: Vec<_> = log.iterations.iter().map(|&(_, number)| number).collect();
        assert_eq!(numbers, Vec::from_iter((0..10_000).step_by(64)));
    }

    #[test]
    fn a_rare_event_outlives_a_frequent_one_and_every_loss_is_counted() {
        let mut log = MarkLog::default();
        for time in 0..5000 {
            log.add_event(time, if time == 77 { "checkpoint" } else { "step" });
        }
        assert!(log.events.contains(&(77, "checkpoint".into())));
        (5000..10_000).for_each(|time| log.add_event(time, &time.to_string()));
        assert!(log.events.len() <= MAX_MARKS);
        assert_eq!(log.events.len() as u64 + log.events_dropped, 10_000);
    }

    #[test]
    fn too_many_gaps_still_cover_all_that_is_unknown() {
        let mut log = MarkLog::default();
        for start in (0..10_000).step_by(10) {
            log.open_gap(start);
            log.close_gap(start + 3);
        }
        assert_eq!(log.gaps.len(), MAX_MARKS);
        let is_covered = |time: u64| log.gaps.iter().any(|gap| gap.contains(&time));
        assert!((1..10_000).step_by(10).all(is_covered));
    }
}
