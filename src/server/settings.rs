//! The `[server]` and `[metrics]` sections of the configuration, and their flags.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::Unit;
use super::http::listener::{Address, SocketMode};
use super::http::site::{HostPattern, PageOrigin};
use super::push::PushUrl;

/// The `[server]` section of the configuration.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    /// `None` is the default address, whose port may be changed when it is taken.
    pub(super) listen: Option<Address>,
    pub(super) metrics_listen: Option<Address>,
    pub(super) socket_mode: SocketMode,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub(super) token_file: Option<PathBuf>,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub(super) scrape_token_file: Option<PathBuf>,
    pub(super) open_metrics: bool,
    /// [`ServerSettings::is_per_user`] says what `None` means.
    pub(super) per_user: Option<bool>,
    /// Names or uids of those who see every job under `per_user`, as root does.
    pub(super) privileged_users: Vec<String>,
    pub(super) allow_unauthenticated: bool,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub(super) tls_certificate: Option<PathBuf>,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub(super) tls_key: Option<PathBuf>,
    pub(super) allowed_hosts: Vec<HostPattern>,
    pub(super) allowed_origins: Vec<PageOrigin>,
    pub(super) max_viewers: usize,
    pub(super) max_connections: NonZeroUsize,
    #[serde(deserialize_with = "request_size")]
    pub(super) max_request_size: ByteSize,
    #[serde(deserialize_with = "period", serialize_with = "humantime_serde::serialize")]
    pub(super) request_timeout: Duration,
    /// The systemd unit that this daemon is, if it is one.
    #[serde(skip)]
    pub unit: Option<Unit>,
}

impl ServerSettings {
    /// Whether each client sees only its own user's jobs. That is so unless a setting has chosen
    /// another way to let clients in.
    pub fn is_per_user(&self) -> bool {
        let has_chosen =
            self.token_file.is_some() || self.open_metrics || self.allow_unauthenticated;
        self.per_user.unwrap_or(!has_chosen)
    }

    /// Whether it names an address that only one process of a host can have.
    pub fn has_fixed_address(&self) -> bool {
        self.listen.iter().chain(&self.metrics_listen).any(|address| match address {
            Address::Off => false,
            Address::Unix(_) => true,
            Address::Tcp(text) => !text.ends_with(":0"),
        })
    }

    pub fn off() -> Self {
        ServerSettings { listen: Some(Address::Off), ..Self::default() }
    }
}

impl Default for ServerSettings {
    fn default() -> Self {
        ServerSettings {
            listen: None,
            metrics_listen: None,
            socket_mode: SocketMode::OWNER_ONLY,
            token_file: None,
            scrape_token_file: None,
            open_metrics: false,
            per_user: None,
            privileged_users: Vec::new(),
            allow_unauthenticated: false,
            tls_certificate: None,
            tls_key: None,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            max_viewers: 1000,
            max_connections: const { NonZeroUsize::new(1000).unwrap() },
            max_request_size: ByteSize::kib(32),
            request_timeout: Duration::from_secs(10),
            unit: None,
        }
    }
}

/// The `[metrics]` section of the configuration.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {
    pub(super) sum_workers_by_kind: bool,
    pub(super) max_series: usize,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub(super) textfile: Option<PathBuf>,
    #[serde(deserialize_with = "period", serialize_with = "humantime_serde::serialize")]
    pub(super) textfile_interval: Duration,
    pub(super) push: Option<PushUrl>,
    #[serde(deserialize_with = "period", serialize_with = "humantime_serde::serialize")]
    pub(super) push_interval: Duration,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub(super) push_token_file: Option<PathBuf>,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub(super) push_password_file: Option<PathBuf>,
    #[serde(deserialize_with = "crate::os::config_path::optional")]
    pub(super) push_ca_file: Option<PathBuf>,
}

impl Default for MetricsSettings {
    fn default() -> Self {
        MetricsSettings {
            sum_workers_by_kind: false,
            max_series: 250_000,
            textfile: None,
            textfile_interval: Duration::from_secs(15),
            push: None,
            push_interval: Duration::from_secs(15),
            push_token_file: None,
            push_password_file: None,
            push_ca_file: None,
        }
    }
}

impl MetricsSettings {
    pub fn without_textfile(self) -> Self {
        MetricsSettings { textfile: None, ..self }
    }
}

fn period<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let period: Duration = humantime_serde::deserialize(input)?;
    let sensible = (Duration::from_millis(100)..=Duration::from_secs(3600)).contains(&period);
    sensible.then_some(period).ok_or_else(|| Error::custom("must be from 100ms to 1h"))
}

fn request_size<'de, D: Deserializer<'de>>(input: D) -> Result<ByteSize, D::Error> {
    let size = ByteSize::deserialize(input)?;
    let sensible = (ByteSize::kib(1)..=ByteSize::kib(256)).contains(&size);
    sensible.then_some(size).ok_or_else(|| Error::custom("must be from 1 KiB to 256 KiB"))
}

// The flags that override both sections. A doc comment here would become the command's help.
#[derive(clap::Args)]
pub struct Flags {
    /// Address to serve on: HOST:PORT, unix:PATH or off [default: 127.0.0.1:19430]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Address>,
    /// Serve only clients that show the token in this file
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Show each user of this machine only their own jobs, also with a token [default without one]
    #[arg(long, overrides_with = "all_users")]
    per_user: bool,
    /// Show every job to every client
    #[arg(long)]
    all_users: bool,
    /// Allow an address beyond loopback without a token
    #[arg(long)]
    allow_unauthenticated: bool,
    /// Also write the metrics to this file, or into this folder, for node_exporter
    #[arg(long, value_name = "PATH")]
    textfile: Option<PathBuf>,
    /// Publish series for each kind of worker, not for each worker
    #[arg(long)]
    sum_workers_by_kind: bool,
}

impl Flags {
    pub fn apply(self, server: &mut ServerSettings, metrics: &mut MetricsSettings) {
        server.listen = self.listen.or(server.listen.take());
        server.token_file = self.token_file.or(server.token_file.take());
        if self.per_user || self.all_users {
            server.per_user = Some(self.per_user);
        }
        server.allow_unauthenticated |= self.allow_unauthenticated;
        metrics.textfile = self.textfile.or(metrics.textfile.take());
        metrics.sum_workers_by_kind |= self.sum_workers_by_kind;
    }
}

// The flags of the commands that follow jobs. A doc comment here would become the command's help.
#[derive(clap::Args)]
pub struct PushFlags {
    /// Send the metrics to this receiver of Prometheus remote write
    #[arg(long, value_name = "URL")]
    push: Option<PushUrl>,
    /// Show the receiver the bearer token in this file
    #[arg(long, value_name = "FILE")]
    push_token_file: Option<PathBuf>,
    /// Show the receiver the password in this file, for the user in https://USER@HOST/PATH
    #[arg(long, value_name = "FILE")]
    push_password_file: Option<PathBuf>,
    /// Trust these certificates for an https receiver [default: the system's]
    #[arg(long, value_name = "FILE")]
    push_ca_file: Option<PathBuf>,
}

impl PushFlags {
    /// A URL on the command line takes none of the configuration's secrets, which are another's.
    pub fn apply(self, metrics: &mut MetricsSettings) {
        let keeps_files = self.push.is_none() || metrics.push.is_none();
        let choose = |flag: Option<PathBuf>, key: &mut Option<PathBuf>| {
            *key = flag.or(key.take().filter(|_| keeps_files));
        };
        choose(self.push_token_file, &mut metrics.push_token_file);
        choose(self.push_password_file, &mut metrics.push_password_file);
        choose(self.push_ca_file, &mut metrics.push_ca_file);
        metrics.push = self.push.or(metrics.push.take());
    }
}
