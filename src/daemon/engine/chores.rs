//! The work on the output folder that belongs to no followed run. Each chore is a task of the pool,
//! and is not begun again until it has come back.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::{Engine, Subject, TaskOutcome};
use crate::api::board::{Run, WantedJobs};
use crate::daemon::Role;
use crate::daemon::admission::Reason;
use crate::daemon::conversion::Conversions;
use crate::daemon::life::Mode;
use crate::daemon::past_runs::PastRuns;
use crate::daemon::retention::remove_old_runs;
use crate::daemon::run::FollowedRun;
use crate::daemon::step::TICK;
use crate::os::executor::Executor;

const DISK_INTERVAL: Duration = Duration::from_secs(5);
/// An ended run lingers meanwhile, so its result need not be listed at once.
const LISTING_INTERVAL: Duration = Duration::from_secs(5);
const SHORTEST_TOTAL_INTERVAL: Duration = Duration::from_secs(10);
/// Adding up a large output folder takes at most one part in this many of the time.
const PARTS_FOR_TOTAL: u32 = 200;
const MARK_INTERVAL: Duration = Duration::from_secs(60);
const LONGEST_RETENTION_INTERVAL: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Chore {
    MeasureDisk,
    MeasureTotal,
    RemoveOldRuns,
    MoveMark,
    Convert,
    ListPastRuns,
}

const CHORES: usize = 6;

pub(super) enum ChoreDone {
    Plain,
    Measured(Option<(u64, u64)>),
    /// The total has been measured, in this time.
    AddedUp(Duration),
    Converted(Box<Conversions>),
    Listed(Box<PastRuns>, Vec<Arc<Run>>),
    Failed,
}

pub(super) struct Chores {
    /// When each chore is due, or `None` while it is away.
    due: [Option<Instant>; CHORES],
    /// When each is due once it is back.
    next_due: [Instant; CHORES],
    /// `None` while it is away.
    conversions: Option<Box<Conversions>>,
    to_convert: Vec<Box<FollowedRun>>,
    /// Free and total bytes of the output disk.
    pub disk: Option<(u64, u64)>,
    listing: Box<PastRuns>,
    /// The ids of the runs that have ended since the last listing.
    ended_ids: HashSet<String>,
    pub past_runs: Vec<Arc<Run>>,
    pub unreadable: Vec<String>,
    pub wanted: WantedJobs,
}

impl Chores {
    pub fn new(now: Instant) -> Chores {
        let mut due = [Some(now); CHORES];
        due[Chore::MoveMark as usize] = Some(now + MARK_INTERVAL);
        Chores {
            due,
            next_due: [now; CHORES],
            conversions: Some(Box::default()),
            to_convert: Vec::new(),
            disk: None,
            listing: Box::default(),
            ended_ids: HashSet::new(),
            past_runs: Vec::new(),
            unreadable: Vec::new(),
            wanted: WantedJobs::default(),
        }
    }

    pub fn offer_for_conversion(&mut self, run: Box<FollowedRun>, now: Instant) {
        self.to_convert.push(run);
        self.due[Chore::Convert as usize].iter_mut().for_each(|due| *due = now);
    }

    pub fn note_ended(&mut self, id: &str) {
        self.ended_ids.insert(id.into());
    }

    pub fn is_converting(&self) -> bool {
        !self.to_convert.is_empty() || self.conversions.as_ref().is_none_or(|it| !it.is_idle())
    }

    /// Dropping them ends a conversion that is under way, and clears up after it.
    pub fn take_conversions(&mut self) -> impl Send + use<> {
        (self.conversions.replace(Box::default()), std::mem::take(&mut self.to_convert))
    }

    fn begin(&mut self, chore: Chore, now: Instant, interval: Duration) -> bool {
        let is_due = self.due[chore as usize].take_if(|due| *due <= now).is_some();
        if is_due {
            self.next_due[chore as usize] = now + interval;
        }
        is_due
    }
}

impl Engine {
    /// Returns when the next is due.
    pub(super) fn start_chores(&mut self, now: Instant) -> Instant {
        let context = self.context.clone();
        if self.chores.begin(Chore::MeasureDisk, now, DISK_INTERVAL) {
            context.outputs.writer.free_spare_buffers();
            return_free_memory();
            let dir = context.outputs.dir.clone();
            self.submit(Chore::MeasureDisk, move || {
                ChoreDone::Measured(crate::os::disk::space(&dir))
            });
        }
        if self.role == Role::Service
            && self.chores.begin(Chore::MeasureTotal, now, SHORTEST_TOTAL_INTERVAL)
        {
            let total = context.outputs.total.clone();
            self.submit(Chore::MeasureTotal, move || {
                let began = Instant::now();
                total.measure();
                ChoreDone::AddedUp(began.elapsed())
            });
        }
        let retention = context.config.output.retention;
        let interval = retention.map_or(Duration::MAX, |retention| retention / 10);
        let interval = interval.clamp(DISK_INTERVAL, LONGEST_RETENTION_INTERVAL);
        if self.chores.begin(Chore::RemoveOldRuns, now, interval) {
            let dir = context.outputs.dir.clone();
            self.submit(Chore::RemoveOldRuns, move || {
                retention.into_iter().for_each(|retention| remove_old_runs(&dir, retention));
                ChoreDone::Plain
            });
        }
        if self.mode == Mode::Following && self.chores.begin(Chore::MoveMark, now, MARK_INTERVAL) {
            let service = self.service.as_ref().filter(|_| self.has_missed_nothing());
            let mark = service.and_then(|service| service.running_mark(now));
            self.submit(Chore::MoveMark, move || {
                mark.into_iter().for_each(|mark| mark.write());
                ChoreDone::Plain
            });
        }
        if self.chores.begin(Chore::ListPastRuns, now, LISTING_INTERVAL) {
            self.list_past_runs();
        }
        let converts =
            self.chores.is_converting() && matches!(self.mode, Mode::Following | Mode::Finishing);
        if converts && self.chores.begin(Chore::Convert, now, TICK) {
            self.advance_conversions();
        }
        let convert_due = self.chores.due[Chore::Convert as usize].filter(|_| converts);
        // The other chores are rare, and may wait for the disk's.
        let disk_due = self.chores.due[Chore::MeasureDisk as usize];
        convert_due.into_iter().chain(disk_due).fold(now + DISK_INTERVAL, Instant::min)
    }

    /// Whether every trace so far has been dealt with, so that the next daemon need not look back.
    pub(super) fn has_missed_nothing(&self) -> bool {
        let mut waiting = [Reason::TooManyTraces, Reason::TooManyTracesOfUser].into_iter();
        self.pool.stalled().is_empty()
            && waiting.all(|reason| self.refusals.files(reason).next().is_none())
    }

    fn list_past_runs(&mut self) {
        let is_listing = self.role == Role::Service && self.mode == Mode::Following;
        let most = self.context.config.watch.past_runs;
        let ended = std::mem::take(&mut self.chores.ended_ids);
        if !is_listing || most == 0 {
            return self.take_in_chore(Chore::ListPastRuns, ChoreDone::Plain);
        }
        let mut listing = std::mem::take(&mut self.chores.listing);
        let followed = self.runs.views().map(|(_, view)| view.id.clone()).collect();
        let dir = self.context.outputs.dir.clone();
        let wanted = self.chores.wanted.ids();
        self.submit(Chore::ListPastRuns, move || {
            let runs = listing.refresh(&dir, most, &followed, &ended, wanted);
            ChoreDone::Listed(listing, runs)
        });
    }

    fn advance_conversions(&mut self) {
        let mut conversions = self.chores.conversions.take().unwrap_or_default();
        let ended = std::mem::take(&mut self.chores.to_convert);
        let following: Vec<_> = self.runs.views().map(|(_, view)| view).collect();
        // A run that has no figures yet may be a missing rank.
        let knows_all_runs = self.runs.has_all_views();
        let context = self.context.clone();
        let finishing = self.mode == Mode::Finishing;
        self.submit(Chore::Convert, move || {
            let advanced = on_lasting_thread(move || {
                ended.into_iter().for_each(|run| conversions.offer(*run, &context));
                if knows_all_runs {
                    conversions.advance(&following, &context, finishing);
                }
                conversions
            });
            advanced.map_or(ChoreDone::Failed, ChoreDone::Converted)
        });
    }

    pub(super) fn submit(&self, chore: Chore, work: impl FnOnce() -> ChoreDone + Send + 'static) {
        self.pool.submit(Subject::Chore(chore), None, |_| TaskOutcome::Chore(work()));
    }

    pub(super) fn take_in_chore(&mut self, chore: Chore, done: ChoreDone) {
        self.chores.due[chore as usize] = Some(self.chores.next_due[chore as usize]);
        match done {
            ChoreDone::Measured(disk) => {
                self.publisher.is_outdated |= self.chores.disk.is_none() && disk.is_some();
                self.chores.disk = disk;
            }
            ChoreDone::AddedUp(time) => {
                let wait = (time * PARTS_FOR_TOTAL).min(LONGEST_RETENTION_INTERVAL);
                self.chores.due[chore as usize] = Some(self.chores.next_due[chore as usize] + wait);
            }
            ChoreDone::Converted(conversions) => self.chores.conversions = Some(conversions),
            ChoreDone::Listed(listing, runs) => {
                self.publisher.is_outdated |= runs.len() != self.chores.past_runs.len();
                self.chores.unreadable = listing.unreadable();
                self.chores.listing = listing;
                self.chores.past_runs = runs;
            }
            ChoreDone::Failed if chore == Chore::Convert => {
                self.chores.conversions = Some(Box::default());
            }
            ChoreDone::Plain | ChoreDone::Failed => {}
        }
    }
}

/// The kernel kills a converter when the thread that started it ends, and the pool's threads come
/// and go. So this work is done on one that stays. `None` means that it failed.
fn on_lasting_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    // With one key, an executor never has a second thread, and keeps its first.
    static EXECUTOR: LazyLock<Arc<Executor>> = LazyLock::new(|| Executor::new("convert"));
    EXECUTOR.start((), work).wait(Duration::MAX)
}

/// glibc keeps what a thousand jobs or a crowd of viewers have freed, unless it is asked.
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only gives unused pages back to the system.
    unsafe {
        libc::malloc_trim(0);
    }
}
