//! The daemon's settings for one job: the user's own, and what `run` knows besides.

use std::path::Path;

use super::observer::Assignment;
use super::{buffer_bytes, job, notices};
use crate::api::storage::{Trimming, smallest_keep};
use crate::copier::Environment;
use crate::daemon::{Config, Flags};
use crate::os::disk;
use crate::text;

pub fn settings_for(assignment: &Assignment, flags: Flags) -> anyhow::Result<Config> {
    let Assignment { options, plan, launch, .. } = assignment;
    // All ranks would say the same.
    let say = |text: &str| {
        if job::is_spokesman(launch) {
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
    Some(Trimming { folder: folder.into(), keep_bytes: keep.map(|keep| keep.max(least)) })
}
