//! Events, the same for every StarPU version. Ids are the trace's own, and not yet checked.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Activity, Classes, MemoryActivity, WorkerKind};
use crate::fxt::{Record, Text};

/// The rarer events; `Handler` has the others.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Trace(TraceEvent<'a>),
    Data(DataEvent<'a>),
    Mpi(MpiEvent),
    Note(NoteEvent<'a>),
    /// Known, and of no use.
    Ignored,
    Unknown,
    /// A known code with too few parameters.
    Malformed,
}

/// The recording itself. The classes are those that are recorded from here on.
#[derive(Clone, Copy, Debug)]
pub enum TraceEvent<'a> {
    Setup(Classes),
    Classes(Classes),
    /// The program announces a pause of tracing.
    Stop {
        classes: Classes,
        text: Text<'a>,
    },
    /// The program calls `starpu_pause` or `starpu_resume`. Tracing goes on.
    Halt {
        begins: bool,
        text: Text<'a>,
    },
    FlushStart,
    FlushStop,
}

/// A change to a stack of activities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Set,
    Push,
    Pop,
}

#[derive(Clone, Copy, Debug)]
pub enum WorkerEvent {
    Start(WorkerStart),
    Ready {
        thread: u64,
        worker: Option<u64>,
    },
    ThreadEnd {
        thread: u64,
    },
    /// A thread enters or leaves a task's function, which on a GPU only launches it.
    Executing {
        thread: u64,
        job: Option<u64>,
        entered: bool,
    },
    Woken {
        thread: u64,
    },
    InputFetched {
        thread: u64,
    },
    Fetching {
        worker: u64,
        started: bool,
    },
    InputSize {
        worker: u64,
        bytes: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct WorkerStart {
    pub kind: WorkerKind,
    pub worker: u64,
    pub device: i32,
    pub node: u64,
    pub core: i32,
    /// The thread does nothing but this worker's work.
    pub synchronous: bool,
    pub thread: u64,
    /// What is recorded. The first worker can show that this is more than the mask seemed to say.
    pub classes: Classes,
    /// If not, no submission or dependency can be tied to an execution.
    pub tasks_have_ids: bool,
}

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

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TaskRole(pub(super) u8);

impl TaskRole {
    pub fn is_internal(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn is_acquisition(self) -> bool {
        self.0 & 2 != 0
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Details {
    pub job: u64,
    pub worker: u64,
    pub context: u32,
    pub size: u64,
    pub footprint: u32,
    pub kiloflops: u64,
    pub tag: u64,
}

/// What only the outputs need to know of tasks and their graph.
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

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AccessMode(pub(super) u32);

impl AccessMode {
    pub fn writes(self) -> bool {
        self.0 & 2 != 0
    }

    /// The mode's letters, as in "RW".
    pub fn letters(self) -> impl Iterator<Item = &'static str> {
        [(1, "R"), (2, "W"), (4, "S"), (8, "X"), (128, "X-mpi"), (16, "C")]
            .into_iter()
            .filter_map(move |(bit, letter)| (self.0 & bit != 0).then_some(letter))
    }
}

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
pub struct Coordinates<'a>(pub(super) Record<'a>);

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
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum DataFact {
    Memory(MemoryStep),
    Coherency { handle: u64, node: u64, state: Coherency },
    Request { src: u64, dst: u64, priority: u32, handle: u64, urgency: u32, request: u64 },
    WontUse { handle: u64, order: u64, job: u64 },
    Evicting { handle: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Coherency {
    Invalid,
    Owner,
    Shared,
}

/// A memory node's manager starts or ends something. What the record lacks is 0.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MpiEvent {
    Start {
        rank: i32,
        ranks: i32,
        thread: u64,
    },
    Stop,
    /// `time` is on the recorder's clock.
    Barrier {
        rank: i32,
        key: u64,
        time: u64,
        synchronised_clocks: bool,
    },
    Activity {
        step: Step,
        activity: Activity,
    },
    /// The MPI thread sets its activity in its polling loop.
    Poll(Activity),
    Sent(Send),
    Received {
        peer: i32,
        tag: i64,
        job: Option<u64>,
        handle: u64,
    },
    /// The NUMA nodes, as a bitmap, that hold the latest message to or from a peer.
    Place {
        sent: bool,
        peer: i32,
        numa_nodes: i64,
    },
    Checkpoint {
        started: bool,
        instance: u64,
        domain: u64,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Send {
    pub peer: i32,
    pub tag: i64,
    pub bytes: u64,
    /// The task that the message waited for.
    pub job: Option<u64>,
    pub handle: u64,
    pub priority: i32,
    pub collective: bool,
}

/// Events that change no figure.
#[derive(Clone, Copy, Debug)]
pub enum NoteEvent<'a> {
    Program(Text<'a>),
    Thread {
        thread: u64,
        text: Text<'a>,
    },
    User {
        code: u64,
        thread: u64,
    },
    Profiling {
        status: i32,
    },
    WorkStolen {
        thief: u64,
        victim: u64,
    },
    /// A part of a modular scheduler.
    Component {
        id: u64,
        name: Text<'a>,
    },
    ComponentLink {
        parent: u64,
        child: u64,
    },
    ComponentMove {
        pulled: bool,
        thread: u64,
        from: u64,
        to: u64,
        task: u64,
        priority: i32,
    },
}
