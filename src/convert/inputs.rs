//! From the paths that the user names to the traces that are converted.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use tracing::debug;

use crate::export::OutputKind;

/// `FOLDER/*` also names what an earlier conversion, ours or StarPU's own, has left there.
pub fn without_results(paths: &[PathBuf]) -> Vec<PathBuf> {
    let (results, others): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|it| is_result(it));
    if others.is_empty() {
        return results;
    }
    results.iter().for_each(|path| debug!("{} is an output, and is left out", path.display()));
    others
}

fn is_result(path: &Path) -> bool {
    let mut names = OutputKind::value_variants().iter().map(|kind| kind.file_name());
    path.file_name().is_some_and(|name| names.any(|known| name == known))
}
