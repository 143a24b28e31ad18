//! After the job's end: whether the outputs lack only processor time, and so are worth waiting for.

use nix::unistd::Pid;

use crate::api::board::Board;
use crate::copier::descendants;
use crate::os::process::{Doing, Process, ThreadSampler};

/// What was seen at the last check.
#[derive(Default)]
pub struct FinishingProgress {
    own_threads: ThreadSampler,
    backlog_bytes: u64,
    conversion_cpu_ticks: Option<u64>,
}

impl FinishingProgress {
    /// It checks once a second, and says no in between. If a conversion is to follow, `job` tells
    /// our other child from it.
    pub fn is_computing(&mut self, board: &Board, job: Option<Pid>) -> bool {
        let Some(own) = Process::find(std::process::id()) else { return false };
        let Some(sample) = self.own_threads.sample_if_due(&own, None) else { return false };
        let is_busy = sample.threads.iter().any(|it| !it.is_main && it.doing == Doing::Computing);
        let backlog_bytes = board.runs.iter().map(|run| run.backlog_bytes).sum();
        let is_decoding = is_busy && backlog_bytes < self.backlog_bytes;
        self.backlog_bytes = backlog_bytes;

        let ticks = job.and_then(|job| {
            let helpers =
                descendants(own.pid).into_iter().filter(|it| it.pid != job.as_raw() as u32);
            helpers.map(|helper| helper.cpu_ticks).reduce(u64::saturating_add)
        });
        let is_converting = ticks.is_some() && ticks != self.conversion_cpu_ticks;
        self.conversion_cpu_ticks = ticks;
        is_decoding || is_converting
    }
}
