//! What is kept of one job.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum Stage {
    /// A dependency or a tag has named it, and it is not submitted.
    #[default]
    Mentioned,
    Pending,
    /// It has run. More workers of a parallel task may yet end it.
    Ended,
    Done,
}

/// The node is one of the tasks that `Levels` counts.
pub(super) const COUNTED: u8 = 1;
pub(super) const HAS_TAG: u8 = 2;
/// It stands for the start of an acquisition, which StarPU submits only if it has to wait.
pub(super) const ACQUIRES: u8 = 4;
/// It stands for the end of an acquisition, and is submitted when the data are released.
pub(super) const RELEASES: u8 = 8;

/// One of StarPU's jobs: a task, or a step of its own.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(from = "SavedNode", into = "SavedNode")]
pub(super) struct Node {
    pub job: u64,
    pub path: Path,
    /// Its first open dependency, in the list of `Nodes`.
    pub edges: u32,
    /// How many open dependencies lead to it.
    pub waiters: u32,
    /// How many tasks lie on the longest chain that ends with it.
    pub level: u32,
    pub source: u16,
    pub stage: Stage,
    pub flags: u8,
}

/// What a job hands on to those that depend on it.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Path {
    /// The time of the heaviest chain of tasks that ends here.
    pub length: u64,
    /// The number, in `Chain`, of the last task that it had to wait for; 0 for none.
    pub link: u64,
    pub gate: Gate,
}

impl Path {
    #[inline(always)]
    pub fn join(&mut self, other: Path) {
        self.length = self.length.max(other.length);
        self.link = self.link.max(other.link);
        self.gate = self.gate.join(other.gate);
    }
}

/// The latest time at which something outside the graph let a job through: the application, or a
/// message. The lowest bit tells which.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Gate(u64);

impl Gate {
    /// An application that submits this soon after a message has been waiting for that message.
    const WAKE_UP: u64 = 10_000_000;

    #[inline(always)]
    pub fn new(time: u64, by_message: bool) -> Gate {
        Gate(time & !1 | u64::from(by_message))
    }

    #[inline(always)]
    fn join(self, other: Gate) -> Gate {
        let earlier = self.0.min(other.0);
        let later = self.0.max(other.0);
        Gate(later | earlier & u64::from(later - earlier < Gate::WAKE_UP))
    }

    pub fn time(self) -> u64 {
        self.0 & !1
    }

    pub fn by_message(self) -> bool {
        self.0 & 1 != 0
    }
}

type SavedNode = (u64, u64, u64, u64, u32, u32, u32, u16, Stage, u8);

impl From<SavedNode> for Node {
    fn from(saved: SavedNode) -> Node {
        let (job, length, link, gate, edges, waiters, level, source, stage, flags) = saved;
        let path = Path { length, link, gate: Gate(gate) };
        Node { job, path, edges, waiters, level, source, stage, flags }
    }
}

impl From<Node> for SavedNode {
    fn from(node: Node) -> SavedNode {
        let Node { job, path, edges, waiters, level, source, stage, flags } = node;
        (job, path.length, path.link, path.gate.0, edges, waiters, level, source, stage, flags)
    }
}

impl Node {
    #[inline(always)]
    pub fn is_finished(&self) -> bool {
        matches!(self.stage, Stage::Ended | Stage::Done)
    }

    #[inline(always)]
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    pub fn is_needed(&self) -> bool {
        self.stage == Stage::Pending || self.waiters | self.edges != 0
    }
}
