//! The records of StarPU-MPI.

use super::Activity::*;
use super::codes::OLD_SHIFT;
use super::codes::*;
use super::{DataEvent, Event, Layout, MpiEvent, MpiSend, Step};
use crate::fxt::Record;

const POINT_TO_POINT: u64 = 0x100;
const COLLECTIVE: u64 = 0x101;

pub(super) fn decode<'a>(layout: &mut Layout, record: &Record<'a>) -> Event<'a> {
    let word = |index| record.word(index);
    let event = |count, event| needs(record, count, Event::Mpi(event));
    let step = |step, activity| Event::Mpi(MpiEvent::Activity { step, activity });
    let set = |activity| step(Step::Set, activity);
    // In 1.2 this code is the MPI thread's sleep, which comes before any task is submitted.
    layout.before_1_3 |= record.code == MPI_SLEEP_BEGIN + OLD_SHIFT && record.count() == 1;
    let shifted = MPI_IRECV_COMPLETE_BEGIN + OLD_SHIFT..=MPI_UWAIT_END + OLD_SHIFT;
    let is_shifted = layout.is_before_1_3() && shifted.contains(&record.code);
    let code = if is_shifted { record.code - OLD_SHIFT } else { record.code };
    match code {
        MPI_START => {
            event(3, MpiEvent::Start { rank: record.int(0), ranks: record.int(1), thread: word(2) })
        }
        MPI_STOP => event(0, MpiEvent::Stop),
        MPI_BARRIER => {
            // From 1.4, a build with mpi_sync_clocks records the barrier's own time.
            let synchronised_clocks = record.count() > 4 && word(3) != 0;
            let time = if synchronised_clocks { word(3) } else { record.time };
            event(
                3,
                MpiEvent::Barrier { rank: record.int(0), key: word(2), time, synchronised_clocks },
            )
        }
        MPI_ISEND_SUBMIT_END => event(4, MpiEvent::Sent(send(record))),
        MPI_IRECV_TERMINATED => event(4, received(record)),
        MPI_IRECV_NUMA_NODE | MPI_ISEND_NUMA_NODE => {
            let sent = code == MPI_ISEND_NUMA_NODE;
            let numa_nodes = record.signed(2);
            event(3, MpiEvent::Place { sent, peer: record.int(0), numa_nodes })
        }
        MPI_CHECKPOINT_BEGIN | MPI_CHECKPOINT_END => event(
            2,
            MpiEvent::Checkpoint {
                started: code == MPI_CHECKPOINT_BEGIN,
                instance: word(0),
                domain: word(1),
            },
        ),
        MPI_DATA_SET_RANK => {
            needs(record, 2, Event::Data(DataEvent::Owner { handle: word(0), rank: record.int(1) }))
        }
        MPI_DATA_SET_TAG => needs(
            record,
            2,
            Event::Data(DataEvent::MpiTag { handle: word(0), tag: record.signed(1) }),
        ),

        MPI_ISEND_SUBMIT_BEGIN => set(SendSubmitted),
        MPI_IRECV_SUBMIT_BEGIN => set(ReceiveSubmitted),
        MPI_ISEND_COMPLETE_BEGIN => set(SendCompleted),
        MPI_IRECV_COMPLETE_BEGIN => set(ReceiveCompleted),
        MPI_SLEEP_BEGIN => set(Sleeping),
        MPI_DTESTING_BEGIN => set(DetachedTesting),
        MPI_UTESTING_BEGIN => set(UserTesting),
        MPI_UWAIT_BEGIN => set(UserWaiting),
        MPI_SLEEP_END => set(Polling),
        MPI_POLLING_BEGIN | MPI_DRIVER_RUN_END => Event::Mpi(MpiEvent::Poll(Polling)),
        MPI_POLLING_END => Event::Mpi(MpiEvent::Poll(Processing)),
        MPI_DRIVER_RUN_BEGIN => Event::Mpi(MpiEvent::Poll(DriverRun)),
        MPI_IRECV_SUBMIT_END
        | MPI_ISEND_COMPLETE_END
        | MPI_IRECV_COMPLETE_END
        | MPI_DTESTING_END
        | MPI_UTESTING_END
        | MPI_UWAIT_END => set(Processing),
        MPI_TESTING_DETACHED_BEGIN => step(Step::Push, TestingDetached),
        MPI_TESTING_DETACHED_END => step(Step::Pop, TestingDetached),
        MPI_TEST_BEGIN => step(Step::Push, MpiTest),
        MPI_TEST_END => step(Step::Pop, MpiTest),
        MPI_ISEND_TERMINATED => Event::Ignored,
        _ => Event::Unknown,
    }
}

/// Peer, tag and size, then job and handle as they were added, and the thread. 1.4 puts the kind
/// first and the priority after the handle; 1.5 puts a second job before the handle.
fn send(record: &Record) -> MpiSend {
    let count = record.count();
    let has_kind = count >= 7 && matches!(record.word(0), POINT_TO_POINT | COLLECTIVE);
    let first = usize::from(has_kind);
    let optional = |index: usize| (index + 1 < count).then_some(index);
    let handle = first + 4 + usize::from(count >= 9);
    MpiSend {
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
