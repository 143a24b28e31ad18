//! HTTP, access control, metrics and the page's socket, from the board alone.
//!
//! [`Server::start`] binds the addresses and serves on a thread of its own. The server of a job's
//! first rank may then [`Server::gather`] the runs of the others, which [`Server::report`] to it.
//! A service may [`Server::take_handovers`] from jobs' `run`s, and any may [`Server::push`].

pub mod client;
mod counters;
mod gather;
mod handover;
pub mod http;
mod json;
mod listing;
mod metrics;
mod push;
mod settings;
mod source;
mod unit;
mod ws;

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Context;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::api::board::{BoardFeed, Run};
use crate::api::job::{Job, JobDigest};
pub use counters::{ClientRefusal, Counters};
pub use gather::{Invitation, Reach};
pub use handover::{Examiner, Handover, HandoverLimits, examine_service};
use http::clients::Clients;
use http::connection::Endpoint;
use http::guard;
use http::plan::{ListeningPlan, Offer};
use http::routes::Routes;
use listing::{Listing, Listings};
use metrics::Exporter;
#[cfg(test)]
pub use metrics::reference_rows;
use metrics::textfile::{self, Textfile};
pub use push::{PushOrigin, Pushed, Pusher};
pub use settings::{Flags, MetricsSettings, PushFlags, ServerSettings};
use source::{Source, Visibility};
pub use unit::Unit;

/// What to do when an address is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TakenPort {
    Fail,
    /// Only the default port is changed, and never one that the user chose.
    TakeAnother,
    /// The ranks of a job all have the same settings. Any port is changed, and a socket is left out.
    GiveWay,
}

/// Serves on a thread of its own until dropped.
pub struct Server {
    address: Option<SocketAddr>,
    url: String,
    token_notice: Option<String>,
    is_open_to_others: bool,
    runtime: Handle,
    source: Source,
    listings: Arc<Listings>,
    exporter: Arc<Exporter>,
    counters: Arc<Counters>,
    /// A task that reports to another process holds a clone until it has sent its last figures.
    reporters: Arc<()>,
    survey: Arc<gather::RunsWanted>,
    hang: Arc<AtomicU64>,
    broken_links: Arc<gather::BrokenLinks>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    _textfile: Option<Textfile>,
}

/// Tries all that `Server::start` needs, and serves nothing. Gives the URL.
pub fn check(server: &ServerSettings, metrics: &MetricsSettings) -> anyhow::Result<String> {
    let plan = ListeningPlan::new(server, TakenPort::Fail)?;
    textfile::check(metrics)?;
    Ok(plan.url())
}

/// Tries what `Server::push` needs, and sends nothing. Gives the URL, if there is one.
pub fn check_push(metrics: &MetricsSettings) -> anyhow::Result<Option<String>> {
    Ok(push::Receiver::new(metrics)?.map(|receiver| receiver.to_string()))
}

impl Server {
    pub fn start(
        server: &ServerSettings,
        metrics: &MetricsSettings,
        taken_port: TakenPort,
        board: BoardFeed,
    ) -> anyhow::Result<Server> {
        let plan = ListeningPlan::new(server, taken_port)?;
        let counters = Arc::new(Counters::default());
        let clients = Arc::new(Clients::new(server, counters.clone()));
        let exporter = Arc::new(Exporter::new(metrics, counters.clone(), clients.clone()));
        let mut source = Source::new(board);
        source.knows_clients = plan.per_user.is_some() || plan.token.is_some();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.context("cannot start the server")?;
        let entered = runtime.enter();
        let per_user = plan.per_user.as_deref();
        let textfile = Textfile::start(
            metrics,
            per_user,
            exporter.clone(),
            source.of_this_node(),
            counters.clone(),
        )?;
        let listings = Arc::new(Listings::new(source.clone()));
        let routes =
            Routes::new(source.clone(), listings.clone(), exporter.clone(), counters.clone());
        let address = plan.address();
        let url = plan.url();
        let is_open_to_others =
            address.is_some() && plan.token.is_none() && plan.per_user.is_none();

        let announcements = announcements(&plan);
        let token_notice = token_notice(&plan, server);
        for (offer, listener) in plan.listeners {
            let tokens = [plan.token.clone(), plan.scrape_token.clone()];
            let guard = guard::Guard::new(server, &listener, tokens, counters.clone());
            let endpoint = Endpoint {
                routes: guard.protect(routes.router(offer)),
                per_user: plan.per_user.clone(),
                tls: listener.tcp_address().and(plan.tls.clone()),
                clients: clients.clone(),
                counters: counters.clone(),
                max_request_size: server.max_request_size,
                timeout: server.request_timeout,
            };
            runtime.spawn(endpoint.admit(listener.register().context("cannot start the server")?));
        }
        drop(entered);
        let (stop, stopped) = oneshot::channel();
        let handle = runtime.handle().clone();
        let reporters = Arc::new(());
        let reporting = Arc::downgrade(&reporters);
        let thread = std::thread::Builder::new().name("serve".into()).spawn(move || {
            runtime.block_on(async {
                let _ = stopped.await;
                let_final_figures_out(&clients, &reporting).await;
            });
            // A thread that reads for a client may be stuck on a file system.
            runtime.shutdown_background();
        });
        let running = Some((stop, thread.context("cannot start the server")?));
        announcements.iter().chain(&token_notice).for_each(|line| tracing::info!("{line}"));
        Ok(Server {
            address,
            url,
            token_notice,
            is_open_to_others,
            runtime: handle,
            source,
            listings,
            exporter,
            counters,
            reporters,
            survey: Arc::default(),
            hang: Arc::default(),
            broken_links: Arc::default(),
            running,
            _textfile: textfile,
        })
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

    /// Whether every user of this machine can see every run.
    pub fn is_open_to_others(&self) -> bool {
        self.is_open_to_others
    }

    /// This process's runs, as last published.
    pub fn own_runs(&self) -> Vec<Arc<Run>> {
        self.source.local.borrow().runs.clone()
    }

    /// The jobs as the page has them, with the runs that have been gathered.
    pub fn jobs(&self) -> Arc<Vec<Job>> {
        self.recent_listing().jobs().clone()
    }

    /// As `jobs`, and their digests too.
    pub fn jobs_with_digests(&self) -> (Arc<Vec<Job>>, Vec<JobDigest>) {
        let listing = self.recent_listing();
        let runs = listing.entries.iter().map(|listed| &*listed.entry.run);
        (listing.jobs().clone(), JobDigest::of_all(listing.jobs(), runs))
    }

    /// Judging a large job is dear, so a viewer's latest listing serves.
    fn recent_listing(&self) -> Arc<Listing> {
        self.listings.no_older_than(Duration::from_millis(500), Visibility::All)
    }

    /// Begins to push, if `metrics.push` is set. The pusher may outlive the server.
    pub fn push(
        &self,
        metrics: &MetricsSettings,
        origin: PushOrigin,
    ) -> anyhow::Result<Option<Pusher>> {
        Pusher::start(
            metrics,
            origin,
            self.exporter.clone(),
            self.source.clone(),
            self.counters.clone(),
        )
    }

    /// From now on, also shows what jobs' `run`s hand over on the unit's socket.
    pub fn take_handovers(
        &self,
        unit: Unit,
        limits: HandoverLimits,
        examiner: Examiner,
    ) -> anyhow::Result<()> {
        let _entered = self.runtime.enter();
        handover::listen(unit, limits, examiner, self.source.clone(), self.counters.clone())
    }

    /// From now on, also shows the runs of the processes that come with this invitation.
    pub fn gather(&self, reach: Reach) -> anyhow::Result<Invitation> {
        let _entered = self.runtime.enter();
        gather::listen(reach, self.source.clone(), self.broken_links.clone())
    }

    /// From now on, sends this process's runs to the one whose invitation `find` gives. `find` may
    /// block, and is called again whenever there is no connection. The job has `ranks` processes.
    pub fn report(
        &self,
        rank: u32,
        ranks: u32,
        find: impl Fn() -> Option<Invitation> + Send + Sync + 'static,
    ) {
        let mut reporter = gather::Reporter::new(
            self.listings.clone(),
            gather::Pace::OfRanks(ranks),
            self.survey.clone(),
            &self.reporters,
        );
        reporter.hang = self.hang.clone();
        self.runtime.spawn(reporter.run(rank, Arc::new(find), self.broken_links.clone()));
    }

    /// Tells all ranks the number of the job's present hang, or with 0 that it is over.
    pub fn tell_hang(&self, number: u64) {
        self.hang.store(number, Ordering::Relaxed);
        self.source.remote.tell_hang(number);
    }

    /// As the gathering process last told it, which may be this one.
    pub fn hang(&self) -> u64 {
        self.hang.load(Ordering::Relaxed)
    }

    /// The outlines of the runs that other processes report.
    pub fn gathered_runs(&self) -> Vec<Arc<Run>> {
        let runs = self.source.remote.all().into_iter().map(|it| it.outline.run.clone());
        runs.filter(|run| run.stalled.is_none()).collect()
    }

    /// The ranks to which this one has had a link, and has none now. Only rank 0 has one to each.
    pub fn unlinked_ranks(&self) -> BTreeSet<u32> {
        self.broken_links.ranks()
    }

    /// The runs of the whole job as they are now. If the gathering process is another one, they
    /// come in a moment, or never.
    pub fn survey(&self) -> mpsc::Receiver<Vec<Arc<Run>>> {
        let (asker, answer) = mpsc::channel();
        if self.source.remote.revision() > 0 {
            let _ = asker.send(self.source.board(Visibility::All).runs);
        } else {
            self.survey.ask(asker);
        }
        answer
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

/// For work that outlives the server.
fn run_on_own_thread(
    name: &str,
    work: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
        runtime.block_on(work);
        // A name look-up may still hang.
        runtime.shutdown_background();
    });
    thread.map(drop)
}

/// Gives viewers and reporters half a second for the final figures. It is counted in turns, so that
/// they get their time on a starved machine too.
async fn let_final_figures_out(clients: &Clients, reporters: &Weak<()>) {
    for _ in 0..25 {
        // The server itself holds one reference.
        if clients.viewers() == 0 && reporters.strong_count() <= 1 {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn announcements(plan: &ListeningPlan) -> Vec<String> {
    let served = plan.listeners.iter().map(|(offer, listener)| {
        let what = if *offer == Offer::Metrics { " only the metrics" } else { "" };
        let is_on_all = listener.tcp_address().is_some_and(|it| it.ip().is_unspecified());
        let also = if is_on_all { " and on that port of every other address" } else { "" };
        format!("serving{what} on {}{also}", plan.url_of(listener))
    });
    served.collect()
}

fn token_notice(plan: &ListeningPlan, settings: &ServerSettings) -> Option<String> {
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
