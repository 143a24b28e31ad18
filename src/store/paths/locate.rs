//! From a PATH to the runs that it stands for.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;

use crate::api::board::Run;
use crate::input::checkpoint::folder::FOLDER_NAME as CHECKPOINTS_NAME;
use crate::input::foreign::is_fxt;
use crate::input::recording::distinct_runs;
use crate::input::tail::is_tail_name;
use crate::store::folder;
use crate::store::result::RunResult;

/// `run --trace-dir DIR` makes a folder in DIR, and a job script often makes one above that.
const MAX_DEPTH: usize = 2;
/// Far above the figures of a job of a thousand ranks.
const MAX_JSON_BYTES: u64 = 1 << 30;

pub enum RunSource {
    /// A trace or a tail file.
    Trace(PathBuf),
    /// A run's folder.
    Folder(PathBuf),
    /// An entry of `summary --json`, in this file, whose folder is not beside it.
    Entry(PathBuf, Box<RunResult>),
}

pub fn locate(paths: &[PathBuf]) -> Vec<anyhow::Result<RunSource>> {
    let mut sources = Vec::new();
    // `OUTPUT/*` also names what `run` leaves for people and for Prometheus.
    let (notes, others): (Vec<_>, Vec<_>) = paths.iter().partition(|path| is_note(path));
    let mut job_files = std::collections::HashSet::new();
    for path in if others.is_empty() { notes } else { others } {
        // So `job-ID.*` names one job three times.
        if job_file(path).is_some_and(|json| !job_files.insert(json)) {
            continue;
        }
        match sources_in(path).with_context(|| path.display().to_string()) {
            Ok(found) => sources.extend(found.into_iter().map(Ok)),
            Err(error) => sources.push(Err(error)),
        }
    }
    let trace_of = |source: &anyhow::Result<RunSource>| match source {
        Ok(RunSource::Trace(path)) => Some(path.clone()),
        _ => None,
    };
    let distinct = distinct_runs(&sources.iter().filter_map(trace_of).collect::<Vec<_>>());
    // `OUTPUT/*` names each run's folder, and then its job's files, which name it again.
    let mut folders = std::collections::HashSet::new();
    sources.retain(|source| match source {
        Ok(RunSource::Trace(path)) => distinct.contains(path),
        Ok(RunSource::Folder(folder)) => {
            folders.insert(folder.canonicalize().unwrap_or(folder.clone()))
        }
        _ => true,
    });
    sources
}

fn is_note(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_like = |(start, end)| name.starts_with(start) && name.ends_with(end);
    [("url-", ".txt"), ("prometheus-", ".json")].into_iter().any(is_like)
}

/// The job-ID.json that belongs with this file, if it is one of a job's.
fn job_file(path: &Path) -> Option<PathBuf> {
    let is_named_so = path.file_name()?.as_encoded_bytes().starts_with(b"job-");
    Some(path.with_extension("json")).filter(|json| is_named_so && json.is_file() && !path.is_dir())
}

fn sources_in(path: &Path) -> anyhow::Result<Vec<RunSource>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let parent = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    if path.is_dir() {
        in_folder(path)
    } else if path.is_file() && RunResult::is_folder(parent) && !is_fxt(path) {
        Ok(vec![RunSource::Folder(parent.into())])
    } else if name.ends_with(".json") || job_file(path).is_some() {
        in_json(&path.with_extension("json"), parent)
    } else {
        Ok(vec![RunSource::Trace(path.into())])
    }
}

/// Whether a file is a trace, or holds what a daemon or `run` has stored of one. No command's output
/// may replace it.
pub fn is_stored(path: &Path) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return false };
    let text = name.to_string_lossy();
    let is_of_job = text.starts_with("job-") && (text.ends_with(".json") || text.ends_with(".txt"));
    path.is_file()
        && ((folder::is_stored(&text) && RunResult::is_folder(folder))
            || (is_of_job && in_json(&path.with_extension("json"), folder).is_ok())
            || (folder.ends_with(CHECKPOINTS_NAME)
                && folder.parent().is_some_and(RunResult::is_folder))
            || text.ends_with(".checkpoint")
            || is_tail_name(name)
            || is_fxt(&path))
}

fn in_folder(folder: &Path) -> anyhow::Result<Vec<RunSource>> {
    if RunResult::is_folder(folder) {
        return Ok(vec![RunSource::Folder(folder.into())]);
    }
    let mut sources: Vec<_> =
        run_folders_in(folder, MAX_DEPTH).into_iter().map(RunSource::Folder).collect();
    if sources.is_empty() {
        sources = traces_in(folder, MAX_DEPTH)?.into_iter().map(RunSource::Trace).collect();
    }
    ensure!(!sources.is_empty(), "this folder holds no trace, no tail file and no run's folder");
    Ok(sources)
}

/// Those of an output folder, or else of the output folders below it.
fn run_folders_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let own = RunResult::folders_in(folder);
    if !own.is_empty() || depth == 0 || traces_in(folder, 0).is_ok_and(|traces| !traces.is_empty())
    {
        return own;
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut below: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    below.sort();
    below.iter().flat_map(|folder| run_folders_in(folder, depth - 1)).collect()
}

/// Folders below are looked into only if this one has no trace.
fn traces_in(folder: &Path, depth: usize) -> std::io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = folder.read_dir()?.flatten().map(|entry| entry.path()).collect();
    // Shorter names first, so that rank 2 comes before rank 10.
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    let is_trace = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default();
        let is_named_so = is_tail_name(name) || name.as_encoded_bytes().starts_with(b"prof_file_");
        path.is_file() && (is_named_so || is_fxt(path))
    };
    let traces: Vec<_> = paths.iter().filter(is_trace).cloned().collect();
    if !traces.is_empty() || depth == 0 {
        return Ok(traces);
    }
    let below = paths.iter().filter(|path| path.is_dir());
    Ok(below.flat_map(|folder| traces_in(folder, depth - 1).unwrap_or_default()).collect())
}

/// The output of `summary --json`, such as job-ID.json, or a copy of one run's summary.json.
fn in_json(path: &Path, parent: &Path) -> anyhow::Result<Vec<RunSource>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_JSON_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut whole: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).context("not JSON")?;
    let entries = match whole.get_mut("traces").map(Value::take) {
        Some(Value::Array(entries)) => entries,
        _ if whole.get("elapsed_seconds").is_some() => vec![whole],
        _ => return Err(anyhow!("not the output of `fxtail summary --json`")),
    };
    ensure!(!entries.is_empty(), "it lists no trace");
    let source = |entry: Value| {
        let id = entry["id"].as_str().filter(|id| !id.is_empty() && !id.contains('/'));
        if let Some(folder) =
            id.map(|id| parent.join(id)).filter(|folder| RunResult::is_folder(folder))
        {
            return Ok(RunSource::Folder(folder));
        }
        let result = match entry.get("result_version") {
            Some(_) => RunResult::from_json(&entry.to_string())?,
            None => {
                super::reading::of_first_release(serde_json::from_str::<Run>(&entry.to_string())?)
            }
        };
        Ok(RunSource::Entry(path.into(), Box::new(result)))
    };
    entries.into_iter().map(source).collect()
}
