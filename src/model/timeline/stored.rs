//! What stands in for the timeline of a past run, which stays in its file until somebody looks at it.

use std::sync::Arc;

use super::{Strip, TimelineView};

#[derive(Clone)]
pub struct StoredView {
    pub(super) strip: Strip,
    load: Arc<dyn Fn() -> Option<TimelineView> + Send + Sync>,
}

impl StoredView {
    /// This reads a file, and may stall.
    pub fn load(&self) -> Option<TimelineView> {
        (self.load)()
    }
}

impl std::fmt::Debug for StoredView {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("StoredView")
    }
}

impl TimelineView {
    /// An empty view but for its strip. Each viewer calls `load` for the real one, on a thread of its own.
    pub fn deferred(
        strip: Strip,
        load: impl Fn() -> Option<TimelineView> + Send + Sync + 'static,
    ) -> TimelineView {
        TimelineView {
            stored: Some(StoredView { strip, load: Arc::new(load) }),
            ..TimelineView::default()
        }
    }
}
