//! Takes a viewer's requests to the process that has the timeline, and brings its answers back.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use super::wire::{self, FromGatherer};
use crate::api::view::ViewerRequest;
use crate::os::timeouts;

const MAX_QUEUED: usize = 64;

/// The way to one reporting process.
pub struct RankLink {
    outbox: mpsc::Sender<FromGatherer>,
    /// By the number of the question.
    awaited: Mutex<HashMap<u64, oneshot::Sender<Vec<String>>>>,
}

impl RankLink {
    /// The future sends what the process is told. It outlasts a failure to, because the last
    /// reports of a process that has left may still be unread.
    pub fn over(
        mut outgoing: impl AsyncWrite + Unpin,
    ) -> (Arc<RankLink>, impl Future<Output = Infallible>) {
        let (outbox, mut queued) = mpsc::channel(MAX_QUEUED);
        let sending = async move {
            while let Some(message) = queued.recv().await
                && wire::send(&mut outgoing, &message).await.is_ok()
            {}
            queued.close();
            let _ = outgoing.shutdown().await;
            std::future::pending().await
        };
        (Arc::new(RankLink { outbox, awaited: Mutex::default() }), sending)
    }

    pub fn deliver(&self, question: u64, messages: Vec<String>) {
        if let Some(asker) = self.awaited.lock().remove(&question) {
            let _ = asker.send(messages);
        }
    }

    /// False if the process is gone, or takes nothing.
    pub(super) fn tell(&self, message: FromGatherer) -> bool {
        self.outbox.try_send(message).is_ok()
    }

    async fn ask(&self, viewer: u64, requests: Vec<ViewerRequest>) -> Option<Vec<String>> {
        let question = next_number();
        if !self.tell(FromGatherer::Question { question, viewer, requests }) {
            return None;
        }
        let (asker, answer) = oneshot::channel();
        self.awaited.lock().insert(question, asker);
        let answer = tokio::time::timeout(timeouts::RELAYED_VIEW, answer).await;
        self.awaited.lock().remove(&question);
        answer.ok()?.ok()
    }
}

/// One client's requests, and the process that is answering them.
#[derive(Default)]
pub struct Relay {
    view: Option<ViewerRequest>,
    has_sent_view: bool,
    inspection: Option<ViewerRequest>,
    /// The process that has a viewer for this client, and that viewer's number.
    remote: Option<(Arc<RankLink>, u64)>,
}

impl Relay {
    pub fn note(&mut self, request: &ViewerRequest) {
        if matches!(request, ViewerRequest::View(_)) {
            self.view = Some(request.clone());
            self.has_sent_view = false;
            self.inspection = None;
        } else {
            self.inspection = Some(request.clone());
        }
    }

    /// The messages that the client lacks of the viewed run, which is behind this link.
    pub async fn fetch(&mut self, link: &Arc<RankLink>) -> Vec<String> {
        if self.remote.as_ref().is_some_and(|(known, _)| !Arc::ptr_eq(known, link)) {
            self.leave();
        }
        let viewer = self.remote.get_or_insert_with(|| (link.clone(), next_number())).1;
        let view = if self.has_sent_view { None } else { self.view.clone() };
        let requests = view.into_iter().chain(self.inspection.take()).collect();
        let answer = link.ask(viewer, requests).await;
        // A view comes as differences, so after a lost answer it has to start again.
        self.has_sent_view = answer.is_some();
        answer.unwrap_or_default()
    }

    fn leave(&mut self) {
        self.has_sent_view = false;
        if let Some((link, viewer)) = self.remote.take() {
            link.tell(FromGatherer::ViewerLeft { viewer });
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.leave();
    }
}

fn next_number() -> u64 {
    static NUMBERS: AtomicU64 = AtomicU64::new(0);
    NUMBERS.fetch_add(1, Ordering::Relaxed)
}
