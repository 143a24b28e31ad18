//! The slice layer: a trace as tracks that hold nested slices, counters, instants and links.
//!
//! Every input can be brought into this form, and Perfetto and OTF2 are written from it.
//! A reader calls [`Slices`], which keeps the rules that writers rely on and passes each item to
//! a [`SliceSink`]. Times are nanoseconds since the start of the trace.

mod from_model;
mod order;
mod range;

pub use from_model::{ModelSlices, ModelSlicesOptions};
pub use order::{MAX_DEPTH, Slices};
pub use range::{InRange, TimeRange};
use serde::{Deserialize, Serialize};

/// A trace may be written in parts, such as one for each rank, each with [`Slices`] of its own.
/// Within a part, tracks are numbered from 0 in the order in which they are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrackId {
    index: u32,
    part: u32,
}

impl TrackId {
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// A number that no track of any other part has.
    pub fn unique(self) -> u64 {
        u64::from(self.part) << 32 | u64::from(self.index)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrackKind {
    /// It only holds other tracks: a cluster, a host, a memory node.
    Group,
    /// It holds the tracks of one process, and may have slices of its own.
    Process,
    /// A thread, a worker or a lane of transfers. It holds slices and instants.
    Thread,
    /// It holds one value over time, which belongs to its parent.
    Counter,
}

#[derive(Clone, Copy, Debug)]
pub struct SliceTrack<'a> {
    pub parent: Option<TrackId>,
    pub name: &'a str,
    pub kind: TrackKind,
    /// What sort of thing it is, such as "node" or "thread". Paje names its container type so.
    /// For a counter it is the unit, or empty.
    pub class: &'a str,
}

/// The Paje writer keeps the details under these keys, as the fields `Size` and `Mark`.
pub const BYTES: &str = "bytes";
pub const MARK: &str = "mark";

/// A named fact about a slice, an instant or a link.
pub type Detail<'a> = (&'a str, Value<'a>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Real(f64),
    Text(&'a str),
}

/// A moment on a track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub track: TrackId,
    pub time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    /// Something is sent from one moment to another. It may be dated before it was sent.
    Message { bytes: u64, tag: i64 },
    /// The slice that starts at `to` needed the one that starts at `from`.
    Dependency,
}

/// An arrow, given once both its ends are known. Its ends may lie in their tracks' past.
#[derive(Clone, Copy, Debug)]
pub struct SliceLink<'a> {
    pub name: &'a str,
    pub kind: LinkKind,
    pub from: Point,
    pub to: Point,
    pub details: &'a [Detail<'a>],
}

/// A writer, or anything else that consumes slices. [`Slices`] promises it that:
///
/// - a track is added before it is used and after its parent, and is not used after its end;
/// - time never steps back within a track, links apart, though it may from one track to another;
/// - `end` closes the innermost open slice of its track, and there is one.
pub trait SliceSink {
    fn add_track(&mut self, id: TrackId, time: u64, track: &SliceTrack);
    fn begin(&mut self, at: Point, name: &str, details: &[Detail]);
    fn end(&mut self, at: Point);
    fn instant(&mut self, at: Point, name: &str, details: &[Detail]);
    /// The value holds until the next one.
    fn counter(&mut self, at: Point, value: f64);
    fn link(&mut self, link: &SliceLink);
    /// The track's slices have all ended.
    fn end_track(&mut self, _at: Point) {}
    /// All slices have ended, and nothing but links follows.
    fn end_trace(&mut self, _time: u64) {}
}

/// Implements `SliceSink` for a holder of sinks. `$each` gives an iterator over them.
macro_rules! pass_on {
    ([$($generics:tt)*] $holder:ty, |$this:ident| $each:expr) => {
        impl<$($generics)*> SliceSink for $holder {
            pass_on!($this, $each, add_track(id: TrackId, time: u64, track: &SliceTrack));
            pass_on!($this, $each, begin(at: Point, name: &str, details: &[Detail]));
            pass_on!($this, $each, end(at: Point));
            pass_on!($this, $each, instant(at: Point, name: &str, details: &[Detail]));
            pass_on!($this, $each, counter(at: Point, value: f64));
            pass_on!($this, $each, link(link: &SliceLink));
            pass_on!($this, $each, end_track(at: Point));
            pass_on!($this, $each, end_trace(time: u64));
        }
    };
    ($this:ident, $each:expr, $method:ident($($argument:ident: $type:ty),*)) => {
        fn $method(&mut self, $($argument: $type),*) {
            let $this = self;
            for sink in $each {
                sink.$method($($argument),*);
            }
        }
    };
}

pass_on!([S: SliceSink] Option<S>, |option| option.iter_mut());
pass_on!([A: SliceSink, B: SliceSink] (A, B), |pair| [&mut pair.0 as &mut dyn SliceSink, &mut pair.1]);
