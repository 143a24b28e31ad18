//! Holds lines back until their order in time is certain. Both hold-backs are bounded.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use serde::{Deserialize, Serialize};

use super::lines::{Lines, Series};

const MAX_DEPTH: usize = 512;
/// A rate is drawn from its start for this long in trace time, and from here on if it is longer.
pub const LONGEST_HOLD: u64 = 60_000_000_000;
const MAX_HELD_POINTS: usize = 1 << 18;

/// Each thread can have one record that is dated late, and a flush adds two.
pub fn depth_for(threads: usize) -> usize {
    (threads + 2).min(MAX_DEPTH)
}

/// Sorts items that come almost in order.
#[derive(Serialize, Deserialize)]
pub struct Reorder<T> {
    /// A ring, in order of time from `oldest` on. Once it is full, each item takes the oldest's place.
    items: Vec<(u64, T)>,
    oldest: usize,
    latest: u64,
    released: u64,
}

impl<T> Default for Reorder<T> {
    fn default() -> Self {
        Reorder { items: Vec::new(), oldest: 0, latest: 0, released: 0 }
    }
}

impl<T> Reorder<T> {
    /// Takes an item in, and gives the oldest back if there are more than `depth`.
    #[inline(always)]
    pub fn pass(&mut self, time: u64, item: T, depth: usize) -> Option<(u64, T)> {
        let is_full = self.items.len() == depth;
        let at = self.oldest;
        let Some(place) = self.items.get_mut(at).filter(|place| is_full && place.0 <= time) else {
            return self.insert(time.max(self.released), item, depth);
        };
        let oldest = std::mem::replace(place, (time, item));
        self.released = oldest.0;
        self.oldest = if at + 1 == depth { 0 } else { at + 1 };
        if time >= self.latest {
            self.latest = time;
        } else {
            self.move_back(at);
        }
        Some(oldest)
    }

    /// Moves the newest item before those that are dated later.
    #[cold]
    fn move_back(&mut self, mut at: usize) {
        while at != self.oldest {
            let before = at.checked_sub(1).unwrap_or(self.items.len() - 1);
            if self.items[before].0 <= self.items[at].0 {
                break;
            }
            self.items.swap(before, at);
            at = before;
        }
    }

    #[cold]
    fn insert(&mut self, time: u64, item: T, depth: usize) -> Option<(u64, T)> {
        self.unwind();
        self.latest = self.latest.max(time);
        self.items.insert(self.items.partition_point(|held| held.0 <= time), (time, item));
        if self.items.len() > depth { self.pop_until(u64::MAX) } else { None }
    }

    pub fn pop_until(&mut self, until: u64) -> Option<(u64, T)> {
        self.released = self.items.get(self.oldest).filter(|oldest| oldest.0 <= until)?.0;
        self.unwind();
        Some(self.items.remove(0))
    }

    /// Puts the oldest item first.
    fn unwind(&mut self) {
        let oldest = std::mem::take(&mut self.oldest).min(self.items.len());
        self.items.rotate_left(oldest);
    }
}

/// A time, whether a rate starts there, and the rate's bits.
type RateEdge = (u64, bool, u64);

/// A priority queue that spares the heap those points that come in order.
#[derive(Default, Serialize, Deserialize)]
struct Points {
    in_order: VecDeque<RateEdge>,
    others: BinaryHeap<Reverse<RateEdge>>,
}

impl Points {
    fn len(&self) -> usize {
        self.in_order.len() + self.others.len()
    }

    #[inline]
    fn push(&mut self, point: RateEdge) {
        if self.in_order.back().is_none_or(|last| *last <= point) {
            self.in_order.push_back(point);
        } else {
            self.others.push(Reverse(point));
        }
    }

    /// The heap's points are all before the last of the others, so those run out last.
    #[inline]
    fn peek(&self) -> Option<&RateEdge> {
        let first = self.in_order.front()?;
        Some(self.others.peek().map_or(first, |other| first.min(&other.0)))
    }

    #[inline]
    fn pop(&mut self) -> Option<RateEdge> {
        match (self.in_order.front()?, self.others.peek()) {
            (first, Some(other)) if other.0 < *first => self.others.pop().map(|other| other.0),
            _ => self.in_order.pop_front(),
        }
    }
}

/// A sum of rates, each known only at its end.
#[derive(Serialize, Deserialize)]
pub struct Curve {
    series: Series,
    points: Points,
    level: f64,
    active: usize,
}

impl Curve {
    pub fn new(series: Series, lines: &mut Lines) -> Curve {
        let mut curve = Curve::resume(series);
        let created = curve.series.last;
        lines.count(&mut curve.series, created, 0);
        curve
    }

    /// For a variable that is already 0.
    pub fn resume(series: Series) -> Curve {
        Curve { series, points: Points::default(), level: 0.0, active: 0 }
    }

    /// Writes the present value again, in a new segment.
    pub fn repeat(&mut self, time: u64, lines: &mut Lines) {
        lines.value(&mut self.series, time, self.level);
    }

    pub fn memory_bytes(&self) -> usize {
        self.points.len() * size_of::<RateEdge>()
    }

    /// Spreads an amount, in units per second times nanoseconds, over a span. An empty span has no rate.
    pub fn add(&mut self, start: u64, end: u64, amount: f64, lines: &mut Lines) {
        let start = start.max(self.series.last);
        if start < end && amount > 0.0 {
            let rate = lines.rate(amount, start, end).to_bits();
            self.points.push((start, true, rate));
            self.points.push((end, false, rate));
        }
        while self.points.len() > MAX_HELD_POINTS {
            self.write_oldest(lines);
        }
    }

    pub fn release(&mut self, until: u64, lines: &mut Lines) {
        while self.points.peek().is_some_and(|point| point.0 <= until) {
            self.write_oldest(lines);
        }
    }

    fn write_oldest(&mut self, lines: &mut Lines) {
        let Some((time, starts, rate)) = self.points.pop() else { return };
        if starts {
            self.level += f64::from_bits(rate);
            self.active += 1;
        } else {
            self.active = self.active.saturating_sub(1);
            // Rounding would leave a remainder.
            self.level = if self.active == 0 { 0.0 } else { self.level - f64::from_bits(rate) };
        }
        if self.points.peek().is_none_or(|next| next.0 != time) {
            lines.value(&mut self.series, time, self.level);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_out_as_from_a_sorted_list_also_after_saving() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut reorder, mut list, mut released) = (Reorder::default(), Vec::new(), 0);
        for now in 30..20_000 {
            let depth = now as usize / 500 % 9;
            let time = now - random.u64(..30) * u64::from(random.bool());
            list.push((time.max(released), now));
            list.sort();
            let mut given = Vec::from_iter(reorder.pass(time, now, depth));
            let mut due = usize::from(list.len() > depth);
            if now % 100 == 0 {
                let saved = crate::model::saving::to_bytes(&reorder);
                reorder = crate::model::saving::read(&mut saved.as_slice()).unwrap();
                given.extend(std::iter::from_fn(|| reorder.pop_until(now - 5)));
                due = due.max(list.partition_point(|held| held.0 <= now - 5));
            }
            assert!(list.drain(..due).eq(given.iter().copied()), "at {now}");
            released = given.last().map_or(released, |last| last.0);
        }
    }

    #[test]
    fn points_come_out_as_from_a_heap() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut points, mut heap) = (Points::default(), BinaryHeap::new());
        for now in 0..20_000 {
            if random.bool() {
                let point = (now + random.u64(..20), random.bool(), random.u64(..3));
                points.push(point);
                heap.push(Reverse(point));
            } else {
                assert_eq!(points.peek(), heap.peek().map(|point| &point.0));
                assert_eq!(points.pop(), heap.pop().map(|point| point.0));
            }
            assert_eq!(points.len(), heap.len());
        }
    }
}
