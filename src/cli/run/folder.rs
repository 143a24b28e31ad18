//! Where a job that we start leaves its traces.

use std::fs::{DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;

/// Makes a new folder, so that no rerun and no other task of the same step overwrites a trace.
/// It is private, as StarPU's own are, unless the user has chosen a place to share.
pub fn make_trace_folder(chosen: Option<&Path>) -> anyhow::Result<PathBuf> {
    let prefix = crate::os::environment::variable("STARPU_FXT_PREFIX");
    let parent = chosen.map(PathBuf::from).or(prefix.map(PathBuf::from));
    let parent = std::path::absolute(parent.unwrap_or_else(std::env::temp_dir))?;
    let mode = if chosen.is_some() { 0o755 } else { 0o700 };
    let made = DirBuilder::new().recursive(true).mode(mode).create(&parent).and_then(|()| {
        let mut builder = tempfile::Builder::new();
        builder.prefix("fxtail-").permissions(Permissions::from_mode(mode));
        builder.tempdir_in(parent.canonicalize()?)
    });
    Ok(made.with_context(|| format!("cannot make a trace folder in {}", parent.display()))?.keep())
}
