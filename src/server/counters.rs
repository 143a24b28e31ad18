//! What the server has refused, as named counters.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::text::named::named_enum;

named_enum! {
    /// Why a client was refused, in `fxtail_refusals_total`. The first of each reason is logged.
    pub enum ClientRefusal {
        /// No token, or a wrong one: 401.
        Token = "token",
        /// A `Host` header that is not allowed: 403.
        Host = "host",
        /// An `Origin` header that is not allowed: 403.
        Origin = "origin",
        /// A failed handshake, such as plain HTTP to a TLS address.
        Tls = "tls",
        /// Not HTTP/1: 400.
        Malformed = "malformed",
        /// Over `max_request_size`: 431 for the headers, 413 for a body.
        RequestSize = "request_size",
        /// Over `request_timeout`: 408.
        Timeout = "timeout",
        /// Over `max_connections`, too many answers not taken, or no file descriptor left: 503.
        Connections = "connections",
        /// Over `max_viewers`: 503.
        Viewers = "viewers",
        /// A WebSocket client stopped reading, and was dropped.
        SlowViewer = "slow_viewer",
        /// A scrape left series out.
        Series = "series",
        /// What a `run` handed over passed a limit, or is of another version.
        Handover = "handover",
    }
}

impl ClientRefusal {
    /// For the client, and for the log.
    pub(super) const fn explanation(self) -> &'static str {
        match self {
            ClientRefusal::Token => {
                "a token is needed: send \"Authorization: Bearer TOKEN\", or open /?token=TOKEN"
            }
            ClientRefusal::Host => "the Host header names another machine (see allowed_hosts)",
            ClientRefusal::Origin => {
                "the request comes from another site's page (see allowed_origins)"
            }
            ClientRefusal::Tls => "the TLS handshake failed: this address serves https only",
            ClientRefusal::Malformed => "the request is not HTTP/1",
            ClientRefusal::RequestSize => "the request is too large (see max_request_size)",
            ClientRefusal::Timeout => "the request took too long (see request_timeout)",
            ClientRefusal::Connections => {
                "too many requests are open, and this is the oldest (see max_connections)"
            }
            ClientRefusal::Viewers => "too many viewers are connected (see max_viewers)",
            ClientRefusal::SlowViewer => "a viewer stopped reading",
            ClientRefusal::Series => {
                "some series are left out of the metrics (see max_series and sum_workers_by_kind)"
            }
            ClientRefusal::Handover => {
                "what a job's `fxtail run` handed over is too large, too much, or of another version"
            }
        }
    }
}

#[derive(Default)]
pub struct Counters {
    refusals: [AtomicU64; ClientRefusal::ALL.len()],
    pub(super) resyncs: AtomicU64,
    pub(super) textfile_errors: AtomicU64,
    pub(super) dropped_samples: AtomicU64,
}

impl Counters {
    /// Only the first of each kind is logged, so that no client can fill the log.
    pub fn count(&self, refusal: ClientRefusal) {
        if self.refusals[refusal as usize].fetch_add(1, Relaxed) == 0 {
            tracing::info!("refused: {}; further cases are only counted", refusal.explanation());
        }
    }

    /// A viewer fell behind, and got a new snapshot.
    pub fn count_resync(&self) {
        self.resyncs.fetch_add(1, Relaxed);
    }

    pub(super) fn refusals(&self, refusal: ClientRefusal) -> u64 {
        self.refusals[refusal as usize].load(Relaxed)
    }
}
