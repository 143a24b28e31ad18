//! When to try again what has failed. The caller gives the time.

use std::time::{Duration, Instant};

/// A wait that doubles with each failure in a row.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    /// The latest failure, and the wait that it brought.
    failed: Option<(Instant, Duration)>,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Backoff {
        Backoff { first, longest, failed: None }
    }

    pub fn fail(&mut self, now: Instant) {
        let wait = self.failed.map_or(self.first, |(_, wait)| (wait * 2).min(self.longest));
        self.failed = Some((now, wait));
    }

    /// Whether an attempt may be made now. It may, until one has failed.
    pub fn is_due(&self, now: Instant) -> bool {
        self.failed.is_none_or(|(failed_at, wait)| now >= failed_at + wait)
    }

    /// An attempt has succeeded, so the next failure brings the shortest wait.
    pub fn reset(&mut self) {
        self.failed = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn the_wait_doubles_up_to_the_longest_and_a_success_forgets_it() {
        let start = Instant::now();
        let mut backoff = Backoff::new(SECOND, 5 * SECOND);
        let mut attempts = Vec::new();
        for second in 0..20 {
            if backoff.is_due(start + second * SECOND) {
                attempts.push(second);
                backoff.fail(start + second * SECOND);
            }
        }
        assert_eq!(attempts, [0, 1, 3, 7, 12, 17]);

        backoff.reset();
        backoff.fail(start + 20 * SECOND);
        assert!(!backoff.is_due(start + 20 * SECOND));
        assert!(backoff.is_due(start + 21 * SECOND));
    }
}
