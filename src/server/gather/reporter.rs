//! The side of each other process: sends its runs, and draws their timelines on request.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::client::TlsStream;

use super::Invitation;
use super::invitation::SERVER_NAME;
use super::reports::Reports;
use super::wire::{self, FromGatherer, FromReporter, PATIENCE};
use crate::api::board::Run;
use crate::os::clock::unix_now;
use crate::server::listing::Listings;
use crate::server::source::Visibility;
use crate::server::ws::drawing::draw;
use crate::server::ws::viewer::Viewer;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// An address that the network does not lead to may never answer.
const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
/// How long the connection outlives the last report, for the answer to a survey.
const SURVEY_PATIENCE: Duration = Duration::from_millis(400);
const MAX_VIEWERS: usize = 1024;

type FindInvitation = Arc<dyn Fn() -> Option<Invitation> + Send + Sync>;

/// A wish for the runs of the whole job, which waits here until the gathering process answers.
#[derive(Default)]
pub struct Survey {
    wanted: Notify,
    answered: Notify,
    asker: OnceLock<mpsc::Sender<Vec<Arc<Run>>>>,
}

impl Survey {
    pub fn ask(&self, asker: mpsc::Sender<Vec<Arc<Run>>>) {
        let _ = self.asker.set(asker);
        self.wanted.notify_one();
    }
}

pub struct Reporter {
    survey: Arc<Survey>,
    listings: Arc<Listings>,
    ranks: u32,
    /// Somebody looks at the timeline of one of our runs.
    is_viewed: AtomicBool,
    /// While a connection holds a clone, a stopping server waits for the last report.
    unfinished: Weak<()>,
}

impl Reporter {
    pub fn new(
        listings: Arc<Listings>,
        ranks: u32,
        survey: Arc<Survey>,
        unfinished: &Arc<()>,
    ) -> Reporter {
        Reporter {
            survey,
            listings,
            ranks,
            is_viewed: false.into(),
            unfinished: Arc::downgrade(unfinished),
        }
    }

    /// Ends when the daemon has ended. Failing to report harms nothing else.
    pub async fn run(self, find: FindInvitation) {
        let mut pause = FIRST_RETRY;
        while !self.listings.is_final() {
            let find = find.clone();
            if let Ok(Some(invitation)) = tokio::task::spawn_blocking(move || find()).await {
                let outcome = match connect(&invitation).await {
                    Ok(stream) => {
                        pause = FIRST_RETRY;
                        self.converse(stream).await
                    }
                    Err(error) => Err(error),
                };
                if let Err(error) = outcome {
                    tracing::debug!("cannot report to the job's first rank: {error:#}");
                }
            }
            sleep(pause).await;
            pause = (pause * 3 / 2).min(LAST_RETRY);
        }
    }

    async fn converse(&self, stream: TlsStream<TcpStream>) -> anyhow::Result<()> {
        let _unfinished = self.unfinished.upgrade();
        let (mut incoming, outgoing) = tokio::io::split(stream);
        let outgoing = Mutex::new(outgoing);
        let reporting = async {
            self.report(&outgoing).await?;
            if self.survey.asker.get().is_some() {
                let _ = timeout(SURVEY_PATIENCE, self.survey.answered.notified()).await;
            }
            Ok(())
        };
        let surveying = async {
            self.survey.wanted.notified().await;
            wire::send(&mut *outgoing.lock().await, &FromReporter::Survey).await?;
            std::future::pending().await
        };
        tokio::select! {
            outcome = surveying => outcome,
            outcome = reporting => outcome,
            outcome = self.answer(&mut incoming, &outgoing) => outcome,
        }
    }

    async fn report(&self, outgoing: &Mutex<impl AsyncWrite + Unpin>) -> anyhow::Result<()> {
        let mut reports = Reports::for_job_of(self.ranks);
        loop {
            let now = Instant::now();
            let due = now + reports.pause_after(unix_now());
            let is_last = self.listings.is_final();
            let is_wanted = is_last || self.is_viewed.load(Ordering::Relaxed);
            let messages = reports.next(self.listings.current(Visibility::All), is_wanted, now)?;
            wire::send_texts(&mut *outgoing.lock().await, &messages).await?;
            if is_last {
                return Ok(());
            }
            self.listings.until_final(due).await;
        }
    }

    async fn answer(
        &self,
        incoming: &mut (impl AsyncRead + Unpin),
        outgoing: &Mutex<impl AsyncWrite + Unpin>,
    ) -> anyhow::Result<()> {
        let mut viewers = BTreeMap::<u64, Viewer>::new();
        loop {
            self.is_viewed.store(!viewers.is_empty(), Ordering::Relaxed);
            match wire::receive(incoming, wire::MAX_MESSAGE_BYTES).await? {
                FromGatherer::Welcome => {}
                FromGatherer::Surveyed { runs } => {
                    let _ = self.survey.asker.get().map(|asker| asker.send(runs));
                    self.survey.answered.notify_one();
                }
                FromGatherer::ViewerLeft { viewer } => _ = viewers.remove(&viewer),
                FromGatherer::Question { question, viewer, requests } => {
                    if viewers.len() > MAX_VIEWERS {
                        viewers.pop_first();
                    }
                    let viewer = viewers.entry(viewer).or_default();
                    requests.into_iter().for_each(|request| viewer.ask(request));
                    let listing = self.listings.current(Visibility::All);
                    let messages = match viewer.trace().and_then(|id| listing.find(id)) {
                        Some(run) => draw(viewer, run).await,
                        None => Vec::new(),
                    };
                    let answer = FromReporter::Answer { question, messages };
                    wire::send(&mut *outgoing.lock().await, &answer).await?;
                }
            }
        }
    }
}

/// The secret is shown only to a process that has the invitation's certificate.
async fn connect(invitation: &Invitation) -> anyhow::Result<TlsStream<TcpStream>> {
    let connector = invitation.connector()?;
    let mut failure = anyhow!("the invitation names no host");
    for host in &invitation.hosts {
        let attempt = async {
            let connecting = TcpStream::connect((host.as_str(), invitation.port));
            let stream = timeout(CONNECT_PATIENCE, connecting).await??;
            stream.set_nodelay(true)?;
            let mut stream = connector.connect(SERVER_NAME.try_into()?, stream).await?;
            wire::send(&mut stream, &invitation.secret).await?;
            let _: FromGatherer = wire::receive(&mut stream, wire::MAX_GREETING_BYTES).await?;
            anyhow::Ok(stream)
        };
        let outcome = timeout(PATIENCE, attempt).await.unwrap_or_else(|late| Err(late.into()));
        match outcome.with_context(|| format!("{host}:{}", invitation.port)) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
