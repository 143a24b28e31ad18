//! The whole run for the live page, coarser with age, in bounded memory.

/// What a snapshot shares of the timeline. Cloning it is cheap.
#[derive(Clone, Debug, Default)]
pub struct TimelineView {}

/// Follows the model.
#[derive(Default)]
pub struct Timeline {}

impl Timeline {
    pub fn view(&self, _model: &super::Model, _until: u64) -> TimelineView {
        TimelineView {}
    }
}

impl super::Sink for Timeline {
    #[inline(always)]
    fn apply(&mut self, _model: &super::Model, _time: u64, _change: super::Change) {}
}
