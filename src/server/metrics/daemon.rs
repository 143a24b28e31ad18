//! The metrics of the daemon's own health.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use nix::time::{ClockId, clock_gettime};

use super::family::{Family, counter, gauge};
use crate::api::board::{Board, Status};
use crate::server::http::clients::Clients;
use crate::server::{ClientRefusal, Counters};

pub struct DaemonFacts {
    pub board: Board,
    pub counters: Arc<Counters>,
    pub clients: Arc<Clients>,
    pub start_time: f64,
    pub series: usize,
    pub omitted_series: usize,
}

pub const FAMILIES: &[Family<DaemonFacts>] = &[
    gauge("fxtail_build_info{version}", "The daemon's version. Always 1.", |_, out| {
        out.add(&[("version", env!("CARGO_PKG_VERSION"))], true)
    }),
    gauge(
        "fxtail_heartbeat_timestamp_seconds",
        "Unix time of the daemon's latest turn.",
        |state, out| out.put(state.board.health.heartbeat.max(state.start_time)),
    ),
    gauge("fxtail_runs{status}", "Runs that the daemon shows.", |state, out| {
        for status in Status::ALL {
            let runs = state.board.runs.iter().filter(|run| run.status == status && !run.is_past);
            out.add(&[("status", status.name())], runs.count());
        }
    }),
    gauge(
        "fxtail_hidden_jobs",
        "Jobs that this answer leaves out, because they are other users'.",
        |state, out| out.put(state.board.hidden_jobs),
    ),
    counter("fxtail_runs_started_total", "Runs that were taken up.", |state, out| {
        out.put(state.board.health.runs_started)
    }),
    counter("fxtail_refused_files_total{reason}", "Files that were not followed.", |state, out| {
        for (reason, &count) in &state.board.health.refused {
            out.add(&[("reason", reason)], count);
        }
    }),
    gauge("fxtail_disk_free_bytes", "Free space for the output folder.", |state, out| {
        out.put(state.board.health.disk.map(|(free, _)| free))
    }),
    gauge("fxtail_disk_size_bytes", "Size of the output folder's file system.", |state, out| {
        out.put(state.board.health.disk.map(|(_, size)| size))
    }),
    gauge("fxtail_output_total_bytes", "What all outputs of the daemon take.", |state, out| {
        out.put(state.board.health.output_total.map(|(taken, _)| taken))
    }),
    gauge("fxtail_output_max_total_bytes", "The cap of output.max_total.", |state, out| {
        out.put(state.board.health.output_total.map(|(_, cap)| cap))
    }),
    gauge(
        "fxtail_stalled_paths",
        "Files and folders whose file system does not answer, up to 32. The log names them.",
        |state, out| out.put(state.board.health.stalled_paths.len()),
    ),
    gauge("fxtail_memory_limit_bytes", "The budget of limits.memory.", |state, out| {
        out.put(state.board.health.memory_limit_bytes)
    }),
    gauge("fxtail_memory_used_bytes", "What the runs take of that budget.", |state, out| {
        out.put(state.board.health.memory_bytes)
    }),
    counter(
        "fxtail_internal_errors_total",
        "Runs, files or folders given up after a fault of fxtail's.",
        |state, out| out.put(state.board.health.internal_errors),
    ),
    gauge("fxtail_series", "Series of runs in this scrape.", |state, out| out.put(state.series)),
    gauge("fxtail_omitted_series", "Series that max_series left out.", |state, out| {
        out.put(state.omitted_series)
    }),
    gauge("fxtail_viewers", "WebSocket clients.", |state, out| out.put(state.clients.viewers())),
    gauge("fxtail_connections", "Connections other than WebSockets.", |state, out| {
        out.put(state.clients.requests())
    }),
    counter(
        "fxtail_refusals_total{reason}",
        "Times that a check or a limit refused.",
        |state, out| {
            for refusal in ClientRefusal::ALL {
                out.add(&[("reason", refusal.name())], state.counters.refusals(refusal));
            }
        },
    ),
    counter(
        "fxtail_viewer_resyncs_total",
        "Times that a viewer fell behind, and got a new snapshot.",
        |state, out| out.put(state.counters.resyncs.load(Relaxed)),
    ),
    counter("fxtail_textfile_errors_total", "Failed writes of the textfile.", |state, out| {
        out.put(state.counters.textfile_errors.load(Relaxed))
    }),
    counter(
        "fxtail_push_dropped_samples_total",
        "Samples that were given up, because the receiver refused them or was away too long.",
        |state, out| out.put(state.counters.dropped_samples.load(Relaxed)),
    ),
    // Under the usual process_* names, these would collide with node_exporter's own.
    gauge("fxtail_process_start_time_seconds", "Unix time of the daemon's start.", |state, out| {
        out.put(state.start_time)
    }),
    counter("fxtail_process_cpu_seconds_total", "Processor time of the daemon.", |_, out| {
        let time = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).ok();
        out.put(time.map(|time| std::time::Duration::from(time).as_secs_f64()))
    }),
    gauge("fxtail_process_resident_memory_bytes", "Memory of the daemon.", |_, out| {
        out.put(resident_bytes())
    }),
    gauge("fxtail_process_open_fds", "Open files and sockets of the daemon.", |_, out| {
        out.put(std::fs::read_dir("/proc/self/fd").ok().map(Iterator::count))
    }),
];

fn resident_bytes() -> Option<u64> {
    let status = crate::os::process::Status::own().ok()?;
    let line = status.field("VmRSS")?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
