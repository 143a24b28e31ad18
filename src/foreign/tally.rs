//! Sums slices into time and count by state and thread.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use super::{MAX_NAMES, OTHER_NAME};
use crate::model::seconds;
use crate::pipeline::slices::{
    Detail, Point, SliceLink, SliceSink, SliceTrack, TrackId, TrackKind,
};

/// Further pairs of a thread and a state count for the state alone.
const MAX_CELLS: usize = 1 << 20;

#[derive(Default)]
pub struct Tally {
    numbers: HashMap<Box<str>, usize>,
    names: Vec<NameTally>,
    tracks: Vec<TrackTally>,
    cells: usize,
    latest: u64,
}

struct NameTally {
    name: Box<str>,
    as_state: Sum,
    instants: u64,
}

struct TrackTally {
    name: String,
    kind: TrackKind,
    /// Each open slice's name and start, outermost first.
    open: Vec<(usize, u64)>,
    /// Since when the innermost open slice has been the innermost.
    changed_at: u64,
    states: HashMap<usize, Sum>,
    counter: Option<CounterFigures>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    count: u64,
    time: u64,
    own_time: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TallyFigures {
    pub elapsed_seconds: f64,
    pub states: BTreeMap<String, StateTotal>,
    pub threads: Vec<ThreadFigures>,
    pub counters: Vec<CounterFigures>,
    /// How often each instant event happened.
    pub events: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct StateTotal {
    pub count: u64,
    /// With the states that are nested in it, once it has ended.
    pub seconds: f64,
    /// Without them.
    pub own_seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ThreadFigures {
    pub name: String,
    pub states: BTreeMap<String, StateTotal>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CounterFigures {
    pub name: String,
    /// The thread or process to which it belongs.
    pub of: String,
    pub last: f64,
    pub peak: f64,
}

impl Sum {
    fn add(&mut self, other: Sum) {
        self.count += other.count;
        self.time = self.time.saturating_add(other.time);
        self.own_time = self.own_time.saturating_add(other.own_time);
    }

    fn total(self) -> StateTotal {
        StateTotal {
            count: self.count,
            seconds: seconds(self.time),
            own_seconds: seconds(self.own_time),
        }
    }
}

impl Tally {
    pub fn figures(&self) -> TallyFigures {
        let thread = |track: &TrackTally| {
            let named =
                |(&name, sum): (&usize, &Sum)| (self.names[name].name.to_string(), sum.total());
            ThreadFigures {
                name: track.name.clone(),
                states: track.states.iter().map(named).collect(),
            }
        };
        let is_thread =
            |track: &&TrackTally| track.kind == TrackKind::Thread || !track.states.is_empty();
        let instants = self.names.iter().filter(|name| name.instants > 0);
        let counters = self.tracks.iter().filter_map(|track| track.counter.clone());
        TallyFigures {
            elapsed_seconds: seconds(self.latest),
            states: self.states().map(|(name, total)| (name.into(), total)).collect(),
            threads: self.tracks.iter().filter(is_thread).map(thread).collect(),
            counters: counters.filter(|counter| !counter.last.is_nan()).collect(),
            events: instants.map(|name| (name.name.to_string(), name.instants)).collect(),
        }
    }

    /// The totals over all threads, in the order in which the names first came.
    pub fn states(&self) -> impl Iterator<Item = (&str, StateTotal)> {
        let states = self.names.iter().filter(|name| name.as_state.count > 0);
        states.map(|name| (&*name.name, name.as_state.total()))
    }

    fn number_of(&mut self, name: &str) -> usize {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        if self.names.len() >= MAX_NAMES && name != OTHER_NAME {
            return self.number_of(OTHER_NAME);
        }
        self.numbers.insert(name.into(), self.names.len());
        self.names.push(NameTally { name: name.into(), as_state: Sum::default(), instants: 0 });
        self.names.len() - 1
    }

    fn add(&mut self, track: TrackId, name: usize, sum: Sum) {
        self.names[name].as_state.add(sum);
        let states = &mut self.tracks[track.index()].states;
        if let Some(cell) = states.get_mut(&name) {
            cell.add(sum);
        } else if self.cells < MAX_CELLS {
            self.cells += 1;
            states.insert(name, sum);
        }
    }

    /// Gives the time since the track's last change to its innermost slice.
    fn settle(&mut self, at: Point) {
        self.latest = self.latest.max(at.time);
        let track = &mut self.tracks[at.track.index()];
        let own_time = at.time - std::mem::replace(&mut track.changed_at, at.time);
        if let Some(&(name, _)) = track.open.last() {
            self.add(at.track, name, Sum { own_time, ..Sum::default() });
        }
    }
}

impl SliceSink for Tally {
    fn add_track(&mut self, _: TrackId, time: u64, track: &SliceTrack) {
        let parent = track.parent.and_then(|parent| self.tracks.get(parent.index()));
        let counter = (track.kind == TrackKind::Counter).then(|| CounterFigures {
            name: track.name.into(),
            of: parent.map(|parent| parent.name.clone()).unwrap_or_default(),
            last: f64::NAN,
            peak: f64::NAN,
        });
        self.tracks.push(TrackTally {
            name: track.name.into(),
            kind: track.kind,
            open: Vec::new(),
            changed_at: time,
            states: HashMap::default(),
            counter,
        });
    }

    fn begin(&mut self, at: Point, name: &str, _: &[Detail]) {
        self.settle(at);
        let name = self.number_of(name);
        self.tracks[at.track.index()].open.push((name, at.time));
        self.add(at.track, name, Sum { count: 1, ..Sum::default() });
    }

    fn end(&mut self, at: Point) {
        self.settle(at);
        if let Some((name, start)) = self.tracks[at.track.index()].open.pop() {
            self.add(at.track, name, Sum { time: at.time - start, ..Sum::default() });
        }
    }

    fn instant(&mut self, at: Point, name: &str, _: &[Detail]) {
        self.latest = self.latest.max(at.time);
        let name = self.number_of(name);
        self.names[name].instants += 1;
    }

    fn counter(&mut self, at: Point, value: f64) {
        self.latest = self.latest.max(at.time);
        if let Some(counter) = &mut self.tracks[at.track.index()].counter {
            counter.last = value;
            counter.peak = counter.peak.max(value);
        }
    }

    fn link(&mut self, link: &SliceLink) {
        self.latest = self.latest.max(link.from.time).max(link.to.time);
    }
}
