//! All that judging a job reads of a run that goes on. It is a small part of its entry.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::board::{Run, Status};
use crate::api::entry::RunEntry;
use crate::api::exit::{Ending, Exit};
use crate::api::severity::Severity;
use crate::model::Snapshot;
use crate::model::account::Account;
use crate::model::diagnosis::{Diagnosis, RankPace, StackGroup};
use crate::model::forecast::Forecast;
use crate::model::snapshot::{KindFigures, TaskFigures};
use crate::model::timeline::Strip;
use crate::model::vocabulary::Phase;
use crate::pipeline::job_identity::Launch;
use crate::starpu::WorkerKind;

/// Lists once the fields that are copied as they are, from a run and from its figures.
macro_rules! outline {
    (run { $($of_run:ident: $run_type:ty,)* } figures { $($figure:ident: $figure_type:ty,)* }) => {
        /// Each field is that of the same name in a [`RunEntry`].
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Outline {
            $($of_run: $run_type,)*
            $($figure: $figure_type,)*
            /// The name, the kind of worker, how many were timed, their seconds, and the longest.
            task_times: Vec<(Arc<str>, WorkerKind, u64, f64, Option<f64>)>,
            kinds: Vec<KindFigures>,
            severity: Severity,
            headline: String,
            ending: Option<Ending>,
            strip: Strip,
        }

        impl Outline {
            fn copied_from(run: &Run) -> Outline {
                Outline {
                    $($of_run: Clone::clone(&run.$of_run),)*
                    $($figure: Clone::clone(&run.snapshot.$figure),)*
                    ..Outline::default()
                }
            }

            fn take_copied(&mut self) -> Run {
                let snapshot = Snapshot { $($figure: take(&mut self.$figure),)* ..Snapshot::default() };
                Run { $($of_run: take(&mut self.$of_run),)* snapshot, ..Run::default() }
            }
        }
    };
}

outline! {
    run {
        id: String,
        host: String,
        pid: u32,
        first_time: u64,
        program: Option<String>,
        user: Option<String>,
        owner: u32,
        hpc_job: Option<String>,
        job: String,
        launch: Option<Launch>,
        labels: BTreeMap<String, String>,
        exit: Option<Exit>,
        command_exit: Option<Exit>,
        awaits_command: bool,
        is_stopped: bool,
        is_lost: bool,
        stacks: Option<Vec<StackGroup>>,
        time_limit: Option<f64>,
        status: Status,
        start_time: f64,
        known_until: f64,
        stale_at: Option<f64>,
        stalled: Option<String>,
        caught_up: bool,
        backlog_bytes: u64,
    }
    figures {
        rank: Option<u32>,
        ranks: Option<u32>,
        phase: Phase,
        elapsed_seconds: f64,
        last_task_seconds: Option<f64>,
        submitted: Option<u64>,
        running: Option<u64>,
        tasks_executed: Option<u64>,
        account: Option<Account>,
        diagnoses: Vec<Diagnosis>,
        remaining_seconds: Option<f64>,
        forecast: Option<Forecast>,
        pace: Option<RankPace>,
    }
}

impl Outline {
    pub fn of(entry: &RunEntry) -> Outline {
        let figures = &entry.run.snapshot;
        let times = |task: &TaskFigures| {
            (task.name.clone(), task.kind, task.timed, task.seconds, task.max_seconds)
        };
        let busy = |kind: &KindFigures| KindFigures { idle_seconds: [].into(), ..kind.clone() };
        Outline {
            task_times: figures.task_details.iter().map(times).collect(),
            kinds: figures.kinds.iter().map(busy).collect(),
            severity: entry.severity,
            headline: entry.headline.clone(),
            ending: entry.ending.clone(),
            strip: entry.strip.clone(),
            ..Outline::copied_from(&entry.run)
        }
    }

    /// An entry whose other fields are empty, and must not be shown.
    pub fn into_entry(mut self) -> RunEntry {
        let task = |(name, kind, timed, seconds, max_seconds)| TaskFigures {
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
            max_seconds,
            buckets: Default::default(),
        };
        let mut run = self.take_copied();
        run.snapshot.task_details = self.task_times.into_iter().map(task).collect();
        run.snapshot.kinds = self.kinds;
        RunEntry {
            run: Arc::new(run),
            severity: self.severity,
            headline: self.headline,
            ending: self.ending,
            strip: self.strip,
            notes: Vec::new(),
            recent_tasks: Vec::new(),
        }
    }
}
