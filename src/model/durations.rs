//! A histogram of task durations, fine enough for percentiles.

use serde::{Deserialize, Serialize};

use super::vocabulary::DURATION_BOUNDS;
use crate::base::{self, List, copy_fields, ensure};

/// Each power of two is cut into 2^3 bins, so a percentile is within 7% of the truth.
const FINE_BITS: u32 = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Durations {
    pub count: u64,
    pub total: u64,
    pub min: u64,
    pub max: u64,
    /// Only those from the shortest duration's to the longest's.
    bins: Vec<u64>,
    first_bin: usize,
    /// Exact counts between the published bounds, and above the last.
    coarse: [u64; DURATION_BOUNDS.len() + 1],
}

impl Default for Durations {
    fn default() -> Self {
        Durations {
            count: 0,
            total: 0,
            min: u64::MAX,
            max: 0,
            bins: Vec::new(),
            first_bin: 0,
            coarse: Default::default(),
        }
    }
}

impl Durations {
    #[inline]
    pub fn add(&mut self, nanoseconds: u64) {
        self.count += 1;
        self.total = self.total.saturating_add(nanoseconds);
        self.min = self.min.min(nanoseconds);
        self.max = self.max.max(nanoseconds);
        match self.bins.get_mut(bin(nanoseconds).wrapping_sub(self.first_bin)) {
            Some(count) => *count += 1,
            None => self.add_to_new_bin(bin(nanoseconds)),
        }
        let within = |&bound: &f64| nanoseconds <= (bound * 1e9) as u64;
        self.coarse[DURATION_BOUNDS.iter().position(within).unwrap_or(DURATION_BOUNDS.len())] += 1;
    }

    #[cold]
    fn add_to_new_bin(&mut self, bin: usize) {
        if self.bins.is_empty() {
            self.first_bin = bin;
        }
        let missing_below = self.first_bin.saturating_sub(bin);
        self.bins.splice(..0, std::iter::repeat_n(0, missing_below));
        self.first_bin -= missing_below;
        let index = bin - self.first_bin;
        self.bins.resize(self.bins.len().max(index + 1), 0);
        self.bins[index] = 1;
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.bins)
    }

    pub fn percentile(&self, share: f64) -> Option<u64> {
        let wanted = (self.count as f64 * share).ceil() as u64;
        let mut seen = 0;
        let found = self.bins.iter().position(|count| {
            seen += count;
            seen >= wanted
        })?;
        Some(middle(self.first_bin + found).clamp(self.min, self.max))
    }

    pub fn cumulative(&self) -> [u64; DURATION_BOUNDS.len()] {
        std::array::from_fn(|bound| self.coarse[..=bound].iter().sum())
    }
}

#[inline]
fn bin(value: u64) -> usize {
    let shift = (value | 1).ilog2().saturating_sub(FINE_BITS);
    ((shift as usize) << FINE_BITS) + (value >> shift) as usize
}

fn middle(bin: usize) -> u64 {
    let shift = (bin >> FINE_BITS).saturating_sub(1);
    (((bin - (shift << FINE_BITS)) as u64) << shift) + ((1 << shift) >> 1)
}

impl Durations {
    pub fn to_base(&self) -> base::Durations {
        copy_fields!(
            self,
            base::Durations {
                count,
                total,
                min,
                max,
                bins: List::of(&self.bins),
                first_bin: self.first_bin as u16,
                coarse
            }
        )
    }

    pub fn from_base(saved: base::Durations) -> base::Result<Durations> {
        let first_bin = usize::from(saved.first_bin);
        let adds_up =
            |counts: &[u64]| counts.iter().copied().fold(0, u64::saturating_add) == saved.count;
        let is_sound = adds_up(&saved.bins)
            && adds_up(&saved.coarse)
            && first_bin + saved.bins.len() <= bin(u64::MAX) + 1
            && (saved.bins.is_empty() || saved.min <= saved.max);
        ensure(is_sound, "a histogram does not add up")?;
        Ok(copy_fields!(
            saved,
            Durations { count, total, min, max, bins: saved.bins.0, first_bin: first_bin, coarse }
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_seven_percent() {
        let mut durations = Durations::default();
        assert_eq!(durations.percentile(0.5), None);
        (500..=1000).chain(1..500).for_each(|step| durations.add(step * 1_000_000));
        for (share, truth) in [(0.5, 500e6), (0.9, 900e6), (0.99, 990e6)] {
            let found = durations.percentile(share).unwrap() as f64;
            assert!((found / truth - 1.0).abs() < 0.07, "{share}: {found}");
        }
        assert_eq!(durations.cumulative(), [0, 0, 1, 10, 100, 1000, 1000, 1000]);
    }

    #[test]
    fn every_value_has_a_bin_that_holds_its_middle() {
        for value in [0, 1, 7, 8, 15, 16, 1000, u64::MAX / 3, u64::MAX] {
            assert_eq!(bin(middle(bin(value))), bin(value));
        }
    }
}
