//! The records of data, memory and transfers.

use super::MemoryActivity::*;
use super::{Coherency, Coordinates, DataEvent, DataFact, Layout, MemoryStep, Urgency};
use crate::fxt::Record;

#[inline(always)]
pub(super) fn decode<'a>(layout: &Layout, record: Record<'a>) -> Option<DataEvent<'a>> {
    let word = |index| record.word(index);
    Some(match record.code {
        0x5122 => DataEvent::Node { node: word(0) },
        0x517c => register(&record),
        0x511f => DataEvent::Unregister { handle: word(0) },
        0x511d => DataEvent::Name { handle: word(0), name: record.text(1) },
        0x511e => DataEvent::Coordinates { handle: word(0), values: Coordinates(record) },
        0x512a => DataEvent::Used { node: word(0), bytes: word(1) },
        0x5133 => {
            let (src, dst, bytes, id) = (word(0), word(1), word(2), word(3));
            let urgency = match word(4) {
                0 => Urgency::Fetch,
                // 1.4 put a level in between.
                1 if layout.is_before_1_4() => Urgency::Prefetch,
                1 => Urgency::TaskPrefetch,
                2 if !layout.is_before_1_4() => Urgency::Prefetch,
                _ => Urgency::IdleFetch,
            };
            DataEvent::TransferStart { id, src, dst, bytes, urgency, handle: word(5) }
        }
        0x5134 => {
            DataEvent::TransferEnd { src: word(0), dst: word(1), bytes: word(2), id: word(3) }
        }
        // 0x5114 repeats what a transfer's own records say.
        _ => return None,
    })
}

#[inline(always)]
pub(super) fn decode_fact(_: &Layout, record: Record) -> Option<DataFact> {
    let word = |index| record.word(index);
    let first = word(0);
    let coherency = |state| DataFact::Coherency { handle: first, node: word(1), state };
    let memory = |activity, started, handle, bytes, info| {
        DataFact::Memory(MemoryStep {
            node: first,
            activity,
            started,
            handle,
            bytes,
            info,
            peer: first,
        })
    };
    Some(match record.code {
        0x5127 => memory(Allocating, true, word(3), word(2), word(4)),
        0x5128 => memory(Allocating, false, word(2), 0, word(3)),
        0x5129 => memory(Reusing, true, word(3), word(2), word(4)),
        0x5130 => memory(Reusing, false, word(2), 0, word(3)),
        0x5156 => memory(Freeing, true, word(3), word(2), 0),
        0x5157 => memory(Freeing, false, word(2), 0, 0),
        0x5158 | 0x5159 => memory(WritingBack, record.code == 0x5158, word(2), 0, 0),
        0x515c | 0x515d => memory(WritingBackAsync, record.code == 0x515c, 0, 0, 0),
        0x5131 | 0x5132 => memory(Reclaiming, record.code == 0x5131, 0, 0, 0),
        0x5135 | 0x5136 => {
            let (node, peer, started) = (word(1), first, record.code == 0x5135);
            DataFact::Memory(MemoryStep {
                node,
                activity: CopyingAsync,
                started,
                handle: 0,
                bytes: 0,
                info: 0,
                peer,
            })
        }
        0x5182 => coherency(Coherency::Invalid),
        0x5183 => coherency(Coherency::Owner),
        0x5184 => coherency(Coherency::Shared),
        0x5185 => DataFact::Request {
            src: first,
            dst: word(1),
            priority: word(2) as u32,
            handle: word(3),
            urgency: word(4) as u32,
            request: word(5),
        },
        0x512c => DataFact::WontUse { handle: first, order: word(1), job: word(2) },
        0x512e => DataFact::Evicting { handle: first },
        _ => return None,
    })
}

/// Only the handle before 1.2.3; then its size, home node and description. 1.4 puts the largest
/// size before the home node, and 1.5 the parent handle after it.
#[inline(always)]
fn register<'a>(record: &Record<'a>) -> DataEvent<'a> {
    let text_index = record.text_index(3);
    let has_max_size = text_index > 3;
    DataEvent::Register {
        handle: record.word(0),
        size: record.word(1),
        max_size: if has_max_size { record.signed(2) } else { -1 },
        home_node: record.int(if has_max_size { 3 } else { 2 }),
        description: record.text(text_index),
    }
}
