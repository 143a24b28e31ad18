//! A run's figures as text for people.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::analysis::table::{list, table};
use crate::api::job::Job;
use crate::model::Snapshot;
use crate::model::account::{Account, KindAccount};
use crate::model::phases::PhaseFigures;
use crate::model::snapshot::{KindFigures, TaskFigures};
use crate::model::vocabulary::Phase;
use crate::store::result::RunResult;
use crate::text::{bytes, count_of, duration, percent, printable};

/// The JSON has the earlier ones.
const MAX_PAST_DIAGNOSES: usize = 5;
const DIAGNOSES_IN_VERDICT: usize = 3;
/// A smaller part of the run, and a smaller share of the workers' time, are not worth a word.
const NOTABLE_PART: f64 = 0.05;
const NOTABLE_LOSS: f64 = 0.02;
const PHASES_IN_VERDICT: usize = 4;

/// Each run in the order given, and then each job of several runs.
pub fn describe_all(results: &[RunResult], jobs: &[Job]) -> String {
    let runs = results.iter().map(describe_run);
    let jobs = jobs.iter().filter(|job| job.ranks > 1).map(describe_job);
    runs.chain(jobs).collect::<Vec<_>>().join("\n")
}

fn describe_job(job: &Job) -> String {
    let text = format!("job {} ({} of {} ranks)", job.id, job.ranks_seen, job.ranks);
    let advice =
        job.diagnoses.first().map(|worst| format!(" {}", worst.advice)).unwrap_or_default();
    let notes: String =
        job.notes.iter().map(|note| format!("Note: {}\n", printable(note))).collect();
    format!("{}\n{}{advice}\n{notes}", printable(&text), printable(&job.headline))
}

fn describe_run(result: &RunResult) -> String {
    let run = &result.run;
    let rank = run.rank_in_job().map(|rank| format!("rank {rank}, ")).unwrap_or_default();
    let title = format!("{} ({rank}process {} on {})", run.path, run.pid, run.host);
    let mut text = format!("{}\n{}", printable(&title), report(&run.snapshot));
    text += &list(
        "ended",
        run.exit.iter().filter(|exit| exit.is_failure()).map(|exit| exit.clause()).collect(),
    );
    if let Some(setup) = &result.setup {
        text += &list("command", vec![setup.command.join(" ")]);
        text += &list(
            "variables",
            setup.variables.iter().map(|(name, value)| format!("{name}={value}")).collect(),
        );
    }
    // Those of a trace that was just read have been logged.
    if run.output.folder.is_some() {
        text += &list("warnings", run.warnings.clone());
    }
    text
}

/// A few lines: time, tasks, busy share by kind of worker, and the worst diagnoses.
pub fn verdict(snapshot: &Snapshot) -> String {
    let tasks = match snapshot.tasks_executed {
        Some(count) => count_of(count, "task"),
        None => "an unknown number of tasks".to_owned(),
    };
    let end = duration(snapshot.elapsed_seconds);
    let mut text = match (snapshot.from_seconds, snapshot.phase) {
        (Some(from), _) => format!("{tasks} from {} to {end}\n", duration(from)),
        (None, Phase::Finished) => format!("{tasks} in {end}\n"),
        (None, _) => format!("{tasks} in {end}; no clean shutdown was recorded\n"),
    };
    text.extend(snapshot.account.as_ref().and_then(describe_parts));
    for kind in &snapshot.kinds {
        let _ = writeln!(text, "{}", describe_kind(kind, snapshot));
    }
    text.extend(flops_rate(snapshot).map(|rate| format!("{rate}\n")));
    text.extend(describe_phases(snapshot));
    for diagnosis in snapshot.diagnoses.iter().take(DIAGNOSES_IN_VERDICT) {
        let _ = writeln!(text, "{} {}", printable(&diagnosis.message), diagnosis.advice);
    }
    text
}

/// "1 phase that the program asked to trace: 550 tasks in 1.2 s, from 0.3 s"
fn describe_phases(snapshot: &Snapshot) -> Option<String> {
    let count = (snapshot.phases.len() as u64).saturating_add(snapshot.phases_left_out);
    let describe = |phase: &PhaseFigures| {
        let tasks = phase.tasks_executed.map(|tasks| format!("{} in ", count_of(tasks, "task")));
        let length = duration(phase.end_seconds - phase.start_seconds);
        format!("{}{length}, from {}", tasks.unwrap_or_default(), duration(phase.start_seconds))
    };
    let mut parts: Vec<_> = snapshot.phases.iter().take(PHASES_IN_VERDICT).map(describe).collect();
    if count > parts.len() as u64 {
        parts.push(format!("and {} more", count - parts.len() as u64));
    }
    let phases = count_of(count, "phase");
    (count > 0).then(|| format!("{phases} that the program asked to trace: {}\n", parts.join("; ")))
}

/// "of that, 2.3 s of computation, 6.3 s before the first task", unless it is nearly all computation.
fn describe_parts(account: &Account) -> Option<String> {
    let whole: f64 = account.parts().iter().map(|part| part.1).sum();
    let others = [
        (account.start_up_seconds, "before the first task"),
        (account.ending_seconds, "after the last"),
        (account.untraced_seconds, "with tracing off"),
    ];
    let notable = others.into_iter().filter(|&(time, _)| time >= whole * NOTABLE_PART);
    let parts: Vec<_> = notable.map(|(time, when)| format!("{} {when}", duration(time))).collect();
    let computation = duration(account.computation_seconds);
    (account.computation_seconds > 0.0 && !parts.is_empty())
        .then(|| format!("of that, {computation} of computation, {}\n", parts.join(", ")))
}

fn describe_kind(kind: &KindFigures, snapshot: &Snapshot) -> String {
    let mut text = count_of(kind.workers.into(), &format!("{} worker", kind.kind.title()));
    let Some(share) = snapshot.busy_share(kind) else { return text };
    let _ = write!(text, ": {} busy", percent(share));
    let account = snapshot.account.as_ref().and_then(|account| account.kind(kind.kind));
    match account.map(KindAccount::largest_loss).filter(|&(_, lost)| lost >= NOTABLE_LOSS) {
        Some((Some(reason), lost)) => {
            let _ =
                write!(text, ", most time lost to {} ({})", reason.description(), percent(lost));
        }
        Some((None, lost)) => _ = write!(text, ", {} unexplained", percent(lost)),
        None => {}
    }
    text
}

/// "15.9 GFlop/s over the computation", if the program declares its tasks' flops.
fn flops_rate(snapshot: &Snapshot) -> Option<String> {
    let flops = snapshot.kinds.iter().filter_map(|kind| kind.flops).reduce(|a, b| a + b)?;
    let time = snapshot.account.as_ref().map(|it| it.computation_seconds).filter(|&it| it > 0.0)?;
    Some(format!("{:.1} GFlop/s over the computation", flops / time / 1e9))
}

/// The verdict, and all that supports it.
fn report(snapshot: &Snapshot) -> String {
    let mut text = verdict(snapshot);
    for diagnosis in snapshot.diagnoses.iter().skip(DIAGNOSES_IN_VERDICT) {
        let _ = writeln!(text, "{} {}", printable(&diagnosis.message), diagnosis.advice);
    }
    for sentence in findings(snapshot).filter(|sentence| !sentence.is_empty()) {
        let _ = writeln!(text, "{}", printable(&sentence));
    }
    for caveat in &snapshot.caveats {
        let _ = writeln!(text, "Note: {}.", caveat.explanation());
    }
    text.push_str(&task_table(snapshot));
    text.push('\n');
    text.extend(facts(snapshot).map(|(label, items)| list(label, items)));
    text
}

/// What the graph says of the run, and the trouble that had passed by its end.
fn findings(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let graph = snapshot.graph.iter().flat_map(|graph| {
        [&graph.sentence, &graph.chain.sentence].into_iter().chain(&graph.outlier_sentence)
    });
    let iterations = snapshot.iterations.iter().map(|iterations| &iterations.sentence);
    let is_told = |name: &str| snapshot.diagnoses.iter().any(|diagnosis| diagnosis.name == name);
    let past = snapshot.past_diagnoses.iter().filter(move |past| !is_told(&past.name));
    let past = past.rev().take(MAX_PAST_DIAGNOSES).map(|past| {
        let end = past.end_seconds.unwrap_or(snapshot.elapsed_seconds);
        format!("From {} to {}: {}", duration(past.start_seconds), duration(end), past.message)
    });
    graph.chain(iterations).cloned().chain(past)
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

fn facts(snapshot: &Snapshot) -> [(&'static str, Vec<String>); 8] {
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
    let lacks_flops =
        snapshot.tasks_executed > Some(0) && snapshot.kinds.iter().all(|kind| kind.flops.is_none());
    let no_rate = lacks_flops.then(|| "unknown: no task declares its flops (STARPU_FLOPS)".into());
    [
        ("GFlop/s", no_rate.into_iter().collect()),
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
        ("MPI sent", by_peer(&snapshot.mpi_sent_bytes, "to")),
        ("received", by_peer(&snapshot.mpi_received_bytes, "from")),
        ("trace", trace.into_iter().flatten().collect()),
        (
            "anomalies",
            snapshot.anomalies.iter().map(|(name, count)| format!("{count} {name}")).collect(),
        ),
    ]
}

fn by_peer(amounts: &Option<BTreeMap<String, u64>>, direction: &str) -> Vec<String> {
    let amounts = amounts.iter().flatten();
    amounts.map(|(peer, &amount)| format!("{} {direction} {peer}", bytes(amount))).collect()
}
