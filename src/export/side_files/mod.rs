//! The side files of starpu_fxt_tool. Each keeps what only it needs, and writes as it goes.

mod activity;
mod animation;
mod comms;
mod dag;
mod data;
mod data_trace;
mod escape;
mod graph;
mod lists;
mod papi;
mod states;
mod tasks;

pub use data_trace::DataTrace;

use crate::export::buffer::{Buffer, Piece};
use crate::export::style::Switches;
use crate::model::{Change, Model, Sink};
use crate::pipeline::merge::Clock;
use crate::pipeline::merge::MergedRank;
use crate::pipeline::merge::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    Paje,
    Tasks,
    Data,
    Comms,
    #[value(alias = "sched_tasks")]
    SchedTasks,
    #[value(alias = "trace")]
    States,
    Papi,
    Dag,
    Activity,
    Distrib,
    #[value(alias = "number_events")]
    NumberEvents,
    #[value(aliases = ["anim", "html"])]
    Animation,
    #[value(alias = "data_trace")]
    DataTrace,
}

impl Output {
    pub fn file_name(self) -> &'static str {
        match self {
            Output::Paje => "paje.trace",
            Output::Tasks => "tasks.rec",
            Output::Data => "data.rec",
            Output::Comms => "comms.rec",
            Output::SchedTasks => "sched_tasks.rec",
            Output::States => "trace.rec",
            Output::Papi => "papi.rec",
            Output::Dag => "dag.dot",
            Output::Activity => "activity.data",
            Output::Distrib => "distrib.data",
            Output::NumberEvents => "number_events.data",
            Output::Animation => "trace.html",
            Output::DataTrace => "data_trace",
        }
    }
}

/// The rank that is being read.
#[derive(Default)]
struct Context {
    switches: Switches,
    rank: Option<u32>,
    prefix: Piece,
    clock: Clock,
}

impl Context {
    /// -1 for a trace on its own.
    fn rank_number(&self) -> i64 {
        self.rank.map_or(-1, i64::from)
    }
}

/// The wanted side files, over all ranks in turn.
pub struct Reports {
    context: Context,
    graph: Option<graph::Graph>,
    states: Option<states::States>,
    activity: Option<activity::Activity>,
    animation: Option<animation::Animation>,
    event_counts: Option<lists::EventCounts>,
    pub data_trace: Option<DataTrace>,
    data: Option<Buffer>,
    comms: Option<Buffer>,
    sched_tasks: Option<Buffer>,
    papi: Option<Buffer>,
    distrib: Option<Buffer>,
}

impl Reports {
    pub fn new(wanted: &[Output], switches: Switches) -> Reports {
        let wants = |output| wanted.contains(&output);
        let plain = |output| wants(output).then(Buffer::default);
        let (tasks, dag) = (plain(Output::Tasks), wants(Output::Dag).then(dag::Dag::new));
        Reports {
            context: Context { switches, ..Context::default() },
            graph: (tasks.is_some() || dag.is_some()).then(|| graph::Graph::new(tasks, dag)),
            states: wants(Output::States).then(states::States::new),
            activity: wants(Output::Activity).then(Default::default),
            animation: wants(Output::Animation).then(animation::Animation::new),
            event_counts: wants(Output::NumberEvents).then(Default::default),
            data_trace: wants(Output::DataTrace).then(Default::default),
            data: plain(Output::Data),
            comms: plain(Output::Comms),
            sched_tasks: plain(Output::SchedTasks),
            papi: plain(Output::Papi),
            distrib: plain(Output::Distrib),
        }
    }

    pub fn begin_rank(&mut self, place: &MergedRank) {
        let Context { rank, prefix, clock, .. } = &mut self.context;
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
        self.graph.as_mut()?.dag.as_mut()
    }

    /// The text so far of a wanted file. The caller takes it away.
    pub fn output(&mut self, output: Output) -> Option<&mut Buffer> {
        match output {
            Output::Paje | Output::DataTrace => None,
            Output::Tasks => self.graph.as_mut()?.tasks.as_mut(),
            Output::Dag => Some(&mut self.dag()?.out),
            Output::States => Some(&mut self.states.as_mut()?.out),
            Output::Activity => Some(&mut self.activity.as_mut()?.out),
            Output::Animation => Some(&mut self.animation.as_mut()?.out),
            Output::NumberEvents => Some(&mut self.event_counts.as_mut()?.out),
            Output::Data => self.data.as_mut(),
            Output::Comms => self.comms.as_mut(),
            Output::SchedTasks => self.sched_tasks.as_mut(),
            Output::Papi => self.papi.as_mut(),
            Output::Distrib => self.distrib.as_mut(),
        }
    }
}

impl Sink for Reports {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        let context = &self.context;
        let time = context.clock.at(time);
        if let Some(graph) = &mut self.graph {
            graph.apply(context, model, time, change);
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
