//! The files that a job leaves in its output folder, beside its runs' own folders.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::Say;
use super::verdict::SeenJobs;
use crate::api::board::{Board, Run};
use crate::api::job::Job;
use crate::job::settle_job_ids;
use crate::os::audience::Audience;
use crate::os::draft::Draft;
use crate::os::{host, timeouts, users};
use crate::pipeline::Options;
use crate::server::Server;
use crate::store::paths::Journals;
use crate::store::result::{Decoding, MAX_TIMELINES_BYTES, RunResult};
use crate::text::printable;

/// The job's end must not wait long, so at most this much of its traces is read for its graph.
const MOST_BYTES_FOR_FINAL_GRAPH: u64 = 256 << 20;

/// The same runs, each with its job's graph across ranks if all the traces are on this node.
pub fn with_job_graphs(mut runs: Vec<Arc<Run>>) -> Vec<Arc<Run>> {
    let host = host::name();
    if runs.len() > 1 && runs.iter().all(|run| run.host == host) {
        settle_job_ids(&mut runs);
        let runs = runs.iter_mut().map(Arc::make_mut);
        Journals::default().add_graphs(runs, &Options::default(), MOST_BYTES_FOR_FINAL_GRAPH);
    }
    runs
}

/// Saves each job's verdict, figures and report, and prints the verdicts unless `say` is `None`.
/// The job may be killed at any moment, so what matters most comes first.
pub fn publish(outcome: &SeenJobs, output: &Path, say: Option<Say>) {
    let mut is_saved = true;
    let mut save = |job: &Job, extension: &str, text: &str| {
        let path = output.join(format!("job-{}.{extension}", job.id));
        if let Err(error) =
            write_job_file(&path, text.as_bytes(), audience_of(&outcome.runs_of(job)))
        {
            tracing::warn!("cannot write {}: {error}", path.display());
            is_saved = false;
        }
        is_saved
    };
    let mut saved_in = Some(output);
    for job in &outcome.jobs {
        let text = outcome.text_of(job, Some(output)) + &outcome.where_the_traces_are();
        let text: String = text.lines().map(|line| format!("{}\n", printable(line))).collect();
        if !save(job, "txt", &text) {
            saved_in = None;
            break;
        }
    }
    if let Some(say) = say {
        say(&outcome.text(saved_in));
    }
    if saved_in.is_none() {
        return;
    }
    for job in &outcome.jobs {
        let results: Vec<_> = outcome.runs_of(job).iter().map(as_result).collect();
        save(job, "json", &crate::analysis::summary::json(&results));
    }
    for job in &outcome.jobs {
        let board = Board { runs: with_timelines(job, outcome.runs_of(job)), ..Board::default() };
        save(job, "html", &crate::analysis::report::html(&board));
    }
}

/// A job's files are for those who may read all its runs' folders. Only the owner and everybody
/// are told apart.
pub fn audience_of(runs: &[Arc<Run>]) -> Audience {
    let is_open = |run: &Arc<Run>| {
        let folder = run.output.folder.as_ref().and_then(|folder| File::open(folder).ok());
        folder.is_some_and(|folder| Audience::of_file_alone(&folder).is_everybody())
    };
    if runs.iter().all(is_open) { Audience::everybody() } else { Audience::own() }
}

/// A run as `summary` shows it, with the set-up that its folder has kept.
fn as_result(run: &Arc<Run>) -> RunResult {
    let folder = run.output.folder.as_ref();
    match folder.and_then(|folder| RunResult::load_figures(folder.as_ref()).ok()) {
        Some(saved) => {
            RunResult::new(Run { setup: saved.run.setup, ..Run::clone(run) }, saved.decoding)
        }
        None => RunResult::new(Run::clone(run), Decoding::default()),
    }
}

/// The timelines of other processes' runs are in their results. The culprit's is read first, since
/// a large job may have no time for all.
fn with_timelines(job: &Job, mut runs: Vec<Arc<Run>>) -> Vec<Arc<Run>> {
    let began = Instant::now();
    let share = MAX_TIMELINES_BYTES / runs.len().max(1);
    runs.sort_by_cached_key(|run| job.traces.iter().position(|id| *id == run.id));
    for run in runs.iter_mut().filter(|run| run.snapshot.timeline.workers.is_empty()) {
        if began.elapsed() > timeouts::REPORT_TIMELINES {
            break;
        }
        let folder = run.output.folder.as_ref();
        if let Some(saved) = folder.and_then(|folder| RunResult::load(folder.as_ref()).ok()) {
            Arc::make_mut(run).snapshot.timeline = saved.run.snapshot.timeline.reduced_to(share);
        }
    }
    runs
}

/// The runs of this job that have saved a result, but for those whose ids are known.
pub fn saved_runs(output: &Path, job: &str, is_known: impl Fn(&str) -> bool) -> Vec<Run> {
    let entries = output.read_dir().into_iter().flatten().flatten();
    let unknown = entries.filter(|entry| !is_known(&entry.file_name().to_string_lossy()));
    let results = unknown.filter_map(|entry| RunResult::load_figures(&entry.path()).ok());
    results
        .filter(|saved| saved.run.job_key() == (job, users::own_uid()))
        .map(|saved| saved.left_behind().run)
        .collect()
}

/// A rank that failed before it recorded anything gets a result too, so that its folder shows that.
pub fn save_untraced(run: &Run, output: &Path) {
    let folder = output.join(&run.id);
    let result = RunResult::new(run.clone(), Decoding::default());
    let save = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        result.save_timeline(&folder, Audience::own(), MAX_TIMELINES_BYTES)?;
        result.save_figures(&folder, Audience::own())
    };
    if let Err(error) = save() {
        tracing::debug!("{}: {error}", folder.display());
    }
}

/// Tells Prometheus's `file_sd` where the job's metrics are, while it runs.
pub fn write_scrape_target(output: &Path, job: &str, server: &Server) -> io::Result<()> {
    let Some(address) = server.address() else { return Ok(()) };
    let target = if address.ip().is_unspecified() {
        format!("{}:{}", host::name(), address.port())
    } else {
        address.to_string()
    };
    let scheme = if server.url().starts_with("https") { "https" } else { "http" };
    let groups = serde_json::json!([{"targets": [target], "labels": {"__scheme__": scheme}}]);
    write_job_file(
        &scrape_target_path(output, job),
        format!("{groups:#}\n").as_bytes(),
        Audience::everybody(),
    )
}

pub fn remove_scrape_target(output: &Path, job: &str) {
    let _ = fs::remove_file(scrape_target_path(output, job));
}

fn scrape_target_path(output: &Path, job: &str) -> PathBuf {
    output.join(format!("prometheus-{job}.json"))
}

pub fn write_job_file(path: &Path, bytes: &[u8], audience: Audience) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    let draft = Draft::beside(path)?;
    // Some file systems have no permissions to set.
    let _ = audience.restrict(draft.file());
    draft.file().write_all(bytes)?;
    draft.put_at(path).map(drop)
}
