//! One client of `/ws`, from its snapshot until it leaves or is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use tokio::time::{Instant, sleep_until, timeout};

use super::cursor::Cursor;
use super::edition::Press;
use crate::board::BoardFeed;

const PERIOD: Duration = Duration::from_millis(150);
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
}

impl Hub {
    pub fn new(board: BoardFeed) -> Hub {
        Hub { board, press: Press::default(), clients: AtomicUsize::new(0) }
    }

    fn budget(&self) -> usize {
        let clients = self.clients.load(Ordering::Relaxed).max(1);
        (ROUND_BYTES / clients).clamp(MIN_MESSAGE_BYTES, MAX_MESSAGE_BYTES)
    }
}

pub struct Client {
    hub: Arc<Hub>,
    socket: WebSocket,
}

impl Client {
    pub fn new(hub: Arc<Hub>, socket: WebSocket) -> Client {
        hub.clients.fetch_add(1, Ordering::Relaxed);
        Client { hub, socket }
    }

    /// Returns when the client has gone.
    pub async fn serve(mut self) -> Option<()> {
        let mut board = self.hub.board.clone();
        let mut cursor = Cursor::default();
        let mut _edition;
        loop {
            let stopping = board.has_changed().is_err();
            _edition = self.hub.press.edition(&mut board);
            self.send(cursor.message(&_edition, None, self.hub.budget(), unix_time())).await?;
            if stopping {
                let reason = "fxtail is stopping".into();
                let farewell = CloseFrame { code: close_code::AWAY, reason };
                return self.send(Message::Close(Some(farewell))).await;
            }
            let due = Instant::now() + PERIOD;
            loop {
                tokio::select! {
                    () = sleep_until(due) => break,
                    message = self.socket.recv() => drop(message?.ok()?),
                }
            }
        }
    }

    async fn send(&mut self, message: impl Into<Message>) -> Option<()> {
        timeout(PATIENCE, self.socket.send(message.into())).await.ok()?.ok()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.hub.clients.fetch_sub(1, Ordering::Relaxed);
    }
}

fn unix_time() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
