//! Where a daemon is, from the ways in which people write it.

use anyhow::{Context, bail, ensure};
use tokio_tungstenite::tungstenite::http::Uri;

use crate::server::client::Endpoint;
use crate::server::http::plan::DEFAULT_PORT;
use crate::text::printable;

pub const DEFAULT_URL: &str = "http://127.0.0.1:19430";

#[derive(Debug, PartialEq)]
pub struct NodeAddress {
    /// For people, so without the token that a browser's link has.
    pub label: String,
    pub endpoint: Endpoint,
    /// What the WebSocket handshake asks for.
    pub url: String,
    pub has_token: bool,
}

impl NodeAddress {
    pub fn parse(text: &str) -> anyhow::Result<NodeAddress> {
        if let Some(path) = text.strip_prefix("unix:").or(text.starts_with('/').then_some(text)) {
            ensure!(!path.is_empty(), "unix: needs the path of a socket");
            return Ok(NodeAddress {
                label: printable(text).into(),
                endpoint: Endpoint::Unix(path.into()),
                url: "ws://localhost/ws".into(),
                has_token: false,
            });
        }
        let public = text.split('?').next().unwrap_or_default();
        NodeAddress::on_tcp(text).with_context(|| format!("{public:?} is no daemon's address"))
    }

    fn on_tcp(text: &str) -> anyhow::Result<NodeAddress> {
        let (tls, default_port, rest) = match text.split_once("://") {
            None => (false, DEFAULT_PORT, text),
            Some(("http" | "ws", rest)) => (false, 80, rest),
            Some(("https" | "wss", rest)) => (true, 443, rest),
            Some(_) => bail!("expected http, https, ws, wss or unix:PATH"),
        };
        let uri: Uri = format!("ws://{rest}").parse()?;
        let host = uri.host().filter(|host| !host.is_empty()).context("it names no host")?;
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        ensure!(!authority.contains('@'), "a user name is of no use; see --token-file");
        let port = if authority == host { Some(default_port) } else { uri.port_u16() };
        let port = port.context("the port is not a number up to 65535")?;

        let prefix = uri.path().trim_end_matches('/');
        let prefix = prefix.strip_suffix("/ws").unwrap_or(prefix);
        let mut parameters = uri.query().unwrap_or_default().split('&');
        let token = parameters.find(|parameter| parameter.starts_with("token="));
        let query = token.map(|token| format!("?{token}")).unwrap_or_default();
        Ok(NodeAddress {
            label: printable(&format!("{host}:{port}{prefix}")).into(),
            endpoint: Endpoint::Tcp { host: host.trim_matches(['[', ']']).into(), port, tls },
            url: format!("ws://{host}:{port}{prefix}/ws{query}"),
            has_token: token.is_some(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_an_address_leads_to_its_socket() {
        for (text, url, is_tls) in [
            (DEFAULT_URL, "ws://127.0.0.1:19430/ws", false),
            ("node1", "ws://node1:19430/ws", false),
            ("node1:8000", "ws://node1:8000/ws", false),
            ("ws://node1:8000/ws", "ws://node1:8000/ws", false),
            ("https://gate/node/7/", "ws://gate:443/node/7/ws", true),
            ("wss://[::1]:9/?a=b&token=x%20y#job", "ws://[::1]:9/ws?token=x%20y", true),
        ] {
            let target = NodeAddress::parse(text).unwrap();
            assert_eq!(target.url, url);
            assert!(matches!(target.endpoint, Endpoint::Tcp { tls, .. } if tls == is_tls));
            assert!(!target.label.contains("token"));
        }
        assert_eq!(
            NodeAddress::parse("unix:a.sock").unwrap().endpoint,
            Endpoint::Unix("a.sock".into())
        );
    }

    #[test]
    fn a_wrong_address_is_refused_without_its_token() {
        for text in ["", "unix:", "ftp://a", "a:99999/?token=secret", "a:b", "a b", "me@a", ":80"] {
            let error = format!("{:#}", NodeAddress::parse(text).unwrap_err());
            assert!(!error.contains("secret"), "{error}");
        }
    }
}
