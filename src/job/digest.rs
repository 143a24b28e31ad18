//! The few facts of a whole job that its metrics show.
//!
//! Only a job's own `run` sees all its ranks, so it hands this to the node's service.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::board::Run;
use crate::api::job::{Job, JobDigest};

/// A list of hosts is a label, and is cut at about this length.
const MAX_HOSTS_BYTES: usize = 200;

impl JobDigest {
    /// `runs` may include those of other jobs.
    pub fn of_all<'a>(jobs: &[Job], runs: impl Iterator<Item = &'a Run>) -> Vec<JobDigest> {
        let mut members = BTreeMap::<_, Vec<&Run>>::new();
        for run in runs {
            members.entry(run.job_key()).or_default().push(run);
        }
        let digest = |job: &Job| Some(JobDigest::of(job, members.get(&job.key())?));
        jobs.iter().filter_map(digest).collect()
    }

    pub fn of(job: &Job, runs: &[&Run]) -> JobDigest {
        JobDigest {
            id: job.id.clone(),
            owner: job.owner,
            user: job.user.clone(),
            hpc_job: job.hpc_job.clone(),
            program: job.program.clone(),
            hosts: host_list(runs.iter().map(|run| run.host.as_str())),
            severity: job.severity,
            diagnoses: job.diagnoses.iter().map(|it| it.name.to_string()).collect(),
            ranks: job.ranks,
            ranks_seen: job.ranks_seen,
            culprit_rank: job.culprit_rank,
            tasks_executed: job.tasks_executed,
            efficiency: job.efficiency,
            start_time: job.start_time,
            elapsed_seconds: job.elapsed_seconds,
            time_limit: runs.iter().filter_map(|run| run.time_limit).reduce(f64::max),
            end_time: None,
            ending: job.ending.as_ref().map(|ending| ending.kind),
        }
    }
}

/// "gpu7,n[01-04,09]", without the domains.
fn host_list<'a>(hosts: impl Iterator<Item = &'a str>) -> String {
    // By the name's stem: each number, with its digits as they are written.
    let mut numbered = BTreeMap::<&str, BTreeSet<(u64, &str)>>::new();
    let mut parts = BTreeSet::new();
    for host in hosts {
        let name = host.split('.').next().unwrap_or_default();
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &name[stem.len()..];
        match digits.parse() {
            Ok(number) => _ = numbered.entry(stem).or_default().insert((number, digits)),
            Err(_) => _ = parts.insert(name.to_owned()),
        }
    }
    for (stem, numbers) in numbered {
        let numbers = Vec::from_iter(numbers);
        let range = |range: &[(u64, &str)]| match range {
            [(_, first), .., (_, last)] => format!("{first}-{last}"),
            _ => range[0].1.to_owned(),
        };
        let ranges: Vec<_> = numbers.chunk_by(|a, b| b.0 - a.0 == 1).map(range).collect();
        parts.insert(match numbers[..] {
            [(_, only)] => format!("{stem}{only}"),
            _ => format!("{stem}[{}]", ranges.join(",")),
        });
    }
    let mut list = Vec::from_iter(parts).join(",");
    if list.len() > MAX_HOSTS_BYTES {
        let head = &list[..list.floor_char_boundary(MAX_HOSTS_BYTES)];
        list = format!("{},…", head.rsplit_once(',').map_or(head, |(whole, _)| whole));
    }
    list
}

#[cfg(test)]
mod tests {
    use super::host_list;

    #[test]
    fn hosts_are_listed_as_slurm_does_and_never_at_length() {
        let list = |hosts: &str| host_list(hosts.split(' '));
        assert_eq!(list("n2 n1.site.org n2 n4"), "n[1-2,4]");
        assert_eq!(list("n09 front n10 gpu7"), "front,gpu7,n[09-10]");
        let scattered: Vec<_> = (0..1000).map(|index| format!("n{}", 2 * index)).collect();
        let list = list(&scattered.join(" "));
        assert!(list.len() < 210 && list.ends_with(",…"), "{list}");
    }
}
