//! Single tasks for a viewer who has zoomed in further than the timeline goes.
//!
//! They are read from the trace on a thread of their own, so the viewer keeps the coarse picture
//! and its updates meanwhile, and a slow disk holds up no other client.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use tracing::debug;

use crate::api::view::ViewDetail;
use crate::model::timeline::{CloseUpReader, TimelineView};

/// One close-up is read at a time, so that viewers never take more than one core for it.
static READING: Mutex<()> = Mutex::new(());
/// After zooming in this much further, a new close-up has finer charts.
const FINER_FACTOR: u64 = 24;

type Outcome = Result<TimelineView, String>;

#[derive(Default)]
pub struct CloseUp {
    reading: Option<(Range<u64>, JoinHandle<Outcome>)>,
    latest: Option<(Range<u64>, Outcome)>,
}

impl CloseUp {
    pub fn has_news(&self) -> bool {
        self.reading.as_ref().is_some_and(|(_, thread)| thread.is_finished())
    }

    pub fn covering(&self, times: &Range<u64>) -> Option<&TimelineView> {
        self.outcome_for(times)?.as_ref().ok()
    }

    /// Takes in what has been read, and starts to read these times if that would show more of them.
    /// `step` is the width of a column, and a view that follows the run is not `at_rest`.
    pub fn prepare(
        &mut self,
        timeline: &TimelineView,
        times: &Range<u64>,
        step: u64,
        at_rest: bool,
    ) -> ViewDetail {
        if let Some((read, thread)) = self.reading.take_if(|(_, thread)| thread.is_finished()) {
            let failed = |_| Err("The trace could not be decoded again.".to_owned());
            self.latest = Some((read, thread.join().unwrap_or_else(failed)));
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
                self.start(reader.clone(), wanted);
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

    fn outcome_for(&self, times: &Range<u64>) -> Option<&Outcome> {
        let (read, outcome) = self.latest.as_ref()?;
        (read.start <= times.start && times.end <= read.end).then_some(outcome)
    }

    fn is_enough_for(&self, times: &Range<u64>) -> bool {
        let is_fine = |(read, _): &(Range<u64>, Outcome)| {
            (read.end - read.start) / FINER_FACTOR <= times.end - times.start
        };
        self.outcome_for(times).is_some() && self.latest.as_ref().is_some_and(is_fine)
    }

    fn start(&mut self, reader: Arc<dyn CloseUpReader>, times: Range<u64>) {
        debug!("reading nanoseconds {times:?} of {reader:?} again, for a viewer");
        let wanted = times.clone();
        let read = move || {
            let _turn = READING.lock().unwrap_or_else(PoisonError::into_inner);
            reader.read(wanted)
        };
        match std::thread::Builder::new().name("close-up".into()).spawn(read) {
            Ok(thread) => self.reading = Some((times, thread)),
            Err(error) => {
                self.latest = Some((times, Err(format!("No thread could be started: {error}."))))
            }
        }
    }
}
