//! One job in full, the most important first.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::typeset::{Column, TextPage};
use super::{age, colour, compact, known, time_left, title, workers};
use crate::api::board::Run;
use crate::api::entry::RunEntry;
use crate::api::severity::Severity;
use crate::model::Snapshot;
use crate::text::{bytes, duration};
use crate::top::shown::{ShownJob, ShownRun, ShownState};

const MOST_TASK_NAMES: usize = 20;
const MOST_LINKS: usize = 8;

/// The job, and the run with this index in full. The first line is the title.
pub fn details(job: &ShownJob, run: usize, page: TextPage) -> Vec<Line<'static>> {
    let mut lines = if job.has_ranks() { super::job::summary(job, page) } else { Vec::new() };
    let shown = &job.runs[run];
    lines.push(run_title(shown.run(), page));
    lines.extend(verdict(shown, page));
    lines.extend(progress(shown, page));
    if !job.has_ranks() {
        lines.extend(time_left(job.job.forecast.as_ref(), shown.state, page));
    }
    lines.extend(workers::kinds(shown, page));
    lines.extend(workers::workers(shown, page));
    lines.extend(data(shown, page));
    lines.extend(notes(shown.entry, page));
    let table = tasks(&shown.run().snapshot, page);
    if !table.is_empty() {
        lines.push(Line::default());
        lines.extend(table);
    }
    lines
}

fn run_title(run: &Run, page: TextPage) -> Line<'static> {
    let of = run.size_of_job().map(|ranks| format!(" of {ranks}")).unwrap_or_default();
    let parts = [
        Some(run.program.as_ref().unwrap_or(&run.file).to_string()),
        run.rank_in_job().map(|rank| format!("rank {rank}{of}")),
        Some(format!("pid {} on {}", run.pid, run.host)),
        run.user.clone(),
        run.hpc_job.as_ref().map(|_| format!("job {}", run.job)),
    ];
    title(parts, page)
}

fn verdict(shown: &ShownRun, page: TextPage) -> Vec<Line<'static>> {
    let figures = &shown.run().snapshot;
    let style = colour(shown.state).bold();
    if shown.state == ShownState::Offline {
        let text = format!("Offline: these are the last figures that {} sent.", shown.node.label);
        return page.paragraph("", &text, style);
    }
    let mut lines = page.paragraph("", &shown.entry.headline, style);
    // The headline quotes the first diagnosis, except where it says that nothing current is known.
    let quoted = !matches!(shown.state, ShownState::Known(Severity::Stale | Severity::Unknown));
    for (at, diagnosis) in figures.diagnoses.iter().enumerate() {
        if at > 0 || !quoted {
            let label = if quoted { "Also" } else { "Earlier" };
            lines.extend(page.paragraph(label, &diagnosis.message, Style::new()));
        }
        if at == 0 && !diagnosis.advice.is_empty() {
            lines.extend(page.paragraph("Try", &diagnosis.remedy(), Style::new()));
        }
    }
    lines
}

fn progress(shown: &ShownRun, page: TextPage) -> Vec<Line<'static>> {
    let figures = &shown.run().snapshot;
    let is_over = shown.run().status.has_ended();
    let was_cut_short = is_over && figures.running > Some(0);
    let count = |count: Option<u64>, what| count.map(|count| format!("{count} {what}"));
    let tasks = [
        count(figures.tasks_executed, "done"),
        shown.tasks_per_second().map(|rate| format!("{}/s", compact(rate))),
        count(figures.running, if was_cut_short { "cut short" } else { "running" }),
        count(figures.ready, "ready"),
        count(figures.submitted, "submitted"),
        figures.iteration.map(|iteration| format!("iteration {iteration}")),
    ];
    // Tasks may have ended since the time until which the figures are known.
    let qualifier = if shown.state.is_outdated() { "known " } else { "" };
    let last_end = if is_over { None } else { figures.last_task_seconds };
    let last_task = last_end.map(|ended| {
        let ago = age(figures.elapsed_seconds - ended + shown.age);
        format!("last {qualifier}task ended {ago} ago")
    });
    let times = [
        Some(format!("{} elapsed", duration(figures.elapsed_seconds))),
        last_task,
        Some(format!("data {} old", age(shown.age))),
    ];
    let mut lines = page.items("Tasks", tasks.into_iter().flatten());
    lines.extend(page.items("Time", times.into_iter().flatten()));
    lines
}

fn data(shown: &ShownRun, page: TextPage) -> Vec<Line<'static>> {
    let figures = &shown.run().snapshot;
    let is_over = shown.run().status.has_ended();
    let mut links: Vec<_> = figures.transfers.iter().collect();
    links.sort_by_key(|link| std::cmp::Reverse(link.bytes));
    links.truncate(MOST_LINKS);
    links.sort_by_key(|link| (link.src, link.dst));
    let others = figures.transfers.len() - links.len();
    let links = links.iter().map(|link| match is_over || shown.state.is_outdated() {
        true => format!("{}→{} {}", link.src, link.dst, bytes(link.bytes)),
        false => format!("{}→{} {}/s", link.src, link.dst, bytes(link.bytes_per_second as u64)),
    });
    let mut lines =
        page.items("Transfers", links.chain((others > 0).then(|| format!("and {others} more"))));
    let used = figures.memory_used_bytes.iter().flatten().filter(|(_, used)| **used > 0);
    lines.extend(
        page.items("Memory", used.map(|(node, &used)| format!("node {node}: {}", bytes(used)))),
    );
    let traffic = [(&figures.mpi_sent_bytes, "sent"), (&figures.mpi_received_bytes, "received")];
    let totals = traffic.into_iter().filter_map(|(by_peer, way)| {
        let total = by_peer.as_ref()?.values().copied().reduce(u64::saturating_add)?;
        Some(format!("{} {way}", bytes(total)))
    });
    lines.extend(page.items("MPI", totals));
    lines
}

fn notes(entry: &RunEntry, page: TextPage) -> Vec<Line<'static>> {
    let notes = entry.notes.iter().flat_map(|note| page.paragraph("Note", note, Style::new()));
    let mut lines: Vec<_> = notes.collect();
    lines.extend(page.items("Trace", [entry.run.path.to_string()]));
    lines
}

fn tasks(figures: &Snapshot, page: TextPage) -> Vec<Line<'static>> {
    const COLUMNS: [Column; 6] = [
        Column::text("TASK", 12, 0),
        Column::text("ON", 6, 1),
        Column::figure("COUNT", 0),
        Column::figure("TOTAL", 2),
        Column::figure("MEDIAN", 0),
        Column::figure("P99", 3),
    ];
    let mut tasks: Vec<_> = figures.task_details.iter().collect();
    tasks.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let time = |seconds| format!("{:>9}", known(seconds, duration));
    let rows = tasks.iter().take(MOST_TASK_NAMES).map(|task| {
        let [name, kind, count] =
            [task.name.to_string(), task.kind.name().to_uppercase(), task.count.to_string()];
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
