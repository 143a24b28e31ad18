//! Finds which sends and receives belong together.
//!
//! A record names its peer by a rank in a communicator that it does not name. That is taken as
//! `MPI_COMM_WORLD`, and where the traces contradict this, the messages are left out.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::Mailbox;
use super::mailbox::{Received, SentMessage};

/// Aligned clocks differ by less than this.
const CLOCK_ERROR: u64 = 5_000_000;
/// A rank that was killed has recorded its sends up to this long before its last record.
const SETTLING_TIME: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// In the order of the sends.
    pub number: u64,
    /// Indexes of mailboxes.
    pub sender: usize,
    pub receiver: usize,
    pub send: &'a SentMessage,
    pub receive: &'a Received,
}

impl Message<'_> {
    pub fn later_end(&self) -> u64 {
        self.send.time.max(self.receive.time)
    }
}

#[derive(Default)]
pub struct Matched<'a> {
    /// In the order of their sends.
    pub messages: Vec<Message<'a>>,
    /// Sends to a rank that is present, and has no receive for them.
    pub unmatched: usize,
    /// Sends that are left out because they seem to go over another communicator.
    pub of_other_communicators: usize,
}

/// The receives that no send has claimed yet, by sender, receiver and tag.
type Receives<'a> = HashMap<(usize, usize, i64), VecDeque<&'a Received>>;

/// MPI keeps the order of the messages that share a sender, a receiver and a tag.
pub fn match_messages(mailboxes: &[Mailbox]) -> Matched<'_> {
    let with_rank = || {
        let all = mailboxes.iter().enumerate();
        all.filter_map(|(index, mailbox)| Some((index, mailbox.rank? as i32, mailbox)))
    };
    let index_of: HashMap<i32, usize> = with_rank().map(|(index, rank, _)| (rank, index)).collect();
    let mut receives = Receives::default();
    for (receiver, _, mailbox) in with_rank() {
        for receive in &mailbox.received {
            if let Some(&sender) = index_of.get(&receive.peer) {
                receives.entry((sender, receiver, receive.tag)).or_default().push_back(receive);
            }
        }
    }
    let is_trimmed = mailboxes.iter().any(|mailbox| mailbox.kept_from.is_some());
    let mut matched = Matched::default();
    let mut unmatched_tags = HashSet::default();
    for (sender, _, mailbox) in with_rank() {
        for send in &mailbox.sent {
            let Some(&receiver) = index_of.get(&send.peer) else { continue };
            // Its receive may have been dropped, and a later message's must not stand in for it.
            if mailboxes[receiver].kept_from.is_some_and(|kept| send.time < kept) {
                continue;
            }
            let waiting = receives.get_mut(&(sender, receiver, send.tag));
            match waiting.and_then(|waiting| claim(waiting, send, is_trimmed)) {
                Some(receive) => {
                    matched.messages.push(Message { number: 0, sender, receiver, send, receive })
                }
                None => {
                    matched.unmatched += 1;
                    unmatched_tags.insert(send.tag);
                }
            }
        }
    }
    if has_receive_without_send(&receives, mailboxes) {
        let unclaimed = receives.iter().filter(|(_, waiting)| !waiting.is_empty());
        unmatched_tags.extend(unclaimed.map(|(&(_, _, tag), _)| tag));
        matched.leave_out(&unmatched_tags);
    }
    matched.messages.sort_by_key(|message| message.send.time);
    matched.messages.iter_mut().zip(0..).for_each(|(message, number)| message.number = number);
    matched
}

/// In a trimmed job, the first receives may be of sends that were dropped.
fn claim<'a>(
    waiting: &mut VecDeque<&'a Received>,
    send: &SentMessage,
    is_trimmed: bool,
) -> Option<&'a Received> {
    let is_too_early = |receive: &Received| receive.time.saturating_add(CLOCK_ERROR) < send.time;
    while is_trimmed && waiting.front().is_some_and(|receive| is_too_early(receive)) {
        waiting.pop_front();
    }
    waiting.pop_front()
}

/// Whether a message came from a rank that certainly did not send it.
fn has_receive_without_send(receives: &Receives, mailboxes: &[Mailbox]) -> bool {
    receives.iter().any(|(&(sender, receiver, _), waiting)| {
        let complete_until = mailboxes[sender].complete_until;
        mailboxes[receiver].kept_from.is_none()
            && waiting
                .front()
                .is_some_and(|it| it.time.saturating_add(SETTLING_TIME) < complete_until)
    })
}

impl Matched<'_> {
    /// A wrong pair leaves the true partners of its halves alone, so their tags are known. Only a
    /// rank that seems to talk to itself leaves none.
    fn leave_out(&mut self, doubtful_tags: &HashSet<i64>) {
        let before = self.messages.len();
        self.messages.retain(|message| {
            message.sender != message.receiver && !doubtful_tags.contains(&message.send.tag)
        });
        self.of_other_communicators = before - self.messages.len() + self.unmatched;
        self.unmatched = 0;
    }
}
