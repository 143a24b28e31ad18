//! The records of data, memory and transfers.

use super::MemoryActivity::*;
use super::codes::*;
use super::{Coherency, Coordinates, DataEvent, DataFact, Layout, MemoryStep, Urgency};
use crate::fxt::Record;

#[inline(always)]
pub(super) fn decode<'a>(layout: &Layout, record: Record<'a>) -> Option<DataEvent<'a>> {
    let word = |index| record.word(index);
    Some(match record.code {
        NEW_MEM_NODE => DataEvent::Node { node: word(0) },
        HANDLE_DATA_REGISTER => register(&record),
        HANDLE_DATA_UNREGISTER => DataEvent::Unregister { handle: word(0) },
        DATA_NAME => DataEvent::Name { handle: word(0), name: record.text(1) },
        DATA_COORDINATES => DataEvent::Coordinates { handle: word(0), values: Coordinates(record) },
        USED_MEM => DataEvent::Used { node: word(0), bytes: word(1) },
        START_DRIVER_COPY => {
            let urgency = match word(4) {
                0 => Urgency::Fetch,
                // 1.4 put a level in between.
                1 if layout.is_before_1_4() => Urgency::Prefetch,
                1 => Urgency::TaskPrefetch,
                2 if !layout.is_before_1_4() => Urgency::Prefetch,
                _ => Urgency::IdleFetch,
            };
            DataEvent::TransferStart {
                src: word(0),
                dst: word(1),
                bytes: word(2),
                id: word(3),
                urgency,
                handle: word(5),
            }
        }
        END_DRIVER_COPY => {
            DataEvent::TransferEnd { src: word(0), dst: word(1), bytes: word(2), id: word(3) }
        }
        // DATA_COPY repeats what a transfer's own records say.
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
        START_ALLOC => memory(Allocating, true, word(3), word(2), word(4)),
        END_ALLOC => memory(Allocating, false, word(2), 0, word(3)),
        START_ALLOC_REUSE => memory(Reusing, true, word(3), word(2), word(4)),
        END_ALLOC_REUSE => memory(Reusing, false, word(2), 0, word(3)),
        START_FREE => memory(Freeing, true, word(3), word(2), 0),
        END_FREE => memory(Freeing, false, word(2), 0, 0),
        START_WRITEBACK | END_WRITEBACK => {
            memory(WritingBack, record.code == START_WRITEBACK, word(2), 0, 0)
        }
        START_WRITEBACK_ASYNC | END_WRITEBACK_ASYNC => {
            memory(WritingBackAsync, record.code == START_WRITEBACK_ASYNC, 0, 0, 0)
        }
        START_MEMRECLAIM | END_MEMRECLAIM => {
            memory(Reclaiming, record.code == START_MEMRECLAIM, 0, 0, 0)
        }
        START_DRIVER_COPY_ASYNC | END_DRIVER_COPY_ASYNC => DataFact::Memory(MemoryStep {
            node: word(1),
            activity: CopyingAsync,
            started: record.code == START_DRIVER_COPY_ASYNC,
            handle: 0,
            bytes: 0,
            info: 0,
            peer: first,
        }),
        DATA_STATE_INVALID => coherency(Coherency::Invalid),
        DATA_STATE_OWNER => coherency(Coherency::Owner),
        DATA_STATE_SHARED => coherency(Coherency::Shared),
        DATA_REQUEST_CREATED => DataFact::Request {
            src: first,
            dst: word(1),
            priority: word(2) as u32,
            handle: word(3),
            urgency: word(4) as u32,
            request: word(5),
        },
        DATA_WONT_USE => DataFact::WontUse { handle: first, order: word(1), job: word(2) },
        DATA_DOING_WONT_USE => DataFact::Evicting { handle: first },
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
        parent: (text_index > 4).then(|| record.word(4)),
        description: record.text(text_index),
    }
}
