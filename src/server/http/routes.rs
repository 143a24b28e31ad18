//! The routes that programs use. `/ws` is in `ws`, and the page's files are in `assets`.

use std::io::Write;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::plan::Offer;
use crate::api::board::{Board, BoardFeed};
use crate::api::entry::RunWithEnding;
use crate::api::message::{JobList, TraceList};
use crate::job::ending_of;
use crate::os::clock::unix_now;
use crate::server::Counters;
use crate::server::listing::Listings;
use crate::server::metrics::Exporter;
use crate::server::source::{Source, Visibility};

/// The decoding loop counts as hung when it has not turned for this long.
const MAX_HEARTBEAT_AGE_SECONDS: f64 = 60.0;
const METRICS_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// What the routes of all addresses share.
pub struct Routes {
    source: Source,
    listings: Arc<Listings>,
    exporter: Arc<Exporter>,
    counters: Arc<Counters>,
    /// One large answer is made at a time, so that clients never take more than one core.
    turn: Arc<Semaphore>,
}

impl Routes {
    pub fn new(
        source: Source,
        listings: Arc<Listings>,
        exporter: Arc<Exporter>,
        counters: Arc<Counters>,
    ) -> Arc<Routes> {
        Arc::new(Routes { source, listings, exporter, counters, turn: Arc::new(Semaphore::new(1)) })
    }

    pub fn router(self: &Arc<Self>, offer: Offer) -> Router {
        let monitoring = Router::new()
            .route("/metrics", get(metrics).with_state(self.clone()))
            .route("/healthz", get(health).with_state(self.source.local.clone()));
        match offer {
            Offer::Metrics => monitoring.fallback(async || {
                (StatusCode::NOT_FOUND, "this address serves only /metrics and /healthz\n")
            }),
            Offer::Everything => monitoring
                .route("/api/v1/traces", get(traces).with_state(self.clone()))
                .route("/api/v1/jobs", get(jobs).with_state(self.clone()))
                .merge(crate::server::ws::routes(self.listings.clone(), self.counters.clone()))
                .merge(super::assets::routes())
                .fallback(async || {
                    let text =
                        "not found: try /, /metrics, /api/v1/jobs, /api/v1/traces or /healthz\n";
                    (StatusCode::NOT_FOUND, text)
                }),
        }
    }

    /// Makes an answer on another thread, so that `/ws` and `/healthz` do not wait for it.
    async fn aside(
        self: Arc<Self>,
        answer: impl FnOnce(&Routes) -> Response + Send + 'static,
    ) -> Response {
        // The thread keeps the turn, because it goes on even if the client leaves.
        let turn = self.turn.clone().acquire_owned().await;
        let made = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            answer(&self)
        });
        made.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }
}

async fn metrics(
    State(routes): State<Arc<Routes>>,
    Extension(visibility): Extension<Visibility>,
    headers: HeaderMap,
) -> Response {
    let wants_gzip = accepts_gzip(&headers);
    let scrape = move |routes: &Routes| {
        let text = routes.exporter.scrape(routes.source.board(visibility), None);
        let headers = [(header::CONTENT_TYPE, METRICS_TYPE), (header::VARY, "Accept-Encoding")];
        if wants_gzip && let Ok(packed) = gzip(&text) {
            return (headers, [(header::CONTENT_ENCODING, "gzip")], packed).into_response();
        }
        (headers, text).into_response()
    };
    routes.aside(scrape).await
}

/// A coding with the weight 0 is one that the client refuses.
fn accepts_gzip(headers: &HeaderMap) -> bool {
    let values = headers.get_all(header::ACCEPT_ENCODING).into_iter();
    let mut codings = values.filter_map(|value| value.to_str().ok()).flat_map(|all| all.split(','));
    codings.any(|coding| {
        let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
        let weight = weight.split_once('=').and_then(|(_, weight)| weight.trim().parse().ok());
        name.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}

fn gzip(text: &str) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

#[derive(Deserialize)]
struct TraceQuery {
    /// Also list the results of earlier times.
    #[serde(default)]
    past: bool,
}

async fn traces(
    State(routes): State<Arc<Routes>>,
    Extension(visibility): Extension<Visibility>,
    Query(query): Query<TraceQuery>,
) -> Response {
    let list = move |routes: &Routes| {
        let mut board = routes.source.board(visibility);
        board.runs.retain(|run| query.past || !run.is_past);
        let Board { runs, other_runs: other_traces, hints, hidden_jobs, .. } = board;
        let traces =
            runs.into_iter().map(|run| RunWithEnding { ending: ending_of(&run), run }).collect();
        Json(TraceList { traces, other_traces, hints, hidden_jobs }).into_response()
    };
    routes.aside(list).await
}

async fn jobs(
    State(routes): State<Arc<Routes>>,
    Extension(visibility): Extension<Visibility>,
) -> Response {
    let list = move |routes: &Routes| {
        let listing = routes.listings.current(visibility);
        Json(JobList { jobs: listing.jobs().to_vec(), hidden_jobs: listing.hidden_jobs })
            .into_response()
    };
    routes.aside(list).await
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
    use axum::body::Body;
    use axum::http::Request;
    use tower_service::Service;

    use super::*;
    use crate::server::http::clients::Clients;

    #[tokio::test]
    async fn an_answer_that_takes_long_holds_up_scrapes_and_nothing_else() {
        let (_daemon, board) = tokio::sync::watch::channel(Arc::default());
        let counters = Arc::new(Counters::default());
        let clients = Arc::new(Clients::new(&Default::default(), counters.clone()));
        let exporter = Exporter::new(&Default::default(), counters.clone(), clients);
        let source = Source::new(board);
        let listings = Arc::new(Listings::new(source.clone()));
        let routes = Routes::new(source, listings, Arc::new(exporter), counters);
        let get = |path| {
            let request = Request::get(path).extension(Visibility::All).body(Body::empty());
            tokio::spawn(routes.router(Offer::Everything).call(request.unwrap()))
        };

        let (finish, is_to_finish) = std::sync::mpsc::channel::<StatusCode>();
        let long = routes.clone().aside(move |_| is_to_finish.recv().unwrap().into_response());
        tokio::spawn(long);
        let scrape = get("/metrics");
        assert_eq!(get("/healthz").await.unwrap().unwrap().status(), StatusCode::OK);
        assert_eq!(get("/ws").await.unwrap().unwrap().status(), StatusCode::NO_CONTENT);
        assert!(!scrape.is_finished());
        finish.send(StatusCode::OK).unwrap();
        assert_eq!(scrape.await.unwrap().unwrap().status(), StatusCode::OK);
    }

    #[test]
    fn health_follows_the_decoding_loop() {
        assert_eq!(judge_heartbeat(0.0, 1000.0).0, StatusCode::OK);
        assert_eq!(judge_heartbeat(990.0, 1000.0).0, StatusCode::OK);
        let (status, text) = judge_heartbeat(875.0, 1000.0);
        assert_eq!(status, StatusCode::SERVICE_UNAVAILABLE);
        assert_eq!(text, "decoding has stood still for 2 min 05 s\n");
    }
}
