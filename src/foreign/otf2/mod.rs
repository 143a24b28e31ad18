//! OTF2 archives, as Score-P and EZTrace 2 write them: regions, MPI messages and metrics.
//!
//! `Otf2::open` reads the anchor and all definitions. The event files are then read side by side.

pub mod codes;
mod definitions;
mod hierarchy;
mod local;
mod records;
mod requests;
mod values;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;

use super::messages::{Departure, Key};
use super::source::{Fields, nanoseconds};
use super::{EventTarget, Fault, Format, Source, counted};
use crate::pipeline::slices::{MAX_DEPTH, Point, SliceTrack, TrackId, TrackKind};
use codes::*;
use definitions::Definitions;
pub use hierarchy::Hierarchy;
use local::{IdKind, LocalDefinitions};
pub use records::is_anchor;
use records::{Anchor, Records};
use requests::{Handle, Requests};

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
    /// By process.
    requests: BTreeMap<u64, Requests>,
    samples: u64,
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
            requests: BTreeMap::new(),
            samples: 0,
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
        let id = fields.number()?;
        let region = match *pending {
            ENTER | LEAVE => local.global_id(IdKind::Region, id),
            _ => *self.definitions.contexts.get(&local.global_id(IdKind::CallingContext, id))?,
        };
        let name = self.definitions.regions.get(&region).copied().unwrap_or(u64::MAX);
        let text = self.definitions.string(name);
        if matches!(*pending, ENTER | CONTEXT_ENTER) {
            let list = Fields { rest: attributes, ..fields };
            target.begin(
                at.track,
                at.time,
                text,
                &values::attributes(list, &self.definitions, local),
            );
            open.push(name);
            open.truncate(target.slices.depth(at.track).min(MAX_DEPTH) as usize);
        } else {
            let is_tracked = open.len() as u64 == target.slices.depth(at.track);
            if is_tracked && open.pop().is_some_and(|top| self.definitions.string(top) != text) {
                self.leaves_of_another_region += 1;
            }
            target.end(at.track, at.time);
        }
        Some(())
    }

    /// Reads a message's peer, communicator and tag. Gives its key, and the peer's location.
    fn read_key(&self, location: &Location, fields: &mut Fields) -> Option<(Key, u64)> {
        let rank = fields.number()?;
        let communicator = location.local.global_id(IdKind::Communicator, fields.number()?);
        let tag = fields.number()?;
        let peer = self.definitions.peer(communicator, rank, location.id)?;
        // Any thread of a process may receive what was sent to its rank.
        let [own, other] = [location.id, peer].map(|id| self.definitions.locations.get(&id));
        let is_send = matches!(location.pending, SEND | ISEND);
        let (&sender, &receiver) = if is_send { (own?, other?) } else { (other?, own?) };
        Some((Key::Mpi { kind: "PTP", sender, receiver, communicator, tag }, peer))
    }

    fn apply_message(&mut self, index: usize, at: Point, target: &mut EventTarget) -> Option<()> {
        let location = &self.locations[index];
        let mut fields = location.events.fields();
        let (key, peer) = self.read_key(location, &mut fields)?;
        let requests =
            self.requests.entry(*self.definitions.locations.get(&location.id)?).or_default();
        match (location.pending, fields.number()?, fields.number()) {
            (SEND | ISEND, bytes, request) => {
                let peer = self.locations.binary_search_by_key(&peer, |other| other.id).ok()?;
                target.messages.count_bytes_between(&self.names[index], &self.names[peer], bytes);
                if let Some(request) = request.filter(|_| location.pending == ISEND) {
                    requests.begin_send(request, key.clone(), at.time);
                }
                target.send(key, Departure { at, bytes, mark: None });
            }
            // A plain probe takes no message.
            (PROBE, u64::MAX, _) => {}
            (PROBE, message, _) => requests.post(Handle::Message(message), Some(key)),
            (kind, _, request) => requests.complete(
                request.filter(|_| kind == IRECEIVE).map(Handle::Request),
                Some(key),
                at,
            ),
        }
        pass_on(requests, false, target);
        Some(())
    }

    fn apply_request(&mut self, index: usize, at: Point, target: &mut EventTarget) -> Option<()> {
        let location = &self.locations[index];
        let mut fields = location.events.fields();
        let requests =
            self.requests.entry(*self.definitions.locations.get(&location.id)?).or_default();
        let id = fields.number()?;
        match location.pending {
            IRECEIVE_REQUEST => requests.post(Handle::Request(id), None),
            ISEND_COMPLETE => requests.complete_send(id),
            MATCHED_RECEIVE => requests.complete(Some(Handle::Message(id)), None, at),
            MATCHED_REQUEST => {
                requests.rename(Handle::Message(id), Handle::Request(fields.number()?))
            }
            MATCHED_IRECEIVE => requests.complete(Some(Handle::Request(id)), None, at),
            _ => requests
                .cancel(id)
                .into_iter()
                .for_each(|(key, time)| target.messages.cancel(&key, time)),
        }
        pass_on(requests, false, target);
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

fn pass_on(requests: &mut Requests, is_over: bool, target: &mut EventTarget) {
    while let Some((key, at)) = requests.next_due(is_over) {
        target.receive(key, at);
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
                ENTER..=IRECEIVE
                | REQUEST_CANCELLED
                | METRIC
                | CONTEXT_ENTER..=CONTEXT_SAMPLE
                | PROBE..=MATCHED_IRECEIVE => {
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
            ENTER | LEAVE | CONTEXT_ENTER | CONTEXT_LEAVE => self.apply_region(file, at, target),
            CONTEXT_SAMPLE => return self.samples += 1,
            METRIC => self.apply_metric(file, at, target),
            SEND | ISEND | RECEIVE | IRECEIVE | PROBE => self.apply_message(file, at, target),
            _ => self.apply_request(file, at, target),
        };
        self.unusable_events += u64::from(applied.is_none());
    }

    fn close(&mut self, _: usize) -> Result<(), Fault> {
        Ok(())
    }

    fn finish(&mut self, target: &mut EventTarget) {
        self.requests.values_mut().for_each(|requests| pass_on(requests, true, target));
    }

    fn titles(&self) -> BTreeMap<String, String> {
        let title = |location: &Location| {
            Some(self.definitions.string(*self.definitions.location_names.get(&location.id)?))
        };
        let named = self.names.iter().zip(&self.locations);
        named
            .filter_map(|(name, location)| Some((name.to_string(), title(location)?.into())))
            .collect()
    }

    fn notes(&self) -> Vec<String> {
        counted(&[
            (
                self.samples,
                "samples of the call stack are left out; only regions that are entered count",
            ),
            (
                self.leaves_of_another_region,
                "events leave a region that is not the innermost; the innermost was ended",
            ),
            (
                self.unusable_events,
                "events are left out: their communicator, calling context or metric is undefined, or beyond the limit",
            ),
        ])
    }
}
