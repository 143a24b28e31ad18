//! The most that curing a loss can save.
//!
//! A loss cannot have delayed the run by more than its own time, which it does if everything waits
//! for it. Nor can any cure take the run below its bounds.

use super::sums::Sums;

/// The same tasks can take this much of their time in another run, as when caches are warmer.
pub const FASTER_BY_CHANCE: f64 = 0.9;

/// Those of a run that is over, in nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub computation: f64,
    pub area: f64,
    pub critical_path: f64,
}

/// What a cure does beside ending the loss.
#[derive(Clone, Copy, Default)]
pub(super) enum Cure {
    #[default]
    KeepsTasks,
    /// It splits tasks or moves them to other workers, so the critical path no longer holds.
    ChangesGraph,
    /// It also takes up to this share of worker time out of the tasks themselves.
    ShortensTasks(f64),
}

/// `lost` is a share of the judged span's worker time.
pub(super) fn seconds(sums: &Sums, bounds: Option<Bounds>, lost: f64, cure: Cure) -> Option<f64> {
    let bounds = bounds?;
    let length = sums.length();
    let least = match cure {
        Cure::KeepsTasks => bounds.area.max(bounds.critical_path),
        Cure::ChangesGraph => bounds.area,
        Cure::ShortensTasks(share) => (bounds.area - share * length).max(0.0),
    };
    let gain = (lost * sums.observed / FASTER_BY_CHANCE)
        .min(length)
        .min(bounds.computation - least * FASTER_BY_CHANCE);
    Some(gain.max(0.0) / 1e9)
}
