//! A run's figures as text for people.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::verdict::{busy_and_lost, figures, finding, job_verdict, lines};
use crate::analysis::table::{list, table};
use crate::api::board::{Run, Status};
use crate::api::exit::{Ending, EndingKind};
use crate::api::job::Job;
use crate::job::ending_of;
use crate::model::Snapshot;
use crate::model::account::PhaseAccount;
use crate::model::snapshot::TaskFigures;
use crate::model::vocabulary::Phase;
use crate::store::result::RunResult;
use crate::text::{bytes, count_of, duration, printable};

/// The JSON has the earlier ones.
const MAX_PAST_DIAGNOSES: usize = 5;

/// Each run in the order given, and then each job of several runs.
pub fn describe_all(results: &[RunResult], jobs: &[Job]) -> String {
    let of_one = |result: &RunResult| {
        jobs.iter().find(|job| !job.has_parts() && job.key() == result.run.job_key())
    };
    let jobs = || jobs.iter().filter(|job| job.has_parts());
    // Where all ranks are known, only their job gives advice.
    let is_judged_with_job = |result: &RunResult| {
        jobs().any(|job| job.key() == result.run.job_key() && job.efficiency.is_some())
    };
    let runs = results.iter().map(|result| {
        let ending =
            of_one(result).map_or_else(|| ending_of(&result.run), |job| job.ending.clone());
        describe_run(result, ending.as_ref(), is_judged_with_job(result))
    });
    runs.chain(jobs().map(describe_job)).collect::<Vec<_>>().join("\n")
}

fn describe_job(job: &Job) -> String {
    let title = match job.rank_figures.iter().any(|figures| figures.rank.is_some()) {
        true => format!("job {} ({} of {} ranks)", job.id, job.ranks_seen, job.ranks),
        false if job.processes == 1 => format!("job {} (1 process)", job.id),
        false => format!("job {} ({} processes)", job.id, job.processes),
    };
    let graph = job.graph.iter().flat_map(|graph| [&graph.sentence, &graph.chain.sentence]);
    let notes = job.notes.iter().map(|note| format!("Note: {note}"));
    lines([title].into_iter().chain(job_verdict(job)).chain(graph.cloned()).chain(notes))
}

fn describe_run(result: &RunResult, ending: Option<&Ending>, is_judged_with_job: bool) -> String {
    let run = &result.run;
    let rank = run.rank_in_job().map(|rank| format!("rank {rank}, ")).unwrap_or_default();
    let title = format!("{} ({rank}process {} on {})", run.path, run.pid, run.host);
    let mut text = format!("{}\n{}", printable(&title), report(run, ending, is_judged_with_job));
    text +=
        &list("labels", run.labels.iter().map(|(name, value)| format!("{name}={value}")).collect());
    if let Some(setup) = &run.setup {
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

/// The verdict, and all that supports it.
fn report(run: &Run, ending: Option<&Ending>, is_judged_with_job: bool) -> String {
    let snapshot = &run.snapshot;
    let mut text = figures(snapshot);
    if !is_judged_with_job {
        text += &lines(finding(run, ending));
    } else if let Some(ending) =
        ending.filter(|it| !matches!(it.kind, EndingKind::Clean | EndingKind::Hung))
    {
        text += &lines([ending.sentence.clone()]);
    }
    let others = snapshot.diagnoses.iter().skip(usize::from(!is_judged_with_job));
    let label = if is_judged_with_job { "" } else { "Also: " };
    text += &lines(others.map(|diagnosis| format!("{label}{}", diagnosis.message)));
    text += &lines(snapshot.account.iter().flat_map(|it| &it.phases).map(describe_phase));
    text += &lines(findings(snapshot, is_judged_with_job));
    for caveat in &snapshot.caveats {
        let _ = writeln!(text, "Note: {}.", caveat.explanation());
    }
    text.push_str(&task_table(snapshot));
    text.push('\n');
    text.extend(facts(run).map(|(label, items)| list(label, items)));
    text
}

/// "Phase from 1.2 s, for 0.7 s: 550 tasks of 2.5 ms on average, 98% busy"
fn describe_phase(phase: &PhaseAccount) -> String {
    let mean = phase.mean_task_seconds.map(|mean| format!(" of {} on average", duration(mean)));
    format!(
        "Phase from {}, for {}: {}{}, {}.",
        duration(phase.start_seconds),
        duration(phase.seconds),
        count_of(phase.tasks, "task"),
        mean.unwrap_or_default(),
        busy_and_lost(&phase.workers),
    )
}

/// What the graph says of the run, and the trouble that had passed by its end. The bounds and the
/// chain say little of one rank, or of a run that has died.
fn findings(snapshot: &Snapshot, is_judged_with_job: bool) -> impl Iterator<Item = String> {
    let is_whole = snapshot.phase == Phase::Finished || snapshot.from_seconds.is_some();
    let graph = snapshot.graph.iter().flat_map(move |graph| {
        let bounds = [&graph.sentence, &graph.chain.sentence].into_iter();
        bounds.filter(move |_| is_whole && !is_judged_with_job).chain(&graph.outlier_sentence)
    });
    let iterations = snapshot.iterations.iter().filter(move |_| !is_judged_with_job);
    let iterations = iterations.map(|iterations| &iterations.sentence);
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

fn facts(run: &Run) -> [(&'static str, Vec<String>); 7] {
    let snapshot = &run.snapshot;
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
        (if run.status == Status::Aborted { "cut short" } else { "running" }, running.collect()),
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
