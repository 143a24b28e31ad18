//! The events of tasks and their graph.

use crate::fxt::Text;

#[derive(Clone, Copy, Debug)]
pub enum TaskEvent<'a> {
    /// StarPU counts one more submitted task.
    Counted {
        thread: u64,
    },
    Submit(Submit),
    /// `job` is unknown before 1.2.7.
    Push {
        job: Option<u64>,
        priority: i32,
        thread: u64,
    },
    Pop {
        job: Option<u64>,
        priority: i32,
    },
    Name {
        job: u64,
        thread: Option<u64>,
        name: Text<'a>,
        hidden: bool,
        /// The task may be done already.
        may_be_late: bool,
    },
    Color {
        job: u64,
        color: u32,
    },
    Start {
        job: u64,
        context: u32,
        worker: u64,
        node: u64,
        name: Option<Text<'a>>,
    },
    Details(Details),
    End {
        job: u64,
        worker: u64,
        size: u64,
        footprint: u32,
        /// No `Done` will follow.
        is_done: bool,
    },
    Done {
        job: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Submit {
    pub job: u64,
    /// The iteration and the subiteration; -1 for none.
    pub iterations: [i64; 2],
    pub order: u64,
    pub priority: i64,
    pub role: TaskRole,
    /// The thread that submits it.
    pub thread: u64,
}

/// Whether StarPU made the task for its own ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaskRole(pub(in crate::starpu) u8);

impl TaskRole {
    pub fn is_internal(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn is_acquisition(self) -> bool {
        self.0 & 2 != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Details {
    pub job: u64,
    pub worker: u64,
    pub context: u32,
    pub size: u64,
    pub footprint: u32,
    pub kiloflops: u64,
    pub tag: u64,
}

/// Facts about tasks and their graph. The model passes them on to its sinks.
#[derive(Clone, Copy, Debug)]
pub enum TaskFact<'a> {
    Model {
        job: u64,
        name: Text<'a>,
    },
    Line {
        job: u64,
        line: i32,
        file: Text<'a>,
    },
    Hidden {
        job: u64,
        hidden: bool,
    },
    /// Describes the next piece of data of the task that the worker has just started.
    Parameter {
        worker: u64,
        description: Text<'a>,
    },
    Access {
        job: u64,
        handle: u64,
        size: u64,
        mode: AccessMode,
    },
    /// The NUMA nodes, as a bitmap, that hold the data of the job's access number `index`.
    AccessPlace {
        job: u64,
        index: u64,
        numa_nodes: i64,
    },
    Dependency {
        before: u64,
        after: u64,
        role: TaskRole,
        label: Text<'a>,
    },
    EndDependency {
        before: u64,
        after: u64,
    },
    Tag {
        tag: u64,
        job: u64,
    },
    TagDependency {
        before: u64,
        after: u64,
    },
    TagDone {
        tag: u64,
        thread: u64,
        name: Option<Text<'a>>,
    },
    /// A recursive task is about to submit the tasks that stand for it. `parent` is 0 for none.
    Recursive {
        job: u64,
        is_recursive: bool,
        parent: u64,
    },
    RecursiveLevel {
        job: u64,
        level: u32,
        parent: u64,
    },
    WaitedForAll,
    Counter {
        job: u64,
        event: u32,
        value: i64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct AccessMode(pub(in crate::starpu) u32);

impl AccessMode {
    pub fn writes(self) -> bool {
        self.0 & 2 != 0
    }

    pub fn commutes(self) -> bool {
        self.0 & 16 != 0
    }

    /// The mode's letters, as in "RW".
    pub fn letters(self) -> impl Iterator<Item = &'static str> {
        [(1, "R"), (2, "W"), (4, "S"), (8, "X"), (128, "X-mpi"), (16, "C")]
            .into_iter()
            .filter_map(move |(bit, letter)| (self.0 & bit != 0).then_some(letter))
    }
}
