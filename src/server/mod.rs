//! HTTP, access control and metrics, from the board alone.

mod counters;
mod http;
mod metrics;
mod settings;
mod ws;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Context;
use tokio::sync::oneshot;

use crate::api::board::BoardFeed;
pub use counters::{Counters, Refusal};
use http::clients::Clients;
use http::connection::Entrance;
use http::plan::{Plan, Role};
use http::{guard, routes};
use metrics::Exporter;
use metrics::textfile::{self, Textfile};
pub use settings::{Flags, MetricsSettings, ServerSettings};

/// What to do when the default port is taken. An address that the user chose is never changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TakenPort {
    Fail,
    TakeAnother,
}

/// Serves on a thread of its own until dropped.
pub struct Server {
    address: Option<SocketAddr>,
    url: String,
    token_notice: Option<String>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    _textfile: Option<Textfile>,
}

/// Tries all that `Server::start` needs, and serves nothing. Gives the URL.
pub fn check(server: &ServerSettings, metrics: &MetricsSettings) -> anyhow::Result<String> {
    let plan = Plan::new(server, TakenPort::Fail)?;
    textfile::check(metrics)?;
    Ok(plan.url())
}

impl Server {
    pub fn start(
        server: &ServerSettings,
        metrics: &MetricsSettings,
        taken_port: TakenPort,
        board: BoardFeed,
    ) -> anyhow::Result<Server> {
        let plan = Plan::new(server, taken_port)?;
        let counters = Arc::new(Counters::default());
        let clients = Arc::new(Clients::new(server, counters.clone()));
        let exporter =
            Arc::new(Exporter::new(metrics, board.clone(), counters.clone(), clients.clone()));
        let textfile = Textfile::start(metrics, exporter.clone(), counters.clone())?;
        let (address, url) = (plan.address(), plan.url());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.context("cannot start the server")?;
        let entered = runtime.enter();
        let (announcements, token_notice) = (announcements(&plan), token_notice(&plan, server));
        for (role, listener) in plan.listeners {
            let guard = guard::Guard::new(server, &listener, plan.token.clone(), counters.clone());
            let routes = routes::all(role, board.clone(), exporter.clone(), counters.clone());
            let entrance = Entrance {
                routes: guard.protect(routes),
                tls: plan.tls.clone().filter(|_| listener.tcp_address().is_some()),
                clients: clients.clone(),
                counters: counters.clone(),
                max_request_size: server.max_request_size,
                timeout: server.request_timeout,
            };
            runtime.spawn(entrance.admit(listener.register().context("cannot start the server")?));
        }
        drop(entered);
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("serve".into()).spawn(move || {
            runtime.block_on(async {
                let _ = stopped.await;
                see_viewers_off(&clients).await;
            })
        });
        let running = Some((stop, thread.context("cannot start the server")?));
        announcements.iter().chain(&token_notice).for_each(|line| tracing::info!("{line}"));
        Ok(Server { address, url, token_notice, running, _textfile: textfile })
    }

    /// The TCP address that is served, if any.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Where a browser finds the page, without any token. Empty if nothing is served.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// For standard error: how a browser gets in, if it needs a token.
    pub fn token_notice(&self) -> Option<&str> {
        self.token_notice.as_deref()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// Gives them half a second to take the final figures. It is counted in turns, so that they get
/// theirs on a starved machine too.
async fn see_viewers_off(clients: &Clients) {
    for _ in (0..25).take_while(|_| clients.viewers() > 0) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn announcements(plan: &Plan) -> Vec<String> {
    let served = plan.listeners.iter().map(|(role, listener)| match role {
        Role::Everything => format!("serving on {}", plan.url_of(listener)),
        Role::Metrics => format!("serving only the metrics on {}", plan.url_of(listener)),
    });
    served.collect()
}

fn token_notice(plan: &Plan, settings: &ServerSettings) -> Option<String> {
    let (token, file) =
        plan.address().and(plan.token.as_ref().zip(settings.token_file.as_ref()))?;
    // A log is kept, and read by others.
    let shown = if std::io::stderr().is_terminal() {
        token.for_link()
    } else {
        format!("TOKEN (TOKEN is in {})", file.display())
    };
    Some(format!("the link for a browser is {}/?token={shown}", plan.url()))
}
