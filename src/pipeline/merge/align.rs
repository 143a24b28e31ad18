//! Puts ranks on one clock by the barriers at their start and at their shutdown.

use super::Clock;
use crate::fxt::{Consumer, Damage, Record};
use crate::starpu::{Event, Layout, MpiEvent};

/// Where one trace stands among those that are merged. The default is for a trace on its own.
#[derive(Clone, Debug, Default)]
pub struct MergedRank {
    pub rank: Option<u32>,
    /// What its names start with, as "03_".
    pub prefix: String,
    pub clock: Clock,
}

/// What a first reading of a trace finds. Times are since its first record.
#[derive(Default)]
pub struct Barriers {
    layout: Layout,
    origin: Option<u64>,
    rank: Option<u32>,
    key: Option<u64>,
    times: Vec<u64>,
}

impl Barriers {
    pub fn is_complete(&self) -> bool {
        self.times.len() == 2
    }
}

impl Consumer for Barriers {
    #[inline(always)]
    fn record(&mut self, record: Record) {
        let origin = *self.origin.get_or_insert(record.time);
        match self.layout.decode_mpi_identity(record) {
            Event::Mpi(MpiEvent::Start { rank, .. }) => self.rank = rank.try_into().ok(),
            Event::Mpi(MpiEvent::Barrier { rank, key, time, .. }) if !self.is_complete() => {
                self.rank = self.rank.or(rank.try_into().ok());
                self.key.get_or_insert(key);
                self.times.push(time.saturating_sub(origin));
            }
            _ => {}
        }
    }

    fn damage(&mut self, _: Damage) {}
}

pub struct Plan {
    /// The index of each input and its place, by rank.
    pub order: Vec<(usize, MergedRank)>,
    /// An input of another job than the first one's. No messages are matched then.
    pub stranger: Option<usize>,
    /// Inputs that have no rank or another input's, and were given the next free one.
    pub renumbered: Vec<(usize, u32)>,
}

/// Each barrier falls at the same shared time on all ranks: the latest at which any rank met it.
pub fn plan(inputs: &[Barriers]) -> Plan {
    let latest = |nth: usize| {
        inputs.iter().filter_map(|input| input.times.get(nth)).copied().max().unwrap_or(0)
    };
    let shared = [latest(0), latest(1)];
    let key = inputs.iter().find_map(|input| input.key);
    let stranger = inputs.iter().position(|input| input.key.is_some() && input.key != key);
    let mut taken = std::collections::BTreeSet::new();
    let own: Vec<_> =
        inputs.iter().map(|input| input.rank.filter(|&rank| taken.insert(rank))).collect();
    let mut free = (0..).filter(|rank| !taken.contains(rank));
    let ranks: Vec<u32> = own.iter().filter_map(|rank| rank.or_else(|| free.next())).collect();
    let width = ranks.iter().max().map_or(1, |highest| highest.to_string().len());
    let place = |(input, &rank): (&Barriers, &u32)| {
        let barrier = |nth: usize| Some((*input.times.get(nth)?, shared[nth]));
        let clock = barrier(0).map_or(Clock::default(), |first| Clock::through(first, barrier(1)));
        MergedRank { rank: Some(rank), prefix: format!("{rank:0width$}_"), clock }
    };
    let mut order: Vec<_> = inputs.iter().zip(&ranks).map(place).enumerate().collect();
    order.sort_by_key(|(_, place)| place.rank);
    let renumbered =
        (0..inputs.len()).filter(|&input| own[input].is_none()).map(|input| (input, ranks[input]));
    Plan { order, stranger, renumbered: renumbered.collect() }
}
