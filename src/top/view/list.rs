//! All nodes and jobs at a glance.

use std::collections::BTreeSet;

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::typeset::{Column, TextPage};
use super::{age, compact, diagnosis_name, job_state, known};
use crate::text::{count_of, percent};
use crate::top::node::ShownNode;
use crate::top::shown::{ShownJob, ShownRun};

const COLUMNS: [Column; 14] = [
    Column::text("STATE", 8, 0),
    Column::text("PROGRAM", 10, 0),
    Column::figure("RANKS", 1),
    Column::text("NODE", 8, 2),
    Column::text("USER", 8, 7),
    Column::text("JOB", 8, 8),
    Column::figure("BUSY", 0),
    Column::figure("READY", 10),
    Column::figure("SUBMITTED", 11),
    Column::figure("DONE", 9),
    Column::figure("TASKS/S", 6),
    Column::figure("LEFT", 5),
    Column::figure("AGE", 3),
    Column::text("DIAGNOSIS", 15, 4),
];

/// A heading, and one line for each job.
pub fn list(jobs: &[ShownJob], page: TextPage) -> Vec<Line<'static>> {
    // On a terminal, what all jobs share is left to the title of the details.
    let telling = |of: fn(&ShownJob) -> String| {
        let texts: Vec<_> = jobs.iter().map(of).collect();
        let is_shared = page.wraps && texts.iter().all(|text| *text == texts[0]);
        move |at: usize| Span::raw(if is_shared { String::new() } else { texts[at].clone() })
    };
    let hosts = telling(hosts_of);
    let users = telling(|shown| shown.job.user.clone().unwrap_or_default());
    // The id of a job that no launcher has named says no more than its node and its pid.
    let ids = telling(|shown| {
        let is_named = shown.job.hpc_job.is_some() || shown.has_ranks();
        if is_named { shown.job.id.clone() } else { String::new() }
    });
    let row = |(at, shown): (usize, &ShownJob)| {
        let job = &shown.job;
        // Padded, so that the columns stand still while the figures move.
        let figure = |value: Option<f64>| format!("{:>5}", known(value, compact)).into();
        let sum = |of: fn(&ShownRun) -> Option<f64>| {
            shown.runs.iter().filter_map(of).reduce(|a, b| a + b)
        };
        let ranks = if shown.has_ranks() {
            format!("{}/{}", job.ranks_seen, job.ranks)
        } else {
            String::new()
        };
        [
            job_state(shown),
            job.program.as_ref().unwrap_or(&shown.runs[0].run().file).clone().into(),
            ranks.into(),
            hosts(at),
            users(at),
            ids(at),
            known(busy_share(shown), percent).into(),
            figure(sum(|rank| Some(rank.run().snapshot.ready? as f64))),
            figure(sum(|rank| Some(rank.run().snapshot.submitted? as f64))),
            figure(job.tasks_executed.map(|count| count as f64)),
            figure(sum(|rank| rank.tasks_per_second())),
            time_left(shown).into(),
            age(shown.runs.iter().map(|rank| rank.age).fold(0.0, f64::max)).into(),
            diagnosis_name(&job.diagnoses, shown.state),
        ]
    };
    page.table(&COLUMNS, jobs.iter().enumerate().map(row).collect())
}

/// "node1", or "node1+3" for a job that has three more.
fn hosts_of(shown: &ShownJob) -> String {
    let hosts: BTreeSet<_> = shown.runs.iter().map(|rank| &rank.run().host).collect();
    let first = &shown.runs[0].run().host;
    if hosts.len() > 1 { format!("{first}+{}", hosts.len() - 1) } else { first.clone() }
}

/// The mean of the ranks whose figures are current.
fn busy_share(shown: &ShownJob) -> Option<f64> {
    let current = shown.runs.iter().filter(|rank| !rank.state.is_outdated());
    let shares: Vec<_> = current.filter_map(|rank| rank.run().main_busy_share()).collect();
    (!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64)
}

/// A "+" says that the program may submit more than the forecast covers.
fn time_left(shown: &ShownJob) -> String {
    match (shown.job.remaining_seconds, &shown.job.forecast) {
        (Some(seconds), Some(forecast)) if !shown.state.is_outdated() => {
            format!("{}{}", age(seconds), if forecast.covers_whole_run { "" } else { "+" })
        }
        _ => String::new(),
    }
}

/// "fxtail top  2 nodes · 3 jobs: 1 stuck, 2 healthy"
pub fn overview(nodes: &[ShownNode], jobs: &[ShownJob]) -> Line<'static> {
    let reached = nodes.iter().filter(|node| node.has_answered() && node.problem().is_none());
    let sources = match (nodes, reached.count()) {
        ([only], _) => only.label.clone(),
        (_, reached) if reached == nodes.len() => count_of(reached as u64, "node"),
        (_, reached) => format!("{reached} of {} nodes", nodes.len()),
    };
    let title = " fxtail top ".bold().reversed();
    let mut line = Line::from(vec![
        title,
        format!(" {sources} · {}", count_of(jobs.len() as u64, "job")).into(),
    ]);
    let mut states: Vec<(Span, usize)> = Vec::new();
    for state in jobs.iter().map(job_state) {
        match states.iter_mut().find(|(seen, _)| *seen == state) {
            Some((_, count)) => *count += 1,
            None => states.push((state, 1)),
        }
    }
    for (at, (state, count)) in states.into_iter().enumerate() {
        line.push_span(if at == 0 { ": " } else { ", " });
        line.push_span(Span::styled(format!("{count} {state}"), state.style));
    }
    line
}

/// The daemons that do not answer, at most `most` of them.
pub fn problems(nodes: &[ShownNode], most: usize, page: TextPage) -> Vec<Line<'static>> {
    let failing = nodes.iter().filter_map(|node| Some((&node.label, node.problem()?)));
    let mut sentences: Vec<_> = failing
        .map(|(label, problem)| format!("No connection to {label}: {problem}; retrying."))
        .collect();
    if sentences.len() > most {
        let others = sentences.split_off(most - 1).len();
        sentences.push(format!("No connection to {others} more daemons; retrying."));
    }
    sentences.iter().flat_map(|text| page.paragraph("", text, Style::new().red())).collect()
}

/// Says that the daemons keep other users' jobs from this one, if they do.
pub fn hidden_jobs(nodes: &[ShownNode], page: TextPage) -> Vec<Line<'static>> {
    let count = nodes.iter().map(|node| node.hidden_jobs).max().unwrap_or(0);
    if count == 0 {
        return Vec::new();
    }
    // One job may be hidden on several nodes.
    let least = if nodes.len() > 1 { "At least " } else { "" };
    let jobs = count_of(count.into(), "job");
    page.paragraph(
        "",
        &format!("{least}{jobs} hidden: each user sees only their own."),
        Style::new().dim(),
    )
}

/// What the daemons say while they have no job.
pub fn no_jobs(nodes: &[ShownNode], page: TextPage) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for node in nodes.iter().filter(|node| node.problem().is_none()) {
        let doing = if node.has_answered() { "Waiting for a job on" } else { "Connecting to" };
        lines.extend(page.paragraph("", &format!("{doing} {}.", node.label), Style::new().cyan()));
        for hint in &node.hints {
            lines.extend(page.paragraph("Hint", hint, Style::new()));
        }
    }
    lines
}
