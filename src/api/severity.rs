//! How a run or a job is doing, in one word.

use crate::text::named::named_enum;

named_enum! {
    /// Worst first.
    #[derive(Default)]
    pub enum Severity {
        /// The job makes no progress.
        Critical = "critical",
        Aborted = "aborted",
        Stale = "stale",
        Slow = "slow",
        /// It is too early to tell, or the trace cannot.
        #[default]
        Unknown = "unknown",
        Healthy = "healthy",
        Finished = "finished",
    }
}
