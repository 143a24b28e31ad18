//! The page and the WebSocket that feeds it.

use crate::board::BoardFeed;

/// The routes `/`, `/ws` and the page's files.
pub fn routes(_board: BoardFeed) -> axum::Router {
    axum::Router::new()
}
