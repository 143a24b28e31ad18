//! The one way to make a call that can stall, such as any on a file system, without stalling too.
//!
//! The `pool` has the threads. The daemon's engine drives one itself. Everybody else uses an
//! `Executor`, whose `Task`s can be waited for until a deadline, or cancelled. A `Lane` keeps files
//! that only its tasks touch, and `within` is for a single call.

mod lane;
pub mod pool;

use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

pub use lane::{Lane, Pending};
use pool::{Pool, PoolSettings, group_of};

/// Tasks with the same key are done one at a time, in order. One that stalls holds up only those,
/// and costs one thread. Of all tasks, only one computes at a time.
pub struct Executor {
    pool: Pool<u64, ()>,
    submitted: AtomicU64,
}

/// Dropping it cancels the work, unless that has begun.
pub struct Task<T> {
    executor: Arc<Executor>,
    number: u64,
    outcome: mpsc::Receiver<T>,
    /// The work holds a clone until it ends, also by a panic.
    is_under_way: Arc<()>,
}

impl Executor {
    /// No thread is started before the first task.
    pub fn new(thread_name: &'static str) -> Arc<Executor> {
        let settings = PoolSettings {
            thread_name,
            threads_per_group: 1,
            computing_timeout: Duration::MAX,
            buffer_bytes: 0,
        };
        Arc::new(Executor { pool: Pool::new(settings, || ()), submitted: AtomicU64::new(0) })
    }

    /// The work is done even if the executor is dropped first. Returns the task's number.
    pub fn submit(&self, key: impl Hash, work: impl FnOnce() + Send + 'static) -> u64 {
        let number = self.submitted.fetch_add(1, Ordering::Relaxed);
        self.pool.submit(number, group_of(key), |_| work());
        self.keep_going();
        number
    }

    pub fn start<T: Send + 'static>(
        self: &Arc<Self>,
        key: impl Hash,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        let (sender, outcome) = mpsc::channel();
        let is_under_way = Arc::new(());
        let held = is_under_way.clone();
        let number = self.submit(key, move || {
            let _ = sender.send(work());
            drop(held);
        });
        Task { executor: self.clone(), number, outcome, is_under_way }
    }

    /// Waits for something that a task brings about. Returns whether it holds.
    pub fn wait_until(&self, timeout: Duration, holds: impl Fn() -> bool) -> bool {
        self.keep_going();
        self.pool.wait_until(timeout, holds)
    }

    /// For how long the oldest task that is under way has been.
    pub fn busy_for(&self, now: Instant) -> Duration {
        self.pool.busy_for(now)
    }

    fn keep_going(&self) {
        self.pool.take_ended();
        self.pool.supervise(Instant::now());
    }
}

impl<T> Task<T> {
    /// Asking also gets a task past another key's stall, so its owner asks until it is over.
    pub fn is_over(&self) -> bool {
        self.executor.keep_going();
        Arc::strong_count(&self.is_under_way) == 1
    }

    /// The outcome. `None` if the work is not over in time, or has panicked.
    pub fn wait(&self, timeout: Duration) -> Option<T> {
        self.outcome.recv_timeout(timeout).ok()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.executor.pool.cancel(|&number| number == self.number);
    }
}

/// `None` means that the work did not end in time. It goes on unheeded.
pub fn within<T: Send + 'static>(
    timeout: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, outcome) = mpsc::channel();
    Executor::new("call").submit((), move || _ = sender.send(work()));
    outcome.recv_timeout(timeout).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finish<T>(task: Task<T>) -> Option<T> {
        while !task.is_over() {
            std::thread::sleep(Duration::from_millis(5));
        }
        task.wait(Duration::ZERO)
    }

    #[test]
    fn a_stalled_task_holds_up_only_its_own_key_and_cancelled_ones_cost_nothing() {
        let executor = Executor::new("test");
        let (release, stall) = mpsc::channel::<()>();
        let stalled = executor.start("sick", move || stall.recv().is_err());
        let begun = Arc::new(AtomicU64::new(0));
        for _ in 0..100 {
            let begun = begun.clone();
            drop(executor.start("sick", move || begun.fetch_add(1, Ordering::Relaxed)));
        }
        assert_eq!(Arc::strong_count(&begun), 1);
        assert_eq!(finish(executor.start("well", || 7)), Some(7));
        assert_eq!(finish(executor.start::<()>("well", || panic!("on purpose"))), None);
        assert!(!stalled.is_over());
        drop(release);
        assert_eq!((finish(stalled), begun.load(Ordering::Relaxed)), (Some(true), 0));
    }

    #[test]
    fn a_call_that_outlasts_its_timeout_goes_on() {
        let (release, stall) = mpsc::channel::<()>();
        let (sender, late) = mpsc::channel();
        assert_eq!(within(Duration::ZERO, move || sender.send(stall.recv().is_err())), None);
        drop(release);
        assert_eq!(late.recv(), Ok(true));
    }
}
