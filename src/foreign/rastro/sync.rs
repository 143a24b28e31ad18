//! The file of `rastro_timesync`, which maps each host's clock to that of a reference host.

use std::collections::HashMap;

#[derive(Default)]
pub struct ClockSync(HashMap<String, Correction>);

/// A line through one moment on both clocks.
#[derive(Clone, Copy)]
pub struct Correction {
    local: i128,
    reference: i128,
    /// How much the reference gains on each local tick.
    drift: f64,
}

impl ClockSync {
    /// A host's first line gives its offset, and its last one its drift.
    pub fn parse(text: &str) -> Result<ClockSync, String> {
        let mut hosts = HashMap::new();
        for (number, line) in crate::text::lines_that_count(text) {
            let words: Vec<_> = line.split_whitespace().collect();
            let tick = |index: usize| words.get(index)?.parse::<u64>().ok().map(i128::from);
            let (4, Some(reference), Some(local)) = (words.len(), tick(1), tick(3)) else {
                return Err(format!("line {number} is not `REFERENCE-HOST TICKS HOST TICKS`"));
            };
            hosts.entry(words[0].to_owned()).or_insert(Correction::NONE);
            if words[2] == words[0] {
                continue;
            }
            let first = Correction { local, reference, drift: 0.0 };
            let known = hosts.entry(words[2].to_owned()).or_insert(first);
            if local != known.local {
                let span = local - known.local;
                known.drift = (reference - known.reference - span) as f64 / span as f64;
            }
        }
        if hosts.is_empty() { Err("it names no host".into()) } else { Ok(ClockSync(hosts)) }
    }

    pub fn correction_of(&self, host: &str) -> Option<Correction> {
        self.0.get(host).copied()
    }
}

impl Correction {
    pub const NONE: Correction = Correction { local: 0, reference: 0, drift: 0.0 };

    /// Both times are ticks since 1970.
    pub fn apply(&self, ticks: u64) -> u64 {
        let since = i128::from(ticks) - self.local;
        let gained = (since as f64 * self.drift).round() as i64;
        (self.reference + since + i128::from(gained)).clamp(0, u64::MAX.into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_lines_give_offset_and_drift() {
        let sync = ClockSync::parse("\u{feff}a 1000 b 5000\r\n\r\na 3000 b 6000\r\n").unwrap();
        let apply = |host, ticks| sync.correction_of(host).unwrap().apply(ticks);
        assert_eq!([apply("b", 5000), apply("b", 5500), apply("a", 77)], [1000, 2000, 77]);
        assert!(sync.correction_of("c").is_none());
        assert!(ClockSync::parse("a 1 b 2\na 1 b").err().unwrap().starts_with("line 2 "));
    }
}
