//! A scrape in Prometheus's text format.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

#[derive(Debug)]
pub struct Metrics {
    pub text: String,
    pub samples: Vec<Sample>,
}

impl Metrics {
    pub fn parse(text: String) -> Self {
        let lines = text.split('\n').filter(|line| !line.is_empty() && !line.starts_with('#'));
        let samples = lines.map(|line| sample(line).unwrap_or_else(|| panic!("no sample: {line}")));
        Self { samples: samples.collect(), text }
    }

    /// The samples of a metric that have at least these labels.
    pub fn select(&self, name: &str, labels: &[(&str, &str)]) -> Vec<&Sample> {
        let has_labels = |sample: &Sample| {
            labels.iter().all(|&(key, value)| sample.labels.get(key).is_some_and(|v| v == value))
        };
        self.samples.iter().filter(|sample| sample.name == name && has_labels(sample)).collect()
    }

    /// The sum of those samples, if there is any.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        self.select(name, labels).iter().map(|sample| sample.value).reduce(|a, b| a + b)
    }
}

fn sample(line: &str) -> Option<Sample> {
    let (series, value) = line.rsplit_once(' ')?;
    let (name, mut rest) = series.split_once('{').unwrap_or((series, "}"));
    let mut labels = BTreeMap::new();
    while rest != "}" {
        let (key, quoted) = rest.split_once("=\"")?;
        let (mut characters, mut text) = (quoted.chars(), String::new());
        loop {
            match characters.next()? {
                '"' => break,
                '\\' => text.push(characters.next().map(|c| if c == 'n' { '\n' } else { c })?),
                other => text.push(other),
            }
        }
        labels.insert(key.to_owned(), text);
        rest = characters.as_str().trim_start_matches(',');
    }
    Some(Sample { name: name.to_owned(), labels, value: value.parse().ok()? })
}
