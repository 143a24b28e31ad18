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
    /// What a worker does. Its times by state add up to the elapsed time.
    pub enum WorkerState {
        Executing = "executing",
        /// Waiting for a task's input.
        Fetching = "fetching",
        /// Asking for a task.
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
        /// The same, while the application waits for tasks. The last wait of a run or of a traced
        /// span counts as `low_parallelism`.
        Synchronisation = "synchronisation",
        /// Asleep while tasks are ready: one worker for each ready task.
        Imbalance = "imbalance",
        /// Asleep with enough tasks submitted, none of them ready.
        LowParallelism = "low_parallelism",
        /// The same, and the next task waits for nothing but a message.
        MpiWait = "mpi_wait",
        /// Waiting for a task's input while a transfer is under way, or copying data itself.
        Transfers = "transfers",
        /// In the scheduler, a callback or an allocation on its GPU, or for up to 200 µs in another
        /// step of StarPU's.
        Overhead = "overhead",
        /// The program has halted the workers with `starpu_pause`.
        StarpuPause = "starpu_pause",
        /// Asleep while a task whose dependencies are done waits for the locks of `STARPU_COMMUTE`:
        /// one worker for each such task.
        DataLocks = "data_locks",
        /// Held up by a flush of the trace, or by the cost of its records.
        Tracing = "tracing",
        /// No record shows a cause. An account calls this `unexplained`.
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
        /// The figures cover only the traced time. During a pause the three counts are unknown;
        /// after it they leave out what was pending before.
        Paused = "paused",
        /// Bytes were skipped, and the counts are inexact.
        Damaged = "damaged",
        /// The start of the trace is missing.
        NoSetupRecord = "no_setup_record",
        /// Kinds of worker may be wrong; `--layout` decides.
        LayoutUncertain = "layout_uncertain",
        /// `STARPU_FXT_EVENTS` left that class out, and its figures are absent. So too for the next
        /// four.
        NoTaskEvents = "no_task_events",
        NoSchedulerEvents = "no_scheduler_events",
        NoWorkerEvents = "no_worker_events",
        NoTransferEvents = "no_transfer_events",
        NoMpiEvents = "no_mpi_events",
        /// The run passed its share of `limits.memory`, and forgot the oldest entries of its
        /// largest tables. Counts, rates and times by state hold. A forgotten task has no order or
        /// iteration, and forgotten data has no name or size.
        MemoryLimit = "memory_limit",
        /// The job seems to use MPI communicators other than the world's. A peer is then a rank in
        /// its communicator, and only the sums over all peers hold. One rank's trace shows this
        /// only if the rank seems to be its own peer.
        SubCommunicator = "sub_communicator",
        /// Some tasks are summed as "(other)"; see `--group-names`.
        TooManyNames = "too_many_names",
        /// The trace is of StarPU 1.1, and `graph` is absent.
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

pub const OTHER_NAME: &str = "(other)";

pub const OTHER_PEERS: &str = "other";

/// The upper bounds, in seconds, of the published duration histogram.
pub const DURATION_BOUNDS: [f64; 8] = [1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0];
