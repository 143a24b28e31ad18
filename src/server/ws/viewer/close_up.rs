//! Single tasks for a viewer who has zoomed in further than the timeline goes.
//!
//! They are read from the trace in the background, so the viewer keeps the coarse picture
//! and its updates meanwhile, and a slow disk holds up no other client.

use std::ops::Range;
use std::time::Duration;

use tracing::debug;

use super::READS;
use crate::api::view::ViewDetail;
use crate::model::timeline::TimelineView;
use crate::os::executor::Task;

/// After zooming in this much further, a new close-up has finer charts.
const FINER_FACTOR: u64 = 24;

type ReadView = Result<TimelineView, String>;

#[derive(Default)]
pub struct CloseUp {
    reading: Option<(Range<u64>, Task<ReadView>)>,
    latest: Option<(Range<u64>, ReadView)>,
}

impl CloseUp {
    pub fn has_news(&self) -> bool {
        self.reading.as_ref().is_some_and(|(_, reading)| reading.is_over())
    }

    pub fn covering(&self, times: &Range<u64>) -> Option<&TimelineView> {
        self.outcome_for(times)?.as_ref().ok()
    }

    /// Takes in what has been read, and starts to read these times if that would show more of them.
    /// `step` is the width of a column, and a view that follows the run is not `at_rest`.
    pub fn prepare(
        &mut self,
        run_id: &str,
        timeline: &TimelineView,
        times: &Range<u64>,
        step: u64,
        at_rest: bool,
    ) -> ViewDetail {
        if let Some((read, reading)) = self.reading.take_if(|(_, reading)| reading.is_over()) {
            let failed = || Err("The trace could not be decoded again.".to_owned());
            self.latest = Some((read, reading.wait(Duration::ZERO).unwrap_or_else(failed)));
        }
        if let Some(reader) = &timeline.reader
            && at_rest
            && self.reading.is_none()
            && !self.is_enough_for(times)
        {
            // The margins let the viewer pan a little without another wait.
            let span = times.end - times.start;
            let wide = times.start.saturating_sub(span)..times.end.saturating_add(span);
            if timeline.gains_from_close_up(times.clone()) {
                let wanted =
                    if timeline.gains_from_close_up(wide.clone()) { wide } else { times.clone() };
                debug!("reading nanoseconds {wanted:?} of {reader:?} again, for a viewer");
                let reader = reader.clone();
                self.reading =
                    Some((wanted.clone(), READS.start(run_id, move || reader.read(wanted))));
            }
        }
        let outcome = self.outcome_for(times);
        match outcome {
            _ if self.reading.is_some() => ViewDetail::Reading,
            _ if !self
                .covering(times)
                .unwrap_or(timeline)
                .is_coarse(times.clone(), 4 * step.min(u64::MAX / 4)) =>
            {
                ViewDetail::Full
            }
            Some(Err(reason)) => ViewDetail::Merged { reason: Some(reason.clone()) },
            _ => ViewDetail::Merged { reason: None },
        }
    }

    fn outcome_for(&self, times: &Range<u64>) -> Option<&ReadView> {
        let (read, outcome) = self.latest.as_ref()?;
        (read.start <= times.start && times.end <= read.end).then_some(outcome)
    }

    fn is_enough_for(&self, times: &Range<u64>) -> bool {
        let is_fine = |(read, _): &(Range<u64>, ReadView)| {
            (read.end - read.start) / FINER_FACTOR <= times.end - times.start
        };
        self.outcome_for(times).is_some() && self.latest.as_ref().is_some_and(is_fine)
    }
}
