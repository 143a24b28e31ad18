//! The records of workers and threads.

use super::{Layout, WorkerEvent, WorkerStart};
use crate::fxt::Record;

pub(super) const START: u32 = 0x5100;

#[inline(always)]
pub(super) fn decode(layout: &Layout, record: Record) -> Option<WorkerEvent> {
    let word = |index| record.word(index);
    let second = || (record.count() > 1).then(|| word(1));
    Some(match record.code {
        0x5119 => WorkerEvent::Woken { thread: word(0) },
        0x5108 => WorkerEvent::InputFetched { thread: word(1) },
        0x517e | 0x517f => {
            WorkerEvent::Fetching { worker: word(1), started: record.code == 0x517e }
        }
        0x5168 | 0x5169 => WorkerEvent::Executing {
            thread: word(0),
            job: second(),
            entered: record.code == 0x5168,
        },
        0x5153 => WorkerEvent::InputSize { worker: word(0), bytes: word(1) },
        START => WorkerEvent::Start(start(layout, &record)),
        0x5101 => WorkerEvent::Ready { thread: word(0), worker: second() },
        0x5117 => WorkerEvent::ThreadEnd { thread: word(1) },
        _ => return None,
    })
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
