//! How long the same work takes on each worker: one may be slow, or a GPU far faster.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Thresholds;
use super::gain::Cure;
use super::rule::{Finding, Judges, Rule};
use crate::base::{self, List, copy_fields, ensure};
use crate::model::Validator;
use crate::model::vocabulary::WorkerState;
use crate::model::{Model, NameId, Worker};
use crate::starpu::WorkerKind;
use crate::text::percent;

/// How many pairs of a piece of work and a worker are followed, at 88 bytes each.
pub(super) const MAX_CELLS: usize = 1 << 14;

/// Tasks of one name on data of one footprint take the same time.
pub(super) type Work = (NameId, u32);

/// The count and the times of some tasks. It is saved as a tuple, since there are many.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub(super) struct Tally {
    pub count: u64,
    pub total: u64,
    longest: u64,
}

impl From<[u64; 3]> for Tally {
    fn from([count, total, longest]: [u64; 3]) -> Tally {
        Tally { count, total, longest }
    }
}

impl From<Tally> for [u64; 3] {
    fn from(tally: Tally) -> [u64; 3] {
        [tally.count, tally.total, tally.longest]
    }
}

impl Tally {
    fn of(duration: u64) -> Tally {
        Tally { count: 1, total: duration, longest: duration }
    }

    pub fn with(self, other: Tally) -> Tally {
        Tally {
            count: self.count + other.count,
            total: self.total.saturating_add(other.total),
            longest: self.longest.max(other.longest),
        }
    }

    /// The count and the time without the longest task, which may be a warm-up or a preemption.
    pub fn trimmed(self) -> (f64, f64) {
        (self.count.saturating_sub(1) as f64, (self.total - self.longest) as f64)
    }
}

/// The times of one piece of work on one worker, in three successive periods.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(super) struct WorkerTimes {
    older: Tally,
    previous: Tally,
    current: Tally,
    /// The latest task's time. It rises only by steps, so that one delayed task does not count.
    pub latest: Option<u64>,
}

impl WorkerTimes {
    pub fn tally(&self, whole_run: bool) -> Tally {
        let recent = self.current.with(self.previous);
        if whole_run { recent.with(self.older) } else { recent }
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Speeds {
    /// Each list is indexed by worker.
    #[serde(serialize_with = "crate::model::saving::sorted_map")]
    cells: HashMap<Work, Vec<WorkerTimes>>,
    cell_count: usize,
    /// Shorter tasks are not looked at, which keeps a flood of them cheap.
    shortest: u64,
    /// How long a cell's tally stays current, and when the current and previous ones began.
    period: u64,
    current_since: u64,
    previous_since: u64,
    /// The footprint of each worker's latest task.
    footprints: Vec<u32>,
    speedup: f64,
    misplaced: f64,
    last_tick: u64,
}

impl Speeds {
    pub fn new(thresholds: &Thresholds) -> Speeds {
        Speeds {
            cells: HashMap::default(),
            cell_count: 0,
            shortest: thresholds.slow_worker_min_task.0,
            period: thresholds.window.0.saturating_add(thresholds.hold.0),
            current_since: 0,
            previous_since: 0,
            footprints: Vec::new(),
            speedup: thresholds.misplaced_speedup.0,
            misplaced: 0.0,
            last_tick: 0,
        }
    }

    pub fn set_thresholds(&mut self, thresholds: &Thresholds) {
        let fresh = Speeds::new(thresholds);
        self.period = fresh.period;
        self.speedup = fresh.speedup;
        if self.shortest > 0 {
            self.shortest = fresh.shortest;
        }
    }

    pub fn start_at(&mut self, time: u64) {
        self.current_since = time;
        self.previous_since = time;
        self.last_tick = time;
    }

    #[cold]
    pub fn add_worker(&mut self, worker: &Worker) {
        self.footprints.push(0);
        // A GPU's short tasks are the very ones that a CPU should not take.
        if worker.kind.is_gpu() {
            self.shortest = 0;
        }
    }

    #[inline(always)]
    pub fn note_footprint(&mut self, worker: usize, footprint: u32) {
        self.footprints[worker] = footprint;
    }

    #[inline(always)]
    pub fn task_ended(
        &mut self,
        model: &Model,
        worker: usize,
        name: NameId,
        footprint: u32,
        duration: u64,
    ) {
        if duration >= self.shortest {
            self.record(model, worker, (name, footprint), duration);
        }
    }

    #[inline(never)]
    fn record(&mut self, model: &Model, worker: usize, work: Work, duration: u64) {
        // These names stand for many, and a parallel task's time depends on its width.
        if [NameId::UNKNOWN, NameId::OTHER].contains(&work.0) || model.queue.has_parallel_tasks {
            return;
        }
        let cells = match self.cells.get_mut(&work) {
            Some(cells) => cells,
            None if self.cell_count >= MAX_CELLS => return,
            None => self.cells.entry(work).or_default(),
        };
        if cells.len() <= worker {
            self.cell_count += model.workers().len() - cells.len();
            cells.resize(model.workers().len(), WorkerTimes::default());
        }
        cells[worker].current = cells[worker].current.with(Tally::of(duration));
        let latest = &mut cells[worker].latest;
        *latest = Some(latest.map_or(duration, |time| duration.min(time.saturating_add(time / 8))));
    }

    pub fn tick(&mut self, model: &Model, time: u64) {
        self.misplaced = self.misplaced_until(model, time);
        self.last_tick = time;
        if time.saturating_sub(self.current_since) < self.period {
            return;
        }
        self.previous_since = std::mem::replace(&mut self.current_since, time);
        if self.cell_count >= MAX_CELLS {
            self.cells.retain(|_, cells| cells.iter().any(|cell| cell.current.count > 0));
            self.cell_count = self.cells.values().map(Vec::len).sum();
        }
        for cell in self.cells.values_mut().flatten() {
            let older = cell.older.with(cell.previous);
            *cell =
                WorkerTimes { older, previous: cell.current, current: Tally::default(), ..*cell };
        }
    }

    /// The time that GPUs have slept while CPUs ran tasks that suit them. It is sampled at each
    /// tick, which costs a task nothing.
    pub fn misplaced_until(&self, model: &Model, until: u64) -> f64 {
        let workers = model.workers();
        let sleeps =
            |worker: &&Worker| worker.kind.is_gpu() && worker.state == WorkerState::Sleeping;
        let asleep = workers.iter().filter(sleeps).count();
        let misplaced = (0..workers.len()).filter(|&worker| self.is_misplaced(model, worker));
        let wasted = misplaced.take(asleep).count();
        self.misplaced + wasted as f64 * until.saturating_sub(self.last_tick) as f64
    }

    fn is_misplaced(&self, model: &Model, index: usize) -> bool {
        let worker = &model.workers()[index];
        if worker.kind != WorkerKind::Cpu {
            return false;
        }
        let task = model.running_on(worker).first();
        let Some(cells) =
            task.and_then(|task| self.cells.get(&(task.name, self.footprints[index])))
        else {
            return false;
        };
        let mean = |on: fn(WorkerKind) -> bool| {
            let own = cells.iter().zip(model.workers()).filter(|(_, worker)| on(worker.kind));
            let sum = own.fold(Tally::default(), |sum, (cell, _)| sum.with(cell.tally(true)));
            (sum.count > 0).then(|| sum.total as f64 / sum.count as f64)
        };
        let means = mean(|kind| kind == WorkerKind::Cpu).zip(mean(WorkerKind::is_gpu));
        means.is_some_and(|(cpu, gpu)| cpu >= gpu * self.speedup)
    }

    /// Each piece of work, and its times by worker, in no fixed order.
    pub fn by_work(&self) -> impl Iterator<Item = (Work, &[WorkerTimes])> {
        self.cells.iter().map(|(&work, cells)| (work, cells.as_slice()))
    }

    pub fn follows(&self, work: Work) -> bool {
        self.cells.contains_key(&work)
    }

    /// When the recent tallies began.
    pub fn recent_since(&self) -> u64 {
        self.previous_since
    }

    pub fn memory_bytes(&self) -> usize {
        self.cell_count * size_of::<WorkerTimes>()
    }
}

pub(super) const MISPLACED_TASKS: Rule = Rule::new("misplaced_tasks", Judges::Span, |evidence| {
    let sums = evidence.sums;
    let thresholds = evidence.thresholds();
    // Sampling can find more than the GPUs' whole idle time in a short run.
    let share = sums.share(sums.misplaced.min(sums.observed - sums.busy));
    if share < thresholds.misplaced_tasks.0 {
        return None;
    }
    let message = format!(
        "GPUs slept for {} of their time while CPUs ran tasks that a GPU does at least {} times \
         faster.",
        percent(share),
        thresholds.misplaced_speedup.0,
    );
    let advice =
        "Use a scheduler with performance models (STARPU_SCHED=dmdas), and calibrate them.";
    Some(
        Finding::new(message, advice)
            .costing(share)
            .costing_up_to(1.0)
            .cured_by(Cure::ChangesGraph),
    )
})
.root_cause(&[]);

impl Speeds {
    pub fn to_base(&self) -> base::Speeds {
        let cells = self.by_work().map(|((name, footprint), cells)| {
            let times = cells.iter().map(|cell| base::WorkerTimes {
                older: cell.older.into(),
                previous: cell.previous.into(),
                current: cell.current.into(),
                latest: cell.latest,
            });
            ((name.0, footprint), times.collect())
        });
        copy_fields!(
            self,
            base::Speeds {
                cells: cells.collect(),
                current_since,
                previous_since,
                footprints: List::of(&self.footprints),
                misplaced,
                last_tick
            }
        )
    }

    pub fn from_base(
        saved: base::Speeds,
        model: &Model,
        thresholds: &Thresholds,
        valid: &Validator,
    ) -> base::Result<Speeds> {
        let cells = || saved.cells.0.iter().flat_map(|(_, cells)| cells.iter());
        let tallies =
            || cells().flat_map(|cell| [cell.older, cell.previous, cell.current].map(Tally::from));
        // Each piece of work that was followed may have got a cell for every later worker.
        ensure(cells().count() <= 64 * MAX_CELLS, "it has too many task times")?;
        ensure(
            tallies().all(|tally| tally.longest <= tally.total),
            "its task times do not add up",
        )?;
        ensure(saved.footprints.len() == valid.workers(), "its task times have other workers")?;
        valid.counts(tallies().map(|tally| tally.count))?;
        valid.sums([saved.misplaced])?;

        let mut speeds = copy_fields!(
            saved,
            Speeds {
                current_since,
                previous_since,
                misplaced,
                last_tick,
                ..Speeds::new(thresholds)
            }
        );
        for worker in model.workers() {
            speeds.add_worker(worker);
        }
        speeds.footprints = saved.footprints.0;
        speeds.cells = saved.cells.0.convert(MAX_CELLS, |((name, footprint), cells)| {
            let times = cells.convert(valid.workers(), |cell| {
                Ok(WorkerTimes {
                    older: cell.older.into(),
                    previous: cell.previous.into(),
                    current: cell.current.into(),
                    latest: cell.latest,
                })
            })?;
            Ok(((valid.name(name)?, footprint), times))
        })?;
        speeds.cell_count = speeds.cells.values().map(Vec::len).sum();
        Ok(speeds)
    }
}
