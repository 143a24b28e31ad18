//! What the ranks of an MPI job show together: where a hang began, or which rank is slow.
//!
//! These rules read nothing but snapshots, so every process that has them comes to one verdict.

use super::rank::RankFacts;
use super::{Diagnosis, slow_rank};
use crate::model::Snapshot;

/// The name of every diagnosis that only a job can have.
pub const JOB_DIAGNOSIS_NAMES: &[&str] = &[slow_rank::NAME];

#[derive(Clone, Debug, Default)]
pub struct JobFindings {
    /// Empty if the ranks together show nothing beyond what each shows alone.
    pub diagnoses: Vec<Diagnosis>,
    pub culprit_rank: Option<u32>,
}

/// Ranks may be missing, and in any order.
pub fn diagnose_job(snapshots: &[&Snapshot]) -> JobFindings {
    let mut ranks: Vec<_> = snapshots
        .iter()
        .filter_map(|&snapshot| {
            Some(RankFacts { number: snapshot.rank?, pace: snapshot.pace.as_ref()?, snapshot })
        })
        .collect();
    ranks.sort_by_key(|rank| rank.number);
    if ranks.len() < 2 {
        return JobFindings::default();
    }
    match hang(&ranks).or_else(|| slow_rank::find(&ranks)) {
        Some((rank, diagnosis)) => {
            JobFindings { diagnoses: vec![diagnosis], culprit_rank: Some(rank) }
        }
        None => JobFindings::default(),
    }
}

fn hang(ranks: &[RankFacts]) -> Option<(u32, Diagnosis)> {
    let hung = ranks.iter().filter(|rank| rank.snapshot.hang().is_some());
    let count = hung.clone().count();
    let origin = hung.min_by(|a, b| {
        let by_cause = b.has_own_cause().cmp(&a.has_own_cause());
        by_cause.then(a.stopped_at().total_cmp(&b.stopped_at()))
    })?;
    let is_victim = !origin.has_own_cause();
    // A true hang reaches every rank in the end, at the latest at the last barrier.
    if is_victim && let Some(found) = slow_rank::still_working(ranks, count) {
        return Some(found);
    }
    let mut diagnosis = origin.snapshot.hang()?.clone();
    let opening = match count {
        _ if is_victim => format!("Rank {} stopped first", origin.number),
        1 => format!("Rank {} hangs", origin.number),
        _ => format!("The hang began on rank {}", origin.number),
    };
    let others = match count - 1 {
        0 => String::new(),
        1 => " 1 more rank hangs.".into(),
        more => format!(" {more} more ranks hang."),
    };
    diagnosis.message = format!("{opening}. {}{others}", diagnosis.message);
    if let Some(root) = &mut diagnosis.waits_for {
        root.rank = Some(origin.number);
    }
    Some((origin.number, diagnosis))
}
