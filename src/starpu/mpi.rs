//! The records of StarPU-MPI.

use super::Activity::*;
use super::{DataEvent, Event, Layout, MpiEvent, Send, Step};
use crate::fxt::Record;

const POINT_TO_POINT: u64 = 0x100;
const COLLECTIVE: u64 = 0x101;

pub(super) fn decode<'a>(layout: &mut Layout, record: &Record<'a>) -> Event<'a> {
    let word = |index| record.word(index);
    let event = |count, event| needs(record, count, Event::Mpi(event));
    let step = |step, activity| Event::Mpi(MpiEvent::Activity { step, activity });
    let set = |activity| step(Step::Set, activity);
    // In 1.2 this code is the MPI thread's sleep, which comes before any task is submitted.
    layout.before_1_3 |= record.code == 0x5212 && record.count() == 1;
    let code = match record.code {
        code @ 0x5210..=0x5219 if layout.is_before_1_3() => code - 6,
        code => code,
    };
    match code {
        0x5201 => {
            event(3, MpiEvent::Start { rank: record.int(0), ranks: record.int(1), thread: word(2) })
        }
        0x5202 => event(0, MpiEvent::Stop),
        0x5203 => {
            // From 1.4, a build with mpi_sync_clocks records the barrier's own time.
            let synchronised_clocks = record.count() > 4 && word(3) != 0;
            let time = if synchronised_clocks { word(3) } else { record.time };
            event(
                3,
                MpiEvent::Barrier { rank: record.int(0), key: word(2), time, synchronised_clocks },
            )
        }
        0x5205 => event(4, MpiEvent::Sent(send(record))),
        0x521b => event(4, received(record)),
        0x5219 | 0x5221 => {
            let (sent, numa_nodes) = (code == 0x5221, record.signed(2));
            event(3, MpiEvent::Place { sent, peer: record.int(0), numa_nodes })
        }
        0x5222 | 0x5223 => event(
            2,
            MpiEvent::Checkpoint { started: code == 0x5222, instance: word(0), domain: word(1) },
        ),
        0x521a => {
            needs(record, 2, Event::Data(DataEvent::Owner { handle: word(0), rank: record.int(1) }))
        }
        0x5218 => needs(
            record,
            2,
            Event::Data(DataEvent::MpiTag { handle: word(0), tag: record.signed(1) }),
        ),

        0x5204 => set(SendSubmitted),
        0x5206 => set(ReceiveSubmitted),
        0x5208 => set(SendCompleted),
        0x520a => set(ReceiveCompleted),
        0x520c => set(Sleeping),
        0x520e => set(DetachedTesting),
        0x5210 => set(UserTesting),
        0x5212 => set(UserWaiting),
        0x520d => set(Polling),
        0x5214 | 0x5217 => Event::Mpi(MpiEvent::Poll(Polling)),
        0x5215 => Event::Mpi(MpiEvent::Poll(Processing)),
        0x5216 => Event::Mpi(MpiEvent::Poll(DriverRun)),
        0x5207 | 0x5209 | 0x520b | 0x520f | 0x5211 | 0x5213 => set(Processing),
        0x521d => step(Step::Push, TestingDetached),
        0x521e => step(Step::Pop, TestingDetached),
        0x521f => step(Step::Push, MpiTest),
        0x5220 => step(Step::Pop, MpiTest),
        // The end of a send.
        _ => Event::Ignored,
    }
}

/// Peer, tag and size, then job and handle as they were added, and the thread. 1.4 puts the kind
/// first and the priority after the handle; 1.5 puts a second job before the handle.
fn send(record: &Record) -> Send {
    let count = record.count();
    let has_kind = count >= 7 && matches!(record.word(0), POINT_TO_POINT | COLLECTIVE);
    let first = usize::from(has_kind);
    let optional = |index: usize| (index + 1 < count).then_some(index);
    let handle = first + 4 + usize::from(count >= 9);
    Send {
        peer: record.int(first),
        tag: record.signed(first + 1),
        bytes: record.word(first + 2),
        job: optional(first + 3).and_then(|index| job(record, index)),
        handle: optional(handle).map_or(0, |index| record.word(index)),
        priority: optional(handle + 1).map_or(0, |index| record.int(index)),
        collective: has_kind && record.word(0) == COLLECTIVE,
    }
}

/// Peer, tag, job, thread, and from 1.4 the handle. In 1.5: peer, tag, two jobs, handle, thread.
fn received(record: &Record) -> MpiEvent {
    MpiEvent::Received {
        peer: record.int(0),
        tag: record.signed(1),
        job: job(record, if record.count() >= 6 { 3 } else { 2 }),
        handle: record.word(4),
    }
}

fn job(record: &Record, index: usize) -> Option<u64> {
    (record.signed(index) != -1).then(|| record.word(index))
}

/// The event, if the record has at least this many parameters.
fn needs<'a>(record: &Record, count: usize, event: Event<'a>) -> Event<'a> {
    if record.count() >= count { event } else { Event::Malformed }
}
