//! What a snapshot shares of the timeline, and the questions that a viewer can ask of it.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::raster::{Grid, draw};
use super::samples::SamplesView;
use super::track::{Page, Span};
use crate::model::seconds;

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
    pub(super) tasks: Arc<[Arc<Page>]>,
    pub(super) running: Arc<Page>,
    pub(super) transfers: Arc<[Arc<Page>]>,
    pub(super) samples: SamplesView,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Worker(u16),
    Link(u16),
}

#[derive(Serialize)]
pub struct RecentTask<'a> {
    name: &'a str,
    job: u64,
    worker: &'a str,
    start_seconds: f64,
    end_seconds: f64,
}

/// The tasks or transfers in a short range of time on one lane.
#[derive(Serialize)]
pub struct Found<'a> {
    count: u64,
    start_seconds: f64,
    end_seconds: f64,
    busy_seconds: f64,
    /// Of several tasks, the one that prevails.
    name: Option<&'a str>,
    job: Option<u64>,
    running: bool,
    bytes: Option<u64>,
}

impl TimelineView {
    /// The tasks that ended last, oldest first.
    pub fn recent_tasks(&self, count: usize) -> Vec<RecentTask<'_>> {
        let latest = self.tasks.iter().flat_map(|page| &page.spans).rev().take(count);
        let describe = |span: &Span| RecentTask {
            name: &self.names[usize::from(span.name)],
            job: span.detail,
            worker: &self.workers[usize::from(span.lane)].1,
            start_seconds: seconds(span.start),
            end_seconds: seconds(span.end),
        };
        let mut tasks: Vec<_> = latest.map(describe).collect();
        tasks.reverse();
        tasks
    }

    pub fn draw_workers(&self, grid: &Grid) -> Vec<Vec<u32>> {
        draw(self.tasks_within(grid.times()), self.workers.len(), grid)
    }

    pub fn draw_links(&self, grid: &Grid) -> Vec<Vec<u32>> {
        draw(within(&self.transfers, grid.times()), self.links.len(), grid)
    }

    /// The earliest time at which this view may differ from one that was settled up to `settled`.
    /// A transfer appears only once it has ended, and then from its start.
    pub fn changed_since(&self, settled: u64) -> u64 {
        within(&self.transfers, settled..u64::MAX).map(|span| span.start).fold(settled, u64::min)
    }

    /// What a pixel that covers `times` shows. A task that fills its middle half is named alone.
    pub fn find(&self, lane: Lane, times: Range<u64>) -> Option<Found<'_>> {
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
        let count = sum(|span| span.count.into());
        let start = spans.iter().map(|span| span.start).min()?;
        let end = spans.iter().map(|span| span.end).max()?;
        Some(Found {
            count,
            start_seconds: seconds(start),
            end_seconds: seconds(end),
            busy_seconds: seconds(sum(|span| span.busy).min(end - start)),
            name: is_task.then(|| &*self.names[usize::from(longest.name)]),
            job: (is_task && count == 1).then_some(longest.detail),
            running: count == 1
                && self.running.spans.iter().any(|span| std::ptr::eq(span, longest)),
            bytes: (!is_task).then(|| sum(|span| span.detail)),
        })
    }

    fn tasks_within(&self, times: Range<u64>) -> impl Iterator<Item = &Span> {
        within(&self.tasks, times.clone()).chain(self.running.within(times))
    }
}

fn within(pages: &[Arc<Page>], times: Range<u64>) -> impl Iterator<Item = &Span> {
    pages.iter().flat_map(move |page| page.within(times.clone()))
}
