//! Other programs' traces, read into the slice layer: OTF2, rastro, and any FxT with an event map.
//!
//! Make a [`ForeignReader`] from a format that holds its files' bytes. Call `step` until it gives
//! `false`, and then `finish`. If the files still grow, call `look_again` and step on instead.

pub mod mapped;
mod messages;
pub mod otf2;
pub mod rastro;
mod source;
mod tally;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::model::vocabulary::OTHER_NAME;
use crate::pipeline::slices::{Detail, Slices, TrackId};
use crate::text::counted;
pub use messages::MessageCounts;
use messages::Messages;
pub use source::{Fault, Source};
pub use tally::{CounterFigures, StateTotal, Tally, TallyFigures};

/// A step is short enough for its caller to write, and to heed a signal, in between.
const EVENTS_PER_STEP: usize = 4096;
/// Further names of states, events and counters become `OTHER_NAME`.
const MAX_NAMES: usize = 1 << 16;

/// One format's files. The reader asks each for its next event, and applies the earliest.
pub trait Format: Send {
    fn name(&self) -> &'static str;

    fn file_count(&self) -> usize;

    /// Reads up to a file's next event, and gives its time in nanoseconds on a clock that all the
    /// files share. `None` means that no whole event has arrived.
    fn advance(&mut self, file: usize) -> Result<Option<u64>, Fault>;

    /// Passes on the event that `advance` found. `time` counts from the first event of all.
    fn apply(&mut self, file: usize, time: u64, target: &mut EventTarget);

    /// The file will not grow. Fails if it stops short of its proper end.
    fn close(&mut self, file: usize) -> Result<(), Fault>;

    /// Passes on what it has held back. No event follows.
    fn finish(&mut self, _target: &mut EventTarget) {}

    /// What the trace itself calls its threads, by the names of their tracks.
    fn titles(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// Whether every file has shown its own last record.
    fn has_ended(&self) -> bool {
        false
    }

    /// What was left out or is in doubt, a sentence each.
    fn notes(&self) -> Vec<String>;

    fn records_by_code(&self) -> BTreeMap<u32, u64> {
        BTreeMap::new()
    }
}

/// What the user wants left out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Omissions {
    pub states: bool,
    pub links: bool,
}

/// Where a format puts its events.
pub struct EventTarget<'a> {
    slices: &'a mut Slices,
    messages: &'a mut Messages,
    omissions: Omissions,
}

impl EventTarget<'_> {
    fn begin(&mut self, track: TrackId, time: u64, name: &str, details: &[Detail]) {
        if !self.omissions.states {
            self.slices.begin(track, time, name, details);
        }
    }

    fn end(&mut self, track: TrackId, time: u64) {
        if !self.omissions.states {
            self.slices.end(track, time);
        }
    }
}

/// Merges the events of a format's files by time. A file with a fault stops alone.
pub struct ForeignReader {
    format: Box<dyn Format>,
    omissions: Omissions,
    /// Each file that has an event waiting, earliest first.
    due: BinaryHeap<Reverse<(u64, usize)>>,
    /// The files that had no whole event at the last look.
    idle: Vec<usize>,
    origin: Option<u64>,
    messages: Messages,
    faults: Vec<(usize, Fault)>,
}

impl ForeignReader {
    pub fn new(format: Box<dyn Format>, omissions: Omissions) -> ForeignReader {
        let mut reader = ForeignReader {
            idle: (0..format.file_count()).collect(),
            format,
            omissions,
            due: BinaryHeap::new(),
            origin: None,
            messages: Messages::default(),
            faults: Vec::new(),
        };
        reader.look_again();
        reader
    }

    /// Asks the files that had run out whether they have grown.
    pub fn look_again(&mut self) {
        for file in std::mem::take(&mut self.idle) {
            self.advance(file);
        }
    }

    fn advance(&mut self, file: usize) {
        match self.format.advance(file) {
            Ok(Some(time)) => self.due.push(Reverse((time, file))),
            Ok(None) => self.idle.push(file),
            Err(fault) => self.faults.push((file, fault)),
        }
    }

    /// Passes on a batch of events, and says whether more are waiting.
    pub fn step(&mut self, slices: &mut Slices) -> bool {
        for _ in 0..EVENTS_PER_STEP {
            let Some(Reverse((time, file))) = self.due.pop() else { break };
            let origin = *self.origin.get_or_insert(time);
            let mut target =
                EventTarget { slices, messages: &mut self.messages, omissions: self.omissions };
            self.format.apply(file, time.saturating_sub(origin), &mut target);
            self.advance(file);
        }
        !self.due.is_empty()
    }

    /// No file will grow any more.
    pub fn finish(&mut self, slices: &mut Slices) {
        for file in std::mem::take(&mut self.idle) {
            if let Err(fault) = self.format.close(file) {
                self.faults.push((file, fault));
            }
        }
        self.format.finish(&mut EventTarget {
            slices,
            messages: &mut self.messages,
            omissions: self.omissions,
        });
        slices.finish();
    }

    pub fn format(&self) -> &dyn Format {
        &*self.format
    }

    /// Each file that could not be read to its end, by its number, and why.
    pub fn faults(&self) -> &[(usize, Fault)] {
        &self.faults
    }

    pub fn message_figures(&self) -> MessageCounts {
        self.messages.figures()
    }

    pub fn notes(&self) -> Vec<String> {
        [self.format.notes(), self.messages.figures().notes()].concat()
    }
}
