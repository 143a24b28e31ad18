//! What the model tells the outputs: each event, with its ids checked and resolved.

use serde::{Deserialize, Serialize};

use super::memory::fair_share;
use super::{Execution, Handle, Model, NameId, Totals, Transfer};
use crate::starpu::{Activity, DataFact, Details, MpiEvent, NoteEvent, Step, Submit, TaskFact};

/// Follows the model. It is told of a change after the model has made it.
pub trait Sink {
    /// Whether the model may pass over records that are only [detail](crate::starpu::is_detail). Its
    /// count of events and its workers' states are then wrong.
    #[inline(always)]
    fn skips_detail(&self) -> bool {
        false
    }

    fn apply(&mut self, model: &Model, time: u64, change: Change);

    /// Told of every record, whether or not it changes anything.
    #[inline(always)]
    fn record(&mut self, _code: u32) {}

    /// Called once on a new sink that starts in the middle of a run, before any change.
    fn join(&mut self, _model: &Model) {}

    /// The model has just set all its sums to zero, since only the time from now on is wanted.
    fn start_range(&mut self, _model: &Model) {}

    /// About how much memory it holds. This is asked often, and a restored sink must give the same
    /// answer, so it comes from lengths and not from capacities.
    fn memory_bytes(&self) -> usize {
        0
    }

    /// Drops its oldest detail until it holds about `keep_bytes`. Returns how many items went.
    fn shed(&mut self, _model: &Model, _keep_bytes: usize) -> u64 {
        0
    }
}

/// `worker` and `thread` index `Model::workers` and `Model::threads`.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// Comes every `TICK` of trace time; in a silence, only at its two ends.
    Tick(&'a Totals),
    /// Nothing may follow for long: tracing is paused, the workers are down, or the trace is over.
    Settled,
    /// A pause ends. The model has forgotten what was pending.
    Resumed,
    /// The program begins or ends a phase that it has asked to trace.
    PhaseMarked,
    Flush {
        started: bool,
    },
    /// The trace is over.
    Ended,

    ThreadAdded {
        thread: usize,
    },
    ThreadEnded {
        thread: usize,
    },
    /// `job` is the task that the thread executes.
    ThreadActivity {
        thread: usize,
        step: Step,
        activity: Activity,
        job: Option<u64>,
    },
    /// A worker's thread ends its sleep.
    Woken {
        worker: usize,
    },
    WorkerAdded {
        worker: usize,
    },
    WorkerReady {
        worker: usize,
    },
    WorkerFetching {
        worker: usize,
        started: bool,
    },
    InputSize {
        worker: usize,
        bytes: u64,
    },

    Queue {
        step: QueueStep,
        job: u64,
        priority: i32,
    },
    /// A job becomes ready because this worker has let go of the data of the task that it has ended.
    Unlocked {
        job: u64,
        worker: usize,
    },
    TaskSubmitted(Submit),
    /// `worker` is the one whose thread recorded the name.
    TaskNamed {
        job: u64,
        name: NameId,
        worker: Option<usize>,
        hidden: bool,
    },
    TaskColored {
        job: u64,
        color: u32,
    },
    TaskStarted {
        worker: usize,
        execution: &'a Execution,
        context: u32,
        node: u64,
    },
    TaskDetailed {
        worker: usize,
        execution: &'a Execution,
        details: Details,
    },
    /// `execution` is `None` if the start is not in the trace.
    TaskEnded {
        worker: usize,
        job: u64,
        execution: Option<&'a Execution>,
        size: u64,
        footprint: u32,
        /// Of the workers of a parallel task, only one gives it its count and its length.
        is_counted: bool,
    },
    TaskDone {
        job: u64,
    },
    TaskFact(TaskFact<'a>),

    NodeAdded {
        node: u32,
    },
    MemoryUsed {
        node: u32,
        bytes: u64,
    },
    Registered {
        handle: u64,
    },
    Unregistered {
        handle: u64,
        data: Option<&'a Handle>,
    },
    TransferStarted(&'a Transfer),
    TransferEnded(&'a Transfer),
    DataFact(DataFact),

    Mpi(MpiEvent),
    /// `thread` is the one that the note names, if any.
    Note {
        note: NoteEvent<'a>,
        thread: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueStep {
    /// One more task is submitted.
    Submit,
    /// One more is ready.
    Push,
    /// A worker takes one, which is then neither.
    Pop,
}

impl Sink for () {
    #[inline(always)]
    fn apply(&mut self, _: &Model, _: u64, _: Change) {}
}

macro_rules! forward_sink {
    ($pointer:ty) => {
        impl<S: Sink + ?Sized> Sink for $pointer {
            #[inline(always)]
            fn apply(&mut self, model: &Model, time: u64, change: Change) {
                S::apply(self, model, time, change);
            }

            #[inline(always)]
            fn record(&mut self, code: u32) {
                S::record(self, code);
            }

            fn join(&mut self, model: &Model) {
                S::join(self, model);
            }

            fn start_range(&mut self, model: &Model) {
                S::start_range(self, model);
            }

            fn memory_bytes(&self) -> usize {
                S::memory_bytes(self)
            }

            fn shed(&mut self, model: &Model, keep_bytes: usize) -> u64 {
                S::shed(self, model, keep_bytes)
            }
        }
    };
}
forward_sink!(&mut S);
forward_sink!(Box<S>);

impl<S: Sink> Sink for Option<S> {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        if let Some(sink) = self {
            sink.apply(model, time, change);
        }
    }

    #[inline(always)]
    fn record(&mut self, code: u32) {
        if let Some(sink) = self {
            sink.record(code);
        }
    }

    fn join(&mut self, model: &Model) {
        if let Some(sink) = self {
            sink.join(model);
        }
    }

    fn start_range(&mut self, model: &Model) {
        if let Some(sink) = self {
            sink.start_range(model);
        }
    }

    fn memory_bytes(&self) -> usize {
        self.as_ref().map_or(0, S::memory_bytes)
    }

    fn shed(&mut self, model: &Model, keep_bytes: usize) -> u64 {
        self.as_mut().map_or(0, |sink| sink.shed(model, keep_bytes))
    }
}

impl<A: Sink, B: Sink> Sink for (A, B) {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        self.0.apply(model, time, change);
        self.1.apply(model, time, change);
    }

    #[inline(always)]
    fn record(&mut self, code: u32) {
        self.0.record(code);
        self.1.record(code);
    }

    fn join(&mut self, model: &Model) {
        self.0.join(model);
        self.1.join(model);
    }

    fn start_range(&mut self, model: &Model) {
        self.0.start_range(model);
        self.1.start_range(model);
    }

    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes() + self.1.memory_bytes()
    }

    fn shed(&mut self, model: &Model, keep_bytes: usize) -> u64 {
        let most = fair_share(&[self.0.memory_bytes(), self.1.memory_bytes()], keep_bytes);
        self.0.shed(model, most) + self.1.shed(model, most)
    }
}
