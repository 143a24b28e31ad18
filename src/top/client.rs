//! Connects to a daemon, and reads its messages.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::StreamExt;
use tokio_rustls::TlsConnector;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::{HeaderValue, StatusCode, header};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::message;
use super::target::NodeAddress;
use crate::api::message::Update;
use crate::server::client::trust;
use crate::server::http::listener::Stream;
use crate::server::http::token;

const LONGEST_QUOTED_REFUSAL: usize = 200;

pub(super) type Socket = WebSocketStream<Box<dyn Stream>>;

pub struct Client {
    authorization: Option<HeaderValue>,
    tls: Option<TlsConnector>,
    pub(super) timeout: Duration,
}

impl Client {
    pub fn new(
        targets: &[NodeAddress],
        token_file: Option<&Path>,
        ca_file: Option<&Path>,
        timeout: Duration,
    ) -> anyhow::Result<Client> {
        let read = |file: &Path| {
            authorization(file).with_context(|| format!("cannot use {}", file.display()))
        };
        let needs_tls = targets.iter().any(|target| target.endpoint.is_tls());
        ensure!(needs_tls || ca_file.is_none(), "--ca-file is given, but no URL begins with https");
        Ok(Client {
            authorization: token_file.map(read).transpose()?,
            tls: needs_tls.then(|| trust::connector(ca_file)).transpose()?,
            timeout,
        })
    }

    pub(super) async fn connect(&self, target: &NodeAddress) -> anyhow::Result<Socket> {
        self.in_time(async {
            let mut request = target.url.as_str().into_client_request()?;
            if let Some(value) = &self.authorization
                && !target.has_token
            {
                request.headers_mut().insert(header::AUTHORIZATION, value.clone());
            }
            let stream = target.endpoint.open(self.tls.as_ref(), "--ca-file").await?;
            Ok(tokio_tungstenite::client_async(request, stream).await.map_err(refusal)?.0)
        })
        .await
    }

    pub(super) async fn receive(&self, socket: &mut Socket) -> anyhow::Result<Update> {
        self.in_time(async {
            loop {
                match socket.next().await {
                    Some(Ok(Message::Text(text))) => match message::parse(&text)? {
                        Some(update) => return Ok(update),
                        None => continue,
                    },
                    Some(Ok(Message::Close(_)) | Err(Error::Protocol(_))) | None => {
                        bail!("the daemon closed the connection")
                    }
                    Some(Ok(_)) => {}
                    Some(Err(error)) => bail!("{error}"),
                }
            }
        })
        .await
    }

    async fn in_time<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let outcome = tokio::time::timeout(self.timeout, work).await;
        outcome
            .map_err(|_| anyhow!("no answer for {}", humantime::format_duration(self.timeout)))?
    }
}

fn authorization(file: &Path) -> anyhow::Result<HeaderValue> {
    let token = token::read_word(file)?;
    ensure!(!token.is_empty(), "it holds no token");
    let value = HeaderValue::try_from(format!("Bearer {token}"));
    value.ok().context("a token is one line of text")
}

fn refusal(error: Error) -> anyhow::Error {
    let Error::Http(response) = error else {
        return anyhow!("no WebSocket answers (if the daemon has TLS, use https): {error}");
    };
    let body = String::from_utf8_lossy(response.body().as_deref().unwrap_or_default());
    // A daemon gives one sentence; anything else may give a page.
    let sentence = body.trim().trim_end_matches('.');
    match response.status() {
        StatusCode::UNAUTHORIZED => anyhow!("the token is missing or wrong; see --token-file"),
        status if (1..=LONGEST_QUOTED_REFUSAL).contains(&sentence.len()) => {
            anyhow!("{status}: {sentence}")
        }
        status => anyhow!("{status}"),
    }
}
