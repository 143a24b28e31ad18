//! The side files of starpu_fxt_tool. Each keeps what only it needs, and writes as it goes.
//!
//! Each rank has [`SideFiles`] of its own, whose outputs are put one after the other. Then a
//! [`SideFilesEnding`] adds the messages and closes the files.

mod activity;
mod animation;
mod comms;
mod dag;
mod data;
mod data_trace;
mod ending;
mod escape;
mod lists;
mod papi;
mod states;
mod task_tracker;
mod tasks;

pub use data_trace::{DataTrace, DataTraceFiles};
pub use ending::SideFilesEnding;
pub use lists::EventCounts;

use self::task_tracker::TaskTracker;
use crate::export::buffer::{Buffer, Piece};
use crate::export::style::Switches;
use crate::export::{OutputKind, present};
use crate::model::{Change, Model, QueueSums, Sink};
use crate::pipeline::merge::{Clock, MergedRank};

/// The rank that is being read.
struct RankContext {
    switches: Switches,
    rank: Option<u32>,
    prefix: Piece,
    clock: Clock,
}

impl RankContext {
    /// -1 for a trace on its own.
    fn rank_number(&self) -> i64 {
        self.rank.map_or(-1, i64::from)
    }
}

/// The wanted side files, for one rank.
pub struct SideFiles {
    context: RankContext,
    tracker: Option<TaskTracker>,
    states: Option<states::States>,
    activity: Option<activity::ActivityFile>,
    animation: Option<animation::Animation>,
    pub event_counts: Option<EventCounts>,
    pub data_trace: Option<DataTrace>,
    data: Option<Buffer>,
    sched_tasks: Option<Buffer>,
    papi: Option<Buffer>,
    distrib: Option<Buffer>,
}

impl SideFiles {
    pub fn new(wanted: &[OutputKind], switches: Switches, place: &MergedRank) -> SideFiles {
        let wants = |output| wanted.contains(&output);
        let plain = |output| wants(output).then(Buffer::default);
        let tasks = plain(OutputKind::Tasks);
        let dag = wants(OutputKind::Dag).then(|| dag::Dag::new(place));
        let prefix = Piece::new(&place.prefix);
        SideFiles {
            context: RankContext { switches, rank: place.rank, prefix, clock: place.clock },
            tracker: (tasks.is_some() || dag.is_some()).then(|| TaskTracker::new(tasks, dag)),
            states: wants(OutputKind::States).then(|| states::States::new(place)),
            activity: wants(OutputKind::Activity).then(Default::default),
            animation: wants(OutputKind::Animation).then(|| animation::Animation::new(place)),
            event_counts: wants(OutputKind::NumberEvents).then(Default::default),
            data_trace: wants(OutputKind::DataTrace).then(Default::default),
            data: plain(OutputKind::Data),
            sched_tasks: plain(OutputKind::SchedTasks),
            papi: plain(OutputKind::Papi),
            distrib: plain(OutputKind::Distrib),
        }
    }

    /// The text so far of a wanted file. The caller takes it away.
    pub fn output(&mut self, output: OutputKind) -> Option<&mut Buffer> {
        match output {
            OutputKind::Tasks => self.tracker.as_mut()?.tasks.as_mut(),
            OutputKind::Dag => Some(&mut self.tracker.as_mut()?.dag.as_mut()?.out),
            OutputKind::States => Some(&mut self.states.as_mut()?.out),
            OutputKind::Activity => Some(&mut self.activity.as_mut()?.out),
            OutputKind::Animation => Some(&mut self.animation.as_mut()?.out),
            OutputKind::Data => self.data.as_mut(),
            OutputKind::SchedTasks => self.sched_tasks.as_mut(),
            OutputKind::Papi => self.papi.as_mut(),
            OutputKind::Distrib => self.distrib.as_mut(),
            _ => None,
        }
    }
}

impl Sink for SideFiles {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        let context = &self.context;
        let time = context.clock.at(time);
        if let Some(tracker) = &mut self.tracker {
            tracker.apply(context, model, time, change);
        }
        if let Some(states) = &mut self.states {
            states.apply(context, model, time, change);
        }
        if let Some(activity) = &mut self.activity {
            activity.apply(context, model, time, change);
        }
        if let Some(animation) = &mut self.animation {
            animation.apply(context, model, time, change);
        }
        if let Some(data_trace) = &mut self.data_trace {
            data_trace.apply(context, model, time, change);
        }
        if let Some(out) = &mut self.data {
            data::apply(out, context, model, change);
        }
        if let Some(out) = &mut self.sched_tasks {
            lists::sched_tasks(out, context, time, change);
        }
        if let Some(out) = &mut self.distrib {
            lists::distrib(out, context, model, time, change);
        }
        if let Some(out) = &mut self.papi {
            papi::apply(out, context, change);
        }
    }

    fn join(&mut self, model: &Model) {
        present::replay(model, self);
        let sums = QueueSums::present(model);
        self.activity.iter_mut().for_each(|activity| activity.sums = sums);
        self.animation.iter_mut().for_each(|animation| animation.sums = sums);
    }

    #[inline(always)]
    fn record(&mut self, code: u32) {
        if let Some(counts) = &mut self.event_counts {
            counts.add(code);
        }
    }
}
