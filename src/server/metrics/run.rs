//! The metrics that say which run this is, how it stands, and how far its figures can be trusted.

use super::family::{Family, Labels, counter, gauge, label};
use crate::api::board::{OutputState, Run, Status};
use crate::model::diagnosis::DIAGNOSIS_NAMES;

/// The labels of every series of a run.
pub fn labels(run: &Run) -> Labels {
    let rank = run.snapshot.rank.map(|rank| rank.to_string());
    let all = [
        ("trace", Some(&run.path)),
        ("rank", rank.as_ref()),
        ("user", run.user.as_ref()),
        ("hpc_job", run.hpc_job.as_ref()),
    ];
    all.into_iter().filter_map(|(name, value)| Some(label(name, value?))).collect()
}

pub fn has_ended(run: &Run) -> bool {
    matches!(run.status, Status::Finished | Status::Aborted)
}

/// A name that the processes of one job share on every node, with or without a batch system.
fn job_name(run: &Run) -> String {
    match (&run.hpc_job, run.snapshot.mpi_key) {
        (Some(job), _) => job.clone(),
        (None, Some(key)) => format!("mpi-{key}"),
        (None, None) => format!("{}-{}", run.host, run.pid),
    }
}

pub const READING: &[Family<Run>] = &[
    counter("fxtail_events_total", "Records decoded.", |run, out| out.put(run.snapshot.events)),
    gauge("fxtail_backlog_bytes", "Bytes of the trace that are not decoded yet.", |run, out| {
        out.put(run.backlog_bytes)
    }),
    gauge(
        "fxtail_caught_up",
        "0 while the trace is replayed, and the job's series wait.",
        |run, out| out.put(run.caught_up),
    ),
    gauge("fxtail_output_state", "Whether the Paje file grows, and if not, why.", |run, out| {
        for state in OutputState::ALL {
            out.add(&[("state", state.name())], state == run.output.state);
        }
    }),
    gauge("fxtail_output_bytes", "Size of the Paje file.", |run, out| {
        out.put(run.output.paje_bytes)
    }),
    counter(
        "fxtail_tail_mismatches_total",
        "Times that the trace file differed from what had been copied from the job.",
        |run, out| out.put(run.tail_mismatches),
    ),
];

pub const STATE: &[Family<Run>] = &[
    gauge("starpu_run_info", "Which process this is, and of which job. Always 1.", |run, out| {
        let (job, pid) = (job_name(run), run.pid.to_string());
        let all = [
            ("starpu_job", Some(job.as_str())),
            ("run", Some(&run.id)),
            ("host", Some(&run.host)),
            ("pid", Some(&pid)),
            ("program", run.program.as_deref()),
            ("layout", run.snapshot.layout),
        ];
        let known = all.into_iter().filter_map(|(name, value)| Some((name, value?)));
        out.add(&known.collect::<Vec<_>>(), true);
    }),
    gauge("starpu_trace_status", "1 for the status that the run has.", |run, out| {
        for status in Status::ALL {
            out.add(&[("status", status.name())], status == run.status);
        }
    }),
    gauge("starpu_trace_live", "1 if records arrive before FxT flushes them.", |run, out| {
        out.put(run.live)
    }),
    gauge("starpu_run_start_time_seconds", "Unix time of the run's first record.", |run, out| {
        out.put(run.start_time)
    }),
    gauge(
        "starpu_trace_timestamp_seconds",
        "Unix time up to which the figures are known.",
        |run, out| out.put(run.known_until),
    ),
    counter("starpu_trace_seconds_total", "Time that the figures cover.", |run, out| {
        out.put(run.snapshot.elapsed_seconds)
    }),
    gauge(
        "starpu_last_task_timestamp_seconds",
        "Unix time at which a task last ended.",
        |run, out| out.put(run.snapshot.last_task_seconds.map(|seconds| run.start_time + seconds)),
    ),
    gauge("starpu_diagnosis", "1 for each diagnosis that holds.", |run, out| {
        for &name in DIAGNOSIS_NAMES {
            let holds = run.snapshot.diagnoses.iter().any(|diagnosis| diagnosis.name == name);
            out.add(&[("name", name)], holds);
        }
    }),
    gauge(
        "starpu_diagnosis_position",
        "Place of a diagnosis that holds among the run's, 1 for the worst.",
        |run, out| {
            let diagnoses = &run.snapshot.diagnoses;
            for &name in DIAGNOSIS_NAMES {
                let index = diagnoses.iter().position(|diagnosis| diagnosis.name == name);
                out.add(&[("name", name)], index.map(|index| index + 1));
            }
        },
    ),
    gauge("starpu_trace_caveat", "Why figures are absent or inexact. Always 1.", |run, out| {
        for caveat in run.snapshot.caveats.iter().collect::<std::collections::BTreeSet<_>>() {
            out.add(&[("caveat", caveat.name())], true);
        }
    }),
    counter("starpu_trace_anomalies_total", "Irregularities found in the trace.", |run, out| {
        for (anomaly, &count) in &run.snapshot.anomalies {
            out.add(&[("anomaly", anomaly)], count);
        }
    }),
    counter("starpu_trace_flushes_total", "Times that FxT wrote its buffer.", |run, out| {
        out.put(run.snapshot.flushes)
    }),
    counter(
        "starpu_trace_flush_seconds_total",
        "Time that FxT spent writing its buffer.",
        |run, out| out.put(run.snapshot.flush_seconds),
    ),
];
