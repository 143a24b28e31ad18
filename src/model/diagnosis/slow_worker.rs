//! A worker that takes longer than its peers for the same work.

use super::gain::Cure;
use super::rule::{Evidence, Finding, Judges, Rule};
use super::{Scope, quoted};
use crate::model::executions::ExecutionGroup;
use crate::model::{NameId, seconds};
use crate::starpu::WorkerKind;
use crate::text::duration;

pub(super) const SLOW_WORKER: Rule = Rule::new("slow_worker", Judges::OwnHistory, slow_worker);

fn slow_worker(evidence: &Evidence) -> Option<Finding> {
    let model = evidence.model;
    let thresholds = evidence.thresholds();
    let mut slow: Vec<_> = model.workers().iter().zip(compare(evidence)).collect();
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
    let since = match evidence.scope {
        Scope::WholeRun => evidence.diagnoser.range_start,
        _ => evidence.diagnoser.speeds.recent_since(),
    };
    let span = evidence.until.saturating_sub(since).max(1);
    let peers = model.workers_of(worker.kind);
    let of_its_kind = slow.iter().filter(|(other, _)| other.kind == worker.kind);
    let excess: u64 = of_its_kind
        .fold(0, |sum, (_, times)| sum.saturating_add(times.taken.saturating_sub(times.expected)));
    let advice = "See whether its core or device is shared (with the main thread, the MPI thread or \
                  another process), throttled, or of a slower model.";
    let share = (excess as f64 / span as f64 / peers as f64).min(1.0);
    let of_computation = excess as f64 / evidence.sums.observed.max(1.0);
    let finding = Finding::new(message, advice).costing(share).costing_up_to(of_computation);
    Some(finding.cured_by(Cure::ShortensTasks(of_computation)))
}

/// Sets each worker's times against what the others of its kind take for the same work.
fn compare(evidence: &Evidence) -> Vec<Comparison> {
    let workers = evidence.model.workers();
    let thresholds = evidence.thresholds();
    let whole_run = evidence.scope == Scope::WholeRun;
    let mut comparisons = vec![Comparison::default(); workers.len()];
    for ((name, _), cells) in evidence.diagnoser.speeds.by_work() {
        // Shorter tasks are not followed, and of a name that has mostly such, only the delayed are left.
        let is_short = |group: &ExecutionGroup| {
            let median = group.durations.percentile(0.5);
            median.is_some_and(|median| median < thresholds.slow_worker_min_task.0)
        };
        let mut groups = evidence.model.executed.groups.iter().filter(|group| group.name == name);
        if groups.all(is_short) {
            continue;
        }
        let mut counts = [0.0; WorkerKind::ALL.len()];
        let mut times = [0.0; WorkerKind::ALL.len()];
        for (cell, worker) in cells.iter().zip(workers) {
            let (count, time) = cell.tally(whole_run).trimmed();
            counts[worker.kind as usize] += count;
            times[worker.kind as usize] += time;
        }
        for ((cell, worker), comparison) in cells.iter().zip(workers).zip(&mut comparisons) {
            let tally = cell.tally(whole_run);
            let (count, time) = tally.trimmed();
            let peers = counts[worker.kind as usize] - count;
            if count == 0.0 || peers < thresholds.slow_worker_samples.get() as f64 {
                continue;
            }
            let own = time / count;
            let usual = (times[worker.kind as usize] - time) / peers;
            // A worker that was slow at first, as in a warm-up, is not so now.
            let has_recovered = !whole_run
                && cell
                    .latest
                    .is_some_and(|it| (it as f64) < usual * thresholds.slow_worker.0.sqrt());
            let own = if has_recovered { own.min(usual) } else { own };
            if own >= thresholds.slow_worker_min_task.0 as f64 && usual > 0.0 {
                comparison.add(tally.count, Example { name, own, usual });
            }
        }
    }
    comparisons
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
