//! The whole run for the page, coarser with age, in bounded memory.
//!
//! A `Timeline` follows the model as one of its sinks. Each snapshot takes a `TimelineView` of it,
//! which shares its pages. A viewer asks the view for rows of pixels, charts, marks and single
//! tasks. A result keeps a view that is `reduced_to` a few megabytes; where that has merged the
//! tasks, a `CloseUpReader` decodes a short range again.

mod charts;
mod fine_charts;
mod marks;
mod names;
mod raster;
mod rebuilding;
mod samples;
mod span;
mod stored;
mod strip;
mod track;
mod view;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Change, Execution, KindTotals, Model, NameId, Sink, Totals, Transfer};
use crate::starpu::{Classes, NoteEvent};
use marks::MarkLog;
use names::NameNumbers;
use samples::Samples;
use span::{Page, Span};
use track::Track;

pub use charts::{Charts, Overview};
pub use marks::Marks;
pub use raster::Grid;
pub use strip::Strip;
pub use view::{CloseUpReader, EndedTask, Found, Lane, LongestTask, TimelineView};

/// The memory of the view that a result keeps. It takes less on disk.
pub const RESULT_BYTES: usize = 4 << 20;
/// Pairs of memory nodes with a lane and a curve of their own.
const MAX_LINKS: usize = 128;
/// Records of different threads may be out of order by this many nanoseconds.
pub const DISORDER: u64 = 20_000_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Timeline {
    /// Its lanes index `Model::workers`.
    tasks: Track,
    /// Its lanes index `links`.
    transfers: Track,
    /// Source and destination, in order of appearance.
    links: Vec<(u32, u32)>,
    transfers_without_lane: u64,
    names: NameNumbers,
    samples: Samples,
    marks: MarkLog,
    /// When the latest pause of tracing ended. No task is drawn across that pause.
    resumed_at: u64,
    /// The open gap is damage, and ends with the next record of a task.
    in_damage: bool,
    /// The only times that are kept, if the timeline is a close-up.
    close_up: Option<Range<u64>>,
}

/// What each of the timeline's caps has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Losses {
    /// Tasks that are shown under `OTHER_NAME`.
    pub task_names: u64,
    /// Transfers that have no lane.
    pub links: u64,
    /// Events of the program that were left out.
    pub marks: u64,
    /// Tasks and transfers that were merged into others to keep to the share of memory.
    pub spans: u64,
}

/// How a number of bytes is dealt to the parts that can do with less.
struct Allowance {
    tasks: usize,
    transfers: usize,
    samples: usize,
}

impl Allowance {
    fn of(bytes: usize) -> Allowance {
        Allowance { tasks: bytes / 5 * 3, transfers: bytes / 5, samples: bytes / 5 }
    }
}

impl Timeline {
    /// Lets the sample that was just taken, if any, get the causes that the model does not know.
    #[inline(always)]
    pub fn correct_new_sample(&mut self, correct: impl Fn(u64, &mut [KindTotals])) {
        if self.samples.has_new {
            self.samples.correct_latest(correct);
        }
    }

    /// `correct` is as for `correct_new_sample`.
    pub fn view(
        &self,
        model: &Model,
        until: u64,
        correct: impl Fn(u64, &mut [KindTotals]),
    ) -> TimelineView {
        let mut samples = self.samples.view(model, until, &self.links);
        samples.correct_latest(correct);
        let workers = model.workers();
        let running = workers.iter().enumerate().flat_map(|(lane, worker)| {
            model.running_on(worker).iter().map(move |task| self.task_span(lane, task, until))
        });
        TimelineView {
            until,
            settled: model.now(),
            workers: workers.iter().map(|worker| (worker.id, worker.name.clone())).collect(),
            links: self.links.as_slice().into(),
            names: self.names.texts.clone(),
            chain: Arc::default(),
            reader: None,
            stored: None,
            kinds: workers.iter().map(|worker| worker.kind).collect(),
            tasks: self.tasks.pages(),
            running: Arc::new(Page::new(running.collect())),
            transfers: self.transfers.pages(),
            longest: self.names.longest.clone(),
            samples,
            marks: self.marks.clone(),
        }
    }

    /// Merges spans and drops samples, now and from now on, to stay within this many bytes. A dozen
    /// spans for each lane are kept, however small the share is.
    pub fn set_memory_share(&mut self, model: &Model, bytes: usize) {
        let allowance = Allowance::of(bytes.saturating_sub(self.fixed_bytes()));
        self.tasks.limit_to(allowance.tasks, model.workers().len());
        self.transfers.limit_to(allowance.transfers, self.links.len());
        self.samples.limit_to(allowance.samples);
    }

    pub fn losses(&self) -> Losses {
        Losses {
            task_names: self.names.over_limit,
            links: self.transfers_without_lane,
            marks: self.marks.events_dropped,
            spans: self.tasks.merged_early + self.transfers.merged_early,
        }
    }

    /// Bytes were skipped, so what happened since the latest record is not known.
    pub fn note_damage(&mut self, model: &Model) {
        if !self.marks.is_in_gap() {
            self.marks.open_gap(model.now());
            self.in_damage = true;
            self.samples.due = 0;
        }
    }

    /// Forgets the past, and from now on keeps only these times, which have not begun yet.
    pub fn start_close_up(&mut self, times: Range<u64>) {
        self.tasks = Track::default();
        self.transfers = Track::default();
        self.samples.start_close_up();
        self.marks.start_close_up();
        self.close_up = Some(times);
    }

    /// Whether the model is past the close-up. A task that ends much later is not waited for.
    pub fn has_close_up(&self, model: &Model) -> bool {
        let Some(times) = &self.close_up else { return true };
        let past = model.now().saturating_sub(times.end).saturating_sub(DISORDER);
        let mut running = model.workers().iter().flat_map(|worker| model.running_on(worker));
        past > times.end.saturating_sub(times.start)
            || (past > 0 && running.all(|task| task.start >= times.end))
    }

    fn fixed_bytes(&self) -> usize {
        self.names.bytes() + self.marks.bytes()
    }

    #[inline]
    fn keeps(&self, start: u64, end: u64) -> bool {
        self.close_up.as_ref().is_none_or(|times| start < times.end && end >= times.start)
    }

    #[inline]
    fn task_span(&self, lane: usize, task: &Execution, end: u64) -> Span {
        let start = task.start.max(self.resumed_at);
        Span::new(lane, start..end, self.names.number(task.name), task.job)
    }

    #[inline]
    fn add_task(&mut self, model: &Model, span: Span) {
        if self.keeps(span.start, span.end) {
            self.tasks.push(span, model.workers().len());
        }
    }

    #[inline]
    fn start_task(&mut self, model: &Model, task: &Execution) {
        self.names.meet(model, task.name);
        if task.iterations[0] >= self.marks.next_iteration {
            if self.keeps(task.start, task.start) {
                self.marks.start_iteration(task.start, task.iterations[0]);
            }
            self.marks.next_iteration = task.iterations[0].saturating_add(1);
        }
    }

    #[inline]
    fn end_task(&mut self, model: &Model, lane: usize, task: &Execution, time: u64) {
        let span = self.task_span(lane, task, time);
        self.add_task(model, span);
        self.names.note_length(
            model.workers()[lane].kind,
            Span::new(lane, task.start..time, span.name, task.job),
        );
        self.sample_if_due(model);
    }

    /// Unless records were lost, such a task started during the latest pause.
    #[cold]
    fn end_task_without_start(&mut self, model: &Model, lane: usize, job: u64, time: u64) {
        if self.resumed_at > 0 && !model.is_damaged() {
            self.names.meet(model, NameId::UNKNOWN);
            let name = self.names.number(NameId::UNKNOWN);
            self.add_task(model, Span::new(lane, self.resumed_at..time, name, job));
        }
    }

    fn add_transfer(&mut self, transfer: &Transfer, end: u64) {
        let link = (transfer.src, transfer.dst);
        let lane = match self.links.iter().position(|&known| known == link) {
            Some(lane) => lane,
            None if self.links.len() < MAX_LINKS => {
                self.links.push(link);
                self.links.len() - 1
            }
            None => return self.transfers_without_lane += 1,
        };
        if self.keeps(transfer.start, end) {
            let span = Span::new(lane, transfer.start..end, 0, transfer.bytes);
            self.transfers.push(span, self.links.len());
        }
    }

    #[cold]
    fn add_note(&mut self, note: NoteEvent, time: u64) {
        let text = match note {
            NoteEvent::Program(text) => String::from_utf8_lossy(text.bytes()),
            NoteEvent::User { code, .. } => format!("user event {code}").into(),
            _ => return,
        };
        // StarPU records these two around a pause, which shows as a gap.
        if self.keeps(time, time) && !matches!(&*text, "start_profiling" | "stop_profiling") {
            self.marks.add_event(time, &text);
        }
    }

    /// Opens a gap if tasks are no longer recorded, or closes it. Returns whether it did either.
    #[cold]
    fn follow_recording(&mut self, model: &Model) -> bool {
        let is_blind = !model.workers().is_empty() && !model.classes().has(Classes::TASK);
        if self.in_damage || is_blind == self.marks.is_in_gap() {
            return false;
        }
        let now = model.now();
        if is_blind {
            self.marks.open_gap(now);
            for (lane, worker) in model.workers().iter().enumerate() {
                for task in model.running_on(worker) {
                    self.add_task(model, Span { count: 0, ..self.task_span(lane, task, now) });
                }
            }
        } else {
            self.marks.close_gap(now);
            self.resumed_at = now;
        }
        true
    }

    #[inline]
    fn sample_if_due(&mut self, model: &Model) {
        if model.now() >= self.samples.due {
            self.sample_now(model);
        }
    }

    #[cold]
    fn sample_now(&mut self, model: &Model) {
        if std::mem::take(&mut self.in_damage) {
            self.marks.close_gap(model.now());
        }
        self.samples.take(model, &model.totals(model.now()), &self.links, self.close_up.as_ref());
    }

    #[cold]
    fn tick(&mut self, model: &Model, totals: &Totals) {
        self.follow_recording(model);
        self.samples.take(model, totals, &self.links, self.close_up.as_ref());
        if self.in_damage {
            self.samples.due = 0;
        }
    }
}

impl Sink for Timeline {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        match change {
            Change::Queue { .. } | Change::TaskSubmitted(_) => {
                self.sample_if_due(model);
                self.samples.note_queue(model);
            }
            Change::TaskStarted { execution, .. } => self.start_task(model, execution),
            Change::TaskEnded { worker, execution: Some(task), .. } => {
                self.end_task(model, worker, task, time)
            }
            Change::TaskEnded { worker, job, .. } => {
                self.end_task_without_start(model, worker, job, time)
            }
            Change::TransferEnded(transfer) => self.add_transfer(transfer, time),
            Change::Note { note, .. } => self.add_note(note, time),
            // A share must not be spread over a time in which no worker was up or traced.
            Change::WorkerReady { .. } | Change::Resumed | Change::Settled => {
                if self.follow_recording(model) {
                    self.sample_now(model);
                } else {
                    self.sample_if_due(model);
                }
            }
            Change::Tick(totals) => self.tick(model, totals),
            _ => {}
        }
    }

    fn memory_bytes(&self) -> usize {
        self.tasks.bytes() + self.transfers.bytes() + self.samples.bytes() + self.fixed_bytes()
    }

    fn shed(&mut self, model: &Model, keep_bytes: usize) -> u64 {
        let before = self.losses().spans;
        self.set_memory_share(model, keep_bytes);
        self.losses().spans - before
    }
}
