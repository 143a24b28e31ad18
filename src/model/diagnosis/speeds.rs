//! How long the same work takes on each worker: one may be slow, or a GPU far faster.

use foldhash::HashMap;

use super::sums::Sums;
use super::{Diagnosis, Thresholds, quoted};
use crate::model::vocabulary::WorkerState;
use crate::model::{Model, NameId, Worker, seconds};
use crate::starpu::WorkerKind;
use crate::text::{duration, percent};

/// How many pairs of a piece of work and a worker are followed, at 72 bytes each.
const MAX_CELLS: usize = 1 << 14;

/// Tasks of one name on data of one footprint take the same time.
type Work = (NameId, u32);

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    total: u64,
    longest: u64,
}

impl Tally {
    fn of(duration: u64) -> Tally {
        Tally { count: 1, total: duration, longest: duration }
    }

    fn with(self, other: Tally) -> Tally {
        Tally {
            count: self.count + other.count,
            total: self.total.saturating_add(other.total),
            longest: self.longest.max(other.longest),
        }
    }

    /// The count and the time without the longest task, which may be a warm-up or a preemption.
    fn trimmed(self) -> (f64, f64) {
        (self.count.saturating_sub(1) as f64, (self.total - self.longest) as f64)
    }
}

/// One piece of work on one worker.
#[derive(Clone, Copy, Default)]
struct Cell {
    older: Tally,
    previous: Tally,
    current: Tally,
}

impl Cell {
    fn tally(&self, whole_run: bool) -> Tally {
        let recent = self.current.with(self.previous);
        if whole_run { recent.with(self.older) } else { recent }
    }
}

pub(super) struct Speeds {
    /// Indexed by worker.
    cells: HashMap<Work, Vec<Cell>>,
    cell_count: usize,
    /// Shorter tasks are not looked at, which keeps a flood of them cheap.
    shortest: u64,
    /// How long a cell's tally stays current, and when the current and previous ones began.
    period: u64,
    current_since: u64,
    previous_since: u64,
    /// Of each worker's latest task.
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
            cells.resize(model.workers().len(), Cell::default());
        }
        cells[worker].current = cells[worker].current.with(Tally::of(duration));
    }

    pub fn tick(&mut self, model: &Model, time: u64) {
        (self.misplaced, self.last_tick) = (self.misplaced_until(model, time), time);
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
            *cell = Cell { older, previous: cell.current, current: Tally::default() };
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
        let task = model.running_on(worker).first().filter(|_| worker.kind == WorkerKind::Cpu);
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

    /// Sets each worker's times against what the others of its kind take for the same work.
    fn compare(&self, model: &Model, whole_run: bool, thresholds: &Thresholds) -> Vec<Comparison> {
        let workers = model.workers();
        let mut comparisons = vec![Comparison::default(); workers.len()];
        for (&(name, _), cells) in &self.cells {
            let mut kinds = [(0.0, 0.0); WorkerKind::ALL.len()];
            for (cell, worker) in cells.iter().zip(workers) {
                let (count, time) = cell.tally(whole_run).trimmed();
                let kind = &mut kinds[worker.kind as usize];
                *kind = (kind.0 + count, kind.1 + time);
            }
            for ((cell, worker), comparison) in cells.iter().zip(workers).zip(&mut comparisons) {
                let tally = cell.tally(whole_run);
                let ((count, time), kind) = (tally.trimmed(), kinds[worker.kind as usize]);
                let peers = kind.0 - count;
                if count == 0.0 || peers < thresholds.slow_worker_samples.get() as f64 {
                    continue;
                }
                let (own, usual) = (time / count, (kind.1 - time) / peers);
                if own >= thresholds.slow_worker_min_task.0 as f64 && usual > 0.0 {
                    comparison.add(tally.count, Example { name, own, usual });
                }
            }
        }
        comparisons
    }

    pub fn slow_worker(
        &self,
        model: &Model,
        until: u64,
        whole_run: bool,
        thresholds: &Thresholds,
    ) -> Option<Diagnosis> {
        let mut slow: Vec<_> =
            model.workers().iter().zip(self.compare(model, whole_run, thresholds)).collect();
        slow.retain(|(_, times)| {
            times.samples >= thresholds.slow_worker_samples.get()
                && times.ratio() >= thresholds.slow_worker.0
        });
        let (worker, times) = slow.iter().max_by(|a, b| a.1.ratio().total_cmp(&b.1.ratio()))?;
        let others = match slow.len() - 1 {
            0 => String::new(),
            1 => "; 1 more worker is slow".into(),
            more => format!("; {more} more workers are slow"),
        };
        let Example { name, own, usual } = times.worst.1;
        let message = format!(
            "{} takes {:.1} times as long as its peers: {} against {} for {}{others}.",
            worker.name,
            times.ratio(),
            duration(seconds(own as u64)),
            duration(seconds(usual as u64)),
            quoted(model, name),
        );
        let span = until.saturating_sub(if whole_run { 0 } else { self.previous_since }).max(1);
        let peers = model.workers().iter().filter(|peer| peer.kind == worker.kind).count();
        let of_its_kind = slow.iter().filter(|(other, _)| other.kind == worker.kind);
        let excess: u64 = of_its_kind.fold(0, |sum, (_, times)| {
            sum.saturating_add(times.taken.saturating_sub(times.expected))
        });
        Some(Diagnosis {
            name: "slow_worker",
            critical: false,
            share: Some((excess as f64 / span as f64 / peers as f64).min(1.0)),
            message,
            advice: "See whether its core or device is shared (with the main thread, the MPI thread \
                     or another process), throttled, or of a slower model.",
        })
    }
}

/// A worker's tasks, and what they would have taken on its peers. The sums are integers, so that
/// the order of a hash table cannot change them.
#[derive(Clone, Copy, Default)]
struct Comparison {
    samples: u64,
    taken: u64,
    expected: u64,
    /// The work on which it lost the most time, and that time.
    worst: (u64, Example),
}

/// Mean times of one piece of work.
#[derive(Clone, Copy, Default)]
struct Example {
    name: NameId,
    own: f64,
    usual: f64,
}

impl Comparison {
    fn add(&mut self, samples: u64, example: Example) {
        let [taken, expected] =
            [example.own, example.usual].map(|mean| (mean * samples as f64) as u64);
        self.samples += samples;
        self.taken = self.taken.saturating_add(taken);
        self.expected = self.expected.saturating_add(expected);
        let lost = taken.saturating_sub(expected);
        if (lost, example.name) > (self.worst.0, self.worst.1.name) {
            self.worst = (lost, example);
        }
    }

    fn ratio(&self) -> f64 {
        self.taken as f64 / self.expected.max(1) as f64
    }
}

pub(super) fn misplaced_tasks(sums: &Sums, thresholds: &Thresholds) -> Option<Diagnosis> {
    // Sampling can find more than the GPUs' whole idle time in a short run.
    let share = sums.share(sums.misplaced.min(sums.observed - sums.busy));
    (share >= thresholds.misplaced_tasks.0).then(|| Diagnosis {
        name: "misplaced_tasks",
        critical: false,
        share: Some(share),
        message: format!(
            "GPUs slept for {} of their time while CPUs ran tasks that a GPU does at least {} times \
             faster.",
            percent(share),
            thresholds.misplaced_speedup.0,
        ),
        advice: "Use a scheduler with performance models (STARPU_SCHED=dmdas) and calibrate them, or \
                 keep those codelets off the CPUs.",
    })
}
