//! The records of workers and threads.

use super::codes::*;
use super::{Classes, Layout, WorkerEvent, WorkerStart};
use crate::fxt::Record;

#[inline(always)]
pub(super) fn decode(layout: &mut Layout, record: Record) -> Option<WorkerEvent> {
    let word = |index| record.word(index);
    let second = (record.count() > 1).then_some(word(1));
    Some(match record.code {
        WORKER_SLEEP_END => WorkerEvent::Woken { thread: word(0) },
        END_FETCH_INPUT_ON_TID => WorkerEvent::InputFetched { thread: word(1) },
        START_FETCH_INPUT | END_FETCH_INPUT => {
            WorkerEvent::Fetching { worker: word(1), started: record.code == START_FETCH_INPUT }
        }
        START_EXECUTING | END_EXECUTING => WorkerEvent::Executing {
            thread: word(0),
            job: second,
            entered: record.code == START_EXECUTING,
        },
        DATA_LOAD => WorkerEvent::InputSize { worker: word(0), bytes: word(1) },
        WORKER_INIT_START => WorkerEvent::Start(start(layout, &record)),
        WORKER_INIT_END => WorkerEvent::Ready { thread: word(0), worker: second },
        WORKER_DEINIT_END => WorkerEvent::ThreadEnd { thread: word(1) },
        _ => return None,
    })
}

#[inline(always)]
fn start(layout: &mut Layout, record: &Record) -> WorkerStart {
    let lacks_classes = layout.is_before_1_4();
    // 1.1 records neither the details of tasks nor the waits of the application.
    let absent = if layout.is_1_1() { Classes::TASK_VERBOSE } else { Classes::default() };
    WorkerStart {
        kind: layout.worker_kind(record.word(0)),
        worker: record.word(1),
        device: record.int(2),
        node: record.word(3),
        core: record.int(4),
        synchronous: record.word(5) != 0,
        thread: record.word(6),
        classes: layout.switch.set_version(lacks_classes, absent),
        tasks_have_ids: !layout.is_1_1(),
    }
}
