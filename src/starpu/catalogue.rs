//! StarPU's common record codes: each one's family, and how many parameters it has at least.
//!
//! Each code has an arm of its own, in which the code and the count are constants. The compiler
//! then drops the family's own `match` and its checks of length, so a record costs one jump.

use super::Activity::{self, *};
use super::Step::{self, Pop, Push, Set};
use super::codes::*;
use super::{Handler, Layout, data, tasks, workers};
use crate::fxt::Record;

/// All common codes are among these.
pub const CODES: std::ops::RangeInclusive<u32> = WORKER_INIT_START..=0x51ff;

/// What `decode_common` made of a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommonDecoding {
    Handled,
    TooShort,
    NotCommon,
}

/// Each arm decodes its record, and leaves to the one call of the handler for its family: with a call
/// in each arm, compiling takes minutes. A `match` for each family would cost a second jump.
macro_rules! families {
    ($($decode:path => $handle:ident, $label:lifetime { $($code:ident: $count:literal),* $(,)? })*) => {
        impl Layout {
            /// Reads a record of a common kind, and learns from it what it shows of the layout.
            #[inline(always)]
            pub fn decode_common(&mut self, record: Record, handler: impl Handler) -> CommonDecoding {
                families!(@within handler $($handle $label)* {
                    match record.code {
                        $($($code => {
                            if record.is_shorter_than($count) {
                                return CommonDecoding::TooShort;
                            }
                            break $label $decode(self, record.with_code($code));
                        })*)*
                        _ => return decode_activity(record, handler),
                    }
                })
            }
        }
    };
    (@within $handler:ident $arms:block) => { $arms };
    (@within $handler:ident $handle:ident $label:lifetime $($rest:tt)*) => {{
        let event = $label: { families!(@within $handler $($rest)*) };
        if let Some(event) = event {
            $handler.$handle(event);
        }
        return CommonDecoding::Handled;
    }};
}

families! {
    workers::decode => worker, 'worker {
        WORKER_INIT_START: 7,
        WORKER_INIT_END: 1,
        END_FETCH_INPUT_ON_TID: 2,
        WORKER_DEINIT_END: 2,
        WORKER_SLEEP_END: 1,
        DATA_LOAD: 2,
        START_EXECUTING: 1,
        END_EXECUTING: 1,
        START_FETCH_INPUT: 2,
        END_FETCH_INPUT: 2,
    }
    tasks::decode => task, 'task {
        START_CODELET_BODY: 4,
        END_CODELET_BODY: 4,
        JOB_PUSH: 2,
        JOB_POP: 2,
        UPDATE_TASK_CNT: 0,
        TASK_SUBMIT: 2,
        TASK_DONE: 1,
        TASK_NAME: 2,
        TASK_COLOR: 2,
        CODELET_DETAILS: 7,
    }
    tasks::decode_fact => task_fact, 'task_fact {
        TAG: 2,
        TAG_DEPS: 2,
        TASK_DEPS: 2,
        CODELET_DATA_HANDLE: 4,
        MODEL_NAME: 2,
        CODELET_DATA_HANDLE_NUMA_ACCESS: 3,
        TAG_DONE: 2,
        TASK_LINE: 2,
        TASK_WAIT_FOR_ALL: 0,
        CODELET_DATA: 1,
        PAPI_TASK_EVENT_VALUE: 3,
        TASK_EXCLUDE_FROM_DAG: 2,
        TASK_END_DEP: 2,
        RECURSIVE_TASK: 3,
        TASK_RECURSIVE_SUBMIT: 3,
    }
    data::decode => data, 'data {
        DATA_COPY: 0,
        DATA_NAME: 1,
        DATA_COORDINATES: 2,
        HANDLE_DATA_UNREGISTER: 1,
        NEW_MEM_NODE: 1,
        USED_MEM: 2,
        START_DRIVER_COPY: 4,
        END_DRIVER_COPY: 4,
        HANDLE_DATA_REGISTER: 1,
    }
    data::decode_fact => data_fact, 'data_fact {
        START_ALLOC: 1,
        END_ALLOC: 1,
        START_ALLOC_REUSE: 1,
        DATA_WONT_USE: 3,
        DATA_DOING_WONT_USE: 1,
        END_ALLOC_REUSE: 1,
        START_MEMRECLAIM: 1,
        END_MEMRECLAIM: 1,
        START_DRIVER_COPY_ASYNC: 2,
        END_DRIVER_COPY_ASYNC: 2,
        START_FREE: 1,
        END_FREE: 1,
        START_WRITEBACK: 1,
        END_WRITEBACK: 1,
        START_WRITEBACK_ASYNC: 1,
        END_WRITEBACK_ASYNC: 1,
        DATA_STATE_INVALID: 2,
        DATA_STATE_OWNER: 2,
        DATA_STATE_SHARED: 2,
        DATA_REQUEST_CREATED: 4,
    }
}

/// The records that tell only what a thread does, and which of their parameters is the thread.
/// They share one arm, since the processor cannot foresee which of them comes next.
const ACTIVITIES: [(u32, u8, Step, Activity); 35] = [
    (START_FETCH_INPUT_ON_TID, 1, Set, FetchingInput),
    (START_PUSH_OUTPUT_ON_TID, 1, Set, PushingOutput),
    (END_PUSH_OUTPUT_ON_TID, 1, Set, Overhead),
    (START_PROGRESS_ON_TID, 1, Set, Progressing),
    (END_PROGRESS_ON_TID, 1, Set, Overhead),
    (START_UNPARTITION_ON_TID, 1, Set, Unpartitioning),
    (END_UNPARTITION_ON_TID, 1, Set, Overhead),
    (WORKER_SCHEDULING_START, 0, Set, Scheduling),
    (WORKER_SCHEDULING_END, 0, Set, Overhead),
    (WORKER_DEINIT_START, 0, Set, Deinitializing),
    (WORKER_SLEEP_START, 0, Set, Sleeping),
    (START_CALLBACK, 1, Push, Callback),
    (END_CALLBACK, 1, Pop, Callback),
    (HYPERVISOR_BEGIN, 0, Push, Hypervisor),
    (HYPERVISOR_END, 0, Pop, Hypervisor),
    (WORKER_SCHEDULING_PUSH, 0, Push, Scheduling),
    (WORKER_SCHEDULING_POP, 0, Pop, Scheduling),
    (TASK_SUBMIT_START, 0, Push, Submitting),
    (TASK_SUBMIT_END, 0, Pop, Submitting),
    (TASK_BUILD_START, 0, Push, Building),
    (TASK_BUILD_END, 0, Pop, Building),
    (TASK_MPI_DECODE_START, 0, Push, MpiDecoding),
    (TASK_MPI_DECODE_END, 0, Pop, MpiDecoding),
    (TASK_MPI_PRE_START, 0, Push, MpiPreparing),
    (TASK_MPI_PRE_END, 0, Pop, MpiPreparing),
    (TASK_MPI_POST_START, 0, Push, MpiPostProcessing),
    (TASK_MPI_POST_END, 0, Pop, MpiPostProcessing),
    (TASK_WAIT_START, 1, Push, WaitingForTask),
    (TASK_WAIT_END, 0, Pop, WaitingForTask),
    (TASK_WAIT_FOR_ALL_START, 0, Push, WaitingForAll),
    (TASK_WAIT_FOR_ALL_END, 0, Pop, WaitingForAll),
    (TASK_THROTTLE_START, 0, Push, Throttling),
    (TASK_THROTTLE_END, 0, Pop, Throttling),
    (START_PARALLEL_SYNC, 0, Push, ParallelSync),
    (END_PARALLEL_SYNC, 0, Pop, ParallelSync),
];

/// By the code's low byte.
static ACTIVITY_TABLE: [Option<(u8, Step, Activity)>; 256] = {
    let mut table = [None; 256];
    let mut rows = ACTIVITIES.as_slice();
    while let [(code, thread, step, activity), rest @ ..] = rows {
        table[*code as u8 as usize] = Some((*thread, *step, *activity));
        rows = rest;
    }
    table
};

#[inline(always)]
fn activity_of(record: Record) -> Option<(usize, Step, Activity)> {
    if !CODES.contains(&record.code) {
        return None;
    }
    let row = ACTIVITY_TABLE[record.code as u8 as usize];
    row.map(|(thread, step, activity)| (thread.into(), step, activity))
}

#[inline(always)]
fn decode_activity(record: Record, handler: impl Handler) -> CommonDecoding {
    let Some((thread, step, activity)) = activity_of(record) else {
        return CommonDecoding::NotCommon;
    };
    if record.is_shorter_than(thread + 1) {
        return CommonDecoding::TooShort;
    }
    handler.activity(record.word(thread), step, activity);
    CommonDecoding::Handled
}

/// The thread of a record that tells only what a thread does.
pub fn acting_thread(record: Record) -> Option<u64> {
    activity_of(record).map(|(thread, ..)| record.word(thread))
}

/// By the code's low byte.
static DETAIL_TABLE: [bool; 256] = {
    const OF_DATA: [u32; 8] = [
        CODELET_DATA,
        CODELET_DATA_HANDLE_NUMA_ACCESS,
        DATA_LOAD,
        DATA_STATE_INVALID,
        DATA_STATE_OWNER,
        DATA_STATE_SHARED,
        MODEL_NAME,
        TASK_LINE,
    ];
    let mut table = [false; 256];
    let mut rows = ACTIVITIES.as_slice();
    while let [(code, _, _, activity), rest @ ..] = rows {
        table[*code as u8 as usize] =
            !matches!(activity, Submitting | WaitingForTask | WaitingForAll | Throttling);
        rows = rest;
    }
    let mut codes = OF_DATA.as_slice();
    while let [code, rest @ ..] = codes {
        table[*code as u8 as usize] = true;
        codes = rest;
    }
    table
};

/// Whether a record tells nothing of the tasks' times, their graph, or the application's waits. Most
/// records are such.
#[inline(always)]
pub fn is_detail(code: u32) -> bool {
    CODES.contains(&code) && DETAIL_TABLE[code as u8 as usize]
}
