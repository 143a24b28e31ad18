//! The metrics that say which run this is, how it stands, and how far its figures can be trusted.

use std::collections::BTreeMap;

use super::family::{Family, Labels, counter, gauge, label};
use crate::api::board::{OutputState, Run, Status};
use crate::api::label;
use crate::model::diagnosis::DIAGNOSIS_NAMES;

/// The labels of every series of a run.
pub fn labels(run: &Run, trace: &str, user: Option<&str>) -> Labels {
    let rank = run.snapshot.rank.map(|rank| rank.to_string());
    let all = [
        ("trace", Some(trace)),
        ("rank", rank.as_deref()),
        ("user", user),
        ("hpc_job", run.hpc_job.as_deref()),
    ];
    all.into_iter().filter_map(|(name, value)| Some(label(name, value?))).collect()
}

/// The trace's path, with more where that alone could stand for two files.
pub fn trace_label(run: &Run, is_on_several_hosts: bool) -> String {
    match &run.path {
        // Different names that are not UTF-8 read the same.
        path if path.contains(char::REPLACEMENT_CHARACTER) => format!("{path}#{}", run.id),
        path if is_on_several_hosts => format!("{}:{path}", run.host),
        path => path.clone(),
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
    gauge(
        "fxtail_output_state{state}",
        "Whether the Paje file grows, and if not, why.",
        |run, out| {
            for state in OutputState::ALL {
                out.add(&[("state", state.name())], state == run.output.state);
            }
        },
    ),
    gauge("fxtail_output_bytes", "Size of the Paje file.", |run, out| {
        out.put(run.output.paje_bytes)
    }),
    counter(
        "fxtail_tail_mismatches_total",
        "Times that the trace file differed from what had been copied from the job.",
        |run, out| out.put(run.tail_mismatches),
    ),
    gauge(
        "fxtail_trace_stalled",
        "1 while the trace's file system does not answer.",
        |run, out| out.put(run.stalled.is_some()),
    ),
    gauge("fxtail_run_memory_bytes", "What the run takes of limits.memory.", |run, out| {
        out.put((!run.status.has_ended()).then_some(run.memory_bytes))
    }),
];

pub const TRACE_DISK: &[Family<Run>] = &[
    counter("fxtail_trace_bytes_total", "Bytes of records, the dropped ones too.", |run, out| {
        out.put(run.storage.trace_bytes)
    }),
    counter(
        "fxtail_trace_dropped_bytes_total",
        "Bytes of records that were trimmed.",
        |run, out| out.put(run.storage.dropped_bytes),
    ),
    gauge(
        "fxtail_trace_disk_bytes",
        "Room that the trace, its tail file and its checkpoints take.",
        |run, out| out.put(run.storage.disk_bytes),
    ),
    gauge("fxtail_trace_disk_free_bytes", "Free space on the trace's file system.", |run, out| {
        out.put(run.storage.disk_free_bytes)
    }),
    gauge("fxtail_trace_disk_size_bytes", "Size of the trace's file system.", |run, out| {
        out.put(run.storage.disk_total_bytes)
    }),
    gauge(
        "fxtail_trace_disk_full_in_seconds",
        "Time until the trace fills its disk, at its present rate. Absent if --keep prevents that.",
        |run, out| out.put(run.storage.full_in_seconds.filter(|_| !run.status.has_ended())),
    ),
    gauge("fxtail_trace_disk_full", "1 if records were lost for lack of room.", |run, out| {
        out.put(run.storage.is_full)
    }),
];

pub const STATE: &[Family<Run>] = &[
    gauge(
        "starpu_run_info{starpu_job,run,host,pid,program,layout}",
        "Which process this is, and of which job; run names its output folder. Each run --label NAME adds label_NAME. Always 1.",
        |run, out| {
            let pid = run.pid.to_string();
            let layout = run.snapshot.layout.map(|layout| layout.to_string());
            let all = [
                ("starpu_job", Some(run.job.as_str())),
                ("run", Some(&run.id)),
                ("host", Some(&run.host)),
                ("pid", Some(&pid)),
                ("program", run.program.as_deref()),
                ("layout", layout.as_deref()),
            ];
            let known = all.into_iter().filter_map(|(name, value)| Some((name, value?)));
            let labels = run.labels.iter().map(|(name, value)| (label::in_metrics(name), value));
            let labels = BTreeMap::from_iter(labels);
            let labels = labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            out.add(&known.chain(labels).collect::<Vec<_>>(), true);
        },
    ),
    gauge("starpu_trace_status{status}", "1 for the status that the run has.", |run, out| {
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
    gauge(
        "starpu_trace_stale_timestamp_seconds",
        "Unix time after which the figures are stale, unless newer ones have come.",
        |run, out| out.put(run.stale_at),
    ),
    counter("starpu_trace_seconds_total", "Time that the figures cover.", |run, out| {
        out.put(run.snapshot.elapsed_seconds)
    }),
    gauge(
        "starpu_last_task_timestamp_seconds",
        "Unix time at which a task last ended.",
        |run, out| out.put(run.snapshot.last_task_seconds.map(|seconds| run.start_time + seconds)),
    ),
    gauge("starpu_diagnosis{name}", "1 for each diagnosis that holds.", |run, out| {
        for &name in DIAGNOSIS_NAMES {
            let holds = run.snapshot.diagnoses.iter().any(|diagnosis| diagnosis.name == name);
            out.add(&[("name", name)], holds);
        }
    }),
    gauge(
        "starpu_diagnosis_position{name}",
        "Place of a diagnosis that holds among the run's, 1 for the worst.",
        |run, out| {
            let diagnoses = &run.snapshot.diagnoses;
            for &name in DIAGNOSIS_NAMES {
                let index = diagnoses.iter().position(|diagnosis| diagnosis.name == name);
                out.add(&[("name", name)], index.map(|index| index + 1));
            }
        },
    ),
    gauge(
        "starpu_trace_caveat{caveat}",
        "Why figures are absent or inexact. Always 1.",
        |run, out| {
            for caveat in run.snapshot.caveats.iter().collect::<std::collections::BTreeSet<_>>() {
                out.add(&[("caveat", caveat.name())], true);
            }
        },
    ),
    counter(
        "starpu_trace_anomalies_total{anomaly}",
        "Irregularities found in the trace.",
        |run, out| {
            for (anomaly, &count) in &run.snapshot.anomalies {
                out.add(&[("anomaly", anomaly)], count);
            }
        },
    ),
    counter("starpu_trace_flushes_total", "Times that FxT wrote its buffer.", |run, out| {
        out.put(run.snapshot.flushes)
    }),
    counter(
        "starpu_trace_flush_seconds_total",
        "Time that FxT spent writing its buffer.",
        |run, out| out.put(run.snapshot.flush_seconds),
    ),
];
