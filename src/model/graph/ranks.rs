//! One graph for all the ranks of a job: each send is joined with its receive.
//!
//! The ranks' journals are gone through side by side, in the order of their messages. Each job
//! carries the length of its heaviest chain, as in one rank. Each task also carries a *trail*: the
//! sums of the chain that held it up. The last task's trail is the job's chain.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use super::bounds::area_bound;
use super::chain::{Breakdown, ChainLink};
use super::journal::{Entry, JournalReader, MessageEnd, Sent};
use super::late_messages::{Delivery, LateMessages};
use super::node::{Gate, Stage};
use super::nodes::Nodes;
use super::{ChainWait, GraphFigures};
use crate::model::vocabulary::OTHER_NAME;
use crate::model::{NameId, Snapshot, seconds};

/// How many trails of tasks, and of messages, all ranks keep together, and each at most and least.
const KEPT_TRAILS: usize = 1 << 16;
const KEPT_BY_RANK: [usize; 2] = [64, 2048];

/// One rank, as `join` needs it.
pub struct RankGraph<'a> {
    pub snapshot: &'a Snapshot,
    /// By `NameId`. Any further name is taken for `OTHER_NAME`.
    pub names: &'a [Arc<str>],
    /// When its first task was submitted.
    pub began: Option<u64>,
    /// Gives the shared time for one of the rank's.
    pub clock: Box<dyn Fn(u64) -> u64 + 'a>,
    pub journal: JournalReader<'a>,
}

#[derive(Clone, Default)]
struct Trail {
    until: u64,
    parts: Breakdown,
    /// Ready to be sent, and not sent yet.
    sending: u64,
    /// When it last came from another rank.
    arrived_at: u64,
    /// The name of the task that it ends with.
    task: Option<NameId>,
}

impl Trail {
    /// Lengthens it to this time, and returns by how much.
    fn reach(&mut self, time: u64) -> u64 {
        let earlier = self.until;
        self.until = earlier.max(time);
        self.until - earlier
    }
}

/// The latest items of a list that is numbered from 1.
struct Recent<T> {
    items: VecDeque<T>,
    count: u64,
    room: usize,
}

impl<T> Recent<T> {
    fn new(room: usize) -> Recent<T> {
        Recent { items: VecDeque::new(), count: 0, room }
    }

    fn push(&mut self, item: T) {
        if self.items.len() >= self.room {
            self.items.pop_front();
        }
        self.items.push_back(item);
        self.count += 1;
    }

    /// The oldest stands in for those that have gone.
    fn get_or_oldest(&self, number: u64) -> Option<&T> {
        self.get(number).or(self.items.front().filter(|_| number > 0))
    }

    fn get(&self, number: u64) -> Option<&T> {
        let age = usize::try_from(self.count.checked_sub(number)?).ok()?;
        self.items.get(self.items.len().checked_sub(age + 1)?)
    }
}

struct Message {
    length: u64,
    trail: Trail,
    delivery: Delivery,
}

struct Rank<'a> {
    input: RankGraph<'a>,
    /// For each of its names, the one that all ranks share.
    names: Vec<NameId>,
    /// A node's link is the number of the latest message that has reached it.
    nodes: Nodes,
    tasks: Recent<Trail>,
    messages: Recent<Message>,
    /// Where a chain begins that has waited for no task.
    start: Trail,
    /// When each worker's latest task ended.
    worker_ends: HashMap<u32, u64>,
    /// The receive whose send has yet to come. Its time is on the shared clock.
    awaited: Option<MessageEnd>,
}

impl Rank<'_> {
    /// The latest of what a job has waited for within its rank.
    fn local_trail(&self, previous: u64) -> &Trail {
        let task = self.tasks.get_or_oldest(previous);
        task.filter(|task| task.until >= self.start.until).unwrap_or(&self.start)
    }

    /// The latest of all that it has waited for, and the message if that is one.
    fn trail_before(&self, previous: u64, message: u64) -> (Trail, Option<&Delivery>) {
        let local = self.local_trail(previous);
        match self.messages.get(message).filter(|message| message.trail.until > local.until) {
            Some(message) => (message.trail.clone(), Some(&message.delivery)),
            None => (local.clone(), None),
        }
    }

    fn shared(&self, gate: Gate) -> Gate {
        Gate::new((self.input.clock)(gate.time()), gate.by_message())
    }

    /// The length and the message that a job which has ended hands on.
    #[inline]
    fn handed_on(&self, job: u64) -> (u64, u64) {
        match self.nodes.get(job) {
            Some(node) => (node.path.length, node.path.link),
            None => (self.nodes.forgotten_length(job).unwrap_or(0), 0),
        }
    }

    #[inline]
    fn hand_to(&mut self, job: u64, (length, message): (u64, u64)) {
        let node = self.nodes.entry(job);
        node.path.length = node.path.length.max(length);
        node.path.link = node.path.link.max(message);
        if node.stage == Stage::Mentioned {
            node.stage = Stage::Pending;
        }
    }
}

#[derive(Default)]
struct Join<'a> {
    ranks: Vec<Rank<'a>>,
    names: Vec<Arc<str>>,
    /// By sender, receiver and tag, within which MPI keeps the order.
    under_way: HashMap<(usize, usize, i64), VecDeque<Message>>,
    /// The ranks that can go on, by the time that each has reached.
    turns: BinaryHeap<Reverse<(u64, usize)>>,
    critical_path: u64,
    late: LateMessages,
    /// A receive has no send, or names no job.
    has_gaps: bool,
}

/// `ranks` are all of the job's, in their order. `None` if none has run a task.
pub fn join(ranks: Vec<RankGraph>) -> Option<GraphFigures> {
    let began = ranks.iter().filter_map(|rank| Some((rank.clock)(rank.began?))).min()?;
    let room = (KEPT_TRAILS / ranks.len()).clamp(KEPT_BY_RANK[0], KEPT_BY_RANK[1]);
    let mut join = Join::default();
    let mut shared_names = HashMap::default();
    for (index, input) in ranks.into_iter().enumerate() {
        let mut share = |name: &Arc<str>| {
            *shared_names.entry(name.clone()).or_insert_with(|| {
                join.names.push(name.clone());
                NameId(join.names.len() as u32 - 1)
            })
        };
        join.ranks.push(Rank {
            names: input.names.iter().map(&mut share).collect(),
            input,
            nodes: Nodes::default(),
            tasks: Recent::new(room),
            messages: Recent::new(room),
            start: Trail { until: began, ..Trail::default() },
            worker_ends: HashMap::default(),
            awaited: None,
        });
        join.turns.push(Reverse((0, index)));
    }
    while let Some(index) = join.next_turn() {
        join.take_turn(index);
    }
    join.figures()
}

impl Join<'_> {
    /// When all that are left wait for sends that never come, the earliest goes on without.
    fn next_turn(&mut self) -> Option<usize> {
        if let Some(Reverse((_, index))) = self.turns.pop() {
            return Some(index);
        }
        let waiting = self.ranks.iter().enumerate();
        let (_, index) = waiting.filter_map(|(index, it)| Some((it.awaited?.time, index))).min()?;
        self.ranks[index].awaited = None;
        self.has_gaps = true;
        Some(index)
    }

    /// Goes through a rank's journal up to its next send, or to a receive that has to wait.
    fn take_turn(&mut self, index: usize) {
        while self.ranks[index].awaited.is_none() || self.receive(index) {
            let rank = &mut self.ranks[index];
            match rank.input.journal.next() {
                None => return,
                Some(Entry::Edge { before, after }) => rank.hand_to(after, rank.handed_on(before)),
                Some(Entry::Passed { job }) => rank.nodes.entry(job).stage = Stage::Done,
                Some(Entry::Task { job, length, link }) => self.end_task(index, job, length, link),
                Some(Entry::Received(received)) => {
                    let time = (rank.input.clock)(received.time);
                    rank.awaited = Some(MessageEnd { time, ..received });
                }
                Some(Entry::Resumed { time }) => {
                    rank.start = rank.local_trail(rank.tasks.count).clone();
                    rank.start.until = rank.start.until.max((rank.input.clock)(time));
                    rank.start.task = None;
                }
                Some(Entry::Sent(sent)) => return self.send(index, sent.into()),
            }
        }
    }

    fn end_task(&mut self, index: usize, job: u64, length: u64, link: ChainLink) {
        let rank = &mut self.ranks[index];
        let node = rank.nodes.entry(job);
        node.stage = Stage::Done;
        node.path.length = node.path.length.saturating_add(length);
        self.critical_path = self.critical_path.max(node.path.length);
        let message = std::mem::take(&mut node.path.link);

        let clock = &rank.input.clock;
        let link = ChainLink {
            gate: rank.shared(link.gate),
            start: clock(link.start),
            end: clock(link.end),
            name: rank.names.get(link.name.index()).copied().unwrap_or(NameId::OTHER),
            ..link
        };
        let worker_free = rank.worker_ends.insert(link.worker, link.end).unwrap_or(0);
        let (mut trail, delivery) = rank.trail_before(link.previous, message);
        if let Some(delivery) = delivery.filter(|_| link.gate.by_message()) {
            let idle_since = worker_free.max(rank.local_trail(link.previous).until);
            self.late.add(index as u32, idle_since, delivery);
        }
        let free = trail.until;
        trail.reach(link.end);
        trail.parts.add_step(&link, free, trail.until);
        trail.task = Some(link.name);
        rank.tasks.push(trail);
    }

    fn send(&mut self, index: usize, sent: Arc<Sent>) {
        let (rank, end) = (&self.ranks[index], sent.end);
        let sent_at = (rank.input.clock)(end.time);
        self.turns.push(Reverse((sent_at, index)));
        let Some(peer) = usize::try_from(end.peer).ok().filter(|&it| it < self.ranks.len()) else {
            return;
        };

        let (length, message) = end.job.map(|job| rank.handed_on(job)).unwrap_or_default();
        let (mut trail, _) = rank.trail_before(end.previous, message);
        let gate = rank.shared(end.gate);
        let held = trail.reach(gate.time().min(sent_at));
        trail.parts.waits[gate.cause() as usize] += held;
        trail.sending += trail.reach(sent_at);
        // Data that wait for the application to send them are not late because of a task.
        let task = trail.task.filter(|_| held == 0).map(|name| self.name(name));
        let key = (index, peer, end.tag);
        let delivery = Delivery {
            sender: index as u32,
            task,
            sent,
            sent_at,
            sender_free_at: trail.arrived_at,
            late_receive_at: 0,
            received_at: 0,
        };
        let queue = self.under_way.entry(key).or_default();
        queue.push_back(Message { length, trail, delivery });

        if let Some(MessageEnd { time, peer: sender, tag, .. }) = self.ranks[peer].awaited
            && (sender as usize, peer, tag) == key
            && queue.len() == 1
        {
            self.turns.push(Reverse((time, peer)));
        }
    }

    /// Completes the receive that the rank has come to, if any. False if its send has yet to come.
    fn receive(&mut self, index: usize) -> bool {
        let rank = &mut self.ranks[index];
        let Some(MessageEnd { job, previous, gate, time, peer, tag }) = rank.awaited else {
            return true;
        };
        let key = (peer as usize, index, tag);
        let Some(queue) = self.under_way.get_mut(&key) else { return false };
        let Some(mut message) = queue.pop_front() else { return false };
        if queue.is_empty() {
            self.under_way.remove(&key);
        }
        rank.awaited = None;
        self.has_gaps |= job.is_none();

        // A message cannot arrive before its receive has begun.
        let (mut posted, gate) = (rank.local_trail(previous).clone(), rank.shared(gate));
        posted.parts.waits[gate.cause() as usize] += posted.reach(gate.time().min(time));
        if posted.until > message.trail.until {
            message.delivery.late_receive_at = posted.until;
            message.trail = posted;
        }
        message.trail.arrived_at = time;
        message.delivery.received_at = time;
        message.trail.task = None;
        message.trail.parts.waits[ChainWait::Message as usize] += message.trail.reach(time);
        if let Some(job) = job {
            rank.hand_to(job, (message.length, rank.messages.count + 1));
            rank.messages.push(message);
        }
        true
    }

    fn name(&self, name: NameId) -> Arc<str> {
        self.names.get(name.index()).cloned().unwrap_or_else(|| OTHER_NAME.into())
    }

    fn figures(&self) -> Option<GraphFigures> {
        let ends = self.ranks.iter().filter_map(|rank| rank.tasks.items.back());
        let last = ends.max_by_key(|trail| trail.until)?;
        let mut chain = last.parts.clone().figures(|name| self.name(name));
        chain.sending_seconds = seconds(last.sending);

        let snapshots = || self.ranks.iter().map(|rank| rank.input.snapshot);
        let graphs = || snapshots().filter_map(|snapshot| snapshot.graph.as_ref());
        let work_seconds = graphs().map(|graph| graph.work_seconds).sum();
        let tasks = snapshots().flat_map(|snapshot| &snapshot.task_details);
        let groups = tasks.map(|tasks| (&tasks.name, tasks.kind, tasks.timed, tasks.seconds));
        let workers = |kind| {
            snapshots().filter_map(|it| it.workers.get(&kind).copied()).fold(0, u32::saturating_add)
        };
        // With one kind of worker, a rank's area bound is its workers' time divided among them.
        let worker_seconds = snapshots().filter_map(|rank| {
            let kind = rank.task_details.iter().find(|tasks| tasks.timed > 0)?.kind;
            Some(rank.graph.as_ref()?.area_bound_seconds * f64::from(*rank.workers.get(&kind)?))
        });
        let mut graph = GraphFigures {
            work_seconds,
            critical_path_seconds: seconds(self.critical_path),
            area_bound_seconds: area_bound(groups, workers, worker_seconds.sum()),
            span_seconds: chain.total_seconds(),
            partial: self.has_gaps || graphs().any(|graph| graph.partial),
            chain,
            outlier_tasks: graphs().map(|graph| graph.outlier_tasks).sum(),
            messages: self.late.figures(),
            ..GraphFigures::default()
        };
        graph.describe();
        Some(graph)
    }
}
