//! What only all runs together can tell of their jobs, where no launcher has named them.
//!
//! StarPU's key is a time in seconds, so two jobs can share it. And a rank that ended before its
//! environment was read has only that key, while the other ranks may have a launcher's id.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::api::board::Run;

/// What the ranks of one MPI job have in common: the key, the size and the owner.
type MpiJobKey = (u64, Option<u32>, u32);

/// The ranks that have been found to belong together.
struct MatchedRanks {
    id: String,
    mpi_job: MpiJobKey,
    ranks: BTreeSet<u32>,
}

/// Corrects the ids of jobs whose keys collide. Of two such jobs, the one listed first keeps its id.
pub fn settle_job_ids(runs: &mut [Arc<Run>]) {
    let mut groups = Vec::<MatchedRanks>::new();
    // StarPU names a job's traces alike but for the rank, so those stay together.
    let mut unnamed = BTreeMap::<(MpiJobKey, &str, &str), Vec<usize>>::new();
    let mut named = BTreeMap::<(&str, MpiJobKey), BTreeSet<u32>>::new();
    for (index, run) in runs.iter().enumerate() {
        let (Some(key), Some(rank)) = (run.snapshot.mpi_key, run.snapshot.rank) else { continue };
        let mpi_job = (key, run.snapshot.ranks, run.owner);
        if run.launch.as_ref().is_some_and(|launch| launch.rank.is_some()) {
            named.entry((&run.job, mpi_job)).or_default().insert(rank);
        } else {
            let stem = run.path.rsplit_once('_').map_or("", |(stem, _)| stem);
            unnamed.entry((mpi_job, &run.job, stem)).or_default().push(index);
        }
    }
    let named_count = named.len();
    for ((id, mpi_job), ranks) in named {
        groups.push(MatchedRanks { id: id.to_owned(), mpi_job, ranks });
    }

    let mut families: Vec<_> = unnamed.into_iter().collect();
    families.sort_by_key(|(_, members)| members[0]);
    let mut corrections = Vec::new();
    for ((mpi_job, id, _), members) in families {
        let ranks: BTreeSet<u32> =
            members.iter().filter_map(|&index| runs[index].snapshot.rank).collect();
        let fits = |(at, group): &(usize, &MatchedRanks)| {
            let is_related = *at < named_count || group.id.starts_with(id);
            is_related && group.mpi_job == mpi_job && group.ranks.is_disjoint(&ranks)
        };
        let found = groups.iter().enumerate().find(fits).map(|(at, _)| at);
        let at = found.unwrap_or_else(|| {
            groups.push(MatchedRanks {
                id: free_id(id, mpi_job.2, &groups),
                mpi_job,
                ranks: BTreeSet::new(),
            });
            groups.len() - 1
        });
        groups[at].ranks.extend(ranks);
        if groups[at].id != id {
            corrections.extend(members.into_iter().map(|index| (index, at)));
        }
    }
    for (index, at) in corrections {
        Arc::make_mut(&mut runs[index]).job = groups[at].id.clone();
    }
}

/// Another user's job takes no id from this owner's.
fn free_id(wanted: &str, owner: u32, groups: &[MatchedRanks]) -> String {
    let mut id = wanted.to_owned();
    let mut number = 1;
    while groups.iter().any(|group| group.id == id && group.mpi_job.2 == owner) {
        number += 1;
        id = format!("{wanted}-{number}");
    }
    id
}
