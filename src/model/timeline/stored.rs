//! What stands in for the timeline of a past run, which stays in its file until somebody looks at it.

use std::sync::Arc;

use super::Strip;

#[derive(Clone)]
pub struct StoredView<View> {
    pub(super) strip: Strip,
    pub(super) load: Arc<dyn Fn() -> Option<View> + Send + Sync>,
}

impl<View> StoredView<View> {
    /// This reads a file, and may stall.
    pub fn load(&self) -> Option<View> {
        (self.load)()
    }
}

impl<View> std::fmt::Debug for StoredView<View> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("StoredView")
    }
}
