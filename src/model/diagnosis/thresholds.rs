//! What the rules compare against. A value out of range is refused as it is read.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const SECOND: u64 = 1_000_000_000;

/// The `[diagnoses]` section of the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    #[serde(deserialize_with = "above_zero")]
    pub(super) window: Nanoseconds,
    pub(super) hold: Nanoseconds,
    pub(super) warm_up: Nanoseconds,
    #[serde(deserialize_with = "above_zero")]
    pub(super) stuck_after: Nanoseconds,
    pub(super) stuck_factor: Factor,
    #[serde(deserialize_with = "above_zero")]
    pub(super) stalled_after: Nanoseconds,
    pub(super) working_after: Nanoseconds,
    pub(super) submission: Share,
    pub(super) throttled: Share,
    pub(super) synchronisation: Share,
    pub(super) imbalance: Share,
    pub(super) low_parallelism: Share,
    pub(super) data_locks: Share,
    pub(super) mpi_wait: Share,
    pub(super) transfers: Share,
    pub(super) overhead: Share,
    pub(super) tracing: Share,
    pub(super) blocked_driver: Share,
    pub(super) memory_pressure: Share,
    pub(super) thrashing: Share,
    pub(super) misplaced_tasks: Share,
    pub(super) misplaced_speedup: Factor,
    pub(super) slow_worker: Factor,
    pub(super) slow_worker_samples: std::num::NonZeroU64,
    pub(super) slow_worker_min_task: Nanoseconds,
    pub(super) oversubscribed: Share,
    pub(super) slowdown: Factor,
    pub(super) slow_rank: Factor,
}

impl Thresholds {
    /// A window with no more traced time than this is not judged.
    pub(super) fn shortest_window(&self) -> u64 {
        self.warm_up.0.min(self.window.0 / 2)
    }
}

impl Default for Thresholds {
    fn default() -> Thresholds {
        Thresholds {
            window: Nanoseconds(30 * SECOND),
            hold: Nanoseconds(60 * SECOND),
            warm_up: Nanoseconds(5 * SECOND),
            stuck_after: Nanoseconds(30 * SECOND),
            stuck_factor: Factor(10.0),
            stalled_after: Nanoseconds(60 * SECOND),
            working_after: Nanoseconds(600 * SECOND),
            submission: Share(0.25),
            throttled: Share(0.25),
            synchronisation: Share(0.25),
            imbalance: Share(0.25),
            low_parallelism: Share(0.25),
            data_locks: Share(0.2),
            mpi_wait: Share(0.25),
            transfers: Share(0.2),
            overhead: Share(0.2),
            tracing: Share(0.2),
            blocked_driver: Share(0.25),
            memory_pressure: Share(0.15),
            thrashing: Share(0.15),
            misplaced_tasks: Share(0.25),
            misplaced_speedup: Factor(5.0),
            slow_worker: Factor(1.5),
            slow_worker_samples: const { std::num::NonZeroU64::new(20).unwrap() },
            slow_worker_min_task: Nanoseconds(SECOND / 1000),
            oversubscribed: Share(0.25),
            slowdown: Factor(1.5),
            slow_rank: Factor(1.25),
        }
    }
}

/// Nanoseconds, written like "30s".
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(from = "humantime_serde::Serde<Duration>", into = "humantime_serde::Serde<Duration>")]
pub(super) struct Nanoseconds(pub u64);

impl From<humantime_serde::Serde<Duration>> for Nanoseconds {
    fn from(duration: humantime_serde::Serde<Duration>) -> Nanoseconds {
        Nanoseconds(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Nanoseconds> for humantime_serde::Serde<Duration> {
    fn from(span: Nanoseconds) -> Self {
        Duration::from_nanos(span.0).into()
    }
}

fn above_zero<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Nanoseconds, D::Error> {
    match Nanoseconds::deserialize(deserializer)? {
        Nanoseconds(0) => {
            Err(serde::de::Error::custom("expected a time above zero, such as \"30s\""))
        }
        span => Ok(span),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub(super) struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Share, Self::Error> {
        let valid = value > 0.0 && value <= 1.0;
        valid.then_some(Share(value)).ok_or("expected a share above 0 and up to 1, such as 0.25")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub(super) struct Factor(pub f64);

impl TryFrom<f64> for Factor {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Factor, Self::Error> {
        let valid = value > 1.0 && value.is_finite();
        valid.then_some(Factor(value)).ok_or("expected a factor above 1, such as 1.5")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_out_of_range_are_refused_with_their_line() {
        for (line, expected) in [
            ("imbalance = 25", "a share"),
            ("overhead = 0.0", "a share"),
            ("transfers = nan", "a share"),
            ("slow_worker = 1.0", "a factor"),
            ("stuck_factor = inf", "a factor"),
            ("window = \"0s\"", "above zero"),
            ("stuck_after = 30", "a duration"),
            ("slow_worker_samples = 0", "nonzero"),
            ("stuck = \"1s\"", "unknown field"),
        ] {
            let text = format!("hold = \"0s\"\n{line}");
            let error = toml::from_str::<Thresholds>(&text).unwrap_err().to_string();
            assert!(error.contains("line 2") && error.contains(expected), "{line}: {error}");
        }
    }

    #[test]
    fn the_defaults_read_back_as_they_are_written() {
        let text = toml::to_string(&Thresholds::default()).unwrap();
        assert_eq!(toml::from_str::<Thresholds>(&text).unwrap(), Thresholds::default());
    }
}
