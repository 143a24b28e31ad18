//! The threads on which calls that can stall are made.
//!
//! One thread does all tasks in their order, so a pool takes no more than one core. `supervise`
//! notices when that thread is held up, and starts another for the tasks behind it. A call that
//! never returns thus costs one thread, and delays nothing else for more than a moment.
//!
//! The owner calls `submit`, is woken when tasks have ended, and collects them with `take_ended`.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::unistd::{Pid, gettid};
use parking_lot::{Condvar, Mutex};

use crate::os::{host, timeouts};

/// A task that still waits after this long is reported as stalled.
pub const STALL: Duration = Duration::from_secs(4);
/// Many short tasks in a row wake the owner only this often.
const REPORT_INTERVAL: Duration = Duration::from_millis(10);

/// Tasks that are likely to stall together, such as those on one device.
pub type StallGroup = Option<u64>;

pub fn group_of(key: impl Hash) -> StallGroup {
    Some(BuildHasherDefault::<DefaultHasher>::default().hash_one(key))
}

#[derive(Clone, Copy)]
pub struct PoolSettings {
    pub thread_name: &'static str,
    /// With this many of a group's tasks held up, its others stay in the queue.
    pub threads_per_group: usize,
    /// A task that has computed for this long counts as held up too.
    pub computing_timeout: Duration,
    /// The size of the buffer that each task is given.
    pub buffer_bytes: usize,
}

/// `Subject` says what a task is about, and `Outcome` is what it returns.
pub struct Pool<Subject, Outcome> {
    shared: Arc<PoolCore<Subject, Outcome>>,
}

struct PoolCore<Subject, Outcome> {
    state: Mutex<PoolState<Subject, Outcome>>,
    has_work: Condvar,
    task_ended: Condvar,
    wake: Box<dyn Fn() + Send + Sync>,
}

struct PoolState<Subject, Outcome> {
    settings: PoolSettings,
    queue: VecDeque<(Ticket<Subject>, Call<Outcome>)>,
    running: Vec<Running<Subject>>,
    /// Threads that have no task, or are about to start.
    free_threads: usize,
    /// After a stall more are likely, so the threads started for them stay until then.
    crowded_until: Instant,
    /// An outcome of `None` means that the task panicked.
    ended: Vec<(Subject, Option<Outcome>)>,
    is_closed: bool,
}

type Call<Outcome> = Box<dyn FnOnce(&mut [u8]) -> Outcome + Send>;

struct Ticket<Subject> {
    subject: Subject,
    group: StallGroup,
}

struct Running<Subject> {
    ticket: Ticket<Subject>,
    thread: Pid,
    since: Instant,
    is_held_up: bool,
    is_stalled: bool,
}

impl<Subject: Clone + Send + 'static, Outcome: Send + 'static> Pool<Subject, Outcome> {
    pub fn new(settings: PoolSettings, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let state = PoolState {
            settings,
            queue: VecDeque::new(),
            running: Vec::new(),
            free_threads: 0,
            crowded_until: Instant::now(),
            ended: Vec::new(),
            is_closed: false,
        };
        let shared = PoolCore {
            state: Mutex::new(state),
            has_work: Condvar::new(),
            task_ended: Condvar::new(),
            wake: Box::new(wake),
        };
        Pool { shared: Arc::new(shared) }
    }

    /// The task begins no sooner than the next `supervise`.
    pub fn submit(
        &self,
        subject: Subject,
        group: StallGroup,
        work: impl FnOnce(&mut [u8]) -> Outcome + Send + 'static,
    ) {
        self.shared.state.lock().queue.push_back((Ticket { subject, group }, Box::new(work)));
    }

    /// Drops the tasks about such a subject that have not begun.
    pub fn cancel(&self, is_meant: impl Fn(&Subject) -> bool) {
        self.shared.state.lock().queue.retain(|(ticket, _)| !is_meant(&ticket.subject));
    }

    pub fn take_ended(&self) -> Vec<(Subject, Option<Outcome>)> {
        std::mem::take(&mut self.shared.state.lock().ended)
    }

    /// Sees to it that a thread is free for the queue. Returns by when it must be called again.
    pub fn supervise(&self, now: Instant) -> Option<Instant> {
        let mut state = self.shared.state.lock();
        let mut newly_held_up = 0;
        let computing_timeout = state.settings.computing_timeout;
        for task in state.running.iter_mut().filter(|task| !task.is_stalled) {
            let age = now.saturating_duration_since(task.since);
            let may_be_held_up = !task.is_held_up && age >= timeouts::POOL_THREAD_WAITING;
            let is_waiting =
                (may_be_held_up || age >= STALL) && host::is_thread_waiting(task.thread);
            if may_be_held_up && (is_waiting || age >= computing_timeout) {
                task.is_held_up = true;
                newly_held_up += usize::from(is_waiting);
            }
            task.is_stalled = is_waiting && age >= STALL;
        }
        if newly_held_up > 0 {
            state.crowded_until = now + 3 * timeouts::POOL_THREAD_WAITING;
        }
        let has_next = state.next_task().is_some();
        if has_next {
            // A dead mount stops all its runs at once. Doubling gets past hundreds in a second.
            let wanted = (2 * newly_held_up).clamp(1, state.queue.len());
            for _ in state.usable_threads()..wanted {
                let shared = self.shared.clone();
                let thread = std::thread::Builder::new().name(state.settings.thread_name.into());
                match thread.spawn(move || shared.work()) {
                    Ok(_) => state.free_threads += 1,
                    Err(error) => tracing::debug!("cannot start a further thread: {error}"),
                }
            }
        }
        let is_at_work = has_next || state.running.iter().any(|task| !task.is_stalled);
        // A thread that is woken under the lock is handed that, and we would soon wait for it.
        drop(state);
        if has_next {
            self.shared.has_work.notify_all();
        }
        is_at_work.then(|| now + timeouts::POOL_THREAD_WAITING)
    }

    /// Waits for something that a task brings about. Returns whether it holds.
    pub fn wait_until(&self, timeout: Duration, holds: impl Fn() -> bool) -> bool {
        let mut state = self.shared.state.lock();
        self.shared.task_ended.wait_while_for(&mut state, |_| !holds(), timeout);
        holds()
    }

    /// For how long the oldest task that is under way has been.
    pub fn busy_for(&self, now: Instant) -> Duration {
        let oldest = self.shared.state.lock().running.iter().map(|task| task.since).min();
        oldest.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
    }

    /// The subjects of the tasks that are stalled.
    pub fn stalled(&self) -> Vec<Subject> {
        let state = self.shared.state.lock();
        let stalled = state.running.iter().filter(|task| task.is_stalled);
        stalled.map(|task| task.ticket.subject.clone()).collect()
    }

    /// Whether a task about such a subject is under way, unless it is as good as stalled: held up
    /// for `timeout`, or queued behind others that are held up.
    pub fn is_at_work_on(
        &self,
        now: Instant,
        timeout: Duration,
        is_meant: impl Fn(&Subject) -> bool,
    ) -> bool {
        let state = self.shared.state.lock();
        let is_moving = |task: &Running<Subject>| {
            !task.is_held_up
                || now.saturating_duration_since(task.since) < timeout
                || !host::is_thread_waiting(task.thread)
        };
        state.ended.iter().any(|(subject, _)| is_meant(subject))
            || state.running.iter().any(|task| is_meant(&task.ticket.subject) && is_moving(task))
            || state.queue.iter().any(|(it, _)| is_meant(&it.subject) && state.admits(it.group))
    }
}

impl<Subject, Outcome> Drop for Pool<Subject, Outcome> {
    /// No thread is waited for, as it may never return. They do what is queued, and leave.
    fn drop(&mut self) {
        self.shared.state.lock().is_closed = true;
        self.shared.has_work.notify_all();
    }
}

impl<Subject, Outcome> PoolState<Subject, Outcome> {
    fn usable_threads(&self) -> usize {
        self.free_threads + self.running.iter().filter(|task| !task.is_held_up).count()
    }

    fn admits(&self, group: StallGroup) -> bool {
        let of_group = self.running.iter().filter(|task| task.ticket.group == group);
        group.is_none() || of_group.count() < self.settings.threads_per_group
    }

    fn next_task(&self) -> Option<usize> {
        self.queue.iter().position(|(ticket, _)| self.admits(ticket.group))
    }
}

impl<Subject, Outcome> PoolCore<Subject, Outcome> {
    fn work(&self) {
        let thread = gettid();
        let mut reported_at = Instant::now();
        let mut state = self.state.lock();
        let mut chunk = vec![0; state.settings.buffer_bytes];
        loop {
            let now = Instant::now();
            let next = state.next_task();
            let is_spare =
                state.usable_threads() > 1 && (next.is_none() || now >= state.crowded_until);
            let pauses = is_spare || next.is_none();
            if !state.ended.is_empty() && (pauses || now >= reported_at + REPORT_INTERVAL) {
                reported_at = now;
                (self.wake)();
            }
            if is_spare || (state.is_closed && next.is_none()) {
                state.free_threads -= 1;
                self.has_work.notify_one();
                return;
            }
            let Some((ticket, work)) = next.and_then(|index| state.queue.remove(index)) else {
                self.has_work.wait(&mut state);
                continue;
            };
            state.free_threads -= 1;
            let task = Running { ticket, thread, since: now, is_held_up: false, is_stalled: false };
            state.running.push(task);
            drop(state);
            // A fault of ours that one trace brings out must not stop the others.
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut chunk))).ok();
            state = self.state.lock();
            state.free_threads += 1;
            if let Some(index) = state.running.iter().position(|task| task.thread == thread) {
                let subject = state.running.swap_remove(index).ticket.subject;
                state.ended.push((subject, outcome));
            }
            self.task_ended.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;

    use super::*;

    /// Supervises on a clock that runs fast, until the task about `last` has ended.
    fn run_until(pool: &Pool<u32, ()>, last: u32) -> Vec<(u32, Option<()>)> {
        let mut ended = Vec::new();
        while !ended.iter().any(|(subject, _)| *subject == last) {
            pool.supervise(Instant::now() + STALL);
            std::thread::sleep(Duration::from_millis(2));
            ended.extend(pool.take_ended());
        }
        ended
    }

    #[test]
    fn tasks_that_never_return_or_panic_stop_no_other_and_a_group_takes_few_threads() {
        let pool = Pool::new(
            PoolSettings {
                thread_name: "test",
                threads_per_group: 16,
                computing_timeout: Duration::from_secs(1),
                buffer_bytes: 0,
            },
            || (),
        );
        let mount = Arc::new(RwLock::new(()));
        let stall = mount.write().unwrap();
        for subject in 0..140 {
            let mount = mount.clone();
            pool.submit(subject, (subject >= 40).then_some(7), move |_| drop(mount.read()));
        }
        pool.submit(200, None, |_| panic!("a fault that this test means to cause"));
        pool.submit(201, None, |_| ());
        let mut ended = run_until(&pool, 201);
        while ended.len() < 2 || pool.stalled().len() < 40 + 16 {
            pool.submit(202, None, |_| ());
            ended.extend(run_until(&pool, 202).into_iter().filter(|(subject, _)| *subject != 202));
        }
        ended.sort();
        assert_eq!(ended, [(200, None), (201, Some(()))]);
        assert_eq!(pool.stalled().len(), 40 + 16);

        drop(stall);
        run_until(&pool, 139);
    }
}
