//! The outputs that can be made of a trace, and the names of their files.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputKind {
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
    #[value(skip)]
    Perfetto,
}

impl OutputKind {
    pub fn file_name(self) -> &'static str {
        match self {
            OutputKind::Paje => "paje.trace",
            OutputKind::Tasks => "tasks.rec",
            OutputKind::Data => "data.rec",
            OutputKind::Comms => "comms.rec",
            OutputKind::SchedTasks => "sched_tasks.rec",
            OutputKind::States => "trace.rec",
            OutputKind::Papi => "papi.rec",
            OutputKind::Dag => "dag.dot",
            OutputKind::Activity => "activity.data",
            OutputKind::Distrib => "distrib.data",
            OutputKind::NumberEvents => "number_events.data",
            OutputKind::Animation => "trace.html",
            OutputKind::DataTrace => "data_trace",
            OutputKind::Perfetto => "trace.pftrace",
        }
    }
}
