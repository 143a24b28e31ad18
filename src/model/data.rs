//! Memory nodes, data handles and transfers.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::anomaly::Anomaly;
use super::saving::sorted_map;
use super::{Change, Model, Sink};
use crate::fxt::Text;
use crate::starpu::{DataEvent, Urgency};

/// StarPU is built for a few dozen memory nodes at most.
const MAX_NODES: u64 = 1024;
const MAX_LINKS: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handle {
    pub size: u64,
    /// -1 for none.
    pub max_size: i64,
    pub home_node: i32,
    pub name: Option<Arc<str>>,
    pub description: Option<Arc<str>>,
    pub coordinates: SmallVec<[u64; 2]>,
    pub owner: Option<i32>,
    pub mpi_tag: Option<i64>,
}

impl Default for Handle {
    fn default() -> Self {
        let coordinates = SmallVec::new();
        Handle {
            size: 0,
            max_size: -1,
            home_node: 0,
            name: None,
            description: None,
            coordinates,
            owner: None,
            mpi_tag: None,
        }
    }
}

impl Handle {
    /// The first two coordinates, as wide as the `int` that the program gave; 0 where it has none.
    pub fn place(&self) -> [u64; 2] {
        [0, 1].map(|axis| self.coordinates.get(axis).map_or(0, |&value| u64::from(value as u32)))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub id: u64,
    pub src: u32,
    pub dst: u32,
    pub bytes: u64,
    pub handle: u64,
    pub urgency: Urgency,
    pub start: u64,
    /// An earlier transfer may have had the same id.
    pub is_repeat: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Data {
    is_node: Vec<bool>,
    pub used: BTreeMap<u32, u64>,
    #[serde(serialize_with = "sorted_map")]
    handles: HashMap<u64, Handle>,
    #[serde(serialize_with = "sorted_map")]
    open: HashMap<u64, Transfer>,
    ids: RecentIds,
    /// Transfers and bytes, by source and destination.
    pub links: BTreeMap<(u32, u32), (u64, u64)>,
}

/// StarPU counts transfers up, and threads may record them slightly out of order.
#[derive(Default, Serialize, Deserialize)]
struct RecentIds {
    highest: u64,
    /// Bit n is set if `highest - n` has been seen.
    seen: u128,
}

impl RecentIds {
    /// Returns whether the id is certainly new.
    fn insert(&mut self, id: u64) -> bool {
        if id > self.highest {
            self.seen = self.seen.unbounded_shl((id - self.highest).min(128) as u32);
            self.highest = id;
        }
        let bit = 1u128.unbounded_shl((self.highest - id).min(128) as u32);
        let is_new = !self.seen & bit != 0;
        self.seen |= bit;
        is_new
    }
}

impl Data {
    pub fn forget_open_transfers(&mut self) {
        self.open = HashMap::default();
    }
}

impl Model {
    pub fn handle(&self, handle: u64) -> Option<&Handle> {
        self.data.handles.get(&handle)
    }

    /// The handles that are still registered, by address.
    pub fn handles(&self) -> Vec<(u64, &Handle)> {
        let mut handles: Vec<_> =
            self.data.handles.iter().map(|(&address, data)| (address, data)).collect();
        handles.sort_unstable_by_key(|&(address, _)| address);
        handles
    }

    pub fn open_transfer(&self, id: u64) -> Option<&Transfer> {
        self.data.open.get(&id)
    }

    /// The transfers that are under way, oldest first.
    pub fn open_transfers(&self) -> Vec<&Transfer> {
        let mut transfers: Vec<_> = self.data.open.values().collect();
        transfers.sort_unstable_by_key(|transfer| (transfer.start, transfer.id));
        transfers
    }

    /// The memory nodes that the trace has introduced, in rising order.
    pub fn nodes(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.data.is_node).filter_map(|(node, is_node)| is_node.then_some(node))
    }

    /// The node, if the trace has introduced it.
    #[inline]
    pub fn find_node(&self, node: u64) -> Option<u32> {
        self.data.is_node.get(usize::try_from(node).ok()?)?.then_some(node as u32)
    }

    pub fn has_nodes(&self) -> bool {
        !self.data.is_node.is_empty()
    }

    /// Bytes in use on the memory nodes that have said so.
    pub fn memory_used(&self) -> &BTreeMap<u32, u64> {
        &self.data.used
    }

    /// A node may go unannounced, as a disk does that is added during a pause.
    #[inline]
    pub(super) fn meet_node(&mut self, time: u64, node: u64, sink: &mut impl Sink) -> Option<u32> {
        if node >= MAX_NODES {
            self.count(Anomaly::OrphanRecords);
            return None;
        }
        if self.find_node(node).is_none() {
            let nodes = &mut self.data.is_node;
            nodes.resize(nodes.len().max(node as usize + 1), false);
            nodes[node as usize] = true;
            sink.apply(self, time, Change::NodeAdded { node: node as u32 });
        }
        Some(node as u32)
    }

    #[inline(always)]
    pub(super) fn on_data(&mut self, time: u64, event: DataEvent, sink: &mut impl Sink) {
        let handles = &mut self.data.handles;
        match event {
            DataEvent::Node { node } => _ = self.meet_node(time, node, sink),
            DataEvent::Register { handle, size, max_size, home_node, description } => {
                let data = handles.entry(handle).or_default();
                data.size = size;
                data.max_size = max_size;
                data.home_node = home_node;
                data.description = owned(description);
                sink.apply(self, time, Change::Registered { handle });
            }
            DataEvent::Unregister { handle } => {
                let data = handles.remove(&handle);
                sink.apply(self, time, Change::Unregistered { handle, data: data.as_ref() });
            }
            DataEvent::Name { handle, name } => {
                handles.entry(handle).or_default().name = owned(name)
            }
            DataEvent::Coordinates { handle, values } => {
                handles.entry(handle).or_default().coordinates = values.to_vec();
            }
            DataEvent::Owner { handle, rank } => {
                handles.entry(handle).or_default().owner = Some(rank)
            }
            DataEvent::MpiTag { handle, tag } => {
                handles.entry(handle).or_default().mpi_tag = Some(tag)
            }
            DataEvent::Used { node, bytes } => {
                if let Some(node) = self.meet_node(time, node, sink) {
                    self.data.used.insert(node, bytes);
                    sink.apply(self, time, Change::MemoryUsed { node, bytes });
                }
            }
            DataEvent::TransferStart { id, src, dst, bytes, urgency, handle } => {
                if let Some((src, dst)) =
                    self.meet_node(time, src, sink).zip(self.meet_node(time, dst, sink))
                {
                    let is_repeat = !self.data.ids.insert(id);
                    let transfer =
                        Transfer { id, src, dst, bytes, handle, urgency, start: time, is_repeat };
                    if self.data.open.insert(id, transfer).is_some() {
                        self.count(Anomaly::StartsWithoutEnd);
                    }
                    self.note_copy();
                    sink.apply(self, time, Change::TransferStarted(&transfer));
                }
            }
            DataEvent::TransferEnd { id, src, dst, bytes } => match self.data.open.remove(&id) {
                Some(transfer) => {
                    self.count_transfer((transfer.src, transfer.dst), transfer.bytes);
                    sink.apply(self, time, Change::TransferEnded(&transfer));
                }
                None => {
                    self.count(Anomaly::EndsWithoutStart);
                    if let Some(link) = self.find_node(src).zip(self.find_node(dst)) {
                        self.count_transfer(link, bytes);
                    }
                }
            },
        }
    }

    fn count_transfer(&mut self, link: (u32, u32), bytes: u64) {
        let data = &mut self.data;
        if data.links.len() >= MAX_LINKS && !data.links.contains_key(&link) {
            return self.count(Anomaly::LinksOverLimit);
        }
        let (count, total) = data.links.entry(link).or_default();
        *count += 1;
        *total = total.saturating_add(bytes);
    }
}

fn owned(text: Text) -> Option<Arc<str>> {
    Some(text.bytes())
        .filter(|bytes| !bytes.is_empty())
        .map(|bytes| String::from_utf8_lossy(bytes).into())
}
