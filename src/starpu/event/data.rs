//! The events of data, memory and transfers.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::fxt::{Record, Text};
use crate::starpu::MemoryActivity;

#[derive(Clone, Copy, Debug)]
pub enum DataEvent<'a> {
    Node {
        node: u64,
    },
    Register {
        handle: u64,
        size: u64,
        max_size: i64,
        home_node: i32,
        parent: Option<u64>,
        description: Text<'a>,
    },
    Unregister {
        handle: u64,
    },
    Name {
        handle: u64,
        name: Text<'a>,
    },
    Coordinates {
        handle: u64,
        values: Coordinates<'a>,
    },
    Owner {
        handle: u64,
        rank: i32,
    },
    MpiTag {
        handle: u64,
        tag: i64,
    },
    Used {
        node: u64,
        bytes: u64,
    },
    TransferStart {
        id: u64,
        src: u64,
        dst: u64,
        bytes: u64,
        urgency: Urgency,
        handle: u64,
    },
    TransferEnd {
        id: u64,
        src: u64,
        dst: u64,
        bytes: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Coordinates<'a>(pub(in crate::starpu) Record<'a>);

impl Coordinates<'_> {
    pub fn to_vec(self) -> SmallVec<[u64; 2]> {
        let recorded = self.0.count().saturating_sub(2).min(self.0.word(1) as usize);
        (0..recorded).map(|index| self.0.word(2 + index)).collect()
    }
}

/// Why data is moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Urgency {
    Fetch,
    TaskPrefetch,
    Prefetch,
    IdleFetch,
}

/// What only the outputs and the diagnoses need to know of data.
#[derive(Clone, Copy, Debug)]
pub enum DataFact {
    Memory(MemoryStep),
    Coherency { handle: u64, node: u64, state: Coherency },
    Request { src: u64, dst: u64, priority: u32, handle: u64, urgency: u32, request: u64 },
    WontUse { handle: u64, order: u64, job: u64 },
    Evicting { handle: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coherency {
    Invalid,
    Owner,
    Shared,
}

/// A memory node's manager starts or ends something. What the record lacks is 0.
#[derive(Clone, Copy, Debug)]
pub struct MemoryStep {
    pub node: u64,
    pub activity: MemoryActivity,
    pub started: bool,
    pub handle: u64,
    pub bytes: u64,
    /// The urgency at the start of an allocation, and its result at the end.
    pub info: u64,
    /// The source of a copy; otherwise `node`.
    pub peer: u64,
}
