//! One client of `/ws`, from its snapshot until it leaves or is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::cursor::Cursor;
use super::edition::{Edition, Press};
use super::viewer::Viewer;
use crate::api::board::BoardFeed;
use crate::os::clock::unix_now;
use crate::server::{Counters, Refusal};

const PERIOD: Duration = Duration::from_millis(150);
/// The least time between two answers to one client.
const REQUEST_GAP: Duration = Duration::from_millis(25);
/// A client that takes a message only after this long has skipped some.
const BEHIND: Duration = Duration::from_secs(1);
/// A client that takes no message for this long is dropped.
const PATIENCE: Duration = Duration::from_secs(20);
/// What one round of messages may take, for all clients together.
const ROUND_BYTES: usize = 16 << 20;
const MIN_MESSAGE_BYTES: usize = 16 << 10;
/// Some client libraries refuse a message of 1 MiB by default.
const MAX_MESSAGE_BYTES: usize = 768 << 10;

/// What the clients share.
pub struct Hub {
    board: BoardFeed,
    press: Press,
    clients: AtomicUsize,
    /// One view is drawn at a time, so that viewers never take more than one core from the job.
    easel: Mutex<()>,
}

impl Hub {
    pub fn new(board: BoardFeed) -> Hub {
        Hub { board, press: Press::default(), clients: AtomicUsize::new(0), easel: Mutex::new(()) }
    }

    fn budget(&self) -> usize {
        let clients = self.clients.load(Ordering::Relaxed).max(1);
        (ROUND_BYTES / clients).clamp(MIN_MESSAGE_BYTES, MAX_MESSAGE_BYTES)
    }
}

pub struct Client {
    hub: Arc<Hub>,
    counters: Arc<Counters>,
    socket: WebSocket,
    viewer: Viewer,
}

impl Client {
    pub fn new(hub: Arc<Hub>, counters: Arc<Counters>, socket: WebSocket) -> Client {
        hub.clients.fetch_add(1, Ordering::Relaxed);
        Client { hub, counters, socket, viewer: Viewer::default() }
    }

    /// Returns when the client has gone.
    pub async fn serve(mut self) -> Option<()> {
        let mut board = self.hub.board.clone();
        let mut cursor = Cursor::default();
        // Held while the next is made, which takes from it the runs that have not changed.
        let mut edition;
        loop {
            let due = Instant::now() + PERIOD;
            let stopping = board.has_changed().is_err();
            edition = self.hub.press.edition(&mut board);
            let budget = self.hub.budget();
            self.send(cursor.message(&edition, self.viewer.trace(), budget, unix_now())).await?;
            self.answer(&edition).await?;
            while self.listen(due).await? {
                self.answer(&edition).await?;
                sleep(REQUEST_GAP).await;
            }
            if stopping {
                let farewell =
                    CloseFrame { code: close_code::AWAY, reason: "fxtail is stopping".into() };
                return self.send(Message::Close(Some(farewell))).await;
            }
        }
    }

    /// Whether a request came before the deadline.
    async fn listen(&mut self, deadline: Instant) -> Option<bool> {
        let mut asked = false;
        // Of the requests that have piled up, only the latest of each type gets an answer.
        while let Ok(message) =
            timeout_at(if asked { Instant::now() } else { deadline }, self.socket.recv()).await
        {
            // What is no request is ignored: some clients send text to keep the connection alive.
            if let Message::Text(text) = message?.ok()?
                && let Ok(request) = serde_json::from_str(&text)
            {
                self.viewer.ask(request);
                asked = true;
            }
            if Instant::now() >= deadline {
                return Some(false);
            }
        }
        Some(asked)
    }

    async fn answer(&mut self, edition: &Edition) -> Option<()> {
        let viewed = self.viewer.trace().and_then(|id| edition.find(id));
        let Some(entry) = viewed.filter(|entry| self.viewer.is_behind(entry.revision)).cloned()
        else {
            return Some(());
        };
        // Drawing can take milliseconds, which scrapes and other clients should not wait for.
        let turn = self.hub.easel.lock().await;
        let mut viewer = std::mem::take(&mut self.viewer);
        let (messages, viewer) = spawn_blocking(move || {
            (viewer.catch_up(&entry.run.snapshot.timeline, entry.revision), viewer)
        })
        .await
        .ok()?;
        self.viewer = viewer;
        drop(turn);
        for message in messages {
            self.send(message).await?;
        }
        Some(())
    }

    async fn send(&mut self, message: impl Into<Message>) -> Option<()> {
        let start = Instant::now();
        let outcome = timeout(PATIENCE, self.socket.send(message.into())).await;
        match outcome {
            Err(_) => self.counters.count(Refusal::SlowViewer),
            Ok(Ok(())) if start.elapsed() > BEHIND => self.counters.count_resync(),
            Ok(_) => {}
        }
        outcome.ok()?.ok()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.hub.clients.fetch_sub(1, Ordering::Relaxed);
    }
}
