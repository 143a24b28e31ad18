//! When a run's checkpoints and results are saved. These rules are given the time, and the costs.

use std::time::{Duration, Instant};

use crate::api::board::{self, Status};

/// Between two checkpoints lies this many times their cost in decoding. With their writing, and
/// those of quiet moments, that keeps them under 1% of it.
const DECODING_PER_COST: u32 = 150;
/// The cost that is assumed until one has been measured.
const FIRST_COST: Duration = Duration::from_millis(20);
/// A checkpoint that would spare a restart less than this is not worth its file.
const LEAST_GAIN: Duration = Duration::from_millis(50);
/// A trace that has stood still for this long may do so until the next restart.
const QUIET: Duration = Duration::from_secs(1);
/// Checkpoints of quiet moments may pass the 1% by this much, once in a run's life.
const ALLOWANCE: Duration = Duration::from_millis(250);

/// A result is saved every tenth of the run's age, within these bounds.
const RESULT_INTERVALS: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));
/// The wait for a result that tells of a new status or a hang.
const URGENT_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub enum Moment {
    Decoding,
    /// All is decoded, and the trace has not changed for this long.
    Quiet(Duration),
    /// The daemon stops.
    Stopping,
}

/// Times are processor times.
pub struct CheckpointSchedule {
    /// `output.checkpoint_every`.
    every_bytes: Option<u64>,
    last_position: u64,
    decoding_since: Duration,
    last_cost: Duration,
    decoding: Duration,
    spent: Duration,
}

impl CheckpointSchedule {
    pub fn new(every_bytes: Option<u64>) -> CheckpointSchedule {
        CheckpointSchedule {
            every_bytes,
            last_position: 0,
            decoding_since: Duration::ZERO,
            last_cost: FIRST_COST,
            decoding: Duration::ZERO,
            spent: Duration::ZERO,
        }
    }

    pub fn resume_at(&mut self, position: u64) {
        self.last_position = position;
        self.decoding_since = Duration::ZERO;
    }

    pub fn note_decoding(&mut self, cost: Duration) {
        self.decoding += cost;
        self.decoding_since += cost;
    }

    pub fn note_saved(&mut self, position: u64, cost: Duration) {
        self.resume_at(position);
        self.last_cost = cost;
        self.spent += cost;
    }

    pub fn is_due(&self, position: u64, moment: Moment) -> bool {
        let bytes = position.saturating_sub(self.last_position);
        let is_worth_it = self.decoding_since >= LEAST_GAIN.max(2 * self.last_cost);
        let is_affordable = self.spent + self.last_cost <= self.decoding / 100 + ALLOWANCE;
        match (moment, self.every_bytes) {
            _ if bytes == 0 => false,
            (Moment::Stopping, every) => is_worth_it || every.is_some(),
            (_, Some(every)) => bytes >= every,
            (Moment::Decoding, None) => self.decoding_since >= self.last_cost * DECODING_PER_COST,
            (Moment::Quiet(quiet), None) => quiet >= QUIET && is_worth_it && is_affordable,
        }
    }

    /// What decoding and the checkpoints have cost in all.
    pub fn costs(&self) -> (Duration, Duration) {
        (self.decoding, self.spent)
    }
}

pub struct ResultSchedule {
    began: Instant,
    last: Option<(Instant, Gist)>,
}

/// What tells one result from the next.
#[derive(Clone, Copy, PartialEq)]
struct Gist {
    events: u64,
    elapsed_seconds: f64,
    status: Status,
    hangs: bool,
    has_stacks: bool,
}

impl ResultSchedule {
    pub fn new(now: Instant) -> ResultSchedule {
        ResultSchedule { began: now, last: None }
    }

    /// Says yes once for each result that is to be saved.
    pub fn takes(&mut self, run: &board::Run, now: Instant) -> bool {
        let gist = Gist {
            events: run.snapshot.events,
            elapsed_seconds: run.snapshot.elapsed_seconds,
            status: run.status,
            hangs: run.snapshot.hang().is_some(),
            has_stacks: run.stacks.is_some(),
        };
        let is_due = self.last.is_none_or(|(saved_at, last)| {
            let interval = if (last.status, last.hangs, last.has_stacks)
                != (gist.status, gist.hangs, gist.has_stacks)
            {
                URGENT_INTERVAL
            } else {
                ((now - self.began) / 10).clamp(RESULT_INTERVALS.0, RESULT_INTERVALS.1)
            };
            last != gist && now - saved_at >= interval
        });
        if is_due {
            self.last = Some((now, gist));
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    #[test]
    fn checkpoints_cost_under_a_hundredth_of_decoding_however_often_the_trace_rests() {
        for cost in [1, 20, 200].map(Duration::from_millis) {
            let mut schedule = CheckpointSchedule::new(None);
            let mut saves = 0;
            for flush in 1..=100_000 {
                schedule.note_decoding(60 * MILLISECOND);
                for moment in [Moment::Decoding, Moment::Quiet(2 * QUIET)] {
                    if schedule.is_due(flush, moment) {
                        schedule.note_saved(flush, cost);
                        saves += 1;
                    }
                }
            }
            let (decoding, spent) = schedule.costs();
            assert!(saves > 100 && spent <= decoding / 100 + ALLOWANCE, "{saves} cost {spent:?}");
        }
    }

    #[test]
    fn a_short_trace_gets_no_checkpoint_and_a_long_one_gets_one_when_the_daemon_stops() {
        let mut schedule = CheckpointSchedule::new(None);
        schedule.note_decoding(10 * MILLISECOND);
        assert!(!schedule.is_due(1000, Moment::Stopping));
        schedule.note_decoding(100 * MILLISECOND);
        assert!(
            !schedule.is_due(2000, Moment::Decoding) && schedule.is_due(2000, Moment::Stopping)
        );
    }

    #[test]
    fn results_grow_rarer_but_a_new_status_is_saved_at_once() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut schedule = ResultSchedule::new(start);
        let mut run = board::Run::default();
        let mut saved = Vec::new();
        for second in 0..1000 {
            run.snapshot.events += 1;
            if schedule.takes(&run, at(second)) {
                saved.push(second);
            }
        }
        assert_eq!(saved[..3], [0, 2, 4]);
        let last = saved[saved.len() - 1];
        assert_eq!(last - saved[saved.len() - 2], 30);
        run.status = Status::Stale;
        assert!(schedule.takes(&run, at(last + 1)));
        assert!(!schedule.takes(&run, at(last + 100)), "nothing has changed");
    }
}
