//! Everything irregular that a trace can hold, as named counters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{self, Pairs, ensure, member};
use crate::text::named::named_enum;

const MAX_UNKNOWN_CODES: usize = 64;

named_enum! {
    /// What was irregular in a trace, or lay beyond a limit. Each is counted in `anomalies`.
    pub enum Anomaly {
        /// Bytes that held no record.
        DamagedBytes = "damaged_bytes",
        /// Records after damage that another job wrote.
        ForeignRecords = "foreign_records",
        /// Records of an unknown code.
        UnknownRecords = "unknown_records",
        /// A known code with too few parameters.
        MalformedRecords = "malformed_records",
        /// Records of a worker, thread or memory node that the trace never introduced.
        OrphanRecords = "orphan_records",
        /// A task or a transfer ended whose start is not in the trace.
        EndsWithoutStart = "ends_without_start",
        /// A task or a transfer started, and its end was missed.
        StartsWithoutEnd = "starts_without_end",
        /// A count would have fallen below zero.
        CountsBelowZero = "counts_below_zero",
        /// Messages whose data is not known, and whose bytes are left out.
        ReceivesWithoutSize = "receives_without_size",
        /// Workers that are left out.
        WorkersOverLimit = "workers_over_limit",
        /// Threads that are left out.
        ThreadsOverLimit = "threads_over_limit",
        /// Executions that are summed under one name.
        TaskNamesOverLimit = "task_names_over_limit",
        /// Messages that are summed under one peer.
        PeersOverLimit = "peers_over_limit",
        /// Transfers between more pairs of memory nodes than get figures.
        LinksOverLimit = "links_over_limit",
        /// Tasks that the page shows under one name.
        TimelineNamesOverLimit = "timeline_names_over_limit",
        /// Transfers that the page leaves out.
        TimelineLinksOverLimit = "timeline_links_over_limit",
        /// Events of the program that the page leaves out.
        TimelineEventsOverLimit = "timeline_events_over_limit",
        /// Tasks that were forgotten to keep the run within its share of memory.
        PendingTasksOverMemory = "pending_tasks_over_memory",
        /// The same for data.
        HandlesOverMemory = "handles_over_memory",
        /// The same for transfers. Each still counts when it ends, also as an end without a start.
        TransfersOverMemory = "transfers_over_memory",
        /// The same for the pending graph.
        GraphOverMemory = "graph_over_memory",
        /// Spans of the timeline that were merged early.
        TimelineOverMemory = "timeline_over_memory",
        /// What the growing files had held back, and dropped.
        OutputOverMemory = "output_over_memory",
    }
}

type Counts = [u64; Anomaly::ALL.len()];

#[derive(Default, Serialize, Deserialize)]
pub struct Anomalies {
    counts: Counts,
    unknown_codes: BTreeMap<u32, u64>,
}

impl Anomalies {
    pub(super) fn add(&mut self, anomaly: Anomaly, count: u64) {
        self.counts[anomaly as usize] += count;
    }

    #[cold]
    pub(super) fn count_unknown(&mut self, code: u32) {
        self.add(Anomaly::UnknownRecords, 1);
        if self.unknown_codes.len() < MAX_UNKNOWN_CODES || self.unknown_codes.contains_key(&code) {
            *self.unknown_codes.entry(code).or_default() += 1;
        }
    }

    pub fn get(&self, anomaly: Anomaly) -> u64 {
        self.counts[anomaly as usize]
    }

    pub(super) fn by_name(&self) -> BTreeMap<String, u64> {
        let occurred = Anomaly::ALL.into_iter().filter(|&anomaly| self.get(anomaly) > 0);
        occurred.map(|anomaly| (anomaly.to_string(), self.get(anomaly))).collect()
    }

    pub(super) fn unknown_codes(&self) -> BTreeMap<String, u64> {
        self.unknown_codes.iter().map(|(code, &count)| (format!("{code:#x}"), count)).collect()
    }
}

impl Anomalies {
    pub(super) fn to_base(&self) -> (Pairs<base::Word, u64>, Pairs<u32, u64>) {
        (self.by_name().into_iter().collect(), Pairs::of(&self.unknown_codes))
    }

    pub(super) fn from_base(
        counts: Pairs<base::Word, u64>,
        codes: Pairs<u32, u64>,
    ) -> base::Result<Anomalies> {
        let mut all = counts.0.iter().map(|pair| pair.1).chain(codes.0.iter().map(|pair| pair.1));
        ensure(all.all(|count| count <= base::MAX_OFFSET), "an impossible count")?;
        let mut anomalies =
            Anomalies { unknown_codes: codes.at_most(MAX_UNKNOWN_CODES)?, ..Anomalies::default() };
        for (name, count) in counts.0.iter() {
            anomalies.counts[member::<Anomaly>(name)? as usize] = *count;
        }
        Ok(anomalies)
    }
}
