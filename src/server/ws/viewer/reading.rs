//! What viewers read from files, in the background.
//!
//! One read computes at a time, so viewers never take more than one core. A read that stalls holds
//! up only the other reads of its run, and costs one thread.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use crate::os::pool::{Pool, PoolLimits};

const LIMITS: PoolLimits =
    PoolLimits { threads_per_group: 1, computing_timeout: Duration::MAX, buffer_bytes: 0 };

static POOL: LazyLock<Pool<u64, ()>> = LazyLock::new(|| Pool::new(LIMITS, || ()));
static READS: AtomicU64 = AtomicU64::new(0);

/// Dropping it cancels the read, unless that has begun.
pub struct Reading<T> {
    number: u64,
    outcome: Arc<OnceLock<T>>,
}

impl<T: Send + Sync + 'static> Reading<T> {
    pub fn start(run_id: &str, read: impl FnOnce() -> T + Send + 'static) -> Reading<T> {
        let number = READS.fetch_add(1, Ordering::Relaxed);
        let outcome = Arc::new(OnceLock::new());
        let group = BuildHasherDefault::<DefaultHasher>::default().hash_one(run_id);
        let for_task = outcome.clone();
        POOL.submit(number, Some(group), move |_| _ = for_task.set(read()));
        POOL.supervise(Instant::now());
        Reading { number, outcome }
    }

    /// Asking also keeps the pool going, so a viewer asks until it is.
    pub fn is_over(&self) -> bool {
        POOL.take_ended();
        POOL.supervise(Instant::now());
        // The task lets go of its share when it ends, also in a panic.
        Arc::strong_count(&self.outcome) == 1
    }

    /// `None` if the read is not over, or has panicked.
    pub fn take(&mut self) -> Option<T> {
        Arc::get_mut(&mut self.outcome)?.take()
    }
}

impl<T> Drop for Reading<T> {
    fn drop(&mut self) {
        POOL.cancel(|&number| number == self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finish<T: Send + Sync + 'static>(mut reading: Reading<T>) -> Option<T> {
        while !reading.is_over() {
            std::thread::sleep(Duration::from_millis(5));
        }
        reading.take()
    }

    #[test]
    fn a_stalled_read_holds_up_only_its_own_run_and_viewers_who_leave_cost_nothing() {
        let (release, stall) = std::sync::mpsc::channel::<()>();
        let stalled = Reading::start("sick", move || stall.recv().is_err());
        let begun = Arc::new(AtomicU64::new(0));
        for _ in 0..100 {
            let begun = begun.clone();
            drop(Reading::start("sick", move || begun.fetch_add(1, Ordering::Relaxed)));
        }
        assert_eq!(Arc::strong_count(&begun), 1);
        assert_eq!(finish(Reading::start("well", || 7)), Some(7));
        assert_eq!(finish(Reading::<()>::start("well", || panic!("on purpose"))), None);
        assert!(!stalled.is_over());
        drop(release);
        assert_eq!((finish(stalled), begun.load(Ordering::Relaxed)), (Some(true), 0));
    }
}
