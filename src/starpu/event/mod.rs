//! Events, the same for every StarPU version. Ids are the trace's own, and not yet checked.

mod data;
mod tasks;

pub use data::*;
pub use tasks::*;

use super::{Activity, Classes, WorkerKind};
use crate::fxt::Text;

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
    /// The program asks to start or stop tracing, which `run`'s library keeps on.
    Phase {
        begins: bool,
        text: Text<'a>,
    },
    FlushStart,
    FlushStop,
}

/// A change to a stack of activities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Sent(MpiSend),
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

#[derive(Clone, Copy, Debug)]
pub struct MpiSend {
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
        from: u64,
        to: u64,
        task: u64,
        priority: i32,
    },
}
