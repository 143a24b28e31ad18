//! Who is connected.
//!
//! Viewers have a limit of their own, so they never crowd out a scrape. Any other connection lives
//! for one request, so when there are too many, the oldest is the one that dawdles: it makes room.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::server::{ClientRefusal, Counters, ServerSettings};

/// How much memory the answers that clients have not taken yet may hold.
const MAX_UNSENT_BYTES: u64 = 64 << 20;

pub struct Clients {
    max_requests: usize,
    max_viewers: usize,
    counters: Arc<Counters>,
    state: Mutex<Places>,
}

#[derive(Default)]
struct Places {
    next_id: u64,
    /// Oldest first.
    requests: BTreeMap<u64, OpenRequest>,
    viewers: BTreeSet<u64>,
}

struct OpenRequest {
    eviction: Arc<Notify>,
    answer_bytes: u64,
}

/// One connection's place, which it keeps until dropped.
pub struct Client {
    id: u64,
    eviction: Arc<Notify>,
    clients: Arc<Clients>,
}

impl Clients {
    pub fn new(settings: &ServerSettings, counters: Arc<Counters>) -> Clients {
        Clients {
            max_requests: settings.max_connections.get(),
            max_viewers: settings.max_viewers,
            counters,
            state: Mutex::default(),
        }
    }

    pub fn admit(self: &Arc<Self>) -> Client {
        if self.requests() >= self.max_requests {
            self.evict_oldest();
        }
        let eviction = Arc::new(Notify::new());
        let mut state = self.state.lock();
        let id = state.next_id;
        state.next_id += 1;
        state.requests.insert(id, OpenRequest { eviction: eviction.clone(), answer_bytes: 0 });
        Client { id, eviction, clients: self.clone() }
    }

    pub fn evict_oldest(&self) {
        let mut state = self.state.lock();
        if let Some(&oldest) = state.requests.keys().next() {
            self.evict(&mut state, oldest);
        }
    }

    fn evict(&self, state: &mut Places, id: u64) {
        if let Some(request) = state.requests.remove(&id) {
            request.eviction.notify_one();
            self.counters.count(ClientRefusal::Connections);
        }
    }

    pub fn requests(&self) -> usize {
        self.state.lock().requests.len()
    }

    pub fn viewers(&self) -> usize {
        self.state.lock().viewers.len()
    }
}

impl Client {
    /// Completes when this connection must make room.
    pub async fn evicted(&self) {
        self.eviction.notified().await;
    }

    pub fn could_become_viewer(&self) -> bool {
        self.clients.viewers() < self.clients.max_viewers
    }

    /// False if there are enough viewers.
    pub fn become_viewer(&self) -> bool {
        let mut state = self.clients.state.lock();
        let fits = state.viewers.len() < self.clients.max_viewers;
        if fits {
            state.requests.remove(&self.id);
            state.viewers.insert(self.id);
        }
        fits
    }

    /// Notes the size of this client's answer. Older answers that still wait make room for it.
    pub fn hold_answer(&self, bytes: u64) {
        let mut state = self.clients.state.lock();
        let mut held = bytes;
        let waiting = state.requests.iter().rev().filter(|(_, other)| other.answer_bytes > 0);
        let beyond = waiting.filter_map(|(&id, other)| {
            held += other.answer_bytes;
            (held > MAX_UNSENT_BYTES).then_some(id)
        });
        for id in beyond.collect::<Vec<_>>() {
            self.clients.evict(&mut state, id);
        }
        if let Some(request) = state.requests.get_mut(&self.id) {
            request.answer_bytes = bytes;
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let mut state = self.clients.state.lock();
        state.requests.remove(&self.id);
        state.viewers.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn answers_that_nobody_takes_make_room_oldest_first() {
        let clients = Arc::new(Clients::new(&ServerSettings::default(), Arc::default()));
        let all = [(); 4].map(|()| clients.admit());
        all[1..].iter().for_each(|client| client.hold_answer(MAX_UNSENT_BYTES / 2));
        let evicted = all.each_ref().map(|client| client.evicted().now_or_never().is_some());
        assert_eq!(evicted, [false, true, false, false]);
        assert_eq!(clients.counters.refusals(ClientRefusal::Connections), 1);
    }
}
