//! The timeline and the charts for a client that asks for them: what its pixels can show, and of
//! that only the columns that it lacks.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::edition::Entry;
use super::to_json;
use crate::model::seconds;
use crate::model::timeline::{Charts, Found, Grid, Lane, Overview, TimelineView};

const MAX_COLUMNS: u64 = 4096;
/// Lanes times columns. With more lanes, columns get wider.
const MAX_CELLS: u64 = 400_000;
const CHART_POINTS: u64 = 120;
const CHARTS_PERIOD: Duration = Duration::from_millis(400);
/// Records of different threads are a little out of order.
const DISORDER: u64 = 20_000_000;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    View(ViewRequest),
    Inspect(Inspect),
}

#[derive(Deserialize)]
pub struct ViewRequest {
    #[serde(default)]
    request: u64,
    /// `None` ends the view.
    trace: Option<String>,
    /// `None` follows the run.
    end_seconds: Option<f64>,
    #[serde(default)]
    span_seconds: f64,
    #[serde(default)]
    columns: u64,
}

#[derive(Deserialize)]
pub struct Inspect {
    #[serde(default)]
    request: u64,
    lane: Lane,
    start_seconds: f64,
    end_seconds: f64,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "view")]
struct ViewMessage<'a> {
    request: u64,
    until_seconds: f64,
    step_seconds: f64,
    /// The columns to keep. The rows hold those from `first_column` on.
    columns: [u64; 2],
    first_column: u64,
    workers: Vec<Vec<u32>>,
    links: Vec<Vec<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    legend: Option<Legend<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    charts: Option<Charts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    whole_run: Option<Overview>,
}

#[derive(Serialize)]
struct Legend<'a> {
    workers: &'a [(u32, Arc<str>)],
    links: &'a [(u32, u32)],
    names: &'a [Arc<str>],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "inspection")]
struct Inspection<'a> {
    request: u64,
    found: Option<Found<'a>>,
}

#[derive(Default)]
pub struct Viewer {
    view: Option<ViewRequest>,
    inspect: Option<Inspect>,
    sent: Option<Sent>,
}

/// What the client has of its view.
struct Sent {
    revision: u64,
    /// The numbers of workers, links and names, which only grow.
    legend: [usize; 3],
    grid: Grid,
    settled: u64,
    /// When the charts were last sent, and of which revision.
    charts: (Instant, u64),
}

impl Viewer {
    /// A request replaces any of its type that has not been answered yet.
    pub fn ask(&mut self, request: Request) {
        match request {
            Request::View(view) => (self.view, self.sent) = (Some(view), None),
            Request::Inspect(inspect) => self.inspect = Some(inspect),
        }
    }

    pub fn trace(&self) -> Option<&str> {
        self.view.as_ref()?.trace.as_deref()
    }

    pub fn lacks(&self, entry: &Entry) -> bool {
        self.inspect.is_some() || self.lacks_view(entry)
    }

    fn lacks_view(&self, entry: &Entry) -> bool {
        self.sent
            .as_ref()
            .is_none_or(|sent| sent.revision != entry.revision || sent.wants_charts(entry.revision))
    }

    /// The messages that bring the client up to date with the viewed run.
    pub fn answer(&mut self, entry: &Entry) -> Vec<String> {
        let timeline = &entry.run.snapshot.timeline;
        let inspection = self.inspect.take().map(|inspect| {
            let times = nanoseconds(inspect.start_seconds)..nanoseconds(inspect.end_seconds);
            let found = timeline.find(inspect.lane, times);
            to_json(&Inspection { request: inspect.request, found })
        });
        let view = self.lacks_view(entry).then(|| self.view(timeline, entry.revision)).flatten();
        inspection.into_iter().chain(view).collect()
    }

    fn view(&mut self, timeline: &TimelineView, revision: u64) -> Option<String> {
        let request = self.view.as_ref()?;
        let TimelineView { workers, links, names, until, settled, .. } = timeline;
        let legend = [workers.len(), links.len(), names.len()];
        let (grid, times) = request.grid(timeline);
        let sent = self.sent.take().filter(|sent| {
            // A trace that was written over is read again from its start.
            let goes_on = sent.settled <= *settled && sent.grid.columns.start <= grid.columns.start;
            goes_on && sent.legend[..2] == legend[..2]
        });
        let first_column = sent.as_ref().map_or(grid.columns.start, |sent| {
            let changed = timeline.changed_since(sent.settled.saturating_sub(DISORDER));
            let lacking = sent.grid.columns.end.clamp(grid.columns.start, grid.columns.end);
            grid.first_unsettled(changed).min(lacking)
        });
        let news = Grid { columns: first_column..grid.columns.end, ..grid };
        let old_charts = sent.as_ref().filter(|sent| !sent.wants_charts(revision));
        let message = to_json(&ViewMessage {
            request: request.request,
            until_seconds: seconds(*until),
            step_seconds: seconds(grid.step),
            columns: [grid.columns.start, grid.columns.end],
            first_column,
            workers: timeline.draw_workers(&news),
            links: timeline.draw_links(&news),
            legend: Some(Legend { workers, links, names })
                .filter(|_| sent.as_ref().is_none_or(|sent| sent.legend != legend)),
            charts: old_charts.is_none().then(|| timeline.charts(times, CHART_POINTS)),
            whole_run: old_charts.is_none().then(|| timeline.overview(2 * CHART_POINTS)),
        });
        let charts = old_charts.map_or((Instant::now(), revision), |sent| sent.charts);
        self.sent = Some(Sent { revision, legend, grid, settled: *settled, charts });
        Some(message)
    }
}

impl Sent {
    fn wants_charts(&self, revision: u64) -> bool {
        self.charts.1 != revision && self.charts.0.elapsed() >= CHARTS_PERIOD
    }
}

impl ViewRequest {
    /// The columns of the view that the run has reached, and the times that the view shows.
    fn grid(&self, timeline: &TimelineView) -> (Grid, Range<u64>) {
        let lanes = (timeline.workers.len() + timeline.links.len()).max(1) as u64;
        let width = self.columns.min(MAX_COLUMNS).min(MAX_CELLS / lanes).max(1);
        let span = nanoseconds(self.span_seconds).max(1);
        let step = span.div_ceil(width);
        let end = self.end_seconds.map_or(timeline.until.max(span), nanoseconds);
        let start = end.saturating_sub(span);
        // The page scrolls smoothly by staying a little behind, and so needs a little more.
        let margin = if self.end_seconds.is_none() { span / 4 } else { 0 };
        let first = start.saturating_sub(margin) / step;
        let columns = first..end.min(timeline.until).div_ceil(step).max(first);
        (Grid { step, columns }, start..end)
    }
}

/// Negative times become 0, and absurd ones the largest.
fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}
