//! The run's rank, and what it sends and receives.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

use super::anomaly::Anomaly;
use super::vocabulary::OTHER_PEERS;
use super::vocabulary::{Caveat, Phase};
use super::{Change, Model, Sink, Snapshot, ThreadRole};
use crate::base::{self, List, Pairs, copy_fields};
use crate::starpu::MpiEvent;

/// More than `limits.mpi_peers` is ever set to.
const MAX_STORED_PEERS: usize = 1 << 17;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Mpi {
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    pub key: Option<u64>,
    barriers: Vec<u64>,
    /// The MPI thread's id in the trace.
    pub thread: Option<u64>,
    pub sent: Traffic,
    pub received: Traffic,
    /// A receive did not name its data, as none does in older versions.
    pub lacks_received_sizes: bool,
    last_received: Option<(i32, u64)>,
    /// The rank seems to be its own peer, which is how another communicator's numbers show.
    pub is_own_peer: bool,
}

enum Direction {
    Sent,
    Received,
}

/// The bytes that went one way.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Traffic {
    by_peer: BTreeMap<i32, u64>,
    /// With the peers beyond the limit.
    with_others: u64,
    pub total: u64,
}

impl Traffic {
    pub fn by_peer(&self) -> BTreeMap<String, u64> {
        let named = self.by_peer.iter().map(|(peer, &bytes)| (peer.to_string(), bytes));
        let others = (self.with_others > 0).then(|| (OTHER_PEERS.to_owned(), self.with_others));
        named.chain(others).collect()
    }
}

impl Model {
    pub fn rank(&self) -> Option<u32> {
        self.mpi.rank
    }

    /// How many the job has.
    pub fn ranks(&self) -> Option<u32> {
        self.mpi.ranks
    }

    /// Whether it is one of several ranks. A program that is built for MPI often runs alone.
    pub fn has_peers(&self) -> bool {
        self.mpi.ranks > Some(1)
    }

    /// What the ranks of one job share. It is only a time in seconds, so jobs can collide.
    pub fn mpi_key(&self) -> Option<u64> {
        self.mpi.key
    }

    /// When the rank passed the barriers at its start and at its shutdown, as far as it has.
    pub fn barriers(&self) -> &[u64] {
        &self.mpi.barriers
    }

    /// The peer whose message came last.
    pub fn last_heard_from(&self) -> Option<i32> {
        self.mpi.last_received.map(|(peer, _)| peer)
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
            MpiEvent::Sent(send) => self.count_message(Direction::Sent, send.peer, send.bytes),
            MpiEvent::Received { peer, handle, .. } => {
                // The record has no size, but it names the data, whose size is known.
                let size = self.handle(handle).map(|data| data.size);
                self.mpi.lacks_received_sizes |= handle == 0;
                if size.is_none() && handle != 0 {
                    self.count(Anomaly::ReceivesWithoutSize);
                }
                self.mpi.last_received = Some((peer, time));
                self.count_message(Direction::Received, peer, size.unwrap_or(0));
            }
            _ => {}
        }
        sink.apply(self, time, Change::Mpi(event));
    }

    fn count_message(&mut self, direction: Direction, peer: i32, bytes: u64) {
        let mpi = &mut self.mpi;
        mpi.is_own_peer |= mpi.rank.is_some_and(|rank| i64::from(rank) == i64::from(peer));
        let traffic = match direction {
            Direction::Sent => &mut mpi.sent,
            Direction::Received => &mut mpi.received,
        };
        let peers = traffic.by_peer.len();
        let sum = match traffic.by_peer.entry(peer) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if self.shortage.admits(peers, self.limits.peers) => new.insert(0),
            Entry::Vacant(_) => {
                self.anomalies.add(Anomaly::PeersOverLimit, 1);
                &mut traffic.with_others
            }
        };
        *sum = sum.saturating_add(bytes);
        traffic.total = traffic.total.saturating_add(bytes);
    }
}

/// Whether the peers in the figures of a job's ranks may not be the job's own ranks. A record gives
/// a peer's rank in a communicator that it does not name, and one trace alone seldom shows that
/// this is not the world's. Together they do: a rank has had nothing from one that sent to it.
pub fn peers_are_in_doubt(ranks: &[&Snapshot]) -> bool {
    let is_whole = |rank: &Snapshot| {
        let has_gaps =
            [Caveat::Paused, Caveat::Damaged].iter().any(|gap| rank.caveats.contains(gap));
        rank.phase == Phase::Finished && rank.from_seconds.is_none() && !has_gaps
    };
    let received: BTreeMap<String, _> = ranks
        .iter()
        .filter(|rank| is_whole(rank))
        .filter_map(|rank| Some((rank.rank?.to_string(), rank.mpi_received_bytes.as_ref()?)))
        .filter(|(_, peers)| !peers.contains_key(OTHER_PEERS))
        .collect();
    let is_unheard = |sender: &Snapshot| {
        let (Some(rank), Some(sent)) = (sender.rank, &sender.mpi_sent_bytes) else { return false };
        let name = rank.to_string();
        sent.keys().filter_map(|peer| received.get(peer)).any(|from| !from.contains_key(&name))
    };
    ranks.iter().any(|rank| rank.caveats.contains(&Caveat::SubCommunicator) || is_unheard(rank))
}

impl Mpi {
    pub fn to_base(&self) -> base::Mpi {
        let traffic = |way: &Traffic| {
            copy_fields!(
                way,
                base::Traffic { by_peer: Pairs::of(&way.by_peer), with_others, total }
            )
        };
        copy_fields!(
            self,
            base::Mpi {
                rank,
                ranks,
                key,
                thread,
                lacks_received_sizes,
                last_received,
                is_own_peer,
                barriers: List::of(&self.barriers),
                sent: traffic(&self.sent),
                received: traffic(&self.received)
            }
        )
    }

    pub fn from_base(saved: base::Mpi) -> base::Result<Mpi> {
        let traffic = |way: base::Traffic| {
            Ok(copy_fields!(
                way,
                Traffic { by_peer: way.by_peer.at_most(MAX_STORED_PEERS)?, with_others, total }
            ))
        };
        Ok(copy_fields!(
            saved,
            Mpi {
                rank,
                ranks,
                key,
                thread,
                lacks_received_sizes,
                last_received,
                is_own_peer,
                barriers: saved.barriers.at_most(2)?,
                sent: traffic(saved.sent)?,
                received: traffic(saved.received)?
            }
        ))
    }
}
