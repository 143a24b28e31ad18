//! The jobs that are pending or lately done, and the dependencies that are still open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::node::Node;
use crate::base::{self, List, ensure};
use crate::model::Validator;

const SMALLEST_RING: usize = 64;
/// The ring grows to this size before it forgets a job that is done.
const REMEMBERED_JOBS: usize = 4096;
/// How many forgotten jobs leave their length behind. A prime spreads any stride of ids.
const OLD_LENGTHS: usize = 8191;
/// The index of no edge. The list's first entry is never used.
const NO_EDGE: u32 = 0;

/// The earlier job, as its distance from the later one, and the later one's next edge.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct Edge(i32, u32);

/// The edges of one job, which `Nodes::next_before` gives out one by one.
pub(super) struct TakenEdges {
    job: u64,
    next: u32,
}

/// StarPU counts jobs up, so a job's low bits are its place in a ring. That costs no hashing, and
/// the jobs that depend on one another lie close together. A job that is done stays until its place
/// is wanted, since later ones may still depend on it.
#[derive(Deserialize, Serialize)]
pub(super) struct Nodes {
    /// Its length is a power of two. An empty place holds an id that does not belong there.
    ring: Vec<Node>,
    /// Jobs that are still needed, and whose place a later one has taken.
    displaced: BTreeMap<u64, Node>,
    /// At this many displaced jobs, it is time to see whether the ring should grow.
    most_displaced: usize,
    edges: Vec<Edge>,
    free_edge: u32,
    /// Ids and lengths of forgotten jobs. The longer of two keeps a place, as it matters more.
    old_lengths: Vec<(u64, u64)>,
    /// An unknown job below this id is taken to be forgotten, and not to be yet to come.
    forgotten_below: u64,
}

impl Default for Nodes {
    fn default() -> Nodes {
        Nodes {
            ring: empty_ring(SMALLEST_RING),
            displaced: BTreeMap::new(),
            most_displaced: SMALLEST_RING,
            edges: vec![Edge::default()],
            free_edge: NO_EDGE,
            old_lengths: Vec::new(),
            forgotten_below: 0,
        }
    }
}

fn empty_ring(length: usize) -> Vec<Node> {
    (0..length).map(|place| Node { job: place as u64 ^ 1, ..Node::default() }).collect()
}

impl Nodes {
    #[inline(always)]
    fn place(&self, job: u64) -> usize {
        job as usize & (self.ring.len() - 1)
    }

    #[inline]
    pub fn get(&self, job: u64) -> Option<&Node> {
        let node = &self.ring[self.place(job)];
        if node.job == job { Some(node) } else { self.displaced.get(&job) }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, job: u64) -> Option<&mut Node> {
        let place = self.place(job);
        let node = &mut self.ring[place];
        if node.job == job { Some(node) } else { find_displaced(&mut self.displaced, job) }
    }

    /// The job's node, which is made if there is none.
    #[inline(always)]
    pub fn entry(&mut self, job: u64) -> &mut Node {
        let place = self.place(job);
        if self.ring[place].job != job {
            return self.insert(job);
        }
        &mut self.ring[place]
    }

    fn insert(&mut self, job: u64) -> &mut Node {
        let displaced = if self.displaced.is_empty() { None } else { self.displaced.remove(&job) };
        if self.displaced.len() >= self.most_displaced {
            self.tidy();
        }
        while self.ring.len() < REMEMBERED_JOBS && self.is_taken(self.place(job)) {
            self.grow();
        }
        let place = self.place(job);
        if self.is_taken(place) {
            self.move_out(self.ring[place]);
        }
        self.ring[place] = displaced.unwrap_or(Node { job, ..Node::default() });
        &mut self.ring[place]
    }

    #[inline(always)]
    fn is_taken(&self, place: usize) -> bool {
        self.place(self.ring[place].job) == place
    }

    #[inline(always)]
    fn move_out(&mut self, node: Node) {
        if node.is_needed() {
            self.displaced.insert(node.job, node);
            return;
        }
        self.forgotten_below = self.forgotten_below.max(node.job.saturating_add(1));
        if self.old_lengths.is_empty() {
            self.old_lengths.resize(OLD_LENGTHS, (0, 0));
        }
        let old = &mut self.old_lengths[node.job as usize % OLD_LENGTHS];
        if node.path.length > old.1 {
            *old = (node.job, node.path.length);
        }
    }

    /// Grows a ring that is well filled. A few jobs that stay for ever must not make it grow, or
    /// memory would follow the length of the run.
    #[cold]
    fn tidy(&mut self) {
        let needed = self.ring.iter().filter(|node| node.is_needed()).count();
        if needed >= self.ring.len() / 2 {
            self.grow();
        }
        for (job, node) in std::mem::take(&mut self.displaced) {
            let place = self.place(job);
            if self.is_taken(place) { self.move_out(node) } else { self.ring[place] = node }
        }
        self.most_displaced = 2 * self.displaced.len() + self.ring.len() / 64;
    }

    /// Doubles the ring where it is, so that the old and the new one need not both fit in memory.
    #[cold]
    fn grow(&mut self) {
        let half = self.ring.len();
        self.ring.reserve_exact(half);
        for place in 0..half {
            let node = self.ring[place];
            let empty = Node { job: place as u64 ^ 1, ..Node::default() };
            if node.job as usize & half == 0 {
                self.ring.push(empty);
            } else {
                self.ring[place] = empty;
                self.ring.push(node);
            }
        }
    }

    /// The length that a forgotten job has left, or 0. `None` if the job is not a forgotten one.
    #[inline]
    pub fn forgotten_length(&self, job: u64) -> Option<u64> {
        let old = self.old_lengths.get(job as usize % OLD_LENGTHS).filter(|old| old.0 == job);
        (job < self.forgotten_below).then(|| old.map_or(0, |old| old.1))
    }

    /// Notes that `after` waits for `before`, and returns the node of `after`.
    #[inline(always)]
    pub fn add_edge(&mut self, before: u64, after: u64) -> &mut Node {
        let distance = i32::try_from(before.wrapping_sub(after) as i64);
        let Ok(distance) = distance else { return self.entry(after) };
        self.entry(before).waiters += 1;
        let mut index = self.free_edge;
        if index == NO_EDGE {
            index = self.edges.len() as u32;
            self.edges.push(Edge::default());
        }
        self.free_edge = self.edges[index as usize].1;
        let next = std::mem::replace(&mut self.entry(after).edges, index);
        self.edges[index as usize] = Edge(distance, next);
        self.entry(after)
    }

    #[inline(always)]
    pub fn take_edges(node: &mut Node) -> TakenEdges {
        TakenEdges { job: node.job, next: std::mem::take(&mut node.edges) }
    }

    /// Removes one more of the taken edges, and gives the job that it came from.
    #[inline(always)]
    pub fn next_before(&mut self, taken: &mut TakenEdges) -> Option<&mut Node> {
        if taken.next == NO_EDGE {
            return None;
        }
        let edge = &mut self.edges[taken.next as usize];
        let Edge(distance, next) = *edge;
        edge.1 = self.free_edge;
        self.free_edge = taken.next;
        taken.next = next;
        let node = self.entry(taken.job.wrapping_add_signed(distance.into()));
        node.waiters = node.waiters.saturating_sub(1);
        Some(node)
    }

    /// The jobs that this one waits for or has waited for, the latest dependency first.
    pub fn before<'a>(&'a self, node: &Node) -> impl Iterator<Item = &'a Node> + use<'a> {
        let job = node.job;
        let edge = |index: u32| (index != NO_EDGE).then(|| self.edges[index as usize]);
        std::iter::successors(edge(node.edges), move |previous| edge(previous.1))
            .filter_map(move |edge| self.get(job.wrapping_add_signed(edge.0.into())))
    }

    /// The jobs that are pending or have an open dependency, in no order.
    pub fn needed(&self) -> impl Iterator<Item = &Node> {
        self.ring.iter().chain(self.displaced.values()).filter(|node| node.is_needed())
    }

    pub fn forget_lengths(&mut self) {
        self.old_lengths.clear();
        for node in self.ring.iter_mut().chain(self.displaced.values_mut()) {
            node.path.length = 0;
        }
    }

    /// An empty table that takes all the jobs of this one to be forgotten.
    pub fn emptied(&self) -> Nodes {
        let jobs = self.needed().map(|node| node.job.saturating_add(1));
        Nodes { forgotten_below: jobs.fold(self.forgotten_below, u64::max), ..Nodes::default() }
    }

    pub fn memory_bytes(&self) -> usize {
        (self.ring.len() + 2 * self.displaced.len()) * size_of::<Node>()
            + size_of_val(self.edges.as_slice())
            + size_of_val(self.old_lengths.as_slice())
    }
}

#[cold]
fn find_displaced(displaced: &mut BTreeMap<u64, Node>, job: u64) -> Option<&mut Node> {
    displaced.get_mut(&job)
}

impl Nodes {
    /// The jobs that are in the ring.
    fn recent(&self) -> impl Iterator<Item = &Node> {
        (0..self.ring.len()).filter(|&place| self.is_taken(place)).map(|place| &self.ring[place])
    }

    pub fn all(&self) -> impl Iterator<Item = &Node> {
        self.recent().chain(self.displaced.values())
    }

    pub fn to_base(&self) -> base::Jobs {
        let mut dependencies = Vec::new();
        for node in self.all() {
            let mut index = node.edges;
            while index != NO_EDGE {
                let Edge(distance, next) = self.edges[index as usize];
                dependencies.push((node.job, distance));
                index = next;
            }
        }
        dependencies.reverse();
        base::Jobs {
            remembered: self.ring.len() as u32,
            recent: self.recent().copied().map(Node::to_base).collect(),
            older: self.displaced.values().copied().map(Node::to_base).collect(),
            most_older: self.most_displaced as u32,
            dependencies: List(dependencies),
            old_lengths: self.old_lengths.iter().copied().filter(|old| old.1 > 0).collect(),
            forgotten_below: self.forgotten_below,
        }
    }

    /// `ended` is the number of the task that ended last.
    pub fn from_base(saved: base::Jobs, ended: u64, valid: &Validator) -> base::Result<Nodes> {
        // A large ring has grown only when it was half full.
        let largest = REMEMBERED_JOBS.max(4 * saved.recent.len());
        let length = saved.remembered as usize;
        ensure(
            length.is_power_of_two() && (SMALLEST_RING..=largest).contains(&length),
            "its table of jobs has an impossible size",
        )?;
        let mut nodes = Nodes {
            ring: empty_ring(length),
            most_displaced: saved.most_older as usize,
            forgotten_below: saved.forgotten_below,
            ..Nodes::default()
        };
        for job in saved.recent.0 {
            let place = nodes.place(job.job);
            ensure(!nodes.is_taken(place), "two of its jobs have one place")?;
            nodes.ring[place] = Node::from_base(job, ended, valid)?;
        }
        for job in saved.older.0 {
            ensure(nodes.get(job.job).is_none(), "it has a job twice")?;
            nodes.displaced.insert(job.job, Node::from_base(job, ended, valid)?);
        }
        for (after, distance) in saved.dependencies.0 {
            let lacking = || base::Invalid("it refers to a job that it lacks".into());
            let index = nodes.edges.len() as u32;
            nodes
                .get_mut(after.wrapping_add_signed(distance.into()))
                .ok_or_else(lacking)?
                .waiters += 1;
            let next =
                std::mem::replace(&mut nodes.get_mut(after).ok_or_else(lacking)?.edges, index);
            nodes.edges.push(Edge(distance, next));
        }
        for &old in saved.old_lengths.iter().filter(|old| old.1 > 0) {
            nodes.old_lengths.resize(OLD_LENGTHS, (0, 0));
            nodes.old_lengths[old.0 as usize % OLD_LENGTHS] = old;
        }
        Ok(nodes)
    }
}
