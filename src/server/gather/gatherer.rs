//! The gathering process's side: admits the job's other processes, and takes their reports.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use subtle::ConstantTimeEq;
use tokio::io::AsyncRead;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::wire::{self, FromGatherer, FromReporter};
use super::{BrokenLinks, Invitation, RankLink, RemoteRun};
use crate::os::clock::unix_now;
use crate::os::timeouts;
use crate::server::http::listener::{Acceptor, Listener, Stream};
use crate::server::source::{Source, Visibility};

/// How many connections may be open that have not shown the secret yet.
const MAX_STRANGERS: usize = 256;
/// How old a message may seem if two clocks agree. It can be delayed, but not come from the future.
const AGREEING_SECONDS: Range<f64> = -0.05..2.0;
const LONGEST_PERIOD_SECONDS: f64 = 60.0;

/// Where the job's other processes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    ThisNode,
    Network,
}

struct Gatherer {
    tls: TlsAcceptor,
    secret: String,
    source: Source,
    broken_links: Arc<BrokenLinks>,
}

/// Takes reports on the current runtime for as long as that lasts.
pub fn listen(
    reach: Reach,
    source: Source,
    broken_links: Arc<BrokenLinks>,
) -> anyhow::Result<Invitation> {
    let (address, hosts) = match reach {
        Reach::ThisNode => (Ipv4Addr::LOCALHOST, vec![Ipv4Addr::LOCALHOST.to_string()]),
        Reach::Network => (Ipv4Addr::UNSPECIFIED, own_names()),
    };
    let listener = Listener::tcp("", &[(address, 0).into()]).context("cannot listen")?;
    let port = listener.tcp_address().map_or(0, |address| address.port());
    let (invitation, tls) = Invitation::new(hosts, port)?;
    let gatherer = Gatherer { tls, secret: invitation.secret.clone(), source, broken_links };
    tokio::spawn(Arc::new(gatherer).admit(listener.register()?));
    Ok(invitation)
}

/// The host's name, and its addresses for nodes that cannot resolve that.
fn own_names() -> Vec<String> {
    let interfaces = nix::ifaddrs::getifaddrs().into_iter().flatten();
    let addresses = interfaces.filter_map(|it| Some(it.address?.as_sockaddr_in()?.ip()));
    let routable = addresses.filter(|address| !address.is_loopback() && !address.is_link_local());
    let mut names = vec![crate::os::host::name().to_owned()];
    names.extend(routable.map(|address| address.to_string()));
    names
}

impl Gatherer {
    async fn admit(self: Arc<Self>, acceptor: Acceptor) {
        let strangers = Arc::new(Semaphore::new(MAX_STRANGERS));
        loop {
            let place = strangers.clone().acquire_owned().await;
            let Ok((stream, peer)) = acceptor.accept().await else {
                // Most likely, no file descriptor is left.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let gatherer = self.clone();
            tokio::spawn(async move {
                let greeted = timeout(timeouts::RANK_MESSAGE, gatherer.greet(stream)).await;
                drop(place);
                let error = match greeted {
                    Ok(Ok(stream)) => gatherer.attend(stream).await,
                    Ok(Err(error)) => error,
                    Err(elapsed) => elapsed.into(),
                };
                tracing::debug!("{peer:?} reports no runs from now on: {error:#}");
            });
        }
    }

    async fn greet(&self, stream: Box<dyn Stream>) -> anyhow::Result<TlsStream<Box<dyn Stream>>> {
        let mut stream = self.tls.accept(stream).await?;
        let shown: String = wire::receive(&mut stream, wire::MAX_GREETING_BYTES).await?;
        ensure!(bool::from(shown.as_bytes().ct_eq(self.secret.as_bytes())), "a wrong secret");
        wire::send(&mut stream, &FromGatherer::Welcome).await?;
        Ok(stream)
    }

    /// Returns why the connection has ended.
    async fn attend(&self, stream: TlsStream<Box<dyn Stream>>) -> anyhow::Error {
        let (mut incoming, outgoing) = tokio::io::split(stream);
        let (link, asking) = RankLink::over(outgoing);
        let mut rank = None;
        let outcome = tokio::select! {
            outcome = self.take_reports(&mut incoming, &link, &mut rank) => outcome,
            never = asking => match never {},
        };
        self.source.remote.lose(&link);
        if let Some(rank) = rank {
            self.broken_links.note_broken(rank);
        }
        outcome.err().unwrap_or_else(|| anyhow::anyhow!("the link is closed"))
    }

    async fn take_reports(
        &self,
        incoming: &mut (impl AsyncRead + Unpin),
        link: &Arc<RankLink>,
        rank: &mut Option<u32>,
    ) -> anyhow::Result<()> {
        let mut patience = timeouts::RANK_MESSAGE;
        let mut shift = 0.0;
        loop {
            match timeout(patience, wire::receive(incoming, wire::MAX_MESSAGE_BYTES)).await?? {
                FromReporter::Answer { question, messages } => link.deliver(question, messages),
                FromReporter::Rank(told) => *rank = Some(told),
                FromReporter::Survey => {
                    let runs = self.source.board(Visibility::All).runs;
                    link.tell(FromGatherer::Surveyed { runs });
                }
                FromReporter::Report { time, period_seconds, changed, withdrawn, .. } => {
                    // An earlier link to the same rank may have timed out since this one began.
                    if let Some(rank) = *rank {
                        self.broken_links.note_working(rank);
                    }
                    let period = period_seconds.clamp(0.0, LONGEST_PERIOD_SECONDS);
                    patience = timeouts::RANK_MESSAGE + Duration::from_secs_f64(period);
                    shift = clock_shift(shift, unix_now() - time);
                    withdrawn.iter().for_each(|id| self.source.remote.remove(id));
                    for run in changed {
                        let entry = if run.has_entry {
                            let text = wire::receive_text(incoming, wire::MAX_MESSAGE_BYTES);
                            Some(timeout(timeouts::RANK_MESSAGE, text).await??)
                        } else {
                            None
                        };
                        self.source.remote.update(RemoteRun::new(run.outline, entry, shift, link));
                    }
                }
            }
        }
    }
}

/// What to add to a reporter's times, given how far behind its latest message seemed. It stands
/// still if it can, so that starts do not wander, and entries are passed on as they came.
fn clock_shift(current: f64, seen: f64) -> f64 {
    if AGREEING_SECONDS.contains(&(seen - current)) { current } else { seen }
}

#[cfg(test)]
mod tests {
    use super::clock_shift;

    #[test]
    fn a_skewed_clock_is_corrected_and_a_delay_is_not() {
        assert_eq!(clock_shift(0.0, 0.3), 0.0);
        assert_eq!(clock_shift(0.0, -0.002), 0.0);
        assert_eq!(clock_shift(0.0, 300.0), 300.0);
        assert_eq!(clock_shift(300.0, 300.2), 300.0);
        assert_eq!(clock_shift(0.0, -0.5), -0.5);
    }
}
