//! The metrics of whole jobs, as far as this daemon sees their ranks.

use super::family::{Family, Labels, gauge, label};
use crate::api::job::Job;
use crate::api::severity::Severity;

pub fn labels(job: &Job) -> Labels {
    let all = [
        ("starpu_job", Some(&job.id)),
        ("user", job.user.as_ref()),
        ("hpc_job", job.hpc_job.as_ref()),
    ];
    all.into_iter().filter_map(|(name, value)| Some(label(name, value?))).collect()
}

pub const FAMILIES: &[Family<Job>] = &[
    gauge("starpu_job_severity", "1 for the severity that the job has.", |job, out| {
        for severity in Severity::ALL {
            out.add(&[("severity", severity.name())], severity == job.severity);
        }
    }),
    gauge("starpu_job_diagnosis", "A diagnosis that holds for the job. Always 1.", |job, out| {
        for diagnosis in &job.diagnoses {
            out.add(&[("name", &diagnosis.name)], true);
        }
    }),
    gauge("starpu_job_ranks", "Ranks that were launched.", |job, out| out.put(job.ranks)),
    gauge("starpu_job_ranks_seen", "Ranks that are seen from here.", |job, out| {
        out.put(job.ranks_seen)
    }),
    gauge(
        "starpu_job_culprit_rank",
        "The rank that died first, where a hang began, or that holds the others up.",
        |job, out| out.put(job.culprit_rank),
    ),
];
