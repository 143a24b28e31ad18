//! The clock that merged ranks share.

use serde::{Deserialize, Serialize};

/// Maps a run's own time to the shared one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    offset: u64,
    /// From the run's time `from`, for `span`, the shared clock gains `gain` on the run's.
    from: u64,
    span: u64,
    gain: f64,
}

impl Clock {
    /// Each barrier is a time of the run and the shared time, no earlier, that it maps to.
    pub fn through(first: (u64, u64), second: Option<(u64, u64)>) -> Clock {
        let clock = Clock { offset: first.1.saturating_sub(first.0), ..Clock::default() };
        let Some(second) = second.filter(|second| second.0 > first.0 && second.1 > first.1) else {
            return clock;
        };
        let span = second.0 - first.0;
        Clock {
            from: first.0,
            span,
            gain: (second.1 - first.1) as f64 / span as f64 - 1.0,
            ..clock
        }
    }

    /// This clock, for a run whose own time starts at this time of it.
    pub fn starting_at(self, start: u64) -> Clock {
        let offset = self.offset.saturating_add(start);
        Clock { offset, from: self.from.saturating_sub(start), ..self }
    }

    #[inline(always)]
    pub fn at(&self, time: u64) -> u64 {
        let shifted = time.saturating_add(self.offset);
        if self.span == 0 {
            return shifted;
        }
        let gained = time.saturating_sub(self.from).min(self.span) as f64 * self.gain;
        // `round` would be a call to the C library.
        shifted.saturating_add_signed((gained + 0.5f64.copysign(gained)) as i64)
    }
}
