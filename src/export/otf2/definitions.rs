//! An archive's definitions. Ids of each kind count from 0, and are defined before their use.

use foldhash::HashMap;

use super::TrackEntry;
use super::encoding::{EncodedFields, UNDEFINED};
use crate::foreign::otf2::codes::*;
use crate::pipeline::slices::{TrackId, TrackKind};

const ROOT_NODE: u64 = 0;

#[derive(Default)]
pub struct Otf2Definitions {
    records: Vec<Vec<u8>>,
    counts: HashMap<u8, u64>,
    strings: HashMap<String, u64>,
    /// By the id of their name.
    regions: HashMap<u64, u64>,
    /// By parent and name, since the ranks of a host each name it.
    nodes: HashMap<(u64, u64), u64>,
}

/// What a track passes on to those below it.
#[derive(Clone, Copy)]
struct Ancestry {
    node: u64,
    process: Option<u64>,
}

impl Otf2Definitions {
    /// `length` is the time of the last event.
    pub fn new(length: u64) -> Otf2Definitions {
        let mut definitions = Otf2Definitions::default();
        let clock = EncodedFields::default().numbers([1_000_000_000, 0, length, UNDEFINED]);
        definitions.records.push(clock.record(CLOCK));
        definitions.node(UNDEFINED, "machine", "machine");
        definitions
    }

    pub fn into_records(self) -> Vec<Vec<u8>> {
        self.records
    }

    /// Defines one part's tracks, and gives each location with its own definitions.
    pub fn add_tracks(&mut self, tracks: &[TrackEntry]) -> Vec<(TrackId, Vec<u8>)> {
        let mut ancestries: Vec<Ancestry> = Vec::new();
        let mut locals = Vec::new();
        for track in tracks {
            let root = Ancestry { node: ROOT_NODE, process: None };
            let mut own = track.parent.map_or(root, |parent| ancestries[parent.index()]);
            let is_location = track.file.is_some();
            let is_process = matches!(track.kind, TrackKind::Process);
            // Every location needs a process around it.
            if is_process || (is_location && own.process.is_none()) {
                own.process = Some(self.process(own.node, &track.name));
            } else if own.process.is_none() && track.kind == TrackKind::Group {
                own.node = self.node(own.node, &track.name, &track.class);
            }
            if let (true, Some(process)) = (is_location, own.process) {
                locals.push((track.id, self.location(track, process)));
            }
            ancestries.push(own);
        }
        locals
    }

    /// All messages go over one communicator, whose ranks are these locations.
    pub fn add_communicator(&mut self, locations: &[TrackId]) {
        if locations.is_empty() {
            return;
        }
        const LOCATIONS: [u8; 2] = [6, ALL_LOCATIONS_GROUP];
        const RANKS: [u8; 2] = [4, COMMUNICATOR_GROUP];
        let name = self.string("MPI_COMM_WORLD");
        let count = locations.len() as u64;
        let mut group = |[old_type, new_type]: [u8; 2], members: Vec<u64>| {
            self.define(GROUP, |fields| {
                let fields = fields.number(name).byte(old_type).number(count).numbers(members);
                fields.byte(new_type).byte(MPI_PARADIGM).number(0)
            })
        };
        group(LOCATIONS, locations.iter().map(|track| track.unique()).collect());
        let ranks = group(RANKS, (0..count).collect());
        self.define(COMMUNICATOR, |fields| fields.numbers([name, ranks, UNDEFINED, 0]));
    }

    /// Adds a record that starts with the next id of its kind, and gives that id.
    fn define(&mut self, kind: u8, fields: impl FnOnce(EncodedFields) -> EncodedFields) -> u64 {
        let count = self.counts.entry(kind).or_default();
        let id = *count;
        *count += 1;
        self.records.push(fields(EncodedFields::default().number(id)).record(kind));
        id
    }

    fn string(&mut self, text: &str) -> u64 {
        if let Some(&id) = self.strings.get(text) {
            return id;
        }
        let id = self.define(STRING, |fields| fields.text(text));
        self.strings.insert(text.into(), id);
        id
    }

    fn node(&mut self, parent: u64, name: &str, class: &str) -> u64 {
        let [name, class] = [name, class].map(|text| self.string(text));
        if let Some(&id) = self.nodes.get(&(parent, name)) {
            return id;
        }
        let id = self.define(SYSTEM_NODE, |fields| fields.numbers([name, class, parent]));
        self.nodes.insert((parent, name), id);
        id
    }

    fn process(&mut self, node: u64, name: &str) -> u64 {
        const PROCESS: u8 = 1;
        let name = self.string(name);
        self.define(LOCATION_GROUP, |fields| {
            fields.number(name).byte(PROCESS).numbers([node, UNDEFINED])
        })
    }

    /// Gives the location's own definition, which maps its metric or its regions.
    fn location(&mut self, track: &TrackEntry, process: u64) -> Vec<u8> {
        const THREAD_AND_REGIONS: (u8, u8) = (1, 3);
        const METRIC_AND_METRICS: (u8, u8) = (3, 5);
        let ((location_type, mapped), ids) = if track.kind == TrackKind::Counter {
            (METRIC_AND_METRICS, vec![self.metric(&track.name, &track.class)])
        } else {
            let mut names: Vec<_> = track.regions.iter().collect();
            names.sort_unstable_by_key(|&(_, id)| id);
            (THREAD_AND_REGIONS, names.into_iter().map(|(name, _)| self.region(name)).collect())
        };
        let fields =
            EncodedFields::default().numbers([track.id.unique(), self.string(&track.name)]);
        let fields = fields.byte(location_type).numbers([track.events, process]);
        self.records.push(fields.record(LOCATION));
        if ids.is_empty() {
            return Vec::new();
        }
        const DENSE: u8 = 0;
        let map = EncodedFields::default().byte(mapped).number(ids.len() as u64).byte(DENSE);
        map.numbers(ids).record(ID_MAP)
    }

    fn region(&mut self, name: &str) -> u64 {
        const FUNCTION: u8 = 1;
        let paradigm = if name.starts_with("MPI_") { MPI_PARADIGM } else { USER_PARADIGM };
        let [name, nothing] = [name, ""].map(|text| self.string(text));
        if let Some(&id) = self.regions.get(&name) {
            return id;
        }
        let id = self.define(REGION, |fields| {
            let fields = fields.numbers([name, nothing]).byte(FUNCTION);
            fields.numbers([UNDEFINED, 0, 0, name]).byte(FUNCTION).byte(paradigm).number(0)
        });
        self.regions.insert(name, id);
        id
    }

    fn metric(&mut self, name: &str, unit: &str) -> u64 {
        const USER_METRIC: u8 = 3;
        const HOLDS_UNTIL_NEXT: u8 = 0x31;
        const DECIMAL: u8 = 1;
        const ASYNCHRONOUS: u8 = 2;
        const ABSTRACT_RECORDER: u8 = 1;
        let [name, nothing, unit] = [name, "", unit].map(|text| self.string(text));
        let member = self.define(METRIC_MEMBER, |fields| {
            let fields = fields.numbers([name, nothing]).byte(USER_METRIC).byte(HOLDS_UNTIL_NEXT);
            fields.byte(DOUBLE).byte(DECIMAL).numbers([0, unit])
        });
        self.define(METRIC_CLASS, |fields| {
            fields.byte(1).number(member).byte(ASYNCHRONOUS).byte(ABSTRACT_RECORDER)
        })
    }
}
