//! What a `run` knows when its process has ended, and the job's runs put together from that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::files;
use super::verdict::SeenJobs;
use crate::api::board::{Run, Status};
use crate::api::exit::EndingKind;
use crate::job::testimony::CommandEnd;
use crate::launch::time_limit;
use crate::os::users::own_uid;
use crate::os::{clock, host};
use crate::pipeline::job_identity::Launch;
use crate::server::Pushed;
use crate::store::result::RunResult;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RankEnding {
    pub rank: Option<u32>,
    pub runs: Vec<Arc<Run>>,
    pub pushed: Pushed,
    /// The trace folder, unless it was left empty. A rank puts its host before it.
    pub traces: Option<String>,
    /// By the run's id: where other nodes find its trace, to merge it.
    pub staged: BTreeMap<String, PathBuf>,
}

impl RankEnding {
    pub fn new(
        mut runs: Vec<Arc<Run>>,
        launch: &Launch,
        end: Option<&CommandEnd>,
        pid: u32,
        traces: Option<&Path>,
    ) -> RankEnding {
        let is_rank = super::place_among_several(launch).is_some();
        if runs.is_empty() && end.is_some_and(|end| end.exit.is_first_failure) {
            runs.push(Arc::new(untraced_run(launch, pid)));
        }
        // The daemon has told those that it has read to their end.
        if let Some(end) = end.filter(|_| runs.iter().any(|run| run.command_exit.is_none())) {
            end.add_to(&mut runs.iter_mut().collect::<Vec<_>>());
        }
        let place = if is_rank { format!("{}:", host::name()) } else { String::new() };
        let traces = traces.map(|folder| format!("{place}{}", folder.display()));
        RankEnding { rank: launch.rank, runs, traces, ..RankEnding::default() }
    }
}

/// Stands for a rank that failed before it recorded anything, so that the verdict can name it.
fn untraced_run(launch: &Launch, pid: u32) -> Run {
    let now = clock::unix_now();
    Run {
        id: format!("untraced-{}-{pid}", host::name()),
        host: host::name().to_owned(),
        pid,
        owner: own_uid(),
        job: launch.id.clone(),
        launch: Some(launch.clone()),
        status: Status::Aborted,
        start_time: now,
        known_until: now,
        caught_up: true,
        warnings: vec!["This rank failed before it recorded anything.".to_owned()],
        ..Run::default()
    }
}

/// The latest that is known of each run: from its rank's ending, or else from the job's page, or
/// else from the result that it has been saving in the output folder.
pub fn all_runs(
    endings: &[RankEnding],
    surveyed: Vec<Arc<Run>>,
    launch: &Launch,
    output: &Path,
) -> Vec<Arc<Run>> {
    let mut by_id = BTreeMap::new();
    let ended = endings.iter().flat_map(|ending| ending.runs.iter().cloned());
    for run in ended.chain(surveyed) {
        by_id.entry(run.id.clone()).or_insert(run);
    }
    let mut heard: BTreeSet<_> = endings.iter().filter_map(|ending| ending.rank).collect();
    heard.extend(by_id.values().filter_map(|run| run.rank_in_job()));
    if Some(heard.len() as u32) < launch.ranks {
        for run in files::saved_runs(output, &launch.id, |id| by_id.contains_key(id)) {
            by_id.insert(run.id.clone(), Arc::new(run));
        }
    }
    by_id.into_values().collect()
}

/// So that later readers of the output folder blame the same rank as the verdict.
pub fn store_lost_ranks(outcome: &SeenJobs, output: &Path) {
    for job in &outcome.jobs {
        let is_lost = job.ending.as_ref().is_some_and(|it| it.kind == EndingKind::Lost);
        // The culprit's run is listed first.
        if let Some(id) = job.traces.first().filter(|_| is_lost && job.culprit_rank.is_some()) {
            RunResult::note_lost(&output.join(id));
        }
    }
}

/// Rank 0 asks why the job was told to end. If it has not, the rank that gives the verdict does, and
/// stores the answer. Either way it holds for all ranks.
pub fn settle_time_limit(runs: &mut [Arc<Run>]) {
    let requests = runs.iter().filter_map(|run| run.command_exit.as_ref());
    let requests = requests.filter(|exit| exit.requested_by.is_some());
    let Some(known) = requests.map(|exit| exit.is_at_limit).max() else { return };
    let has_asked = runs.iter().any(|run| {
        run.rank_in_job() == Some(0)
            && run.command_exit.as_ref().is_some_and(|it| it.requested_by.is_some())
    });
    let limit = runs.iter().filter_map(|run| run.time_limit).reduce(f64::max);
    let answer = known.or_else(|| if has_asked { None } else { time_limit::is_reached(limit) });
    let mut is_stored = known.is_some() || answer.is_none();
    for run in runs.iter_mut().map(Arc::make_mut) {
        let exits = run.exit.iter_mut().chain(&mut run.command_exit);
        let told = exits.filter(|exit| exit.requested_by.is_some());
        if told.map(|exit| exit.is_at_limit = answer).count() > 0 && !is_stored {
            RunResult::amend(run);
            is_stored = true;
        }
    }
}
