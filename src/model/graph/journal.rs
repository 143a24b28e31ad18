//! What one rank's graph must hand over so that it can be joined with those of the others.
//!
//! The journal is kept only on request. Its reader takes the batches away as they come, and
//! `ranks::join` goes through them once all ranks are read.

use serde::{Deserialize, Serialize};

use super::Graph;
use super::chain::ChainLink;
use super::node::{Gate, Path};
use crate::model::Model;
use crate::starpu::Send;

/// A part of the journal. Dependencies are most of it, and have a list of their own.
#[derive(Default, Deserialize, Serialize)]
pub struct Batch {
    /// A job, and its distance from one that it has waited for and that has ended.
    pub(super) edges: Vec<(u64, i64)>,
    /// Each with the number of edges that come before it.
    pub(super) entries: Vec<(usize, Entry)>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty() && self.entries.is_empty()
    }

    pub fn clear(&mut self) {
        self.edges.clear();
        self.entries.clear();
    }

    #[inline(never)]
    pub(super) fn add_edge(&mut self, before: u64, after: u64) {
        self.edges.push((after, before.wrapping_sub(after) as i64));
    }

    #[inline(never)]
    fn add(&mut self, entry: Entry) {
        self.entries.push((self.edges.len(), entry));
    }
}

/// A job's dependencies come before its end. Times are the rank's own.
#[derive(Deserialize, Serialize)]
pub(super) enum Entry {
    /// Tasks are numbered in this order, as in the rank's own chain.
    Task {
        job: u64,
        length: u64,
        link: ChainLink,
    },
    /// A job without code has ended.
    Passed {
        job: u64,
    },
    Sent(Box<Sent>),
    Received(Received),
    /// A pause of tracing has ended.
    Resumed {
        time: u64,
    },
}

#[derive(Deserialize, Serialize)]
pub(super) struct Sent {
    /// The job that the send has waited for, and what that had waited for.
    pub job: Option<u64>,
    pub previous: u64,
    pub gate: Gate,
    pub time: u64,
    pub peer: i32,
    pub tag: i64,
    pub data: Option<String>,
    pub coordinates: Option<[u64; 2]>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct Received {
    /// The job that the message releases, and what the receive had waited for before it could begin.
    pub job: Option<u64>,
    pub previous: u64,
    pub gate: Gate,
    pub time: u64,
    pub peer: i32,
    pub tag: i64,
}

impl Graph {
    /// For a graph that has seen no record yet. Only one of several ranks gets a journal.
    pub fn want_journal(&mut self) {
        self.wants_journal = true;
    }

    /// What has been noted since it was last cleared. `None` if no journal is kept.
    pub fn journal(&mut self) -> Option<&mut Batch> {
        self.journal.as_mut()
    }

    #[inline(always)]
    pub(super) fn note_edge(&mut self, before: u64, after: u64) {
        if let Some(journal) = &mut self.journal {
            journal.add_edge(before, after);
        }
    }

    #[inline(always)]
    pub(super) fn note(&mut self, entry: impl FnOnce() -> Entry) {
        if let Some(journal) = &mut self.journal {
            journal.add(entry());
        }
    }

    pub(super) fn note_receive(&mut self, time: u64, job: Option<u64>, peer: i32, tag: i64) {
        let Some(journal) = &mut self.journal else { return };
        let mut path = Path::default();
        if let Some(node) = job.and_then(|job| self.nodes.get(job)) {
            self.nodes.before(node).chain([node]).for_each(|it| path.join(it.path));
        }
        let (previous, gate) = (path.link, path.gate);
        journal.add(Entry::Received(Received { job, previous, gate, time, peer, tag }));
    }

    /// StarPU sends from within the job that has acquired the data, before it records its end.
    #[inline(never)]
    pub(super) fn note_send(&mut self, model: &Model, time: u64, send: Send) {
        let path = match send.job.and_then(|job| self.nodes.get(job)) {
            Some(node) if node.is_finished() => node.path,
            Some(node) => self.pass_through(node.job, 0),
            None => Path { link: self.chain.latest(), ..Path::default() },
        };
        self.note(|| {
            let data = model.handle(send.handle);
            Entry::Sent(Box::new(Sent {
                job: send.job,
                previous: path.link,
                gate: path.gate,
                time,
                peer: send.peer,
                tag: send.tag,
                data: data.and_then(|data| data.name.as_deref()).map(str::to_owned),
                coordinates: data.filter(|it| it.coordinates.len() == 2).map(|it| it.place()),
            }))
        });
    }
}
