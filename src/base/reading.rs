//! Where the reading of the trace stands, and what it has learnt of the trace's layout.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{List, Pairs, Word};

#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub events_offset: u64,
    /// From the header: when the file was first written, and where it then ended.
    pub first_flush: Option<FirstFlush>,
    pub framer: Framer,
    pub layout: Layout,
    /// Records that are held back until the layout is known.
    pub waiting: List<Record>,
    pub warnings: Warnings,
}

#[derive(Serialize, Deserialize)]
pub struct FirstFlush {
    pub time: u64,
    pub end_offset: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Framer {
    pub format: Format,
    /// Where in the file `carry` begins.
    pub offset: u64,
    /// Bytes that are no whole record yet.
    pub carry: ByteBuf,
    pub filter: TimeFilter,
    /// Damage whose end has not been found.
    pub damage: Option<Damage>,
}

#[derive(Serialize, Deserialize)]
pub struct Format {
    pub big_endian: bool,
    pub wide: bool,
}

/// The next record's time lies from `floor` to `floor + span`, on the recorder's clock.
#[derive(Serialize, Deserialize)]
pub struct TimeFilter {
    pub floor: u64,
    pub span: u64,
    pub window_min: u64,
    pub window_left: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Damage {
    pub offset: u64,
    pub length: u64,
    pub kind: Word,
    pub resumed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub time: u64,
    pub thread: u64,
    pub code: u32,
    pub parameters: ByteBuf,
    pub format: Format,
}

/// Which warnings have been given. Their sentences are in the file's head.
#[derive(Serialize, Deserialize)]
pub struct Warnings {
    pub count: u64,
    pub resumed_at: Option<u64>,
    pub reported_open_damage: Option<u64>,
    pub reported_stub: bool,
    pub first_damage: Option<Damage>,
}

/// The evidence of which StarPU wrote the trace.
#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub forced: Option<Word>,
    pub old_numbering: Option<bool>,
    pub assumed: bool,
    pub before_1_3: bool,
    pub starts_name_their_thread: bool,
    pub has_started_a_task: bool,
    pub has_done_records: bool,
    pub switch: TracingSwitch,
    pub recursions: Recursions,
    /// Only for StarPU 1.1, whose records have no job ids.
    pub rewriter: Option<OldJobs>,
    pub is_too_old: bool,
}

/// `mask` and `absent` are StarPU's bits for classes of events.
#[derive(Serialize, Deserialize)]
pub struct TracingSwitch {
    pub mask: u32,
    pub stopped: bool,
    pub lacks_classes: bool,
    pub absent: u32,
}

/// The recursive tasks that have not ended.
#[derive(Serialize, Deserialize)]
pub struct Recursions {
    pub open: List<u64>,
    pub started_last: bool,
}

#[derive(Serialize, Deserialize)]
pub struct OldJobs {
    pub by_thread: Pairs<u64, OldWorker>,
    pub last_job: u64,
}

#[derive(Serialize, Deserialize)]
pub struct OldWorker {
    pub id: u64,
    pub node: u64,
    pub job: Option<u64>,
}
