//! StarPU's record codes: each one's family, and how many parameters it has at least.
//!
//! One look-up here replaces a chain of jumps.

use super::Activity::{self, *};
use super::Step::{self, Pop, Push, Set};

const FIRST_CODE: u32 = 0x5100;

#[derive(Clone, Copy)]
pub(super) enum Family {
    /// Its last needed parameter is the thread.
    Activity(Step, Activity),
    Worker,
    Task,
    TaskFact,
    Data,
    DataFact,
    /// Rare, or none of StarPU's.
    Other,
}

#[rustfmt::skip]
const ACTIVITIES: [(u32, u8, Step, Activity); 35] = [
    (0x5107, 2, Set, FetchingInput),
    (0x5109, 2, Set, PushingOutput), (0x5110, 2, Set, Overhead),
    (0x5137, 2, Set, Progressing), (0x5138, 2, Set, Overhead),
    (0x5154, 2, Set, Unpartitioning), (0x5155, 2, Set, Overhead),
    (0x5164, 1, Set, Scheduling), (0x5165, 1, Set, Overhead),
    (0x5116, 1, Set, Deinitializing),
    (0x5118, 1, Set, Sleeping),
    (0x5123, 2, Push, Callback), (0x5124, 2, Pop, Callback),
    (0x5160, 1, Push, Hypervisor), (0x5161, 1, Pop, Hypervisor),
    (0x5166, 1, Push, Scheduling), (0x5167, 1, Pop, Scheduling),
    (0x516e, 1, Push, Submitting), (0x516f, 1, Pop, Submitting),
    (0x5170, 1, Push, Building), (0x5171, 1, Pop, Building),
    (0x5172, 1, Push, MpiDecoding), (0x5173, 1, Pop, MpiDecoding),
    (0x5174, 1, Push, MpiPreparing), (0x5175, 1, Pop, MpiPreparing),
    (0x5176, 1, Push, MpiPostProcessing), (0x5177, 1, Pop, MpiPostProcessing),
    (0x5178, 2, Push, WaitingForTask), (0x5179, 1, Pop, WaitingForTask),
    (0x517a, 1, Push, WaitingForAll), (0x517b, 1, Pop, WaitingForAll),
    (0x5180, 1, Push, Throttling), (0x5181, 1, Pop, Throttling),
    (0x518a, 1, Push, ParallelSync), (0x518b, 1, Pop, ParallelSync),
];

#[rustfmt::skip]
const FAMILIES: [(Family, &[(u32, u8)]); 5] = [
    (Family::Worker, &[
        (0x5100, 7), (0x5101, 1), (0x5108, 2), (0x5117, 2), (0x5119, 1), (0x5153, 2), (0x5168, 1),
        (0x5169, 1), (0x517e, 2), (0x517f, 2),
    ]),
    (Family::Task, &[
        (0x5102, 4), (0x5103, 4), (0x5104, 2), (0x5105, 2), (0x5106, 0), (0x511a, 2), (0x5125, 1),
        (0x512b, 2), (0x512d, 2), (0x513e, 7),
    ]),
    (Family::TaskFact, &[
        (0x5111, 2), (0x5112, 2), (0x5113, 2), (0x511b, 4), (0x511c, 2), (0x5120, 3), (0x5126, 2),
        (0x512f, 2), (0x513b, 0), (0x513f, 1), (0x5186, 3), (0x5187, 2), (0x5188, 2),
    ]),
    (Family::Data, &[
        (0x511d, 1), (0x511e, 2), (0x511f, 1), (0x5122, 1), (0x512a, 2), (0x5133, 4), (0x5134, 4),
        (0x517c, 1),
    ]),
    (Family::DataFact, &[
        (0x5127, 1), (0x5128, 1), (0x5129, 1), (0x512c, 3), (0x512e, 1), (0x5130, 1), (0x5131, 1),
        (0x5132, 1), (0x5135, 2), (0x5136, 2), (0x5156, 1), (0x5157, 1), (0x5158, 1), (0x5159, 1),
        (0x515c, 1), (0x515d, 1), (0x5182, 2), (0x5183, 2), (0x5184, 2), (0x5185, 4),
    ]),
];

static CATALOGUE: [(Family, u8); 256] = {
    let mut table = [(Family::Other, 0); 256];
    let mut row = 0;
    while row < ACTIVITIES.len() {
        let (code, count, step, activity) = ACTIVITIES[row];
        table[(code - FIRST_CODE) as usize] = (Family::Activity(step, activity), count);
        row += 1;
    }
    row = 0;
    while row < FAMILIES.len() {
        let (family, mut codes) = FAMILIES[row];
        while let [(code, count), rest @ ..] = codes {
            table[(*code - FIRST_CODE) as usize] = (family, *count);
            codes = rest;
        }
        row += 1;
    }
    table
};

#[inline(always)]
pub(super) fn look_up(code: u32) -> (Family, usize) {
    let found = CATALOGUE.get(code.wrapping_sub(FIRST_CODE) as usize);
    found.map_or((Family::Other, 0), |&(family, count)| (family, count.into()))
}
