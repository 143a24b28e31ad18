//! All nodes and jobs at a glance.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::typeset::{Column, Page};
use super::{age, compact, counted, diagnosis, known, state};
use crate::cli::top::message::Trace;
use crate::cli::top::node::{Job, Node};
use crate::text::percent;

const COLUMNS: [Column; 13] = [
    Column::text("STATE", 8, 0),
    Column::text("PROGRAM", 10, 0),
    Column::figure("RANK", 1),
    Column::text("NODE", 8, 2),
    Column::text("USER", 8, 6),
    Column::text("JOB", 8, 7),
    Column::figure("BUSY", 0),
    Column::figure("READY", 9),
    Column::figure("SUBMITTED", 10),
    Column::figure("DONE", 8),
    Column::figure("TASKS/S", 5),
    Column::figure("AGE", 3),
    Column::text("DIAGNOSIS", 15, 4),
];

/// A heading, and one line for each job.
pub fn list(jobs: &[Job], page: Page) -> Vec<Line<'static>> {
    // On a terminal, what all jobs share is left to the title of the details.
    let telling = |of: fn(&Trace) -> &str, job: &Job| {
        let shared = page.wraps && jobs.iter().all(|other| of(other.trace) == of(job.trace));
        Span::raw(if shared { String::new() } else { of(job.trace).to_owned() })
    };
    let row = |job: &Job| {
        let trace = job.trace;
        // Padded, so that the columns stand still while the figures move.
        let figure = |value: Option<f64>| format!("{:>5}", known(value, compact)).into();
        let count = |count: Option<u64>| figure(count.map(|count| count as f64));
        [
            state(job),
            trace.program.as_ref().unwrap_or(&trace.file).to_string().into(),
            trace.rank.map(|rank| rank.to_string()).unwrap_or_default().into(),
            telling(|trace| &trace.host, job),
            telling(|trace| trace.user.as_deref().unwrap_or_default(), job),
            telling(|trace| trace.hpc_job.as_deref().unwrap_or_default(), job),
            known(trace.main_busy_share().filter(|_| !job.is_outdated()), percent).into(),
            count(trace.ready),
            count(trace.submitted),
            count(trace.tasks_executed),
            figure(job.tasks_per_second()),
            age(job.age).into(),
            diagnosis(job),
        ]
    };
    page.table(&COLUMNS, jobs.iter().map(row).collect())
}

/// "fxtail top  2 nodes · 3 jobs: 1 stuck, 2 healthy"
pub fn overview(nodes: &[Node], jobs: &[Job]) -> Line<'static> {
    let reached = nodes.iter().filter(|node| node.has_answered() && node.problem().is_none());
    let sources = match (nodes, reached.count()) {
        ([only], _) => only.label.clone(),
        (_, reached) if reached == nodes.len() => counted(reached, "node"),
        (_, reached) => format!("{reached} of {} nodes", nodes.len()),
    };
    let title = " fxtail top ".bold().reversed();
    let mut line =
        Line::from(vec![title, format!(" {sources} · {}", counted(jobs.len(), "job")).into()]);
    let mut states: Vec<(Span, usize)> = Vec::new();
    for state in jobs.iter().map(state) {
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
pub fn problems(nodes: &[Node], most: usize, page: Page) -> Vec<Line<'static>> {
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

/// What the daemons say while they have no job.
pub fn no_jobs(nodes: &[Node], page: Page) -> Vec<Line<'static>> {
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
