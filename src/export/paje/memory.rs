//! Memory nodes: their states, the transfers between them, and their bandwidth.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::PajeWriter;
use super::hold_back::{Curve, LONGEST_HOLD, Reorder};
use super::lines::{Series, quoted, state_values};
use crate::export::buffer::{Buffer, Piece};
use crate::model::{Handle, Model, Transfer};
use crate::starpu::{Coherency, DataFact, MemoryActivity, MemoryStep, Step, Urgency};

/// How many transfers may end before bandwidth is written without waiting for the next tick.
const RELEASE_EVERY: u64 = 1024;
/// Bytes per nanosecond times this are MB/s.
pub(super) const MEGABYTES_PER_SECOND: f64 = 1e3;

static ACTIVITIES: [Piece; MemoryActivity::ALL.len()] = state_values(MemoryActivity::SHORT_NAMES);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memory {
    nodes: Vec<Option<NodeLines>>,
    /// Any thread may push and pop a node's states.
    steps: Reorder<HeldStep>,
    /// The ids and times of transfers in order of their start, from the oldest that is open.
    started: VecDeque<(u64, u64)>,
    links: u64,
}

/// The node, the state, and whether it starts.
type HeldStep = (u32, MemoryActivity, bool);

#[derive(Serialize, Deserialize)]
struct NodeLines {
    states: Series,
    used: Series,
    inbound: Curve,
    outbound: Curve,
}

/// One of the events that `-memory-states` adds.
#[derive(Default)]
struct MemoryEvent {
    value: u64,
    handle: u64,
    info: u64,
    size: u64,
    peer: u64,
}

impl Memory {
    pub fn memory_bytes(&self) -> usize {
        let nodes = self.nodes.iter().flatten();
        let held = nodes.map(|node| node.inbound.memory_bytes() + node.outbound.memory_bytes());
        held.sum::<usize>() + self.started.len() * size_of::<(u64, u64)>()
    }

    fn node(&mut self, node: u64) -> Option<&mut NodeLines> {
        self.nodes.get_mut(usize::try_from(node).ok()?)?.as_mut()
    }
}

impl PajeWriter {
    #[cold]
    pub(super) fn add_node(&mut self, time: u64, node: u32) {
        let PajeWriter { prefix, lines, .. } = self;
        let parent = format!("{prefix}mn{node}");
        let manager = format!("{prefix}mm{node}");
        lines.create(time, &parent, "Mn", &format!("{prefix}p"), &format!("{prefix}MEMNODE{node}"));
        lines.create(time, &manager, "Mm", &parent, &format!("{prefix}MEMMANAGER{node}"));
        let [states, mut used, mut inbound, mut outbound] =
            ["MS", "use", "bwi_mm", "bwo_mm"].map(|kind| Series::new(&manager, kind, time));
        if !self.switches.no_bus {
            for series in [&mut used, &mut inbound, &mut outbound] {
                lines.count(series, time, 0);
            }
        }
        let nodes = &mut self.memory.nodes;
        nodes.resize_with(nodes.len().max(node as usize + 1), || None);
        nodes[node as usize] = Some(NodeLines {
            states,
            used,
            inbound: Curve::resume(inbound),
            outbound: Curve::resume(outbound),
        });
    }

    /// Writes each node's states and values again, in a new segment.
    pub(super) fn repeat_nodes(&mut self, model: &Model, time: u64) {
        for node in self.memory.nodes.iter_mut().flatten() {
            self.lines.repeat_states(&mut node.states, time, &ACTIVITIES);
            if !self.switches.no_bus {
                self.lines.count(&mut node.used, time, 0);
                node.inbound.repeat(time, &mut self.lines);
                node.outbound.repeat(time, &mut self.lines);
            }
        }
        for (&node, &bytes) in model.memory_used() {
            self.memory_used(time, node, bytes);
        }
    }

    pub(super) fn memory_used(&mut self, time: u64, node: u32, bytes: u64) {
        if let Some(node) = self.memory.node(node.into()) {
            self.lines.value(&mut node.used, time, bytes as f64 / f64::from(1 << 20));
        }
    }

    #[inline(always)]
    pub(super) fn data_fact(&mut self, model: &Model, time: u64, fact: DataFact) {
        match fact {
            DataFact::Memory(step) => self.memory_step(time, step),
            _ if self.switches.memory_states => self.handle_event(model, time, fact),
            _ => {}
        }
    }

    fn handle_event(&mut self, model: &Model, time: u64, fact: DataFact) {
        let (kind, node, handle) = match fact {
            DataFact::Coherency { handle, node, state: Coherency::Invalid } => ("SI", node, handle),
            DataFact::Coherency { handle, node, state: Coherency::Owner } => ("SO", node, handle),
            DataFact::Coherency { handle, node, state: Coherency::Shared } => ("SS", node, handle),
            DataFact::Evicting { handle } => ("WU", 0, handle),
            DataFact::Request { src, dst, priority, handle, urgency, request }
                if !self.switches.no_bus =>
            {
                let event = MemoryEvent {
                    value: request,
                    handle,
                    info: urgency.into(),
                    size: priority.into(),
                    peer: dst,
                };
                return self.memory_event(time, "rc", src, event);
            }
            _ => return,
        };
        if model.find_node(node).is_some() {
            self.event("9\t", time, kind, |out| {
                out.put("mm").number(node).put("\t").hex(handle, 1)
            });
        }
    }

    #[inline(always)]
    fn memory_step(&mut self, time: u64, step: MemoryStep) {
        if self.switches.no_bus || self.memory.node(step.node).is_none() {
            return;
        }
        self.hold_memory_step(time, step.node as u32, step.activity, step.started);
        if self.switches.memory_states {
            self.memory_step_event(time, step);
        }
    }

    #[inline(never)]
    fn hold_memory_step(&mut self, time: u64, node: u32, activity: MemoryActivity, started: bool) {
        let depth = self.hold_depth();
        if let Some((time, step)) = self.memory.steps.pass(time, (node, activity, started), depth) {
            self.write_memory_step(time, step);
        }
    }

    fn memory_step_event(&mut self, time: u64, step: MemoryStep) {
        let kinds = match step.activity {
            MemoryActivity::Allocating => ["AlE", "Al"],
            MemoryActivity::Reusing => ["AlrE", "Alr"],
            MemoryActivity::Freeing => ["FeE", "Fe"],
            MemoryActivity::WritingBack => ["WbE", "Wb"],
            MemoryActivity::Copying => ["DCoE", "DCo"],
            MemoryActivity::CopyingAsync => ["DCoAE", "DCoA"],
            MemoryActivity::WritingBackAsync | MemoryActivity::Reclaiming => return,
        };
        let info = u64::from(step.info as u32);
        let event = MemoryEvent {
            handle: step.handle,
            info,
            size: step.bytes,
            peer: step.peer,
            ..Default::default()
        };
        self.memory_event(time, kinds[usize::from(step.started)], step.node, event);
    }

    pub(super) fn release_memory_steps(&mut self, until: u64) {
        while let Some((time, step)) = self.memory.steps.pop_until(until) {
            self.write_memory_step(time, step);
        }
    }

    #[inline(always)]
    fn write_memory_step(&mut self, time: u64, (node, activity, started): HeldStep) {
        let direction = if started { Step::Push } else { Step::Pop };
        if let Some(node) = self.memory.node(node.into()) {
            self.lines.step(&mut node.states, time, direction, activity as u8, &ACTIVITIES);
        }
    }

    fn memory_event(&mut self, time: u64, kind: &str, node: u64, event: MemoryEvent) {
        if self.memory.node(node).is_none() {
            return;
        }
        let basic = self.switches.basic_header;
        let prefix = self.prefix_piece;
        self.event(if basic { "9\t" } else { "22\t" }, time, kind, |out| {
            out.put("mm").number(node).put("\t").hex(event.value, 1);
            if !basic {
                out.put("\t")
                    .hex(event.handle, 1)
                    .put("\t")
                    .number(event.info)
                    .put("\t")
                    .number(event.size);
                out.put("\t").piece(&prefix).put("mm").number(event.peer);
            }
            out
        });
    }

    pub(super) fn start_transfer(&mut self, transfer: &Transfer) {
        if !self.switches.no_bus {
            self.memory.started.push_back((transfer.id, transfer.start));
            self.memory_step(transfer.start, copy_step(transfer, true));
        }
    }

    pub(super) fn end_transfer(&mut self, model: &Model, time: u64, transfer: &Transfer) {
        if self.switches.no_bus {
            return;
        }
        self.memory_step(time, copy_step(transfer, false));
        self.write_link(model, time, transfer);
        let amount = transfer.bytes as f64 * MEGABYTES_PER_SECOND;
        if let Some(node) = self.memory.node(transfer.src.into()) {
            node.outbound.add(transfer.start, time, amount, &mut self.lines);
        }
        if let Some(node) = self.memory.node(transfer.dst.into()) {
            node.inbound.add(transfer.start, time, amount, &mut self.lines);
        }
        if self.memory.links.is_multiple_of(RELEASE_EVERY) || self.settled {
            self.release_bandwidth(model);
        }
    }

    fn write_link(&mut self, model: &Model, end: u64, transfer: &Transfer) {
        let kind = match transfer.urgency {
            Urgency::Fetch => "\tF\t",
            Urgency::TaskPrefetch => "\tTF\t",
            Urgency::Prefetch => "\tPF\t",
            Urgency::IdleFetch => "\tIF\t",
        };
        self.memory.links += 1;
        let count = self.memory.links;
        let basic = self.switches.basic_header;
        let prefix = self.prefix_piece;
        self.link(if basic { "18\t" } else { "24\t" }, transfer.start, end, |out, is_start| {
            let node = if is_start { transfer.src } else { transfer.dst };
            out.put(kind).short(|out| {
                let out = out.piece(&prefix).put(b"p\t").number(transfer.bytes).put(b"\t");
                out.piece(&prefix).put(b"mm").number(node.into()).put(b"\tcom_").number(transfer.id)
            });
            // `pj_dump` refuses a key that has been used.
            if transfer.is_repeat {
                out.put("_").number(count);
            }
            if is_start && !basic {
                let data = model.handle(transfer.handle);
                let name = data.and_then(|data| data.name.as_deref());
                describe_handle(out, transfer.handle, name, data.map(Handle::place));
            }
        });
    }

    pub(super) fn release_bandwidth(&mut self, model: &Model) {
        let overdue = model.now().saturating_sub(LONGEST_HOLD);
        let started = &mut self.memory.started;
        while started
            .pop_front_if(|&mut (id, start)| start < overdue || model.open_transfer(id).is_none())
            .is_some()
        {}
        let certain = if self.settled {
            u64::MAX
        } else {
            started.front().map_or(model.now(), |&(_, start)| start)
        };
        for node in self.memory.nodes.iter_mut().flatten() {
            node.outbound.release(certain, &mut self.lines);
            node.inbound.release(certain, &mut self.lines);
        }
    }
}

/// The fields that end the start of a link.
pub(super) fn describe_handle(
    out: &mut Buffer,
    handle: u64,
    name: Option<&str>,
    place: Option<[u64; 2]>,
) {
    let [x, y] = place.unwrap_or_default();
    out.short(|out| out.put(b"\t").hex(handle, 1).put(b"\t"));
    quoted(out, name.unwrap_or("").as_bytes())
        .short(|out| out.put(b"\t").number(x).put(b"\t").number(y));
}

fn copy_step(transfer: &Transfer, started: bool) -> MemoryStep {
    let Transfer { id, src, dst, bytes, handle, .. } = *transfer;
    MemoryStep {
        node: dst.into(),
        activity: MemoryActivity::Copying,
        started,
        handle,
        bytes,
        info: id,
        peer: src.into(),
    }
}
