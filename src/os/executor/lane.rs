//! Open files, or other state, that only an executor's tasks touch.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Executor;

/// All lanes of one executor share its order, and so one thread. Closing a file can stall too, so
/// the state is dropped there as well.
pub struct Lane<State: Send + 'static> {
    executor: Arc<Executor>,
    state: Arc<Mutex<Option<State>>>,
    tasks: Pending,
}

/// Counts tasks that are not done: each holds a `share`, and drops it when it ends or fails.
#[derive(Default)]
pub struct Pending(Arc<()>);

impl Pending {
    pub fn share(&self) -> impl Send + use<> {
        self.0.clone()
    }

    pub fn is_none(&self) -> bool {
        let is_none = Arc::strong_count(&self.0) == 1;
        // All that the tasks did before they let go is seen from here on.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        is_none
    }
}

impl<State: Send + 'static> Lane<State> {
    pub fn new(executor: Arc<Executor>, state: State) -> Lane<State> {
        Lane { executor, state: Arc::new(Mutex::new(Some(state))), tasks: Pending::default() }
    }

    pub fn ask(&self, task: impl FnOnce(&mut State) + Send + 'static) {
        let state = self.state.clone();
        let share = self.tasks.share();
        self.executor.submit((), move || {
            if let Some(state) = state.lock().as_mut() {
                task(state);
            }
            drop(share);
        });
    }

    /// Whether all that was asked is done.
    pub fn is_idle(&self) -> bool {
        self.tasks.is_none()
    }

    /// As `is_idle`, but it waits a while.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.executor.wait_until(timeout, || self.is_idle())
    }
}

impl<State: Send + 'static> Drop for Lane<State> {
    fn drop(&mut self) {
        let state = self.state.clone();
        self.executor.submit((), move || *state.lock() = None);
    }
}
