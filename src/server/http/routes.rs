//! The routes that programs use. The page's are in `live`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde::Serialize;

use super::plan::Role;
use crate::api::board::{BoardFeed, Run};
use crate::os::clock::unix_now;
use crate::server::Counters;
use crate::server::metrics::Exporter;

/// The decoding loop counts as hung when it has not turned for this long.
const MAX_HEARTBEAT_AGE_SECONDS: f64 = 60.0;

pub fn all(
    role: Role,
    board: BoardFeed,
    exporter: Arc<Exporter>,
    counters: Arc<Counters>,
) -> Router {
    let monitoring = Router::new()
        .route("/metrics", get(metrics).with_state(exporter))
        .route("/healthz", get(health).with_state(board.clone()));
    match role {
        Role::Metrics => monitoring.fallback(async || {
            (StatusCode::NOT_FOUND, "this address serves only /metrics and /healthz\n")
        }),
        Role::Everything => monitoring
            .route("/api/v1/traces", get(traces).with_state(board.clone()))
            .merge(crate::server::ws::routes(board).layer(Extension(counters)))
            .merge(super::assets::routes())
            .fallback(async || {
                (StatusCode::NOT_FOUND, "not found: try /, /metrics, /api/v1/traces or /healthz\n")
            }),
    }
}

async fn metrics(State(exporter): State<Arc<Exporter>>) -> Response {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], exporter.scrape())
        .into_response()
}

async fn traces(State(board): State<BoardFeed>) -> Response {
    #[derive(Serialize)]
    struct Traces<'a> {
        traces: &'a [Arc<Run>],
        hints: &'a [String],
    }
    let board = board.borrow().clone();
    Json(Traces { traces: &board.runs, hints: &board.hints }).into_response()
}

async fn health(State(board): State<BoardFeed>) -> (StatusCode, String) {
    let heartbeat = board.borrow().health.heartbeat;
    judge_heartbeat(heartbeat, unix_now())
}

/// Before the loop's first turn, the heartbeat is 0.
fn judge_heartbeat(heartbeat: f64, now: f64) -> (StatusCode, String) {
    let age = now - heartbeat;
    if heartbeat > 0.0 && age > MAX_HEARTBEAT_AGE_SECONDS {
        let age = crate::text::duration(age);
        return (StatusCode::SERVICE_UNAVAILABLE, format!("decoding has stood still for {age}\n"));
    }
    (StatusCode::OK, "ok\n".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn health_follows_the_decoding_loop() {
        assert_eq!(judge_heartbeat(0.0, 1000.0).0, StatusCode::OK);
        assert_eq!(judge_heartbeat(990.0, 1000.0).0, StatusCode::OK);
        let (status, text) = judge_heartbeat(875.0, 1000.0);
        assert_eq!(status, StatusCode::SERVICE_UNAVAILABLE);
        assert_eq!(text, "decoding has stood still for 2 min 05 s\n");
    }
}
