//! The run's rank, and what it sends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::anomaly::Anomaly;
use super::{Change, Model, Sink, ThreadRole};
use crate::starpu::MpiEvent;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Mpi {
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    pub key: Option<u64>,
    barriers: Vec<u64>,
    /// The MPI thread's id in the trace.
    pub thread: Option<u64>,
    pub sent: BTreeMap<i32, u64>,
    /// To the peers beyond the limit.
    pub sent_to_others: u64,
    pub sent_total: u64,
    pub received_total: u64,
}

impl Model {
    pub fn rank(&self) -> Option<u32> {
        self.mpi.rank
    }

    /// What the ranks of one job share. It is only a time in seconds, so jobs can collide.
    pub fn mpi_key(&self) -> Option<u64> {
        self.mpi.key
    }

    /// When the rank passed the barriers at its start and at its shutdown, as far as it has.
    pub fn barriers(&self) -> &[u64] {
        &self.mpi.barriers
    }

    #[inline(never)]
    pub(super) fn on_mpi(&mut self, time: u64, event: MpiEvent, sink: &mut impl Sink) {
        match event {
            MpiEvent::Start { rank, ranks, thread } => {
                self.settle_idle();
                self.mpi.rank = rank.try_into().ok();
                self.mpi.ranks = ranks.try_into().ok();
                self.mpi.thread = Some(thread);
                self.meet_thread(time, thread, ThreadRole::Mpi, sink);
            }
            MpiEvent::Barrier { rank, key, time, .. } => {
                self.mpi.rank = self.mpi.rank.or(rank.try_into().ok());
                self.mpi.key.get_or_insert(key);
                if self.mpi.barriers.len() < 2 {
                    self.mpi.barriers.push(time.saturating_sub(self.origin.unwrap_or(0)));
                }
            }
            MpiEvent::Sent(send) => {
                let mpi = &mut self.mpi;
                let total =
                    if mpi.sent.len() < self.limits.peers || mpi.sent.contains_key(&send.peer) {
                        mpi.sent.entry(send.peer).or_default()
                    } else {
                        self.anomalies.add(Anomaly::PeersOverLimit, 1);
                        &mut mpi.sent_to_others
                    };
                *total = total.saturating_add(send.bytes);
                mpi.sent_total = mpi.sent_total.saturating_add(send.bytes);
            }
            MpiEvent::Received { handle, .. } => {
                let bytes = self.handle(handle).map_or(0, |data| data.size);
                self.mpi.received_total = self.mpi.received_total.saturating_add(bytes);
            }
            _ => {}
        }
        sink.apply(self, time, Change::Mpi(event));
    }
}
