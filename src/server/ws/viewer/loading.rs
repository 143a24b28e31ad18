//! The timeline of a past run, loaded for one viewer and dropped when that looks elsewhere.

use std::time::Duration;

use tracing::debug;

use super::READS;
use crate::model::timeline::TimelineView;
use crate::os::executor::Task;

#[derive(Default)]
pub enum Loading {
    #[default]
    NotStarted,
    UnderWay(Task<Option<TimelineView>>),
    /// The view is empty if its file could not be read.
    Done(Box<TimelineView>),
}

impl Loading {
    /// The view that `timeline` stands in for, or else itself. `None` means that it is still being
    /// loaded.
    pub fn resolve(&mut self, run_id: &str, timeline: &TimelineView) -> Option<TimelineView> {
        let Some(stored) = timeline.stored.clone() else { return Some(timeline.clone()) };
        *self = match std::mem::take(self) {
            Loading::NotStarted => {
                debug!("loading the timeline of a past run, for a viewer");
                Loading::UnderWay(READS.start(run_id, move || stored.load()))
            }
            Loading::UnderWay(reading) if reading.is_over() => {
                Loading::Done(Box::new(reading.wait(Duration::ZERO).flatten().unwrap_or_default()))
            }
            unchanged => unchanged,
        };
        match self {
            Loading::Done(loaded) => Some(TimelineView::clone(loaded)),
            _ => None,
        }
    }
}
