//! The global definitions: what the numbers in the events stand for.
//!
//! Ids may be sparse and defined in any order, as EZTrace has them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::codes::*;
use super::records::Records;
use crate::foreign::Fault;
use crate::foreign::source::Fields;

const MAX_DEFINITION_BYTES: u64 = 256 << 20;
const MAX_LOCATIONS: usize = 1 << 16;
/// A group with this flag gives ranks as indexes among all locations.
const GLOBAL_RANKS: u64 = 1;

/// Names are kept as the ids of their strings.
#[derive(Default)]
pub struct Definitions {
    pub ticks_per_second: u64,
    strings: HashMap<u64, String>,
    pub attributes: HashMap<u64, u64>,
    pub nodes: BTreeMap<u64, SystemNode>,
    pub processes: BTreeMap<u64, Process>,
    /// Each location's process.
    pub locations: BTreeMap<u64, u64>,
    pub location_names: HashMap<u64, u64>,
    /// The locations that only record metrics.
    pub recorders: foldhash::HashSet<u64>,
    pub regions: HashMap<u64, u64>,
    /// Each calling context's region.
    pub contexts: HashMap<u64, u64>,
    /// For each paradigm, all the locations that take part in it.
    participants: HashMap<u8, Vec<u64>>,
    groups: HashMap<u64, Otf2Group>,
    communicators: HashMap<u64, u64>,
    pub metric_members: HashMap<u64, MetricMember>,
    metric_classes: HashMap<u64, Vec<u64>>,
    metric_instances: HashMap<u64, u64>,
}

pub struct SystemNode {
    pub name: u64,
    pub class: u64,
    pub parent: u64,
}

pub struct Process {
    pub name: u64,
    pub node: u64,
}

struct Otf2Group {
    is_self: bool,
    paradigm: u8,
    has_global_ranks: bool,
    members: Vec<u64>,
}

pub struct MetricMember {
    pub name: u64,
    pub unit: u64,
    /// What a value must be multiplied by to be in that unit.
    pub scale: f64,
}

impl Definitions {
    pub fn read(mut records: Records) -> Result<Definitions, Fault> {
        let mut definitions = Definitions::default();
        while let Some(kind) = records.next()? {
            if records.offset() > MAX_DEFINITION_BYTES {
                return Err(Fault::Refused("the definitions take more than 256 MiB".into()));
            }
            // A definition that lacks its first fields defines nothing, and its uses are counted.
            definitions.add(kind, records.fields());
            if definitions.locations.len() > MAX_LOCATIONS {
                return Err(Fault::Refused(format!(
                    "there are more than {MAX_LOCATIONS} locations"
                )));
            }
        }
        if definitions.ticks_per_second == 0 {
            return Err(Fault::Refused("the definitions give no clock".into()));
        }
        Ok(definitions)
    }

    fn add(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        let id = fields.number()?;
        match kind {
            CLOCK => self.ticks_per_second = id,
            STRING => {
                _ = self.strings.insert(id, String::from_utf8_lossy(fields.text()?).into_owned())
            }
            ATTRIBUTE => _ = self.attributes.insert(id, fields.number()?),
            SYSTEM_NODE => {
                let node = SystemNode {
                    name: fields.number()?,
                    class: fields.number()?,
                    parent: fields.number()?,
                };
                self.nodes.insert(id, node);
            }
            LOCATION_GROUP => {
                let name = fields.number()?;
                let _type = fields.byte()?;
                self.processes.insert(id, Process { name, node: fields.number()? });
            }
            LOCATION => {
                self.location_names.insert(id, fields.number()?);
                if fields.byte()? == METRIC_LOCATION {
                    self.recorders.insert(id);
                }
                let _events = fields.number()?;
                self.locations.insert(id, fields.number()?);
            }
            REGION => _ = self.regions.insert(id, fields.number()?),
            CALLING_CONTEXT => _ = self.contexts.insert(id, fields.number()?),
            GROUP => self.add_group(id, fields)?,
            METRIC_MEMBER => {
                let name = fields.number()?;
                let _description_and_types = (fields.number()?, fields.take(3)?);
                let base: f64 = if fields.byte()? == 0 { 2.0 } else { 10.0 };
                let scale = base.powi(fields.number()? as i32);
                self.metric_members
                    .insert(id, MetricMember { name, scale, unit: fields.number()? });
            }
            METRIC_CLASS => {
                let count = fields.byte()?;
                self.metric_classes.insert(id, fields.numbers(count.into())?);
            }
            METRIC_INSTANCE => _ = self.metric_instances.insert(id, fields.number()?),
            COMMUNICATOR => {
                let _name = fields.number()?;
                self.communicators.insert(id, fields.number()?);
            }
            _ => {}
        }
        Some(())
    }

    fn add_group(&mut self, id: u64, mut fields: Fields) -> Option<()> {
        let _name_and_old_type = (fields.number()?, fields.byte()?);
        let count = fields.number()?;
        let members = fields.numbers(count)?;
        let group_type = fields.byte()?;
        let paradigm = fields.byte()?;
        let has_global_ranks = fields.number()? & GLOBAL_RANKS != 0;
        match group_type {
            ALL_LOCATIONS_GROUP => _ = self.participants.insert(paradigm, members),
            COMMUNICATOR_GROUP | SELF_GROUP => {
                let is_self = group_type == SELF_GROUP;
                self.groups.insert(id, Otf2Group { is_self, paradigm, has_global_ranks, members });
            }
            _ => {}
        }
        Some(())
    }

    pub fn string(&self, id: u64) -> &str {
        self.strings.get(&id).map_or("(undefined)", String::as_str)
    }

    /// The location that has this rank in a communicator, as the location `own` sees it.
    pub fn peer(&self, communicator: u64, rank: u64, own: u64) -> Option<u64> {
        let group = self.groups.get(self.communicators.get(&communicator)?)?;
        if group.is_self {
            return Some(own);
        }
        let at = |list: &[u64], index: u64| list.get(usize::try_from(index).ok()?).copied();
        let index = if group.has_global_ranks { rank } else { at(&group.members, rank)? };
        at(self.participants.get(&group.paradigm)?, index)
    }

    /// The members of a metric, which is a class or an instance of one.
    pub fn members_of(&self, metric: u64) -> &[u64] {
        let class = self.metric_instances.get(&metric).unwrap_or(&metric);
        self.metric_classes.get(class).map_or(&[], Vec::as_slice)
    }
}
