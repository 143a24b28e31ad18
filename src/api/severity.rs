//! How a run or a job is doing, in one word.

use crate::text::named::named_enum;

named_enum! {
    /// Worst first.
    #[derive(Default)]
    pub enum Severity {
        /// It runs, and hangs.
        Critical = "critical",
        /// It ended without a clean shutdown, or failed after it.
        Aborted = "aborted",
        /// It may be alive, but nothing new is known.
        Stale = "stale",
        /// It runs, with any other diagnosis.
        Slow = "slow",
        /// It is starting, paused, still being read, traced without task events, or under half busy
        /// with no diagnosis.
        #[default]
        Unknown = "unknown",
        /// It is at least half busy (its GPUs, if it has any), with no diagnosis.
        Healthy = "healthy",
        /// It has shut down cleanly.
        Finished = "finished",
    }
}
