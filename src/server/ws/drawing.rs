//! Draws a run's timeline away from the server's thread.

use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::viewer::Viewer;
use crate::server::listing::ListedRun;

/// The messages that bring a viewer up to date with a run of this process. Drawing can take
/// milliseconds, which scrapes and other clients should not wait for.
pub async fn draw(viewer: &mut Viewer, run: &Arc<ListedRun>) -> Vec<String> {
    let revision = run.revision;
    let Some(run) = run.drawn().filter(|_| viewer.is_behind(revision)) else { return Vec::new() };
    let mut lent = std::mem::take(viewer);
    let run = run.clone();
    let drawing = spawn_blocking(move || {
        let messages = lent.catch_up(&run.snapshot.timeline, revision);
        (messages, lent)
    });
    let (messages, returned) = drawing.await.unwrap_or_default();
    *viewer = returned;
    messages
}
