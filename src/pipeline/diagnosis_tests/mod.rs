//! The live scopes, on recordings of real jobs: a test can choose the time, which a job cannot.

mod forecast;
mod hangs;
mod long_run;
mod lost_time;
mod ranks;
mod synthetic;

use std::io::Read;

use crate::fxt::Header;
use crate::model::diagnosis::Diagnosis;
use crate::model::{Model, Snapshot, seconds};
use crate::os::process::{Doing, ThreadSample, ThreadsSample};
use crate::pipeline::{Options, Pipeline};

const SECOND: u64 = 1_000_000_000;

/// A job under diagnosis, from a file under tests/.
struct Patient {
    pipeline: Pipeline<()>,
    events: Vec<u8>,
    fed: usize,
}

impl Patient {
    fn new(recording: &str, thresholds: &str) -> Patient {
        let path = format!("{}/tests/{recording}.xz", env!("CARGO_MANIFEST_DIR"));
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path).unwrap();
        liblzma::read::XzDecoder::new(file).read_to_end(&mut bytes).unwrap();
        let header = Header::parse(&bytes).unwrap().unwrap();
        let options =
            Options { thresholds: toml::from_str(thresholds).unwrap(), ..Options::offline(None) };
        let events = bytes.split_off(header.events_offset() as usize);
        Patient { pipeline: Pipeline::new(&header, options, ()), events, fed: 0 }
    }

    fn sick(illness: &str, thresholds: &str) -> Patient {
        Patient::new(&format!("diagnoses/recordings/{illness}"), thresholds)
    }

    /// The length of the record at an offset.
    fn record_bytes(&self, offset: usize) -> Option<usize> {
        Some(16 + 8 * usize::from(*self.events.get(offset + 16)?))
    }

    /// Dates anew the records that are not fed yet.
    fn redate(&mut self, mut new_time: impl FnMut(u64) -> u64) {
        let mut offset = self.fed;
        while let Some(length) = self.record_bytes(offset) {
            let time = self.events[offset..].first_chunk_mut().unwrap();
            *time = new_time(u64::from_le_bytes(*time)).to_le_bytes();
            offset += length;
        }
    }

    /// The same job, with all its times this many times as long.
    fn slowed(mut self, factor: u64) -> Patient {
        self.redate(|time| time * factor);
        self
    }

    fn delay_the_rest(&mut self, delay_seconds: u64) {
        self.redate(|time| time + delay_seconds * SECOND);
    }

    /// Feeds one more record, if there is any.
    fn advance(&mut self) -> bool {
        let Some(length) = self.record_bytes(self.fed) else { return false };
        let end = self.events.len().min(self.fed + length);
        self.pipeline.feed(&self.events[self.fed..end]);
        self.fed = end;
        true
    }

    fn feed_until_second(&mut self, second: f64) {
        self.feed_until(|model| seconds(model.now()) >= second);
    }

    fn feed_until(&mut self, reached: impl Fn(&Model) -> bool) {
        while !reached(self.pipeline.model()) {
            assert!(self.advance());
        }
    }

    fn fed_whole(mut self) -> Patient {
        while self.advance() {}
        self
    }

    fn last_snapshot(self) -> Snapshot {
        let mut patient = self.fed_whole();
        patient.pipeline.finish();
        patient.pipeline.snapshot(None)
    }

    /// The recorder's clock, that many seconds after the latest record.
    fn clock_after(&self, silence: u64) -> u64 {
        let model = self.pipeline.model();
        model.origin().unwrap() + model.now() + silence * SECOND
    }

    /// With a copier that has seen no record for that many seconds.
    fn snapshot_after(&self, silence: u64) -> Snapshot {
        self.pipeline.snapshot(Some(self.clock_after(silence)))
    }

    fn after_silence(&self, silence: u64) -> Vec<Diagnosis> {
        self.snapshot_after(silence).diagnoses
    }

    /// Tells of the trace's threads, which sleep on a lock unless `change` says otherwise.
    fn observe(&mut self, silence: u64, change: impl Fn(&mut ThreadSample)) {
        let threads = self.pipeline.model().threads().iter().map(|thread| {
            let mut sample = ThreadSample {
                tid: thread.id as u32,
                is_main: false,
                doing: Doing::Futex,
                active_at: None,
                waited_for_core: 0,
            };
            change(&mut sample);
            sample
        });
        let taken_at = self.clock_after(silence);
        let sample = ThreadsSample { taken_at, threads: threads.collect(), ..Default::default() };
        let decoder = &mut self.pipeline.decoder;
        decoder.sinks.0.diagnoser.observe_threads(&decoder.model, &sample);
    }

    /// Every first diagnosis that a viewer sees while the job runs.
    fn headlines(mut self) -> Vec<String> {
        let mut seen = Vec::new();
        while self.advance() {
            seen.extend(self.after_silence(0).first().map(|diagnosis| diagnosis.name.to_string()));
        }
        seen.dedup();
        seen
    }
}

fn names(diagnoses: &[Diagnosis]) -> Vec<String> {
    diagnoses.iter().map(|diagnosis| diagnosis.name.to_string()).collect()
}
