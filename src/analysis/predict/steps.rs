//! What a graph is made of: its nodes, and the steps of the application's threads.

/// Nanoseconds. A shorter gap between two steps is always taken for the application's own work.
pub(super) const LEAST_SILENCE: u64 = 1_000_000;
/// How long after its wait has ended a thread may go on. Under MPI, polling and a barrier come between.
pub(super) const WAKE_UP: u64 = 300_000;
pub(super) const MPI_WAKE_UP: u64 = 20_000_000;

/// A task, a step of StarPU's own, or a message. Times are nanoseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    /// Which workers run it. Only a task has any. Within a `Recorder`, this is their kind.
    pub pool: Option<u32>,
    pub name: u32,
    pub priority: i32,
    /// A task's time, or a message's.
    pub length: u64,
    /// What a free worker took to start the task once it was ready: scheduling and transfers.
    pub lead: u64,
}

/// What a thread of the application does, after it has worked on its own for `delay`.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub delay: u64,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Submit(u32),
    Await(u32),
    /// Waits until no more than this many of its rank's tasks are pending.
    AwaitPending(u32),
}

/// The long delay before a step. The thread has worked, or has waited in a call that leaves no record.
pub(super) struct Silence {
    pub step: usize,
    pub from: u64,
    pub to: u64,
}
