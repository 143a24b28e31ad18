//! One client of `/ws`, from its snapshot until it leaves or is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::cursor::Cursor;
use super::drawing::draw;
use super::viewer::Viewer;
use crate::api::board::BoardFeed;
use crate::api::view::ViewerRequest;
use crate::os::clock::unix_now;
use crate::os::timeouts;
use crate::server::gather::Relay;
use crate::server::listing::{Listing, Listings};
use crate::server::source::Visibility;
use crate::server::{ClientRefusal, Counters};

const PERIOD: Duration = Duration::from_millis(150);
/// Each message judges every run, so with more runs than this they are further apart.
const MANY_RUNS: usize = 600;
const MANY_RUNS_PERIOD: Duration = Duration::from_millis(230);
/// While a round of messages takes no more than `EAGER_ROUND_BYTES`, a new board is sent as soon as
/// this much time has passed.
const EAGER_PERIOD: Duration = Duration::from_millis(40);
const EAGER_ROUND_BYTES: usize = 128 << 10;
/// The least time between two answers to one client.
const REQUEST_GAP: Duration = Duration::from_millis(25);
/// A client that takes a message only after this long has skipped some.
const BEHIND: Duration = Duration::from_secs(1);
/// What one round of messages may take, for all clients together.
const ROUND_BYTES: usize = 16 << 20;
const MIN_MESSAGE_BYTES: usize = 16 << 10;
/// Some client libraries refuse a message of 1 MiB by default.
const MAX_MESSAGE_BYTES: usize = 768 << 10;

/// What the clients share.
pub struct Hub {
    listings: Arc<Listings>,
    counters: Arc<Counters>,
    clients: AtomicUsize,
    /// One view is drawn at a time, so that viewers never take more than one core from the job.
    drawing: Mutex<()>,
}

impl Hub {
    pub fn new(listings: Arc<Listings>, counters: Arc<Counters>) -> Hub {
        Hub { listings, counters, clients: AtomicUsize::new(0), drawing: Mutex::new(()) }
    }

    fn budget(&self) -> usize {
        let clients = self.clients.load(Ordering::Relaxed).max(1);
        (ROUND_BYTES / clients).clamp(MIN_MESSAGE_BYTES, MAX_MESSAGE_BYTES)
    }
}

pub struct Session {
    hub: Arc<Hub>,
    visibility: Visibility,
    socket: WebSocket,
    feed: BoardFeed,
    viewer: Viewer,
    /// Takes the viewer's place while the viewed run is another process's.
    relay: Relay,
}

impl Session {
    pub fn new(hub: Arc<Hub>, visibility: Visibility, socket: WebSocket) -> Session {
        hub.clients.fetch_add(1, Ordering::Relaxed);
        let feed = hub.listings.feed();
        Session {
            hub,
            visibility,
            socket,
            feed,
            viewer: Viewer::default(),
            relay: Relay::default(),
        }
    }

    /// Returns when the client has gone.
    pub async fn serve(mut self) -> Option<()> {
        let mut cursor = Cursor::default();
        // Held while the next is made, which takes from it the runs that have not changed.
        let mut listing;
        loop {
            let began = Instant::now();
            self.feed.mark_unchanged();
            let stopping = self.hub.listings.is_final();
            listing = self.hub.listings.current(self.visibility);
            let budget = self.hub.budget();
            let message = cursor.message(&listing, self.viewer.trace(), budget, unix_now());
            let round_bytes = message.len() * self.hub.clients.load(Ordering::Relaxed);
            let period = if listing.entries.len() > MANY_RUNS { MANY_RUNS_PERIOD } else { PERIOD };
            let shortest = if round_bytes <= EAGER_ROUND_BYTES { EAGER_PERIOD } else { period };
            self.send(message).await?;
            self.answer(&listing).await?;
            while self.listen(began + shortest, began + period).await? {
                self.answer(&listing).await?;
                sleep(REQUEST_GAP).await;
            }
            if stopping {
                let farewell =
                    CloseFrame { code: close_code::AWAY, reason: "fxtail is stopping".into() };
                return self.send(Message::Close(Some(farewell))).await;
            }
        }
    }

    /// Whether a request came before the next message is due: at the deadline, or with a new board
    /// from `earliest` on.
    async fn listen(&mut self, earliest: Instant, deadline: Instant) -> Option<bool> {
        let mut asked = false;
        // Of the requests that have piled up, only the latest of each type gets an answer.
        loop {
            let until = if asked { Instant::now() } else { deadline };
            let news = async {
                sleep_until(earliest).await;
                self.feed.changed().await
            };
            let received = tokio::select! {
                received = timeout_at(until, self.socket.recv()) => received,
                _ = news, if !asked => return Some(false),
            };
            let Ok(message) = received else { return Some(asked) };
            // What is no request is ignored: some clients send text to keep the connection alive.
            if let Message::Text(text) = message?.ok()?
                && let Ok(request) = serde_json::from_str(&text)
            {
                if let ViewerRequest::Find { id } = request {
                    self.feed.borrow().wanted.add(id);
                } else {
                    self.relay.note(&request);
                    self.viewer.ask(request);
                }
                asked = true;
            }
            if Instant::now() >= deadline {
                return Some(false);
            }
        }
    }

    async fn answer(&mut self, listing: &Listing) -> Option<()> {
        let Some(run) = self.viewer.trace().and_then(|id| listing.find(id)) else {
            return Some(());
        };
        let messages = match &run.remote {
            Some(remote) if run.drawn().is_none() => self.relay.fetch(&remote.link).await,
            _ if !self.viewer.is_behind(run.revision) => Vec::new(),
            _ => {
                let _turn = self.hub.drawing.lock().await;
                draw(&mut self.viewer, run).await
            }
        };
        for message in messages {
            self.send(message).await?;
        }
        Some(())
    }

    async fn send(&mut self, message: impl Into<Message>) -> Option<()> {
        let start = Instant::now();
        let outcome = timeout(timeouts::WEBSOCKET_SEND, self.socket.send(message.into())).await;
        match outcome {
            Err(_) => self.hub.counters.count(ClientRefusal::SlowViewer),
            Ok(Ok(())) if start.elapsed() > BEHIND => self.hub.counters.count_resync(),
            Ok(_) => {}
        }
        outcome.ok()?.ok()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.hub.clients.fetch_sub(1, Ordering::Relaxed);
    }
}
