//! One job in full, the most important first.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::typeset::{Column, Page, cut};
use super::{age, colour, compact, diagnosis, known, state, workers};
use crate::cli::top::message::{Severity, Trace};
use crate::cli::top::node::Job;
use crate::text::{bytes, duration, percent};

const MOST_TASK_NAMES: usize = 20;
const MOST_LINKS: usize = 8;

/// The first line is the title. `jobs` may hold the job's other ranks.
pub fn details(job: &Job, jobs: &[Job], page: Page) -> Vec<Line<'static>> {
    let mut lines = vec![title(job, page)];
    lines.extend(verdict(job, page));
    lines.extend(progress(job, page));
    lines.extend(workers::kinds(job, page));
    lines.extend(workers::workers(job, page));
    lines.extend(data(job, page));
    lines.extend(notes(job.trace, page));
    for table in [ranks(job, jobs, page), tasks(job.trace, page)] {
        if !table.is_empty() {
            lines.push(Line::default());
            lines.extend(table);
        }
    }
    lines
}

fn title(job: &Job, page: Page) -> Line<'static> {
    let trace = job.trace;
    let of = trace.ranks.map(|ranks| format!(" of {ranks}")).unwrap_or_default();
    let parts = [
        Some(trace.program.as_ref().unwrap_or(&trace.file).to_string()),
        trace.rank.map(|rank| format!("rank {rank}{of}")),
        Some(format!("pid {} on {}", trace.pid, trace.host)),
        trace.user.as_ref().map(|user| user.to_string()),
        trace.hpc_job.as_ref().map(|id| format!("job {id}")),
    ];
    let text = format!(" {} ", parts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
    let text = cut(text.bold(), page.width.saturating_sub(2));
    let rule = "─".repeat(page.width.saturating_sub(2 + text.width()));
    Line::from(vec!["──".dim(), text, rule.dim()])
}

fn verdict(job: &Job, page: Page) -> Vec<Line<'static>> {
    let (trace, style) = (job.trace, colour(job.severity).bold());
    if job.severity == Severity::Offline {
        let text = format!("Offline: these are the last figures that {} sent.", job.node.label);
        return page.paragraph("", &text, style);
    }
    let mut lines = page.paragraph("", &trace.headline, style);
    // The headline quotes the first diagnosis, except where it says that nothing current is known.
    let quoted = !matches!(job.severity, Severity::Stale | Severity::Unknown);
    for (at, diagnosis) in trace.diagnoses.iter().enumerate() {
        if at > 0 || !quoted {
            let label = if quoted { "Also" } else { "Earlier" };
            lines.extend(page.paragraph(label, &diagnosis.message, Style::new()));
        }
        if at == 0 {
            lines.extend(page.paragraph("Try", &diagnosis.advice, Style::new()));
        }
    }
    lines
}

fn progress(job: &Job, page: Page) -> Vec<Line<'static>> {
    let trace = job.trace;
    let count = |count: Option<u64>, what| count.map(|count| format!("{count} {what}"));
    let tasks = [
        count(trace.tasks_executed, "done"),
        job.tasks_per_second().map(|rate| format!("{}/s", compact(rate))),
        count(trace.running, "running"),
        count(trace.ready, "ready"),
        count(trace.submitted, "submitted"),
        trace.iteration.map(|iteration| format!("iteration {iteration}")),
    ];
    // Tasks may have ended since the time until which the figures are known.
    let qualifier = if job.is_outdated() { "known " } else { "" };
    let last_task = trace.last_task_seconds.filter(|_| !trace.is_over()).map(|ended| {
        let ago = age(trace.elapsed_seconds - ended + job.age);
        format!("last {qualifier}task ended {ago} ago")
    });
    let times = [
        Some(format!("{} elapsed", duration(trace.elapsed_seconds))),
        last_task,
        Some(format!("data {} old", age(job.age))),
    ];
    let mut lines = page.items("Tasks", tasks.into_iter().flatten());
    lines.extend(page.items("Time", times.into_iter().flatten()));
    lines
}

fn data(job: &Job, page: Page) -> Vec<Line<'static>> {
    let trace = job.trace;
    let mut links: Vec<_> = trace.transfers.iter().collect();
    links.sort_by_key(|link| std::cmp::Reverse(link.bytes));
    links.truncate(MOST_LINKS);
    links.sort_by_key(|link| (link.src, link.dst));
    let others = trace.transfers.len() - links.len();
    let links = links.iter().map(|link| match trace.is_over() || job.is_outdated() {
        true => format!("{}→{} {}", link.src, link.dst, bytes(link.bytes)),
        false => format!("{}→{} {}/s", link.src, link.dst, bytes(link.bytes_per_second as u64)),
    });
    let mut lines =
        page.items("Transfers", links.chain((others > 0).then(|| format!("and {others} more"))));
    let used = trace.memory_used_bytes.iter().flatten().filter(|(_, used)| **used > 0);
    lines.extend(
        page.items("Memory", used.map(|(node, &used)| format!("node {node}: {}", bytes(used)))),
    );
    let sent =
        trace.mpi_sent_bytes.iter().flatten().map(|(_, &sent)| sent).reduce(u64::saturating_add);
    lines.extend(page.items("MPI", sent.map(|sent| format!("{} sent", bytes(sent)))));
    lines
}

fn notes(trace: &Trace, page: Page) -> Vec<Line<'static>> {
    let notes = trace.notes.iter().flat_map(|note| page.paragraph("Note", note, Style::new()));
    let mut lines: Vec<_> = notes.collect();
    lines.extend(page.items("Trace", [trace.path.to_string()]));
    lines
}

/// The rank that holds up the others looks the healthiest: its tasks take longer, or it has more.
fn ranks(job: &Job, jobs: &[Job], page: Page) -> Vec<Line<'static>> {
    const COLUMNS: [Column; 7] = [
        Column::figure("RANK", 0),
        Column::text("NODE", 8, 2),
        Column::text("STATE", 8, 0),
        Column::figure("BUSY", 0),
        Column::figure("DONE", 1),
        Column::figure("MEAN TASK", 0),
        Column::text("DIAGNOSIS", 15, 3),
    ];
    let mut ranks: Vec<_> = jobs.iter().filter(|other| job.is_rank_beside(other)).collect();
    ranks.sort_by_key(|rank| rank.trace.rank);
    let row = |rank: &&Job| {
        let trace = rank.trace;
        let timed: f64 = trace.task_details.iter().map(|task| task.timed as f64).sum();
        let seconds: f64 = trace.task_details.iter().map(|task| task.seconds).sum();
        [
            known(trace.rank, |rank| rank.to_string()).into(),
            trace.host.to_string().into(),
            state(rank),
            known(trace.main_busy_share(), percent).into(),
            known(trace.tasks_executed, |done| done.to_string()).into(),
            known((timed > 0.0).then(|| seconds / timed), duration).into(),
            diagnosis(rank),
        ]
    };
    if ranks.len() < 2 { Vec::new() } else { page.table(&COLUMNS, ranks.iter().map(row).collect()) }
}

fn tasks(trace: &Trace, page: Page) -> Vec<Line<'static>> {
    const COLUMNS: [Column; 6] = [
        Column::text("TASK", 12, 0),
        Column::text("ON", 6, 1),
        Column::figure("COUNT", 0),
        Column::figure("TOTAL", 2),
        Column::figure("MEDIAN", 0),
        Column::figure("P99", 3),
    ];
    let mut tasks: Vec<_> = trace.task_details.iter().collect();
    tasks.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let time = |seconds| format!("{:>9}", known(seconds, duration));
    let rows = tasks.iter().take(MOST_TASK_NAMES).map(|task| {
        let [name, kind, count] =
            [task.name.to_string(), task.kind.to_uppercase(), task.count.to_string()];
        let total = (task.timed > 0).then_some(task.seconds);
        [name, kind, count, time(total), time(task.p50_seconds), time(task.p99_seconds)]
            .map(Span::raw)
    });
    let mut lines =
        if tasks.is_empty() { Vec::new() } else { page.table(&COLUMNS, rows.collect()) };
    if tasks.len() > MOST_TASK_NAMES {
        lines.push(format!("and {} more", tasks.len() - MOST_TASK_NAMES).dim().into());
    }
    lines
}
