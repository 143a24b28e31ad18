//! A job's shape: ranks run side by side, steps run in turn, and a process may start StarPU again.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::board::Run;

/// A date in a trace's header has whole seconds.
const DATE_ERROR_SECONDS: f64 = 2.0;

pub struct Shape {
    pub processes: u32,
    /// The most runs at any one time.
    pub side_by_side: u32,
    /// From the first start to the last end.
    pub elapsed_seconds: f64,
    /// Some of its runs came after others.
    pub has_steps: bool,
}

impl Shape {
    /// Ranks start together, and their hosts' clocks need not agree. So each rank is timed alone.
    pub fn of<'a>(runs: impl Iterator<Item = &'a Run>) -> Shape {
        let mut by_rank = BTreeMap::<_, Vec<&Run>>::new();
        let mut processes = BTreeSet::new();
        for run in runs {
            by_rank.entry(run.rank_in_job()).or_default().push(run);
            processes.insert((&run.host, run.pid, run.rank_in_job()));
        }
        let mut shape = Shape {
            processes: processes.len() as u32,
            side_by_side: 0,
            elapsed_seconds: 0.0,
            has_steps: false,
        };
        for runs in by_rank.values() {
            let spans = spans_of(runs);
            let start = spans.iter().map(|span| span.0).fold(f64::MAX, f64::min);
            let end = spans.iter().map(|span| span.1).fold(f64::MIN, f64::max);
            let at_once = most_at_once(&spans);
            shape.elapsed_seconds = shape.elapsed_seconds.max(end - start);
            shape.side_by_side += at_once;
            shape.has_steps |= (at_once as usize) < runs.len();
        }
        shape
    }
}

/// Each run's start and end, in seconds since the start of the first in the list.
fn spans_of(runs: &[&Run]) -> Vec<(f64, f64)> {
    let span = |run: &&Run| {
        let by_date = run.start_time - runs[0].start_time;
        let by_clock = (run.first_time as f64 - runs[0].first_time as f64) / 1e9;
        let is_same_clock =
            run.host == runs[0].host && (by_clock - by_date).abs() <= DATE_ERROR_SECONDS;
        let start = if is_same_clock { by_clock } else { by_date };
        (start, start + run.snapshot.elapsed_seconds)
    };
    runs.iter().map(span).collect()
}

fn most_at_once(spans: &[(f64, f64)]) -> u32 {
    let mut changes: Vec<_> =
        spans.iter().flat_map(|&(start, end)| [(start, 1), (end, -1)]).collect();
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
    let counts = changes.into_iter().scan(0_i32, |count, (_, change)| {
        *count += change;
        Some(*count)
    });
    counts.max().unwrap_or(0).max(1) as u32
}

/// "rank 2", with its program and its start of StarPU where those tell it from others of `all`:
/// "process 4711 (solve)", "process 4711 (start 2)".
pub fn part_name<'a>(run: &Run, all: impl Iterator<Item = &'a Run>) -> String {
    let (mut has_other_programs, mut starts, mut earlier) = (false, 0, 0);
    for other in all {
        has_other_programs |= other.program.is_some() && other.program != run.program;
        if (&other.host, other.pid, other.rank_in_job()) == (&run.host, run.pid, run.rank_in_job())
        {
            starts += 1;
            earlier += u32::from(other.first_time < run.first_time);
        }
    }
    let program = run.program.clone().filter(|_| has_other_programs);
    let start = (starts > 1).then(|| format!("start {}", earlier + 1));
    match Vec::from_iter(program.into_iter().chain(start)).join(", ") {
        details if details.is_empty() => run.name_in_job(),
        details => format!("{} ({details})", run.name_in_job()),
    }
}
