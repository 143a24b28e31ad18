//! The time that workers have waited for messages: the sender's until each was sent, and the
//! network's only after that.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::journal::Sent;
use super::{LateMessage, MessageFigures, quoted};
use crate::model::seconds;

/// One message, as the wait for it needs it. Times are on the shared clock.
#[derive(Clone)]
pub(super) struct Delivery {
    pub sender: u32,
    /// The task whose end let it be sent.
    pub task: Option<Arc<str>>,
    pub sent: Arc<Sent>,
    pub sent_at: u64,
    /// Until then the sender had itself waited for a message.
    pub sender_free_at: u64,
    /// When the receive began, if that was after the send, or else 0.
    pub late_receive_at: u64,
    pub received_at: u64,
}

/// The waits for one sender's data from tasks of one name, and the longest of them.
struct Waits {
    total: u64,
    longest: (u64, u32, Arc<Sent>),
}

type BySource = BTreeMap<(u32, Option<Arc<str>>), Waits>;

#[derive(Default)]
pub(super) struct LateMessages {
    before_sending: BySource,
    after_sending: BySource,
    /// The part of the time before sending for which a sender's own senders are to blame.
    passed_on: u64,
}

impl LateMessages {
    /// A worker of this rank has had no task since then, and has got one through this message.
    pub fn add(&mut self, receiver: u32, idle_since: u64, message: &Delivery) {
        let Delivery { sender, task, sent, sent_at, sender_free_at, late_receive_at, received_at } =
            message;
        let idle_since = idle_since.max(*late_receive_at);
        let sent_at = (*sent_at).max(idle_since).min(*received_at);
        let own = sent_at.saturating_sub(idle_since.max(*sender_free_at));
        self.passed_on = self.passed_on.saturating_add(sent_at.saturating_sub(idle_since) - own);
        let parts =
            [(&mut self.before_sending, own), (&mut self.after_sending, received_at - sent_at)];
        for (sources, time) in parts.into_iter().filter(|part| part.1 > 0) {
            let longest = || (time, receiver, sent.clone());
            let new = || Waits { total: 0, longest: longest() };
            let waits = sources.entry((*sender, task.clone())).or_insert_with(new);
            waits.total = waits.total.saturating_add(time);
            if time > waits.longest.0 {
                waits.longest = longest();
            }
        }
    }

    pub fn figures(&self) -> Option<MessageFigures> {
        let total = |sources: &BySource| sources.values().map(|it| seconds(it.total)).sum::<f64>();
        let late_sender_seconds = total(&self.before_sending) + seconds(self.passed_on);
        let network_seconds = total(&self.after_sending);
        let larger = match late_sender_seconds >= network_seconds {
            true => &self.before_sending,
            false => &self.after_sending,
        };
        let ((sender, task), waits) = larger.iter().max_by_key(|(_, waits)| waits.total)?;
        let (longest, receiver, sent) = &waits.longest;
        let data = match (&sent.data, sent.coordinates) {
            (Some(name), Some([x, y])) => format!("{} ({x}, {y})", quoted(name)),
            (Some(name), None) => quoted(name),
            (None, Some([x, y])) => format!("block ({x}, {y})"),
            (None, None) => format!("MPI tag {}", sent.end.tag),
        };
        let costliest = LateMessage {
            sender: *sender,
            task: task.clone(),
            total_seconds: seconds(waits.total),
            receiver: *receiver,
            data,
            seconds: seconds(*longest),
        };
        Some(MessageFigures { late_sender_seconds, network_seconds, costliest })
    }
}
