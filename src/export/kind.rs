//! The outputs that can be made of a trace, and the names of their files.

use super::tables::TableFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputKind {
    Paje,
    Tasks,
    Data,
    Comms,
    SchedTasks,
    States,
    Papi,
    Dag,
    Activity,
    Distrib,
    NumberEvents,
    Animation,
    DataTrace,
    Perfetto,
    Otf2,
    Csv,
    Parquet,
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
            OutputKind::Otf2 => "otf2",
            OutputKind::Csv | OutputKind::Parquet => "tables",
        }
    }

    /// Whether it is written from the slice layer, as every input can be.
    pub fn is_of_slices(self) -> bool {
        matches!(self, OutputKind::Perfetto | OutputKind::Otf2)
    }

    pub fn table_format(self) -> Option<TableFormat> {
        match self {
            OutputKind::Csv => Some(TableFormat::Csv),
            OutputKind::Parquet => Some(TableFormat::Parquet),
            _ => None,
        }
    }

    /// Whether it is one of starpu_fxt_tool's, beside the Paje file.
    pub fn is_side_file(self) -> bool {
        self != OutputKind::Paje && !self.is_of_slices() && self.table_format().is_none()
    }

    pub fn is_folder(self) -> bool {
        matches!(self, OutputKind::DataTrace | OutputKind::Otf2) || self.table_format().is_some()
    }
}
