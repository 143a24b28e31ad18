//! Takes a snapshot of the model. This changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::executions::ExecutionGroup;
use super::phases::PhaseMark;
use super::snapshot::*;
use super::vocabulary::{IdleReason, WorkerState};
use super::{KindTotals, Model, Totals, Worker, seconds};
use crate::starpu::Classes;

impl Model {
    /// The figures as known until a time, which is `now` or later.
    pub fn snapshot(&self, until: u64) -> Snapshot {
        let totals = self.totals(until);
        let earlier = self.window_start(until);
        let window = seconds(totals.traced.saturating_sub(earlier.traced));
        let Model { queue, executed, .. } = self;
        let has_tasks = self.has_recorded(Classes::TASK);
        let has_ready = self.has_recorded(Classes::SCHEDULER);
        let has_transfers = self.has_recorded(Classes::TRANSFERS);
        let has_mpi = self.has_recorded(Classes::MPI);
        let mut worker_details: Vec<_> =
            self.workers().iter().map(|worker| self.worker_figures(worker, until)).collect();
        worker_details.sort_by_key(|worker| worker.id);
        let running: BTreeSet<u64> =
            worker_details.iter().flat_map(|worker| &worker.running).map(|task| task.job).collect();
        let mut task_details: Vec<_> =
            executed.groups.iter().map(|group| self.task_figures(group)).collect();
        task_details.sort_by(|a, b| (&a.name, a.kind).cmp(&(&b.name, b.kind)));
        let mut tasks = BTreeMap::new();
        for figures in &task_details {
            *tasks.entry(figures.name.clone()).or_default() += figures.count;
        }
        let transfers = self.transfer_figures(&earlier, window);
        let by_pair =
            transfers.iter().map(|link| (format!("{}>{}", link.src, link.dst), link.bytes));
        let latest = PhaseMark { time: until, tasks: executed.total };
        let (phases, phases_left_out) = self.recording.phases.figures(latest, has_tasks);
        Snapshot {
            phases,
            phases_left_out,
            rank: self.mpi.rank,
            ranks: self.mpi.ranks,
            mpi_key: self.mpi.key,
            phase: self.phase(),
            caveats: self.caveats(),
            events: self.events,
            elapsed_seconds: seconds(until),
            from_seconds: self.range.began_at().map(seconds),
            traced_seconds: seconds(totals.traced),
            last_record_seconds: seconds(self.last_record.unwrap_or(self.now)),
            last_task_seconds: executed.last_end.map(seconds),
            iteration: executed.iteration,
            ready: totals.ready,
            ready_peak: has_ready.then_some(queue.ready_peak),
            submitted: totals.submitted,
            submitted_peak: (has_ready && has_tasks).then_some(queue.submitted_peak),
            running: self.knows(Classes::TASK).then_some(running.len() as u64),
            tasks_submitted: has_tasks.then_some(queue.submitted_total),
            tasks_executed: has_tasks.then_some(executed.total),
            tasks: has_tasks.then_some(tasks),
            task_details,
            workers: totals.kinds.iter().map(|it| (it.kind, self.workers_of(it.kind))).collect(),
            worker_details,
            kinds: totals
                .kinds
                .iter()
                .map(|kind| self.kind_figures(kind, &earlier, window))
                .collect(),
            transfer_bytes: has_transfers.then(|| by_pair.collect()),
            transfers,
            memory_used_bytes: Some(self.memory_used()).filter(|used| !used.is_empty()).cloned(),
            mpi_sent_bytes: has_mpi.then(|| self.mpi.sent.by_peer()),
            mpi_received_bytes: (has_mpi && !self.mpi.lacks_received_sizes)
                .then(|| self.mpi.received.by_peer()),
            flushes: self.recording.flushes,
            flush_seconds: seconds(self.recording.flush_time),
            anomalies: self.anomalies.by_name(),
            unknown_codes: self.anomalies.unknown_codes(),
            ..Snapshot::default()
        }
    }

    fn worker_figures(&self, worker: &Worker, until: u64) -> WorkerFigures {
        let shown = |state| match state {
            WorkerState::Executing => self.has_recorded(Classes::TASK),
            WorkerState::Sleeping => self.has_recorded(Classes::WORKER),
            WorkerState::Overhead => self.has_recorded(Classes::WORKER.with(Classes::TASK)),
            WorkerState::Fetching | WorkerState::Scheduling => {
                self.has_recorded(Classes::WORKER.with(Classes::WORKER_VERBOSE).with(Classes::TASK))
            }
            WorkerState::Inactive | WorkerState::Unknown => true,
        };
        let spent = WorkerState::ALL.into_iter().zip(worker.time_by_state(until));
        let running = self.running_on(worker).iter().map(|execution| RunningTask {
            name: self.name(execution.name).clone(),
            job: execution.job,
            since_seconds: seconds(execution.start),
        });
        WorkerFigures {
            id: worker.id,
            name: worker.name.clone(),
            kind: worker.kind,
            memory_node: worker.node,
            state: worker.state,
            running: running.collect(),
            tasks_executed: worker.executed,
            state_seconds: spent
                .filter(|&(state, time)| time > 0 || shown(state))
                .map(|(state, time)| (state, seconds(time)))
                .collect(),
        }
    }

    fn task_figures(&self, group: &ExecutionGroup) -> TaskFigures {
        let durations = &group.durations;
        let if_timed = |time| (durations.count > 0).then(|| seconds(time));
        TaskFigures {
            name: self.name(group.name).clone(),
            kind: group.kind,
            count: group.count,
            timed: durations.count,
            seconds: seconds(durations.total),
            flops: flops(group.kiloflops),
            min_seconds: if_timed(durations.min),
            p50_seconds: durations.percentile(0.5).map(seconds),
            p90_seconds: durations.percentile(0.9).map(seconds),
            p99_seconds: durations.percentile(0.99).map(seconds),
            max_seconds: if_timed(durations.max),
            buckets: durations.cumulative(),
        }
    }

    fn kind_figures(&self, totals: &KindTotals, earlier: &Totals, window: f64) -> KindFigures {
        let recent = totals.since(earlier);
        let has_tasks = self.has_recorded(Classes::TASK);
        let rate = |amount: f64| (window > 0.0 && has_tasks).then(|| amount / window);
        let explains =
            self.has_recorded(Classes::TASK.with(Classes::WORKER).with(Classes::SCHEDULER));
        let shown = |reason| match reason {
            IdleReason::Unknown | IdleReason::StarpuPause => false,
            IdleReason::DataLocks | IdleReason::Tracing => false,
            IdleReason::MpiWait => explains && self.mpi.rank.is_some(),
            IdleReason::Transfers => explains && self.has_recorded(Classes::WORKER_VERBOSE),
            IdleReason::Submission | IdleReason::Synchronisation => {
                explains && self.has_recorded(Classes::TASK_VERBOSE)
            }
            _ => explains,
        };
        let idle = IdleReason::ALL
            .into_iter()
            .zip(totals.idle)
            .filter(|&(reason, time)| time > 0 || shown(reason));
        KindFigures {
            kind: totals.kind,
            workers: self.workers_of(totals.kind),
            devices: totals.kind.is_gpu().then_some(totals.workers),
            busy_share: totals.busy_share(),
            busy_seconds: has_tasks.then(|| seconds(totals.busy)),
            idle_seconds: idle.map(|(reason, time)| (reason, seconds(time))).collect(),
            flops: flops(totals.kiloflops),
            recent_busy_share: recent.busy_share(),
            recent_flops_per_second: flops(totals.kiloflops)
                .and(rate(recent.kiloflops as f64 * 1e3)),
            recent_tasks_per_second: rate(recent.tasks as f64),
        }
    }

    fn transfer_figures(&self, earlier: &Totals, window: f64) -> Vec<TransferFigures> {
        let figures = |(&(src, dst), &(count, bytes)): (&(u32, u32), &(u64, u64))| {
            let recent = bytes.saturating_sub(earlier.link((src, dst)));
            let bytes_per_second = if window > 0.0 { recent as f64 / window } else { 0.0 };
            TransferFigures { src, dst, count, bytes, bytes_per_second }
        };
        self.data.links.iter().map(figures).collect()
    }
}

/// A program that does not tell StarPU its tasks' flops leaves them at 0, which is not a figure.
fn flops(kiloflops: u64) -> Option<f64> {
    (kiloflops > 0).then_some(kiloflops as f64 * 1e3)
}

impl Snapshot {
    /// Keeps times from falling below those of the previous snapshot of the same run. That one
    /// extended the open states up to its own time, and a record may since have ended one earlier.
    pub fn keep_counters_from_falling(&mut self, previous: &Snapshot) {
        fn raise<K: Ord>(now: &mut BTreeMap<K, f64>, before: &BTreeMap<K, f64>) {
            for (key, value) in now {
                *value = value.max(before.get(key).copied().unwrap_or(0.0));
            }
        }
        self.traced_seconds = self.traced_seconds.max(previous.traced_seconds);
        self.elapsed_seconds = self.elapsed_seconds.max(previous.elapsed_seconds);
        for worker in &mut self.worker_details {
            if let Ok(found) =
                previous.worker_details.binary_search_by_key(&worker.id, |before| before.id)
            {
                raise(&mut worker.state_seconds, &previous.worker_details[found].state_seconds);
            }
        }
        for kind in &mut self.kinds {
            if let Some(before) = previous.kinds.iter().find(|before| before.kind == kind.kind) {
                raise(&mut kind.idle_seconds, &before.idle_seconds);
                kind.busy_seconds =
                    kind.busy_seconds.map(|busy| busy.max(before.busy_seconds.unwrap_or(0.0)));
            }
        }
    }
}
