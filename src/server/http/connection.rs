//! One connection, from its acceptance to its end: a single request, or a WebSocket.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::HttpBody;
use axum::http::{HeaderValue, Request, StatusCode, header};
use bytesize::ByteSize;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tower_service::Service;

use super::clients::{Client, Clients};
use super::listener::Peer;
use super::listener::{Acceptor, Stream};
use super::peer::PerUser;
use crate::server::source::Visibility;
use crate::server::{ClientRefusal, Counters};

/// How long a client gets to read the last words and close.
const FAREWELL: Duration = Duration::from_secs(1);

/// All that the connections to one address share.
pub struct Endpoint {
    pub routes: axum::Router,
    pub tls: Option<TlsAcceptor>,
    /// `None` if every client sees every run.
    pub per_user: Option<Arc<PerUser>>,
    pub clients: Arc<Clients>,
    pub counters: Arc<Counters>,
    pub max_request_size: ByteSize,
    pub timeout: Duration,
}

impl Endpoint {
    pub async fn admit(self, acceptor: Acceptor) {
        let endpoint = Arc::new(self);
        let mut warned = false;
        loop {
            match acceptor.accept().await {
                Ok((stream, peer)) => {
                    let client = Arc::new(endpoint.clients.admit());
                    tokio::spawn(endpoint.clone().serve(stream, peer, client));
                    // In a burst, those who came first are answered before they count as old.
                    tokio::task::yield_now().await;
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Most likely, no file descriptor is left.
                Err(error) => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!("cannot accept a connection: {error}");
                    }
                    endpoint.clients.evict_oldest();
                    sleep(Duration::from_millis(20)).await;
                }
            }
        }
    }

    async fn serve(self: Arc<Self>, mut stream: Box<dyn Stream>, peer: Peer, client: Arc<Client>) {
        let deadline = Instant::now() + self.timeout;
        if let Some(tls) = &self.tls {
            stream = tokio::select! {
                secured = tls.accept(stream) => match secured {
                    Ok(secured) => Box::new(secured),
                    Err(_) => return self.counters.count(ClientRefusal::Tls),
                },
                () = sleep_until(deadline) => return self.counters.count(ClientRefusal::Timeout),
                () = client.evicted() => return,
            };
        }
        self.exchange(stream, client, peer, deadline).await;
    }

    async fn exchange(
        &self,
        stream: Box<dyn Stream>,
        client: Arc<Client>,
        peer: Peer,
        deadline: Instant,
    ) {
        let asked_at = OnceLock::new();
        let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
            asked_at.get_or_init(Instant::now);
            let (routes, client, per_user) =
                (self.routes.clone(), client.clone(), self.per_user.clone());
            Box::pin(async move {
                request.extensions_mut().insert(match per_user {
                    Some(per_user) => per_user.visibility_of(peer).await,
                    None => Visibility::All,
                });
                answer(routes, request, client).await
            })
        });
        let mut connection = http1::Builder::new()
            .header_read_timeout(None)
            .half_close(true)
            .max_header_size(self.max_request_size.as_u64() as usize)
            .serve_connection(
                TokioIo::new(CountedStream { stream, _place: client.clone() }),
                service,
            )
            .with_upgrades();
        // The client has the same time again to take its answer.
        let too_slow = async {
            sleep_until(deadline).await;
            if let Some(&asked_at) = asked_at.get() {
                sleep_until(asked_at + self.timeout).await;
            }
        };
        let cut_short = tokio::select! {
            biased;
            outcome = &mut connection => {
                match outcome {
                    Err(error) if error.is_parse_too_large() => self.counters.count(ClientRefusal::RequestSize),
                    Err(error) if error.is_parse() => self.counters.count(ClientRefusal::Malformed),
                    _ => {}
                }
                None
            }
            () = too_slow => {
                self.counters.count(ClientRefusal::Timeout);
                Some((StatusCode::REQUEST_TIMEOUT, ClientRefusal::Timeout))
            }
            () = client.evicted() => Some((StatusCode::SERVICE_UNAVAILABLE, ClientRefusal::Connections)),
        };
        // A WebSocket has taken its stream away.
        let Some(mut stream) = connection.into_parts().map(|parts| parts.io.into_inner()) else {
            return;
        };
        client.hold_answer(0);
        let farewell = async {
            match cut_short {
                Some((status, refusal)) if asked_at.get().is_none() => {
                    refuse(&mut stream, status, refusal).await
                }
                Some(_) => Ok(()),
                None => drain(&mut stream).await,
            }
        };
        tokio::select! {
            _ = timeout(FAREWELL, farewell) => {}
            () = client.evicted() => {}
        }
    }
}

async fn answer(
    mut routes: axum::Router,
    mut request: Request<Incoming>,
    client: Arc<Client>,
) -> Result<axum::response::Response, std::convert::Infallible> {
    request.extensions_mut().insert(client.clone());
    let mut response = routes.call(request).await?;
    // Nothing is kept open between requests, so an idle server has no timer and no client.
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        client.hold_answer(response.body().size_hint().lower());
    }
    Ok(response)
}

/// Answers a client whose request never arrived in full.
async fn refuse(
    stream: &mut CountedStream,
    status: StatusCode,
    refusal: ClientRefusal,
) -> io::Result<()> {
    let text = refusal.explanation();
    let response = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: text/plain\r\n\
         content-length: {}\r\n\r\n{text}\n",
        text.len() + 1
    );
    stream.write_all(response.as_bytes()).await?;
    stream.shutdown().await
}

/// Closing with bytes unread would reset the connection, and the client might lose its answer.
async fn drain(stream: &mut CountedStream) -> io::Result<()> {
    let _ = stream.shutdown().await;
    tokio::io::copy(&mut stream.take(16 << 20), &mut tokio::io::sink()).await.map(drop)
}

/// A stream with its client's place, which therefore lasts as long as a WebSocket does.
struct CountedStream {
    stream: Box<dyn Stream>,
    _place: Arc<Client>,
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for CountedStream {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context, into: &mut ReadBuf) -> Polled<()> {
        Pin::new(&mut self.stream).poll_read(task, into)
    }
}

impl AsyncWrite for CountedStream {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context, bytes: &[u8]) -> Polled<usize> {
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    // Without vectored writes, hyper would copy each answer into a buffer of its own.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        slices: &[io::IoSlice],
    ) -> Polled<usize> {
        Pin::new(&mut self.stream).poll_write_vectored(task, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Polled<()> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Polled<()> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
