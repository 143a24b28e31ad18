//! Passes on only what lies in a range of time. Slices that reach beyond it are cut at its ends.

use serde::{Deserialize, Serialize};

use super::{Detail, Point, SliceLink, SliceSink, SliceTrack, TrackId, Value};

/// From `from`, up to but not including `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeRange {
    pub from: u64,
    pub to: u64,
}

impl Default for TimeRange {
    fn default() -> TimeRange {
        TimeRange { from: 0, to: u64::MAX }
    }
}

impl TimeRange {
    pub fn contains(self, time: u64) -> bool {
        (self.from..self.to).contains(&time)
    }
}

#[derive(Serialize, Deserialize)]
pub struct InRange<S> {
    range: TimeRange,
    tracks: Vec<TrackState>,
    pub sink: S,
}

#[derive(Serialize, Deserialize)]
struct TrackState {
    id: TrackId,
    /// Slices that began before the range and are still open, outermost first.
    early_slices: Vec<EarlySlice>,
    /// A counter's latest value before the range.
    early_value: Option<f64>,
    /// How many open slices began after the range.
    late_slices: u64,
}

#[derive(Serialize, Deserialize)]
struct EarlySlice {
    name: String,
    details: Vec<(String, OwnedValue)>,
}

#[derive(Serialize, Deserialize)]
enum OwnedValue {
    Unsigned(u64),
    Signed(i64),
    Real(f64),
    Text(String),
}

impl OwnedValue {
    fn of(value: Value) -> OwnedValue {
        match value {
            Value::Unsigned(number) => OwnedValue::Unsigned(number),
            Value::Signed(number) => OwnedValue::Signed(number),
            Value::Real(number) => OwnedValue::Real(number),
            Value::Text(text) => OwnedValue::Text(text.into()),
        }
    }

    fn borrow(&self) -> Value<'_> {
        match *self {
            OwnedValue::Unsigned(number) => Value::Unsigned(number),
            OwnedValue::Signed(number) => Value::Signed(number),
            OwnedValue::Real(number) => Value::Real(number),
            OwnedValue::Text(ref text) => Value::Text(text),
        }
    }
}

impl<S: SliceSink> InRange<S> {
    pub fn new(range: TimeRange, sink: S) -> Self {
        InRange { range, tracks: Vec::new(), sink }
    }

    /// Once a track has reached the range, gives what it had at the range's start.
    #[inline]
    fn has_reached(&mut self, at: Point) -> bool {
        if at.time < self.range.from {
            return false;
        }
        let track = &mut self.tracks[at.track.index()];
        let start = Point { time: self.range.from, ..at };
        if !track.early_slices.is_empty() {
            for slice in std::mem::take(&mut track.early_slices) {
                let details = slice.details.iter().map(|(key, value)| (&**key, value.borrow()));
                self.sink.begin(start, &slice.name, &details.collect::<Vec<_>>());
            }
        }
        if let Some(value) = track.early_value.take() {
            self.sink.counter(start, value);
        }
        true
    }

    fn clamp(&self, time: u64) -> u64 {
        time.max(self.range.from).min(self.range.to)
    }
}

impl<S: SliceSink> SliceSink for InRange<S> {
    fn add_track(&mut self, id: TrackId, time: u64, track: &SliceTrack) {
        let state = TrackState { id, early_slices: Vec::new(), early_value: None, late_slices: 0 };
        self.tracks.push(state);
        self.sink.add_track(id, self.clamp(time), track);
    }

    fn begin(&mut self, at: Point, name: &str, details: &[Detail]) {
        if !self.has_reached(at) {
            let details = details.iter().map(|&(key, value)| (key.into(), OwnedValue::of(value)));
            let slice = EarlySlice { name: name.into(), details: details.collect() };
            self.tracks[at.track.index()].early_slices.push(slice);
        } else if at.time < self.range.to {
            self.sink.begin(at, name, details);
        } else {
            self.tracks[at.track.index()].late_slices += 1;
        }
    }

    fn end(&mut self, at: Point) {
        if !self.has_reached(at) {
            self.tracks[at.track.index()].early_slices.pop();
            return;
        }
        match &mut self.tracks[at.track.index()].late_slices {
            0 => self.sink.end(Point { time: self.clamp(at.time), ..at }),
            late => *late -= 1,
        }
    }

    fn instant(&mut self, at: Point, name: &str, details: &[Detail]) {
        if self.has_reached(at) && at.time < self.range.to {
            self.sink.instant(at, name, details);
        }
    }

    fn counter(&mut self, at: Point, value: f64) {
        if !self.has_reached(at) {
            self.tracks[at.track.index()].early_value = Some(value);
        } else if at.time < self.range.to {
            self.sink.counter(at, value);
        }
    }

    fn link(&mut self, link: &SliceLink) {
        if self.range.contains(link.from.time) && self.range.contains(link.to.time) {
            self.sink.link(link);
        }
    }

    fn end_track(&mut self, at: Point) {
        if !self.has_reached(at) {
            self.tracks[at.track.index()].early_value = None;
        }
        self.sink.end_track(Point { time: self.clamp(at.time), ..at });
    }

    fn end_trace(&mut self, time: u64) {
        for index in 0..self.tracks.len() {
            self.has_reached(Point { track: self.tracks[index].id, time });
        }
        self.sink.end_trace(self.clamp(time));
    }
}
