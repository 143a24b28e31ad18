//! HTTP, access control and metrics, from the board alone.

use serde::{Deserialize, Serialize};

use crate::board::BoardFeed;

/// The `[server]` section of the configuration.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {}

/// The `[metrics]` section of the configuration.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {}

/// The flags that override both sections.
#[derive(clap::Args)]
pub struct Flags {
    /// Address to serve on [default: 127.0.0.1:19430]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

impl Flags {
    pub fn apply(self, _server: &mut ServerSettings, _metrics: &mut MetricsSettings) {}
}

/// What to do when the default port is taken. An address that the user chose is never changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TakenPort {
    Fail,
    TakeAnother,
}

/// Serves on a thread of its own until dropped.
pub struct Server {}

impl Server {
    pub fn start(
        _server: &ServerSettings,
        _metrics: &MetricsSettings,
        _taken_port: TakenPort,
        _board: BoardFeed,
    ) -> anyhow::Result<Server> {
        anyhow::bail!("the server is not built yet")
    }

    /// The TCP address that is served, if any.
    pub fn address(&self) -> Option<std::net::SocketAddr> {
        None
    }

    /// Where a browser finds the page, without any token.
    pub fn url(&self) -> String {
        String::new()
    }
}
