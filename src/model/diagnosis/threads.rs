//! What the kernel tells of the job's threads: whether they work, and whether they get a core.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Scope;
use super::gain::Cure;
use super::rule::{Evidence, Finding, Judges, Rule};
use crate::base::{self, List, copy_fields, member, word};
use crate::model::Validator;
use crate::model::{Model, ThreadRole, Worker};
use crate::os::process::{Doing, ThreadSample, ThreadsSample};
use crate::text::percent;

/// A sample comes every second, so one that is older than this no longer tells what a thread does.
const FRESH_FOR: u64 = 15_000_000_000;
/// Over a shorter run, waits for a core are those of its start.
const SHORTEST_RUN: u64 = 2_000_000_000;
const READINGS_PER_WINDOW: u64 = 3;

/// What the application's own threads do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Application {
    /// All of them sleep on a lock or a condition, and have for some time.
    Blocked,
    /// One has lately computed, read or written.
    Working,
    /// One waits for something outside StarPU, or is stopped.
    Elsewhere,
    Unknown,
}

/// For each worker, for how long it had waited for a core and had not executed.
#[derive(Clone, Default, Deserialize, Serialize)]
struct CoreWaits {
    time: u64,
    workers: Vec<Option<(u64, u64)>>,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct ThreadFacts {
    latest: Option<ThreadsSample>,
    waits: CoreWaits,
    /// Earlier readings, as far back as one window.
    earlier_waits: VecDeque<CoreWaits>,
}

impl ThreadFacts {
    pub fn observe(&mut self, model: &Model, sample: &ThreadsSample, window: u64) {
        let Some(origin) = model.origin() else { return };
        if self.latest.as_ref().is_some_and(|latest| latest.taken_at == sample.taken_at) {
            return;
        }
        let mut sample = sample.clone();
        sample.threads.sort_by_key(|thread| thread.tid);
        let time = sample.taken_at.saturating_sub(origin).max(model.now());
        self.latest = Some(sample);
        let reading = |worker: &Worker| {
            // A driver's thread works while its device does something else.
            if model.threads()[worker.thread].role == ThreadRole::Driver {
                return None;
            }
            let busy = worker.time_executing(time);
            Some((self.thread_of(model, worker)?.waited_for_core, time.saturating_sub(busy)))
        };
        self.waits = CoreWaits { time, workers: model.workers().iter().map(reading).collect() };
        let earlier = &mut self.earlier_waits;
        if earlier
            .back()
            .is_none_or(|last| time.saturating_sub(last.time) >= window / READINGS_PER_WINDOW)
        {
            earlier.push_back(self.waits.clone());
        }
        while earlier.get(1).is_some_and(|next| time.saturating_sub(next.time) >= window) {
            earlier.pop_front();
        }
    }

    fn thread_of(&self, model: &Model, worker: &Worker) -> Option<&ThreadSample> {
        let threads = &self.latest.as_ref()?.threads;
        let id = model.threads()[worker.thread].id;
        threads
            .binary_search_by_key(&id, |thread| thread.tid.into())
            .ok()
            .map(|found| &threads[found])
    }

    /// The latest sample, if it tells of this time.
    fn fresh(&self, model: &Model, until: u64) -> Option<&ThreadsSample> {
        let now = model.origin()?.saturating_add(until);
        self.latest.as_ref().filter(|sample| sample.taken_at.abs_diff(now) <= FRESH_FOR)
    }

    /// Whether a worker's thread has computed, read or written `within` this time.
    pub fn is_working(&self, model: &Model, worker: &Worker, until: u64, within: u64) -> bool {
        let found = self.fresh(model, until).zip(self.thread_of(model, worker));
        found.is_some_and(|(sample, thread)| was_active(sample, thread, within))
    }

    /// While tracing is off: since when the main thread has been blocked and no worker has worked,
    /// and how many workers are blocked and not just idle. Threads that the trace does not know may
    /// wake now and then for ever, so they count only while they compute.
    pub fn all_waiting_since(&self, model: &Model, until: u64) -> Option<(u64, usize)> {
        let sample = self.fresh(model, until).filter(|sample| sample.left_out == 0)?;
        let may_work = |doing| matches!(doing, Doing::Computing | Doing::Io | Doing::Stopped);
        let main = sample.threads.iter().find(|thread| thread.is_main)?;
        if main.doing != Doing::Futex || sample.threads.iter().any(|thread| may_work(thread.doing))
        {
            return None;
        }
        let workers = model.workers().iter().map(|worker| self.thread_of(model, worker));
        let workers: Vec<_> = workers.collect::<Option<_>>()?;
        let active_at = workers.iter().chain([&main]).filter_map(|thread| thread.active_at).max();
        let since = active_at.unwrap_or(0).saturating_sub(model.origin()?);
        let blocked = workers.iter().filter(|thread| thread.doing != Doing::Spinning).count();
        Some((since.max(model.paused_since()?), blocked))
    }

    /// Whether tracing is off, and a worker's thread has worked `within` this time.
    pub fn works_untraced(&self, model: &Model, until: u64, within: u64) -> bool {
        model.paused_since().is_some()
            && model.workers().iter().any(|worker| self.is_working(model, worker, until, within))
    }

    /// Idle workers and the MPI thread spin, so they say nothing. Libraries have threads that poll
    /// for ever, so of the threads that the trace does not know only those that work count.
    pub fn application(&self, model: &Model, until: u64, within: u64) -> Application {
        let Some(sample) = self.fresh(model, until) else { return Application::Unknown };
        let mut doings = Vec::new();
        for thread in &sample.threads {
            let id = u64::from(thread.tid);
            if model.worker_of_thread(id).is_some() || model.mpi.thread == Some(id) {
                continue;
            }
            if was_active(sample, thread, within) {
                return Application::Working;
            }
            if thread.is_main || model.threads().iter().any(|known| known.id == id) {
                doings.push(thread.doing);
            }
        }
        if doings.is_empty() || doings.contains(&Doing::Unknown) {
            Application::Unknown
        } else if doings.iter().all(|&doing| doing == Doing::Futex) {
            Application::Blocked
        } else {
            Application::Elsewhere
        }
    }
}

fn was_active(sample: &ThreadsSample, thread: &ThreadSample, within: u64) -> bool {
    thread.active_at.is_some_and(|time| sample.taken_at.saturating_sub(time) < within)
}

pub(super) const OVERSUBSCRIBED: Rule =
    Rule::new("oversubscribed", Judges::OwnHistory, oversubscribed).root_cause(&[]);

fn oversubscribed(evidence: &Evidence) -> Option<Finding> {
    let facts = &evidence.diagnoser.threads;
    let (start, span) = if evidence.scope == Scope::WholeRun {
        // The kernel's sums are those of the whole run, and say nothing of a part of it.
        if evidence.diagnoser.range_start > 0 {
            return None;
        }
        let began = evidence.diagnoser.graph.began()?;
        let end = evidence.model.executed.last_end?.min(facts.waits.time);
        (&CoreWaits::default(), end.checked_sub(began).filter(|&span| span >= SHORTEST_RUN)?)
    } else {
        facts.fresh(evidence.model, evidence.until)?;
        let start = facts.earlier_waits.front()?;
        let span = facts.waits.time.saturating_sub(start.time);
        (start, Some(span).filter(|&span| span > evidence.thresholds().shortest_window())?)
    };
    let mut workers = 0.0;
    let mut lost = 0.0;
    for (index, now) in facts.waits.workers.iter().enumerate() {
        let Some((waited, idle)) = *now else { continue };
        let (waited_then, idle_then) =
            start.workers.get(index).copied().flatten().unwrap_or_default();
        // An idle worker spins and waits for a core too. Only the rest has surely delayed a task.
        lost += waited.saturating_sub(waited_then).saturating_sub(idle.saturating_sub(idle_then))
            as f64;
        workers += 1.0;
    }
    let share = (lost / (span as f64 * workers).max(1.0)).min(1.0);
    if share < evidence.thresholds().oversubscribed.0 {
        return None;
    }
    let cores = facts.latest.as_ref()?.allowed_cpus;
    let crowding = match cores {
        0 => String::new(),
        _ if f64::from(cores) >= workers => ": other threads or processes use their cores".into(),
        1 => format!(": {workers} workers share one core"),
        _ => format!(": {workers} workers share {cores} cores"),
    };
    let message = format!(
        "Workers lost {} of their time within tasks, waiting for a core{crowding}.",
        percent(share)
    );
    let advice = "Give each worker a core of its own: check STARPU_NCPU against the job's cores \
                  (--cpus-per-task, --bind-to), that ranks do not share cores, and that BLAS is not \
                  threaded (OMP_NUM_THREADS=1).";
    Some(Finding::new(message, advice).costing(share).cured_by(Cure::ShortensTasks(share)))
}

impl ThreadFacts {
    pub fn to_base(&self) -> base::ThreadFacts {
        let latest = self.latest.as_ref().map(|sample| {
            let threads = sample.threads.iter().map(|thread| {
                copy_fields!(
                    thread,
                    base::ThreadSample {
                        tid,
                        is_main,
                        active_at,
                        waited_for_core,
                        doing: word(thread.doing)
                    }
                )
            });
            copy_fields!(
                sample,
                base::ThreadsSample {
                    taken_at,
                    allowed_cpus,
                    threads: threads.collect(),
                    left_out
                }
            )
        });
        let waits = |waits: &CoreWaits| base::CoreWaits {
            time: waits.time,
            workers: List::of(&waits.workers),
        };
        base::ThreadFacts {
            latest,
            waits: waits(&self.waits),
            earlier_waits: self.earlier_waits.iter().map(waits).collect(),
        }
    }

    pub fn from_base(saved: base::ThreadFacts, valid: &Validator) -> base::Result<ThreadFacts> {
        let latest = saved.latest.map(|sample| {
            let threads = sample.threads.convert(u16::MAX.into(), |thread| {
                Ok(copy_fields!(
                    thread,
                    ThreadSample {
                        tid,
                        is_main,
                        active_at,
                        waited_for_core,
                        doing: member(&thread.doing)?
                    }
                ))
            })?;
            Ok(copy_fields!(
                sample,
                ThreadsSample { taken_at, allowed_cpus, threads: threads, left_out }
            ))
        });
        let waits = |saved: base::CoreWaits| {
            Ok(CoreWaits { time: saved.time, workers: saved.workers.at_most(valid.workers())? })
        };
        Ok(ThreadFacts {
            latest: latest.transpose()?,
            waits: waits(saved.waits)?,
            earlier_waits: saved.earlier_waits.convert(8 * READINGS_PER_WINDOW as usize, waits)?,
        })
    }
}
