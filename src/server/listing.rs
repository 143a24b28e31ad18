//! The runs and jobs of one moment, judged and serialised once for all who ask.
//!
//! A client calls [`Listings::current`] for each message, and holds the answer until it has the
//! next. The next listing then takes from it the entries that have not changed.

use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::gather::RemoteRun;
use super::json::raw_json;
use super::source::{Source, Visibility};
use crate::api::board::{Board, BoardFeed, Run};
use crate::api::entry::RunEntry;
use crate::api::job::{Job, JobDigest};
use crate::api::sweep::Sweep;
use crate::job::jobs_of_entries;
use crate::os::timeouts;

pub struct Listing {
    /// The local board that it was made from, and the revision of the other processes' runs.
    made_from: (Arc<Board>, u64),
    made_at: Instant,
    /// Worst first.
    pub entries: Vec<Arc<ListedRun>>,
    pub hints: Box<RawValue>,
    pub unreadable: Vec<String>,
    pub sweep: Option<Arc<Sweep>>,
    setup_access: Visibility,
    pub hidden_jobs: u32,
    pub order: Box<RawValue>,
    jobs: OnceLock<Arc<Vec<Job>>>,
    jobs_json: OnceLock<Arc<RawValue>>,
}

/// One state of one run.
pub struct ListedRun {
    /// Only an outline, if the run is another process's.
    pub entry: Arc<RunEntry>,
    /// The same for all states of a run.
    pub key: u64,
    /// Differs between them.
    pub revision: u64,
    pub remote: Option<Arc<RemoteRun>>,
    json: OnceLock<Box<RawValue>>,
}

impl ListedRun {
    /// Serialised when the first client needs it.
    pub fn json(&self) -> &RawValue {
        self.json.get_or_init(|| match &self.remote {
            Some(remote) => remote.json(),
            None => raw_json(&self.entry),
        })
    }

    /// The run that has the timeline, unless that is in another process.
    pub fn drawn(&self) -> Option<&Arc<Run>> {
        match &self.remote {
            Some(remote) => remote.twin.as_ref(),
            None => Some(&self.entry.run),
        }
    }

    pub fn json_bytes(&self) -> usize {
        self.json().get().len()
    }
}

impl Listing {
    pub fn find(&self, id: &str) -> Option<&Arc<ListedRun>> {
        self.entries.iter().find(|listed| listed.entry.run.id == id)
    }

    pub fn jobs(&self) -> &Arc<Vec<Job>> {
        let entries = self.entries.iter().map(|listed| &*listed.entry);
        self.jobs.get_or_init(|| {
            let mut jobs = jobs_of_entries(entries);
            let others = jobs.iter_mut().filter(|job| !self.setup_access.includes(job.owner));
            others.for_each(|job| job.setup = None);
            Arc::new(jobs)
        })
    }

    /// Those of the local board.
    pub fn whole_jobs(&self) -> &[JobDigest] {
        &self.made_from.0.whole_jobs
    }

    pub fn jobs_json(&self) -> &Arc<RawValue> {
        self.jobs_json.get_or_init(|| raw_json(self.jobs()).into())
    }
}

/// Makes listings on demand. Only clients keep one alive, so with no client it holds nothing.
pub struct Listings {
    source: Source,
    state: Mutex<LatestListings>,
}

#[derive(Default)]
struct LatestListings {
    latest: HashMap<Visibility, Weak<Listing>>,
    revisions: u64,
}

impl Listings {
    pub fn new(source: Source) -> Listings {
        Listings { source, state: Mutex::default() }
    }

    pub fn feed(&self) -> BoardFeed {
        self.source.local.clone()
    }

    /// True once the daemon has published its last board.
    pub fn is_final(&self) -> bool {
        self.source.local.has_changed().is_err()
    }

    /// Sleeps until the deadline, or until the last board is there.
    pub async fn until_final(&self, deadline: tokio::time::Instant) {
        let mut feed = self.feed();
        let closing = async { while feed.changed().await.is_ok() {} };
        let _ = tokio::time::timeout_at(deadline, closing).await;
    }

    pub fn current(&self, visibility: Visibility) -> Arc<Listing> {
        self.no_older_than(timeouts::REMOTE_LISTING, visibility)
    }

    /// As `current`. `age` holds only for a listing with other processes' runs.
    pub fn no_older_than(&self, age: Duration, visibility: Visibility) -> Arc<Listing> {
        let mut state = self.state.lock();
        let made_from = (self.source.local.borrow().clone(), self.source.revision());
        let previous = state.latest.get(&visibility).and_then(Weak::upgrade);
        if let Some(previous) = &previous {
            let is_same = Arc::ptr_eq(&previous.made_from.0, &made_from.0)
                && previous.made_from.1 == made_from.1;
            let is_recent = made_from.1 > 0 && previous.made_at.elapsed() < age;
            if is_same || (is_recent && !self.is_final()) {
                return previous.clone();
            }
        }

        let (board, remote) = self.source.parts(visibility);
        let known = previous.iter().flat_map(|listing| &listing.entries);
        let known: HashMap<&str, _> = known.map(|old| (old.entry.run.id.as_str(), old)).collect();
        let local = board.runs.iter().map(|run| (run, None));
        let remote = remote.iter().map(|remote| (&remote.outline.run, Some(remote)));
        let mut entries = Vec::new();
        for (run, remote) in local.chain(remote) {
            let old = known.get(run.id.as_str()).copied();
            let twin = |remote: Option<&Arc<RemoteRun>>| remote?.twin.as_ref().map(Arc::as_ptr);
            let is_unchanged = |old: &&Arc<ListedRun>| {
                Arc::ptr_eq(&old.entry.run, run) && twin(old.remote.as_ref()) == twin(remote)
            };
            if let Some(unchanged) = old.filter(is_unchanged) {
                entries.push(unchanged.clone());
                continue;
            }
            state.revisions += 1;
            entries.push(Arc::new(ListedRun {
                entry: remote.map_or_else(|| Arc::new(RunEntry::of(run)), |it| it.outline.clone()),
                key: old.map_or(state.revisions, |old| old.key),
                revision: state.revisions,
                remote: remote.cloned(),
                json: OnceLock::new(),
            }));
        }
        entries.sort_by(|a, b| a.entry.compare(&b.entry));
        let order: Vec<_> = entries.iter().map(|listed| &listed.entry.run.id).collect();
        let listing = Arc::new(Listing {
            made_from,
            made_at: Instant::now(),
            hints: raw_json(&board.hints),
            setup_access: self.source.setup_access(visibility),
            unreadable: board.unreadable,
            sweep: board.sweep,
            hidden_jobs: board.hidden_jobs,
            order: raw_json(&order),
            entries,
            jobs: OnceLock::new(),
            jobs_json: OnceLock::new(),
        });
        state.latest.retain(|_, listing| listing.strong_count() > 0);
        state.latest.insert(visibility, Arc::downgrade(&listing));
        listing
    }
}
