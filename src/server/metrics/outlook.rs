//! The metrics of whether a run could be faster, and of when it will end.

use super::family::{Family, Figure, SeriesSink, gauge};
use crate::api::board::Run;
use crate::model::diagnosis::DIAGNOSIS_NAMES;
use crate::model::forecast::Forecast;
use crate::model::graph::GraphFigures;

pub const FAMILIES: &[Family<Run>] = &[
    gauge("starpu_work_seconds", "Sum of the times of the ended tasks.", |run, out| {
        of_graph(run, out, |graph| graph.work_seconds)
    }),
    gauge(
        "starpu_critical_path_seconds",
        "Heaviest chain of task times along the dependencies.",
        |run, out| of_graph(run, out, |graph| graph.critical_path_seconds),
    ),
    gauge(
        "starpu_area_bound_seconds",
        "Least time in which the workers could do the work, without dependencies.",
        |run, out| of_graph(run, out, |graph| graph.area_bound_seconds),
    ),
    gauge(
        "starpu_span_seconds",
        "Traced time from the first task's submission to the last one's end.",
        |run, out| of_graph(run, out, |graph| graph.span_seconds),
    ),
    gauge(
        "starpu_chain_seconds{part}",
        "Time of the chain that held the run up: tasks, worker_wait, transfer, submission and message.",
        |run, out| {
            let Some(chain) = run.snapshot.graph.as_ref().map(|graph| &graph.chain) else { return };
            let tasks = chain.tasks.iter().fold(0.0, |sum, tasks| sum + tasks.seconds);
            out.add(&[("part", "tasks")], tasks);
            out.add(&[("part", "worker_wait")], chain.worker_wait_seconds);
            out.add(&[("part", "transfer")], chain.transfer_seconds);
            out.add(&[("part", "submission")], chain.submission_seconds);
            out.add(&[("part", "message")], chain.message_seconds);
        },
    ),
    gauge(
        "starpu_outlier_tasks",
        "Tasks that took far longer than others of their name.",
        |run, out| of_graph(run, out, |graph| graph.outlier_tasks),
    ),
    gauge(
        "starpu_diagnosis_gain_seconds{name}",
        "The most that curing a diagnosis would save, once the run has ended.",
        |run, out| {
            for name in DIAGNOSIS_NAMES {
                let found = run.snapshot.diagnoses.iter().find(|it| it.name == *name);
                out.add(&[("name", name)], found.and_then(|it| it.gain_seconds));
            }
        },
    ),
    gauge("starpu_remaining_seconds", "Likely time until the run ends.", |run, out| {
        out.put(run.snapshot.remaining_seconds.filter(|_| !run.status.has_ended()))
    }),
    gauge("starpu_remaining_low_seconds", "Low end of the range of the time left.", |run, out| {
        of_forecast(run, out, |forecast| forecast.low_seconds)
    }),
    gauge(
        "starpu_remaining_high_seconds",
        "High end of the range of the time left.",
        |run, out| of_forecast(run, out, |forecast| forecast.high_seconds),
    ),
    gauge(
        "starpu_remaining_covers_whole_run",
        "0 if the time left covers only the tasks that are submitted.",
        |run, out| of_forecast(run, out, |forecast| forecast.covers_whole_run),
    ),
    gauge(
        "starpu_progress_ratio",
        "Share that is done of what the time left covers.",
        |run, out| of_forecast(run, out, |forecast| forecast.progress),
    ),
    gauge(
        "starpu_time_limit_timestamp_seconds",
        "Unix time at which the batch system will end the job. Only run knows it.",
        |run, out| out.put(run.time_limit),
    ),
    gauge(
        "starpu_iteration_duration_seconds",
        "Mean time of the latest iterations.",
        |run, out| {
            out.put(run.snapshot.iterations.as_ref().map(|iterations| iterations.recent_seconds))
        },
    ),
    gauge(
        "starpu_iteration_drift_ratio",
        "How much longer the latest iterations take than the first; 0.5 is half as long again.",
        |run, out| {
            out.put(run.snapshot.iterations.as_ref().and_then(|iterations| iterations.drift))
        },
    ),
];

fn of_graph<F: Figure>(run: &Run, out: &mut SeriesSink, figure: fn(&GraphFigures) -> F) {
    out.put(run.snapshot.graph.as_ref().map(figure));
}

/// A run that was killed has no time left, whatever it had still to do.
fn of_forecast<F: Figure>(run: &Run, out: &mut SeriesSink, figure: fn(&Forecast) -> F) {
    out.put(run.snapshot.forecast.as_ref().filter(|_| !run.status.has_ended()).map(figure));
}
