//! The side of `run`. It has a thread of its own, since the verdict comes after the daemon's end.

use std::sync::{Arc, mpsc};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Greeting, VERSION, connect};
use crate::api::board::{Board, Run};
use crate::api::job::JobDigest;
use crate::os::timeouts;
use crate::server::Unit;
use crate::server::gather::{Pace, Reporter};
use crate::server::listing::Listings;
use crate::server::source::Source;

pub struct Handover {
    /// `None` after `finish`.
    thread: Mutex<Option<SenderThread>>,
    /// Each connection holds a clone.
    connections: Arc<()>,
}

struct SenderThread {
    /// What it hands over.
    board: watch::Sender<Arc<Board>>,
    /// It is closed when the thread ends.
    ended: mpsc::Receiver<()>,
}

impl Handover {
    /// Looks for both units' services from now on. There need be none.
    pub fn start() -> std::io::Result<Handover> {
        let (board, feed) = watch::channel(Arc::default());
        let listings = Arc::new(Listings::new(Source::new(feed)));
        let connections = Arc::new(());
        let reporters = Unit::ALL.map(|unit| {
            let reporter =
                Reporter::new(listings.clone(), Pace::AtEachChange, Arc::default(), &connections);
            async move {
                reporter
                    .keep_reporting(move || connect(unit, &Greeting::Run { version: VERSION }))
                    .await
            }
        });
        let (running, ended) = mpsc::channel();
        crate::server::run_on_own_thread("handover", async move {
            join_all(reporters).await;
            drop(running);
        })?;
        Ok(Handover { thread: Mutex::new(Some(SenderThread { board, ended })), connections })
    }

    pub fn has_service(&self) -> bool {
        Arc::strong_count(&self.connections) > 1
    }

    /// Each part replaces the earlier one, unless it is `None`.
    pub fn update(&self, runs: Option<Vec<Arc<Run>>>, whole_jobs: Option<Vec<JobDigest>>) {
        let thread = self.thread.lock();
        let Some(SenderThread { board, .. }) = &*thread else { return };
        let earlier = board.borrow().clone();
        board.send_replace(Arc::new(Board {
            runs: runs.unwrap_or_else(|| earlier.runs.clone()),
            whole_jobs: whole_jobs.unwrap_or_else(|| earlier.whole_jobs.clone()),
            ..Board::default()
        }));
    }

    /// Sends the latest update as the last.
    pub fn finish(&self) {
        let thread = self.thread.lock().take();
        if let Some(SenderThread { board, ended }) = thread {
            drop(board);
            let _ = ended.recv_timeout(timeouts::LAST_HANDOVER);
        }
    }
}
