//! The runs that are followed, and those that have ended and are still shown.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Config;
use super::run::{FollowedRun, RunContext};
use crate::api::board::{self, Status};
use crate::input::growing::{Extent, GrowingTrace, RunKey};

/// A run's files are seen once more after its end, and must be recognised then.
const REMEMBERED: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct RunTable {
    /// An ended run's figures are needed once more, at the very end.
    keeps_verdicts: bool,
    /// Each with its number in the order of arrival.
    following: Vec<(u64, Box<FollowedRun>)>,
    ended: VecDeque<Ended>,
    next_turn: usize,
    arrivals: u64,
}

/// It holds no file open.
struct Ended {
    arrival: u64,
    key: RunKey,
    extent: Extent,
    path: String,
    was_aborted: bool,
    /// Until it has lingered long enough.
    view: Option<Arc<board::Run>>,
    /// The view without its timeline, once it has left the board.
    verdict: Option<Arc<board::Run>>,
    since: Instant,
}

impl Ended {
    fn id(&self) -> Option<&str> {
        Some(&self.view.as_ref()?.id)
    }
}

/// What the run_table knows of a file.
pub enum Acquaintance {
    Known,
    Stranger(Box<GrowingTrace>),
    /// Its run seemed to have been aborted, and goes on.
    Revenant(Box<GrowingTrace>),
}

impl RunTable {
    pub fn new(keeps_verdicts: bool) -> RunTable {
        RunTable { keeps_verdicts, ..RunTable::default() }
    }

    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    pub fn following(&self) -> impl Iterator<Item = &FollowedRun> {
        self.following.iter().map(|(_, run)| &**run)
    }

    pub fn is_idle(&self) -> bool {
        self.following.is_empty()
    }

    pub fn meet(&mut self, mut stream: GrowingTrace) -> Acquaintance {
        for (_, run) in &mut self.following {
            match run.stream.absorb(stream) {
                Some(other) => stream = other,
                None => return Acquaintance::Known,
            }
        }
        let (extent, path) = (stream.extent(), stream.place.path().to_string_lossy().into_owned());
        let inode = |extent: Extent| extent.trace.map(|stamp| stamp.inode);
        let Some(ended) = self.ended.iter_mut().rev().find(|ended| {
            ended.key == stream.key && (ended.path == path || inode(ended.extent) == inode(extent))
        }) else {
            return Acquaintance::Stranger(stream.into());
        };
        // A tail file that outlives its trace, or its run, brings nothing new.
        if extent.trace.is_none_or(|stamp| Some(stamp) == ended.extent.trace)
            && extent.copied_until <= ended.extent.copied_until
        {
            if extent.trace.is_some() && ended.path != path {
                if let Some(view) = ended.view.as_mut().map(Arc::make_mut) {
                    (view.file, view.path) =
                        (stream.place.name().to_string_lossy().into(), path.clone());
                }
                ended.path = path;
            }
            Acquaintance::Known
        } else if ended.was_aborted {
            Acquaintance::Revenant(stream.into())
        } else {
            Acquaintance::Stranger(stream.into())
        }
    }

    pub fn add(
        &mut self,
        stream: GrowingTrace,
        trusts_pid: bool,
        context: &RunContext,
    ) -> &FollowedRun {
        let path = stream.place.path().to_string_lossy();
        self.ended.retain(|ended| ended.key != stream.key || ended.path != path);
        let is_taken = |id: &str| {
            self.following().any(|run| run.id == id)
                || self.ended.iter().any(|ended| ended.id() == Some(id))
        };
        let run = FollowedRun::new(stream, trusts_pid, context, is_taken);
        self.ended.retain(|ended| ended.id() != Some(&run.id));
        self.arrivals += 1;
        self.following.push((self.arrivals, Box::new(run)));
        &self.following[self.following.len() - 1].1
    }

    /// Gives up on one run that has ended and only waits for room on the disk.
    pub fn evict(&mut self, may_go: impl Fn(&FollowedRun) -> bool) -> bool {
        let waits = |run: &FollowedRun| run.has_ended() && run.output.is_held_up() && may_go(run);
        let found = self.following.iter().position(|(_, run)| waits(run));
        found.map(|index| self.following.remove(index)).is_some()
    }

    /// Has each run look at its files in its next turn.
    pub fn look_again(&mut self) {
        self.following.iter_mut().for_each(|(_, run)| run.look_again());
    }

    /// Gives each run a turn, or as many as fit in `budget`. Returns whether more work waits.
    pub fn take_turns(&mut self, context: &mut RunContext, budget: Duration) -> bool {
        let (began, mut is_busy) = (Instant::now(), false);
        for _ in 0..self.following.len() {
            if began.elapsed() > budget {
                return true;
            }
            self.next_turn = (self.next_turn + 1) % self.following.len();
            let run = &mut self.following[self.next_turn].1;
            if !guarded(run, |run| is_busy |= run.turn(context)) {
                self.following.remove(self.next_turn);
                return true;
            }
        }
        is_busy
    }

    /// Takes out the runs for which nothing is left to do. Their figures stay.
    pub fn retire(&mut self, context: &RunContext) -> Vec<FollowedRun> {
        let done = self.following.extract_if(.., |(_, run)| run.wind_up(context));
        let retired = done.map(|(arrival, mut run)| {
            let (key, extent) = (run.stream.key.clone(), run.stream.extent());
            let view = run.show(&context.config);
            let (path, was_aborted) = (view.path.clone(), view.status == Status::Aborted);
            self.ended.push_back(Ended {
                arrival,
                key,
                extent,
                path,
                was_aborted,
                view: Some(view),
                verdict: None,
                since: Instant::now(),
            });
            *run
        });
        retired.collect()
    }

    pub fn show(&mut self, config: &Config, is_finishing: bool) -> Vec<Arc<board::Run>> {
        for ended in &mut self.ended {
            if is_finishing {
                ended.view = ended.view.take().or(ended.verdict.take());
            } else if let Some(view) =
                ended.view.take_if(|_| ended.since.elapsed() >= config.watch.linger)
            {
                ended.verdict = self.keeps_verdicts.then(|| without_timeline(view));
            }
        }
        self.ended.retain(|ended| {
            ended.view.is_some() || ended.verdict.is_some() || ended.since.elapsed() < REMEMBERED
        });
        self.ended.drain(..self.ended.len().saturating_sub(config.limits.traces.get()));
        self.ended.shrink_to(2 * self.ended.len());
        let mut runs: Vec<_> = self
            .ended
            .iter()
            .filter_map(|ended| Some((ended.arrival, ended.view.clone()?)))
            .collect();
        self.following.retain_mut(|(arrival, run)| {
            guarded(run, |run| runs.push((*arrival, run.show(config))))
        });
        runs.sort_by_key(|(arrival, _)| *arrival);
        runs.into_iter().map(|(_, run)| run).collect()
    }
}

fn without_timeline(mut view: Arc<board::Run>) -> Arc<board::Run> {
    Arc::make_mut(&mut view).snapshot.timeline = Default::default();
    view
}

/// A fault of ours that one trace brings out must not stop the others. Returns whether all went well.
fn guarded(run: &mut FollowedRun, work: impl FnOnce(&mut FollowedRun)) -> bool {
    let outcome = catch_unwind(AssertUnwindSafe(|| work(run)));
    outcome
        .inspect_err(|_| tracing::error!("{}: given up after an internal error", run.stream.place))
        .is_ok()
}
