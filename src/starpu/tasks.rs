//! The records of tasks and their graph.

use super::codes::*;
use super::{AccessMode, Details, Layout, Submit, TaskEvent, TaskFact, TaskRole};
use crate::fxt::{Record, Text};

/// No job id gets this far, and no address of a 64-bit host's heap is as low.
const FIRST_ADDRESS: u64 = 1 << 40;
const MAX_CONTEXT: u64 = 0xffff;
const UNNAMED: Text = Text::new(b"unknown");

#[inline(always)]
pub(super) fn decode<'a>(layout: &mut Layout, record: Record<'a>) -> Option<TaskEvent<'a>> {
    let job = record.word(0);
    let queued = (job < FIRST_ADDRESS).then_some(job);
    Some(match record.code {
        UPDATE_TASK_CNT => TaskEvent::Counted { thread: record.word(1) },
        TASK_SUBMIT => TaskEvent::Submit(submit(layout, &record)),
        JOB_PUSH => {
            TaskEvent::Push { job: queued, priority: record.int(1), thread: record.word(2) }
        }
        JOB_POP => TaskEvent::Pop { job: queued, priority: record.int(1) },
        TASK_NAME => name(layout, &record),
        TASK_COLOR => TaskEvent::Color { job, color: record.word(1) as u32 },
        START_CODELET_BODY if layout.recursions.starts(job) => return None,
        END_CODELET_BODY if layout.recursions.ends(job) => return None,
        START_CODELET_BODY => start(layout, &record)?,
        CODELET_DETAILS => TaskEvent::Details(details(&record)),
        END_CODELET_BODY => end(layout, &record)?,
        TASK_DONE => {
            layout.has_done_records = true;
            TaskEvent::Done { job }
        }
        _ => return None,
    })
}

#[inline(always)]
pub(super) fn decode_fact<'a>(layout: &mut Layout, record: Record<'a>) -> Option<TaskFact<'a>> {
    let word = |index| record.word(index);
    let job = word(0);
    Some(match record.code {
        MODEL_NAME => TaskFact::Model { job, name: record.text(record.text_index(1)) },
        TASK_LINE => TaskFact::Line { job, line: record.int(1), file: record.text(2) },
        TASK_EXCLUDE_FROM_DAG => TaskFact::Hidden { job, hidden: word(1) != 0 },
        CODELET_DATA if layout.recursions.is_describing() => return None,
        CODELET_DATA => {
            TaskFact::Parameter { worker: word(0), description: record.text(record.text_index(1)) }
        }
        CODELET_DATA_HANDLE => TaskFact::Access {
            job,
            handle: word(1),
            size: word(2),
            mode: AccessMode(word(3) as u32),
        },
        CODELET_DATA_HANDLE_NUMA_ACCESS => {
            TaskFact::AccessPlace { job, index: word(1), numa_nodes: record.signed(2) }
        }
        TASK_DEPS => TaskFact::Dependency {
            before: word(0),
            after: word(1),
            role: TaskRole(word(2) as u8),
            label: record.text(4),
        },
        TASK_END_DEP => TaskFact::EndDependency { before: word(0), after: word(1) },
        TAG => TaskFact::Tag { tag: word(0), job: word(1) },
        TAG_DEPS => TaskFact::TagDependency { before: word(1), after: word(0) },
        TAG_DONE => TaskFact::TagDone {
            tag: word(0),
            thread: word(1),
            name: (word(2) != 0).then(|| record.text(3)),
        },
        RECURSIVE_TASK => {
            let is_recursive = word(1) != 0;
            if is_recursive {
                layout.recursions.announce(job);
            }
            TaskFact::Recursive { job, is_recursive, parent: word(2) }
        }
        TASK_RECURSIVE_SUBMIT => {
            TaskFact::RecursiveLevel { job, level: word(1) as u32, parent: word(2) }
        }
        TASK_WAIT_FOR_ALL => TaskFact::WaitedForAll,
        PAPI_TASK_EVENT_VALUE => {
            TaskFact::Counter { event: word(0) as u32, job: word(1), value: record.signed(2) }
        }
        _ => return None,
    })
}

/// The thread comes last. 1.2.1 added the iterations, 1.2.4 the role, 1.3 the order and priority.
#[inline(always)]
fn submit(layout: &mut Layout, record: &Record) -> Submit {
    let count = record.count();
    layout.before_1_3 = count <= 5;
    Submit {
        job: record.word(0),
        iterations: if count >= 4 { [record.signed(1), record.signed(2)] } else { [-1; 2] },
        order: if count >= 6 { record.word(3) } else { 0 },
        priority: if count >= 7 { record.signed(4) } else { 0 },
        thread: record.word(count - 1),
        role: TaskRole(if count >= 5 { record.word((count - 2).min(5)) as u8 } else { 0 }),
    }
}

#[inline(always)]
fn name<'a>(layout: &Layout, record: &Record<'a>) -> TaskEvent<'a> {
    let index = record.text_index(1);
    let (thread, name, hidden) = match index {
        // From 1.3.6: job, name. A task without one gets the address of a string.
        1 if record.count() == 2 && record.word(1) >> 40 == 0x7f => (None, UNNAMED, false),
        1 => (None, record.text(index), false),
        // From 1.4: job, thread, name.
        2 => (Some(record.word(1)), record.text(index), false),
        // Before: job, thread, hidden, whether a name follows, name.
        _ => {
            let name = if record.word(3) == 0 { UNNAMED } else { record.text(4) };
            (Some(record.word(1)), name, record.word(2) != 0)
        }
    };
    let may_be_late = layout.is_before_1_4();
    TaskEvent::Name { job: record.word(0), thread, name, hidden, may_be_late }
}

/// After job, context, worker and node come: up to 1.3, whether a name follows, and the name; in
/// 1.4, nothing; in 1.5, the thread and whether the task has no code, which is no execution.
#[inline(always)]
fn start<'a>(layout: &mut Layout, record: &Record<'a>) -> Option<TaskEvent<'a>> {
    let count = record.count();
    let fifth = record.word(4);
    // A container's first thread has the id 1, and no name is that short.
    let has_thread =
        fifth > 1 || (fifth == 1 && count == 6 && record.word(5) <= 1 && !layout.is_before_1_4());
    layout.has_started_a_task = true;
    layout.starts_name_their_thread = has_thread;
    if (has_thread && record.word(5) != 0) || record.int(2) < 0 {
        return None;
    }
    let name =
        (count > 4 && !has_thread).then(|| if fifth == 1 { record.text(5) } else { UNNAMED });
    Some(TaskEvent::Start {
        job: record.word(0),
        context: record.word(1) as u32,
        worker: record.word(2),
        node: record.word(3),
        name,
    })
}

/// The architecture's name comes last. 1.5 puts its flag for a task with no code before that.
#[inline(always)]
fn end<'a>(layout: &Layout, record: &Record) -> Option<TaskEvent<'a>> {
    let has_no_code = record.count() > 6 && record.word(5) == 1;
    (!has_no_code && record.int(3) >= 0).then_some(TaskEvent::End {
        job: record.word(0),
        size: record.word(1),
        footprint: record.word(2) as u32,
        worker: record.word(3),
        is_done: !layout.has_done_records && layout.is_before_1_4(),
    })
}

/// 1.2.0 starts with the job's address, and has no flops.
#[inline(always)]
fn details(record: &Record) -> Details {
    let shift = usize::from(record.word(0) > MAX_CONTEXT);
    Details {
        context: record.word(shift) as u32,
        size: record.word(1 + shift),
        footprint: record.word(2 + shift) as u32,
        kiloflops: if shift == 0 { record.word(3) } else { 0 },
        tag: record.word(4),
        worker: record.word(5),
        job: record.word(6),
    }
}
