//! The runs and jobs that have been handed to a service, and for how long they stay.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::Mutex;

use crate::api::board::{Board, OutputState, Run};
use crate::api::entry::{RunEntry, user_and_job};
use crate::api::job::JobDigest;
use crate::server::gather::{RankLink, RemoteRun};
use crate::text::printable;

/// For the entries of all users, and of each, as `vetting` reckons their memory.
const MAX_COST: usize = 192 << 20;
const MAX_COST_PER_USER: usize = 64 << 20;
/// In the log, for a job that has failed before it recorded its name.
const UNNAMED: &str = "a program";

#[derive(Clone, Copy)]
pub struct HandoverLimits {
    pub runs: usize,
    pub runs_per_user: usize,
    /// How long a run or a job stays after its end.
    pub linger: Duration,
}

#[derive(Default)]
pub struct HandedRuns(Mutex<Handed>);

#[derive(Default)]
struct Handed {
    /// By id.
    runs: BTreeMap<String, HandedRun>,
    /// By id and owner.
    jobs: BTreeMap<(String, u32), HandedJob>,
    revision: u64,
}

struct HandedRun {
    remote: Arc<RemoteRun>,
    cost: usize,
    is_linked: bool,
    /// When it ended, or its link did.
    over_since: Option<Instant>,
}

struct HandedJob {
    digest: JobDigest,
    link: Arc<RankLink>,
    /// When its verdict came. Until then it goes with its link.
    over_since: Option<Instant>,
}

impl HandedRun {
    fn run(&self) -> &Arc<Run> {
        &self.remote.outline.run
    }
}

impl HandedRuns {
    pub fn revision(&self) -> u64 {
        self.0.lock().revision
    }

    /// Takes their twins off the daemon's board, puts the whole jobs on it, and returns the runs.
    pub fn take_place_on(&self, board: &mut Board) -> Vec<Arc<RemoteRun>> {
        let state = self.0.lock();
        board.whole_jobs.extend(state.jobs.values().map(|job| job.digest.clone()));
        if state.runs.is_empty() {
            return Vec::new();
        }
        let mut handed: Vec<_> = state.runs.values().map(|it| it.remote.clone()).collect();
        drop(state);
        let identities: BTreeSet<_> = handed.iter().map(|it| it.outline.run.identity()).collect();
        board.runs.retain(|run| !identities.contains(&run.identity()));
        // Whoever names another user's run must not hide it.
        let others: BTreeSet<_> = board.runs.iter().map(|run| &run.id).collect();
        handed.retain(|it| !others.contains(&it.outline.run.id));
        handed.sort_by(|a, b| a.outline.run.start_time.total_cmp(&b.outline.run.start_time));
        handed
    }

    /// After a refusal the run's earlier entry is gone too, so that its twin shows.
    pub(super) fn add(
        &self,
        mut entry: RunEntry,
        cost: usize,
        link: &Arc<RankLink>,
        local: &Board,
        limits: &HandoverLimits,
    ) -> anyhow::Result<()> {
        // Beside `run --no-paje`, the Paje file is the service's.
        if entry.run.output.state == OutputState::Off
            && let Some(twin) = twin_of(&entry.run, local)
            && twin.output.state != OutputState::Off
        {
            Arc::make_mut(&mut entry.run).output = twin.output.clone();
        }
        let run = entry.run.clone();
        let mut state = self.0.lock();
        let is_anothers = state.runs.get(&run.id).is_some_and(|it| it.run().owner != run.owner);
        ensure!(!is_anothers, "another user's run has its id");
        state.revision += 1;
        let is_new_job = !state.runs.values().any(|it| it.run().job_key() == run.job_key());
        let earlier = state.runs.remove(&run.id).filter(|it| it.run().status.has_ended());
        state.make_room(
            Some(run.owner),
            limits.runs_per_user,
            MAX_COST_PER_USER.saturating_sub(cost),
        )?;
        state.make_room(None, limits.runs, MAX_COST.saturating_sub(cost))?;
        let ended_at = earlier.and_then(|it| it.over_since).unwrap_or_else(Instant::now);
        let over_since = run.status.has_ended().then_some(ended_at);
        let remote = Arc::new(RemoteRun::of_entry(Arc::new(entry), link, None));
        state.runs.insert(run.id.clone(), HandedRun { remote, cost, is_linked: true, over_since });
        drop(state);
        if is_new_job {
            let program = printable(run.program.as_deref().unwrap_or(UNNAMED));
            tracing::info!(
                "`fxtail run` hands over the figures of {program} ({})",
                run.user_and_job()
            );
        }
        Ok(())
    }

    pub(super) fn withdraw(&self, ids: &[String], owner: u32) {
        let mut state = self.0.lock();
        for id in ids {
            if state.runs.get(id).is_some_and(|it| it.run().owner == owner) {
                state.runs.remove(id);
                state.revision += 1;
            }
        }
    }

    /// These replace what has come over this link before. A verdict gives way only to a verdict.
    pub(super) fn set_jobs(
        &self,
        digests: Vec<JobDigest>,
        link: &Arc<RankLink>,
        limits: &HandoverLimits,
        now: Instant,
    ) {
        let mut state = self.0.lock();
        state.jobs.retain(|_, job| job.over_since.is_some() || !Arc::ptr_eq(&job.link, link));
        let mut verdicts = Vec::new();
        for digest in digests {
            let key = (digest.id.clone(), digest.owner);
            let judged_at = state.jobs.get(&key).and_then(|job| job.over_since);
            let is_verdict = digest.end_time.is_some();
            let has_room =
                state.jobs.contains_key(&key) || state.make_room_for_job(digest.owner, limits);
            if !has_room || (judged_at.is_some() && !is_verdict) {
                continue;
            } else if is_verdict && judged_at.is_none() {
                verdicts.push(ending_line(&digest));
            }
            let over_since = judged_at.or(is_verdict.then_some(now));
            state.jobs.insert(key, HandedJob { digest, link: link.clone(), over_since });
        }
        drop(state);
        for line in verdicts {
            tracing::info!("{line}");
        }
    }

    pub(super) fn close(&self, link: &Arc<RankLink>, now: Instant) {
        let mut state = self.0.lock();
        state.revision += 1;
        state.jobs.retain(|_, job| job.over_since.is_some() || !Arc::ptr_eq(&job.link, link));
        for handed in state.runs.values_mut().filter(|it| Arc::ptr_eq(&it.remote.link, link)) {
            handed.is_linked = false;
            handed.over_since.get_or_insert(now);
            if !handed.run().status.has_ended() {
                handed.remote = Arc::new(handed.remote.as_stale());
            }
        }
    }

    /// Lets go of what has lingered, and gives each run without a link its twin's timeline.
    pub(super) fn tidy(&self, local: &Board, linger: Duration, now: Instant) {
        let has_lingered = |since: Option<Instant>| since.is_some_and(|since| now - since > linger);
        let mut state = self.0.lock();
        state.jobs.retain(|_, job| !has_lingered(job.over_since));
        let mut has_changed = false;
        state.runs.retain(|_, handed| {
            let twin = twin_of(handed.run(), local);
            let is_followed = twin.is_some_and(|twin| !twin.is_past);
            // A twin knows better than a `run` that was killed. And it must not come back for a
            // moment after its run has lingered.
            let stays = match handed.run().status.has_ended() {
                true => is_followed || !has_lingered(handed.over_since),
                false => handed.is_linked || !(is_followed || has_lingered(handed.over_since)),
            };
            let remote = &handed.remote;
            if !handed.is_linked && remote.twin.as_ref().map(Arc::as_ptr) != twin.map(Arc::as_ptr) {
                handed.remote = Arc::new(RemoteRun::of_entry(
                    remote.outline.clone(),
                    &remote.link,
                    twin.cloned(),
                ));
                has_changed = true;
            }
            has_changed |= !stays;
            stays
        });
        state.revision += u64::from(has_changed);
    }
}

impl Handed {
    /// Makes room for one more run of this user, or of anybody, by dropping those that ended first.
    fn make_room(
        &mut self,
        owner: Option<u32>,
        max_runs: usize,
        max_cost: usize,
    ) -> anyhow::Result<()> {
        loop {
            let counted = || {
                self.runs.values().filter(|it| owner.is_none_or(|owner| it.run().owner == owner))
            };
            if counted().count() < max_runs
                && counted().map(|it| it.cost).sum::<usize>() <= max_cost
            {
                return Ok(());
            }
            let oldest = counted().filter_map(|it| Some((it.over_since?, &it.run().id))).min();
            let id = oldest.context("too many runs have been handed over")?.1.clone();
            self.runs.remove(&id);
        }
    }

    /// As `make_room`. Returns whether there is room.
    fn make_room_for_job(&mut self, owner: u32, limits: &HandoverLimits) -> bool {
        let of_owner = self.jobs.keys().filter(|key| key.1 == owner).count();
        if of_owner < limits.runs_per_user && self.jobs.len() < limits.runs {
            return true;
        }
        let may_go =
            self.jobs.iter().filter(|(key, _)| key.1 == owner || of_owner < limits.runs_per_user);
        let oldest = may_go.filter_map(|(key, job)| Some((job.over_since?, key.clone()))).min();
        oldest.is_some_and(|(_, key)| self.jobs.remove(&key).is_some())
    }
}

fn twin_of<'a>(run: &Run, local: &'a Board) -> Option<&'a Arc<Run>> {
    let identity = run.identity();
    local.runs.iter().rfind(|twin| twin.pid == run.pid && twin.identity() == identity)
}

/// "solver has ended: time_limit (user ada, job 4711.0)"
fn ending_line(job: &JobDigest) -> String {
    let program = printable(job.program.as_deref().unwrap_or(UNNAMED));
    let how = job.ending.map(|ending| format!(": {ending}")).unwrap_or_default();
    let whose = user_and_job(job.user.as_deref(), job.owner, Some(&job.id));
    format!("{program} has ended{how} ({whose})")
}
