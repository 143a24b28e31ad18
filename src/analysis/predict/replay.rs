//! A list scheduler: a free worker takes the ready task with the highest priority, the oldest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use super::graph::JobGraph;
use super::steps::{Action, Node};

/// What may differ from the recorded run.
#[derive(Clone)]
pub(super) struct Machine {
    /// By pool.
    pub workers: Vec<u32>,
    /// By name: how many times as fast its tasks are.
    pub speeds: Vec<f64>,
    pub has_free_network: bool,
}

impl Machine {
    pub fn as_recorded(graph: &JobGraph) -> Machine {
        Machine {
            workers: graph.pools.iter().map(|pool| pool.workers).collect(),
            speeds: vec![1.0; graph.names.len()],
            has_free_network: false,
        }
    }

    #[inline]
    pub fn task_time(&self, task: &Node) -> u64 {
        match self.speeds[task.name as usize] {
            1.0 => task.length,
            speed => (task.length as f64 / speed) as u64,
        }
    }
}

#[derive(Clone, Copy)]
enum Event {
    /// Of a task or a message.
    End(u32),
    /// A thread of the application comes to its next action.
    Act(u32),
}

/// Events by time. Each is one number with its time, which compares without a branch.
#[derive(Default)]
struct Events(BinaryHeap<Reverse<u128>>);

impl Events {
    const ACT: u128 = 1 << 32;

    #[inline]
    fn push(&mut self, time: u64, event: Event) {
        let code = match event {
            Event::End(node) => u128::from(node),
            Event::Act(thread) => u128::from(thread) | Events::ACT,
        };
        self.0.push(Reverse(u128::from(time) << 64 | code));
    }

    #[inline]
    fn pop(&mut self) -> Option<(u64, Event)> {
        let Reverse(key) = self.0.pop()?;
        let number = key as u32;
        let event = if key & Events::ACT == 0 { Event::End(number) } else { Event::Act(number) };
        Some(((key >> 64) as u64, event))
    }
}

#[derive(Default)]
struct PoolState {
    free_workers: u32,
    /// By priority.
    ready: BTreeMap<i32, VecDeque<u32>>,
}

#[derive(Clone, Default)]
struct Lock {
    is_held: bool,
    waiters: VecDeque<u32>,
}

/// Marks, in `awaited`, a node that has ended.
const ENDED: u32 = u32::MAX;

struct Replay<'a> {
    graph: &'a JobGraph,
    machine: &'a Machine,
    now: u64,
    events: Events,
    /// For each node, the dependencies and submissions that it still waits for.
    awaited: Vec<u32>,
    /// Nodes that have just ended, and pools that may have a task to start.
    ended: Vec<u32>,
    changed_pools: Vec<u32>,
    pools: Vec<PoolState>,
    locks: Vec<Lock>,
    /// By rank: how many tasks are submitted or ready and have not ended, and which threads wait.
    pending: Vec<u32>,
    blocked: Vec<Vec<u32>>,
    is_pending: Vec<bool>,
    /// By thread.
    next_steps: Vec<usize>,
    tasks_left: usize,
    last_task_end: u64,
}

/// The time from the first task's submission to the last one's end, in nanoseconds. `None` if some
/// tasks never get to run.
pub(super) fn replay(graph: &JobGraph, machine: &Machine) -> Option<u64> {
    let pool = |&free_workers| PoolState { free_workers, ..PoolState::default() };
    let mut replay = Replay {
        graph,
        machine,
        now: 0,
        events: Events::default(),
        awaited: graph.dependencies.clone(),
        ended: Vec::new(),
        changed_pools: Vec::new(),
        pools: machine.workers.iter().map(pool).collect(),
        locks: vec![Lock::default(); graph.lock_count],
        pending: vec![0; graph.ranks],
        blocked: vec![Vec::new(); graph.ranks],
        is_pending: vec![false; graph.nodes.len()],
        next_steps: vec![0; graph.programs.len()],
        tasks_left: graph.nodes.iter().filter(|node| node.pool.is_some()).count(),
        last_task_end: 0,
    };
    replay.begin();
    while let Some((time, event)) = replay.events.pop() {
        replay.now = time;
        match event {
            Event::End(node) => replay.end(node),
            Event::Act(thread) => replay.act(thread),
        }
        replay.settle();
    }
    (replay.tasks_left == 0).then(|| replay.last_task_end.saturating_sub(graph.began))
}

/// The time of the heaviest chain of tasks, in nanoseconds.
pub(super) fn critical_path(graph: &JobGraph, machine: &Machine) -> u64 {
    let mut awaited = graph.dependencies.clone();
    let mut lengths = vec![0u64; graph.nodes.len()];
    let mut ready: Vec<u32> = (0..).zip(&awaited).filter(|it| *it.1 == 0).map(|it| it.0).collect();
    let mut longest = 0;
    while let Some(node) = ready.pop() {
        let task = &graph.nodes[node as usize];
        let own = if task.pool.is_some() { machine.task_time(task) } else { 0 };
        let length = lengths[node as usize].saturating_add(own);
        longest = longest.max(length);
        for &follower in graph.followers.get(node) {
            lengths[follower as usize] = lengths[follower as usize].max(length);
            awaited[follower as usize] -= 1;
            if awaited[follower as usize] == 0 {
                ready.push(follower);
            }
        }
    }
    longest
}

impl Replay<'_> {
    fn begin(&mut self) {
        let graph = self.graph;
        for (thread, (_, steps)) in (0..).zip(&graph.programs) {
            for step in steps {
                if let Action::Submit(node) = step.action {
                    self.awaited[node as usize] += 1;
                }
            }
            self.schedule(steps[0].delay, Event::Act(thread));
        }
        for node in 0..graph.nodes.len() as u32 {
            if self.awaited[node as usize] == 0 {
                self.release(node);
            }
        }
        self.settle();
    }

    #[inline]
    fn schedule(&mut self, delay: u64, event: Event) {
        self.events.push(self.now.saturating_add(delay), event);
    }

    /// Does all that follows at this moment.
    #[inline]
    fn settle(&mut self) {
        let graph = self.graph;
        while let Some(node) = self.ended.pop() {
            for &follower in graph.followers.get(node) {
                self.count_down(follower);
            }
        }
        while let Some(pool) = self.changed_pools.pop() {
            self.start_tasks(pool as usize);
        }
    }

    #[inline]
    fn count_down(&mut self, node: u32) {
        self.awaited[node as usize] -= 1;
        if self.awaited[node as usize] == 0 {
            self.release(node);
        }
    }

    /// The node waits for nothing more, except for a worker and its locks.
    #[inline]
    fn release(&mut self, index: u32) {
        let node = &self.graph.nodes[index as usize];
        if let Some(pool) = node.pool {
            self.count_as_pending(index);
            self.pools[pool as usize].ready.entry(node.priority).or_default().push_back(index);
            self.changed_pools.push(pool);
        } else {
            let length = if self.machine.has_free_network { 0 } else { node.length };
            // A thread may wait for this node, and is woken by its event.
            self.schedule(length, Event::End(index));
        }
    }

    #[inline]
    fn count_as_pending(&mut self, node: u32) {
        if let Some(pool) = self.graph.nodes[node as usize].pool
            && !std::mem::replace(&mut self.is_pending[node as usize], true)
        {
            self.pending[self.graph.pools[pool as usize].rank] += 1;
        }
    }

    fn start_tasks(&mut self, pool: usize) {
        while self.pools[pool].free_workers > 0 {
            let ready = &mut self.pools[pool].ready;
            let has_others = ready.len() > 1;
            let Some(mut highest) = ready.last_entry() else { return };
            match highest.get_mut().pop_front() {
                None if has_others => _ = highest.remove(),
                None => return,
                Some(index) if self.take_locks(index) => {
                    let task = &self.graph.nodes[index as usize];
                    self.pools[pool].free_workers -= 1;
                    let time = task.lead.saturating_add(self.machine.task_time(task));
                    self.schedule(time, Event::End(index));
                }
                Some(_) => {}
            }
        }
    }

    /// A task takes all its locks at once, or else waits at one that is held.
    #[inline]
    fn take_locks(&mut self, task: u32) -> bool {
        let locks = self.graph.locks.get(task);
        let Some(&held) = locks.iter().find(|&&lock| self.locks[lock as usize].is_held) else {
            locks.iter().for_each(|&lock| self.locks[lock as usize].is_held = true);
            return true;
        };
        self.locks[held as usize].waiters.push_back(task);
        // It may have been woken for a lock that it now leaves to the next.
        locks.iter().for_each(|&lock| self.wake_at(lock));
        false
    }

    fn wake_at(&mut self, lock: u32) {
        let lock = &mut self.locks[lock as usize];
        if !lock.is_held
            && let Some(task) = lock.waiters.pop_front()
        {
            self.release(task);
        }
    }

    fn end(&mut self, node: u32) {
        let graph = self.graph;
        self.ended.push(node);
        self.awaited[node as usize] = ENDED;
        let Some(pool) = graph.nodes[node as usize].pool else {
            return graph.ranks_awaiting(node).for_each(|rank| self.wake_threads(rank));
        };
        for &lock in graph.locks.get(node) {
            self.locks[lock as usize].is_held = false;
            self.wake_at(lock);
        }
        self.pools[pool as usize].free_workers += 1;
        self.changed_pools.push(pool);
        self.tasks_left -= 1;
        self.last_task_end = self.now;
        let rank = graph.pools[pool as usize].rank;
        self.pending[rank] -= 1;
        self.wake_threads(rank);
    }

    #[inline]
    fn wake_threads(&mut self, rank: usize) {
        while let Some(place) = self.blocked[rank].iter().position(|&it| self.can_act(it)) {
            let thread = self.blocked[rank].swap_remove(place);
            self.schedule(0, Event::Act(thread));
        }
    }

    #[inline]
    fn can_act(&self, thread: u32) -> bool {
        let (rank, steps) = &self.graph.programs[thread as usize];
        match steps[self.next_steps[thread as usize]].action {
            Action::Submit(_) => true,
            Action::Await(node) => self.awaited[node as usize] == ENDED,
            Action::AwaitPending(most) => self.pending[*rank] <= most,
        }
    }

    fn act(&mut self, thread: u32) {
        let (rank, steps) = &self.graph.programs[thread as usize];
        if !self.can_act(thread) {
            return self.blocked[*rank].push(thread);
        }
        let next = &mut self.next_steps[thread as usize];
        let step = steps[*next];
        *next += 1;
        if let Some(following) = steps.get(*next) {
            self.schedule(following.delay, Event::Act(thread));
        }
        if let Action::Submit(node) = step.action {
            self.count_as_pending(node);
            self.count_down(node);
        }
    }
}
