//! The threads of the job: workers' threads, the application's, and the MPI thread.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::anomaly::Anomaly;
use super::memory::hashed_bytes;
use super::saving::sorted_map;
use super::time_sheet::Errand;
use super::vocabulary::WorkerState;
use super::{Change, Model, Sink};
use crate::base::{self, copy_fields, ensure, member, word};
use crate::starpu::{Activity, NoteEvent, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ThreadRole {
    /// It does nothing but one worker's work, so its activity is that worker's.
    Worker(usize),
    /// It drives one or more devices, which work while it does something else.
    Driver,
    Application,
    Mpi,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    /// As in the trace.
    pub id: u64,
    pub role: ThreadRole,
    pub workers: SmallVec<[usize; 1]>,
    pub activity: Activity,
    pub ended: bool,
    /// A driver has found no task to give its devices, and has not found one since. Meanwhile it
    /// records that it tends to the tasks which are under way.
    pub(super) is_driver_asleep: bool,
    waiting: bool,
    throttled: bool,
    /// How many callbacks it is in, one within the other.
    callbacks: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Threads {
    pub list: Vec<Thread>,
    #[serde(serialize_with = "sorted_map")]
    indexes: HashMap<u64, usize>,
    #[serde(skip)]
    cache: ThreadCache,
    pub live_worker_threads: usize,
    /// How many application threads wait for tasks, and how many are throttled.
    pub waiting: usize,
    pub throttled: usize,
}

/// Ids and indexes, by the id's low bits. A job's threads have ids close together, so all fit.
struct ThreadCache([(u64, usize); 256]);

impl Default for ThreadCache {
    /// Each place starts with an id that belongs elsewhere, so that no look-up finds it.
    fn default() -> ThreadCache {
        ThreadCache(std::array::from_fn(|place| (place as u64 + 1, 0)))
    }
}

impl ThreadCache {
    #[inline(always)]
    fn place(&mut self, id: u64) -> &mut (u64, usize) {
        &mut self.0[usize::from(id as u8)]
    }
}

impl Threads {
    pub fn memory_bytes(&self) -> usize {
        self.list.len() * (size_of::<Thread>() + hashed_bytes::<(u64, usize)>())
    }

    #[inline(always)]
    pub fn find(&mut self, id: u64) -> Option<usize> {
        match *self.cache.place(id) {
            (cached, index) if cached == id => Some(index),
            _ => self.look_up(id),
        }
    }

    #[cold]
    fn look_up(&mut self, id: u64) -> Option<usize> {
        let index = *self.indexes.get(&id)?;
        *self.cache.place(id) = (id, index);
        Some(index)
    }
}

impl Model {
    pub fn threads(&self) -> &[Thread] {
        &self.threads.list
    }

    /// The index of a thread, given its id in the trace.
    pub fn thread_index(&self, id: u64) -> Option<usize> {
        self.threads.indexes.get(&id).copied()
    }

    /// The first worker of a thread, given the thread's id in the trace.
    pub fn worker_of_thread(&self, id: u64) -> Option<usize> {
        self.threads.list[self.thread_index(id)?].workers.first().copied()
    }

    /// As `worker_of_thread`, and remembers the thread for the next look-up.
    #[inline]
    pub(super) fn find_worker_of_thread(&mut self, id: u64) -> Option<usize> {
        let thread = self.threads.find(id)?;
        self.threads.list[thread].workers.first().copied()
    }

    /// The id names the new thread from now on, even if it named another before.
    #[cold]
    pub(super) fn add_thread(&mut self, id: u64, role: ThreadRole) -> Option<usize> {
        let index = self.threads.list.len();
        let has_room = match role {
            ThreadRole::Application => self.shortage.admits(index, self.limits.threads),
            _ => index < self.limits.threads,
        };
        if !has_room {
            self.count(Anomaly::ThreadsOverLimit);
            return None;
        }
        self.threads.list.push(Thread {
            id,
            role,
            workers: SmallVec::new(),
            activity: Activity::Initializing,
            ended: false,
            is_driver_asleep: false,
            waiting: false,
            throttled: false,
            callbacks: 0,
        });
        self.threads.indexes.insert(id, index);
        *self.threads.cache.place(id) = (id, index);
        Some(index)
    }

    /// An application thread is introduced by nothing but its first record.
    #[cold]
    pub(super) fn meet_thread(
        &mut self,
        time: u64,
        id: u64,
        role: ThreadRole,
        sink: &mut impl Sink,
    ) -> Option<usize> {
        self.threads.find(id).or_else(|| {
            let thread = self.add_thread(id, role)?;
            sink.apply(self, time, Change::ThreadAdded { thread });
            Some(thread)
        })
    }

    #[inline(always)]
    pub(super) fn on_activity(
        &mut self,
        time: u64,
        id: u64,
        step: Step,
        activity: Activity,
        sink: &mut impl Sink,
    ) {
        let thread = match self.threads.find(id) {
            None if step != Step::Set => self.meet_thread(time, id, ThreadRole::Application, sink),
            found => found,
        };
        let Some(thread) = thread else { return };
        if step == Step::Set {
            if !self.set_activity(thread, activity) {
                return;
            }
        } else if matches!(
            activity,
            Activity::WaitingForTask
                | Activity::WaitingForAll
                | Activity::Throttling
                | Activity::Callback
        ) {
            return self.on_wait_or_callback(time, thread, step, activity, sink);
        }
        sink.apply(self, time, Change::ThreadActivity { thread, step, activity, job: None });
    }

    /// Kept apart, so that the far more frequent activities need no sink's tests for these.
    #[inline(never)]
    fn on_wait_or_callback(
        &mut self,
        time: u64,
        thread: usize,
        step: Step,
        activity: Activity,
        sink: &mut impl Sink,
    ) {
        match activity {
            Activity::Callback => self.note_callback(thread, step == Step::Push),
            _ => self.note_wait(thread, activity, step == Step::Push),
        }
        sink.apply(self, time, Change::ThreadActivity { thread, step, activity, job: None });
    }

    /// Returns whether the thread has workers; the others have only a stack of activities.
    #[inline(always)]
    pub(super) fn set_activity(&mut self, thread: usize, activity: Activity) -> bool {
        let state = &mut self.threads.list[thread];
        let earlier = std::mem::replace(&mut state.activity, activity);
        let ThreadRole::Worker(worker) = state.role else { return self.refresh_workers(thread) };
        if state_in(earlier) != state_in(activity) {
            self.refresh_state(worker);
        }
        true
    }

    #[inline(never)]
    fn refresh_workers(&mut self, thread: usize) -> bool {
        let state = &mut self.threads.list[thread];
        // Up to StarPU 1.3, a task's end wakes the thread with no record, and it then schedules.
        if matches!(state.activity, Activity::Sleeping | Activity::Scheduling) {
            state.is_driver_asleep = state.activity == Activity::Sleeping;
        }
        let count = state.workers.len();
        for nth in 0..count {
            self.refresh_state(self.threads.list[thread].workers[nth]);
        }
        count > 0
    }

    /// A synchronous copy, as from a disk without asynchronous I/O, is made by a worker that is
    /// "progressing". The record names no thread, but any other leaves that activity at once.
    pub(super) fn note_copy(&mut self) {
        for worker in 0..self.workers.list.len() {
            let thread = self.workers.list[worker].thread;
            let Thread { activity, role, .. } = self.threads.list[thread];
            if activity == Activity::Progressing && role != ThreadRole::Driver {
                self.set_activity(thread, Activity::FetchingInput);
            }
        }
    }

    #[cold]
    fn note_wait(&mut self, thread: usize, activity: Activity, begins: bool) {
        self.settle_idle();
        let Threads { list, waiting, throttled, .. } = &mut self.threads;
        let (flag, count) = match activity {
            Activity::Throttling => (&mut list[thread].throttled, throttled),
            _ => (&mut list[thread].waiting, waiting),
        };
        *count = *count + usize::from(begins) - usize::from(std::mem::replace(flag, begins));
    }

    #[inline(never)]
    fn note_callback(&mut self, index: usize, begins: bool) {
        let thread = &mut self.threads.list[index];
        thread.callbacks = thread.callbacks.saturating_add_signed(if begins { 1 } else { -1 });
        let errand = (thread.callbacks > 0).then_some(Errand::Callback);
        for nth in 0..thread.workers.len() {
            self.set_errand(self.threads.list[index].workers[nth], errand);
        }
    }

    /// The end of a wait or of an errand may have been missed.
    pub(super) fn forget_waits(&mut self) {
        for worker in 0..self.workers.list.len() {
            self.set_errand(worker, None);
        }
        self.threads.waiting = 0;
        self.threads.throttled = 0;
        for thread in &mut self.threads.list {
            thread.waiting = false;
            thread.throttled = false;
            thread.callbacks = 0;
        }
    }

    #[inline(never)]
    pub(super) fn on_note(&mut self, time: u64, note: NoteEvent, sink: &mut impl Sink) {
        let thread = match note {
            NoteEvent::Thread { thread, .. } => {
                self.meet_thread(time, thread, ThreadRole::Application, sink)
            }
            NoteEvent::User { thread, .. } => self.threads.find(thread),
            _ => None,
        };
        sink.apply(self, time, Change::Note { note, thread });
    }
}

#[cfg(test)]
impl Model {
    pub fn tasks_ended(&self) -> u64 {
        self.executed.total
    }

    pub fn application_waits(&self) -> bool {
        self.threads.waiting > 0
    }
}

impl Thread {
    pub(super) fn to_base(&self) -> base::Thread {
        let role = match self.role {
            ThreadRole::Worker(_) => "Worker",
            ThreadRole::Driver => "Driver",
            ThreadRole::Application => "Application",
            ThreadRole::Mpi => "Mpi",
        };
        copy_fields!(
            self,
            base::Thread {
                id,
                role: role.into(),
                activity: word(self.activity),
                ended,
                waiting,
                throttled,
                callbacks,
                is_driver_asleep: self.is_driver_asleep && self.activity != Activity::Sleeping
            }
        )
    }
}

impl Threads {
    /// Its workers are added afterwards.
    pub fn add_from_base(&mut self, saved: base::Thread) -> base::Result<()> {
        let role =
            if saved.role == "Worker" { ThreadRole::Worker(0) } else { member(&saved.role)? };
        let activity = member(&saved.activity)?;
        self.waiting += usize::from(saved.waiting);
        self.throttled += usize::from(saved.throttled);
        self.indexes.insert(saved.id, self.list.len());
        self.list.push(copy_fields!(
            saved,
            Thread {
                id,
                role: role,
                workers: SmallVec::new(),
                activity: activity,
                is_driver_asleep: saved.is_driver_asleep
                    || (role == ThreadRole::Driver && activity == Activity::Sleeping),
                ended,
                waiting,
                throttled,
                callbacks
            }
        ));
        Ok(())
    }

    /// Ties each thread's role to its workers, once all are added.
    pub fn check_roles(&mut self) -> base::Result<()> {
        for thread in &mut self.list {
            let drives = matches!(thread.role, ThreadRole::Worker(_) | ThreadRole::Driver);
            ensure(
                drives != thread.workers.is_empty() && (drives || !thread.ended),
                "a thread's role does not match its workers",
            )?;
            if let ThreadRole::Worker(worker) = &mut thread.role {
                *worker = thread.workers[0];
            }
            self.live_worker_threads += usize::from(drives && !thread.ended);
        }
        Ok(())
    }
}

/// A worker's state, if there were nothing to go by but its thread's activity.
#[inline(always)]
pub(super) fn state_in(activity: Activity) -> WorkerState {
    match activity {
        Activity::Initializing | Activity::Deinitializing => WorkerState::Inactive,
        Activity::Sleeping => WorkerState::Sleeping,
        Activity::FetchingInput => WorkerState::Fetching,
        Activity::Scheduling => WorkerState::Scheduling,
        _ => WorkerState::Overhead,
    }
}
