//! The classes of events that a trace records.

use serde::{Deserialize, Serialize};

use crate::base::{self, copy_fields};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classes(pub u32);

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

/// Follows the records that switch tracing on and off. Each method returns what is recorded now.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct TracingSwitch {
    /// As the trace last gave it.
    mask: Classes,
    /// The program has announced a pause.
    stopped: bool,
    /// Up to 1.3 there are no classes, and any mask but 0 records everything.
    lacks_classes: bool,
    /// What this version never records, whatever the mask says.
    absent: Classes,
}

impl Default for TracingSwitch {
    /// A trace that lacks its setup record may hold anything.
    fn default() -> Self {
        TracingSwitch {
            mask: Classes::ALL,
            stopped: false,
            lacks_classes: false,
            absent: Classes(0),
        }
    }
}

impl TracingSwitch {
    pub fn set_mask(&mut self, mask: u64) -> Classes {
        self.mask = Classes(mask as u32);
        self.stopped &= self.mask.is_paused();
        self.recorded()
    }

    pub fn stop(&mut self) -> Classes {
        self.stopped = true;
        self.recorded()
    }

    /// The version shows only at the first worker, after the first mask.
    pub fn set_version(&mut self, lacks_classes: bool, absent: Classes) -> Classes {
        self.absent = absent;
        self.lacks_classes = lacks_classes;
        self.recorded()
    }

    fn recorded(&self) -> Classes {
        let classes = match self.mask {
            _ if self.stopped => Classes::META,
            Classes::META if self.lacks_classes => Classes::ALL,
            mask => mask,
        };
        Classes(classes.0 & !self.absent.0)
    }
}

impl TracingSwitch {
    pub fn to_base(&self) -> base::TracingSwitch {
        copy_fields!(
            self,
            base::TracingSwitch {
                mask: self.mask.0,
                stopped,
                lacks_classes,
                absent: self.absent.0
            }
        )
    }

    pub fn from_base(saved: base::TracingSwitch) -> TracingSwitch {
        copy_fields!(
            saved,
            TracingSwitch {
                mask: Classes(saved.mask),
                stopped,
                lacks_classes,
                absent: Classes(saved.absent)
            }
        )
    }
}
