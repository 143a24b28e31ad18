//! The service's side: any user of the node may connect, and none may cost the others much.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use foldhash::HashMap;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::vetting::{self, Owner};
use super::{Greeting, HandoverLimits, VERSION};
use crate::os::timeouts;
use crate::os::users;
use crate::server::gather::RankLink;
use crate::server::gather::wire::{self, FromReporter};
use crate::server::http::listener::Peer;
use crate::server::http::listener::{Acceptor, Listener, SocketMode, Stream};
use crate::server::source::Source;
use crate::server::{ClientRefusal, Counters, Unit};

/// A timeline's view is the largest message.
const MAX_MESSAGE_BYTES: u32 = 4 << 20;
/// One user's messages are read at this rate at most, which takes about a tenth of a core.
const BYTES_PER_SECOND: f64 = 4e6;
/// Each message counts as this much longer than it is.
const BYTES_PER_MESSAGE: f64 = 1000.0;
/// A user who has been quiet may send this far ahead of the rate.
const BURST: Duration = Duration::from_secs(1);
const TIDYING_INTERVAL: Duration = Duration::from_secs(1);

/// Gives `doctor` its answer. It may block.
pub type Examiner = Arc<dyn Fn() -> serde_json::Value + Send + Sync>;

/// The time up to which a user's messages have used the rate. Each of the user's connections holds
/// a clone, and locks it while it reads a message, so that one message at a time takes memory.
type Allowance = Arc<Mutex<Instant>>;

struct Service {
    source: Source,
    limits: HandoverLimits,
    counters: Arc<Counters>,
    /// Locked while it works, so that a stalled disk takes one thread.
    examiner: Arc<Mutex<Examiner>>,
}

/// Serves the unit's socket on the current runtime, for as long as that lasts.
pub fn listen(
    unit: Unit,
    limits: HandoverLimits,
    examiner: Examiner,
    source: Source,
    counters: Arc<Counters>,
) -> anyhow::Result<()> {
    let mode = if unit == Unit::System { SocketMode::EVERYBODY } else { SocketMode::OWNER_ONLY };
    let path = unit.socket();
    let listener = Listener::unix(&path, mode).and_then(Listener::register);
    let listener = listener.with_context(|| format!("cannot listen on {}", path.display()))?;
    let service =
        Arc::new(Service { source, limits, counters, examiner: Arc::new(Mutex::new(examiner)) });
    tokio::spawn(service.clone().admit(listener));
    tokio::spawn(async move {
        loop {
            sleep(TIDYING_INTERVAL).await;
            service.tidy();
        }
    });
    Ok(())
}

impl Service {
    async fn admit(self: Arc<Self>, acceptor: Acceptor) {
        let mut allowances = HashMap::<u32, Weak<Mutex<Instant>>>::default();
        loop {
            let Ok((stream, Peer::User(uid))) = acceptor.accept().await else {
                // Most likely, no file descriptor is left.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            allowances.retain(|_, allowance| allowance.strong_count() > 0);
            let of_all: usize = allowances.values().map(Weak::strong_count).sum();
            let known = allowances.get(&uid).and_then(Weak::upgrade);
            let allowance = known.unwrap_or_else(|| Arc::new(Mutex::new(Instant::now())));
            // A `run` whose job has not begun to record has a connection too.
            if Arc::strong_count(&allowance) > self.limits.runs_per_user
                || of_all >= 2 * self.limits.runs
            {
                self.counters.count(ClientRefusal::Handover);
                continue;
            }
            allowances.insert(uid, Arc::downgrade(&allowance));
            let service = self.clone();
            tokio::spawn(async move {
                if let Err(error) = service.attend(stream, uid, &allowance).await {
                    tracing::debug!("a `run` of the uid {uid} hands over no more: {error:#}");
                }
                // Connecting anew must not give a new allowance.
                let used_until = *allowance.lock().await;
                sleep(used_until.saturating_duration_since(Instant::now())).await;
            });
        }
    }

    async fn attend(
        &self,
        mut stream: Box<dyn Stream>,
        uid: u32,
        allowance: &Allowance,
    ) -> anyhow::Result<()> {
        match serde_json::from_str(&receive(&mut stream, allowance).await?)? {
            Greeting::Run { version: VERSION } => {}
            Greeting::Run { version } => {
                self.counters.count(ClientRefusal::Handover);
                bail!("it has version {version}");
            }
            Greeting::Doctor => {
                let examiner =
                    timeout(timeouts::RANK_MESSAGE, self.examiner.clone().lock_owned()).await?;
                let examining = spawn_blocking(move || {
                    let answer = examiner();
                    drop(examiner);
                    answer
                });
                let answer = timeout(timeouts::RANK_MESSAGE, examining).await??;
                return wire::send(&mut stream, &answer).await;
            }
        }
        let owner = Owner { uid, name: spawn_blocking(move || users::binding_name(uid)).await? };
        let (mut incoming, outgoing) = tokio::io::split(stream);
        let (link, asking) = RankLink::over(outgoing);
        let outcome = tokio::select! {
            outcome = self.take_reports(&mut incoming, &owner, allowance, &link) => outcome,
            never = asking => match never {},
        };
        self.source.handed.close(&link, Instant::now());
        self.tidy();
        outcome
    }

    async fn take_reports(
        &self,
        incoming: &mut (impl AsyncRead + Unpin),
        owner: &Owner,
        allowance: &Allowance,
        link: &Arc<RankLink>,
    ) -> anyhow::Result<()> {
        let store = &self.source.handed;
        let refuse = |error: &anyhow::Error| {
            self.counters.count(ClientRefusal::Handover);
            tracing::debug!("refused from the uid {}: {error:#}", owner.uid);
        };
        loop {
            match vetting::message(&receive(incoming, allowance).await?).inspect_err(refuse)? {
                FromReporter::Answer { question, messages } => link.deliver(question, messages),
                FromReporter::Survey | FromReporter::Rank(_) => {
                    bail!("it takes the service for its job's first rank")
                }
                FromReporter::Report { changed, withdrawn, whole_jobs, .. } => {
                    store.withdraw(&withdrawn, owner.uid);
                    let entries = changed.iter().filter(|run| run.has_entry).count();
                    drop(changed);
                    let jobs = vetting::jobs(whole_jobs, owner).inspect_err(refuse)?;
                    for _ in 0..entries {
                        let text = receive(incoming, allowance).await?;
                        let (entry, cost) = vetting::entry(&text, owner).inspect_err(refuse)?;
                        let local = self.source.local.borrow().clone();
                        let _ =
                            store.add(entry, cost, link, &local, &self.limits).inspect_err(refuse);
                    }
                    store.set_jobs(jobs, link, &self.limits, Instant::now());
                }
            }
        }
    }

    fn tidy(&self) {
        let local = self.source.local.borrow().clone();
        self.source.handed.tidy(&local, self.limits.linger, Instant::now());
    }
}

async fn receive(
    stream: &mut (impl AsyncRead + Unpin),
    allowance: &Allowance,
) -> anyhow::Result<String> {
    let length = timeout(timeouts::RANK_MESSAGE, stream.read_u32()).await??;
    ensure!(length <= MAX_MESSAGE_BYTES, "a message of {length} bytes is too long");
    let mut used_until = allowance.lock().await;
    let now = Instant::now();
    let time = Duration::from_secs_f64((f64::from(length) + BYTES_PER_MESSAGE) / BYTES_PER_SECOND);
    let wait = used_until.saturating_duration_since(now + BURST);
    *used_until = (*used_until).max(now) + time;
    if !wait.is_zero() {
        sleep(wait).await;
    }
    timeout(timeouts::RANK_MESSAGE, wire::receive_body(stream, length, MAX_MESSAGE_BYTES)).await?
}
