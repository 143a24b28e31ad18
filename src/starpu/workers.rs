//! The records of workers and threads.

use super::Activity::*;
use super::Step::{Pop, Push, Set};
use super::{Event, Layout, WorkerEvent, WorkerStart, needs};
use crate::fxt::Record;

pub(super) const START: u32 = 0x5100;

#[inline(always)]
pub(super) fn decode<'a>(layout: &Layout, record: &Record<'a>) -> Option<Event<'a>> {
    let word = |index| record.word(index);
    let event = |count, event| Some(needs(record, count, Event::Worker(event)));
    // Which parameter holds the thread, and what the thread does.
    let (index, step, activity) = match record.code {
        0x5107 => (1, Set, FetchingInput),
        0x5109 => (1, Set, PushingOutput),
        0x5137 => (1, Set, Progressing),
        0x5154 => (1, Set, Unpartitioning),
        0x5110 | 0x5138 | 0x5155 => (1, Set, Overhead),
        0x5116 => (0, Set, Deinitializing),
        0x5118 => (0, Set, Sleeping),
        0x5164 => (0, Set, Scheduling),
        0x5165 => (0, Set, Overhead),
        0x5123 => (1, Push, Callback),
        0x5124 => (1, Pop, Callback),
        0x5160 => (0, Push, Hypervisor),
        0x5161 => (0, Pop, Hypervisor),
        0x5166 => (0, Push, Scheduling),
        0x5167 => (0, Pop, Scheduling),
        0x516e => (0, Push, Submitting),
        0x516f => (0, Pop, Submitting),
        0x5170 => (0, Push, Building),
        0x5171 => (0, Pop, Building),
        0x5172 => (0, Push, MpiDecoding),
        0x5173 => (0, Pop, MpiDecoding),
        0x5174 => (0, Push, MpiPreparing),
        0x5175 => (0, Pop, MpiPreparing),
        0x5176 => (0, Push, MpiPostProcessing),
        0x5177 => (0, Pop, MpiPostProcessing),
        0x5178 => (1, Push, WaitingForTask),
        0x5179 => (0, Pop, WaitingForTask),
        0x517a => (0, Push, WaitingForAll),
        0x517b => (0, Pop, WaitingForAll),
        0x5180 => (0, Push, Throttling),
        0x5181 => (0, Pop, Throttling),
        0x518a => (0, Push, ParallelSync),
        0x518b => (0, Pop, ParallelSync),

        0x5119 => return event(1, WorkerEvent::Woken { thread: word(0) }),
        0x5108 => return event(2, WorkerEvent::InputFetched { thread: word(1) }),
        0x517e | 0x517f => {
            let started = record.code == 0x517e;
            return event(2, WorkerEvent::Fetching { worker: word(1), started });
        }
        0x5168 | 0x5169 => {
            let (job, entered) = ((record.count() > 1).then(|| word(1)), record.code == 0x5168);
            return event(1, WorkerEvent::Executing { thread: word(0), job, entered });
        }
        0x5153 => return event(2, WorkerEvent::InputSize { worker: word(0), bytes: word(1) }),
        START => return event(7, WorkerEvent::Start(start(layout, record))),
        0x5101 => {
            let worker = (record.count() > 1).then(|| word(1));
            return event(1, WorkerEvent::Ready { thread: word(0), worker });
        }
        0x5117 => return event(2, WorkerEvent::ThreadEnd { thread: word(1) }),
        _ => return None,
    };
    event(index + 1, WorkerEvent::Activity { thread: word(index), step, activity })
}

#[inline(always)]
fn start(layout: &Layout, record: &Record) -> WorkerStart {
    WorkerStart {
        kind: layout.worker_kind(record.word(0)),
        worker: record.word(1),
        device: record.int(2),
        node: record.word(3),
        core: record.int(4),
        synchronous: record.word(5) != 0,
        thread: record.word(6),
        before_1_4: layout.is_before_1_4(),
    }
}
