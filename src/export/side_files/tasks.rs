//! tasks.rec: a record for each task.

use smallvec::SmallVec;

use super::{RankContext, escape};
use crate::export::buffer::Buffer;
use crate::export::parameters::Parameters;
use crate::model::{Model, NameId};
use crate::starpu::{AccessMode, Details, TaskRole};

/// All that is known of a task. It is small, since a million may be pending.
#[derive(Default)]
pub(super) struct TaskRecord {
    pub submitted: Option<Submission>,
    /// When it was last pushed to the scheduler. 0 for never.
    pub ready: u64,
    pub dependencies: SmallVec<[Dependency; 2]>,
    pub run: Option<Box<TaskRun>>,
    pub name: Option<NameId>,
    pub model: Option<TextId>,
    pub file: Option<TextId>,
    pub line: i32,
    pub color: u32,
    pub role: TaskRole,
    /// Left out of the DAG and of tasks.rec.
    pub hidden: bool,
    /// An edge of the DAG starts here, so it must be drawn whatever its role.
    pub drawn: bool,
    pub done: bool,
    /// Earlier runs that are written, and whose records of being done are yet to come.
    pub runs_ahead: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Submission {
    pub time: u64,
    pub order: u64,
    pub iterations: [i64; 2],
    pub priority: i32,
}

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub(super) struct Dependency {
    pub job: u64,
    pub label: TextId,
}

#[derive(Default)]
pub(super) struct TaskRun {
    /// Time, worker and memory node.
    pub start: Option<(u64, u32, u64)>,
    pub end: Option<u64>,
    pub details: Option<Details>,
    pub parameters: Parameters,
    pub accesses: Vec<Access>,
    pub end_dependencies: Vec<u64>,
    pub recursion: Option<Recursion>,
}

/// Only a StarPU that was built with recursive tasks records these.
#[derive(Clone, Copy, Default)]
pub(super) struct Recursion {
    pub is_recursive: bool,
    pub level: u32,
    pub parent: u64,
}

impl TaskRun {
    pub fn clear(&mut self) {
        self.start = None;
        self.end = None;
        self.details = None;
        self.recursion = None;
        self.parameters.clear();
        self.accesses.clear();
        self.end_dependencies.clear();
    }
}

pub(super) struct Access {
    pub handle: u64,
    pub size: u64,
    pub mode: AccessMode,
    pub numa_nodes: i64,
}

#[derive(Clone, Copy)]
pub(super) struct TextId(std::num::NonZeroU32);

/// File names, model names and labels, each kept once, and ready for a rec file.
#[derive(Default)]
pub(super) struct Texts {
    ids: foldhash::HashMap<Box<[u8]>, TextId>,
    fields: Vec<Buffer>,
}

impl Texts {
    #[inline]
    pub fn intern(&mut self, text: &[u8]) -> TextId {
        self.ids.get(text).copied().unwrap_or_else(|| {
            let id = TextId(std::num::NonZeroU32::MIN.saturating_add(self.fields.len() as u32));
            escape::field(self.fields.push_mut(Buffer::default()), text);
            self.ids.insert(text.into(), id);
            id
        })
    }

    fn field(&self, id: TextId) -> &[u8] {
        self.fields[id.0.get() as usize - 1].bytes()
    }
}

pub(super) fn write(
    out: &mut Buffer,
    context: &RankContext,
    model: &Model,
    texts: &Texts,
    job: u64,
    task: &TaskRecord,
) {
    if let Some(name) = task.name {
        escape::field(out.put("Name: "), model.name(name).as_bytes()).put("\n");
    }
    if let Some(name) = task.model {
        out.put("Model: ").put(texts.field(name)).put("\n");
    }
    if let Some(file) = task.file {
        out.put("File: ").put(texts.field(file)).put("\nLine: ").signed(task.line).put("\n");
    }
    out.put("JobId: ").piece(&context.prefix).number(job);
    if let Some(submission) = task.submitted.filter(|submission| submission.order != 0) {
        out.put("\nSubmitOrder: ").number(submission.order);
    }
    out.put("\nPriority: ").signed(task.submitted.map_or(0, |submission| submission.priority));
    if !task.dependencies.is_empty() {
        out.put("\nDependsOn: ").list(&task.dependencies, " ", |out, before| {
            out.piece(&context.prefix).number(before.job)
        });
        out.put("\nDepLabels: ")
            .list(&task.dependencies, " ", |out, before| out.put(texts.field(before.label)));
    }
    write_run(out, task, task.run.as_deref().unwrap_or(&TaskRun::default()));
    out.put("\nMPIRank: ").signed(context.rank_number());
    if let Some(recursion) = task.run.as_ref().and_then(|run| run.recursion) {
        out.put("\nRecursiveTask: ").number(recursion.is_recursive.into());
        out.put("\nLevel: ").number(recursion.level.into());
        out.put("\nParentRecursiveTask: ").number(recursion.parent);
    }
    if let Some(run) = task.run.as_ref().filter(|run| !run.end_dependencies.is_empty()) {
        out.put("\nEndDependencies: ").list(
            run.end_dependencies.iter().copied(),
            ", ",
            Buffer::number,
        );
    }
    out.put("\n\n");
}

fn write_run(out: &mut Buffer, task: &TaskRecord, run: &TaskRun) {
    let submitted = task.submitted;
    let (tag, footprint, kiloflops) =
        run.details.map_or((0, 0, 0), |run| (run.tag, run.footprint, run.kiloflops));
    out.put("\nTag: ").hex(tag, 1);
    if let Some((_, worker, node)) = run.start {
        out.put("\nWorkerId: ").number(worker.into()).put("\nMemoryNode: ").number(node);
    }
    if let Some(submission) = submitted {
        out.put("\nSubmitTime: ").millionths(submission.time);
    }
    if task.ready != 0 {
        out.put("\nReadyTime: ").millionths(task.ready);
    }
    if let Some((time, ..)) = run.start {
        out.put("\nStartTime: ").time(time);
    }
    if let Some(time) = run.end {
        out.put("\nEndTime: ").time(time);
    }
    out.put("\nFootprint: ").hex(footprint.into(), 1);
    if kiloflops != 0 {
        out.put("\nGFlop: ").millionths(kiloflops);
    }
    if let Some(submission) = submitted.filter(|submission| submission.iterations[0] != -1) {
        out.put("\nIteration: ").list(
            submission.iterations.into_iter().take_while(|&level| level != -1),
            " ",
            Buffer::signed,
        );
    }
    if run.details.is_some() {
        escape::field(out.put("\nParameters: "), run.parameters.text());
    }
    if !run.accesses.is_empty() {
        out.put("\nHandles: ").list(&run.accesses, " ", |out, access| out.hex(access.handle, 1));
        out.put("\nModes: ").list(&run.accesses, " ", |out, access| {
            out.list(access.mode.letters(), "", Buffer::put)
        });
        out.put("\nSizes: ").list(&run.accesses, " ", |out, access| out.number(access.size));
        out.put("\nNumaNodes: ")
            .list(&run.accesses, " ", |out, access| out.bitmap(access.numa_nodes));
    }
}

/// `starpu_data_wont_use` takes a place in the order of submission.
pub(super) fn write_wont_use(
    out: &mut Buffer,
    context: &RankContext,
    time: u64,
    [job, order, handle]: [u64; 3],
) {
    out.put("Control: WontUse\nJobId: ")
        .number(job)
        .put("\nSubmitOrder: ")
        .number(order)
        .put("\nSubmitTime: ")
        .time(time);
    out.put("\nHandles: ")
        .hex(handle, 1)
        .put("\nMPIRank: ")
        .signed(context.rank_number())
        .put("\n\n");
}
