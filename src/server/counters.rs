//! What the server has refused, as named counters.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::text::named::named_enum;

named_enum! {
    pub enum Refusal {
        Token = "token",
        Host = "host",
        Origin = "origin",
        Tls = "tls",
        Malformed = "malformed",
        RequestSize = "request_size",
        Timeout = "timeout",
        Connections = "connections",
        Viewers = "viewers",
        SlowViewer = "slow_viewer",
        /// A scrape left series out.
        Series = "series",
        Handover = "handover",
    }
}

impl Refusal {
    /// For the client, and for the log.
    pub(super) const fn explanation(self) -> &'static str {
        match self {
            Refusal::Token => {
                "a token is needed: send \"Authorization: Bearer TOKEN\", or open /?token=TOKEN"
            }
            Refusal::Host => "the Host header names another machine (see allowed_hosts)",
            Refusal::Origin => "the request comes from another site's page (see allowed_origins)",
            Refusal::Tls => "the TLS handshake failed: this address serves https only",
            Refusal::Malformed => "the request is not HTTP/1",
            Refusal::RequestSize => "the request is too large (see max_request_size)",
            Refusal::Timeout => "the request took too long (see request_timeout)",
            Refusal::Connections => {
                "too many requests are open, and this is the oldest (see max_connections)"
            }
            Refusal::Viewers => "too many viewers are connected (see max_viewers)",
            Refusal::SlowViewer => "a viewer stopped reading",
            Refusal::Series => {
                "some series are left out of the metrics (see max_series and sum_workers_by_kind)"
            }
            Refusal::Handover => {
                "what a job's `fxtail run` handed over is too large, too much, or of another version"
            }
        }
    }
}

#[derive(Default)]
pub struct Counters {
    refusals: [AtomicU64; Refusal::ALL.len()],
    pub(super) resyncs: AtomicU64,
    pub(super) textfile_errors: AtomicU64,
    pub(super) dropped_samples: AtomicU64,
}

impl Counters {
    /// Only the first of each kind is logged, so that no client can fill the log.
    pub fn count(&self, refusal: Refusal) {
        if self.refusals[refusal as usize].fetch_add(1, Relaxed) == 0 {
            tracing::info!("refused: {}; further cases are only counted", refusal.explanation());
        }
    }

    /// A viewer fell behind, and got a new snapshot.
    pub fn count_resync(&self) {
        self.resyncs.fetch_add(1, Relaxed);
    }

    pub(super) fn refusals(&self, refusal: Refusal) -> u64 {
        self.refusals[refusal as usize].load(Relaxed)
    }
}
