//! Puts ranks on one clock, by the barriers at their start and at their shutdown.
//!
//! Ranks leave a barrier at slightly different times, so aligning each one there adds that error.
//! The ranks of a host have one clock already, and are moved together.

use super::{Clock, Survey};

/// Ranks that leave the first barrier further apart than this have different clocks, whatever
/// their hosts are called: containers on different nodes may share a name.
const SAME_BARRIER: u64 = 1_000_000_000;
/// A rank that never reached the barrier has its host's clock if it began this near the others.
const SAME_START: u64 = 600_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Alignment {
    /// The ranks of a host keep their common clock, and hosts are aligned at the barriers
    #[default]
    Host,
    /// Every rank is aligned at the barriers, as starpu_fxt_tool does
    Barrier,
}

/// Ranks that read the same clock. Times are on that clock.
struct SameClock<'a> {
    /// `None` if no other rank may join.
    host: Option<&'a str>,
    /// The earliest first record.
    origin: u64,
    /// When the first of them left each barrier, which is nearest to when the last one entered it.
    barriers: [Option<u64>; 2],
}

impl<'a> SameClock<'a> {
    fn of(input: &'a Survey, alignment: Alignment) -> SameClock<'a> {
        let origin = input.origin.unwrap_or(0);
        let may_share = alignment == Alignment::Host && input.rank.is_some();
        SameClock {
            host: may_share.then_some(&input.host),
            origin,
            barriers: [0, 1].map(|nth| Some(origin.saturating_add(*input.barriers.get(nth)?))),
        }
    }

    fn shares_clock_with(&self, other: &SameClock) -> bool {
        let is_near = match (self.barriers[0], other.barriers[0]) {
            (Some(own), Some(other)) => own.abs_diff(other) < SAME_BARRIER,
            _ => self.origin.abs_diff(other.origin) < SAME_START,
        };
        self.host.is_some() && self.host == other.host && is_near
    }

    fn add(&mut self, other: &SameClock) {
        self.origin = self.origin.min(other.origin);
        for (own, other) in self.barriers.iter_mut().zip(other.barriers) {
            *own = own.iter().copied().chain(other).min();
        }
    }

    /// A barrier's time since the origin.
    fn barrier(&self, nth: usize) -> Option<u64> {
        Some(self.barriers[nth]?.saturating_sub(self.origin))
    }
}

/// The clock of each input. Each barrier falls at the same shared time in all groups.
pub fn clocks(inputs: &[Survey], alignment: Alignment) -> Vec<Clock> {
    let mut groups: Vec<SameClock> = Vec::new();
    let mut members = Vec::new();
    for input in inputs {
        let own = SameClock::of(input, alignment);
        let found = groups.iter().position(|group| group.shares_clock_with(&own));
        members.push((found.unwrap_or(groups.len()), own.origin));
        match found {
            Some(index) => groups[index].add(&own),
            None => groups.push(own),
        }
    }
    let shared = shared_barriers(&groups);
    let clock = |(index, origin): (usize, u64)| {
        let group = &groups[index];
        let barrier = |nth: usize| Some((group.barrier(nth)?, shared[nth]));
        let clock = barrier(0).map_or(Clock::default(), |first| Clock::through(first, barrier(1)));
        clock.starting_at(origin - group.origin)
    };
    members.into_iter().map(clock).collect()
}

/// The shared time of each barrier: the latest at which any group met it.
fn shared_barriers(groups: &[SameClock]) -> [u64; 2] {
    let latest = |nth| groups.iter().filter_map(|group| group.barrier(nth)).max().unwrap_or(0);
    let is_cut = |group: &SameClock| group.barriers[0].is_some() && group.barriers[1].is_none();
    if !groups.iter().any(is_cut) {
        return [latest(0), latest(1)];
    }
    // The group that was slowest to start may be one that is cut. The latest second barrier would
    // then come too soon after the latest first one, and all durations would shrink.
    let span = |group: &SameClock| group.barriers[1]?.checked_sub(group.barriers[0]?);
    [latest(0), latest(0).saturating_add(groups.iter().filter_map(span).max().unwrap_or(0))]
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn rank(host: &str, origin: u64, barriers: &[u64]) -> Survey {
        let mut survey = Survey::default();
        survey.host = host.into();
        survey.rank = Some(0);
        survey.origin = Some(origin);
        survey.barriers = barriers.to_vec();
        survey
    }

    #[test]
    fn a_slow_starter_that_is_cut_does_not_shrink_the_others_tasks() {
        let ranks = [rank("a", 50 * SECOND, &[SECOND, 10 * SECOND]), rank("b", 0, &[3 * SECOND])];
        for alignment in [Alignment::Host, Alignment::Barrier] {
            let clocks = clocks(&ranks, alignment);
            assert_eq!(clocks[0].at(SECOND), clocks[1].at(3 * SECOND));
            assert_eq!(clocks[0].at(9 * SECOND) - clocks[0].at(2 * SECOND), 7 * SECOND);
        }
    }

    #[test]
    fn the_ranks_of_a_host_move_together_and_hosts_meet_at_both_barriers() {
        let ranks = [
            rank("a", 1000, &[5000, 105_000]),
            rank("a", 3000, &[3700, 103_900]),
            rank("a", 2000, &[]),
            rank("b", 0, &[9000, 109_100]),
        ];
        let clocks = clocks(&ranks, Alignment::Host);
        for moment in [4000, 50_000, 200_000] {
            assert_eq!(clocks[0].at(moment - 1000), clocks[1].at(moment - 3000));
            assert_eq!(clocks[0].at(moment - 1000), clocks[2].at(moment - 2000));
        }
        assert_eq!([clocks[0].at(5000), clocks[0].at(105_000)], [9000, 109_100]);
        assert_eq!([clocks[3].at(9000), clocks[3].at(109_100)], [9000, 109_100]);
    }

    #[test]
    fn nodes_that_share_a_name_but_no_clock_meet_at_the_barrier() {
        let ranks = [rank("localhost", 0, &[100]), rank("localhost", 77 * SECOND, &[300])];
        let clocks = clocks(&ranks, Alignment::Host);
        assert_eq!([clocks[0].at(100), clocks[1].at(300)], [300, 300]);
    }
}
