//! Which `Host` and `Origin` headers are ours. Both keep other web sites from reading through a browser.

use std::net::IpAddr;

use axum::http::Uri;
use axum::http::uri::Authority;
use serde::{Deserialize, Serialize};

/// A host name, or all the names under a domain: "*.example.org".
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct HostPattern(String);

impl TryFrom<String> for HostPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<HostPattern, Self::Error> {
        let name = text.strip_prefix("*.").unwrap_or(&text);
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if name.is_empty() || !name.chars().all(allowed) {
            return Err("expected a name with no port, such as node1.example.org or *.example.org");
        }
        Ok(HostPattern(normal(&text)))
    }
}

impl HostPattern {
    fn matches(&self, name: &str) -> bool {
        self.0.strip_prefix('*').map_or(self.0 == name, |domain| name.ends_with(domain))
    }
}

/// The site of a page.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct PageOrigin {
    secure: bool,
    host: String,
    port: u16,
}

impl PageOrigin {
    fn parse(text: &str) -> Option<PageOrigin> {
        let uri: Uri = text.parse().ok()?;
        let secure = match uri.scheme_str()? {
            "http" => false,
            "https" => true,
            _ => return None,
        };
        let origin = PageOrigin::of(secure, uri.authority()?);
        (uri.path() == "/" && !origin.host.contains('*')).then_some(origin)
    }

    fn of(secure: bool, authority: &Authority) -> PageOrigin {
        let port = authority.port_u16().unwrap_or(if secure { 443 } else { 80 });
        PageOrigin { secure, host: normal(authority.host()), port }
    }
}

impl TryFrom<String> for PageOrigin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<PageOrigin, Self::Error> {
        PageOrigin::parse(&text).ok_or("expected a site with no path, such as https://example.org")
    }
}

impl From<PageOrigin> for String {
    fn from(PageOrigin { secure, host, port }: PageOrigin) -> String {
        format!("{}://{host}:{port}", if secure { "https" } else { "http" })
    }
}

fn normal(name: &str) -> String {
    name.trim_end_matches('.').to_ascii_lowercase()
}

pub struct Site {
    names: Vec<HostPattern>,
    origins: Vec<PageOrigin>,
}

impl Site {
    /// `listen_host` is the name in the address that is served.
    pub fn new(hosts: &[HostPattern], origins: &[PageOrigin], listen_host: Option<&str>) -> Site {
        let machine = crate::os::host::name();
        let own = ["localhost", "*.localhost", machine].into_iter();
        let own = own.chain(machine.split('.').next()).chain(listen_host);
        let proxies = origins.iter().map(|origin| origin.host.as_str());
        let names = own.chain(proxies).map(|name| HostPattern(normal(name)));
        Site { names: names.chain(hosts.iter().cloned()).collect(), origins: origins.to_vec() }
    }

    /// A stranger can point a name of theirs at this machine, but not an address. The port is
    /// free, since a tunnel changes it.
    pub fn has_host(&self, host: &Authority) -> bool {
        let name = normal(host.host());
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.names.iter().any(|pattern| pattern.matches(&name))
    }

    /// Another port of the same host is another site: on a shared node, another user's.
    pub fn has_origin(&self, origin: &str, host: Option<&Authority>) -> bool {
        PageOrigin::parse(origin).is_some_and(|origin| {
            self.origins.contains(&origin)
                || host.is_some_and(|host| PageOrigin::of(origin.secure, host) == origin)
        })
    }
}
