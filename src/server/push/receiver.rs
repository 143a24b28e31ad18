//! One request to the receiver, and what its answer means.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use axum::body::{Body, Bytes, to_bytes};
use axum::http::{HeaderValue, Request, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio_rustls::TlsConnector;

use super::PushUrl;
use crate::os::timeouts;
use crate::server::MetricsSettings;
use crate::server::client::trust;
use crate::server::http::token::read_secret;
use crate::text::printable;

const MAX_ANSWER_BYTES: usize = 16 << 10;
const MAX_QUOTED_CHARACTERS: usize = 200;

pub struct Receiver {
    url: PushUrl,
    authorization: Option<HeaderValue>,
    tls: Option<TlsConnector>,
    connection: Option<SendRequest<Body>>,
}

/// Each says why.
pub enum Failure {
    /// The same request may succeed later, and not before the receiver has said, if it has.
    Passing(String, Option<Duration>),
    /// The specification forbids sending it again.
    Refused(String),
}

impl Receiver {
    /// Reads the secret and the certificates. `None` unless `metrics.push` is set.
    pub fn new(settings: &MetricsSettings) -> anyhow::Result<Option<Receiver>> {
        let Some(url) = settings.push.clone() else { return Ok(None) };
        let prepare = || {
            let ca_file = settings.push_ca_file.as_deref();
            ensure!(url.endpoint.is_tls() || ca_file.is_none(), "a CA file needs an https URL");
            let tls = url.endpoint.is_tls().then(|| trust::connector(ca_file)).transpose()?;
            Ok((authorization(&url, settings)?, tls))
        };
        let (authorization, tls) = prepare().with_context(|| format!("cannot push to {url}"))?;
        Ok(Some(Receiver { url, authorization, tls, connection: None }))
    }

    /// If it is cancelled, the next call makes a new connection.
    pub async fn send(&mut self, body: Bytes) -> Result<(), Failure> {
        let answer = tokio::time::timeout(timeouts::PUSH_REQUEST, self.exchange(body)).await;
        let (status, retry_after, text) = match answer {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => return Err(Failure::Passing(format!("{error:#}"), None)),
            Err(_) => return Err(Failure::Passing("it does not answer".into(), None)),
        };
        let line = text.lines().next().unwrap_or_default().trim();
        let quoted: String = line.chars().take(MAX_QUOTED_CHARACTERS).collect();
        let mut cause = format!("it answers {status}");
        if !quoted.is_empty() && !quoted.starts_with('<') {
            cause += &format!(" ({})", printable(&quoted));
        }
        match status {
            _ if status.is_success() => Ok(()),
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(Failure::Passing(cause, retry_after))
            }
            _ => Err(Failure::Refused(cause)),
        }
    }

    async fn exchange(
        &mut self,
        body: Bytes,
    ) -> anyhow::Result<(StatusCode, Option<Duration>, String)> {
        let mut request = Request::post(&self.url.path)
            .header(header::HOST, &self.url.authority)
            .header(header::CONTENT_TYPE, "application/x-protobuf")
            .header(header::CONTENT_ENCODING, "snappy")
            .header(header::USER_AGENT, concat!("fxtail/", env!("CARGO_PKG_VERSION")))
            .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        if let Some(value) = &self.authorization {
            request = request.header(header::AUTHORIZATION, value);
        }
        let mut connection = match self.connection.take().filter(|open| !open.is_closed()) {
            Some(open) => open,
            None => self.connect().await?,
        };
        connection.ready().await?;
        let (head, answer) =
            connection.send_request(request.body(body.into())?).await?.into_parts();
        let text = to_bytes(Body::new(answer), MAX_ANSWER_BYTES).await.unwrap_or_default();
        self.connection = Some(connection);
        let seconds =
            head.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Ok((head.status, seconds.map(Duration::from_secs), String::from_utf8_lossy(&text).into()))
    }

    async fn connect(&self) -> anyhow::Result<SendRequest<Body>> {
        let stream = self.url.endpoint.open(self.tls.as_ref(), "--push-ca-file").await?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }
}

impl fmt::Display for Receiver {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.url.fmt(out)
    }
}

fn authorization(url: &PushUrl, settings: &MetricsSettings) -> anyhow::Result<Option<HeaderValue>> {
    let read = |file: &Path| {
        let checked = read_secret(file).and_then(|secret| {
            ensure!(
                !secret.is_empty() && !secret.contains(char::is_control),
                "it must hold one line"
            );
            Ok(secret)
        });
        checked.with_context(|| format!("cannot use {}", file.display()))
    };
    let text = match (&settings.push_token_file, &url.user, &settings.push_password_file) {
        (None, None, None) => return Ok(None),
        (Some(file), None, None) => format!("Bearer {}", read(file)?),
        (None, Some(user), Some(file)) => {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", read(file)?)))
        }
        _ => bail!(
            "give either --push-token-file, or --push-password-file with the user in the URL, as \
             in https://USER@HOST/PATH"
        ),
    };
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    Ok(Some(value))
}
