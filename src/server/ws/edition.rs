//! A board, made ready for the socket once for all clients.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use foldhash::HashMap;
use serde::Serialize;

use super::verdict::{Severity, notes, verdict};
use crate::api::board::{Board, BoardFeed, Run};
use crate::model::timeline::EndedTask;

const RECENT_TASKS: usize = 32;

pub struct Edition {
    board: Arc<Board>,
    /// Worst first.
    pub entries: Vec<Arc<Entry>>,
    /// The members that every message has, as JSON without the braces.
    pub common: String,
}

/// One state of one run.
pub struct Entry {
    pub run: Arc<Run>,
    /// The same for all states of a run.
    pub key: u64,
    /// Differs between them.
    pub revision: u64,
    severity: Severity,
    headline: String,
    json: OnceLock<String>,
}

impl Entry {
    /// Serialised when the first client needs it.
    pub fn json(&self) -> &str {
        #[derive(Serialize)]
        struct Trace<'a> {
            #[serde(flatten)]
            run: &'a Run,
            severity: Severity,
            headline: &'a str,
            notes: Vec<String>,
            recent_tasks: Vec<EndedTask>,
        }
        let Entry { run, severity, headline, .. } = self;
        self.json.get_or_init(|| {
            let recent_tasks = run.snapshot.timeline.recent_tasks(RECENT_TASKS);
            super::to_json(&Trace {
                run,
                severity: *severity,
                headline,
                notes: notes(run),
                recent_tasks,
            })
        })
    }
}

impl Edition {
    pub fn find(&self, id: &str) -> Option<&Arc<Entry>> {
        self.entries.iter().find(|entry| entry.run.id == id)
    }
}

/// Makes editions on demand. Only clients keep one alive, so with no client it holds nothing.
#[derive(Default)]
pub struct Press(Mutex<Latest>);

#[derive(Default)]
struct Latest {
    edition: Weak<Edition>,
    revisions: u64,
}

impl Press {
    pub fn edition(&self, feed: &mut BoardFeed) -> Arc<Edition> {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let board = feed.borrow_and_update().clone();
        let previous = latest.edition.upgrade();
        if let Some(edition) = previous.as_ref().filter(|old| Arc::ptr_eq(&old.board, &board)) {
            return edition.clone();
        }
        let known = previous.iter().flat_map(|edition| &edition.entries);
        let known: HashMap<&str, _> = known.map(|entry| (entry.run.id.as_str(), entry)).collect();
        let entry = |run: &Arc<Run>| match known.get(run.id.as_str()) {
            Some(&old) if Arc::ptr_eq(&old.run, run) => old.clone(),
            old => {
                latest.revisions += 1;
                let revision = latest.revisions;
                let key = old.map_or(revision, |old| old.key);
                let (severity, headline) = verdict(run);
                let json = OnceLock::new();
                Arc::new(Entry { run: run.clone(), key, revision, severity, headline, json })
            }
        };
        let mut entries: Vec<_> = board.runs.iter().map(entry).collect();
        entries.sort_by(|a, b| {
            a.severity.cmp(&b.severity).then(b.run.start_time.total_cmp(&a.run.start_time))
        });
        let order: Vec<_> = entries.iter().map(|entry| &entry.run.id).collect();
        let (hints, order) = (super::to_json(&board.hints), super::to_json(&order));
        let common = format!(r#""hints":{hints},"order":{order}"#);
        let edition = Arc::new(Edition { board, entries, common });
        latest.edition = Arc::downgrade(&edition);
        edition
    }
}
