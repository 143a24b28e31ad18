//! Each rank's sends and receives, and which belong together.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Clock, MergedRank};
use crate::model::{Change, Model, Sink};
use crate::starpu::MpiEvent;

/// Times are on the shared clock.
pub struct Sent {
    pub time: u64,
    pub peer: i32,
    pub tag: i64,
    pub bytes: u64,
    pub job: Option<u64>,
    pub handle: u64,
    pub name: Option<Arc<str>>,
    pub place: [u64; 2],
    pub priority: i32,
    collective: bool,
    pub numa_nodes: i64,
}

impl Sent {
    pub fn kind(&self) -> &'static str {
        if self.collective { "Collective" } else { "PointToPoint" }
    }
}

pub struct Received {
    pub time: u64,
    peer: i32,
    tag: i64,
    pub job: Option<u64>,
    pub handle: u64,
    pub numa_nodes: i64,
}

/// Gathers one rank's halves of messages.
pub struct Mailbox {
    rank: Option<u32>,
    clock: Clock,
    sent: Vec<Sent>,
    received: Vec<Received>,
}

impl Mailbox {
    pub fn new(place: &MergedRank) -> Mailbox {
        Mailbox { rank: place.rank, clock: place.clock, sent: Vec::new(), received: Vec::new() }
    }

    #[inline(never)]
    fn add(&mut self, model: &Model, time: u64, event: MpiEvent) {
        let time = self.clock.at(time);
        match event {
            MpiEvent::Sent(send) => {
                let data = model.handle(send.handle);
                self.sent.push(Sent {
                    time,
                    peer: send.peer,
                    tag: send.tag,
                    bytes: send.bytes,
                    job: send.job,
                    handle: send.handle,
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
                    self.sent.iter_mut().rev().take(64).find(|sent| sent.peer == peer)
                {
                    sent.numa_nodes = numa_nodes;
                }
            }
            MpiEvent::Place { sent: false, peer, numa_nodes } => {
                if let Some(received) =
                    self.received.iter_mut().rev().take(64).find(|received| received.peer == peer)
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
        if let Change::Mpi(event) = change {
            self.add(model, time, event);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// In the order of the sends.
    pub number: u64,
    /// Indexes of mailboxes.
    pub sender: usize,
    pub receiver: usize,
    pub send: &'a Sent,
    pub receive: &'a Received,
}

impl Message<'_> {
    pub fn later_end(&self) -> u64 {
        self.send.time.max(self.receive.time)
    }
}

pub struct Matched<'a> {
    /// In the order of their sends.
    pub messages: Vec<Message<'a>>,
    /// Sends to a rank that is present, and has no receive for them.
    pub unmatched: usize,
}

/// MPI keeps the order of the messages that share a sender, a receiver and a tag.
pub fn match_messages(mailboxes: &[Mailbox]) -> Matched<'_> {
    let ranks = mailboxes
        .iter()
        .enumerate()
        .filter_map(|(index, mailbox)| Some((mailbox.rank? as i32, index)));
    let index_of: HashMap<i32, usize> = ranks.collect();
    let mut receives: HashMap<(usize, usize, i64), VecDeque<&Received>> = HashMap::default();
    for (receiver, mailbox) in mailboxes.iter().enumerate() {
        for receive in &mailbox.received {
            if let Some(&sender) = index_of.get(&receive.peer) {
                receives.entry((sender, receiver, receive.tag)).or_default().push_back(receive);
            }
        }
    }
    let mut matched = Matched { messages: Vec::new(), unmatched: 0 };
    for (sender, mailbox) in mailboxes.iter().enumerate() {
        for send in &mailbox.sent {
            let Some(&receiver) = index_of.get(&send.peer) else { continue };
            match receives.get_mut(&(sender, receiver, send.tag)).and_then(VecDeque::pop_front) {
                Some(receive) => {
                    matched.messages.push(Message { number: 0, sender, receiver, send, receive })
                }
                None => matched.unmatched += 1,
            }
        }
    }
    matched.messages.sort_by_key(|message| message.send.time);
    matched.messages.iter_mut().zip(0..).for_each(|(message, number)| message.number = number);
    matched
}
