//! Keeps a pipeline within its share of memory.
//!
//! The share is checked at fixed offsets of the file, so what a run loses depends on its bytes and
//! its share, and not on how they were cut into reads.

use super::Pipeline;
use super::decoder::Decoder;
use crate::fxt::OwnedRecord;
use crate::model::anomaly::Anomaly;
use crate::model::memory::fair_share;
use crate::model::timeline::Timeline;
use crate::model::vocabulary::Caveat;
use crate::model::{Sink, Snapshot};

/// These many bytes of records can add about five times as many to the tables.
const CHECK_EVERY: usize = 64 << 10;
/// Each part keeps this much however small the share is, which is all that most runs need.
const SMALLEST_PART: usize = 64 << 10;

impl<S: Sink> Pipeline<S> {
    /// About how much memory the run holds, its sink included.
    pub fn memory_bytes(&self) -> usize {
        self.decoder.lasting_bytes() + self.decoder.detail_bytes().iter().sum::<usize>()
    }

    /// From now on the run gives up detail rather than hold more than this, and says so in its
    /// figures. The largest parts give way first, each from its oldest end. Counts and rates stay
    /// right. A pipeline that is never given a share keeps everything, and a saved one forgets it.
    pub fn set_memory_share(&mut self, bytes: usize) {
        let earlier = self.memory_share.replace(bytes);
        let decoder = &mut self.decoder;
        if earlier.is_some_and(|earlier| bytes > earlier)
            && let Some(timeline) = &mut decoder.sinks.0.timeline
        {
            timeline.set_memory_share(&decoder.model, usize::MAX);
        }
        if earlier.is_some_and(|earlier| bytes < earlier) || self.memory_bytes() / 2 > bytes {
            self.decoder.keep_within(bytes);
        }
    }

    pub(super) fn feed_within(&mut self, share: usize, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let until_check = CHECK_EVERY - (self.offset() % CHECK_EVERY as u64) as usize;
            let (piece, rest) = bytes.split_at(until_check.min(bytes.len()));
            self.framer.feed(piece, &mut self.decoder);
            if piece.len() == until_check {
                self.decoder.keep_within(share);
            }
            bytes = rest;
        }
    }
}

impl<S: Sink> Decoder<S> {
    fn lasting_bytes(&self) -> usize {
        self.model.lasting_bytes() + self.waiting_bytes()
    }

    fn waiting_bytes(&self) -> usize {
        self.waiting.iter().map(OwnedRecord::memory_bytes).sum()
    }

    fn detail_bytes(&self) -> [usize; 6] {
        let [tasks, handles, transfers] = self.model.detail_bytes();
        let (observers, sink) = &self.sinks;
        let graph = observers.diagnoser.memory_bytes();
        [tasks, handles, transfers, graph, observers.timeline.memory_bytes(), sink.memory_bytes()]
    }

    fn keep_within(&mut self, share: usize) {
        if self.waiting_bytes() > share / 2 {
            self.stop_waiting();
        }
        self.model.release_spare_memory();
        self.model.limit_lasting_bytes(share / 2);
        let room = share.saturating_sub(self.lasting_bytes());
        let parts = self.detail_bytes();
        if parts.iter().sum::<usize>() <= room {
            return;
        }
        // Shedding sorts whole tables, so it makes room for more than the next few records.
        let keep_bytes = fair_share(&parts, room - room / 4).max(SMALLEST_PART);
        tracing::debug!(share, ?parts, keep_bytes, "a run is over its share of memory");
        let (observers, sink) = &mut self.sinks;
        let model = &mut self.model;
        model.shed(keep_bytes);
        let lost = [
            (Anomaly::GraphOverMemory, observers.diagnoser.shed(model, keep_bytes)),
            (Anomaly::OutputOverMemory, sink.shed(model, keep_bytes)),
        ];
        for (anomaly, count) in lost {
            model.count_lost(anomaly, count);
        }
        // The timeline keeps to this from now on, and counts what that costs it.
        observers.timeline.shed(model, keep_bytes);
    }
}

/// Adds to a snapshot what its timeline has left out.
pub(super) fn report_losses(timeline: &Timeline, snapshot: &mut Snapshot) {
    let losses = timeline.losses();
    for (anomaly, count) in [
        (Anomaly::TimelineNamesOverLimit, losses.task_names),
        (Anomaly::TimelineLinksOverLimit, losses.links),
        (Anomaly::TimelineEventsOverLimit, losses.marks),
        (Anomaly::TimelineOverMemory, losses.spans),
    ] {
        if count > 0 {
            snapshot.anomalies.insert(anomaly.to_string(), count);
        }
    }
    if losses.spans > 0 && !snapshot.caveats.contains(&Caveat::MemoryLimit) {
        snapshot.caveats.push(Caveat::MemoryLimit);
    }
}
