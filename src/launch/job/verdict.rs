//! The lines that end a job's output. Nothing here touches a file.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::analysis::summary::{job_verdict, verdict};
use crate::api::board::{OutputState, Run, Status};
use crate::api::job::{Job, JobDigest};
use crate::job::{jobs_of, part_name, settle_job_ids};
use crate::text::{count_of, duration, percent};

const MAX_JOBS: usize = 8;
/// A job with more ranks shows the culprit, and the least and the most busy.
const MAX_RANK_LINES: usize = 4;
/// Processes that have no rank may be unrelated programs, so more of them get a line.
const MAX_PROCESS_LINES: usize = 16;

/// All that one `run`, or all those of one launch, have seen. A command may have run several jobs.
pub struct SeenJobs {
    /// In the order of their starts.
    pub jobs: Vec<Job>,
    pub runs: Vec<Arc<Run>>,
    trace_folders: Vec<String>,
}

impl SeenJobs {
    pub fn new(mut runs: Vec<Arc<Run>>, trace_folders: Vec<String>) -> SeenJobs {
        settle_job_ids(&mut runs);
        runs.sort_by(|a, b| {
            a.rank_in_job().cmp(&b.rank_in_job()).then(a.start_time.total_cmp(&b.start_time))
        });
        let mut jobs = jobs_of(&runs);
        jobs.sort_by(|a, b| a.start_time.total_cmp(&b.start_time));
        SeenJobs { jobs, runs, trace_folders }
    }

    /// By rank.
    pub fn runs_of(&self, job: &Job) -> Vec<Arc<Run>> {
        self.runs.iter().filter(|run| run.job_key() == job.key()).cloned().collect()
    }

    pub fn digests(&self) -> Vec<JobDigest> {
        let digest = |job: &Job| {
            let runs = self.runs_of(job);
            let runs: Vec<_> = runs.iter().map(|run| &**run).collect();
            let end_time = runs.iter().map(|run| run.known_until).reduce(f64::max);
            JobDigest { end_time, ..JobDigest::of(job, &runs) }
        };
        self.jobs.iter().map(digest).collect()
    }

    /// `saved_in` is the folder that has each job's files, if they could be written.
    pub fn text(&self, saved_in: Option<&Path>) -> String {
        let mut text = String::new();
        for job in self.jobs.iter().take(MAX_JOBS) {
            text += &self.text_of(job, saved_in);
        }
        if self.jobs.len() > MAX_JOBS {
            text +=
                &format!("and {} more; `fxtail summary` shows them\n", self.jobs.len() - MAX_JOBS);
        }
        text + &self.where_the_traces_are()
    }

    pub fn text_of(&self, job: &Job, saved_in: Option<&Path>) -> String {
        let runs = self.runs_of(job);
        let mut text = match &runs[..] {
            [only] if job.ranks == 1 => describe_run(only, job),
            _ => describe_job(job, &runs),
        };
        if let Some(folder) = saved_in {
            let stem = folder.join(format!("job-{}", job.id));
            text += &format!(
                "report: open {}.html in a browser, or run `fxtail open {}`\n",
                stem.display(),
                folder.display()
            );
        }
        text
    }

    pub fn where_the_traces_are(&self) -> String {
        match &self.trace_folders[..] {
            [] if self.runs.is_empty() => {
                "the job left no trace on this node; `fxtail doctor PROGRAM` says whether its StarPU can trace\n"
                    .to_owned()
            }
            [] => String::new(),
            [only] => format!("traces: {only}\n"),
            [first, others @ ..] => {
                format!("traces: {first}, and {} more folders like it\n", others.len())
            }
        }
    }
}

fn describe_run(run: &Run, job: &Job) -> String {
    let mut text = run.snapshot.rank.map(|rank| format!("rank {rank}: ")).unwrap_or_default();
    text += &verdict(run, job.ending.as_ref());
    text.extend(run.storage.sentence().map(|sentence| format!("{sentence}\n")));
    if let Some(folder) = &run.output.folder {
        text += &match run.output.state {
            OutputState::Complete => format!("Paje file: {folder}/paje.trace\n"),
            OutputState::Off => String::new(),
            state => format!("Paje file, incomplete ({state}): {folder}/paje.trace\n"),
        };
    }
    text
}

fn describe_job(job: &Job, runs: &[Arc<Run>]) -> String {
    let hosts: BTreeSet<_> = runs.iter().map(|run| &run.host).collect();
    let program = job.program.as_ref().map(|name| format!("{name}, ")).unwrap_or_default();
    let parts = match runs.iter().any(|run| run.rank_in_job().is_some()) {
        true => count_of(job.ranks.into(), "rank"),
        false if job.processes == 1 => "1 process".to_owned(),
        false => format!("{} processes", job.processes),
    };
    let place = match hosts.first() {
        Some(only) if hosts.len() == 1 => only.to_string(),
        _ => format!("{} nodes", hosts.len()),
    };
    let mut lines = vec![format!("job {}: {program}{parts} on {place}", job.id)];
    lines.extend(job_verdict(job));
    let name = |run| part_name(run, runs.iter().map(|run| &**run));
    lines.extend(telling_runs(job, runs).into_iter().map(|run| describe_rank(run, name(run))));
    let dropped = runs.iter().find_map(|run| Some((run, run.storage.sentence()?)));
    lines.extend(dropped.map(|(run, sentence)| format!("{}: {sentence}", run.name_in_job())));
    lines.extend(paje_files(runs));
    lines.join("\n") + "\n"
}

/// The runs that get a line of their own.
fn telling_runs<'a>(job: &Job, runs: &'a [Arc<Run>]) -> Vec<&'a Run> {
    let all = || runs.iter().map(|run| &**run);
    let has_ranks = all().any(|run| run.rank_in_job().is_some());
    let most = if has_ranks { MAX_RANK_LINES } else { MAX_PROCESS_LINES };
    if runs.len() <= most {
        return all().collect();
    }
    let by_share = |a: &&Run, b: &&Run| {
        whole_busy_share(a).unwrap_or(0.0).total_cmp(&whole_busy_share(b).unwrap_or(0.0))
    };
    let extremes = [all().min_by(by_share), all().max_by(by_share)];
    let is_telling = |run: &&Run| {
        job.traces.first() == Some(&run.id) || extremes.iter().flatten().any(|it| it.id == run.id)
    };
    all().filter(is_telling).collect()
}

fn whole_busy_share(run: &Run) -> Option<f64> {
    run.snapshot.busy_share(run.snapshot.kinds.first()?)
}

/// "rank 2: 20 tasks in 4.1 s, 48% busy, on node7; died of SIGSEGV"
fn describe_rank(run: &Run, name: String) -> String {
    let figures = &run.snapshot;
    let elapsed = duration(figures.elapsed_seconds);
    let work = match figures.tasks_executed {
        _ if figures.events == 0 => "nothing recorded".to_owned(),
        Some(count) => format!("{} in {elapsed}", count_of(count, "task")),
        None => elapsed,
    };
    let busy = whole_busy_share(run).map(|share| format!(", {} busy", percent(share)));
    let end = match &run.exit {
        Some(exit) if exit.is_failure() => format!("; {}", exit.clause()),
        _ if !run.status.has_ended() => "; had not ended when last seen".to_owned(),
        _ if run.status == Status::Aborted => "; no clean shutdown was recorded".to_owned(),
        _ => String::new(),
    };
    format!("{name}: {work}{}, on {}{end}", busy.unwrap_or_default(), run.host)
}

fn paje_files(runs: &[Arc<Run>]) -> Option<String> {
    let written = || runs.iter().filter(|run| run.output.state != OutputState::Off);
    let folder = Path::new(written().find_map(|run| run.output.folder.as_ref())?).parent()?;
    let remark = match written().filter(|run| run.output.state != OutputState::Complete).count() {
        0 => String::new(),
        count => format!(", {count} incomplete"),
    };
    Some(format!("Paje files{remark}: {}/*/paje.trace", folder.display()))
}
