//! Gives each input its rank, its prefix and its clock, and finds those of another job.

use std::collections::BTreeSet;

use tracing::debug;

use super::{Alignment, Census, Clock, Survey, align};
use crate::pipeline::job_identity::JobFacts;

/// Where one trace stands among those that are merged. The default is for a trace on its own.
#[derive(Clone, Debug, Default)]
pub struct MergedRank {
    /// Its place among the merged ranks, from 0. The first one opens the files.
    pub position: usize,
    pub rank: Option<u32>,
    /// What its names start with, as "03_".
    pub prefix: String,
    pub clock: Clock,
    /// What the ranks before it have had in all.
    pub earlier: Census,
    /// Whether its messages may be matched with those of the others.
    pub has_peers: bool,
}

pub struct MergePlan {
    /// The index of each input and its place, by rank.
    pub order: Vec<(usize, MergedRank)>,
    /// An input of another job than the first one's. No messages are matched then.
    pub stranger: Option<usize>,
    /// Inputs that have no rank or another input's, and were given the next free one.
    pub renumbered: Vec<(usize, u32)>,
}

impl MergePlan {
    pub fn for_one_trace() -> MergePlan {
        MergePlan {
            order: vec![(0, MergedRank::default())],
            stranger: None,
            renumbered: Vec::new(),
        }
    }
}

pub fn plan(inputs: &[Survey], alignment: Alignment) -> MergePlan {
    let stranger = find_stranger(inputs);
    let mut taken = BTreeSet::new();
    let mut unplaced = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let is_free = input.rank.is_some_and(|rank| taken.insert(rank));
        if !is_free {
            unplaced.push(index);
        }
    }
    // With one rank twice, two jobs have started in one second, and any input may be of either.
    let is_mixed = stranger.is_some() || unplaced.iter().any(|&input| inputs[input].rank.is_some());
    let free = (0..).filter(|rank| !taken.contains(rank));
    let renumbered: Vec<(usize, u32)> = unplaced.into_iter().zip(free).collect();
    let mut ranks: Vec<u32> = inputs.iter().map(|input| input.rank.unwrap_or(0)).collect();
    for &(input, rank) in &renumbered {
        ranks[input] = rank;
    }
    // Jobs that ran at different times are best seen side by side.
    let clocks = align::clocks(inputs, if is_mixed { Alignment::Barrier } else { alignment });
    let width = ranks.iter().max().map_or(1, |highest| highest.to_string().len());
    let mut by_rank: Vec<usize> = (0..inputs.len()).collect();
    by_rank.sort_by_key(|&input| ranks[input]);
    let mut earlier = Census::default();
    let mut order = Vec::new();
    for (position, input) in by_rank.into_iter().enumerate() {
        let rank = ranks[input];
        let place = MergedRank {
            position,
            rank: Some(rank),
            prefix: format!("{rank:0width$}_"),
            clock: clocks[input],
            earlier,
            has_peers: !is_mixed && inputs[input].rank.is_some(),
        };
        debug!("input {input} is rank {rank}, with {:?}", place.clock);
        earlier.add(inputs[input].census);
        order.push((input, place));
    }
    MergePlan { order, stranger, renumbered }
}

/// Only some inputs may have a tail file, or have reached the barrier, so like is compared with
/// like. The key also tells apart the programs that one launch runs in turn.
fn find_stranger(inputs: &[Survey]) -> Option<usize> {
    let by_launch = |input: &Survey| {
        Some(JobFacts { launch: Some(input.launch.as_ref()?), ..JobFacts::default() }.job_id())
    };
    let by_key = |input: &Survey| {
        Some(JobFacts { mpi_key: Some(input.key?), ..JobFacts::default() }.job_id())
    };
    let first_other = |job_of: fn(&Survey) -> Option<String>| {
        let first = inputs.iter().find_map(job_of)?;
        inputs.iter().position(|input| job_of(input).is_some_and(|job| job != first))
    };
    first_other(by_launch).or_else(|| first_other(by_key))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::job_identity::Launch;

    #[test]
    fn the_launch_tells_apart_jobs_that_share_starpus_key() {
        let stranger = |launches: [Option<&str>; 3]| {
            let rank = |(rank, launch): (u32, Option<&str>)| {
                let mut survey = Survey::default();
                survey.rank = Some(rank);
                survey.key = Some(7);
                survey.launch = launch.map(|id| Launch { id: id.into(), ..Launch::default() });
                survey
            };
            let plan = plan(&(0..).zip(launches).map(rank).collect::<Vec<_>>(), Alignment::Host);
            assert!(plan.order.iter().all(|(_, place)| place.has_peers == plan.stranger.is_none()));
            plan.stranger
        };
        assert_eq!(stranger([Some("1.0"), None, Some("1.0")]), None);
        assert_eq!(stranger([Some("1.0"), None, Some("2.0")]), Some(2));
    }
}
