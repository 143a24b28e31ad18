//! The closed sets that appear in labels and JSON.

use crate::text::named::named_enum;

named_enum! {
    /// How far the run has come, as far as its records tell.
    #[derive(Default)]
    pub enum Phase {
        /// No worker is up yet.
        #[default]
        Starting = "starting",
        Running = "running",
        /// The program has switched tracing off.
        Paused = "paused",
        /// Every worker has shut down.
        Finished = "finished",
    }
}

named_enum! {
    pub enum WorkerState {
        Executing = "executing",
        /// Waiting for a task's input.
        Fetching = "fetching",
        Scheduling = "scheduling",
        /// Awake, and doing anything else.
        Overhead = "overhead",
        Sleeping = "sleeping",
        /// Not started yet, or shut down.
        Inactive = "inactive",
        /// Tracing is paused, or the event class that would tell is off.
        Unknown = "unknown",
    }
}

named_enum! {
    /// Why a worker that is up executes nothing.
    pub enum IdleReason {
        /// Asleep, with fewer tasks submitted than workers, while the application is busy.
        Submission = "submission",
        /// The same, while StarPU throttles the application.
        Throttled = "throttled",
        /// The same, while the application waits for tasks.
        Synchronisation = "synchronisation",
        /// Asleep while tasks are ready.
        Imbalance = "imbalance",
        /// Asleep with enough tasks submitted, none of them ready.
        LowParallelism = "low_parallelism",
        /// The same, until the MPI thread releases a task.
        MpiWait = "mpi_wait",
        Transfers = "transfers",
        Overhead = "overhead",
        /// The program has halted the workers with `starpu_pause`.
        StarpuPause = "starpu_pause",
        /// Asleep while a task whose dependencies are done waits for a lock on its data.
        DataLocks = "data_locks",
        /// Held up by a flush of the trace, or by the cost of its records.
        Tracing = "tracing",
        /// No record shows a cause.
        Unknown = "unknown",
    }
}

impl IdleReason {
    /// Completes "lost to".
    pub const fn description(self) -> &'static str {
        match self {
            IdleReason::Submission => "waiting for the application to submit",
            IdleReason::Throttled => "throttled submission",
            IdleReason::Synchronisation => "the application's waits for tasks",
            IdleReason::Imbalance => "imbalance",
            IdleReason::LowParallelism => "low parallelism",
            IdleReason::MpiWait => "waiting for MPI messages",
            IdleReason::Transfers => "transfers",
            IdleReason::Overhead => "overhead",
            IdleReason::StarpuPause => "starpu_pause",
            IdleReason::DataLocks => "locks on data",
            IdleReason::Tracing => "tracing itself",
            IdleReason::Unknown => "unknown causes",
        }
    }
}

named_enum! {
    /// Why figures are absent or inexact.
    pub enum Caveat {
        Paused = "paused",
        Damaged = "damaged",
        NoSetupRecord = "no_setup_record",
        LayoutUncertain = "layout_uncertain",
        NoTaskEvents = "no_task_events",
        NoSchedulerEvents = "no_scheduler_events",
        NoWorkerEvents = "no_worker_events",
        NoTransferEvents = "no_transfer_events",
        NoMpiEvents = "no_mpi_events",
        MemoryLimit = "memory_limit",
        SubCommunicator = "sub_communicator",
        TooManyNames = "too_many_names",
        NoDependencies = "no_dependencies",
    }
}

impl Caveat {
    pub const fn explanation(self) -> &'static str {
        match self {
            Caveat::Paused => {
                "tracing was off for some or all of the run: the figures cover only what was traced"
            }
            Caveat::Damaged => "part of the trace is damaged: the counts are inexact",
            Caveat::NoSetupRecord => "the start of the trace is missing",
            Caveat::LayoutUncertain => {
                "the trace does not show which StarPU wrote it: kinds of worker may be wrong (see --layout)"
            }
            Caveat::NoTaskEvents => "the TASK event class is off: no task figures",
            Caveat::NoSchedulerEvents => {
                "the SCHED event class is off: no ready or submitted count"
            }
            Caveat::NoWorkerEvents => "the WORKER event class is off: no cause for idle time",
            Caveat::NoTransferEvents => "the DSM event class is off: no transfers",
            Caveat::NoMpiEvents => "the MPI event class is off: no messages",
            Caveat::SubCommunicator => {
                "the job seems to use more than one MPI communicator: peers are ranks in theirs, which the trace does not name"
            }
            Caveat::TooManyNames => {
                "there are too many task names to tell apart: --group-names groups those that carry coordinates"
            }
            Caveat::NoDependencies => {
                "this StarPU does not tie its dependencies to its tasks: no task graph"
            }
            Caveat::MemoryLimit => {
                "the run passed its share of limits.memory and lost detail; its counts and rates hold"
            }
        }
    }
}

pub const OTHER_TASKS: &str = "(other)";

pub const OTHER_PEERS: &str = "other";

/// The upper bounds, in seconds, of the published duration histogram.
pub const DURATION_BOUNDS: [f64; 8] = [1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0];
