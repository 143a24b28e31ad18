//! The whole run for the live page, coarser with age, in bounded memory.

mod charts;
mod raster;
mod samples;
mod track;
mod view;

use std::sync::Arc;

use super::snapshot::OTHER_TASKS;
use super::{Change, Execution, Model, NameId, Sink, Transfer};
use samples::Samples;
use track::{Page, Span, Track};

pub use charts::{Charts, Overview};
pub use raster::Grid;
pub use view::{Found, Lane, RecentTask, TimelineView};

/// Task names that are told apart; the rest are shown as one.
const MAX_NAMES: usize = 1024;
/// Pairs of memory nodes with a lane and a curve of their own.
const MAX_LINKS: usize = 128;

/// Follows the model.
#[derive(Default)]
pub struct Timeline {
    /// Its lanes index `Model::workers`.
    tasks: Track,
    /// Its lanes index `links`.
    transfers: Track,
    /// Source and destination, in order of appearance.
    links: Vec<(u32, u32)>,
    names: Names,
    samples: Samples,
}

impl Timeline {
    pub fn view(&self, model: &Model, until: u64) -> TimelineView {
        let running = model.workers().iter().enumerate().flat_map(|(lane, worker)| {
            model.running_on(worker).iter().map(move |task| self.task_span(lane, task, until))
        });
        TimelineView {
            until,
            settled: model.now(),
            workers: model
                .workers()
                .iter()
                .map(|worker| (worker.id, worker.name.clone()))
                .collect(),
            links: self.links.as_slice().into(),
            names: self.names.texts.clone(),
            tasks: self.tasks.pages(),
            running: Arc::new(Page::new(running.collect())),
            transfers: self.transfers.pages(),
            samples: self.samples.view(model, until, &self.links),
        }
    }

    #[inline]
    fn task_span(&self, lane: usize, task: &Execution, end: u64) -> Span {
        Span::new(lane, task.start..end, self.names.number(task.name), task.job)
    }

    #[inline]
    fn add_task(&mut self, model: &Model, lane: usize, task: &Execution, end: u64) {
        self.tasks.push(self.task_span(lane, task, end), model.workers().len());
    }

    fn add_transfer(&mut self, transfer: &Transfer, end: u64) {
        let link = (transfer.src, transfer.dst);
        let lane = match self.links.iter().position(|&known| known == link) {
            Some(lane) => lane,
            None if self.links.len() < MAX_LINKS => {
                self.links.push(link);
                self.links.len() - 1
            }
            None => return,
        };
        let span = Span::new(lane, transfer.start..end, 0, transfer.bytes);
        self.transfers.push(span, self.links.len());
    }
}

impl Sink for Timeline {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        match change {
            Change::Queue { .. } | Change::TaskSubmitted(_) => {
                self.samples.note_queue(model, &self.links)
            }
            Change::TaskStarted { execution, .. } => self.names.meet(model, execution.name),
            Change::TaskEnded { worker, execution: Some(task), .. } => {
                self.add_task(model, worker, task, time);
                self.samples.take_if_due(model, &self.links);
            }
            Change::TransferEnded(transfer) => self.add_transfer(transfer, time),
            // A share must not be spread over a time in which no worker was up or traced.
            Change::WorkerReady { .. } | Change::Resumed | Change::Settled => {
                self.samples.take_if_due(model, &self.links)
            }
            Change::Tick(totals) => self.samples.take(model, totals, &self.links),
            _ => {}
        }
    }
}

/// Numbers the names of the tasks that have run. Number 0 stands for those beyond the limit.
struct Names {
    texts: Arc<Vec<Arc<str>>>,
    by_id: Vec<u16>,
}

impl Default for Names {
    fn default() -> Self {
        Names { texts: Arc::new(vec![OTHER_TASKS.into()]), by_id: Vec::new() }
    }
}

impl Names {
    #[inline]
    fn number(&self, name: NameId) -> u16 {
        self.by_id.get(name.index()).copied().unwrap_or(0)
    }

    #[inline]
    fn meet(&mut self, model: &Model, name: NameId) {
        if self.number(name) == 0 && name != NameId::OTHER && self.texts.len() < MAX_NAMES {
            self.add(model, name);
        }
    }

    #[cold]
    fn add(&mut self, model: &Model, name: NameId) {
        self.by_id.resize(self.by_id.len().max(name.index() + 1), 0);
        self.by_id[name.index()] = self.texts.len() as u16;
        Arc::make_mut(&mut self.texts).push(model.name(name).clone());
    }
}
