//! The label `user`, which must differ between any two owners so that their series do.
//!
//! An owner who has no account on the node is shown under the name that the job claims, or none.

use std::collections::BTreeMap;

use crate::api::board::{Board, Run};
use crate::api::job::JobDigest;

/// The first owner who has each name.
pub struct UserLabels<'a>(BTreeMap<Option<&'a str>, u32>);

impl<'a> UserLabels<'a> {
    pub fn of(board: &'a Board) -> UserLabels<'a> {
        let runs = board.runs.iter().filter(|run| !run.is_past).map(|run| (&run.user, run.owner));
        let mut first_owners = BTreeMap::new();
        for (user, owner) in runs.chain(board.whole_jobs.iter().map(|job| (&job.user, job.owner))) {
            first_owners.entry(user.as_deref()).or_insert(owner);
        }
        UserLabels(first_owners)
    }

    pub fn of_run(&self, run: &Run) -> Option<String> {
        self.label(run.user.as_deref(), run.owner)
    }

    pub fn of_job(&self, job: &JobDigest) -> Option<String> {
        self.label(job.user.as_deref(), job.owner)
    }

    fn label(&self, user: Option<&str>, owner: u32) -> Option<String> {
        if self.0.get(&user).is_none_or(|&first| first == owner) {
            user.map(String::from)
        } else {
            Some(format!("{}#{owner}", user.unwrap_or_default()))
        }
    }
}
