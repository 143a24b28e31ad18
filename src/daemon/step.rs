//! One step of one run, as a thread of the pool does it, and when the next is due.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::admission::probe::Candidate;
use super::foreign::ForeignRun;
use super::life::{Life, Mode, Need};
use super::run::{FollowedRun, RunContext, Turn};
use crate::api::board;
use crate::os::clock;
use crate::os::safe_path::SafePath;
use crate::text::printable;

/// How often a run's files are looked at, and its figures published, as a rule.
pub const TICK: Duration = Duration::from_millis(100);
/// With more runs than this, none is looked at more often than each tick.
const MAX_HURRIED_RUNS: usize = 16;

/// A run between its steps.
pub enum Followed {
    /// It has been admitted, and its first step makes its pipeline and its output.
    Admitted {
        candidate: Box<Candidate>,
        trusts_pid: bool,
        taken_ids: Vec<String>,
    },
    Starpu(Box<FollowedRun>),
    Foreign(Box<ForeignRun>),
}

pub struct RunStep {
    pub run: Followed,
    /// Files with this run's key, which may be its trace, its tail, or a copy.
    pub offers: Vec<Candidate>,
    /// The files of another program's run that have been sighted.
    pub sighted: Vec<SafePath>,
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
    pub run: Followed,
    /// The offers that are not this run's.
    pub disowned: Vec<Candidate>,
    pub view: Option<Arc<board::Run>>,
    pub view_cost: Duration,
    pub need: Need,
    pub available_bytes: u64,
    pub memory_bytes: usize,
}

fn follow(
    candidate: Candidate,
    trusts_pid: bool,
    taken_ids: &[String],
    context: &RunContext,
    now: Instant,
) -> Box<FollowedRun> {
    let liveness = candidate.liveness(trusts_pid, now);
    let is_taken = |id: &str| taken_ids.iter().any(|taken| taken == id);
    let run = FollowedRun::new(candidate.reader, liveness, context, now, is_taken);
    let key = &run.reader.key;
    let into = run.output.view().folder.map(|folder| format!(", into {folder}"));
    tracing::info!(
        "following {} ({}, pid {} on {}){}",
        run.reader.place,
        run.user_and_job(),
        key.pid,
        printable(&key.host),
        into.unwrap_or_default()
    );
    Box::new(run)
}

impl RunStep {
    pub fn run(self, context: &RunContext, chunk: &mut [u8]) -> Stepped {
        let began = Instant::now();
        let mut run = match self.run {
            Followed::Admitted { candidate, trusts_pid, taken_ids } => {
                follow(*candidate, trusts_pid, &taken_ids, context, began)
            }
            Followed::Starpu(run) => run,
            Followed::Foreign(mut run) => {
                return Stepped {
                    need: run.step(self.sighted, context, self.mode, self.slice),
                    run: Followed::Foreign(run),
                    disowned: Vec::new(),
                    view: None,
                    view_cost: Duration::ZERO,
                    available_bytes: 0,
                    memory_bytes: 0,
                };
            }
        };
        let mut disowned = Vec::new();
        for offer in self.offers {
            if let Some(reader) = run.reader.absorb(offer.reader) {
                disowned.push(Candidate { reader, ..offer });
            }
        }

        let finishing = self.mode == Mode::Finishing;
        let mut turn = Turn { now: began, chunk, finishing, memory_share: self.memory_share };
        let position = run.reader.position();
        run.look_again();
        let is_busy = loop {
            let is_busy = self.mode != Mode::Saving && run.turn(context, &mut turn);
            turn.now = Instant::now();
            if !is_busy || turn.now >= began + self.slice {
                break is_busy;
            }
        };
        let need = if is_busy {
            Need::Decoding
        } else {
            run.wind_up(context, &turn);
            let is_saved =
                self.mode.is_stopping() && run.life != Life::Retired && run.settle(context);
            run.life.need(self.mode, is_saved, run.output.is_held_up())
        };

        let has_caught_up = !is_busy && run.shown().is_some_and(|shown| !shown.caught_up);
        let is_last = matches!(need, Need::Nothing | Need::NextDaemon);
        let has_nothing = need == Need::Records && run.reader.position() == position;
        let wants_view = self.wants_view && !(self.expects_records && has_nothing);
        let cpu_before = clock::thread_cpu_time();
        let view = (wants_view || has_caught_up || is_last)
            .then(|| run.show(&context.config, Instant::now()));
        Stepped {
            disowned,
            view,
            view_cost: clock::thread_cpu_time().saturating_sub(cpu_before),
            need,
            available_bytes: run.reader.extent().copied_until,
            memory_bytes: run.memory_bytes(),
            run: Followed::Starpu(run),
        }
    }
}

/// The wait before the next step of one of so many `runs`, or `None` for the next tick.
///
/// `copied_for` is the time since a copier last brought the run new records. It brings them about
/// once a tick, so we sleep until they are nearly due and then look often: fresh figures for few looks.
pub fn wait_after(need: Need, copied_for: Option<Duration>, runs: usize) -> Option<Duration> {
    let millis = Duration::from_millis;
    match (need, copied_for) {
        (Need::Decoding, _) => Some(Duration::ZERO),
        _ if runs > MAX_HURRIED_RUNS => None,
        (Need::Writing, _) => Some(millis(10)),
        (Need::Records, Some(age)) if age < millis(65) => Some(millis(85) - age),
        (Need::Records, Some(age)) if age < millis(150) => Some(millis(20)),
        (Need::Records, Some(_)) => Some(millis(50)),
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
                    now += wait_after(Need::Records, Some(now - seen_at), 1).unwrap();
                    looks += 1;
                }
                assert!(now - copy * period <= Duration::from_millis(20));
                seen_at = now;
            }
            assert!(looks <= 280, "{looks} looks for a period of {period:?}");
        }
    }
}
