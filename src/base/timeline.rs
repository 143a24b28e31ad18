//! The page's timeline: as a base holds it to be continued, and as a result holds it to be shown.

use serde::{Deserialize, Serialize};

use super::{KindTotals, Legend, List, Word};

#[derive(Serialize, Deserialize)]
pub struct Timeline {
    /// Its lanes are workers.
    pub tasks: Track,
    /// Its lanes index `links`.
    pub transfers: Track,
    pub links: List<(u32, u32)>,
    pub transfers_without_lane: u64,
    /// The name that each number of a span stands for, from number 1 on.
    pub names: List<u32>,
    pub longest: LongestSpans,
    pub names_over_limit: u64,
    pub samples: Samples,
    pub marks: Marks,
    pub resumed_at: u64,
    pub in_damage: bool,
}

/// `timeline.bin`, in which each struct is a map.
#[derive(Serialize, Deserialize)]
pub struct ShownTimeline {
    pub until: u64,
    pub settled: u64,
    /// The id and name of each lane's worker.
    pub workers: List<(u32, String)>,
    pub links: List<(u32, u32)>,
    pub names: List<String>,
    #[serde(default)]
    pub chain: List<ShownStep>,
    pub kinds: List<Word>,
    pub tasks: List<Page>,
    pub running: Page,
    pub transfers: List<Page>,
    pub longest: LongestSpans,
    pub samples: ShownSamples,
    pub marks: Marks,
    /// Absent if it is that of `version_1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub legend: Option<Legend>,
}

#[derive(Serialize, Deserialize)]
pub struct ShownStep {
    pub start_seconds: f64,
    pub end_seconds: f64,
    pub worker: u32,
    pub name: String,
    #[serde(default)]
    pub wait_seconds: f64,
    pub waited_for: Word,
}

#[derive(Serialize, Deserialize)]
pub struct ShownSamples {
    pub taken: List<Sample>,
    pub latest: List<Sample>,
}

/// One or several tasks or transfers: the start, the length, the time that none covers, the job or
/// the bytes, the count, the lane, and the number of the name.
pub type Span = (u64, u64, u64, u64, u32, u16, u16);

/// By the number of a name: its longest task on each kind of worker.
pub type LongestSpans = List<List<(Word, Span)>>;

#[derive(Serialize, Deserialize)]
pub struct Track {
    pub sealed: List<Page>,
    pub open: List<Span>,
    pub page_spans: u32,
    pub max_bytes: Option<u64>,
    pub merged_early: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub spans: List<Span>,
    /// These two are not read. They keep their places, since the format has them.
    pub earliest_start: u64,
    pub latest_end: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Samples {
    pub taken: List<Sample>,
    pub peaks: [u64; 2],
    pub due: u64,
    pub max_bytes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub time: u64,
    /// The most tasks that were ready, and submitted, since the previous sample.
    pub peaks: [Option<u64>; 2],
    pub sums: SampleSums,
}

#[derive(Serialize, Deserialize)]
pub struct SampleSums {
    pub traced: u64,
    pub kinds: List<KindTotals>,
    /// Bytes, by lane.
    pub links: List<u64>,
    pub mpi_sent_bytes: u64,
    pub mpi_received_bytes: u64,
    /// Bytes in use, by memory node.
    pub memory: List<(u32, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Marks {
    /// The time and the number of each iteration that is a multiple of 2 to the `thinnings`.
    pub iterations: List<(u64, i64)>,
    pub thinnings: u32,
    pub next_iteration: i64,
    pub events: List<(u64, String)>,
    pub events_dropped: u64,
    /// An open gap ends at the largest number.
    pub gaps: List<std::ops::Range<u64>>,
}
