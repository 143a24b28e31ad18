//! The metrics of one moment as the bodies of requests: protocol buffers, packed with Snappy.

use std::fmt::Write;
use std::hash::BuildHasher;

use axum::body::Bytes;
use foldhash::HashSet;
use foldhash::quality::FixedState;
use prost::Message;

use crate::server::metrics::family::{self, Exposition, Family, Labels};

/// Prometheus's own default, which every receiver takes.
const SERIES_PER_REQUEST: usize = 2000;
/// The specification's value for "this series has ended". It is a NaN.
const STALE_MARKER: f64 = f64::from_bits(0x7ff0_0000_0000_0002);

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    timeseries: Vec<TimeSeries>,
}

#[derive(Message)]
struct TimeSeries {
    /// Sorted by name, and none with an empty value.
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    /// The protocol allows several. On the wire, one alone looks the same.
    #[prost(message, required, tag = "2")]
    sample: PushedSample,
}

#[derive(Message, Hash)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct PushedSample {
    #[prost(double, tag = "1")]
    value: f64,
    /// Unix milliseconds.
    #[prost(int64, tag = "2")]
    timestamp: i64,
}

#[derive(Clone)]
pub struct PushRequest {
    pub body: Bytes,
    pub samples: usize,
}

/// The requests of one push, each with the hashes of its series that had a value.
#[derive(Default)]
pub struct Snapshot(Vec<(PushRequest, Vec<u64>)>);

pub struct Encoder {
    time: i64,
    /// Whether a figure that is not known gets a stale marker, in case it was known before.
    marks_absent: bool,
    /// The hashes of all series so far.
    written: HashSet<u64>,
    done: Snapshot,
    /// The request that is being made. Two encoded requests, joined, are one.
    body: Vec<u8>,
    samples: usize,
    with_values: Vec<u64>,
    /// It holds one series at a time, so that its strings are used again.
    scratch: WriteRequest,
}

impl Exposition for Encoder {
    fn add<'a, Source: 'a>(
        &mut self,
        family: &Family<Source>,
        sources: impl Iterator<Item = (&'a Source, &'a Labels)>,
    ) {
        for (source, shared) in sources {
            family.visit(source, &mut |sample| self.add_sample(family.name, shared, &sample));
        }
    }
}

impl Encoder {
    pub fn new(time: i64, marks_absent: bool) -> Encoder {
        Encoder {
            time,
            marks_absent,
            written: HashSet::default(),
            done: Snapshot::default(),
            body: Vec::new(),
            samples: 0,
            with_values: Vec::new(),
            scratch: WriteRequest { timeseries: vec![TimeSeries::default()] },
        }
    }

    fn add_sample(&mut self, family: &str, shared: &Labels, sample: &family::SeriesValue) {
        if sample.value.is_none() && !self.marks_absent {
            return;
        }
        let mut bound = String::new();
        match sample.bound {
            Some(f64::INFINITY) => bound.push_str("+Inf"),
            Some(seconds) => _ = write!(bound, "{seconds}"),
            None => {}
        }
        let mut pairs = smallvec::SmallVec::<[(&str, &str); 16]>::new();
        pairs.extend(shared.iter().map(|pair| (pair.name(), pair.value())));
        pairs.extend(sample.labels.iter().copied().chain([("le", &*bound)]));
        pairs.retain(|(_, value)| !value.is_empty());
        pairs.sort_unstable_by_key(|(name, _)| *name);
        // It sorts before every other name that we use.
        pairs.insert(0, ("__name__", family));

        let labels = &mut self.scratch.timeseries[0].labels;
        labels.resize_with(pairs.len(), Label::default);
        for (label, (name, value)) in labels.iter_mut().zip(pairs) {
            name.clone_into(&mut label.name);
            value.clone_into(&mut label.value);
        }
        labels[0].value.push_str(sample.suffix);
        self.write_scratch(sample.value);
    }

    /// A receiver refuses a whole request that has a series twice, so the second is left out.
    fn write_scratch(&mut self, value: Option<f64>) {
        let series = &mut self.scratch.timeseries[0];
        let hash = FixedState::default().hash_one(&series.labels);
        if !self.written.insert(hash) {
            return;
        }
        series.sample = PushedSample { value: value.unwrap_or(STALE_MARKER), timestamp: self.time };
        self.scratch.encode(&mut self.body).expect("a vector has room for anything");
        self.with_values.extend(value.map(|_| hash));
        self.samples += 1;
        if self.samples == SERIES_PER_REQUEST {
            self.end_request();
        }
    }

    fn end_request(&mut self) {
        let samples = std::mem::take(&mut self.samples);
        // Snappy objects only to gigabytes.
        if let Ok(packed) = snap::raw::Encoder::new().compress_vec(&self.body)
            && samples > 0
        {
            let request = PushRequest { body: packed.into_boxed_slice().into(), samples };
            self.done.0.push((request, std::mem::take(&mut self.with_values)));
        }
        self.body.clear();
    }

    /// Adds a stale marker for each series that only the previous push had.
    pub fn finish(mut self, previous: &Snapshot) -> (Snapshot, Vec<PushRequest>) {
        for (request, hashes) in &previous.0 {
            if hashes.iter().all(|hash| self.written.contains(hash)) {
                continue;
            }
            for series in decode(request).into_iter().filter(|it| !it.sample.value.is_nan()) {
                self.scratch.timeseries[0] = series;
                self.write_scratch(None);
            }
        }
        self.end_request();
        let requests = self.done.0.iter().map(|(request, _)| request.clone()).collect();
        (self.done, requests)
    }
}

fn decode(request: &PushRequest) -> Vec<TimeSeries> {
    let bytes = snap::raw::Decoder::new().decompress_vec(&request.body).unwrap_or_default();
    WriteRequest::decode(&bytes[..]).unwrap_or_default().timeseries
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::metrics::family::{gauge, label};

    /// A series for each name, which has the name's length as its value unless that is 0.
    const LENGTHS: Family<Vec<&str>> = gauge("length", "", |names, out| {
        for name in names {
            out.add(&[("name", name), ("a", "")], Some(name.len()).filter(|&length| length > 0));
        }
    });

    fn push(names: Vec<&'static str>, marks_absent: bool, previous: &mut Snapshot) -> Vec<String> {
        let mut encoder = Encoder::new(7, marks_absent);
        encoder.add(&LENGTHS, [(&names, &vec![label("z", "1")])].into_iter());
        let (snapshot, requests) = encoder.finish(previous);
        *previous = snapshot;
        let describe = |series: TimeSeries| {
            let labels: Vec<_> = series.labels.iter().map(|it| &*it.value).collect();
            let is_stale = series.sample.value.to_bits() == STALE_MARKER.to_bits();
            let value = if is_stale { "stale".into() } else { series.sample.value.to_string() };
            format!("{} {value}", labels.join(","))
        };
        requests.iter().flat_map(decode).map(describe).collect()
    }

    #[test]
    fn a_series_goes_once_in_each_push_and_is_ended_once() {
        let previous = &mut Snapshot::default();
        assert_eq!(
            push(vec!["a", "bb", "a", ""], false, previous),
            ["length,a,1 1", "length,bb,1 2"]
        );
        assert_eq!(push(vec!["bb"], false, previous), ["length,bb,1 2", "length,a,1 stale"]);
        assert_eq!(push(vec![""], true, previous), ["length,1 stale", "length,bb,1 stale"]);
        assert_eq!(push(vec![], false, previous), [""; 0]);
    }
}
