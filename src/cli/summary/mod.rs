//! A run's figures as text for people.

mod command;

pub use command::{Arguments, execute};

use std::fmt::Write;

use crate::model::Snapshot;
use crate::model::snapshot::KindFigures;
use crate::model::vocabulary::{IdleReason, Phase};
use crate::text::{bytes, duration, percent, printable};

/// A summary is read at a glance; the JSON has the rest.
const MAX_ROWS: usize = 20;
const MAX_NAME_WIDTH: usize = 40;

/// A few lines: time, tasks, busy share by kind of worker, and the main cause of lost time.
pub fn verdict(snapshot: &Snapshot) -> String {
    let tasks = match snapshot.tasks_executed {
        Some(1) => "1 task".to_owned(),
        Some(count) => format!("{count} tasks"),
        None => "an unknown number of tasks".to_owned(),
    };
    let ending =
        if snapshot.phase == Phase::Finished { "" } else { "; no clean shutdown was recorded" };
    let mut text = format!("{tasks} in {}{ending}\n", duration(snapshot.elapsed_seconds));
    for kind in &snapshot.kinds {
        let _ = writeln!(text, "{}", describe_kind(kind));
    }
    if let Some(diagnosis) = snapshot.diagnoses.first() {
        let _ = writeln!(text, "{} {}", printable(&diagnosis.message), diagnosis.advice);
    }
    text
}

fn describe_kind(kind: &KindFigures) -> String {
    let plural = if kind.workers == 1 { "" } else { "s" };
    let mut text = format!("{} {} worker{plural}", kind.workers, kind.kind.title());
    let (Some(share), Some(busy)) = (kind.busy_share, kind.busy_seconds) else { return text };
    let _ = write!(text, ": {} busy", percent(share));
    let all = busy + kind.idle_seconds.values().sum::<f64>();
    let known = kind
        .idle_seconds
        .iter()
        .filter(|&(&reason, &lost)| reason != IdleReason::Unknown && lost > all / 200.0);
    if let Some((reason, lost)) = known.max_by(|a, b| a.1.total_cmp(b.1)) {
        let _ = write!(
            text,
            ", most time lost to {} ({})",
            describe_reason(*reason),
            percent(lost / all)
        );
    }
    text
}

fn describe_reason(reason: IdleReason) -> &'static str {
    match reason {
        IdleReason::Submission => "waiting for the application to submit",
        IdleReason::Throttled => "throttled submission",
        IdleReason::Synchronisation => "the application's waits for tasks",
        IdleReason::Imbalance => "imbalance",
        IdleReason::LowParallelism => "low parallelism",
        IdleReason::MpiWait => "waiting for MPI messages",
        IdleReason::Transfers => "transfers",
        IdleReason::Overhead => "overhead",
        IdleReason::Unknown => "unknown causes",
    }
}

/// The verdict, and all that supports it.
pub fn report(snapshot: &Snapshot) -> String {
    let mut text = verdict(snapshot);
    for diagnosis in snapshot.diagnoses.iter().skip(1) {
        let _ = writeln!(text, "{} {}", printable(&diagnosis.message), diagnosis.advice);
    }
    for caveat in &snapshot.caveats {
        let _ = writeln!(text, "Note: {}.", caveat.explanation());
    }
    text.push_str(&task_table(snapshot));
    text.push('\n');
    for (label, items) in facts(snapshot).into_iter().filter(|(_, items)| !items.is_empty()) {
        let more = if items.len() > MAX_ROWS {
            format!(", and {} more", items.len() - MAX_ROWS)
        } else {
            String::new()
        };
        let _ =
            writeln!(text, "{label:<10} {}{more}", items[..items.len().min(MAX_ROWS)].join(", "));
    }
    text
}

fn task_table(snapshot: &Snapshot) -> String {
    let mut tasks: Vec<_> = snapshot.task_details.iter().collect();
    tasks.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let shown = |name: &str| printable(name).chars().take(MAX_NAME_WIDTH).collect::<String>();
    let Some(width) =
        tasks.iter().take(MAX_ROWS).map(|task| shown(&task.name).chars().count().max(4)).max()
    else {
        return String::new();
    };
    let row = |[name, kind, count, total, median, longest, rate]: [&str; 7]| {
        format!(
            "{name:<width$}  {kind:<6} {count:>9} {total:>11} {median:>11} {longest:>11} {rate:>9}\n"
        )
    };
    let mut text =
        format!("\n{}", row(["task", "on", "count", "total", "median", "longest", "GFlop/s"]));
    for task in tasks.iter().take(MAX_ROWS) {
        let [median, longest] =
            [task.p50_seconds, task.max_seconds].map(|time| time.map_or("-".into(), duration));
        let rate = task
            .flops
            .filter(|_| task.seconds > 0.0)
            .map_or("-".into(), |flops| format!("{:.1}", flops / task.seconds / 1e9));
        text += &row([
            &shown(&task.name),
            task.kind.name(),
            &task.count.to_string(),
            &duration(task.seconds),
            &median,
            &longest,
            &rate,
        ]);
    }
    if tasks.len() > MAX_ROWS {
        let _ = writeln!(text, "and {} more; --json has all", tasks.len() - MAX_ROWS);
    }
    text
}

fn facts(snapshot: &Snapshot) -> [(&'static str, Vec<String>); 6] {
    let peaks = [(snapshot.ready_peak, "ready"), (snapshot.submitted_peak, "submitted")];
    let running = snapshot
        .worker_details
        .iter()
        .flat_map(|worker| worker.running.iter().map(move |task| (worker, task)));
    let running = running.map(|(worker, task)| {
        format!(
            "{} on {} for {}",
            printable(&task.name),
            worker.name,
            duration(snapshot.elapsed_seconds - task.since_seconds)
        )
    });
    let trace = [
        Some(format!("{} events", snapshot.events)),
        snapshot.layout.map(|layout| format!("layout of StarPU {layout}")),
        (snapshot.flushes > 0).then(|| {
            format!("flushes: {}, taking {}", snapshot.flushes, duration(snapshot.flush_seconds))
        }),
    ];
    [
        ("running", running.collect()),
        (
            "peaks",
            peaks.iter().filter_map(|(peak, name)| Some(format!("{} {name}", (*peak)?))).collect(),
        ),
        (
            "transfers",
            snapshot
                .transfers
                .iter()
                .map(|link| format!("{}>{} {}", link.src, link.dst, bytes(link.bytes)))
                .collect(),
        ),
        (
            "MPI sent",
            snapshot
                .mpi_sent_bytes
                .iter()
                .flatten()
                .map(|(peer, &sent)| format!("{} to {peer}", bytes(sent)))
                .collect(),
        ),
        ("trace", trace.into_iter().flatten().collect()),
        (
            "anomalies",
            snapshot.anomalies.iter().map(|(name, count)| format!("{count} {name}")).collect(),
        ),
    ]
}
