//! Transfers between memory nodes, and the memory that each node uses.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::lanes::Lanes;
use super::{Drawer, Fixed};
use crate::model::{Model, Transfer};
use crate::pipeline::slices::{BYTES, Detail, SliceTrack, Slices, TrackId, TrackKind, Value};
use crate::starpu::Urgency;

/// A source and a destination.
type Route = (u32, u32);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memory {
    used: BTreeMap<u32, TrackId>,
    routes: BTreeMap<Route, Lanes>,
    /// The route and the lane of each open transfer, by its id.
    open: BTreeMap<u64, (Route, TrackId)>,
}

impl Memory {
    pub fn end_transfer(&mut self, out: &mut Slices, time: u64, id: u64) {
        let Some((route, lane)) = self.open.remove(&id) else { return };
        out.end(lane, time);
        if let Some(lanes) = self.routes.get_mut(&route) {
            lanes.give_back(lane);
        }
    }

    pub fn end_all(&mut self, out: &mut Slices, time: u64) {
        while let Some((&id, _)) = self.open.first_key_value() {
            self.end_transfer(out, time, id);
        }
    }

    /// An estimate, with each transfer's lane.
    pub fn memory_bytes(&self) -> usize {
        self.open.len() * 64
    }
}

impl Drawer {
    pub(super) fn memory_used(&mut self, out: &mut Slices, time: u64, node: u32, bytes: u64) {
        if self.options.no_counters {
            return;
        }
        let parent = Some(self.fixed(out, time, Fixed::Process));
        let track = *self.memory.used.entry(node).or_insert_with(|| {
            let name = &format!("Memory used on node {node}");
            out.add_track(
                time,
                &SliceTrack { parent, name, kind: TrackKind::Counter, class: "bytes" },
            )
        });
        out.counter(track, time, bytes as f64);
    }

    pub(super) fn start_transfer(
        &mut self,
        out: &mut Slices,
        model: &Model,
        time: u64,
        transfer: &Transfer,
    ) {
        if self.options.no_transfers {
            return;
        }
        let Transfer { id, src, dst, .. } = *transfer;
        // An earlier transfer may have had this id, and no end.
        self.memory.end_transfer(out, time, id);
        let parent = self.fixed(out, time, Fixed::Transfers);
        let new_lanes = || Lanes::new(parent, format!("Memory node {src} to {dst}"));
        let lane = self.memory.routes.entry((src, dst)).or_insert_with(new_lanes).take(out, time);
        self.memory.open.insert(id, ((src, dst), lane));
        let name = match transfer.urgency {
            Urgency::Fetch => "Fetch",
            Urgency::TaskPrefetch => "Task prefetch",
            Urgency::Prefetch => "Prefetch",
            Urgency::IdleFetch => "Idle fetch",
        };
        let mut details = SmallVec::<[Detail; 3]>::new();
        details.push((BYTES, Value::Unsigned(transfer.bytes)));
        details.push(("handle", Value::Unsigned(transfer.handle)));
        let data = model.handle(transfer.handle).and_then(|data| data.name.as_deref());
        details.extend(data.map(|name| ("data", Value::Text(name))));
        out.begin(lane, time, name, &details);
    }
}
