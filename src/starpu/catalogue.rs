//! StarPU's common record codes: each one's family, and how many parameters it has at least.
//!
//! Each code has an arm of its own, in which the code and the count are constants. The compiler
//! then drops the family's own `match` and its checks of length, so a record costs one jump.

use super::Activity::{self, *};
use super::Step::{self, Pop, Push, Set};
use super::{Handler, Layout, data, tasks, workers};
use crate::fxt::Record;

/// All common codes are among these.
pub const CODES: std::ops::RangeInclusive<u32> = 0x5100..=0x51ff;

/// What became of a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Handled,
    TooShort,
    NotCommon,
}

macro_rules! families {
    ($($decode:path => $handle:ident { $($code:literal: $count:literal),* $(,)? })*) => {
        impl Layout {
            /// Reads a record of a common kind, and learns from it what it shows of the layout.
            #[inline(always)]
            pub fn decode_common(&mut self, record: Record, handler: impl Handler) -> Reading {
                match record.code {
                    // One call to the handler for each family, or compiling takes minutes.
                    $($($code)|* => {
                        let event = match record.code {
                            $($code if !record.is_shorter_than($count) => {
                                $decode(self, record.with_code($code))
                            })*
                            _ => return Reading::TooShort,
                        };
                        if let Some(event) = event {
                            handler.$handle(event);
                        }
                    })*
                    _ => return decode_activity(record, handler),
                }
                Reading::Handled
            }
        }
    };
}

families! {
    workers::decode => worker {
        0x5100: 7, 0x5101: 1, 0x5108: 2, 0x5117: 2, 0x5119: 1, 0x5153: 2, 0x5168: 1, 0x5169: 1,
        0x517e: 2, 0x517f: 2,
    }
    tasks::decode => task {
        0x5102: 4, 0x5103: 4, 0x5104: 2, 0x5105: 2, 0x5106: 0, 0x511a: 2, 0x5125: 1, 0x512b: 2,
        0x512d: 2, 0x513e: 7,
    }
    tasks::decode_fact => task_fact {
        0x5111: 2, 0x5112: 2, 0x5113: 2, 0x511b: 4, 0x511c: 2, 0x5120: 3, 0x5126: 2, 0x512f: 2,
        0x513b: 0, 0x513f: 1, 0x5186: 3, 0x5187: 2, 0x5188: 2,
    }
    data::decode => data {
        0x5114: 0, 0x511d: 1, 0x511e: 2, 0x511f: 1, 0x5122: 1, 0x512a: 2, 0x5133: 4, 0x5134: 4,
        0x517c: 1,
    }
    data::decode_fact => data_fact {
        0x5127: 1, 0x5128: 1, 0x5129: 1, 0x512c: 3, 0x512e: 1, 0x5130: 1, 0x5131: 1, 0x5132: 1,
        0x5135: 2, 0x5136: 2, 0x5156: 1, 0x5157: 1, 0x5158: 1, 0x5159: 1, 0x515c: 1, 0x515d: 1,
        0x5182: 2, 0x5183: 2, 0x5184: 2, 0x5185: 4,
    }
}

/// The records that tell only what a thread does, and which of their parameters is the thread.
/// They share one arm, since the processor cannot foresee which of them comes next.
#[rustfmt::skip]
const ACTIVITIES: [(u32, u8, Step, Activity); 35] = [
    (0x5107, 1, Set, FetchingInput),
    (0x5109, 1, Set, PushingOutput), (0x5110, 1, Set, Overhead),
    (0x5137, 1, Set, Progressing), (0x5138, 1, Set, Overhead),
    (0x5154, 1, Set, Unpartitioning), (0x5155, 1, Set, Overhead),
    (0x5164, 0, Set, Scheduling), (0x5165, 0, Set, Overhead),
    (0x5116, 0, Set, Deinitializing),
    (0x5118, 0, Set, Sleeping),
    (0x5123, 1, Push, Callback), (0x5124, 1, Pop, Callback),
    (0x5160, 0, Push, Hypervisor), (0x5161, 0, Pop, Hypervisor),
    (0x5166, 0, Push, Scheduling), (0x5167, 0, Pop, Scheduling),
    (0x516e, 0, Push, Submitting), (0x516f, 0, Pop, Submitting),
    (0x5170, 0, Push, Building), (0x5171, 0, Pop, Building),
    (0x5172, 0, Push, MpiDecoding), (0x5173, 0, Pop, MpiDecoding),
    (0x5174, 0, Push, MpiPreparing), (0x5175, 0, Pop, MpiPreparing),
    (0x5176, 0, Push, MpiPostProcessing), (0x5177, 0, Pop, MpiPostProcessing),
    (0x5178, 1, Push, WaitingForTask), (0x5179, 0, Pop, WaitingForTask),
    (0x517a, 0, Push, WaitingForAll), (0x517b, 0, Pop, WaitingForAll),
    (0x5180, 0, Push, Throttling), (0x5181, 0, Pop, Throttling),
    (0x518a, 0, Push, ParallelSync), (0x518b, 0, Pop, ParallelSync),
];

/// By the code's low byte.
static ACTIVITY_TABLE: [Option<(u8, Step, Activity)>; 256] = {
    let (mut table, mut rows) = ([None; 256], ACTIVITIES.as_slice());
    while let [(code, thread, step, activity), rest @ ..] = rows {
        table[*code as u8 as usize] = Some((*thread, *step, *activity));
        rows = rest;
    }
    table
};

#[inline(always)]
fn activity_of(record: Record) -> Option<(usize, Step, Activity)> {
    let row = ACTIVITY_TABLE[record.code as u8 as usize].filter(|_| CODES.contains(&record.code));
    row.map(|(thread, step, activity)| (thread.into(), step, activity))
}

#[inline(always)]
fn decode_activity(record: Record, handler: impl Handler) -> Reading {
    let Some((thread, step, activity)) = activity_of(record) else { return Reading::NotCommon };
    if record.is_shorter_than(thread + 1) {
        return Reading::TooShort;
    }
    handler.activity(record.word(thread), step, activity);
    Reading::Handled
}

/// The thread of a record that tells only what a thread does.
pub fn acting_thread(record: Record) -> Option<u64> {
    activity_of(record).map(|(thread, ..)| record.word(thread))
}
