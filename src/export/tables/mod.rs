//! A run as six tables, for pandas, R and DuckDB.
//!
//! Each rank's [`Tables`] gathers [`Rows`], which are taken away in batches to the [`TableFiles`].
//! The messages follow once all ranks are read.

mod columns;
mod files;

use std::sync::Arc;

pub use columns::{Rows, Table};
pub use files::{TableFiles, TableFormat};

use crate::model::{Change, Execution, Handle, JobTable, Model, QueueStep, Sink, Transfer};
use crate::pipeline::merge::{Clock, MergedRank, Received, SentMessage};
use crate::starpu::TaskFact;

/// Each batch becomes one row group in Parquet.
pub const BATCH_ROWS: usize = 1 << 16;

/// What is known of a task before it runs.
#[derive(Clone, Copy, Default)]
struct PendingTask {
    submitted: Option<(u64, i64)>,
    ready: Option<u64>,
    tag: Option<u64>,
}

pub struct Tables {
    rank: Option<u32>,
    clock: Clock,
    host: Arc<str>,
    pending: JobTable<PendingTask>,
    /// By `Table::ALL`.
    pub rows: [Rows; Table::ALL.len()],
}

impl Tables {
    pub fn new(place: &MergedRank, host: &str) -> Tables {
        Tables {
            rank: place.rank,
            clock: place.clock,
            host: host.into(),
            pending: JobTable::default(),
            rows: Table::ALL.map(Rows::new),
        }
    }

    /// A program without MPI is rank 0.
    fn rank(&self, model: &Model) -> u32 {
        self.rank.or(model.rank()).unwrap_or(0)
    }

    #[inline]
    fn row(&mut self, model: &Model, table: Table) -> columns::Row<'_> {
        let rank = self.rank(model);
        self.rows[table as usize].row(rank)
    }

    fn add_task(
        &mut self,
        model: &Model,
        time: u64,
        worker: usize,
        (job, size): (u64, u64),
        task: Option<&Execution>,
    ) {
        let known = self.pending.get(job).copied().unwrap_or_default();
        let at = {
            let clock = self.clock;
            move |time| clock.at(time)
        };
        self.row(model, Table::Tasks)
            .unsigned(job)
            .text(task.map(|task| model.name(task.name)))
            .integer(Some(model.workers()[worker].id.into()))
            .seconds(task.map(|task| at(task.start)))
            .seconds(at(time))
            .seconds(known.submitted.map(|(time, _)| at(time)))
            .seconds(known.ready.map(at))
            .integer(known.submitted.map(|(_, priority)| priority))
            .integer(task.map(|task| task.iterations[0]).filter(|&iteration| iteration >= 0))
            .unsigned(known.tag)
            .unsigned(size)
            .real(task.map(|task| task.kiloflops as f64 * 1e3).filter(|&flops| flops > 0.0));
    }

    fn add_dependency(&mut self, model: &Model, jobs: [Option<u64>; 2], tags: [Option<u64>; 2]) {
        let row = self.row(model, Table::Dependencies);
        row.unsigned(jobs[0]).unsigned(jobs[1]).unsigned(tags[0]).unsigned(tags[1]);
    }

    fn add_transfer(&mut self, model: &Model, time: u64, transfer: &Transfer) {
        let data = model.handle(transfer.handle);
        let [start, end] = [transfer.start, time].map(|time| self.clock.at(time));
        self.row(model, Table::Transfers)
            .integer(Some(transfer.src.into()))
            .integer(Some(transfer.dst.into()))
            .unsigned(transfer.bytes)
            .seconds(start)
            .seconds(end)
            .unsigned(data.map(Handle::number))
            .text(data.and_then(|data| data.name.as_ref()));
    }

    fn add_data(&mut self, model: &Model, data: &Handle) {
        let coordinate = |axis: usize| data.coordinates.get(axis).map(|&it| i64::from(it as i32));
        self.row(model, Table::Data)
            .unsigned(data.number())
            .text(data.name.as_ref())
            .unsigned(data.size)
            .integer(Some(data.home_node.into()).filter(|&node| node >= 0))
            .integer(data.owner.map(i64::from))
            .integer(coordinate(0))
            .integer(coordinate(1))
            .integer(coordinate(2))
            .text(data.description.as_ref());
    }

    #[cold]
    fn end(&mut self, model: &Model) {
        model.handles().into_iter().for_each(|(_, data)| self.add_data(model, data));
        let host = self.host.clone();
        for worker in model.workers() {
            self.row(model, Table::Workers)
                .integer(Some(worker.id.into()))
                .text(Some(&worker.name))
                .text(Some(&worker.kind.name().into()))
                .integer(Some(worker.device.into()))
                .integer(Some(worker.node.into()))
                .text(Some(&host));
        }
    }
}

impl Sink for Tables {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        match change {
            Change::TaskSubmitted(submit) => {
                self.pending.entry(submit.job).submitted =
                    Some((time, (submit.priority as i32).into()))
            }
            Change::Queue { step: QueueStep::Push, job, .. } => {
                if let Some(task) = self.pending.get_mut(job) {
                    task.ready = Some(time);
                }
            }
            Change::TaskFact(TaskFact::Tag { tag, job }) => self.pending.entry(job).tag = Some(tag),
            Change::TaskFact(TaskFact::Dependency { before, after, .. }) => {
                self.add_dependency(model, [Some(before), Some(after)], [None; 2])
            }
            Change::TaskFact(TaskFact::TagDependency { before, after }) => {
                self.add_dependency(model, [None; 2], [Some(before), Some(after)])
            }
            Change::TaskEnded { worker, job, execution, size, is_counted: true, .. } => {
                self.add_task(model, time, worker, (job, size), execution)
            }
            Change::TaskDone { job } => _ = self.pending.remove(job),
            Change::TransferEnded(transfer) => self.add_transfer(model, time, transfer),
            Change::Unregistered { data: Some(data), .. } => self.add_data(model, data),
            Change::Resumed => self.pending = JobTable::default(),
            Change::Ended => self.end(model),
            _ => {}
        }
    }
}

/// Adds a row to the table of messages.
pub fn add_message(rows: &mut Rows, rank: u32, send: &SentMessage, receive: Option<&Received>) {
    rows.row(rank)
        .integer(Some(send.peer.into()))
        .integer(Some(send.tag))
        .unsigned(send.bytes)
        .seconds(send.time)
        .seconds(receive.map(|receive| receive.time))
        .unsigned(send.job)
        .unsigned(receive.and_then(|receive| receive.job))
        .unsigned(send.data)
        .text(send.name.as_ref());
}
