//! The side files of starpu_fxt_tool. Each keeps what only it needs, and writes as it goes.

mod activity;
mod animation;
mod comms;
mod dag;
mod data;
mod data_trace;
mod escape;

mod lists;
mod papi;
mod states;
mod task_tracker;
mod tasks;

pub use data_trace::DataTrace;

use crate::export::OutputKind;
use crate::export::buffer::{Buffer, Piece};
use crate::export::style::Switches;
use crate::model::{Change, Model, Sink};
use crate::pipeline::merge::Clock;
use crate::pipeline::merge::MergedRank;
use crate::pipeline::merge::Message;

/// The rank that is being read.
#[derive(Default)]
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

/// The wanted side files, over all ranks in turn.
pub struct SideFiles {
    context: RankContext,
    tracker: Option<task_tracker::TaskTracker>,
    states: Option<states::States>,
    activity: Option<activity::ActivityFile>,
    animation: Option<animation::Animation>,
    event_counts: Option<lists::EventCounts>,
    pub data_trace: Option<DataTrace>,
    data: Option<Buffer>,
    comms: Option<Buffer>,
    sched_tasks: Option<Buffer>,
    papi: Option<Buffer>,
    distrib: Option<Buffer>,
}

impl SideFiles {
    pub fn new(wanted: &[OutputKind], switches: Switches) -> SideFiles {
        let wants = |output| wanted.contains(&output);
        let plain = |output| wants(output).then(Buffer::default);
        let (tasks, dag) = (plain(OutputKind::Tasks), wants(OutputKind::Dag).then(dag::Dag::new));
        SideFiles {
            context: RankContext { switches, ..RankContext::default() },
            tracker: (tasks.is_some() || dag.is_some())
                .then(|| task_tracker::TaskTracker::new(tasks, dag)),
            states: wants(OutputKind::States).then(states::States::new),
            activity: wants(OutputKind::Activity).then(Default::default),
            animation: wants(OutputKind::Animation).then(animation::Animation::new),
            event_counts: wants(OutputKind::NumberEvents).then(Default::default),
            data_trace: wants(OutputKind::DataTrace).then(Default::default),
            data: plain(OutputKind::Data),
            comms: plain(OutputKind::Comms),
            sched_tasks: plain(OutputKind::SchedTasks),
            papi: plain(OutputKind::Papi),
            distrib: plain(OutputKind::Distrib),
        }
    }

    pub fn begin_rank(&mut self, place: &MergedRank) {
        let RankContext { rank, prefix, clock, .. } = &mut self.context;
        (*rank, *prefix, *clock) = (place.rank, Piece::new(&place.prefix), place.clock);
    }

    /// `places` are in the order of the message's indexes.
    pub fn message(&mut self, message: &Message, places: &[MergedRank]) {
        let ends = [&places[message.sender], &places[message.receiver]];
        if let Some(out) = &mut self.comms {
            comms::write(out, message, ends);
        }
        if let Some(dag) = self.dag() {
            dag.message(message, ends);
        }
    }

    /// Writes what closes each file.
    pub fn finish(&mut self) {
        if let Some(dag) = self.dag() {
            dag.finish();
        }
        if let Some(animation) = &mut self.animation {
            animation.finish();
        }
        if let Some(counts) = &mut self.event_counts {
            counts.finish();
        }
    }

    fn dag(&mut self) -> Option<&mut dag::Dag> {
        self.tracker.as_mut()?.dag.as_mut()
    }

    /// The text so far of a wanted file. The caller takes it away.
    pub fn output(&mut self, output: OutputKind) -> Option<&mut Buffer> {
        match output {
            OutputKind::Paje | OutputKind::Perfetto | OutputKind::DataTrace => None,
            OutputKind::Tasks => self.tracker.as_mut()?.tasks.as_mut(),
            OutputKind::Dag => Some(&mut self.dag()?.out),
            OutputKind::States => Some(&mut self.states.as_mut()?.out),
            OutputKind::Activity => Some(&mut self.activity.as_mut()?.out),
            OutputKind::Animation => Some(&mut self.animation.as_mut()?.out),
            OutputKind::NumberEvents => Some(&mut self.event_counts.as_mut()?.out),
            OutputKind::Data => self.data.as_mut(),
            OutputKind::Comms => self.comms.as_mut(),
            OutputKind::SchedTasks => self.sched_tasks.as_mut(),
            OutputKind::Papi => self.papi.as_mut(),
            OutputKind::Distrib => self.distrib.as_mut(),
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

    #[inline(always)]
    fn record(&mut self, code: u32) {
        if let Some(counts) = &mut self.event_counts {
            counts.add(code);
        }
    }
}
