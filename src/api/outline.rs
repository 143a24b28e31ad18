//! All that judging a job reads of a run that goes on. It is a small part of its entry.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::board::{Run, Status};
use crate::api::entry::RunEntry;
use crate::api::exit::Exit;
use crate::api::severity::Severity;
use crate::model::Snapshot;
use crate::model::diagnosis::{Diagnosis, RankPace};
use crate::model::forecast::Forecast;
use crate::model::snapshot::{KindFigures, TaskFigures};
use crate::model::timeline::Strip;
use crate::pipeline::job_identity::Launch;
use crate::starpu::WorkerKind;

/// Each field is that of the same name in a [`RunEntry`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outline {
    id: String,
    host: String,
    pid: u32,
    program: Option<String>,
    user: Option<String>,
    owner: u32,
    hpc_job: Option<String>,
    job: String,
    launch: Option<Launch>,
    exit: Option<Exit>,
    time_limit: Option<f64>,
    status: Status,
    start_time: f64,
    known_until: f64,
    stale_at: Option<f64>,
    stalled: Option<String>,
    caught_up: bool,
    backlog_bytes: u64,

    rank: Option<u32>,
    ranks: Option<u32>,
    elapsed_seconds: f64,
    last_task_seconds: Option<f64>,
    submitted: Option<u64>,
    running: Option<u64>,
    tasks_executed: Option<u64>,
    /// The name, the kind of worker, how many were timed, and their seconds.
    task_times: Vec<(Arc<str>, WorkerKind, u64, f64)>,
    kinds: Vec<KindFigures>,
    diagnoses: Vec<Diagnosis>,
    remaining_seconds: Option<f64>,
    forecast: Option<Forecast>,
    pace: Option<RankPace>,

    severity: Severity,
    headline: String,
    strip: Strip,
}

impl Outline {
    pub fn of(entry: &RunEntry) -> Outline {
        let run = &entry.run;
        let figures = &run.snapshot;
        let times = |task: &TaskFigures| (task.name.clone(), task.kind, task.timed, task.seconds);
        let busy = |kind: &KindFigures| KindFigures { idle_seconds: [].into(), ..kind.clone() };
        Outline {
            id: run.id.clone(),
            host: run.host.clone(),
            pid: run.pid,
            program: run.program.clone(),
            user: run.user.clone(),
            owner: run.owner,
            hpc_job: run.hpc_job.clone(),
            job: run.job.clone(),
            launch: run.launch.clone(),
            exit: run.exit.clone(),
            time_limit: run.time_limit,
            status: run.status,
            start_time: run.start_time,
            known_until: run.known_until,
            stale_at: run.stale_at,
            stalled: run.stalled.clone(),
            caught_up: run.caught_up,
            backlog_bytes: run.backlog_bytes,
            rank: figures.rank,
            ranks: figures.ranks,
            elapsed_seconds: figures.elapsed_seconds,
            last_task_seconds: figures.last_task_seconds,
            submitted: figures.submitted,
            running: figures.running,
            tasks_executed: figures.tasks_executed,
            task_times: figures.task_details.iter().map(times).collect(),
            kinds: figures.kinds.iter().map(busy).collect(),
            diagnoses: figures.diagnoses.clone(),
            remaining_seconds: figures.remaining_seconds,
            forecast: figures.forecast.clone(),
            pace: figures.pace.clone(),
            severity: entry.severity,
            headline: entry.headline.clone(),
            strip: entry.strip.clone(),
        }
    }

    /// An entry whose other fields are empty, and must not be shown.
    pub fn into_entry(self) -> RunEntry {
        let task = |(name, kind, timed, seconds)| TaskFigures {
            name,
            kind,
            count: timed,
            timed,
            seconds,
            flops: None,
            min_seconds: None,
            p50_seconds: None,
            p90_seconds: None,
            p99_seconds: None,
            max_seconds: None,
            buckets: Default::default(),
        };
        let snapshot = Snapshot {
            rank: self.rank,
            ranks: self.ranks,
            elapsed_seconds: self.elapsed_seconds,
            last_task_seconds: self.last_task_seconds,
            submitted: self.submitted,
            running: self.running,
            tasks_executed: self.tasks_executed,
            task_details: self.task_times.into_iter().map(task).collect(),
            kinds: self.kinds,
            diagnoses: self.diagnoses,
            remaining_seconds: self.remaining_seconds,
            forecast: self.forecast,
            pace: self.pace,
            ..Snapshot::default()
        };
        let run = Run {
            id: self.id,
            host: self.host,
            pid: self.pid,
            program: self.program,
            user: self.user,
            owner: self.owner,
            hpc_job: self.hpc_job,
            job: self.job,
            launch: self.launch,
            exit: self.exit,
            time_limit: self.time_limit,
            status: self.status,
            start_time: self.start_time,
            known_until: self.known_until,
            stale_at: self.stale_at,
            stalled: self.stalled,
            caught_up: self.caught_up,
            backlog_bytes: self.backlog_bytes,
            snapshot,
            ..Run::default()
        };
        RunEntry {
            run: Arc::new(run),
            severity: self.severity,
            headline: self.headline,
            strip: self.strip,
            notes: Vec::new(),
            recent_tasks: Vec::new(),
        }
    }
}
