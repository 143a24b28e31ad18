//! Graphs that are made up, and are larger or odder than the recorded ones.

use super::Patient;
use crate::model::vocabulary::{Phase, WorkerState};
use crate::model::{Sink, seconds};

/// Writes the records of StarPU 1.4 after the start of a real trace. One worker runs every task.
struct MadeUp {
    patient: Patient,
    time: u64,
}

impl MadeUp {
    fn new() -> MadeUp {
        let mut patient = Patient::sick("healthy", "");
        patient.feed_until(|model| model.phase() == Phase::Running && model.workers().len() == 4);
        MadeUp { time: patient.clock_after(0), patient }
    }

    fn record(&mut self, code: u64, parameters: &[u64]) {
        let head = [self.time, 0, code << 8 | (parameters.len() as u64 + 1)];
        let bytes: Vec<_> =
            head.iter().chain(parameters).flat_map(|word| word.to_le_bytes()).collect();
        self.patient.pipeline.feed(&bytes);
    }

    fn submit(&mut self, job: u64, before: &[u64]) {
        self.record(0x5106, &[0, 1]);
        self.record(0x511a, &[job, u64::MAX, u64::MAX, job, 0, 0, 1]);
        before.iter().for_each(|&before| self.record(0x5113, &[before, job, 0, 1, 0]));
    }

    fn run(&mut self, job: u64, time: u64) {
        self.record(0x5104, &[job, 0, 1]);
        self.record(0x5105, &[job, 0, 1]);
        self.record(0x5102, &[job, 0, 0, 0]);
        self.time += time;
        self.record(0x5103, &[job, 0, 0, 0, 1, 0]);
        self.record(0x5125, &[job, 1]);
    }

    fn memory_bytes(&self) -> usize {
        self.patient.pipeline.diagnoser().memory_bytes()
    }
}

#[test]
fn the_critical_path_of_random_graphs_is_that_of_a_plain_search() {
    for (seed, ahead) in [1, 50, 6000, 12_000].into_iter().enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut job = MadeUp::new();
        let times: Vec<u64> = (0..12_000).map(|_| random.u64(1..1000)).collect();
        let mut lengths = Vec::new();
        for task in 0..times.len() + ahead {
            if let Some(time) = times.get(task) {
                let before: Vec<_> = (0..random.usize(..4).min(task))
                    .map(|_| random.u64(task.saturating_sub(3000) as u64..task as u64))
                    .collect();
                lengths.push(
                    time + before.iter().map(|&task| lengths[task as usize]).max().unwrap_or(0),
                );
                job.submit(task as u64, &before);
            }
            if let Some(oldest) = task.checked_sub(ahead) {
                job.run(oldest as u64, times[oldest]);
            }
        }
        let graph = job.patient.snapshot_after(0).graph.unwrap();
        assert_eq!(graph.critical_path_seconds, seconds(lengths.into_iter().max().unwrap()));
        assert_eq!(graph.work_seconds, seconds(times.iter().sum()));
        assert!((graph.span_seconds - graph.work_seconds).abs() < 1e-9, "{graph:?}");
    }
}

#[test]
fn a_heavy_chain_is_remembered_across_many_light_tasks() {
    let mut job = MadeUp::new();
    for task in 1..=60_000 {
        if task % 20_000 == 0 {
            job.submit(task, &[task - 20_000]);
            job.run(task, 1_000_000);
        } else {
            job.submit(task, &[]);
            job.run(task, 10);
        }
    }
    assert_eq!(job.patient.snapshot_after(0).graph.unwrap().critical_path_seconds, 0.003);
}

#[test]
fn memory_is_flat_at_ten_times_the_tasks_even_if_one_never_runs() {
    let mut job = MadeUp::new();
    job.submit(1, &[0]);
    let mut sizes = Vec::new();
    for task in 10..=150_000 {
        job.record(0x5111, &[task, task]);
        job.submit(task, &[task - 1, task - 8]);
        job.run(task, 1000);
        if task % 15_000 == 0 {
            sizes.push(job.memory_bytes());
        }
    }
    assert!(sizes[9] < sizes[0] + sizes[0] / 10 && sizes[9] < 3 << 20, "{sizes:?}");
}

#[test]
fn a_graph_over_its_share_is_dropped_and_the_work_stays_exact() {
    let mut job = MadeUp::new();
    job.patient.pipeline.set_memory_share(1 << 20);
    (1..=50_000).for_each(|task| job.submit(task, &[task - 1]));
    assert!(job.memory_bytes() < 2 << 20, "{}", job.memory_bytes());
    (1..=50_000).for_each(|task| job.run(task, 1000));
    let graph = job.patient.snapshot_after(0).graph.unwrap();
    assert!(graph.partial && graph.critical_path_seconds <= 0.05, "{graph:?}");
    assert_eq!(graph.work_seconds, 0.05);
}

#[test]
fn tasks_that_wait_for_the_application_are_told_from_a_lack_of_work() {
    let mut patient = Patient::sick("serial_phase", "window = '1s'\nhold = '2s'");
    patient.feed_until(|model| {
        let asleep = model.workers().iter().all(|worker| worker.state == WorkerState::Sleeping);
        model.tasks_ended() == 200 && !model.application_waits() && asleep
    });
    let mut job = MadeUp { time: patient.clock_after(0), patient };
    let message = |job: &MadeUp| job.patient.after_silence(3).remove(0).message;
    assert!(message(&job).contains("gave them next to no work"), "{}", message(&job));
    job.submit(1001, &[1000]);
    assert!(message(&job).contains("tasks wait for the application"), "{}", message(&job));
}

#[test]
fn any_ids_in_any_order_do_no_harm() {
    let codes = [0x5102, 0x5103, 0x5106, 0x5111, 0x5112, 0x5113, 0x511a, 0x5125, 0x5126, 0x521b];
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut job = MadeUp::new();
        for count in 0..3000 {
            let mut id = || match random.u8(..4) {
                0 => u64::MAX - random.u64(..3),
                1 => random.u64(..8) << 12,
                _ => random.u64(..40),
            };
            let (first, second) = (id(), id());
            let role = random.u64(..2) * 2;
            let code = codes[random.usize(..codes.len())];
            job.record(code, &[first, second, role, 0, 0, role, 1]);
            job.time += random.u64(..1_000_000);
            if count % 100 == 0 {
                let snapshot = job.patient.snapshot_after(100);
                assert!(
                    snapshot
                        .graph
                        .is_none_or(|graph| graph.critical_path_seconds <= graph.work_seconds)
                );
            }
        }
    }
}
