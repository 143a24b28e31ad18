//! The timeline and the charts for a client that asks for them: what its pixels can show, and of
//! that only the columns that it lacks.
//!
//! The socket passes each request to `Viewer::ask`. Whenever `is_behind` says so, it sends what
//! `catch_up` returns.

mod close_up;
mod loading;

use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use crate::api::view::{
    InspectRequest, Inspection, Legend, View, ViewRequest, ViewerMessage, ViewerRequest,
};
use crate::model::seconds;
use crate::model::timeline::{DISORDER, Found, Grid, TimelineView};
use crate::os::executor::Executor;
use crate::server::json::to_json;
use close_up::CloseUp;
use loading::Loading;

/// What viewers read from files, keyed by the run. Together they take no more than one core.
static READS: LazyLock<Arc<Executor>> = LazyLock::new(|| Executor::new("view"));

const MAX_COLUMNS: u64 = 4096;
/// Lanes times columns. With more lanes, columns get wider.
const MAX_CELLS: u64 = 400_000;
const CHART_POINTS: u64 = 120;
const CHARTS_PERIOD: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Viewer {
    view: Option<ViewRequest>,
    inspect: Option<InspectRequest>,
    sent: Option<SentView>,
    close_up: CloseUp,
    loading: Loading,
}

/// What the client has of its view.
struct SentView {
    revision: u64,
    /// The numbers of workers, links and names, which only grow.
    legend: [usize; 3],
    grid: Grid,
    settled: u64,
    charts: SentCharts,
}

#[derive(Clone, Copy)]
struct SentCharts {
    at: Instant,
    revision: u64,
    longest_tasks_version: u64,
}

impl Viewer {
    /// A request replaces any of its type that has not been answered yet.
    pub fn ask(&mut self, request: ViewerRequest) {
        match request {
            ViewerRequest::View(view) => {
                if view.trace.as_deref() != self.trace() {
                    self.close_up = CloseUp::default();
                    self.loading = Loading::default();
                }
                self.view = Some(view);
                self.sent = None;
            }
            ViewerRequest::Inspect(inspect) => self.inspect = Some(inspect),
            ViewerRequest::Find { .. } => {}
        }
    }

    pub fn trace(&self) -> Option<&str> {
        self.view.as_ref()?.trace.as_deref()
    }

    /// `revision` differs between any two states of the viewed run.
    pub fn is_behind(&self, revision: u64) -> bool {
        self.inspect.is_some() || self.lacks_view(revision)
    }

    /// The messages that bring the client up to date with the viewed run.
    pub fn catch_up(&mut self, timeline: &TimelineView, revision: u64) -> Vec<String> {
        let run_id = self.trace().unwrap_or_default().to_owned();
        let Some(timeline) = &self.loading.resolve(&run_id, timeline) else { return Vec::new() };
        let mut messages = Vec::new();
        if let Some(inspect) = self.inspect.take() {
            let found = self.find(timeline, &inspect);
            messages
                .push(ViewerMessage::Inspection(Inspection { request: inspect.request, found }));
        }
        if self.lacks_view(revision) {
            messages.extend(self.view(timeline, revision).map(Box::new).map(ViewerMessage::View));
        }
        messages.iter().map(to_json).collect()
    }

    fn lacks_view(&self, revision: u64) -> bool {
        let is_old = |sent: &SentView| sent.revision != revision || sent.charts.are_due(revision);
        self.sent.as_ref().is_none_or(is_old) || self.close_up.has_news()
    }

    fn find(&self, timeline: &TimelineView, inspect: &InspectRequest) -> Option<Found> {
        let times = nanoseconds(inspect.start_seconds)..nanoseconds(inspect.end_seconds);
        let close =
            self.close_up.covering(&times).map(|view| view.find(inspect.lane, times.clone()));
        match close {
            // A close-up ends before a long task does, and the whole run's view keeps those.
            Some(found) if found.as_ref().is_none_or(|found| !found.running) => found,
            _ => timeline.find(inspect.lane, times),
        }
    }

    fn view(&mut self, timeline: &TimelineView, revision: u64) -> Option<View> {
        let request = self.view.as_ref()?;
        let legend = [timeline.workers.len(), timeline.links.len(), timeline.names.len()];
        let (grid, times) = grid(request, timeline);
        if self.close_up.has_news() {
            self.sent = None;
        }
        let run_id = request.trace.as_deref().unwrap_or_default();
        let detail = self.close_up.prepare(
            run_id,
            timeline,
            &times,
            grid.step,
            request.end_seconds.is_some(),
        );
        let shown = self.close_up.covering(&times).unwrap_or(timeline);
        let sent = self.sent.take().filter(|sent| {
            // A trace that was written over is read again from its start.
            let goes_on =
                sent.settled <= timeline.settled && sent.grid.columns.start <= grid.columns.start;
            goes_on && sent.legend[..2] == legend[..2]
        });
        let first_column = sent.as_ref().map_or(grid.columns.start, |sent| {
            let changed = timeline.changed_since(sent.settled.saturating_sub(DISORDER));
            let lacking = sent.grid.columns.end.clamp(grid.columns.start, grid.columns.end);
            grid.first_unsettled(changed).min(lacking)
        });
        let news = Grid { columns: first_column..grid.columns.end, ..grid };
        let lacks_legend = sent.as_ref().is_none_or(|sent| sent.legend != legend);
        let mut view = View {
            request: request.request,
            until_seconds: seconds(timeline.until),
            step_seconds: seconds(grid.step),
            columns: [grid.columns.start, grid.columns.end],
            first_column,
            workers: shown.draw_workers(&news, request.stressed_name),
            links: shown.draw_links(&news),
            detail,
            legend: lacks_legend.then(|| Legend::of(timeline)),
            charts: None,
            whole_run: None,
            marks: None,
            longest: None,
            chain: None,
        };
        let charts = match sent.map(|sent| sent.charts) {
            Some(charts) if !charts.are_due(revision) => charts,
            earlier => {
                let version = timeline.longest_tasks_version();
                let lacks_longest =
                    earlier.is_none_or(|sent| sent.longest_tasks_version != version);
                view.charts = Some(shown.charts(times, CHART_POINTS));
                view.whole_run = Some(timeline.overview(2 * CHART_POINTS));
                view.marks = Some(shown.marks(grid.times()));
                view.chain = request.chain.then(|| timeline.chain.to_vec());
                view.longest = lacks_longest.then(|| timeline.longest_tasks());
                SentCharts { at: Instant::now(), revision, longest_tasks_version: version }
            }
        };
        self.sent = Some(SentView { revision, legend, grid, settled: timeline.settled, charts });
        Some(view)
    }
}

impl SentCharts {
    fn are_due(&self, revision: u64) -> bool {
        self.revision != revision && self.at.elapsed() >= CHARTS_PERIOD
    }
}

/// The columns of the view that the run has reached, and the times that the view shows.
fn grid(request: &ViewRequest, timeline: &TimelineView) -> (Grid, Range<u64>) {
    let lanes = (timeline.workers.len() + timeline.links.len()).max(1) as u64;
    let width = request.columns.min(MAX_COLUMNS).min(MAX_CELLS / lanes).max(1);
    let span = nanoseconds(request.span_seconds).max(1);
    let step = span.div_ceil(width);
    let end = request.end_seconds.map_or(timeline.until.max(span), nanoseconds);
    let start = end.saturating_sub(span);
    // The page scrolls smoothly by staying a little behind, and so needs a little more.
    let margin = if request.end_seconds.is_none() { span / 4 } else { 0 };
    let first = start.saturating_sub(margin) / step;
    let columns = first..end.min(timeline.until).div_ceil(step).max(first);
    (Grid { step, columns }, start..end)
}

/// Negative times become 0, and absurd ones the largest.
fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}
