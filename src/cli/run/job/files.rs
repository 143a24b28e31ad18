//! The files that a job leaves in its output folder, beside its runs' own folders.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Say;
use super::verdict::Outcome;
use crate::api::board::Run;
use crate::api::job::Job;
use crate::os::host;
use crate::server::Server;
use crate::text::printable;

pub const PRIVATE: u32 = 0o600;
/// As far as the umask allows.
const PUBLIC: u32 = 0o644;

/// Saves each job's verdict, figures and report, and prints the verdicts unless `say` is `None`.
/// The job may be killed at any moment, so what matters most comes first.
pub fn publish(outcome: &Outcome, output: &Path, say: Option<Say>) {
    let mut is_saved = true;
    let mut save = |job: &Job, extension: &str, text: &str| {
        let path = output.join(format!("job-{}.{extension}", job.id));
        if let Err(error) = write_whole(&path, text.as_bytes(), mode_for(&outcome.runs_of(job))) {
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
        let summary =
            serde_json::json!({"traces": outcome.runs_of(job), "jobs": [job], "errors": []});
        save(job, "json", &format!("{summary:#}\n"));
    }
}

/// A job's files are for those who may read all its runs' folders. Only the owner and everybody
/// are told apart.
fn mode_for(runs: &[Arc<Run>]) -> u32 {
    let is_open = |run: &Arc<Run>| {
        let folder = run.output.folder.as_ref().and_then(|folder| fs::metadata(folder).ok());
        folder.is_some_and(|folder| folder.permissions().mode() & 0o005 == 0o005)
    };
    if runs.iter().all(is_open) { PUBLIC } else { PRIVATE }
}

pub fn saved_runs(_: &Path, _: &str, _: impl Fn(&str) -> bool) -> Vec<Run> {
    Vec::new()
}

pub fn record_exit(_: &[Arc<Run>]) {}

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
    write_whole(&scrape_target_path(output, job), format!("{groups:#}\n").as_bytes(), PUBLIC)
}

pub fn remove_scrape_target(output: &Path, job: &str) {
    let _ = fs::remove_file(scrape_target_path(output, job));
}

fn scrape_target_path(output: &Path, job: &str) -> PathBuf {
    output.join(format!("prometheus-{job}.json"))
}

/// A reader finds the old file or the new one, never a part. A link of that name is replaced.
pub fn write_whole(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    let mut draft = builder.permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}
