//! One step of one run, as a thread of the pool does it, and when the next is due.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::admission::probe::Candidate;
use super::run::{FollowedRun, RunContext, Turn};
use crate::api::board;
use crate::input::reader::Extent;
use crate::os::clock;
use crate::text::printable;

/// How often a run's files are looked at, and its figures published, as a rule.
pub const TICK: Duration = Duration::from_millis(100);
/// With more runs than this, none is looked at more often than each tick.
const MAX_HURRIED_RUNS: usize = 16;

/// What the daemon is doing as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Following,
    /// No traced process is left: each run is read to its end, and ended.
    Finishing,
    /// The daemon stops: each run is read as far as it has come, and saved for the next daemon.
    Stopping,
    /// The time for reading is up, and the runs are only saved.
    Saving,
}

/// A run between its steps.
pub enum Stage {
    /// It has been admitted, and its first step makes its pipeline and its output.
    Admitted {
        candidate: Box<Candidate>,
        trusts_pid: bool,
        taken_ids: Vec<String>,
    },
    Followed(Box<FollowedRun>),
}

pub struct Step {
    pub stage: Stage,
    /// Files with this run's key, which may be its trace, its tail, or a copy.
    pub offers: Vec<Candidate>,
    pub mode: Mode,
    pub memory_share: usize,
    /// For how long it may decode.
    pub slice: Duration,
    /// Whether new figures are wanted, if there are any.
    pub wants_view: bool,
    /// A copier is about to bring records, whose figures must not wait behind any without them.
    pub expects_records: bool,
}

pub struct Stepped {
    pub run: Box<FollowedRun>,
    /// The offers that are not this run's.
    pub disowned: Vec<Candidate>,
    pub view: Option<Arc<board::Run>>,
    pub view_cost: Duration,
    pub state: StepState,
    pub extent: Extent,
    pub memory_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepState {
    /// More bytes wait to be decoded.
    Busy,
    /// All that has arrived is decoded.
    Idle,
    /// It has ended or the daemon stops, and its output is being completed.
    Closing,
    /// It has ended, and its output waits for room on the disk.
    WaitsForDisk,
    /// The daemon stops, and may do so as far as this run is concerned.
    Saved,
    /// Nothing is left to do for it.
    Retired,
}

impl Stage {
    fn into_run(self, context: &RunContext, now: Instant) -> Box<FollowedRun> {
        let (candidate, trusts_pid, taken_ids) = match self {
            Stage::Followed(run) => return run,
            Stage::Admitted { candidate, trusts_pid, taken_ids } => {
                (candidate, trusts_pid, taken_ids)
            }
        };
        let liveness = candidate.liveness(trusts_pid, now);
        let is_taken = |id: &str| taken_ids.iter().any(|taken| taken == id);
        let run = FollowedRun::new(candidate.stream, liveness, context, now, is_taken);
        let key = &run.stream.key;
        let into = run.output.view().folder.map(|folder| format!(", into {folder}"));
        tracing::info!(
            "following {} ({}, pid {} on {}){}",
            run.stream.place,
            run.user_and_job(),
            key.pid,
            printable(&key.host),
            into.unwrap_or_default()
        );
        Box::new(run)
    }
}

impl Step {
    pub fn run(self, context: &RunContext, chunk: &mut [u8]) -> Stepped {
        let began = Instant::now();
        let mut run = self.stage.into_run(context, began);
        let mut disowned = Vec::new();
        for offer in self.offers {
            if let Some(stream) = run.stream.absorb(offer.stream) {
                disowned.push(Candidate { stream, ..offer });
            }
        }

        let finishing = self.mode == Mode::Finishing;
        let mut turn = Turn { now: began, chunk, finishing, memory_share: self.memory_share };
        let position = run.stream.position();
        run.look_again();
        let is_busy = loop {
            let is_busy = self.mode != Mode::Saving && run.turn(context, &mut turn);
            turn.now = Instant::now();
            if !is_busy || turn.now >= began + self.slice {
                break is_busy;
            }
        };
        let state = match self.mode {
            _ if is_busy => StepState::Busy,
            _ if run.wind_up(context, &turn) => StepState::Retired,
            Mode::Stopping | Mode::Saving if run.settle(context) => StepState::Saved,
            Mode::Stopping | Mode::Saving => StepState::Closing,
            _ if !run.has_ended() => StepState::Idle,
            _ if run.output.is_held_up() => StepState::WaitsForDisk,
            _ => StepState::Closing,
        };

        let has_caught_up = !is_busy && run.shown().is_some_and(|shown| !shown.caught_up);
        let is_last = matches!(state, StepState::Retired | StepState::Saved);
        let has_nothing = state == StepState::Idle && run.stream.position() == position;
        let wants_view = self.wants_view && !(self.expects_records && has_nothing);
        let cpu_before = clock::thread_cpu_time();
        let view = (wants_view || has_caught_up || is_last)
            .then(|| run.show(&context.config, Instant::now()));
        Stepped {
            disowned,
            view,
            view_cost: clock::thread_cpu_time().saturating_sub(cpu_before),
            state,
            extent: run.stream.extent(),
            memory_bytes: run.memory_bytes(),
            run,
        }
    }
}

/// The wait before the next step of one of so many `runs`, or `None` for the next tick.
///
/// `copied_for` is the time since a copier last brought the run new records. It brings them about
/// once a tick, so we sleep until they are nearly due and then look often: fresh figures for few looks.
pub fn wait_after(state: StepState, copied_for: Option<Duration>, runs: usize) -> Option<Duration> {
    let millis = Duration::from_millis;
    match (state, copied_for) {
        (StepState::Busy, _) => Some(Duration::ZERO),
        _ if runs > MAX_HURRIED_RUNS => None,
        (StepState::Closing, _) => Some(millis(10)),
        (StepState::Idle, Some(age)) if age < millis(65) => Some(millis(85) - age),
        (StepState::Idle, Some(age)) if age < millis(150) => Some(millis(20)),
        (StepState::Idle, Some(_)) => Some(millis(50)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copiers_records_are_seen_within_20_ms_in_about_two_looks_each() {
        for period in [100, 103, 120].map(Duration::from_millis) {
            let mut now = Duration::ZERO;
            let mut seen_at = now;
            let mut looks = 0;
            for copy in 1..=100 {
                while now < copy * period {
                    now += wait_after(StepState::Idle, Some(now - seen_at), 1).unwrap();
                    looks += 1;
                }
                assert!(now - copy * period <= Duration::from_millis(20));
                seen_at = now;
            }
            assert!(looks <= 280, "{looks} looks for a period of {period:?}");
        }
    }
}
