//! The side of each other process: sends its runs, and draws their timelines on request.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, timeout};
use tokio_rustls::client::TlsStream;

use super::invitation::SERVER_NAME;
use super::reports::Reports;
use super::wire::{self, FromGatherer, FromReporter};
use super::{BrokenLinks, Invitation};
use crate::api::board::Run;
use crate::os::clock::unix_now;
use crate::os::timeouts;
use crate::server::listing::Listings;
use crate::server::source::Visibility;
use crate::server::ws::drawing::draw;
use crate::server::ws::viewer::Viewer;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// The other side takes a long silence for the end of the connection.
const LONGEST_SILENCE: Duration = Duration::from_secs(2);
const MAX_VIEWERS: usize = 1024;

type FindInvitation = Arc<dyn Fn() -> Option<Invitation> + Send + Sync>;

/// A wish for the runs of the whole job, which waits here until the gathering process answers.
#[derive(Default)]
pub struct RunsWanted {
    wanted: Notify,
    answered: Notify,
    asker: OnceLock<mpsc::Sender<Vec<Arc<Run>>>>,
}

impl RunsWanted {
    pub fn ask(&self, asker: mpsc::Sender<Vec<Arc<Run>>>) {
        let _ = self.asker.set(asker);
        self.wanted.notify_one();
    }
}

/// How often reports go.
#[derive(Clone, Copy)]
pub enum Pace {
    /// To the first of so many ranks.
    OfRanks(u32),
    /// With each new board.
    AtEachChange,
}

pub struct Reporter {
    /// As the gathering process last told it.
    pub hang: Arc<AtomicU64>,
    survey: Arc<RunsWanted>,
    listings: Arc<Listings>,
    pace: Pace,
    /// Somebody looks at the timeline of one of our runs.
    is_viewed: AtomicBool,
    /// While a connection holds a clone, a stopping server waits for the last report.
    unfinished: Weak<()>,
}

impl Reporter {
    pub fn new(
        listings: Arc<Listings>,
        pace: Pace,
        survey: Arc<RunsWanted>,
        unfinished: &Arc<()>,
    ) -> Reporter {
        Reporter {
            hang: Arc::default(),
            survey,
            listings,
            pace,
            is_viewed: false.into(),
            unfinished: Arc::downgrade(unfinished),
        }
    }

    /// Reports to the job's first rank, until the daemon has ended.
    pub async fn run(self, rank: u32, find: FindInvitation, broken_links: Arc<BrokenLinks>) {
        let has_had_link = AtomicBool::new(false);
        let connect = || async {
            let stream = find_and_connect(find.clone(), rank).await;
            if stream.is_some() {
                has_had_link.store(true, Ordering::Relaxed);
                broken_links.note_working(0);
            } else if has_had_link.load(Ordering::Relaxed) {
                broken_links.note_broken(0);
            }
            stream
        };
        self.keep_reporting(connect).await
    }

    /// Makes a new connection whenever there is none, and a last attempt once the last board is
    /// there. Failing to report harms nothing else.
    pub async fn keep_reporting<Stream, Connecting>(&self, connect: impl Fn() -> Connecting)
    where
        Stream: AsyncRead + AsyncWrite,
        Connecting: Future<Output = Option<Stream>>,
    {
        let mut pause = FIRST_RETRY;
        loop {
            let is_last = self.listings.is_final();
            if let Some(stream) = connect().await {
                let began = Instant::now();
                match self.converse(stream).await {
                    Ok(()) => return,
                    Err(error) => tracing::debug!("a report has failed: {error:#}"),
                }
                // A side that refuses us closes at once, and must not be asked ever faster.
                if began.elapsed() > LONGEST_SILENCE {
                    pause = FIRST_RETRY;
                }
            }
            if is_last {
                return;
            }
            self.listings.until_final(Instant::now() + pause).await;
            pause = (pause * 3 / 2).min(LAST_RETRY);
        }
    }

    /// Succeeds when the last board has been sent.
    async fn converse(&self, stream: impl AsyncRead + AsyncWrite) -> anyhow::Result<()> {
        let _unfinished = self.unfinished.upgrade();
        let (mut incoming, outgoing) = tokio::io::split(stream);
        let outgoing = Mutex::new(outgoing);
        let reporting = async {
            self.report(&outgoing).await?;
            if self.survey.asker.get().is_some() {
                let _ = timeout(timeouts::RANK_SURVEY, self.survey.answered.notified()).await;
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
        let mut reports = Reports::for_job_of(match self.pace {
            Pace::OfRanks(ranks) => ranks,
            Pace::AtEachChange => 1,
        });
        let mut feed = self.listings.feed();
        loop {
            feed.mark_unchanged();
            let now = Instant::now();
            let due = now + reports.pause_after(unix_now());
            let is_last = self.listings.is_final();
            let is_wanted = is_last || self.is_viewed.load(Ordering::Relaxed);
            let messages = reports.next(self.listings.current(Visibility::All), is_wanted, now)?;
            wire::send_texts(&mut *outgoing.lock().await, &messages).await?;
            if is_last {
                return Ok(());
            }
            match self.pace {
                Pace::OfRanks(_) => self.listings.until_final(due).await,
                Pace::AtEachChange => _ = timeout(LONGEST_SILENCE, feed.changed()).await,
            }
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
                FromGatherer::Hang(number) => self.hang.store(number, Ordering::Relaxed),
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

async fn find_and_connect(find: FindInvitation, rank: u32) -> Option<TlsStream<TcpStream>> {
    let invitation = tokio::task::spawn_blocking(move || find()).await.ok()??;
    let connected = connect(&invitation, rank).await;
    connected
        .inspect_err(|error| tracing::debug!("cannot reach the job's first rank: {error:#}"))
        .ok()
}

/// The secret is shown only to a process that has the invitation's certificate.
async fn connect(invitation: &Invitation, rank: u32) -> anyhow::Result<TlsStream<TcpStream>> {
    let connector = invitation.connector()?;
    let mut failure = anyhow!("the invitation names no host");
    for host in &invitation.hosts {
        let attempt = async {
            let connecting = TcpStream::connect((host.as_str(), invitation.port));
            let stream = timeout(timeouts::RANK_CONNECT, connecting).await??;
            stream.set_nodelay(true)?;
            let mut stream = connector.connect(SERVER_NAME.try_into()?, stream).await?;
            wire::send(&mut stream, &invitation.secret).await?;
            let _: FromGatherer = wire::receive(&mut stream, wire::MAX_GREETING_BYTES).await?;
            wire::send(&mut stream, &FromReporter::Rank(rank)).await?;
            anyhow::Ok(stream)
        };
        let outcome =
            timeout(timeouts::RANK_MESSAGE, attempt).await.unwrap_or_else(|late| Err(late.into()));
        match outcome.with_context(|| format!("{host}:{}", invitation.port)) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
