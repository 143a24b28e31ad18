//! The page and the WebSocket that feeds it. docs/messages.md describes the protocol.

mod cursor;
mod edition;
mod socket;
mod verdict;
mod viewer;

use std::sync::Arc;

use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};

use crate::api::board::BoardFeed;
use crate::server::Counters;
use socket::{Client, Hub};

/// A request names a run and a few numbers.
const MAX_REQUEST_BYTES: usize = 4096;

/// The route `/ws`.
pub fn routes(board: BoardFeed) -> Router {
    Router::new().route("/ws", get(upgrade)).with_state(Arc::new(Hub::new(board)))
}

async fn upgrade(
    State(hub): State<Arc<Hub>>,
    Extension(counters): Extension<Arc<Counters>>,
    request: WebSocketUpgrade,
) -> Response {
    request
        .read_buffer_size(MAX_REQUEST_BYTES)
        .max_frame_size(MAX_REQUEST_BYTES)
        .max_message_size(MAX_REQUEST_BYTES)
        .on_upgrade(async |socket| _ = Client::new(hub, counters, socket).serve().await)
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every key of a message is text or a number")
}
