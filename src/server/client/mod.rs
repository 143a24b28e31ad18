//! Connects to another server: `top` to a daemon, and a push to its receiver.

pub mod trust;

use std::path::PathBuf;

use anyhow::Context;
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;

use super::http::listener::Stream;

#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    Tcp { host: String, port: u16, tls: bool },
    Unix(PathBuf),
}

impl Endpoint {
    pub fn is_tls(&self) -> bool {
        matches!(self, Endpoint::Tcp { tls: true, .. })
    }

    /// `ca_setting` is the flag or key that names the certificates to trust, for the error.
    pub async fn open(
        &self,
        tls: Option<&TlsConnector>,
        ca_setting: &str,
    ) -> anyhow::Result<Box<dyn Stream>> {
        let (host, port) = match self {
            Endpoint::Unix(path) => return Ok(Box::new(UnixStream::connect(path).await?)),
            Endpoint::Tcp { host, port, .. } => (host, *port),
        };
        let stream = TcpStream::connect((host.as_str(), port)).await?;
        stream.set_nodelay(true)?;
        let Some(connector) = tls.filter(|_| self.is_tls()) else { return Ok(Box::new(stream)) };
        let secured = connector.connect(host.clone().try_into()?, stream).await;
        Ok(Box::new(
            secured.with_context(|| format!("TLS failed (see {ca_setting}, or try http)"))?,
        ))
    }
}
