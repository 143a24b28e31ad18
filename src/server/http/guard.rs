//! The checks that every request passes before it reaches a route.

use std::sync::Arc;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::clients::Client;
use super::listener::{Listener, is_loopback};
use super::site::Site;
use super::token::Token;
use crate::server::source::Visibility;
use crate::server::{ClientRefusal, Counters, ServerSettings};

/// By this `Server` header, `doctor` knows that a taken port is another fxtail's.
pub const SERVER_NAME: &str = "fxtail";
const SIGN_IN_PAGE: &str = include_str!("sign-in.html");

pub struct Guard {
    site: Site,
    token: Option<Token>,
    scrape_token: Option<Token>,
    open_metrics: bool,
    /// Nothing but the scrape token keeps the network from every job.
    relies_on_scrape_token: bool,
    on_network: bool,
    tls: bool,
    max_body_size: u64,
    counters: Arc<Counters>,
}

impl Guard {
    pub fn new(
        settings: &ServerSettings,
        listener: &Listener,
        [token, scrape_token]: [Option<Token>; 2],
        counters: Arc<Counters>,
    ) -> Guard {
        let (host, on_network, tls) = match listener {
            Listener::Tcp { host, address, .. } => {
                (Some(host.as_str()), !is_loopback(*address), settings.tls_key.is_some())
            }
            Listener::Unix { .. } => (None, false, false),
        };
        Guard {
            site: Site::new(&settings.allowed_hosts, &settings.allowed_origins, host),
            token,
            scrape_token,
            open_metrics: settings.open_metrics,
            relies_on_scrape_token: on_network
                && !settings.is_per_user()
                && !settings.allow_unauthenticated,
            on_network,
            tls,
            max_body_size: settings.max_request_size.as_u64(),
            counters,
        }
    }

    pub fn protect(self, routes: Router) -> Router {
        routes.layer(middleware::from_fn_with_state(Arc::new(self), intercept))
    }

    fn is_scrape_with_token(&self, request: &Request) -> bool {
        request.uri().path() == "/metrics"
            && self.scrape_token.as_ref().is_some_and(|token| token.is_in(request))
    }

    /// Whether a request that has shown no valid token is refused for that.
    fn needs_token(&self, request: &Request) -> bool {
        match request.uri().path() {
            "/healthz" => false,
            "/metrics" if self.open_metrics => false,
            // Prometheus shows a refusal as a target that is down, and an empty answer as all well.
            "/metrics" if self.token.is_none() && self.scrape_token.is_some() => {
                self.relies_on_scrape_token
                    || request.headers().contains_key(header::AUTHORIZATION)
                    || request.extensions().get() == Some(&Visibility::Nothing)
            }
            _ => self.token.is_some(),
        }
    }

    /// Gives the cookie to set, if the request is a browser's following a link with the token.
    fn check(&self, request: &Request) -> Result<Option<String>, (StatusCode, ClientRefusal)> {
        let headers = request.headers();
        let path = request.uri().path();
        if request.body().size_hint().lower() > self.max_body_size {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, ClientRefusal::RequestSize));
        }
        let host = headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()));
        let host = host.transpose().map_err(|_| (StatusCode::FORBIDDEN, ClientRefusal::Host))?;
        let is_signed_in = self.token.as_ref().is_some_and(|token| token.is_in(request));
        // A node has names that it does not know, and a stranger's page does not have the token.
        let has_token = is_signed_in || self.is_scrape_with_token(request);
        let any_host = self.on_network && has_token;
        if !any_host && host.as_ref().is_some_and(|host| !self.site.has_host(host)) {
            return Err((StatusCode::FORBIDDEN, ClientRefusal::Host));
        }
        let is_ours = |origin: &HeaderValue| {
            origin.to_str().is_ok_and(|origin| self.site.has_origin(origin, host.as_ref()))
        };
        if !headers.get_all(header::ORIGIN).iter().all(is_ours) {
            return Err((StatusCode::FORBIDDEN, ClientRefusal::Origin));
        }
        if !has_token && self.needs_token(request) {
            return Err((StatusCode::UNAUTHORIZED, ClientRefusal::Token));
        }
        let client = request.extensions().get::<Arc<Client>>();
        if path == "/ws" {
            // A request without an upgrade only asks whether there is room.
            let has_room = match client {
                Some(client) if headers.contains_key(header::UPGRADE) => client.become_viewer(),
                Some(client) => client.could_become_viewer(),
                None => false,
            };
            if !has_room {
                return Err((StatusCode::SERVICE_UNAVAILABLE, ClientRefusal::Viewers));
            }
        }
        // A wrong token leaves the address bar too, if the browser has signed in before.
        if path != "/" || !is_signed_in || !has_token_in_link(request) {
            return Ok(None);
        }
        let proxied_tls = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let port = host.and_then(|host| host.port_u16());
        Ok(self.token.as_ref().map(|token| token.cookie(port, self.tls || proxied_tls)))
    }
}

async fn intercept(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    if guard.is_scrape_with_token(&request) {
        request.extensions_mut().insert(Visibility::All);
    }
    let mut response = match guard.check(&request) {
        Ok(None) => next.run(request).await,
        // The token leaves the address bar. The target is relative, to stay behind a prefix.
        Ok(Some(cookie)) => ([(header::SET_COOKIE, cookie)], Redirect::to("./")).into_response(),
        Err((status, refusal)) => {
            guard.counters.count(refusal);
            (status, explain(refusal, &request)).into_response()
        }
    };
    let headers = response.headers_mut();
    headers.insert(header::SERVER, HeaderValue::from_static(SERVER_NAME));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

fn explain(refusal: ClientRefusal, request: &Request) -> Response {
    let text = format!("{}\n", refusal.explanation());
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer realm=\"fxtail\"")];
    match refusal {
        ClientRefusal::Token => {
            let cause = token_problem(request);
            if request.uri().path() == "/" {
                let page = SIGN_IN_PAGE.replace("CAUSE", cause.unwrap_or("A token is needed."));
                (challenge, Html(page)).into_response()
            } else {
                (challenge, cause.map_or(text, |cause| format!("{cause}\n"))).into_response()
            }
        }
        ClientRefusal::Viewers => ([(header::RETRY_AFTER, "5")], text).into_response(),
        _ => text.into_response(),
    }
}

fn has_token_in_link(request: &Request) -> bool {
    request.uri().query().unwrap_or_default().split('&').any(|it| it.starts_with("token="))
}

/// What is wrong with the token of a request that was refused, if it showed one.
fn token_problem(request: &Request) -> Option<&'static str> {
    let headers = request.headers();
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    if has_token_in_link(request) || headers.contains_key(header::AUTHORIZATION) {
        Some("That token is wrong.")
    } else if Token::was_shown_before(request, host.and_then(|host| host.port_u16())) {
        Some("The token has changed since you signed in, so the new one is needed.")
    } else {
        None
    }
}
