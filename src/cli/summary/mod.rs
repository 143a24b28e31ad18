//! A run's figures as text for people.

mod command;
mod other_trace;
mod table;

pub use command::{Arguments, execute};

use std::fmt::Write;

use crate::model::Snapshot;
use crate::model::snapshot::{KindFigures, TaskFigures};
use crate::model::vocabulary::{IdleReason, Phase};
use crate::text::{bytes, duration, percent, printable};
use table::{list, table};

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
        let _ =
            write!(text, ", most time lost to {} ({})", reason.description(), percent(lost / all));
    }
    text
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
    text.extend(facts(snapshot).map(|(label, items)| list(label, items)));
    text
}

fn task_table(snapshot: &Snapshot) -> String {
    let mut tasks: Vec<_> = snapshot.task_details.iter().collect();
    tasks.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let time = |seconds: Option<f64>| seconds.map_or("-".into(), duration);
    let row = |task: &TaskFigures| {
        let rate = match task.flops {
            Some(flops) if task.seconds > 0.0 => format!("{:.1}", flops / task.seconds / 1e9),
            _ => "-".into(),
        };
        [
            task.name.to_string(),
            task.kind.name().into(),
            task.count.to_string(),
            duration(task.seconds),
            time(task.p50_seconds),
            time(task.max_seconds),
            rate,
        ]
    };
    let titles = ["task", "on", "count", "total", "median", "longest", "GFlop/s"];
    table(titles, 2, tasks.into_iter().map(row).collect())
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
