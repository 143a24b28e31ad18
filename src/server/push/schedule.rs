//! When to push: at each interval, and soon after a run has begun, ended or changed its state.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use crate::api::board::{Run, Status};
use crate::api::job::JobDigest;

const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// Pushes take at most one part in this many of a core, however short the interval.
const PARTS_OF_CORE: u32 = 30;
/// When an MPI rank dies, another rank's `run` pushes the job's last state within this time. A push
/// of rank 0 after that one would make the job look alive.
const VERDICT_TIME: Duration = Duration::from_secs(3);

pub struct Schedule {
    interval: Duration,
    is_of_job: bool,
    due: Instant,
    not_before: Instant,
    /// A hash of the runs' states: as last seen, and as last pushed.
    seen: u64,
    pushed: u64,
    dead_ranks: usize,
}

impl Schedule {
    pub fn of_daemon(interval: Duration) -> Schedule {
        let now = Instant::now();
        Schedule {
            interval,
            is_of_job: false,
            due: now,
            not_before: now,
            seen: 0,
            pushed: 0,
            dead_ranks: 0,
        }
    }

    pub fn of_job(interval: Duration) -> Schedule {
        Schedule { is_of_job: true, ..Schedule::of_daemon(interval) }
    }

    pub fn is_due<'a>(
        &mut self,
        runs: impl Iterator<Item = &'a Run>,
        jobs: &[JobDigest],
        now: Instant,
    ) -> bool {
        let mut states = DefaultHasher::new();
        let mut dead_ranks = 0;
        for run in runs.filter(|run| !run.is_past) {
            (&run.id, &run.path, run.snapshot.rank, run.status, run.caught_up).hash(&mut states);
            dead_ranks +=
                usize::from(run.status == Status::Aborted && run.snapshot.ranks > Some(1));
        }
        for job in jobs {
            job.ending.hash(&mut states);
        }
        self.seen = states.finish();
        if self.is_of_job && dead_ranks > self.dead_ranks {
            self.not_before = self.not_before.max(now + VERDICT_TIME);
        }
        self.dead_ranks = dead_ranks;
        now >= self.not_before && (now >= self.due || self.seen != self.pushed)
    }

    /// The push took this much processor time.
    pub fn note_push(&mut self, now: Instant, cost: Duration) {
        self.pushed = self.seen;
        self.due = now + self.interval;
        self.not_before = now + SHORTEST_GAP.min(self.interval).max(cost * PARTS_OF_CORE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Snapshot;

    #[test]
    fn news_goes_early_but_never_over_the_verdict_on_a_dead_rank() {
        let mut schedule = Schedule::of_job(Duration::from_secs(15));
        let start = Instant::now();
        for (second, status, is_due) in [
            (0, Status::Starting, true),
            (0, Status::Running, false),
            (1, Status::Running, true),
            (15, Status::Running, false),
            (16, Status::Running, true),
            (30, Status::Aborted, false),
            (32, Status::Aborted, false),
            (33, Status::Aborted, true),
        ] {
            let snapshot = Snapshot { ranks: Some(2), ..Snapshot::default() };
            let run = Run { status, snapshot, ..Run::default() };
            let now = start + Duration::from_secs(second);
            assert_eq!(schedule.is_due([&run].into_iter(), &[], now), is_due, "at {second} s");
            if is_due {
                schedule.note_push(now, Duration::ZERO);
            }
        }
    }
}
