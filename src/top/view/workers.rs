//! How busy each kind of worker is, and what each worker does now.

use std::collections::VecDeque;

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::typeset::{TextPage, cut};
use super::{age, colour, compact, known, words};
use crate::api::severity::Severity;
use crate::model::account::KindAccount;
use crate::model::snapshot::WorkerFigures;
use crate::model::vocabulary::WorkerState;
use crate::text::percent;
use crate::top::shown::{ShownRun, ShownState};

const BAR_WIDTH: usize = 20;
/// More workers get one character each.
const MOST_NAMED_WORKERS: usize = 12;
const WORKER_WIDTH: usize = 22;
const SYMBOLS: [(&str, &str); 4] =
    [("█", "executing"), ("▒", "fetching"), ("░", "runtime"), ("·", "sleeping")];

pub fn kinds(shown: &ShownRun, page: TextPage) -> Vec<Line<'static>> {
    let run = shown.run();
    let style = colour(shown.state);
    let is_current = !run.status.has_ended() && !shown.state.is_outdated();
    let mut lines = Vec::new();
    for (at, kind) in run.snapshot.kinds.iter().enumerate() {
        let share = run.busy_share(kind);
        let filled = (share.unwrap_or(0.0).clamp(0.0, 1.0) * BAR_WIDTH as f64).round() as usize;
        let flops = if is_current { kind.recent_flops_per_second } else { None };
        let flops = flops.map(|flops| format!("{:>5} GFlop/s", compact(flops / 1e9)));
        let mut line = Line::from(vec![
            format!("{:9} ", format!("{} {}", kind.workers, kind.kind.name().to_uppercase())).dim(),
            Span::styled("━".repeat(filled), style),
            "┄".repeat(BAR_WIDTH - filled).dim(),
            format!(
                " {:>4} busy  {}",
                known(share, percent),
                flops.map_or(String::new(), |text| text + "  ")
            )
            .into(),
        ]);
        if at == 0 && shown.busy_history.len() > 2 && !shown.state.is_outdated() {
            let room = page.width.saturating_sub(line.width());
            line.push_span(Span::styled(sparkline(shown.busy_history, room), style));
        }
        lines.push(line);
        let account = run.snapshot.account.as_ref().and_then(|account| account.kind(kind.kind));
        let mut losses = account.map(losses).unwrap_or_default();
        if let Some(last) = losses.last_mut()
            && !run.status.has_ended()
        {
            last.push_str(" (since the first task)");
        }
        lines.extend(page.items("  lost to", losses));
    }
    lines
}

fn sparkline(shares: &VecDeque<f64>, width: usize) -> String {
    let levels = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let latest = shares.iter().skip(shares.len().saturating_sub(width));
    latest.map(|share| levels[(share.clamp(0.0, 1.0) * 7.0).round() as usize]).collect()
}

/// The three largest parts of the computation that are not executing.
fn losses(account: &KindAccount) -> Vec<String> {
    let shares = account.losses();
    let mut causes: Vec<_> = shares.filter(|&(_, share)| share >= 0.01).collect();
    causes.sort_by(|a, b| b.1.total_cmp(&a.1));
    causes.truncate(3);
    causes.iter().map(|(name, share)| format!("{} {}", words(name), percent(*share))).collect()
}

pub fn workers(shown: &ShownRun, page: TextPage) -> Vec<Line<'static>> {
    let workers = &shown.run().snapshot.worker_details;
    let page = TextPage { wraps: true, ..page };
    let label = match shown.state {
        ShownState::Known(Severity::Finished) => return Vec::new(),
        ShownState::Known(Severity::Aborted | Severity::Stale) | ShownState::Offline => "Last seen",
        _ => "Workers",
    };
    if workers.len() <= MOST_NAMED_WORKERS {
        return page.flow(label, workers.iter().map(|worker| named(shown, worker)), "  ");
    }
    let cell = |worker: &WorkerFigures| match symbol(worker) {
        "█" => Span::styled("█", colour(shown.state)),
        other => other.into(),
    };
    let mut lines = page.flow(label, workers.iter().map(cell), "");
    let legend = SYMBOLS.iter().filter_map(|&(mark, meaning)| {
        let count = workers.iter().filter(|worker| symbol(worker) == mark).count();
        (count > 0).then(|| format!("{mark} {count} {meaning}").dim())
    });
    lines.extend(page.flow(" ", legend, "   "));
    lines
}

/// "CPU0 gemm 42s", or "CPU1 sleeping".
fn named(shown: &ShownRun, worker: &WorkerFigures) -> Span<'static> {
    let name = cut(worker.name.to_string().into(), WORKER_WIDTH / 2);
    let Some(task) = worker.running.first() else {
        return padded(format!("{name} {}", worker.state)).dim();
    };
    let running_for = shown.run().snapshot.elapsed_seconds - task.since_seconds;
    let time = if running_for >= 1.0 { format!(" {}", age(running_for)) } else { String::new() };
    let room = WORKER_WIDTH.saturating_sub(name.width() + 1 + time.len());
    padded(format!("{name} {}{time}", cut(task.name.to_string().into(), room)))
}

fn padded(text: String) -> Span<'static> {
    let fill = " ".repeat(WORKER_WIDTH.saturating_sub(Span::raw(&text).width()));
    (text + &fill).into()
}

fn symbol(worker: &WorkerFigures) -> &'static str {
    let state = match worker.state {
        WorkerState::Scheduling | WorkerState::Overhead => "runtime",
        state => state.name(),
    };
    SYMBOLS.iter().find(|&&(_, meaning)| meaning == state).map_or("?", |&(symbol, _)| symbol)
}
