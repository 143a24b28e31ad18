//! What a snapshot shares of the timeline, and the questions that a viewer can ask of it.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Allowance;
use super::marks::{MarkLog, Marks};
use super::names::LongestSpans;
use super::raster::{Grid, draw};
use super::samples::SamplesView;
use super::span::{Page, Span};
use super::stored::StoredView;
use super::strip::Strip;
use crate::model::graph::ChainStep;
use crate::model::seconds;
use crate::starpu::WorkerKind;

/// A close-up holds this many tasks one by one, whatever the number of workers.
const CLOSE_UP_TASKS: u64 = 50_000;
/// Reducing a view leaves this many of its last spans as they are.
const LAST_SPANS: usize = 64;

/// Cloning it is cheap. Times are nanoseconds since the run's first record.
#[derive(Clone, Debug, Default)]
pub struct TimelineView {
    /// The time up to which the run is known.
    pub until: u64,
    /// The time of the latest record. A later one may still change what follows.
    pub settled: u64,
    /// The id and name of each lane's worker.
    pub workers: Arc<[(u32, Arc<str>)]>,
    /// The source and destination of each lane of transfers.
    pub links: Arc<[(u32, u32)]>,
    /// Task names, by their number in a cell's code.
    pub names: Arc<Vec<Arc<str>>>,
    /// The chain that held the run up. The pipeline takes it from the task graph.
    pub chain: Arc<[ChainStep]>,
    /// Set by whoever knows where the trace is, while it exists.
    pub reader: Option<Arc<dyn CloseUpReader>>,
    /// Set if this view only stands in for the real one.
    pub stored: Option<StoredView<TimelineView>>,
    /// The kind of each lane's worker.
    pub(super) kinds: Arc<[WorkerKind]>,
    pub(super) tasks: Arc<[Arc<Page>]>,
    pub(super) running: Arc<Page>,
    pub(super) transfers: Arc<[Arc<Page>]>,
    pub(super) longest: LongestSpans,
    pub(super) samples: SamplesView,
    pub(super) marks: MarkLog,
}

/// Decodes a part of a trace again, with `Timeline::start_close_up`.
pub trait CloseUpReader: Send + Sync + Debug {
    /// This may take seconds. An error is a sentence for the user.
    fn read(&self, times: Range<u64>) -> Result<TimelineView, String>;
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Worker(u16),
    Link(u16),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct EndedTask {
    name: Arc<str>,
    job: u64,
    worker: Arc<str>,
    start_seconds: f64,
    end_seconds: f64,
}

/// The longest task of one name on one kind of worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LongestTask {
    /// The number of its name.
    name: u16,
    kind: WorkerKind,
    lane: u16,
    start_seconds: f64,
    end_seconds: f64,
}

/// The tasks or transfers in a short range of time on one lane.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Found {
    count: u64,
    start_seconds: f64,
    end_seconds: f64,
    busy_seconds: f64,
    /// Of several tasks, the one that prevails.
    name: Option<Arc<str>>,
    job: Option<u64>,
    pub running: bool,
    /// A pause of tracing hides the task's start or its end.
    cut: bool,
    bytes: Option<u64>,
}

impl TimelineView {
    /// An empty view but for its strip. Each viewer calls `load` for the real one, on a thread of its own.
    pub fn deferred(
        strip: Strip,
        load: impl Fn() -> Option<TimelineView> + Send + Sync + 'static,
    ) -> TimelineView {
        TimelineView {
            stored: Some(StoredView { strip, load: Arc::new(load) }),
            ..TimelineView::default()
        }
    }

    pub fn strip(&self) -> Strip {
        match &self.stored {
            Some(stored) => stored.strip.clone(),
            None => Strip::of(&self.samples, self.until),
        }
    }

    /// The tasks that ended last, oldest first.
    pub fn recent_tasks(&self, count: usize) -> Vec<EndedTask> {
        let latest = self.tasks.iter().flat_map(|page| &page.spans).rev().take(count);
        let whole = |span: &&Span| span.count == 1 && !self.marks.borders_gap(span.start, span.end);
        let describe = |span: &Span| {
            Some(EndedTask {
                name: self.name_of(span)?,
                job: span.detail,
                worker: self.workers.get(usize::from(span.lane))?.1.clone(),
                start_seconds: seconds(span.start),
                end_seconds: seconds(span.end),
            })
        };
        let mut tasks: Vec<_> = latest.filter(whole).filter_map(describe).collect();
        tasks.reverse();
        tasks
    }

    pub fn longest_tasks(&self) -> Vec<LongestTask> {
        let describe = |&(kind, span): &(WorkerKind, Span)| LongestTask {
            name: span.name,
            kind,
            lane: span.lane,
            start_seconds: seconds(span.start),
            end_seconds: seconds(span.end),
        };
        self.longest.iter().flatten().map(describe).collect()
    }

    /// It grows whenever `longest_tasks` changes.
    pub fn longest_tasks_version(&self) -> u64 {
        self.longest.iter().flatten().fold(0, |sum, (_, span)| sum.wrapping_add(span.busy))
    }

    pub fn marks(&self, times: Range<u64>) -> Marks {
        self.marks.within(times, self.until)
    }

    pub fn draw_workers(&self, grid: &Grid, stressed_name: Option<u16>) -> Vec<Vec<u32>> {
        draw(self.tasks_within(grid.times()), self.workers.len(), grid, stressed_name)
    }

    pub fn draw_links(&self, grid: &Grid) -> Vec<Vec<u32>> {
        draw(within(&self.transfers, grid.times()), self.links.len(), grid, None)
    }

    /// The earliest time at which this view may differ from one that was settled up to `settled`.
    /// A transfer appears only once it has ended, and then from its start. So does a task whose
    /// start a pause has hidden.
    pub fn changed_since(&self, settled: u64) -> u64 {
        let after_gap = |span: &&Span| self.marks.borders_gap(span.start, u64::MAX);
        let tasks = within(&self.tasks, settled..u64::MAX).filter(|span| span.start < settled);
        let late = within(&self.transfers, settled..u64::MAX).chain(tasks.filter(after_gap));
        late.map(|span| span.start).fold(settled, u64::min)
    }

    /// Whether some of the tasks of these times are merged into a span that is wider than `step`.
    pub fn is_coarse(&self, times: Range<u64>, step: u64) -> bool {
        self.tasks_within(times).any(|span| !span.is_single() && span.length() > step)
    }

    /// Whether a close-up of these times would hold them task by task, and show more than this view.
    pub fn gains_from_close_up(&self, times: Range<u64>) -> bool {
        let tasks_of = |span: &Span| {
            let inside = span.end.min(times.end).saturating_sub(span.start.max(times.start));
            (f64::from(span.count) * (inside as f64 + 1.0) / (span.length() as f64 + 1.0)).ceil()
                as u64
        };
        let is_part = times.end.saturating_sub(times.start) < self.until / 4;
        (self.is_coarse(times.clone(), 0) || (is_part && self.lacks_samples(times.clone())))
            && self.tasks_within(times.clone()).map(tasks_of).sum::<u64>() <= CLOSE_UP_TASKS
    }

    /// What a pixel that covers `times` shows. A task that fills its middle half is named alone.
    pub fn find(&self, lane: Lane, times: Range<u64>) -> Option<Found> {
        let quarter = times.end.saturating_sub(times.start) / 4;
        let middle = times.start + quarter..times.end - quarter;
        let (mut spans, is_task): (Vec<_>, _) = match lane {
            Lane::Worker(lane) => {
                (self.tasks_within(times).filter(|span| span.lane == lane).collect(), true)
            }
            Lane::Link(lane) => {
                (within(&self.transfers, times).filter(|span| span.lane == lane).collect(), false)
            }
        };
        let fills = |span: &&&Span| span.start <= middle.start && span.end >= middle.end;
        if let Some(&span) = spans.iter().find(fills) {
            spans = vec![span];
        }
        let longest = *spans.iter().max_by_key(|span| span.busy)?;
        let sum = |of: fn(&Span) -> u64| spans.iter().copied().map(of).fold(0, u64::saturating_add);
        let count = sum(|span| span.count.max(1).into());
        let start = spans.iter().map(|span| span.start).min()?;
        let end = spans.iter().map(|span| span.end).max()?;
        let is_one_task = is_task && count == 1;
        Some(Found {
            count,
            start_seconds: seconds(start),
            end_seconds: seconds(end),
            busy_seconds: seconds(sum(|span| span.busy).min(end - start)),
            name: if is_task { self.name_of(longest) } else { None },
            job: is_one_task.then_some(longest.detail),
            running: is_one_task && self.is_running(longest),
            cut: is_one_task && self.marks.borders_gap(start, end),
            bytes: (!is_task).then(|| sum(|span| span.detail)),
        })
    }

    /// About how much memory its spans and samples take.
    pub fn memory_bytes(&self) -> usize {
        let spans: usize =
            self.tasks.iter().chain(&*self.transfers).map(|page| page.spans.len()).sum();
        spans * size_of::<Span>() + self.samples.iter().map(|sample| sample.bytes()).sum::<usize>()
    }

    /// The same run in about this many bytes of memory, and fewer once saved. It is evenly coarse.
    pub fn reduced_to(&self, bytes: usize) -> TimelineView {
        let allowance = Allowance::of(bytes);
        TimelineView {
            tasks: reduced(&self.tasks, allowance.tasks),
            transfers: reduced(&self.transfers, allowance.transfers),
            samples: self.samples.reduced_to(allowance.samples),
            ..self.clone()
        }
    }

    /// The ended tasks, the running ones and the transfers, for a page that has no server to ask.
    pub fn spans(&self) -> [Vec<impl Serialize + use<>>; 3] {
        let all = |pages: &[Arc<Page>]| within(pages, 0..u64::MAX).copied().collect::<Vec<Span>>();
        [all(&self.tasks), self.running.spans.clone(), all(&self.transfers)]
    }

    pub(super) fn tasks_within(&self, times: Range<u64>) -> impl Iterator<Item = &Span> {
        within(&self.tasks, times.clone()).chain(self.running.within(times))
    }

    /// The span must be one of this view's own, not a copy.
    pub(super) fn is_running(&self, span: &Span) -> bool {
        self.running.spans.as_ptr_range().contains(&std::ptr::from_ref(span))
    }

    fn name_of(&self, span: &Span) -> Option<Arc<str>> {
        self.names.get(usize::from(span.name)).cloned()
    }
}

fn within(pages: &[Arc<Page>], times: Range<u64>) -> impl Iterator<Item = &Span> {
    pages.iter().flat_map(move |page| page.within(times.clone()))
}

fn reduced(pages: &Arc<[Arc<Page>]>, bytes: usize) -> Arc<[Arc<Page>]> {
    let size = bytes / size_of::<Span>();
    if pages.iter().map(|page| page.spans.len()).sum::<usize>() <= size.max(LAST_SPANS) {
        return pages.clone();
    }
    let mut earlier: Vec<_> = pages.iter().flat_map(|page| &page.spans).copied().collect();
    let last = earlier.split_off(earlier.len() - LAST_SPANS);
    let merged = Page::merged(&[Arc::new(Page::new(earlier))], size.saturating_sub(LAST_SPANS));
    [merged, Page::new(last)].map(Arc::new).into()
}
