//! Where a job's figures go besides its own page: to the node's service, and to `--push`.
//!
//! Only `wait_for_push` and `finish` wait for either, and not for long.

use std::sync::Arc;

use super::ending::RankEnding;
use super::verdict::SeenJobs;
use crate::api::board::{Board, Run};
use crate::api::job::Job;
use crate::pipeline::job_identity::Launch;
use crate::server::{Handover, MetricsSettings, PushOrigin, Pushed, Pusher, Server};
use crate::text::printable;

#[derive(Default)]
pub struct Outlets {
    handover: Option<Handover>,
    pusher: Option<Pusher>,
    is_first_rank: bool,
}

impl Outlets {
    pub fn start(server: &Server, metrics: &MetricsSettings, launch: &Launch) -> Outlets {
        let is_first_rank = super::is_first_rank(launch);
        let origin = if is_first_rank { PushOrigin::FirstRank } else { PushOrigin::OtherRank };
        let pusher = server.push(metrics, origin(launch.id.clone())).unwrap_or_else(|error| {
            if is_first_rank {
                tracing::warn!("{}; the job goes on without", printable(&format!("{error:#}")));
            }
            None
        });
        Outlets { handover: Handover::start().ok(), pusher, is_first_rank }
    }

    /// While the job runs. Rank 0 gets the jobs back, which are dear to judge twice.
    pub fn update(&self, server: &Server) -> Arc<Vec<Job>> {
        let has_service = self.handover.as_ref().is_some_and(Handover::has_service);
        let (jobs, digests) = match (self.is_first_rank, has_service) {
            (true, true) => server.jobs_with_digests(),
            (true, false) => (server.jobs(), Vec::new()),
            (false, _) => Default::default(),
        };
        if let Some(handover) = &self.handover {
            handover.update(Some(server.own_runs()), Some(digests));
        }
        jobs
    }

    pub fn note_exit(&self) {
        if let Some(pusher) = &self.pusher {
            pusher.stop();
        }
    }

    /// This `run`'s own runs, once it has read them to their end.
    pub fn tell_last_runs(&self, runs: &[Arc<Run>]) {
        if let Some(handover) = &self.handover {
            handover.update(Some(runs.to_vec()), None);
        }
    }

    /// What the rank that gives the verdict must know of this one's pushes.
    pub fn pushed(&self) -> Pushed {
        self.pusher.as_ref().map(Pusher::pushed).unwrap_or_default()
    }

    /// As `pushed`. Rank 0 first pushes once more, since the other ranks may go on for long.
    pub fn part(&self) -> Pushed {
        match &self.pusher {
            Some(pusher) if self.is_first_rank => pusher.part(),
            _ => self.pushed(),
        }
    }

    pub fn tell_verdict(&self, outcome: &SeenJobs, endings: &[RankEnding]) {
        let whole_jobs = outcome.digests();
        if let Some(handover) = &self.handover {
            handover.update(None, Some(whole_jobs.clone()));
        }
        if let Some(pusher) = &self.pusher {
            let earlier = Pushed {
                until: endings.iter().map(|ending| ending.pushed.until).max().unwrap_or(0),
                has_told_of_loss: endings.iter().any(|ending| ending.pushed.has_told_of_loss),
            };
            let board = Board { runs: outcome.runs.clone(), whole_jobs, ..Board::default() };
            pusher.push_last(Some(board), earlier);
        }
    }

    pub fn wait_for_push(&self) {
        if let Some(pusher) = &self.pusher {
            pusher.wait();
        }
    }

    pub fn finish(&self) {
        if let Some(handover) = &self.handover {
            handover.finish();
        }
        self.wait_for_push();
    }
}
