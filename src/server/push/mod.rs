//! Sends the metrics to a receiver of Prometheus remote write, version 1.
//!
//! A [`Pusher`] has a thread of its own. There the `schedule` says when to push, `encoding` makes
//! the requests, and the `queue` holds them until the `receiver` has taken them. Nobody waits for
//! that, except in [`Pusher::wait`], which is bounded.

mod encoding;
mod queue;
mod receiver;
mod schedule;
mod url;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::metrics::Exporter;
use super::metrics::family::{Labels, label};
use super::source::{Source, Visibility};
use super::{Counters, MetricsSettings};
use crate::api::board::Board;
use crate::os::{clock, host};
use encoding::{Encoder, Snapshot};
use queue::{PushQueue, Urgency};
pub use receiver::Receiver;
use schedule::Schedule;
pub use url::PushUrl;

/// The label `job`. It differs from a scrape's, so that the same series can arrive both ways.
const JOB_LABEL: &str = "fxtail-push";
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// Whose metrics are pushed.
pub enum PushOrigin {
    /// A daemon's: those of all its jobs, and its own.
    Daemon,
    /// A job's, by the `run` that gathers its ranks. It has the id of the launch.
    FirstRank(String),
    /// By another of the job's `run`s, and only if that gives the verdict.
    OtherRank(String),
}

/// What the `run` that pushes a job's last state must know of rank 0's pushes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Pushed {
    /// The time of the latest samples, in Unix milliseconds. A receiver refuses older ones.
    pub until: i64,
    pub has_told_of_loss: bool,
}

pub struct Pusher {
    orders: mpsc::UnboundedSender<Order>,
    queue: Arc<PushQueue>,
}

enum Order {
    /// No more pushes go by the schedule.
    Stop,
    /// The present state goes once more, with this time.
    Part(i64),
    /// `None` stands for the daemon's latest board.
    Last(Option<Box<Board>>, Pushed),
}

struct Collector {
    origin: PushOrigin,
    labels: Labels,
    exporter: Arc<Exporter>,
    source: Source,
    queue: Arc<PushQueue>,
    /// The latest push, whose series get a stale marker when they go.
    previous: Snapshot,
}

impl Pusher {
    /// `None` unless `metrics.push` is set.
    pub(super) fn start(
        settings: &MetricsSettings,
        origin: PushOrigin,
        exporter: Arc<Exporter>,
        source: Source,
        counters: Arc<Counters>,
    ) -> anyhow::Result<Option<Pusher>> {
        let Some(receiver) = Receiver::new(settings)? else { return Ok(None) };
        let queue = Arc::new(PushQueue::new(receiver.to_string(), counters));
        let (instance, schedule) = match &origin {
            PushOrigin::Daemon => (host::name(), Some(Schedule::of_daemon(settings.push_interval))),
            PushOrigin::FirstRank(job) => (&**job, Some(Schedule::of_job(settings.push_interval))),
            PushOrigin::OtherRank(job) => (&**job, None),
        };
        let labels = vec![label("job", JOB_LABEL), label("instance", instance)];
        let previous = Snapshot::default();
        let collector =
            Collector { origin, labels, exporter, source, queue: queue.clone(), previous };
        let (orders, ordered) = mpsc::unbounded_channel();
        let sent = queue.clone();
        let work = async move {
            tokio::select! {
                () = collector.collect(schedule, ordered) => {}
                () = sent.send_to(receiver) => {}
            }
        };
        super::run_on_own_thread("push", work).context("cannot start pushing")?;
        Ok(Some(Pusher { orders, queue }))
    }

    /// For a `run` whose process has ended. Another rank may push the last state at any moment now.
    pub fn stop(&self) {
        let _ = self.orders.send(Order::Stop);
    }

    /// For rank 0, before it leaves the last state to whichever rank ends last.
    pub fn part(&self) -> Pushed {
        let until = self.queue.next_time(0);
        self.queue.expect_push();
        let _ = self.orders.send(Order::Part(until));
        self.pushed()
    }

    pub fn pushed(&self) -> Pushed {
        self.queue.pushed()
    }

    /// Pushes a job's last state, or without a board the daemon's.
    pub fn push_last(&self, board: Option<Board>, earlier: Pushed) {
        self.queue.expect_push();
        let _ = self.orders.send(Order::Last(board.map(Box::new), earlier));
    }

    /// Gives what `part` and `push_last` have asked for a short time to arrive, and drops the rest.
    pub fn wait(&self) {
        self.queue.wait();
    }
}

impl Collector {
    async fn collect(
        mut self,
        mut schedule: Option<Schedule>,
        mut orders: mpsc::UnboundedReceiver<Order>,
    ) {
        loop {
            let order = tokio::select! {
                biased;
                order = orders.recv() => order,
                () = tokio::time::sleep(CHECK_INTERVAL), if schedule.is_some() => {
                    schedule.iter_mut().for_each(|schedule| self.push_if_due(schedule));
                    continue;
                }
            };
            schedule = None;
            match order {
                Some(Order::Stop) => {}
                Some(Order::Part(time)) => self.push(None, time, Urgency::Parting),
                Some(Order::Last(board, earlier)) => {
                    self.queue.go_on_from(earlier);
                    self.push(board, self.queue.next_time(earlier.until), Urgency::Last);
                }
                None => return,
            }
        }
    }

    fn push_if_due(&mut self, schedule: &mut Schedule) {
        let (board, remote) = self.source.parts(Visibility::All);
        let runs = board.runs.iter().chain(remote.iter().map(|remote| &remote.outline.run));
        if schedule.is_due(runs.map(|run| &**run), &board.whole_jobs, Instant::now()) {
            let cpu_before = clock::thread_cpu_time();
            self.push(None, self.queue.next_time(0), Urgency::Regular);
            schedule.note_push(Instant::now(), clock::thread_cpu_time().saturating_sub(cpu_before));
        }
    }

    fn push(&mut self, board: Option<Box<Board>>, time: i64, urgency: Urgency) {
        let board = board.map_or_else(|| self.source.board(Visibility::All), |board| *board);
        // The receiver may hold series of which `previous` knows nothing.
        let ends_unknown_series = urgency == Urgency::Last
            && (matches!(self.origin, PushOrigin::OtherRank(_)) || self.queue.has_missed_any());
        let mut encoder = Encoder::new(time, ends_unknown_series);
        match self.origin {
            PushOrigin::Daemon => self.exporter.write_all(board, &self.labels, &mut encoder),
            _ => _ = self.exporter.write_jobs(&board, &self.labels, &mut encoder),
        }
        let (snapshot, requests) = encoder.finish(&self.previous);
        self.previous = snapshot;
        self.queue.add(requests, urgency);
    }
}
