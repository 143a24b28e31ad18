//! OTF2 archives, as Score-P and EZTrace 2 write them: regions, MPI messages and metrics.
//!
//! `Otf2::open` reads the anchor and all definitions. The event files are then read side by side.

pub mod codes;
mod definitions;
mod hierarchy;
mod local;
mod records;
mod values;

use std::io;
use std::sync::Arc;

use foldhash::HashMap;

use super::messages::{Departure, Key};
use super::source::{Fields, nanoseconds};
use super::{EventTarget, Fault, Format, Source, counted};
use crate::pipeline::slices::{Point, SliceTrack, TrackId, TrackKind};
use codes::*;
use definitions::Definitions;
pub use hierarchy::Hierarchy;
use local::{IdKind, LocalDefinitions};
pub use records::is_anchor;
use records::{Anchor, Records};

const MAX_LOCAL_DEFINITIONS: usize = 1 << 24;
const MAX_COUNTERS: usize = 1 << 17;

/// One file of an archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Anchor,
    Definitions,
    DefinitionsOf(u64),
    EventsOf(u64),
}

pub struct Otf2 {
    definitions: Definitions,
    hierarchy: Hierarchy,
    /// In the order of their ids, as are `names` and `tracks`.
    locations: Vec<Location>,
    names: Vec<Arc<str>>,
    /// Empty until the first event.
    tracks: Vec<TrackId>,
    /// By location and metric member.
    counters: HashMap<(usize, u64), TrackId>,
    unusable_events: u64,
    leaves_of_another_region: u64,
}

struct Location {
    id: u64,
    local: LocalDefinitions,
    events: Records,
    ticks: u64,
    /// The type of the event that `advance` found, and the attribute list before it.
    pending: u8,
    attributes: Vec<u8>,
    /// The names of the regions that are open, as far down as slices may nest.
    open: Vec<u64>,
}

impl Otf2 {
    pub fn open(
        mut open: impl FnMut(Part) -> io::Result<Source>,
        hierarchy: Hierarchy,
    ) -> Result<Otf2, (Part, Fault)> {
        let mut source = |part| open(part).map_err(|error| (part, Fault::Io(error)));
        let anchor = Anchor::read(source(Part::Anchor)?).map_err(|fault| (Part::Anchor, fault))?;
        let records = Records::of_definitions(source(Part::Definitions)?, &anchor);
        let definitions = Definitions::read(records).map_err(|fault| (Part::Definitions, fault))?;

        let mut room = MAX_LOCAL_DEFINITIONS;
        let mut locations = Vec::new();
        for &id in definitions.locations.keys() {
            let part = Part::DefinitionsOf(id);
            let local = match source(part) {
                // The library itself reads an archive without these files.
                Err((_, Fault::Io(error))) if error.kind() == io::ErrorKind::NotFound => {
                    LocalDefinitions::default()
                }
                found => {
                    LocalDefinitions::read(Records::of_definitions(found?, &anchor), &mut room)
                        .map_err(|fault| (part, fault))?
                }
            };
            let mut events = source(Part::EventsOf(id))?;
            events.share_memory_with(definitions.locations.len());
            locations.push(Location {
                id,
                local,
                events: Records::of_events(events, &anchor),
                ticks: 0,
                pending: 0,
                attributes: Vec::new(),
                open: Vec::new(),
            });
        }
        Ok(Otf2 {
            names: hierarchy.names(&definitions),
            definitions,
            hierarchy,
            locations,
            tracks: Vec::new(),
            counters: HashMap::default(),
            unusable_events: 0,
            leaves_of_another_region: 0,
        })
    }

    /// The files whose events are read, by their number.
    pub fn event_files(&self) -> impl Iterator<Item = Part> {
        self.locations.iter().map(|location| Part::EventsOf(location.id))
    }

    fn apply_region(&mut self, index: usize, at: Point, target: &mut EventTarget) -> Option<()> {
        let Location { local, events, pending, attributes, open, .. } = &mut self.locations[index];
        let mut fields = events.fields();
        let region = local.global_id(IdKind::Region, fields.number()?);
        let name = self.definitions.regions.get(&region).copied().unwrap_or(u64::MAX);
        let text = self.definitions.string(name);
        if *pending == ENTER {
            let list = Fields { rest: attributes, ..fields };
            target.begin(
                at.track,
                at.time,
                text,
                &values::attributes(list, &self.definitions, local),
            );
            open.push(name);
            open.truncate(target.slices.depth(at.track).min(1 << 10) as usize);
        } else {
            let is_tracked = open.len() as u64 == target.slices.depth(at.track);
            if is_tracked && open.pop().is_some_and(|top| self.definitions.string(top) != text) {
                self.leaves_of_another_region += 1;
            }
            target.end(at.track, at.time);
        }
        Some(())
    }

    fn apply_message(&self, index: usize, at: Point, target: &mut EventTarget) -> Option<()> {
        let location = &self.locations[index];
        let mut fields = location.events.fields();
        let rank = fields.number()?;
        let communicator = location.local.global_id(IdKind::Communicator, fields.number()?);
        let tag = fields.number()?;
        let bytes = fields.number()?;
        let peer = self.definitions.peer(communicator, rank, location.id)?;
        // Any thread of a process may receive what was sent to its rank.
        let own_process = *self.definitions.locations.get(&location.id)?;
        let peer_process = *self.definitions.locations.get(&peer)?;
        let key = |sender, receiver| Key::Mpi { kind: "PTP", sender, receiver, communicator, tag };
        if matches!(location.pending, SEND | ISEND) {
            let peer = self.locations.binary_search_by_key(&peer, |other| other.id).ok()?;
            target.messages.count_bytes_between(&self.names[index], &self.names[peer], bytes);
            target.send(key(own_process, peer_process), Departure { at, bytes, mark: None });
        } else {
            target.receive(key(peer_process, own_process), at);
        }
        Some(())
    }

    fn apply_metric(&mut self, index: usize, at: Point, target: &mut EventTarget) -> Option<()> {
        let location = &self.locations[index];
        let mut fields = location.events.fields();
        let metric = location.local.global_id(IdKind::Metric, fields.number()?);
        for position in 0..usize::from(fields.byte()?) {
            let value = values::metric(&mut fields)?;
            let id = *self.definitions.members_of(metric).get(position)?;
            let member = self.definitions.metric_members.get(&id)?;
            if self.counters.len() >= MAX_COUNTERS && !self.counters.contains_key(&(index, id)) {
                return None;
            }
            let counter = *self.counters.entry((index, id)).or_insert_with(|| {
                let name = self.definitions.string(member.name);
                let class = self.definitions.string(member.unit);
                let track =
                    SliceTrack { parent: Some(at.track), name, kind: TrackKind::Counter, class };
                target.slices.add_track(at.time, &track)
            });
            target.slices.counter(counter, at.time, value * member.scale);
        }
        Some(())
    }
}

impl Format for Otf2 {
    fn name(&self) -> &'static str {
        "otf2"
    }

    fn file_count(&self) -> usize {
        self.locations.len()
    }

    fn advance(&mut self, file: usize) -> Result<Option<u64>, Fault> {
        let location = &mut self.locations[file];
        location.attributes.clear();
        while let Some(kind) = location.events.next()? {
            let mut fields = location.events.fields();
            match kind {
                TIME => location.ticks = fields.unsigned(8).unwrap_or_default(),
                ATTRIBUTES => fields.rest.clone_into(&mut location.attributes),
                ENTER | LEAVE | SEND | ISEND | RECEIVE | IRECEIVE | METRIC => {
                    location.pending = kind;
                    let ticks = location.local.global_time(location.ticks);
                    return Ok(Some(nanoseconds(ticks, self.definitions.ticks_per_second)));
                }
                // The attributes were those of this event, which has no slice.
                _ => location.attributes.clear(),
            }
        }
        Ok(None)
    }

    fn apply(&mut self, file: usize, time: u64, target: &mut EventTarget) {
        if self.tracks.is_empty() {
            self.tracks = self.hierarchy.add_tracks(&self.definitions, &self.names, target.slices);
        }
        let at = Point { track: self.tracks[file], time };
        let applied = match self.locations[file].pending {
            ENTER | LEAVE => self.apply_region(file, at, target),
            METRIC => self.apply_metric(file, at, target),
            _ => self.apply_message(file, at, target),
        };
        self.unusable_events += u64::from(applied.is_none());
    }

    fn close(&mut self, _: usize) -> Result<(), Fault> {
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        counted(&[
            (
                self.leaves_of_another_region,
                "events leave a region that is not the innermost; the innermost was ended",
            ),
            (
                self.unusable_events,
                "events are left out: their communicator or metric is undefined, or beyond the limit",
            ),
        ])
    }
}
