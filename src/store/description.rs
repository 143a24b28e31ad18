//! The one way to make a `Run` of a trace.

use std::path::Path;

use super::folder;
use crate::api::board::Run;
use crate::api::storage::StorageFigures;
use crate::input::reader::RunReader;
use crate::model::Snapshot;

/// All that a run's files and figures tell. The caller adds its status, and what else it knows.
pub fn describe(reader: &RunReader, snapshot: Snapshot) -> Run {
    let tail = reader.tail();
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let run = Run {
        id: folder::names_for(&reader.key, reader.header.start_time).next().unwrap_or_default(),
        file: text(reader.place.name().as_ref()),
        path: text(reader.place.path()),
        host: reader.key.host.clone(),
        pid: reader.key.pid,
        first_time: reader.key.first_time,
        // A header has only the first 15 characters of the name.
        program: tail.and_then(|state| state.program.clone()).or(reader.header.program.clone()),
        user: tail.and_then(|state| state.user.clone()),
        owner: reader.owner,
        hpc_job: tail.and_then(|state| state.hpc_job.clone()),
        launch: tail.and_then(|state| state.launch.clone()),
        setup: tail.and_then(|state| state.invocation.clone()).map(Into::into),
        start_time: reader.start_time,
        known_until: reader.start_time + snapshot.elapsed_seconds,
        tail: reader.unflushed_in().map(|tail| text(tail.path())),
        storage: StorageFigures {
            is_full: tail.is_some_and(|state| state.trace_disk_full),
            ..StorageFigures::default()
        },
        snapshot,
        ..Run::default()
    };
    run.with_job_id()
}
