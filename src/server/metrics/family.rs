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
    /// Those that tell its series apart, beyond the labels of their source.
    labels: &'static str,
    read: Reader<Source>,
}

type Reader<Source> = fn(&Source, &mut SeriesSink);

pub const fn gauge<S>(name: &'static str, help: &'static str, read: Reader<S>) -> Family<S> {
    Family::new(name, help, MetricType::GAUGE, read)
}

pub const fn counter<S>(name: &'static str, help: &'static str, read: Reader<S>) -> Family<S> {
    Family::new(name, help, MetricType::COUNTER, read)
}

pub const fn histogram<S>(name: &'static str, help: &'static str, read: Reader<S>) -> Family<S> {
    Family::new(name, help, MetricType::HISTOGRAM, read)
}

/// Takes the families of one exposition.
pub trait Exposition {
    /// Adds the samples of each source, under the labels that go with it.
    fn add<'a, Source: 'a>(
        &mut self,
        family: &Family<Source>,
        sources: impl Iterator<Item = (&'a Source, &'a Labels)>,
    );
}

/// One series with its value, as a [`Family::visit`] gives it.
pub struct SeriesValue<'a> {
    /// What follows the family's name in a histogram, such as "_bucket".
    pub suffix: &'static str,
    pub labels: &'a [(&'a str, &'a str)],
    /// A bucket's label `le`.
    pub bound: Option<f64>,
    /// `None` if the figure is not known, so that the series is absent.
    pub value: Option<f64>,
}

impl<Source> Family<Source> {
    /// The name is written with its labels, as in "starpu_transfers_total{src,dst}".
    const fn new(
        name: &'static str,
        help: &'static str,
        kind: MetricType,
        read: Reader<Source>,
    ) -> Self {
        let mut length = 0;
        while length < name.len() && name.as_bytes()[length] != b'{' {
            length += 1;
        }
        let (name, labels) = name.split_at(length);
        Family { name, help, kind, labels, read }
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.split(['{', ',', '}']).filter(|label| !label.is_empty())
    }

    /// For the reference: its name, type, labels and help.
    #[cfg(test)]
    pub fn row(&self) -> [String; 4] {
        let kind = format!("{:?}", self.kind).to_lowercase();
        let labels = self.labels().map(|label| format!("`{label}`")).collect::<Vec<_>>();
        [format!("`{}`", self.name), kind, labels.join(", "), self.help.into()]
    }

    /// The labels of `run --label` are the user's own.
    fn declares(&self, label: &str) -> bool {
        self.labels().any(|known| known == label) || label.starts_with("label_")
    }

    /// How many series the source has.
    pub fn count(&self, source: &Source) -> usize {
        let mut series = 0;
        self.visit(source, &mut |sample| series += usize::from(sample.value.is_some()));
        series
    }

    pub fn visit(&self, source: &Source, visitor: &mut dyn FnMut(SeriesValue)) {
        (self.read)(source, &mut SeriesSink(SeriesTarget::Visitor(visitor)));
    }
}

/// The text format.
impl Exposition for String {
    fn add<'a, Source: 'a>(
        &mut self,
        row: &Family<Source>,
        sources: impl Iterator<Item = (&'a Source, &'a Labels)>,
    ) {
        let mut family = MetricFamily::default();
        family.set_name(row.name.to_owned());
        family.set_help(row.help.to_owned());
        family.set_field_type(row.kind);
        let mut has_heading = false;
        let mut lines = String::new();
        // Until it is text, a sample takes ten times the memory. So each source is encoded alone.
        for (source, shared) in sources {
            let metrics = family.mut_metric();
            metrics.clear();
            (row.read)(
                source,
                &mut SeriesSink(SeriesTarget::Metrics { kind: row.kind, shared, metrics }),
            );
            debug_assert!(
                metrics
                    .iter()
                    .flat_map(|it| &it.get_label()[shared.len()..])
                    .all(|it| row.declares(it.name())),
                "{} has a label that its name does not list",
                row.name
            );
            lines.clear();
            // The encoder's one objection is a family with no samples, and that is left out.
            if TextEncoder.encode_utf8(std::slice::from_ref(&family), &mut lines).is_ok() {
                let skipped = if has_heading { HEADING_LINES } else { 0 };
                self.push_str(lines.splitn(skipped + 1, '\n').last().unwrap_or_default());
                has_heading = true;
            }
        }
    }
}

/// Takes the samples of one family from one source.
pub struct SeriesSink<'a>(SeriesTarget<'a>);

enum SeriesTarget<'a> {
    Metrics { kind: MetricType, shared: &'a [LabelPair], metrics: &'a mut Vec<Metric> },
    Visitor(&'a mut dyn FnMut(SeriesValue)),
}

impl SeriesSink<'_> {
    /// The only sample.
    pub fn put(&mut self, figure: impl Figure) {
        self.add(&[], figure);
    }

    pub fn add(&mut self, labels: &[(&str, &str)], figure: impl Figure) {
        match (&mut self.0, figure.value()) {
            (SeriesTarget::Visitor(visit), value) => {
                visit(SeriesValue { suffix: "", labels, bound: None, value })
            }
            (SeriesTarget::Metrics { .. }, None) => {}
            (SeriesTarget::Metrics { kind, shared, metrics }, Some(value)) => {
                let mut metric = metric_with(shared, labels);
                if *kind == MetricType::COUNTER {
                    let mut counter = proto::Counter::default();
                    counter.set_value(value);
                    metric.set_counter(counter);
                } else {
                    let mut gauge = proto::Gauge::default();
                    gauge.set_value(value);
                    metric.set_gauge(gauge);
                }
                metrics.push(metric);
            }
        }
    }

    /// `buckets` are upper bounds with their cumulative counts.
    pub fn add_histogram(
        &mut self,
        labels: &[(&str, &str)],
        buckets: impl Iterator<Item = (f64, u64)>,
        count: u64,
        sum: f64,
    ) {
        match &mut self.0 {
            SeriesTarget::Visitor(visit) => {
                for (bound, count) in buckets.chain([(f64::INFINITY, count)]) {
                    let value = count.value();
                    visit(SeriesValue { suffix: "_bucket", labels, bound: Some(bound), value });
                }
                visit(SeriesValue { suffix: "_sum", labels, bound: None, value: Some(sum) });
                visit(SeriesValue { suffix: "_count", labels, bound: None, value: count.value() });
            }
            SeriesTarget::Metrics { shared, metrics, .. } => {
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
                let mut metric = metric_with(shared, labels);
                metric.set_histogram(histogram);
                metrics.push(metric);
            }
        }
    }
}

fn metric_with(shared: &[LabelPair], own: &[(&str, &str)]) -> Metric {
    let own = own.iter().map(|(name, value)| label(name, value));
    Metric::from_label(shared.iter().cloned().chain(own).collect())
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
