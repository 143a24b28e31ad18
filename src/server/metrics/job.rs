//! The metrics of whole jobs: as their own `run` has told, or else as far as this daemon sees.

use super::family::{Family, Labels, counter, gauge, label};
use crate::api::exit::EndingKind;
use crate::api::job::JobDigest;
use crate::api::severity::Severity;
use crate::model::diagnosis::{DIAGNOSIS_NAMES, JOB_DIAGNOSIS_NAMES};

pub fn labels(job: &JobDigest, user: Option<&str>) -> Labels {
    let all = [("starpu_job", Some(&*job.id)), ("user", user), ("hpc_job", job.hpc_job.as_deref())];
    all.into_iter().filter_map(|(name, value)| Some(label(name, value?))).collect()
}

pub const FAMILIES: &[Family<JobDigest>] = &[
    gauge(
        "starpu_job_info{program,hosts}",
        "The job's program, and its hosts as Slurm lists them, cut at 200 characters. Always 1.",
        |job, out| match &job.program {
            Some(program) => out.add(&[("program", program), ("hosts", &job.hosts)], true),
            None => out.add(&[("hosts", &job.hosts)], true),
        },
    ),
    gauge("starpu_job_severity{severity}", "1 for the severity that the job has.", |job, out| {
        for severity in Severity::ALL {
            out.add(&[("severity", severity.name())], severity == job.severity);
        }
    }),
    gauge(
        "starpu_job_diagnosis{name}",
        "A diagnosis that holds for the job. Always 1.",
        |job, out| {
            for &name in DIAGNOSIS_NAMES.iter().chain(JOB_DIAGNOSIS_NAMES) {
                out.add(&[("name", name)], job.diagnoses.contains(name).then_some(true));
            }
        },
    ),
    gauge("starpu_job_ranks", "Ranks that were launched.", |job, out| out.put(job.ranks)),
    gauge("starpu_job_ranks_seen", "Ranks that the job's series rest on.", |job, out| {
        out.put(job.ranks_seen)
    }),
    gauge(
        "starpu_job_culprit_rank",
        "The rank that died first, where a hang began, or that holds the others up.",
        |job, out| out.put(job.culprit_rank),
    ),
    counter(
        "starpu_job_tasks_executed_total",
        "Tasks that have ended on those ranks.",
        |job, out| out.put(job.tasks_executed),
    ),
    gauge(
        "starpu_job_efficiency_ratio{factor}",
        "The ranks' load_balance and communication so far, and parallel, their product. All ranks must be seen.",
        |job, out| {
            let Some(efficiency) = job.efficiency else { return };
            out.add(&[("factor", "load_balance")], efficiency.load_balance);
            out.add(&[("factor", "communication")], efficiency.communication);
            out.add(&[("factor", "parallel")], efficiency.parallel);
        },
    ),
    gauge("starpu_job_start_time_seconds", "Unix time of the job's first record.", |job, out| {
        out.put(job.start_time)
    }),
    gauge("starpu_job_elapsed_seconds", "Time for which the job has run.", |job, out| {
        out.put(job.elapsed_seconds)
    }),
    gauge(
        "starpu_job_time_limit_timestamp_seconds",
        "Unix time at which the batch system will end the job.",
        |job, out| out.put(job.time_limit),
    ),
    gauge(
        "starpu_job_end_time_seconds",
        "Unix time at which the job ended, once run has given its verdict.",
        |job, out| out.put(job.end_time),
    ),
    gauge("starpu_job_ending{kind}", "1 for the way in which the job ended.", |job, out| {
        let Some(ending) = job.ending else { return };
        for kind in EndingKind::ALL {
            out.add(&[("kind", kind.name())], kind == ending);
        }
    }),
];
