//! The metrics of what a job does: tasks, workers, data and messages.

use std::collections::{BTreeMap, BTreeSet};

use super::family::{Family, Figure, SeriesSink, counter, gauge, histogram};
use crate::api::board::Run;
use crate::model::snapshot::{KindFigures, TransferFigures};
use crate::model::vocabulary::DURATION_BOUNDS;

pub const TOTALS: &[Family<Run>] = &[
    gauge("starpu_ready_tasks", "Tasks that could run, and wait for a worker.", |run, out| {
        queue(run, out, run.snapshot.ready)
    }),
    gauge(
        "starpu_submitted_tasks",
        "Tasks submitted, and not yet taken by a worker.",
        |run, out| queue(run, out, run.snapshot.submitted),
    ),
    gauge("starpu_running_tasks", "Tasks that are executing.", |run, out| {
        queue(run, out, run.snapshot.running)
    }),
    counter("starpu_tasks_submitted_total", "Tasks submitted.", |run, out| {
        out.put(run.snapshot.tasks_submitted)
    }),
    gauge("starpu_iteration", "The iteration that the program last announced.", |run, out| {
        out.put(run.snapshot.iteration)
    }),
    gauge("starpu_mpi_ranks", "Ranks of the MPI job.", |run, out| out.put(run.snapshot.ranks)),
    gauge("starpu_workers{kind}", "Workers of each kind.", |run, out| {
        by_kind(run, out, |kind| kind.workers)
    }),
    gauge(
        "starpu_worker_busy_ratio{kind}",
        "Share of the workers' time spent executing, over the latest trace time.",
        |run, out| by_kind(run, out, |kind| kind.recent_busy_share),
    ),
    counter(
        "starpu_worker_idle_seconds_total{kind,reason}",
        "Idle worker time, by cause.",
        |run, out| {
            for kind in &run.snapshot.kinds {
                for (reason, &seconds) in &kind.idle_seconds {
                    out.add(&[("kind", kind.kind.name()), ("reason", reason.name())], seconds);
                }
            }
        },
    ),
    counter(
        "starpu_device_seconds_total{kind,state}",
        "Executing and idle time of the GPUs that have several streams, each taken as one.",
        |run, out| {
            for kind in run.snapshot.kinds.iter().filter(|kind| kind.has_streams()) {
                let name = ("kind", kind.kind.name());
                let idle = kind.busy_seconds.map(|_| kind.idle_seconds.values().sum::<f64>());
                out.add(&[name, ("state", "executing")], kind.busy_seconds);
                out.add(&[name, ("state", "idle")], idle);
            }
        },
    ),
    gauge(
        "starpu_tasks_executed_per_second{kind}",
        "Tasks ended each second, over the latest trace time.",
        |run, out| by_kind(run, out, |kind| kind.recent_tasks_per_second),
    ),
    counter(
        "starpu_floating_point_operations_total{kind}",
        "Operations of the ended tasks, as the program declares them.",
        |run, out| by_kind(run, out, |kind| kind.flops),
    ),
    gauge(
        "starpu_floating_point_operations_per_second{kind}",
        "Operations each second, over the latest trace time.",
        |run, out| by_kind(run, out, |kind| kind.recent_flops_per_second),
    ),
    gauge(
        "starpu_memory_used_bytes{memory_node}",
        "Memory that StarPU has allocated.",
        |run, out| {
            for (node, &bytes) in run.snapshot.memory_used_bytes.iter().flatten() {
                out.add(&[("memory_node", itoa::Buffer::new().format(*node))], bytes);
            }
        },
    ),
];

pub const DETAILS: &[Family<Run>] = &[
    gauge(
        "starpu_account_seconds{part}",
        "The run's time, in parts that add up: start_up, computation, ending and untraced.",
        |run, out| {
            for (part, seconds) in run.snapshot.account.iter().flat_map(|account| account.parts()) {
                out.add(&[("part", part)], seconds);
            }
        },
    ),
    gauge(
        "starpu_account_ratio{kind,part}",
        "Shares of the workers' time in the computation so far, which add up to 1. Those of 0 are left out.",
        |run, out| {
            for kind in run.snapshot.account.iter().flat_map(|account| &account.kinds) {
                for (part, &share) in kind.shares.iter().filter(|(_, share)| **share > 0.0) {
                    out.add(&[("kind", kind.kind.name()), ("part", part)], share);
                }
            }
        },
    ),
    counter(
        "starpu_tasks_executed_total{task}",
        "Tasks that have ended. Names beyond the cap are summed as (other).",
        |run, out| {
            for (name, &count) in run.snapshot.tasks.iter().flatten() {
                out.add(&[("task", name)], count);
            }
        },
    ),
    histogram(
        "starpu_task_duration_seconds{task,kind}",
        "Execution time of the ended tasks, with a bucket for each power of ten from 10 microseconds to 100 s.",
        durations,
    ),
    counter("starpu_transfers_total{src,dst}", "Transfers between memory nodes.", |run, out| {
        by_link(run, out, |link| link.count)
    }),
    counter(
        "starpu_transfer_bytes_total{src,dst}",
        "Bytes moved between memory nodes.",
        |run, out| by_link(run, out, |link| link.bytes),
    ),
    gauge(
        "starpu_transfer_bytes_per_second{src,dst}",
        "Bytes moved each second, over the latest trace time.",
        |run, out| by_link(run, out, |link| link.bytes_per_second),
    ),
    counter(
        "starpu_mpi_sent_bytes_total{peer}",
        "Bytes sent to other ranks. Peers beyond the cap are summed as other.",
        |run, out| {
            for (peer, &bytes) in run.snapshot.mpi_sent_bytes.iter().flatten() {
                out.add(&[("peer", peer)], bytes);
            }
        },
    ),
    counter(
        "starpu_mpi_received_bytes_total{peer}",
        "Bytes received from other ranks, from StarPU 1.4 on.",
        |run, out| {
            for (peer, &bytes) in run.snapshot.mpi_received_bytes.iter().flatten() {
                out.add(&[("peer", peer)], bytes);
            }
        },
    ),
];

const STATE_SECONDS_HELP: &str = "Worker time, by state.";

pub const EACH_WORKER: &[Family<Run>] = &[
    counter(
        "starpu_worker_state_seconds_total{worker,kind,state}",
        STATE_SECONDS_HELP,
        |run, out| {
            for (worker, name) in run.snapshot.worker_details.iter().zip(worker_names(run)) {
                for (state, &seconds) in &worker.state_seconds {
                    let labels =
                        [("worker", &*name), ("kind", worker.kind.name()), ("state", state.name())];
                    out.add(&labels, seconds);
                }
            }
        },
    ),
    gauge(
        "starpu_worker_info{worker,kind,id,memory_node}",
        "A worker's id and memory node. Always 1.",
        |run, out| {
            for (worker, name) in run.snapshot.worker_details.iter().zip(worker_names(run)) {
                let id = worker.id.to_string();
                let node = worker.memory_node.to_string();
                let kind = worker.kind.name();
                out.add(
                    &[("worker", &name), ("kind", kind), ("id", &id), ("memory_node", &node)],
                    true,
                );
            }
        },
    ),
];

pub const SUMMED_WORKERS: &[Family<Run>] =
    &[counter("starpu_worker_state_seconds_total{kind,state}", STATE_SECONDS_HELP, |run, out| {
        let mut sums = BTreeMap::<_, f64>::new();
        for worker in &run.snapshot.worker_details {
            for (&state, seconds) in &worker.state_seconds {
                *sums.entry((worker.kind, state)).or_default() += seconds;
            }
        }
        for ((kind, state), seconds) in sums {
            out.add(&[("kind", kind.name()), ("state", state.name())], seconds);
        }
    })];

/// The trace of a killed run ends with tasks under way, but nothing waits or runs any more.
fn queue(run: &Run, out: &mut SeriesSink, tasks: Option<u64>) {
    out.put(tasks.map(|tasks| if run.status.has_ended() { 0 } else { tasks }));
}

/// Two workers can have one name, but not one series.
fn worker_names(run: &Run) -> impl Iterator<Item = String> {
    let mut seen = BTreeSet::new();
    run.snapshot.worker_details.iter().map(move |worker| {
        if seen.insert(&worker.name) {
            worker.name.to_string()
        } else {
            format!("{}#{}", worker.name, worker.id)
        }
    })
}

fn durations(run: &Run, out: &mut SeriesSink) {
    // Different bytes in the trace can read as the same name. The list is sorted.
    for alike in run.snapshot.task_details.chunk_by(|a, b| a.name == b.name && a.kind == b.kind) {
        let buckets = DURATION_BOUNDS.into_iter().enumerate();
        out.add_histogram(
            &[("task", &alike[0].name), ("kind", alike[0].kind.name())],
            buckets.map(|(at, bound)| {
                (bound, alike.iter().map(|tasks| tasks.buckets[at]).fold(0, u64::saturating_add))
            }),
            alike.iter().map(|tasks| tasks.timed).fold(0, u64::saturating_add),
            alike.iter().map(|tasks| tasks.seconds).sum(),
        );
    }
}

fn by_kind<F: Figure>(run: &Run, out: &mut SeriesSink, figure: fn(&KindFigures) -> F) {
    for kind in &run.snapshot.kinds {
        out.add(&[("kind", kind.kind.name())], figure(kind));
    }
}

fn by_link<F: Figure>(run: &Run, out: &mut SeriesSink, figure: fn(&TransferFigures) -> F) {
    let mut src = itoa::Buffer::new();
    let mut dst = itoa::Buffer::new();
    for link in &run.snapshot.transfers {
        out.add(&[("src", src.format(link.src)), ("dst", dst.format(link.dst))], figure(link));
    }
}
