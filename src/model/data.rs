//! Memory nodes and transfers, and the events of data.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::anomaly::Anomaly;
use super::handles::{Handles, owned};
use super::memory::hashed_bytes;
use super::saving::sorted_map;
use super::transfer::Transfer;
use super::{Change, Model, Sink};
use crate::base::{self, List, Pairs, copy_fields, ensure, member, word};
use crate::model::Validator;
use crate::starpu::DataEvent;

/// StarPU is built for a few dozen memory nodes at most.
pub(super) const MAX_NODES: u64 = 1024;
pub(super) const MAX_LINKS: usize = 4096;
const TRANSFER_BYTES: usize = hashed_bytes::<(u64, Transfer)>();

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Data {
    is_node: Vec<bool>,
    pub used: BTreeMap<u32, u64>,
    pub handles: Handles,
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

    pub fn transfer_bytes(&self) -> usize {
        self.open.len() * TRANSFER_BYTES
    }

    pub fn release_spare_memory(&mut self) {
        self.handles.release_spare_memory();
        self.open.shrink_to(2 * self.open.len().max(256));
    }

    /// Returns how many went. Their bytes still count when they end, since that record has them.
    pub fn forget_oldest_transfers(&mut self, keep_bytes: usize) -> u64 {
        let excess = self.open.len().saturating_sub(keep_bytes / TRANSFER_BYTES);
        if excess > 0 {
            let mut by_age: Vec<_> = self.open.values().map(|open| (open.start, open.id)).collect();
            by_age.sort_unstable();
            for (_, id) in &by_age[..excess] {
                self.open.remove(id);
            }
            self.open.shrink_to_fit();
        }
        excess as u64
    }
}

impl Model {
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
            DataEvent::Register { handle, size, max_size, home_node, parent, description } => {
                handles.update(handle, |data| {
                    data.size = size;
                    data.max_size = max_size;
                    data.home_node = home_node;
                    data.parent = parent;
                    data.description = owned(description);
                });
                sink.apply(self, time, Change::Registered { handle });
            }
            DataEvent::Unregister { handle } => {
                let data = handles.remove(handle);
                sink.apply(self, time, Change::Unregistered { handle, data: data.as_ref() });
            }
            DataEvent::Name { handle, name } => {
                handles.update(handle, |data| data.name = owned(name))
            }
            DataEvent::Coordinates { handle, values } => {
                handles.update(handle, |data| data.coordinates = values.to_vec());
            }
            DataEvent::Owner { handle, rank } => {
                handles.update(handle, |data| data.owner = Some(rank))
            }
            DataEvent::MpiTag { handle, tag } => {
                handles.update(handle, |data| data.mpi_tag = Some(tag))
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
                    self.surroundings.transfers_until = u64::MAX;
                    self.note_copy();
                    sink.apply(self, time, Change::TransferStarted(&transfer));
                }
            }
            DataEvent::TransferEnd { id, src, dst, bytes } => match self.data.open.remove(&id) {
                Some(transfer) => {
                    if self.data.open.is_empty() {
                        self.surroundings.transfers_until = self.now;
                    }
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
        let links = self.data.links.len();
        let (count, total) = match self.data.links.entry(link) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if self.shortage.admits(links, MAX_LINKS) => new.insert((0, 0)),
            Entry::Vacant(_) => return self.count(Anomaly::LinksOverLimit),
        };
        *count += 1;
        *total = total.saturating_add(bytes);
    }
}

impl Data {
    pub fn to_base(&self) -> base::Data {
        let mut open: Vec<_> = self
            .open
            .values()
            .map(|transfer| {
                copy_fields!(
                    transfer,
                    base::Transfer {
                        id,
                        src,
                        dst,
                        bytes,
                        handle,
                        start,
                        is_repeat,
                        urgency: word(transfer.urgency)
                    }
                )
            })
            .collect();
        open.sort_unstable_by_key(|transfer| transfer.id);
        base::Data {
            nodes: (0..self.is_node.len() as u32)
                .filter(|&node| self.is_node[node as usize])
                .collect(),
            used: Pairs::of(&self.used),
            handles: self.handles.to_base(),
            open_transfers: List(open),
            transfer_ids: (self.ids.highest, self.ids.seen),
            links: Pairs::of(&self.links),
        }
    }

    pub fn from_base(saved: base::Data, valid: &Validator) -> base::Result<Data> {
        let mut data = Data {
            used: saved.used.at_most(MAX_NODES as usize)?,
            handles: Handles::from_base(saved.handles, valid)?,
            ids: RecentIds { highest: saved.transfer_ids.0, seen: saved.transfer_ids.1 },
            links: saved.links.at_most(MAX_LINKS)?,
            ..Data::default()
        };
        for &node in saved.nodes.iter() {
            ensure(u64::from(node) < MAX_NODES, "an impossible memory node")?;
            data.is_node.resize(data.is_node.len().max(node as usize + 1), false);
            data.is_node[node as usize] = true;
        }
        for saved in saved.open_transfers.0 {
            valid.times([saved.start])?;
            data.open.insert(
                saved.id,
                copy_fields!(
                    saved,
                    Transfer {
                        id,
                        src,
                        dst,
                        bytes,
                        handle,
                        start,
                        is_repeat,
                        urgency: member(&saved.urgency)?
                    }
                ),
            );
        }
        valid.counts(data.links.values().map(|&(count, _)| count))?;
        let ends =
            data.open.values().map(|open| (open.src, open.dst)).chain(data.links.keys().copied());
        let mut nodes = ends.flat_map(<[u32; 2]>::from).chain(data.used.keys().copied());
        let has_all = nodes.all(|node| data.is_node.get(node as usize) == Some(&true));
        ensure(has_all, "it refers to a memory node that it lacks")?;
        Ok(data)
    }
}
