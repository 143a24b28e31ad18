//! One run's result: the saved one, or a new one from its trace.

use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, ensure};

use super::locate::RunSource;
use super::records::trace_of;
use super::{Journals, Rereading};
use crate::api::board::{Run, Status};
use crate::input::recording::{Recording, TraceCloseUps};
use crate::input::tail::ProcessState;
use crate::model::seconds;
use crate::model::vocabulary::Phase;
use crate::os::clock;
use crate::os::process::ProcessId;
use crate::pipeline::Options;
use crate::store::description::describe;
use crate::store::folder::SUMMARY_NAME;
use crate::store::result::{Decoding, RunResult};
use crate::text::duration;

/// A copier reports several times a second, but a network file system shows that late.
const RECENT_REPORT_SECONDS: f64 = 60.0;

pub fn read(
    source: RunSource,
    options: &Options,
    rereading: Rereading,
    journals: Option<&Journals>,
) -> anyhow::Result<RunResult> {
    let folder = match source {
        RunSource::Trace(path) => return decode(&path, options, None, journals),
        RunSource::Folder(folder) => folder,
        RunSource::Entry(_, result) if rereading != Rereading::Always => {
            return Ok(result.left_behind());
        }
        RunSource::Entry(file, saved) => {
            let trace = trace_of(RunSource::Entry(file, saved.clone()))?;
            let mut result =
                decode(&trace, &saved.decoding.added_to(options.clone()), None, journals)?;
            add_what_no_trace_tells(&mut result, *saved);
            return Ok(result);
        }
    };
    let load = if options.timeline { RunResult::load } else { RunResult::load_figures };
    let saved = folder.join(SUMMARY_NAME).exists().then(|| load(&folder));
    let suffices = |result: &RunResult| match rereading {
        Rereading::Never => true,
        Rereading::IfUnfinished => result.run.status.has_ended(),
        Rereading::Always => false,
    };
    let saved = match saved {
        Some(Ok(result)) if suffices(&result) => return Ok(result.left_behind()),
        other => other,
    };
    match (trace_of(RunSource::Folder(folder.clone())), saved) {
        (Ok(trace), saved) => {
            let earlier = saved.as_ref().and_then(|saved| Some(saved.as_ref().ok()?.decoding));
            let options = earlier.unwrap_or_default().added_to(options.clone());
            let mut result = decode(&trace, &options, Some(&folder), journals)?;
            result.run.id =
                folder.canonicalize()?.file_name().unwrap_or_default().to_string_lossy().into();
            result.run.output.folder = Some(folder.to_string_lossy().into());
            match saved {
                Some(Ok(saved)) => add_what_no_trace_tells(&mut result, saved),
                Some(Err(error)) => tracing::warn!("{error:#}; the trace was read in its place"),
                None => {}
            }
            Ok(result)
        }
        (Err(_), Some(Ok(saved))) if rereading != Rereading::Always => Ok(saved.left_behind()),
        (Err(gone), Some(Ok(_))) => Err(anyhow!("{gone:#}; these options need it")),
        (Err(_), Some(Err(damaged))) => Err(damaged),
        (Err(gone), None) => Err(anyhow!(
            "{gone:#}, and the folder has no {SUMMARY_NAME}, which fxtail 0.1.0 did not keep; only its Paje file is left"
        )),
    }
}

/// A clean end removes the tail file, and with it all that is known of the job.
fn add_what_no_trace_tells(result: &mut RunResult, saved: RunResult) {
    result.run.setup = result.run.setup.take().or(saved.run.setup.clone());
    result.run.take_end_from(&saved.run);
    // The trace shows whether the process has ended. The `run` that was to tell more has not.
    result.run.awaits_command &= result.run.status != Status::Aborted;
    result.run.is_lost = result.run.status == Status::Aborted && !saved.run.status.has_ended();
    let Run { program, user, hpc_job, job, launch, labels, output, start_time, .. } = saved.run;
    let known_until = start_time + result.run.snapshot.elapsed_seconds;
    let run = std::mem::take(&mut result.run);
    result.run =
        Run { program, user, hpc_job, job, launch, labels, output, start_time, known_until, ..run };
}

fn decode(
    path: &Path,
    options: &Options,
    run_folder: Option<&Path>,
    journals: Option<&Journals>,
) -> anyhow::Result<RunResult> {
    let mut recording = Recording::open(path)?;
    let start = options.range.as_ref().map_or(0, |range| range.start);
    let mut pipeline =
        recording.begin_near(start, run_folder.filter(|_| start > 0), options.clone())?;
    let journal = journals.map(|it| it.record(&mut recording, &mut pipeline)).transpose()?;
    recording.feed_all(&mut [&mut pipeline], |_, _| Ok(()))?;
    recording.warn(&mut pipeline);
    let reader = &recording.reader;
    let mut snapshot = pipeline.snapshot(reader.silent_until());
    ensure!(
        start == 0 || snapshot.elapsed_seconds > seconds(start),
        "{}: it ends after {}, before --from",
        path.display(),
        duration(snapshot.elapsed_seconds)
    );
    if options.timeline {
        snapshot.timeline.reader = Some(Arc::new(TraceCloseUps {
            path: path.into(),
            key: reader.key.clone(),
            owner: reader.owner,
            run_folder: run_folder.map(Path::to_owned),
            options: options.clone(),
        }));
    }
    let mut run = describe(reader, snapshot);
    run.storage.dropped_bytes = recording.dropped.map_or(0, |dropped| dropped.bytes);
    run.storage.dropped_seconds = recording.dropped.map(|dropped| dropped.seconds);
    run.warnings.clone_from(&recording.warnings);
    run.caught_up = true;
    let is_alive = reader.tail().is_some_and(|state| {
        // Of a process on another node, only its copier's last report tells.
        let is_reported = state.job == ProcessState::Recording
            && (clock::unix_now() - state.look.wall).abs() < RECENT_REPORT_SECONDS;
        state.process.as_ref().and_then(ProcessId::is_alive).unwrap_or(is_reported)
    });
    // A range that ends before its run does has not seen the run fail.
    run.status = if run.snapshot.phase == Phase::Finished || pipeline.model().is_past_range() {
        Status::Finished
    } else if is_alive {
        Status::Stale
    } else {
        Status::Aborted
    };
    if let (Some(journals), Some(Some(journal))) = (journals, journal) {
        journals.keep(&run, journal);
    }
    Ok(RunResult::new(run, Decoding::of(options)))
}

/// An entry of `summary --json` as fxtail 0.1.0 wrote it, which had no id, job or status.
pub fn of_first_release(mut run: Run) -> RunResult {
    run.id = format!("{}-{}-{}", run.start_time, run.host, run.pid);
    run.status =
        if run.snapshot.phase == Phase::Finished { Status::Finished } else { Status::Aborted };
    run.caught_up = true;
    run.known_until = run.start_time + run.snapshot.elapsed_seconds;
    RunResult::new(run.with_job_id(), Decoding::default())
}
