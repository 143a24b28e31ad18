//! What one client has been sent, and so what its next message holds.
//!
//! Nothing is queued: a client that was held up gets the runs as they are now.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::value::RawValue;

use crate::api::message::{PROTOCOL_VERSION, Update, UpdateKind};
use crate::server::json::to_json;
use crate::server::listing::{ListedRun, Listing};

/// While all runs together take no more than this, every message holds them all.
const REPEAT_BYTES: usize = 128 << 10;
/// A list of jobs up to this size is in every message.
const REPEAT_JOBS_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Cursor {
    messages: u64,
    /// By the run's key.
    sent: HashMap<u64, SentRun>,
    sent_jobs: Option<Arc<RawValue>>,
    /// How many bytes the messages without jobs have saved up for the next list.
    saved_for_jobs: usize,
}

#[derive(Clone, Copy, Default)]
struct SentRun {
    revision: u64,
    message: u64,
}

impl Cursor {
    /// The next message. Its jobs and runs take at most `budget` bytes, but `favourite` and one more
    /// run always go. Those that do not fit are first in line for the next message.
    pub fn message(
        &mut self,
        listing: &Listing,
        favourite: Option<&str>,
        budget: usize,
        now: f64,
    ) -> String {
        let kind = if self.messages == 0 { UpdateKind::Snapshot } else { UpdateKind::Update };
        self.messages += 1;
        let jobs = self.jobs_due(listing, budget);
        let jobs_bytes = jobs.map_or(0, |jobs| jobs.get().len());
        let chosen = self.choose(listing, favourite, budget.saturating_sub(jobs_bytes));
        for run in &chosen {
            self.sent.insert(run.key, SentRun { revision: run.revision, message: self.messages });
        }
        if self.sent.len() > 2 * listing.entries.len() {
            let listed: HashSet<_> = listing.entries.iter().map(|run| run.key).collect();
            self.sent.retain(|key, _| listed.contains(key));
        }
        to_json(&Update {
            kind,
            version: PROTOCOL_VERSION,
            time: now,
            hints: &*listing.hints,
            unreadable: listing.unreadable.clone(),
            sweep: listing.sweep.clone().filter(|_| kind == UpdateKind::Snapshot),
            hidden_jobs: listing.hidden_jobs,
            order: &*listing.order,
            jobs,
            traces: chosen.iter().map(|run| run.json()).collect(),
        })
    }

    /// A long list goes only when it has changed, and takes at most three quarters of the budgets.
    /// That of a job of 1,000 ranks, 400 kB, then still fits into every message.
    fn jobs_due<'a>(&mut self, listing: &'a Listing, budget: usize) -> Option<&'a RawValue> {
        let jobs = listing.jobs_json();
        let bytes = jobs.get().len();
        self.saved_for_jobs = self.saved_for_jobs.saturating_add(budget / 4 * 3);
        let is_due = match &self.sent_jobs {
            None => true,
            Some(_) if bytes <= REPEAT_JOBS_BYTES.min(budget / 2) => true,
            Some(sent) => self.saved_for_jobs >= bytes && sent.get() != jobs.get(),
        };
        if !is_due {
            return None;
        }
        self.saved_for_jobs = 0;
        self.sent_jobs = Some(jobs.clone());
        Some(jobs)
    }

    fn choose<'a>(
        &self,
        listing: &'a Listing,
        favourite: Option<&str>,
        budget: usize,
    ) -> Vec<&'a ListedRun> {
        let runs = || listing.entries.iter().map(|run| &**run);
        if fitting(runs(), budget.min(REPEAT_BYTES)) == listing.entries.len() {
            return runs().collect();
        }
        let sent = |run: &ListedRun| self.sent.get(&run.key).copied().unwrap_or_default();
        let is_favourite = |run: &ListedRun| favourite == Some(run.entry.run.id.as_str());
        let mut line: Vec<_> = runs().filter(|run| sent(run).revision != run.revision).collect();
        line.sort_by_cached_key(|run| (!is_favourite(run), sent(run).message));
        let assured = line.iter().take_while(|run| is_favourite(run)).count() + 1;
        line.truncate(fitting(line.iter().copied(), budget).max(assured));
        line
    }
}

/// How many of the first runs fit.
fn fitting<'a>(runs: impl Iterator<Item = &'a ListedRun>, budget: usize) -> usize {
    let left = runs.scan(budget, |left, run| {
        *left = left.checked_sub(run.json_bytes())?;
        Some(())
    });
    left.count()
}
