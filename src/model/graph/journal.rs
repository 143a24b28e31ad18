//! What one rank's graph must hand over so that it can be joined with those of the others.
//!
//! The journal is kept only on request. Its reader takes the batches away as they come, and
//! `ranks::join` goes through them once all ranks are read.

use serde::{Deserialize, Serialize};

use super::Graph;
use super::chain::ChainLink;
use super::node::{Gate, Path};
use crate::model::{Model, NameId};
use crate::starpu::MpiSend;

/// A part of the journal.
#[derive(Default, Deserialize, Serialize)]
pub struct Batch {
    /// Words of 64 bits, since edges and tasks are too many to go through serde. A word is an edge,
    /// with a job in each half, or one of the marks below.
    #[serde(with = "serde_bytes")]
    words: Vec<u8>,
    others: Vec<Entry>,
}

/// The eight words of a task follow.
const TASK: u64 = u64::MAX;
/// The next of `Batch::others` comes here.
const OTHER: u64 = u64::MAX - 1;

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.others.clear();
    }

    #[inline(always)]
    fn push<const COUNT: usize>(&mut self, words: [u64; COUNT]) {
        for word in words {
            self.words.extend_from_slice(&word.to_ne_bytes());
        }
    }

    #[inline(never)]
    pub(super) fn add_edge(&mut self, before: u64, after: u64) {
        match i32::try_from(before | after) {
            Ok(_) => self.push([before << 32 | after]),
            Err(_) => self.add(Entry::Edge { before, after }),
        }
    }

    #[inline(never)]
    fn add(&mut self, entry: Entry) {
        if let Entry::Task { job, length, link } = entry {
            let ChainLink { previous, gate, fetching, start, end, name, worker } = link;
            let halves = u64::from(name.0) << 32 | u64::from(worker);
            self.push([TASK, job, length, previous, gate.0, fetching, start, end, halves]);
        } else {
            self.push([OTHER]);
            self.others.push(entry);
        }
    }
}

/// Gives a journal's entries in their order.
pub struct JournalReader<'a> {
    batches: Box<dyn Iterator<Item = Batch> + 'a>,
    words: Vec<u8>,
    words_done: usize,
    others: std::vec::IntoIter<Entry>,
}

impl<'a> JournalReader<'a> {
    pub fn new(batches: Box<dyn Iterator<Item = Batch> + 'a>) -> Self {
        JournalReader { batches, words: Vec::new(), words_done: 0, others: Default::default() }
    }

    #[inline(always)]
    fn take(&mut self) -> Option<u64> {
        let word = self.words.as_chunks().0.get(self.words_done)?;
        self.words_done += 1;
        Some(u64::from_ne_bytes(*word))
    }

    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<Entry> {
        loop {
            return match self.take() {
                Some(TASK) => {
                    let mut words = [0; 8];
                    for word in &mut words {
                        *word = self.take()?;
                    }
                    let [job, length, previous, gate, fetching, start, end, halves] = words;
                    let (gate, name, worker) =
                        (Gate(gate), NameId((halves >> 32) as u32), halves as u32);
                    let link = ChainLink { previous, gate, fetching, start, end, name, worker };
                    Some(Entry::Task { job, length, link })
                }
                Some(OTHER) => self.others.next(),
                Some(edge) => Some(Entry::Edge { before: edge >> 32, after: (edge as u32).into() }),
                None => {
                    let Batch { words, others } = self.batches.next()?;
                    (self.words, self.words_done, self.others) = (words, 0, others.into_iter());
                    continue;
                }
            };
        }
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
    /// A job has waited for another, which has ended.
    Edge {
        before: u64,
        after: u64,
    },
    Sent(Box<Sent>),
    Received(MessageEnd),
    /// A pause of tracing has ended.
    Resumed {
        time: u64,
    },
}

#[derive(Deserialize, Serialize)]
pub(super) struct Sent {
    pub end: MessageEnd,
    pub data: Option<String>,
    pub coordinates: Option<[u64; 2]>,
}

/// A send or a receive.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct MessageEnd {
    /// The job that a send has waited for, or that a receive releases.
    pub job: Option<u64>,
    /// What it had waited for within its rank before it could begin.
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
        journal.add(Entry::Received(MessageEnd { job, previous, gate, time, peer, tag }));
    }

    /// StarPU sends from within the job that has acquired the data, before it records its end.
    #[inline(never)]
    pub(super) fn note_send(&mut self, model: &Model, time: u64, send: MpiSend) {
        let path = match send.job.and_then(|job| self.nodes.get(job)) {
            Some(node) if node.is_finished() => node.path,
            Some(node) => self.pass_through(node.job, 0),
            None => Path { link: self.chain.latest(), ..Path::default() },
        };
        self.note(|| {
            let data = model.handle(send.handle);
            Entry::Sent(Box::new(Sent {
                end: MessageEnd {
                    job: send.job,
                    previous: path.link,
                    gate: path.gate,
                    time,
                    peer: send.peer,
                    tag: send.tag,
                },
                data: data.and_then(|data| data.name.as_deref()).map(str::to_owned),
                coordinates: data.filter(|it| it.coordinates.len() == 2).map(|it| it.place()),
            }))
        });
    }
}
