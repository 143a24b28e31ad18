//! The daemon's settings for one job: the user's own, and what `run` knows besides.

use std::path::Path;

use super::assignment::Assignment;
use super::{buffer_bytes, job, notices};
use crate::api::board::Status;
use crate::api::label::MOST_LABELS;
use crate::api::storage::{Trimming, smallest_keep};
use crate::copier::Environment;
use crate::daemon::{Config, Flags};
use crate::model::forecast::Expected;
use crate::os::disk;
use crate::pipeline::Options;
use crate::store::paths::{self, Rereading};
use crate::text;

pub fn settings_for(assignment: &Assignment, flags: Flags) -> anyhow::Result<Config> {
    let Assignment { options, plan, launch, .. } = assignment;
    // All ranks would say the same.
    let say = |text: &str| {
        if job::is_first_rank(launch) {
            notices::say(text);
        }
    };
    let mut config = flags.into_config()?;
    config.watch.paths = plan.folder.iter().map(|folder| folder.path.clone()).collect();
    match &plan.folder {
        Some(folder) => config.trimming = trimming(&folder.path, options.keep, &say),
        None if Environment::own().generates_paje() => say(&format!(
            "with STARPU_GENERATE_TRACE=1, StarPU keeps its files where it always does; the trace \
             goes to {}, and is never trimmed",
            Environment::own().trace_folder().display()
        )),
        None => {}
    }
    config.invocation = Some(Environment::own().invocation_of(&options.command));
    if options.labels.len() > MOST_LABELS {
        say(&format!("only the first {MOST_LABELS} labels are kept"));
    }
    config.labels = options.labels.iter().take(MOST_LABELS).cloned().collect();
    if let Some(count) = options.iterations {
        config.expected = vec![(None, Expected::Iterations(count.get()))];
    } else if let Some(result) = &options.like {
        config.expected = expected_like(result);
        if config.expected.is_empty() {
            say(&format!("--like is ignored: {} has no finished run", result.display()));
        }
    }
    Ok(config)
}

fn trimming(folder: &Path, keep: Option<u64>, say: &dyn Fn(&str)) -> Option<Trimming> {
    if let Err(error) = disk::can_punch_holes(folder) {
        let loss =
            if keep.is_some() { "--keep has no effect" } else { "a trace can fill its disk" };
        say(&format!(
            "holes cannot be punched in {} ({error}), so {loss}; --trace-dir chooses another disk",
            folder.display()
        ));
        return None;
    }
    let least = smallest_keep(buffer_bytes());
    if let Some(keep) = keep.filter(|&keep| keep < least) {
        say(&format!(
            "--keep {} is too small for a trace buffer of {}, and is raised to {}; \
             STARPU_TRACE_BUFFER_SIZE sets the buffer, in MiB",
            text::bytes(keep),
            text::bytes(buffer_bytes()),
            text::bytes(least)
        ));
    }
    Some(Trimming {
        folder: folder.into(),
        keep_bytes: keep.map(|keep| keep.max(least)),
        launches_on_node: job::launches_on_node(),
    })
}

/// The work of each rank of an earlier job. If there are several jobs, the latest counts.
fn expected_like(result: &Path) -> Vec<(Option<u32>, Expected)> {
    let loaded = paths::load(&[result.into()], &Options::default(), Rereading::Never);
    let runs = loaded.results.iter().map(|result| &result.run);
    let mut finished: Vec<_> = runs.filter(|run| run.status == Status::Finished).collect();
    finished.sort_by(|a, b| b.start_time.total_cmp(&a.start_time));
    let of_latest_job = finished.iter().filter(|run| run.job_key() == finished[0].job_key());
    of_latest_job
        .filter_map(|run| Some((run.snapshot.rank, Expected::like(&run.snapshot)?)))
        .collect()
}
