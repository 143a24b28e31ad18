//! The WebSocket that feeds the page and `top`. docs/messages.md describes the protocol.
//!
//! Each client has a [`Session`], which sends what its `Cursor` says that it lacks, and answers its
//! requests through its `Viewer`.

mod cursor;
pub(super) mod drawing;
mod session;
pub(super) mod viewer;

use std::sync::Arc;

use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::{State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};

use super::Counters;
use super::listing::Listings;
use super::source::Visibility;
use session::{Hub, Session};

/// A request names a run and a few numbers.
const MAX_REQUEST_BYTES: usize = 4096;

/// The route `/ws`.
pub fn routes(listings: Arc<Listings>, counters: Arc<Counters>) -> Router {
    Router::new().route("/ws", get(upgrade)).with_state(Arc::new(Hub::new(listings, counters)))
}

async fn upgrade(
    State(hub): State<Arc<Hub>>,
    Extension(visibility): Extension<Visibility>,
    headers: HeaderMap,
    request: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    match request {
        Ok(request) => request
            .read_buffer_size(MAX_REQUEST_BYTES)
            .max_frame_size(MAX_REQUEST_BYTES)
            .max_message_size(MAX_REQUEST_BYTES)
            .on_upgrade(async move |socket| {
                _ = Session::new(hub, visibility, socket).serve().await
            }),
        Err(rejection) if headers.contains_key(header::UPGRADE) => rejection.into_response(),
        // A browser does not say why a socket was refused, so the page asks again in plain HTTP.
        Err(_) => StatusCode::NO_CONTENT.into_response(),
    }
}
