//! One rank's sends and receives.

use std::sync::Arc;

use super::{Clock, MergedRank};
use crate::model::vocabulary::Phase;
use crate::model::{Change, Model, Sink};
use crate::starpu::{Classes, MpiEvent};

/// The record of a message's NUMA nodes comes within this many later messages.
const LATEST_MESSAGES: usize = 64;

/// Times are on the shared clock.
pub struct SentMessage {
    pub time: u64,
    pub peer: i32,
    pub tag: i64,
    pub bytes: u64,
    pub job: Option<u64>,
    pub handle: u64,
    /// `Handle::number`
    pub data: Option<u64>,
    pub name: Option<Arc<str>>,
    pub place: [u64; 2],
    pub priority: i32,
    collective: bool,
    pub numa_nodes: i64,
}

impl SentMessage {
    pub fn kind(&self) -> &'static str {
        if self.collective { "Collective" } else { "PointToPoint" }
    }
}

pub struct Received {
    pub time: u64,
    pub(super) peer: i32,
    pub(super) tag: i64,
    pub job: Option<u64>,
    pub handle: u64,
    pub numa_nodes: i64,
}

/// Gathers one rank's halves of messages.
#[derive(Default)]
pub struct Mailbox {
    /// `None` if its messages are not to be matched.
    pub(super) rank: Option<u32>,
    clock: Clock,
    pub sent: Vec<SentMessage>,
    pub(super) received: Vec<Received>,
    /// Where the kept part of a trimmed trace begins.
    pub(super) kept_from: Option<u64>,
    /// Until when the trace is known to show every send.
    pub(super) complete_until: u64,
}

impl Mailbox {
    pub fn new(place: &MergedRank) -> Mailbox {
        let rank = if place.has_peers { place.rank } else { None };
        Mailbox { rank, clock: place.clock, ..Mailbox::default() }
    }

    #[cold]
    fn end(&mut self, model: &Model) {
        if model.is_whole() && model.has_recorded(Classes::MPI) && self.kept_from.is_none() {
            let has_shut_down = model.phase() == Phase::Finished;
            self.complete_until = if has_shut_down { u64::MAX } else { self.clock.at(model.now()) };
        }
    }

    #[inline(never)]
    fn add(&mut self, model: &Model, time: u64, event: MpiEvent) {
        let time = self.clock.at(time);
        match event {
            MpiEvent::Sent(send) => {
                let data = model.handle(send.handle);
                self.sent.push(SentMessage {
                    time,
                    peer: send.peer,
                    tag: send.tag,
                    bytes: send.bytes,
                    job: send.job,
                    handle: send.handle,
                    data: data.map(|data| data.number()),
                    name: data.and_then(|data| data.name.clone()),
                    place: data.map(|data| data.place()).unwrap_or_default(),
                    priority: send.priority,
                    collective: send.collective,
                    numa_nodes: -1,
                });
            }
            MpiEvent::Received { peer, tag, job, handle } => {
                self.received.push(Received { time, peer, tag, job, handle, numa_nodes: -1 });
            }
            MpiEvent::Place { sent: true, peer, numa_nodes } => {
                if let Some(sent) =
                    self.sent.iter_mut().rev().take(LATEST_MESSAGES).find(|sent| sent.peer == peer)
                {
                    sent.numa_nodes = numa_nodes;
                }
            }
            MpiEvent::Place { sent: false, peer, numa_nodes } => {
                if let Some(received) = self
                    .received
                    .iter_mut()
                    .rev()
                    .take(LATEST_MESSAGES)
                    .find(|received| received.peer == peer)
                {
                    received.numa_nodes = numa_nodes;
                }
            }
            _ => {}
        }
    }
}

impl Sink for Mailbox {
    #[inline(always)]
    fn apply(&mut self, model: &Model, time: u64, change: Change) {
        match change {
            Change::Mpi(event) => self.add(model, time, event),
            Change::Ended => self.end(model),
            _ => {}
        }
    }

    fn join(&mut self, model: &Model) {
        self.kept_from = Some(self.clock.at(model.now()));
    }
}
