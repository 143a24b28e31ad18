//! The whole graph of a job, across its ranks, with what its application did.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use foldhash::HashMap;

use super::hidden_waits::BusySpans;
use super::recorder::{Program, Recorder};
use super::steps::{Action, Node, Step};
use crate::input::recording::{Recording, plan_merge};
use crate::model::Model;
use crate::os::threads::side_by_side;
use crate::pipeline::Options;
use crate::pipeline::merge::{self, Alignment, Mailbox, MergedRank};
use crate::starpu::WorkerKind;

const MOST_READERS: usize = 4;
/// Under MPI, there is no prediction if over a tenth of the run is in silences that may be work or waits.
const UNCLEAR_PART: u64 = 10;

/// The workers of one kind on one rank.
pub(super) struct Pool {
    pub rank: usize,
    pub kind: WorkerKind,
    pub workers: u32,
}

/// For each node a list of numbers, all in one vector.
#[derive(Default)]
pub(super) struct Lists {
    ends: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    fn of(nodes: usize, pairs: &[(u32, u32)]) -> Lists {
        if pairs.is_empty() {
            return Lists::default();
        }
        let mut ends = vec![0; nodes];
        pairs.iter().for_each(|&(node, _)| ends[node as usize] += 1);
        let mut start = 0;
        for end in &mut ends {
            start += std::mem::replace(end, start);
        }
        let mut items = vec![0; pairs.len()];
        for &(node, item) in pairs {
            items[ends[node as usize] as usize] = item;
            ends[node as usize] += 1;
        }
        Lists { ends, items }
    }

    #[inline]
    pub fn get(&self, node: u32) -> &[u32] {
        let Some(&end) = self.ends.get(node as usize) else { return &[] };
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.items[start as usize..end as usize]
    }
}

#[derive(Default)]
pub(super) struct JobGraph {
    pub nodes: Vec<Node>,
    pub followers: Lists,
    /// For each node, how many others it depends on.
    pub dependencies: Vec<u32>,
    pub locks: Lists,
    pub lock_count: usize,
    pub pools: Vec<Pool>,
    /// The steps of each of the application's threads, with its rank.
    pub programs: Vec<(usize, Vec<Step>)>,
    pub names: Vec<Arc<str>>,
    pub ranks: usize,
    /// Where each rank's nodes end. The messages follow them, and then the meetings: nodes that follow
    /// all the tasks for which a thread has waited without a record.
    rank_ends: Vec<u32>,
    first_meeting: u32,
    pub has_messages: bool,
    /// The first task's submission, and the last one's end.
    pub began: u64,
    pub ended: u64,
    pub doubt: Option<&'static str>,
}

/// One rank's records, and what its model has told.
struct RecordedRank {
    recorder: Recorder,
    names: Vec<Arc<str>>,
    workers: BTreeMap<WorkerKind, u32>,
    ranks: u32,
}

impl RecordedRank {
    fn read(trace: &std::path::Path, place: &MergedRank) -> anyhow::Result<RecordedRank> {
        let mut recording = Recording::open(trace)?;
        let options = Options { exports_only: true, ..Options::default() };
        let mut pipeline = recording.begin(options, Recorder::new(place))?;
        recording.feed_all(&mut [&mut pipeline], |_, _| Ok(()))?;
        recording.warn(&mut pipeline);
        let model: &Model = pipeline.model();
        let mut workers = BTreeMap::new();
        model.workers().iter().for_each(|worker| *workers.entry(worker.kind).or_default() += 1);
        let (names, ranks) = (model.names().to_vec(), model.ranks().unwrap_or(1));
        Ok(RecordedRank { recorder: pipeline.into_sink(), names, workers, ranks })
    }
}

/// A graph whose lists are still pairs.
#[derive(Default)]
struct Builder {
    graph: JobGraph,
    edges: Vec<(u32, u32)>,
    locks: Vec<(u32, u32)>,
    /// For a task, when it ended. For any other node, when it was submitted.
    times: Vec<u64>,
    submissions: Vec<u64>,
    programs: Vec<(usize, Program)>,
    name_numbers: HashMap<Arc<str>, u32>,
}

impl JobGraph {
    /// The ranks whose threads may wait for this node.
    pub fn ranks_awaiting(&self, node: u32) -> std::ops::Range<usize> {
        if node >= self.first_meeting {
            return 0..self.ranks;
        }
        let rank = self.rank_ends.partition_point(|&end| end <= node);
        rank..self.ranks.min(rank + 1)
    }

    /// `traces` are those of one job's ranks.
    pub fn read(traces: &[PathBuf]) -> anyhow::Result<JobGraph> {
        let plan = plan_merge(traces, Alignment::Host)?;
        let other = plan.stranger.or(plan.renumbered.first().map(|&(input, _)| input));
        if let Some(other) = other {
            anyhow::bail!(
                "{}: it is another run than the traces beside it; name one job's job-ID.json, run folder or traces",
                traces[other].display()
            );
        }
        let ranks = side_by_side(plan.order.len(), MOST_READERS, |position| {
            let (input, place) = &plan.order[position];
            RecordedRank::read(&traces[*input], place)
        });
        let mut ranks = ranks.into_iter().collect::<anyhow::Result<Vec<_>>>()?;
        let count: usize = ranks.iter().map(|rank| rank.recorder.nodes.len()).sum();
        let edges: usize = ranks.iter().map(|rank| rank.recorder.edges.len()).sum();
        ensure!(count.max(edges) < 1 << 30, "{}: the graph is too large", traces[0].display());

        let mut builder = Builder::default();
        let first = ranks.iter().filter_map(|rank| rank.recorder.first_submission).min();
        builder.graph.ended = ranks.iter().map(|it| it.recorder.last_task_end).max().unwrap_or(0);
        builder.graph.began = first
            .filter(|&first| first < builder.graph.ended)
            .with_context(|| format!("{}: no task of it was recorded", traces[0].display()))?;
        if ranks.iter().any(|rank| rank.ranks as usize > ranks.len()) {
            builder.graph.doubt = Some("the traces of some of its ranks are missing");
        }
        let messages = messages_of(&mut ranks, &mut builder.graph.doubt);
        let offsets: Vec<u32> = ranks.into_iter().map(|rank| builder.add_rank(rank)).collect();
        builder.add_messages(&messages, &offsets);
        builder.add_programs();
        Ok(builder.finish())
    }
}

/// A message's rank and node on either side, and the times of its send and its receive.
struct Crossing {
    from: Option<(usize, u32)>,
    to: (usize, u32),
    sent_at: u64,
    received_at: u64,
}

fn messages_of(ranks: &mut [RecordedRank], doubt: &mut Option<&'static str>) -> Vec<Crossing> {
    let mailboxes: Vec<Mailbox> =
        ranks.iter_mut().map(|rank| std::mem::take(&mut rank.recorder.mailbox)).collect();
    let matched = merge::match_messages(&mailboxes);
    let end = |rank: usize, job: Option<u64>| Some((rank, ranks[rank].recorder.known_node(job?)?));
    let crossing = |message: &merge::Message| {
        Some(Crossing {
            from: end(message.sender, message.send.job),
            to: end(message.receiver, message.receive.job)?,
            sent_at: message.send.time,
            received_at: message.receive.time,
        })
    };
    let crossings: Vec<_> = matched.messages.iter().filter_map(crossing).collect();
    if crossings.len() < matched.messages.len() + matched.unmatched + matched.of_other_communicators
    {
        doubt.get_or_insert("some of its messages cannot be tied to a send and a task");
    }
    crossings
}

impl Builder {
    /// Returns the number of the rank's first node.
    fn add_rank(&mut self, rank: RecordedRank) -> u32 {
        let RecordedRank { recorder: mut part, names, workers, .. } = rank;
        let graph = &mut self.graph;
        let (offset, rank) = (graph.nodes.len() as u32, graph.ranks);
        graph.ranks += 1;
        graph.doubt = graph.doubt.or(part.doubt);
        let mut pools = [0; WorkerKind::ALL.len()];
        for (kind, workers) in workers {
            pools[kind as usize] = graph.pools.len() as u32;
            graph.pools.push(Pool { rank, kind, workers });
        }
        let number_of = |name: Arc<str>| {
            *self.name_numbers.entry(name.clone()).or_insert_with(|| {
                graph.names.push(name);
                graph.names.len() as u32 - 1
            })
        };
        let names: Vec<u32> = names.into_iter().map(number_of).collect();
        for node in &mut part.nodes {
            node.pool = node.pool.map(|kind| pools[kind as usize]);
            node.name = names.get(node.name as usize).copied().unwrap_or(0);
        }
        for edge in &mut part.edges {
            *edge = (edge.0 + offset, edge.1 + offset);
        }
        let mut lock_numbers = HashMap::default();
        for (node, data) in part.locks {
            let next = (graph.lock_count + lock_numbers.len()) as u32;
            self.locks.push((node + offset, *lock_numbers.entry(data).or_insert(next)));
        }
        graph.lock_count += lock_numbers.len();
        for mut program in part.programs.into_iter().filter(|it| !it.steps.is_empty()) {
            for step in &mut program.steps {
                if let Action::Submit(node) | Action::Await(node) = &mut step.action {
                    *node += offset;
                }
            }
            self.programs.push((rank, program));
        }
        append(&mut graph.nodes, part.nodes);
        graph.rank_ends.push(graph.nodes.len() as u32);
        append(&mut self.times, part.times);
        append(&mut self.submissions, part.submissions);
        append(&mut self.edges, part.edges);
        offset
    }

    /// A message takes the time from when both its ends could have begun until it was received.
    fn add_messages(&mut self, messages: &[Crossing], offsets: &[u32]) {
        if messages.is_empty() {
            return;
        }
        let mut ready = self.times.clone();
        let mut posted = vec![0; ready.len()];
        // Either end is a job that follows the tasks which used its data before. A receive has one
        // more job after that, which the message releases.
        for &(before, after) in &self.edges {
            if self.graph.nodes[after as usize].pool.is_none() {
                ready[after as usize] = ready[after as usize].max(self.times[before as usize]);
            }
        }
        let mut posts = HashMap::default();
        for &(before, after) in &self.edges {
            if self.graph.nodes[after as usize].pool.is_none()
                && ready[before as usize] >= posted[after as usize]
            {
                posted[after as usize] = ready[before as usize];
                posts.insert(after, before);
            }
        }
        for message in messages {
            let node = self.graph.nodes.len() as u32;
            let to = offsets[message.to.0] + message.to.1;
            let from = message.from.map(|(rank, from)| offsets[rank] + from);
            let sendable =
                from.map_or(message.sent_at, |from| ready[from as usize].min(message.sent_at));
            let length = message.received_at.saturating_sub(sendable.max(posted[to as usize]));
            self.graph.nodes.push(Node { length, ..Node::default() });
            self.edges.extend(from.into_iter().chain(posts.get(&to).copied()).map(|it| (it, node)));
            self.edges.push((node, to));
        }
        self.graph.has_messages = true;
    }

    fn add_programs(&mut self) {
        let graph = &mut self.graph;
        let tasks = (0..).zip(&graph.nodes).filter(|(_, node)| node.pool.is_some());
        let tasks = tasks.map(|(index, _)| index).collect();
        graph.first_meeting = graph.nodes.len() as u32;
        let submissions = std::mem::take(&mut self.submissions);
        let mut spans =
            BusySpans::of(tasks, &submissions, &self.times, graph.ranks, graph.first_meeting);
        for (rank, program) in self.programs.drain(..) {
            let (steps, unclear) = spans.add_waits(program);
            if graph.ranks > 1 && unclear > (graph.ended - graph.began) / UNCLEAR_PART {
                graph.doubt.get_or_insert(
                    "its application may have waited in MPI calls, which leave no record",
                );
            }
            graph.programs.push((rank, steps));
        }
        graph.nodes.resize(spans.add_edges(&mut self.edges), Node::default());
    }

    fn finish(self) -> JobGraph {
        let Builder { mut graph, edges, locks, times, .. } = self;
        drop(times);
        graph.dependencies = vec![0; graph.nodes.len()];
        edges.iter().for_each(|&(_, after)| graph.dependencies[after as usize] += 1);
        graph.followers = Lists::of(graph.nodes.len(), &edges);
        graph.locks = Lists::of(graph.nodes.len(), &locks);
        graph
    }
}

/// A job of one rank is not copied.
fn append<T>(all: &mut Vec<T>, mut part: Vec<T>) {
    if all.is_empty() { *all = part } else { all.append(&mut part) }
}
