//! What a `run` knows when its process has ended, and the job's runs put together from that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::files;
use crate::api::board::{Run, Status};
use crate::api::exit::Exit;
use crate::os::{clock, host};
use crate::pipeline::job_identity::Launch;
use crate::server::Pushed;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    pub rank: Option<u32>,
    pub runs: Vec<Arc<Run>>,
    /// That of the command, which may have run several processes.
    pub exit: Option<Exit>,
    pub pushed: Pushed,
    /// The trace folder, unless it was left empty. A rank puts its host before it.
    pub traces: Option<String>,
    /// By the run's id: where other nodes find its trace, to merge it.
    pub staged: BTreeMap<String, PathBuf>,
}

impl Ending {
    pub fn new(
        mut runs: Vec<Arc<Run>>,
        launch: &Launch,
        exit: Option<Exit>,
        pid: u32,
        traces: Option<&Path>,
    ) -> Ending {
        let is_rank = super::place_among_several(launch).is_some();
        if runs.is_empty() && exit.as_ref().is_some_and(|exit| exit.is_first_failure) {
            runs.push(Arc::new(untraced_run(launch, pid)));
        }
        // A rank's exit is that of the last program that it ran. But the status of a command that
        // ran several processes, such as mpirun, tells of none of them.
        let is_own = is_rank || runs.len() == 1;
        let last = runs.iter_mut().max_by(|a, b| a.start_time.total_cmp(&b.start_time));
        if let Some(last) = last
            && is_own
        {
            Arc::make_mut(last).exit = exit.clone();
        }
        let place = if is_rank { format!("{}:", host::name()) } else { String::new() };
        let traces = traces.map(|folder| format!("{place}{}", folder.display()));
        Ending { rank: launch.rank, runs, exit, traces, ..Ending::default() }
    }
}

/// Stands for a rank that failed before it recorded anything, so that the verdict can name it.
fn untraced_run(launch: &Launch, pid: u32) -> Run {
    let now = clock::unix_now();
    Run {
        id: format!("untraced-{}-{pid}", host::name()),
        host: host::name().to_owned(),
        pid,
        owner: nix::unistd::geteuid().as_raw(),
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
    endings: &[Ending],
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
