//! Where the records of a saved run are now.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};

use super::locate::RunSource;
use crate::api::board::Run;
use crate::input::compression;
use crate::input::pairing::set_aside_from;
use crate::input::recording::Recording;
use crate::store::folder::{Manifest, SUMMARY_NAME};
use crate::store::result::{Decoding, RunResult};

/// About how many times smaller xz makes a trace.
const PACKING_FACTOR: u64 = 10;

/// The trace or tail file that still holds a saved run.
pub fn trace_of(source: RunSource) -> anyhow::Result<PathBuf> {
    let (named, trace, key) = match source {
        RunSource::Trace(path) => return Ok(path),
        RunSource::Entry(file, result) => (file, result.run.path.clone(), result.key()),
        RunSource::Folder(folder) => match Manifest::read(&folder) {
            Ok(Some(manifest)) => (folder, manifest.trace, manifest.key),
            // Earlier releases kept the manifest from the run's owner.
            _ if folder.join(SUMMARY_NAME).exists() => {
                let result = RunResult::load_figures(&folder)?;
                (folder, result.run.path.clone(), result.key())
            }
            Ok(None) => bail!("{}: not a run's folder", folder.display()),
            Err(error) => return Err(error).with_context(|| folder.display().to_string()),
        },
    };
    let trace = PathBuf::from(trace);
    let tail = trace.with_file_name(key.tail_name());
    let packed = compression::EXTENSIONS.map(|extension| trace.with_added_extension(extension));
    let holds_run = |path: &PathBuf| {
        path.is_file() && Recording::open(path).is_ok_and(|found| found.reader.key == key)
    };
    let fate = if trace.exists() { "holds another run now" } else { "is gone" };
    let found = [trace.clone(), tail].into_iter().chain(packed).find(holds_run);
    let found = found.or_else(|| set_aside_from(&trace).find(holds_run));
    found.ok_or_else(|| anyhow!("{}: its trace, {}, {fate}", named.display(), trace.display()))
}

/// The traces of these runs, if all are still there and fit into `room`, which they then take up.
pub fn traces_within<'a>(
    runs: impl Iterator<Item = &'a Run>,
    room: &mut u64,
) -> Option<Vec<PathBuf>> {
    let trace = |run: &Run| {
        let result = || RunResult::new(run.clone(), Decoding::default()).into();
        let source = match &run.output.folder {
            Some(folder) => RunSource::Folder(folder.into()),
            None => RunSource::Entry(run.path.clone().into(), result()),
        };
        trace_of(source).ok()
    };
    let traces: Vec<_> = runs.map(trace).collect::<Option<_>>()?;
    let sizes = traces.iter().map(|trace| {
        let file = std::fs::File::open(trace).ok()?;
        let factor = if compression::is_compressed(&file) { PACKING_FACTOR } else { 1 };
        file.metadata().ok()?.len().checked_mul(factor)
    });
    *room = room.checked_sub(sizes.sum::<Option<u64>>()?)?;
    Some(traces)
}
