//! The URL of a receiver, as users write it.

use std::fmt;
use std::str::FromStr;

use axum::http::Uri;
use serde::{Deserialize, Serialize};

use crate::server::client::Endpoint;

/// Where Prometheus and VictoriaMetrics take remote write.
const USUAL_PATH: &str = "/api/v1/write";

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct PushUrl {
    text: String,
    pub(super) endpoint: Endpoint,
    /// The host, with the port if the URL has one.
    pub(super) authority: String,
    /// With the query.
    pub(super) path: String,
    pub(super) user: Option<String>,
}

impl FromStr for PushUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<PushUrl, Self::Err> {
        const EXPECTED: &str = "expected a URL such as http://HOST:9090/api/v1/write";
        let uri: Uri = text.trim().parse().map_err(|_| EXPECTED)?;
        let (tls, usual_port) = match uri.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err(EXPECTED),
        };
        let whole = uri.authority().ok_or(EXPECTED)?.as_str();
        let (user, authority) = match whole.rsplit_once('@') {
            Some((user, rest)) => (Some(user.replace("%40", "@")), rest),
            None => (None, whole),
        };
        if user.as_ref().is_some_and(|user| user.contains(':')) {
            return Err("other users can read a command line, so put the password in a file, and \
                        give --push-password-file");
        }
        let host = uri.host().filter(|host| !host.is_empty()).ok_or(EXPECTED)?;
        let port = if authority == host { usual_port } else { uri.port_u16().ok_or(EXPECTED)? };
        let mut path = if uri.path() == "/" { USUAL_PATH } else { uri.path() }.to_owned();
        path.extend(uri.query().map(|query| format!("?{query}")));
        let endpoint = Endpoint::Tcp { host: host.trim_matches(['[', ']']).into(), port, tls };
        Ok(PushUrl { text: text.into(), endpoint, authority: authority.into(), path, user })
    }
}

/// For the log, so without the query, which may hold a key.
impl fmt::Display for PushUrl {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let scheme = if self.endpoint.is_tls() { "https" } else { "http" };
        let path = self.path.split('?').next().unwrap_or_default();
        write!(out, "{scheme}://{}{path}", self.authority)
    }
}

impl TryFrom<String> for PushUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<PushUrl, Self::Error> {
        text.parse()
    }
}

impl From<PushUrl> for String {
    fn from(url: PushUrl) -> String {
        url.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_completed_and_shown_without_what_may_be_secret() {
        let shown = |text: &str| text.parse::<PushUrl>().map(|url| url.to_string());
        assert_eq!(shown("http://front:9090").unwrap(), "http://front:9090/api/v1/write");
        assert_eq!(shown("https://12@[::1]/push?key=k").unwrap(), "https://[::1]/push");
        assert!(shown("https://12:secret@cloud/push").unwrap_err().contains("password-file"));
        for wrong in ["front:9090", "ftp://front", "http://front:99999", "http://:1", ""] {
            assert!(shown(wrong).unwrap_err().starts_with("expected a URL"), "{wrong}");
        }
    }
}
