//! What is kept of one job.

use serde::{Deserialize, Serialize};

use super::ChainWait;
use crate::base::{self, copy_fields, ensure};
use crate::model::Validator;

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
pub(super) struct Gate(pub u64);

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

    pub fn cause(self) -> ChainWait {
        if self.by_message() { ChainWait::Message } else { ChainWait::Submission }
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

/// By the numbers that a base has for them.
const STAGES: [Stage; 4] = [Stage::Mentioned, Stage::Pending, Stage::Ended, Stage::Done];

impl Path {
    pub fn to_base(self) -> base::Path {
        base::Path { length: self.length, link: self.link, gate: self.gate.0 }
    }

    /// `ended` is the number of the task that ended last.
    pub fn from_base(saved: base::Path, ended: u64, valid: &Validator) -> base::Result<Path> {
        let path = Path { length: saved.length, link: saved.link, gate: Gate(saved.gate) };
        ensure(path.link <= ended, "a job has waited for a task that has not ended")?;
        valid.times([path.gate.time()])?;
        Ok(path)
    }
}

impl Node {
    pub fn to_base(self) -> base::Job {
        let stage = STAGES.iter().position(|&stage| stage == self.stage).unwrap_or_default() as u8;
        copy_fields!(
            self,
            base::Job {
                job,
                path: self.path.to_base(),
                level,
                source,
                stage: stage,
                is_pending_task: self.has(COUNTED),
                has_tag: self.has(HAS_TAG),
                acquires: self.has(ACQUIRES),
                releases: self.has(RELEASES)
            }
        )
    }

    /// Without its dependencies.
    pub fn from_base(saved: base::Job, ended: u64, valid: &Validator) -> base::Result<Node> {
        ensure(usize::from(saved.stage) < STAGES.len(), "a job has an unknown stage")?;
        let flags = (u8::from(saved.is_pending_task) * COUNTED)
            | (u8::from(saved.has_tag) * HAS_TAG)
            | (u8::from(saved.acquires) * ACQUIRES)
            | (u8::from(saved.releases) * RELEASES);
        Ok(copy_fields!(
            saved,
            Node {
                job,
                path: Path::from_base(saved.path, ended, valid)?,
                level,
                source,
                stage: STAGES[usize::from(saved.stage)],
                flags: flags,
                ..Node::default()
            }
        ))
    }
}
