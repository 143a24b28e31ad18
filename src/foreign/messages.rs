//! Matches each receive with its send, whichever of them comes first.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::{EventTarget, counted};
use crate::pipeline::slices::{LinkKind, MARK, Point, SliceLink, Value};

/// When more ends than this await their other end, they are forgotten and get no link.
const MAX_WAITING_ENDS: usize = 1 << 18;
/// Bytes are summed for this many pairs of threads. The totals count all.
const MAX_PAIRS: usize = 1 << 16;

/// Messages with the same key arrive in the order in which they were sent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Mpi { kind: &'static str, sender: u64, receiver: u64, communicator: u64, tag: u64 },
    Mapped { name: Arc<str>, key: String },
}

impl Key {
    fn link_name(&self) -> &str {
        match self {
            Key::Mpi { kind, .. } => kind,
            Key::Mapped { name, .. } => name,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Departure {
    pub at: Point,
    pub bytes: u64,
    /// The sender's own number for the message.
    pub mark: Option<u64>,
}

/// The ends of one key that await their other end. They are all sends, or all receives.
#[derive(Default)]
struct MessageQueue {
    are_sends: bool,
    /// How many older ends were forgotten. Their other ends must not take the place of later ones.
    forgotten: u64,
    ends: VecDeque<Departure>,
}

#[derive(Default)]
pub struct Messages {
    queues: HashMap<Key, MessageQueue>,
    waiting: usize,
    bytes_by_pair: HashMap<(Arc<str>, Arc<str>), u64>,
    figures: MessageCounts,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct MessageCounts {
    pub sent: u64,
    pub sent_bytes: u64,
    pub received: u64,
    pub matched: u64,
    pub received_before_sent: u64,
    /// Ends that were given up because too many were waiting.
    pub forgotten: u64,
    /// The matched ones, by the name of their link.
    pub links: BTreeMap<String, u64>,
    /// What was sent, under keys such as "rank0>rank1", where the sender names the receiver.
    /// It includes sends that were cancelled.
    pub bytes_by_threads: BTreeMap<String, u64>,
}

impl MessageCounts {
    pub(super) fn notes(&self) -> Vec<String> {
        counted(&[
            (self.sent - self.matched, "sends have no matching receive, and so no link"),
            (self.received - self.matched, "receives have no matching send, and so no link"),
            (
                self.received_before_sent,
                "messages were received before they were sent; the clocks are not aligned",
            ),
            (self.forgotten, "ends of messages were given up, since 262144 were waiting at once"),
        ])
    }
}

impl Messages {
    pub fn figures(&self) -> MessageCounts {
        let pairs = self.bytes_by_pair.iter();
        let pairs = pairs.map(|((from, to), &bytes)| (format!("{from}>{to}"), bytes));
        MessageCounts { bytes_by_threads: pairs.collect(), ..self.figures.clone() }
    }

    /// Counts a send whose receive will not be looked for.
    pub fn count_send(&mut self, bytes: u64) {
        self.figures.sent += 1;
        self.figures.sent_bytes = self.figures.sent_bytes.saturating_add(bytes);
    }

    pub fn count_bytes_between(&mut self, from: &Arc<str>, to: &Arc<str>, bytes: u64) {
        let pair = (from.clone(), to.clone());
        if self.bytes_by_pair.len() < MAX_PAIRS || self.bytes_by_pair.contains_key(&pair) {
            let sum = self.bytes_by_pair.entry(pair).or_default();
            *sum = sum.saturating_add(bytes);
        }
    }

    /// The send that began at this time has not happened after all.
    pub fn cancel(&mut self, key: &Key, time: u64) {
        let Some(queue) = self.queues.get_mut(key).filter(|queue| queue.are_sends) else { return };
        let place = queue.ends.iter().rposition(|end| end.at.time == time);
        if let Some(send) = place.and_then(|place| queue.ends.remove(place)) {
            self.waiting -= 1;
            self.figures.sent -= 1;
            self.figures.sent_bytes = self.figures.sent_bytes.saturating_sub(send.bytes);
        }
    }

    /// Gives the oldest other end of this key, or else keeps this one waiting.
    fn meet(&mut self, key: &Key, is_send: bool, end: Departure) -> Option<Departure> {
        if self.waiting.max(self.queues.len()) >= MAX_WAITING_ENDS {
            self.forget_waiting();
        }
        let queue = self.queues.entry(key.clone()).or_default();
        if queue.are_sends == is_send || (queue.ends.is_empty() && queue.forgotten == 0) {
            queue.are_sends = is_send;
            queue.ends.push_back(end);
            self.waiting += 1;
            return None;
        }
        let other = if queue.forgotten > 0 {
            queue.forgotten -= 1;
            None
        } else {
            self.waiting -= 1;
            queue.ends.pop_front()
        };
        if queue.ends.is_empty() && queue.forgotten == 0 {
            self.queues.remove(key);
        }
        other
    }

    fn forget_waiting(&mut self) {
        self.figures.forgotten += std::mem::take(&mut self.waiting) as u64;
        // So many keys are each used once, and there is no order to keep within them.
        if self.queues.len() > MAX_WAITING_ENDS / 2 {
            self.queues = HashMap::default();
        }
        for queue in self.queues.values_mut() {
            queue.forgotten += std::mem::take(&mut queue.ends).len() as u64;
        }
    }
}

impl EventTarget<'_> {
    pub(super) fn send(&mut self, key: Key, departure: Departure) {
        self.messages.count_send(departure.bytes);
        if let Some(arrival) = self.messages.meet(&key, true, departure) {
            self.link(&key, departure, arrival.at);
        }
    }

    pub(super) fn receive(&mut self, key: Key, at: Point) {
        self.messages.figures.received += 1;
        let arrival = Departure { at, bytes: 0, mark: None };
        if let Some(departure) = self.messages.meet(&key, false, arrival) {
            self.link(&key, departure, at);
        }
    }

    fn link(&mut self, key: &Key, departure: Departure, to: Point) {
        let figures = &mut self.messages.figures;
        figures.matched += 1;
        figures.received_before_sent += u64::from(to.time < departure.at.time);
        *figures.links.entry(key.link_name().into()).or_default() += 1;
        if self.omissions.links {
            return;
        }
        let tag = match key {
            Key::Mpi { tag, .. } => *tag as i64,
            Key::Mapped { .. } => 0,
        };
        let mark = departure.mark.map(|mark| (MARK, Value::Unsigned(mark)));
        self.slices.link(&SliceLink {
            name: key.link_name(),
            kind: LinkKind::Message { bytes: departure.bytes, tag },
            from: departure.at,
            to,
            details: mark.as_slice(),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::foreign::Tally;
    use crate::pipeline::slices::{SliceTrack, Slices, TrackKind};

    #[test]
    fn a_forgotten_send_does_not_shift_the_later_ones() {
        let thread =
            SliceTrack { parent: None, name: "t", kind: TrackKind::Thread, class: "thread" };
        let track = Slices::new(Tally::default()).add_track(0, &thread);
        let end = |time| Departure { at: Point { track, time }, bytes: 0, mark: None };
        let key = Key::Mpi { kind: "PTP", sender: 0, receiver: 1, communicator: 0, tag: 0 };
        let mut messages = Messages::default();
        let count = MAX_WAITING_ENDS as u64 + 2;
        for time in 0..count {
            assert!(messages.meet(&key, true, end(time)).is_none());
        }
        let met = (0..count).filter_map(|n| Some((n, messages.meet(&key, false, end(0))?.at.time)));
        assert_eq!(met.collect::<Vec<_>>(), [(count - 2, count - 2), (count - 1, count - 1)]);
        assert_eq!(messages.figures.forgotten, count - 2);
        assert!(messages.queues.is_empty());
    }
}
