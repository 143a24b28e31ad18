//! The classes of events that a trace records.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classes(u32);

impl Classes {
    /// What is still recorded during a pause.
    pub const META: Classes = Classes(1);
    pub const TASK: Classes = Classes(1 << 2);
    pub const TASK_VERBOSE: Classes = Classes(1 << 3);
    pub const WORKER: Classes = Classes(1 << 6);
    pub const WORKER_VERBOSE: Classes = Classes(1 << 7);
    pub const TRANSFERS: Classes = Classes(1 << 8);
    pub const SCHEDULER: Classes = Classes(1 << 10);
    pub const MPI: Classes = Classes(1 << 16);
    pub const ALL: Classes = Classes(u32::MAX);

    pub(super) fn from_mask(mask: u64) -> Classes {
        Classes(mask as u32)
    }

    #[inline]
    pub fn has(self, wanted: Classes) -> bool {
        self.0 & wanted.0 == wanted.0
    }

    pub fn with(self, more: Classes) -> Classes {
        Classes(self.0 | more.0)
    }

    #[inline]
    pub fn is_paused(self) -> bool {
        self.0 & !Classes::META.0 == 0
    }
}
