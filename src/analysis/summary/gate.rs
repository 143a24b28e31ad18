//! `--fail-on`: what makes a job fail a check.

use std::sync::Arc;

use crate::api::board::{Run, Status};
use crate::api::exit::EndingKind;
use crate::api::job::Job;
use crate::model::diagnosis::{DIAGNOSIS_NAMES, JOB_DIAGNOSIS_NAMES};

/// Any diagnosis by which a job makes no progress.
const HANG: &str = "hang";
const ABORTED: &str = "aborted";

pub fn names() -> impl Iterator<Item = &'static str> {
    [HANG, ABORTED].iter().chain(DIAGNOSIS_NAMES).chain(JOB_DIAGNOSIS_NAMES).copied()
}

/// A sentence for each job and each of these names that holds for it, or for one of its runs.
/// A job whose clean end is not known fails whatever the names are.
pub fn failures(names: &[String], jobs: &[Job], runs: &[Arc<Run>]) -> Vec<String> {
    let failure = |job: &Job, name: &str| {
        let mut members = runs.iter().filter(|run| run.job_key() == job.key());
        let evidence = if name == ABORTED {
            unclean_end(job).or_else(|| {
                let run = members.find(|run| run.status == Status::Aborted)?;
                Some(format!("{} ended without a clean shutdown.", run.name_in_job()))
            })?
        } else {
            let mut diagnoses =
                job.diagnoses.iter().chain(members.flat_map(|run| &run.snapshot.diagnoses));
            diagnoses.find(|it| it.name == name || (name == HANG && it.critical))?.message.clone()
        };
        Some(format!("job {} fails on `{name}`: {evidence}", job.id))
    };
    let of_job = |job: &Job| {
        let mut failures: Vec<_> = names.iter().filter_map(|name| failure(job, name)).collect();
        if failures.is_empty() && !names.is_empty() {
            failures.extend(unclean_end(job).map(|how| format!("job {} fails: {how}", job.id)));
        }
        failures
    };
    jobs.iter().flat_map(of_job).collect()
}

fn unclean_end(job: &Job) -> Option<String> {
    match &job.ending {
        Some(ending) => (ending.kind != EndingKind::Clean).then(|| ending.sentence.clone()),
        None => Some(format!("Its end is not known. {}", job.headline)),
    }
}
