//! Holds lines back until their order in time is certain. Both hold-backs are bounded.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::lines::{Lines, Track};

const MAX_DEPTH: usize = 512;
/// A rate is drawn from its start for this long in trace time, and from here on if it is longer.
pub const LONGEST_HOLD: u64 = 60_000_000_000;
const MAX_HELD_POINTS: usize = 1 << 18;

/// Each thread can have one record that is dated late, and a flush adds two.
pub fn depth_for(threads: usize) -> usize {
    (threads + 2).min(MAX_DEPTH)
}

/// Sorts items that come almost in order.
pub struct Reorder<T> {
    items: VecDeque<(u64, T)>,
    released: u64,
}

impl<T> Default for Reorder<T> {
    fn default() -> Self {
        Reorder { items: VecDeque::new(), released: 0 }
    }
}

impl<T> Reorder<T> {
    /// If there are more than `depth`, returns the time up to which to take them out.
    #[inline(always)]
    pub fn push(&mut self, time: u64, item: T, depth: usize) -> Option<u64> {
        let time = time.max(self.released);
        if self.items.back().is_none_or(|last| last.0 <= time) {
            self.items.push_back((time, item));
        } else {
            self.items.insert(self.items.partition_point(|held| held.0 <= time), (time, item));
        }
        (self.items.len() > depth).then(|| self.items[0].0)
    }

    #[inline(always)]
    pub fn pop_until(&mut self, until: u64) -> Option<(u64, T)> {
        let oldest = self.items.pop_front_if(|oldest| oldest.0 <= until)?;
        self.released = oldest.0;
        Some(oldest)
    }
}

/// A sum of rates, each known only at its end.
pub struct Curve {
    track: Track,
    /// Time, whether the rate starts there, and its bits.
    points: BinaryHeap<Reverse<(u64, bool, u64)>>,
    level: f64,
    active: usize,
}

impl Curve {
    pub fn new(track: Track, lines: &mut Lines) -> Curve {
        let mut curve = Curve::resume(track);
        let created = curve.track.last;
        lines.count(&mut curve.track, created, 0);
        curve
    }

    /// For a variable that is already 0.
    pub fn resume(track: Track) -> Curve {
        Curve { track, points: BinaryHeap::new(), level: 0.0, active: 0 }
    }

    /// Spreads an amount, in units per second times nanoseconds, over a span. An empty span has no rate.
    pub fn add(&mut self, start: u64, end: u64, amount: f64, lines: &mut Lines) {
        let start = start.max(self.track.last);
        if start < end && amount > 0.0 {
            let rate = lines.rate(amount, start, end).to_bits();
            self.points.extend([Reverse((start, true, rate)), Reverse((end, false, rate))]);
        }
        while self.points.len() > MAX_HELD_POINTS {
            self.write_oldest(lines);
        }
    }

    pub fn release(&mut self, until: u64, lines: &mut Lines) {
        while self.points.peek().is_some_and(|Reverse(point)| point.0 <= until) {
            self.write_oldest(lines);
        }
    }

    fn write_oldest(&mut self, lines: &mut Lines) {
        let Some(Reverse((time, starts, rate))) = self.points.pop() else { return };
        if starts {
            (self.level, self.active) = (self.level + f64::from_bits(rate), self.active + 1);
        } else {
            self.active = self.active.saturating_sub(1);
            // Rounding would leave a remainder.
            self.level = if self.active == 0 { 0.0 } else { self.level - f64::from_bits(rate) };
        }
        if self.points.peek().is_none_or(|Reverse(next)| next.0 != time) {
            lines.value(&mut self.track, time, self.level);
        }
    }
}
