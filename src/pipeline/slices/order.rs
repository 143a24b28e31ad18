//! Keeps a reader's slices in the order that writers need, and counts what it had to mend.

use serde::{Deserialize, Serialize};

use super::{Detail, Point, SliceLink, SliceSink, SliceTrack, TrackId};

/// More tracks than this are left out, with all that is on them.
pub const MAX_TRACKS: usize = 1 << 18;
/// Slices that are nested deeper than this are left out.
pub const MAX_DEPTH: u64 = 1024;

/// What a reader talks to. It takes `&mut Slices`, to which a `&mut Slices<AnySink>` coerces.
///
/// Add each track, give its items in order of time, and call `finish` at the end of the trace.
#[derive(Serialize, Deserialize)]
pub struct Slices<S: ?Sized = dyn SliceSink> {
    part: u32,
    tracks: Vec<TrackState>,
    latest: u64,
    pub repairs: Repairs,
    pub sink: S,
}

#[derive(Serialize, Deserialize)]
struct TrackState {
    latest: u64,
    depth: u64,
    has_ended: bool,
}

/// What did not fit the rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repairs {
    /// Items dated before an earlier one of their track. They were moved to that one's time.
    pub out_of_order: u64,
    pub ends_without_begin: u64,
    /// Slices that were still open at the end of their track or of the trace, and were ended there.
    pub left_open: u64,
    pub too_deep: u64,
    pub tracks_left_out: u64,
    pub after_track_end: u64,
}

impl Repairs {
    /// A sentence for each kind of repair that was made.
    pub fn sentences(&self) -> Vec<String> {
        let kinds = [
            (self.out_of_order, "events were dated before an earlier one, and were moved to it"),
            (self.ends_without_begin, "ends of a state had no beginning, and are left out"),
            (self.left_open, "states never ended, and were ended with their thread or the trace"),
            (self.too_deep, "states were nested more than 1024 deep, and are left out"),
            (self.tracks_left_out, "threads or counters beyond the first 262144 are left out"),
            (self.after_track_end, "events followed the end of their thread, and are left out"),
        ];
        let made = kinds.iter().filter(|(count, _)| *count > 0);
        made.map(|(count, what)| format!("{count} {what}")).collect()
    }
}

impl<S: SliceSink> Slices<S> {
    pub fn new(sink: S) -> Self {
        Slices::for_part(0, sink)
    }

    pub fn for_part(part: u32, sink: S) -> Self {
        Slices { part, tracks: Vec::new(), latest: 0, repairs: Repairs::default(), sink }
    }
}

impl<S: SliceSink + ?Sized> Slices<S> {
    /// The track exists from `time` on.
    pub fn add_track(&mut self, time: u64, track: &SliceTrack) -> TrackId {
        let id = TrackId { index: self.tracks.len() as u32, part: self.part };
        if self.tracks.len() < MAX_TRACKS {
            self.tracks.push(TrackState { latest: time, depth: 0, has_ended: false });
            self.sink.add_track(id, time, track);
        } else {
            self.repairs.tracks_left_out += 1;
        }
        id
    }

    pub fn begin(&mut self, track: TrackId, time: u64, name: &str, details: &[Detail]) {
        let Some(at) = self.advance(track, time) else { return };
        let state = &mut self.tracks[track.index()];
        state.depth += 1;
        if state.depth <= MAX_DEPTH {
            self.sink.begin(at, name, details);
        } else {
            self.repairs.too_deep += 1;
        }
    }

    /// Ends the innermost open slice.
    pub fn end(&mut self, track: TrackId, time: u64) {
        let Some(at) = self.advance(track, time) else { return };
        let state = &mut self.tracks[track.index()];
        if state.depth == 0 {
            self.repairs.ends_without_begin += 1;
            return;
        }
        state.depth -= 1;
        if state.depth < MAX_DEPTH {
            self.sink.end(at);
        }
    }

    pub fn end_all(&mut self, track: TrackId, time: u64) {
        for _ in 0..self.depth(track) {
            self.end(track, time);
        }
    }

    /// How many slices are open on the track.
    pub fn depth(&self, track: TrackId) -> u64 {
        self.tracks.get(track.index()).map_or(0, |state| state.depth)
    }

    pub fn instant(&mut self, track: TrackId, time: u64, name: &str, details: &[Detail]) {
        if let Some(at) = self.advance(track, time) {
            self.sink.instant(at, name, details);
        }
    }

    pub fn counter(&mut self, track: TrackId, time: u64, value: f64) {
        if let Some(at) = self.advance(track, time) {
            self.sink.counter(at, value);
        }
    }

    /// Give links in the order of their later ends where that is possible, as Paje wants them.
    pub fn link(&mut self, link: &SliceLink) {
        if link.from.track.max(link.to.track).index() < self.tracks.len() {
            self.latest = self.latest.max(link.from.time).max(link.to.time);
            self.sink.link(link);
        }
    }

    /// Ends the track's open slices too. Only links may use the track afterwards.
    pub fn end_track(&mut self, track: TrackId, time: u64) {
        let Some(at) = self.advance(track, time) else { return };
        self.repairs.left_open += self.depth(track);
        self.end_all(track, time);
        self.tracks[track.index()].has_ended = true;
        self.sink.end_track(at);
    }

    /// Where the track's latest item went, which may be later than it was dated.
    pub fn latest_point(&self, track: TrackId) -> Point {
        Point { track, time: self.tracks.get(track.index()).map_or(0, |state| state.latest) }
    }

    /// The latest time of any item so far.
    pub fn latest(&self) -> u64 {
        self.latest
    }

    /// Ends the slices that are still open, at the latest time of any item.
    pub fn finish(&mut self) {
        for index in 0..self.tracks.len() as u32 {
            let track = TrackId { index, part: self.part };
            self.repairs.left_open += self.depth(track);
            self.end_all(track, self.latest);
        }
        self.sink.end_trace(self.latest);
    }

    /// Moves a track's clock forward, and gives the point at which the item goes, if it is kept.
    #[inline]
    fn advance(&mut self, track: TrackId, time: u64) -> Option<Point> {
        let state = self.tracks.get_mut(track.index())?;
        if state.has_ended {
            self.repairs.after_track_end += 1;
            return None;
        }
        self.repairs.out_of_order += u64::from(time < state.latest);
        state.latest = state.latest.max(time);
        self.latest = self.latest.max(time);
        Some(Point { track, time: state.latest })
    }
}
