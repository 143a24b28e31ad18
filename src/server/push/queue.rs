//! The requests that the receiver has not taken yet. They go one at a time and in order, since a
//! receiver refuses a sample that is older than its series' latest.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Pushed;
use super::encoding::PushRequest;
use super::receiver::{Failure, Receiver};
use crate::os::{clock, timeouts};
use crate::server::Counters;
use crate::text::{bytes, count_of};

/// Beyond this, the oldest requests are dropped.
const MAX_BYTES: usize = 32_000_000;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// A receiver that restarts is no news.
const TROUBLE_WORTH_TELLING: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Regular,
    /// Rank 0 leaves. The last state is still to come, so the loss of this one is not told.
    Parting,
    Last,
}

pub struct PushQueue {
    /// For the log.
    url: String,
    counters: Arc<Counters>,
    state: Mutex<QueueState>,
    /// Wakes the sender.
    added: Notify,
    /// Wakes whoever waits for the end.
    progressed: Condvar,
}

#[derive(Default)]
struct QueueState {
    /// The first is the one that is being sent.
    requests: VecDeque<Queued>,
    numbered: u64,
    /// How many pushes have been ordered, and are not encoded yet.
    expected: usize,
    /// When the first request that is not regular was added.
    ending_since: Option<Instant>,
    /// When something was last encoded for the end, or taken by the receiver.
    progress_at: Option<Instant>,
    /// Since when the receiver has failed, and how it last did.
    trouble: Option<(Instant, String)>,
    has_told_of_trouble: bool,
    /// Why something was last dropped.
    loss: Option<String>,
    has_last: bool,
    has_dropped_last: bool,
    pushed: Pushed,
}

#[derive(Clone)]
struct Queued {
    number: u64,
    request: PushRequest,
    urgency: Urgency,
}

impl PushQueue {
    pub fn new(url: String, counters: Arc<Counters>) -> PushQueue {
        PushQueue {
            url,
            counters,
            state: Mutex::default(),
            added: Notify::new(),
            progressed: Condvar::new(),
        }
    }

    /// The time for the next push's samples. It rises even if the clock steps back.
    pub fn next_time(&self, after: i64) -> i64 {
        let pushed = &mut self.state.lock().pushed;
        pushed.until = ((clock::unix_now() * 1e3) as i64).max(pushed.until.max(after) + 1);
        pushed.until
    }

    pub fn pushed(&self) -> Pushed {
        self.state.lock().pushed
    }

    pub fn go_on_from(&self, earlier: Pushed) {
        self.state.lock().pushed.has_told_of_loss |= earlier.has_told_of_loss;
    }

    /// Whether the receiver lacks an earlier push, or may come to.
    pub fn has_missed_any(&self) -> bool {
        let state = self.state.lock();
        state.loss.is_some() || !state.requests.is_empty()
    }

    /// `wait` also waits for the next requests that are not regular.
    pub fn expect_push(&self) {
        self.state.lock().expected += 1;
    }

    pub fn add(&self, requests: Vec<PushRequest>, urgency: Urgency) {
        let mut state = self.state.lock();
        if urgency != Urgency::Regular {
            state.expected = state.expected.saturating_sub(1);
            state.ending_since = Some(Instant::now());
            state.progress_at = state.ending_since;
        }
        state.has_last |= urgency == Urgency::Last;
        let newest = state.numbered;
        for request in requests {
            let number = state.numbered;
            state.requests.push_back(Queued { number, request, urgency });
            state.numbered += 1;
        }
        let mut held: usize = state.requests.iter().map(|it| it.request.body.len()).sum();
        let older = state.requests.iter().take_while(|queued| {
            let is_dropped = held > MAX_BYTES && queued.number < newest;
            held -= queued.request.body.len();
            is_dropped
        });
        let count = older.count();
        self.added.notify_one();
        self.drop_and_tell(state, count, None);
    }

    pub async fn send_to(&self, mut receiver: Receiver) {
        let mut pause = FIRST_RETRY;
        loop {
            let first = self.state.lock().requests.front().cloned();
            let Some(first) = first else {
                self.added.notified().await;
                continue;
            };
            let outcome = tokio::select! {
                outcome = receiver.send(first.request.body.clone()) => outcome,
                () = self.give_way(&first) => continue,
            };
            let ending_since = self.state.lock().ending_since;
            let Some(wait) = self.take_in(&first, outcome, pause) else {
                pause = FIRST_RETRY;
                continue;
            };
            pause = tokio::select! {
                () = sleep(wait) => (pause * 2).min(LAST_RETRY),
                () = self.give_way(&first) => FIRST_RETRY,
                () = self.until_ending_changes(ending_since) => FIRST_RETRY,
            };
        }
    }

    /// Returns how long to wait, if the request is to be sent again.
    fn take_in(
        &self,
        sent: &Queued,
        outcome: Result<(), Failure>,
        pause: Duration,
    ) -> Option<Duration> {
        let mut state = self.state.lock();
        // It may have been dropped while it was under way.
        let count = usize::from(state.requests.front().is_some_and(|it| it.number == sent.number));
        match outcome {
            Ok(()) => {
                state.requests.drain(..count);
                state.trouble = None;
                state.progress_at = Some(Instant::now());
                self.progressed.notify_all();
            }
            Err(Failure::Refused(cause)) => self.drop_and_tell(state, count, Some(cause)),
            Err(Failure::Passing(cause, retry_after)) => {
                self.note_trouble(state, cause);
                return Some(retry_after.unwrap_or(pause).clamp(FIRST_RETRY, LONGEST_RETRY_AFTER));
            }
        }
        None
    }

    async fn until_ending_changes(&self, known: Option<Instant>) {
        while self.state.lock().ending_since == known {
            sleep(FIRST_RETRY).await;
        }
    }

    /// Returns once this request has been dropped, because a more urgent one has waited long enough.
    async fn give_way(&self, first: &Queued) {
        loop {
            sleep(FIRST_RETRY).await;
            let state = self.state.lock();
            let most_urgent = state.requests.back().map_or(first.urgency, |last| last.urgency);
            let is_late =
                state.ending_since.is_some_and(|since| since.elapsed() >= timeouts::PUSH_BACKLOG);
            if is_late && most_urgent > first.urgency {
                let count = state.requests.iter().take_while(|it| it.urgency < most_urgent).count();
                return self.drop_and_tell(state, count, None);
            }
        }
    }

    fn note_trouble(&self, mut state: MutexGuard<QueueState>, cause: String) {
        let since = state.trouble.take().map_or_else(Instant::now, |(since, _)| since);
        state.trouble = Some((since, cause.clone()));
        let is_news = since.elapsed() >= TROUBLE_WORTH_TELLING && !state.has_told_of_trouble;
        state.has_told_of_trouble |= is_news;
        drop(state);
        if is_news {
            let most = bytes(MAX_BYTES as u64);
            tracing::warn!(
                "cannot push to {} for now: {cause}; up to {most} wait for it",
                self.url
            );
        }
    }

    /// Returns when the receiver has taken all, or has been given up.
    pub fn wait(&self) {
        let began = Instant::now();
        let mut state = self.state.lock();
        while state.expected > 0 || !state.requests.is_empty() {
            let mut deadline = began + timeouts::LAST_PUSH;
            if state.expected == 0 {
                deadline =
                    deadline.min(state.progress_at.unwrap_or(began) + timeouts::LAST_PUSH_PROGRESS);
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                let count = state.requests.len();
                self.drop_first(&mut state, count, None);
                break;
            };
            self.progressed.wait_for(&mut state, left);
        }
        let rest = if state.has_dropped_last {
            ", with the last state"
        } else {
            ", but not the last state"
        };
        if state.has_last {
            self.tell_of_loss(state, rest);
        }
    }

    /// Without a cause, that is the receiver's latest failure, or else its slowness.
    fn drop_first(&self, state: &mut QueueState, count: usize, cause: Option<String>) {
        let cause = cause.or_else(|| Some(state.trouble.as_ref()?.1.clone()));
        for queued in state.requests.drain(..count) {
            self.counters.dropped_samples.fetch_add(queued.request.samples as u64, Relaxed);
            state.has_dropped_last |= queued.urgency == Urgency::Last;
            // Rank 0's parting push is refused if the last state has come first, which loses nothing.
            if queued.urgency != Urgency::Parting {
                state.loss = Some(cause.clone().unwrap_or_else(|| "it answers too slowly".into()));
            }
        }
        self.progressed.notify_all();
    }

    /// At the end, `wait` tells of all losses together.
    fn drop_and_tell(
        &self,
        mut state: MutexGuard<QueueState>,
        count: usize,
        cause: Option<String>,
    ) {
        self.drop_first(&mut state, count, cause);
        if state.ending_since.is_none() {
            self.tell_of_loss(state, " so far, and will not say so again");
        }
    }

    /// The lock is given up before the log is written, which can block.
    fn tell_of_loss(&self, mut state: MutexGuard<QueueState>, rest: &str) {
        let Some(cause) = state.loss.clone().filter(|_| !state.pushed.has_told_of_loss) else {
            return;
        };
        state.pushed.has_told_of_loss = true;
        drop(state);
        let samples = count_of(self.counters.dropped_samples.load(Relaxed), "sample");
        tracing::warn!("cannot push to {}: {cause}; dropped {samples}{rest}", self.url);
    }
}
