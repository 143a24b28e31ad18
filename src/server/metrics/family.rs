//! A family of metrics as a row of a table: its name, its help, and how to read its samples.

use prometheus::TextEncoder;
use prometheus::proto::{self, LabelPair, Metric, MetricFamily, MetricType};

/// A family begins with its help and its type.
const HEADING_LINES: usize = 2;

pub type Labels = Vec<LabelPair>;

pub fn label(name: &str, value: &str) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.to_owned());
    pair.set_value(value.to_owned());
    pair
}

pub struct Family<Source> {
    pub name: &'static str,
    help: &'static str,
    kind: MetricType,
    read: Reader<Source>,
}

type Reader<Source> = fn(&Source, &mut Samples);

pub const fn gauge<S>(name: &'static str, help: &'static str, read: Reader<S>) -> Family<S> {
    Family { name, help, kind: MetricType::GAUGE, read }
}

pub const fn counter<S>(name: &'static str, help: &'static str, read: Reader<S>) -> Family<S> {
    Family { name, help, kind: MetricType::COUNTER, read }
}

pub const fn histogram<S>(name: &'static str, help: &'static str, read: Reader<S>) -> Family<S> {
    Family { name, help, kind: MetricType::HISTOGRAM, read }
}

impl<Source> Family<Source> {
    /// How many series the source has.
    pub fn count(&self, source: &Source) -> usize {
        let mut samples = Samples { kind: self.kind, shared: &[], series: 0, kept: None };
        (self.read)(source, &mut samples);
        samples.series
    }

    /// Appends the samples of each source, under the labels that go with it.
    pub fn write<'a>(
        &self,
        sources: impl Iterator<Item = (&'a Source, &'a Labels)>,
        text: &mut String,
    ) where
        Source: 'a,
    {
        let mut family = MetricFamily::default();
        family.set_name(self.name.to_owned());
        family.set_help(self.help.to_owned());
        family.set_field_type(self.kind);
        let mut has_heading = false;
        let mut lines = String::new();
        // Until it is text, a sample takes ten times the memory. So each source is encoded alone.
        for (source, shared) in sources {
            family.mut_metric().clear();
            let kept = Some(family.mut_metric());
            (self.read)(source, &mut Samples { kind: self.kind, shared, series: 0, kept });
            lines.clear();
            // The encoder's one objection is a family with no samples, and that is left out.
            if TextEncoder.encode_utf8(std::slice::from_ref(&family), &mut lines).is_ok() {
                let skipped = if has_heading { HEADING_LINES } else { 0 };
                text.push_str(lines.splitn(skipped + 1, '\n').last().unwrap_or_default());
                has_heading = true;
            }
        }
    }
}

/// Takes the samples of one family from one source.
pub struct Samples<'a> {
    kind: MetricType,
    shared: &'a [LabelPair],
    series: usize,
    /// `None` while only counting.
    kept: Option<&'a mut Vec<Metric>>,
}

impl Samples<'_> {
    /// The only sample.
    pub fn put(&mut self, figure: impl Figure) {
        self.add(&[], figure);
    }

    pub fn add(&mut self, labels: &[(&str, &str)], figure: impl Figure) {
        let Some(value) = figure.value() else { return };
        self.series += 1;
        let kind = self.kind;
        let Some(metric) = self.keep(labels) else { return };
        if kind == MetricType::COUNTER {
            let mut counter = proto::Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = proto::Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
    }

    /// `buckets` are upper bounds with their cumulative counts.
    pub fn add_histogram(
        &mut self,
        labels: &[(&str, &str)],
        buckets: impl ExactSizeIterator<Item = (f64, u64)>,
        count: u64,
        sum: f64,
    ) {
        // With the unbounded bucket, the count and the sum.
        self.series += buckets.len() + 3;
        let Some(metric) = self.keep(labels) else { return };
        let buckets = buckets.map(|(bound, count)| {
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(count);
            bucket
        });
        let mut histogram = proto::Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(count);
        histogram.set_sample_sum(sum);
        metric.set_histogram(histogram);
    }

    fn keep(&mut self, labels: &[(&str, &str)]) -> Option<&mut Metric> {
        let kept = self.kept.as_mut()?;
        let own = labels.iter().map(|(name, value)| label(name, value));
        kept.push(Metric::from_label(self.shared.iter().cloned().chain(own).collect()));
        kept.last_mut()
    }
}

/// The value of a sample. A figure that is not known gives no sample.
pub trait Figure {
    fn value(self) -> Option<f64>;
}

impl Figure for f64 {
    fn value(self) -> Option<f64> {
        self.is_finite().then_some(self)
    }
}

impl Figure for bool {
    fn value(self) -> Option<f64> {
        Some(self.into())
    }
}

impl<T: Figure> Figure for Option<T> {
    fn value(self) -> Option<f64> {
        self?.value()
    }
}

macro_rules! whole_figures {
    ($($type:ty),+) => {$(
        impl Figure for $type {
            fn value(self) -> Option<f64> {
                Some(self as f64)
            }
        }
    )+};
}
whole_figures!(u32, u64, i64, usize);
