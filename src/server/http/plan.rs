//! Settings turned into sockets and secrets. Whatever is broken stops the start: access fails closed.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, bail};
use tokio_rustls::TlsAcceptor;

use super::listener::{Address, Listener, is_loopback};
use super::peer::PerUser;
use super::tls;
use super::token::Token;
use crate::server::{ServerSettings, TakenPort};

pub const DEFAULT_PORT: u16 = 19430;

/// What an address serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    Everything,
    Metrics,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the address is in use, perhaps by another fxtail; choose one with --listen (port 0 takes any that is free)"
)]
pub struct AddressInUse(pub SocketAddr);

pub struct ListeningPlan {
    pub listeners: Vec<(Offer, Listener)>,
    pub token: Option<Token>,
    pub scrape_token: Option<Token>,
    pub tls: Option<TlsAcceptor>,
    pub per_user: Option<Arc<PerUser>>,
}

impl ListeningPlan {
    pub fn new(settings: &ServerSettings, taken_port: TakenPort) -> anyhow::Result<ListeningPlan> {
        let token = settings.token_file.as_deref().map(Token::read).transpose()?;
        let scrape_token = settings.scrape_token_file.as_deref().map(Token::read).transpose()?;
        let tls = match (&settings.tls_certificate, &settings.tls_key) {
            (Some(certificate), Some(key)) => Some(tls::acceptor(certificate, key)?),
            (None, None) => None,
            _ => bail!("TLS needs both tls_certificate and tls_key"),
        };
        let per_user = PerUser::new(settings).map(Arc::new);
        let main = match &settings.listen {
            Some(address) => listen(address, Offer::Everything, settings, taken_port)?,
            None => Some(listen_by_default(DEFAULT_PORT, taken_port)?),
        };
        let metrics = settings.metrics_listen.as_ref().unwrap_or(&Address::Off);
        let metrics = listen(metrics, Offer::Metrics, settings, taken_port)?;
        let listeners = [(Offer::Everything, main), (Offer::Metrics, metrics)];
        let listeners = listeners.into_iter().filter_map(|(offer, socket)| Some((offer, socket?)));
        Ok(ListeningPlan { listeners: listeners.collect(), token, scrape_token, tls, per_user })
    }

    fn main(&self) -> Option<&Listener> {
        let found = self.listeners.iter().find(|(offer, _)| *offer == Offer::Everything);
        found.map(|(_, listener)| listener)
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.main()?.tcp_address()
    }

    pub fn url(&self) -> String {
        self.main().map(|listener| self.url_of(listener)).unwrap_or_default()
    }

    pub fn url_of(&self, listener: &Listener) -> String {
        match listener {
            Listener::Tcp { address, .. } => {
                let scheme = if self.tls.is_some() { "https" } else { "http" };
                format!("{scheme}://{}", reachable(*address))
            }
            Listener::Unix { file, .. } => format!("unix:{}", file.0.display()),
        }
    }
}

/// A browser does not open an address that stands for all of a machine's.
pub fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

fn listen(
    address: &Address,
    offer: Offer,
    settings: &ServerSettings,
    taken_port: TakenPort,
) -> anyhow::Result<Option<Listener>> {
    let gives_way = |outcome: &io::Result<Listener>| {
        let is_taken = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
        is_taken && taken_port == TakenPort::GiveWay
    };
    let failure = || format!("cannot listen on {}", String::from(address.clone()));
    let listener = match address {
        Address::Off => return Ok(None),
        Address::Unix(path) => Listener::unix(path, settings.socket_mode),
        Address::Tcp(text) => {
            let mut candidates: Vec<_> = text.to_socket_addrs().with_context(failure)?.collect();
            if !candidates.iter().copied().all(is_loopback) {
                check_exposure(offer, settings).with_context(failure)?;
            }
            let host = text.rsplit_once(':').map_or("", |(host, _)| host);
            let mut outcome = Listener::tcp(host, &candidates);
            if gives_way(&outcome) {
                candidates.iter_mut().for_each(|candidate| candidate.set_port(0));
                outcome = Listener::tcp(host, &candidates);
            }
            if let (Err(error), Some(&taken)) = (&outcome, candidates.first())
                && error.kind() == ErrorKind::AddrInUse
            {
                return Err(AddressInUse(taken)).with_context(failure);
            }
            outcome
        }
    };
    if gives_way(&listener) {
        return Ok(None);
    }
    listener.map(Some).with_context(failure)
}

/// Whether an address beyond loopback is meant to be served as the settings stand.
fn check_exposure(offer: Offer, settings: &ServerSettings) -> anyhow::Result<()> {
    match offer {
        _ if settings.token_file.is_some() || settings.allow_unauthenticated => Ok(()),
        Offer::Metrics if settings.open_metrics || settings.scrape_token_file.is_some() => Ok(()),
        Offer::Metrics => bail!(
            "it is beyond loopback, and there is no token: set scrape_token_file, or open_metrics \
             to show the metrics to the whole network"
        ),
        // The page shows nothing to another machine then.
        Offer::Everything if settings.scrape_token_file.is_some() && settings.is_per_user() => {
            Ok(())
        }
        Offer::Everything => bail!(
            "it is beyond loopback, and there is no token: give --token-file, or \
             --allow-unauthenticated to show every job to the whole network"
        ),
    }
}

fn listen_by_default(port: u16, taken_port: TakenPort) -> anyhow::Result<Listener> {
    let on = |port| Listener::tcp("localhost", &[(Ipv4Addr::LOCALHOST, port).into()]);
    match on(port) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => match taken_port {
            TakenPort::TakeAnother | TakenPort::GiveWay => {
                on(0).context("cannot listen on any port of 127.0.0.1")
            }
            TakenPort::Fail => Err(AddressInUse((Ipv4Addr::LOCALHOST, port).into()))
                .with_context(|| format!("cannot listen on 127.0.0.1:{port}")),
        },
        outcome => outcome.with_context(|| format!("cannot listen on 127.0.0.1:{port}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taken_default_port_is_changed_only_on_request() {
        let holder = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let taken = holder.local_addr().unwrap();
        let moved = listen_by_default(taken.port(), TakenPort::TakeAnother).unwrap();
        let moved = moved.tcp_address().unwrap();
        assert!(is_loopback(moved) && moved.port() != taken.port());

        let refusal = listen_by_default(taken.port(), TakenPort::Fail).err().unwrap();
        assert!(format!("{refusal:#}").contains("--listen"), "{refusal:#}");

        let listen = Some(Address::Tcp(taken.to_string()));
        let chosen = ServerSettings { listen, ..ServerSettings::default() };
        assert!(ListeningPlan::new(&chosen, TakenPort::TakeAnother).is_err());
    }

    #[test]
    fn exposure_needs_a_token_or_consent() {
        let allowed = |text: &str| {
            let settings = toml::from_str(text).unwrap();
            [Offer::Everything, Offer::Metrics]
                .map(|offer| check_exposure(offer, &settings).is_ok())
        };
        assert_eq!(allowed(""), [false, false]);
        assert_eq!(allowed("open_metrics = true"), [false, true]);
        assert_eq!(allowed("token_file = 'token'"), [true, true]);
        assert_eq!(allowed("allow_unauthenticated = true"), [true, true]);
        assert_eq!(allowed("scrape_token_file = 'token'"), [true, true]);
        assert_eq!(allowed("scrape_token_file = 'token'\nper_user = false"), [false, true]);
        assert_eq!(allowed("scrape_token_file = 'token'\nopen_metrics = true"), [false, true]);
    }
}
