//! Slices to a Perfetto trace, which ui.perfetto.dev opens.
//!
//! The output grows by whole packets and needs no ending. The outputs of a trace's parts, such as
//! its ranks, are simply put one after the other.

mod packets;

use foldhash::HashMap;
use prost::Message;
use serde::{Deserialize, Serialize};

use self::packets::*;
use super::buffer::Buffer;
use crate::pipeline::slices::{
    BYTES, Detail, LinkKind, Point, SliceLink, SliceSink, SliceTrack, TrackId, TrackKind, Value,
};

/// Further names are spelt out in each event, and further keys of details are left out.
const MAX_INTERNED_NAMES: usize = 1 << 14;

#[derive(Default, Serialize, Deserialize)]
pub struct PerfettoWriter {
    out: Buffer,
    part: u32,
    has_begun: bool,
    processes: u32,
    flows: u64,
    event_names: Names,
    detail_keys: Names,
    /// These two only keep their room from one packet to the next.
    #[serde(skip)]
    annotations: Vec<DebugAnnotation>,
    #[serde(skip)]
    encoded: Vec<u8>,
}

#[derive(Default, Serialize, Deserialize)]
struct Names {
    ids: HashMap<Box<str>, u64>,
    /// The names that the next packet must define. It is empty between packets.
    #[serde(skip)]
    new: Vec<InternedName>,
}

impl Names {
    #[inline]
    fn intern(&mut self, name: &str) -> Option<u64> {
        if let Some(&id) = self.ids.get(name) {
            return Some(id);
        }
        if self.ids.len() >= MAX_INTERNED_NAMES {
            return None;
        }
        let iid = self.ids.len() as u64 + 1;
        self.ids.insert(name.into(), iid);
        self.new.push(InternedName { iid, name: name.into() });
        Some(iid)
    }
}

impl PerfettoWriter {
    /// Each part of a trace needs a number of its own.
    pub fn new(part: u32) -> PerfettoWriter {
        PerfettoWriter { part, ..PerfettoWriter::default() }
    }

    /// The packets so far. The caller takes them away.
    pub fn output(&mut self) -> &mut Buffer {
        &mut self.out
    }

    fn write(&mut self, mut packet: TracePacket) {
        packet.trusted_packet_sequence_id = self.part + 1;
        if !self.has_begun {
            self.has_begun = true;
            packet.sequence_flags |= INCREMENTAL_STATE_CLEARED;
        }
        if !(self.event_names.new.is_empty() && self.detail_keys.new.is_empty()) {
            packet.interned_data = Some(Box::new(InternedData {
                event_names: std::mem::take(&mut self.event_names.new),
                debug_annotation_names: std::mem::take(&mut self.detail_keys.new),
            }));
        }
        let trace = Trace { packet };
        self.encoded.clear();
        trace.encode_raw(&mut self.encoded);
        self.out.put(&self.encoded);
        if let Some(event) = trace.packet.track_event
            && event.debug_annotations.capacity() > 0
        {
            self.annotations = event.debug_annotations;
        }
    }

    #[inline]
    fn write_event(&mut self, at: Point, event: TrackEvent) {
        let uses_names = event.name_iid != 0 || !event.debug_annotations.is_empty();
        self.write(TracePacket {
            timestamp: Some(at.time.min(i64::MAX as u64)),
            track_event: Some(TrackEvent { track_uuid: uuid(at.track), ..event }),
            sequence_flags: if uses_names { NEEDS_INCREMENTAL_STATE } else { 0 },
            ..TracePacket::default()
        });
    }

    #[inline]
    fn named_event(&mut self, kind: u32, name: &str, details: &[Detail]) -> TrackEvent {
        let mut event = TrackEvent { r#type: kind, ..TrackEvent::default() };
        match self.event_names.intern(name) {
            Some(id) => event.name_iid = id,
            None => event.name = Some(name.into()),
        }
        if !details.is_empty() {
            event.debug_annotations = std::mem::take(&mut self.annotations);
            event.debug_annotations.clear();
        }
        for &(key, value) in details {
            let Some(name_iid) = self.detail_keys.intern(key) else { continue };
            let value = match value {
                Value::Unsigned(number) => AnnotationValue::Uint(number),
                Value::Signed(number) => AnnotationValue::Int(number),
                Value::Real(number) => AnnotationValue::Double(number),
                Value::Text(text) => AnnotationValue::String(text.into()),
            };
            event.debug_annotations.push(DebugAnnotation { name_iid, value: Some(value) });
        }
        event
    }

    /// A flow id is a chain and not a fan, so each arrow gets its own.
    fn next_flow(&mut self) -> u64 {
        self.flows += 1;
        u64::from(self.part) << 40 | self.flows
    }

    /// The usual flow ids go on a slice's beginning, which was written before the arrow was known.
    /// The older flow events are tied to whatever slice is open at their time.
    fn write_dependency(&mut self, link: &SliceLink) {
        let unscoped_id = self.next_flow();
        for (at, phase) in [(link.from, FLOW_START), (link.to, FLOW_END)] {
            let legacy = LegacyEvent { phase, unscoped_id, bind_to_enclosing: phase == FLOW_END };
            let event = self.named_event(0, link.name, &[]);
            self.write_event(at, TrackEvent { legacy_event: Some(legacy), ..event });
        }
    }

    /// Perfetto draws no arrow that points backwards in time, so an early message gets none.
    fn write_message(&mut self, link: &SliceLink, bytes: u64, tag: i64) {
        let flow = (link.from.time <= link.to.time).then(|| self.next_flow());
        let mut details = vec![(BYTES, Value::Unsigned(bytes)), ("tag", Value::Signed(tag))];
        details.push(("kind", Value::Text(link.name)));
        details.extend(link.details.iter().filter(|(key, _)| *key != BYTES));
        let send = self.named_event(INSTANT, "send", &details);
        self.write_event(link.from, TrackEvent { flow_id: flow, ..send });
        let receive = self.named_event(INSTANT, "receive", &details);
        self.write_event(link.to, TrackEvent { terminating_flow_id: flow, ..receive });
    }
}

/// 0 stands for no track.
fn uuid(track: TrackId) -> u64 {
    track.unique() + 1
}

impl SliceSink for PerfettoWriter {
    fn add_track(&mut self, id: TrackId, _: u64, track: &SliceTrack) {
        let mut descriptor = TrackDescriptor {
            uuid: uuid(id),
            name: track.name.into(),
            parent_uuid: track.parent.map(uuid),
            child_ordering: EXPLICIT_ORDER,
            sibling_order_rank: id.index() as u32,
            ..TrackDescriptor::default()
        };
        match track.kind {
            TrackKind::Process => {
                // Real pids may repeat across hosts. A trace in parts has one process in each.
                self.processes += 1;
                let pid = self.part + self.processes;
                descriptor.process =
                    Some(ProcessDescriptor { pid, process_name: track.name.into() });
                descriptor.parent_uuid = None;
            }
            TrackKind::Counter => {
                descriptor.counter = Some(CounterDescriptor { unit_name: track.class.into() });
            }
            TrackKind::Group | TrackKind::Thread => {
                descriptor.sibling_merge_behavior = NEVER_MERGED
            }
        }
        let track_descriptor = Some(Box::new(descriptor));
        self.write(TracePacket { track_descriptor, ..TracePacket::default() });
    }

    fn begin(&mut self, at: Point, name: &str, details: &[Detail]) {
        let event = self.named_event(SLICE_BEGIN, name, details);
        self.write_event(at, event);
    }

    fn end(&mut self, at: Point) {
        self.write_event(at, TrackEvent { r#type: SLICE_END, ..TrackEvent::default() });
    }

    fn instant(&mut self, at: Point, name: &str, details: &[Detail]) {
        let event = self.named_event(INSTANT, name, details);
        self.write_event(at, event);
    }

    fn counter(&mut self, at: Point, value: f64) {
        let mut event = TrackEvent { r#type: COUNTER, ..TrackEvent::default() };
        if value as i64 as f64 == value {
            event.counter_value = Some(value as i64);
        } else {
            event.double_counter_value = Some(value);
        }
        self.write_event(at, event);
    }

    fn link(&mut self, link: &SliceLink) {
        match link.kind {
            LinkKind::Dependency => self.write_dependency(link),
            LinkKind::Message { bytes, tag } => self.write_message(link, bytes, tag),
        }
    }
}
