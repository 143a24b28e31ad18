//! The timeline of a past run, loaded for one viewer and dropped when that looks elsewhere.

use std::thread::JoinHandle;

use tracing::debug;

use crate::model::timeline::TimelineView;

#[derive(Default)]
pub enum Loading {
    #[default]
    NotStarted,
    UnderWay(JoinHandle<Option<TimelineView>>),
    /// The view is empty if its file could not be read.
    Done(Box<TimelineView>),
}

impl Loading {
    /// The view that `timeline` stands in for, or else itself. `None` means that it is still being
    /// loaded, on a thread of its own, so that a stalled disk holds up no other client.
    pub fn resolve(&mut self, timeline: &TimelineView) -> Option<TimelineView> {
        let Some(stored) = timeline.stored.clone() else { return Some(timeline.clone()) };
        *self = match std::mem::take(self) {
            Loading::NotStarted => {
                debug!("loading the timeline of a past run, for a viewer");
                let thread = std::thread::Builder::new().name("timeline".into());
                thread.spawn(move || stored.load()).map_or(Loading::NotStarted, Loading::UnderWay)
            }
            Loading::UnderWay(thread) if thread.is_finished() => {
                Loading::Done(Box::new(thread.join().ok().flatten().unwrap_or_default()))
            }
            unchanged => unchanged,
        };
        match self {
            Loading::Done(loaded) => Some(TimelineView::clone(loaded)),
            _ => None,
        }
    }
}
