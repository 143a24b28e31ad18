//! What the gathering process has been sent over one connection, and so what it is sent next.
//!
//! The periods grow with the job, so that a larger one brings that process no more work.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::wire::{FromReporter, ReportedRun};
use crate::api::entry::RunEntry;
use crate::api::outline::Outline;
use crate::os::clock::unix_now;
use crate::server::listing::{ListedRun, Listing};

const SHORTEST_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_PERIOD: Duration = Duration::from_secs(10);
const PERIOD_FOR_EACH_RANK: Duration = Duration::from_micros(550);
/// Reports go at these steps of the wall clock. Many at once cost less each than one at a time.
const BEAT_SECONDS: f64 = 0.05;
/// An entry has five times the size of an outline, so a large job sends it less often.
const ENTRY_PERIOD_FOR_EACH_RANK: Duration = Duration::from_millis(2);
/// The ranks of a larger job leave out their latest tasks, which are half of an entry.
const MOST_RANKS_WITH_RECENT_TASKS: u32 = 64;

pub struct Reports {
    /// From one report to the next.
    period: Duration,
    entry_period: Duration,
    with_recent_tasks: bool,
    /// It is held so that the next listing gives each run the same key.
    sent: Option<Arc<Listing>>,
    /// By the run's key: the state whose entry was sent last, and when.
    sent_entries: HashMap<u64, (Arc<ListedRun>, Instant)>,
}

impl Reports {
    pub fn for_job_of(ranks: u32) -> Reports {
        Reports {
            period: (PERIOD_FOR_EACH_RANK * ranks).clamp(SHORTEST_PERIOD, LONGEST_PERIOD),
            entry_period: (ENTRY_PERIOD_FOR_EACH_RANK * ranks).min(LONGEST_PERIOD),
            with_recent_tasks: ranks <= MOST_RANKS_WITH_RECENT_TASKS,
            sent: None,
            sent_entries: HashMap::default(),
        }
    }

    /// From a report at this Unix time to the next.
    pub fn pause_after(&self, time: f64) -> Duration {
        let due = ((time + self.period.as_secs_f64()) / BEAT_SECONDS).round() * BEAT_SECONDS;
        Duration::try_from_secs_f64(due - time).unwrap_or(self.period)
    }

    /// A report, and the entries that follow it. `is_wanted` has every changed entry go now.
    pub fn next(
        &mut self,
        listing: Arc<Listing>,
        is_wanted: bool,
        now: Instant,
    ) -> serde_json::Result<Vec<String>> {
        let before = self.sent.iter().flat_map(|sent| &sent.entries);
        let mut before: HashMap<_, _> = before.map(|run| (run.key, run)).collect();
        let mut changed = Vec::new();
        let mut messages = Vec::new();
        for run in &listing.entries {
            let has_changed = before.remove(&run.key).is_none_or(|it| it.revision != run.revision);
            let has_entry = self.sent_entries.get(&run.key).is_none_or(|(old, sent_at)| {
                let state = |it: &ListedRun| (it.entry.severity, it.entry.run.status);
                let is_due = is_wanted || now >= *sent_at + self.entry_period;
                let is_news = state(old) != state(run) || run.entry.run.status.has_ended();
                old.revision != run.revision && (is_due || is_news)
            });
            if has_entry {
                self.sent_entries.insert(run.key, (run.clone(), now));
                messages.push(self.entry_of(run)?);
            }
            if has_changed || has_entry {
                changed.push(ReportedRun { outline: Outline::of(&run.entry), has_entry });
            }
        }
        self.sent_entries.retain(|key, _| !before.contains_key(key));
        let unlisted = before.into_values().map(|old| &old.entry.run);
        let withdrawn = unlisted.filter(|run| !run.status.has_ended()).map(|run| run.id.clone());
        let report = FromReporter::Report {
            time: unix_now(),
            period_seconds: self.period.as_secs_f64(),
            changed,
            withdrawn: withdrawn.collect(),
            whole_jobs: listing.whole_jobs().to_vec(),
        };
        messages.insert(0, serde_json::to_string(&report)?);
        self.sent = Some(listing);
        Ok(messages)
    }

    fn entry_of(&self, run: &ListedRun) -> serde_json::Result<String> {
        if self.with_recent_tasks {
            return Ok(run.json().get().to_owned());
        }
        serde_json::to_string(&RunEntry { recent_tasks: Vec::new(), ..RunEntry::clone(&run.entry) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::board::{Board, Run, Status};
    use crate::server::listing::Listings;
    use crate::server::source::{Source, Visibility};

    #[test]
    fn a_late_report_does_not_make_the_next_one_late() {
        let pause = Reports::for_job_of(1000).pause_after(1_700_000_000.007);
        assert!(pause.abs_diff(Duration::from_millis(543)) < Duration::from_millis(1), "{pause:?}");
    }

    #[test]
    fn a_large_jobs_entry_goes_when_it_is_due_or_wanted_or_tells_of_a_new_state() {
        let (daemon, local) = tokio::sync::watch::channel(Arc::default());
        let listings = Listings::new(Source::new(local));
        let mut reports = Reports::for_job_of(1000);
        let start = Instant::now();
        for (second, new_status, is_wanted, entries) in [
            (0, Some(Status::Running), false, 1),
            (1, Some(Status::Running), false, 0),
            (2, None, false, 1),
            (5, None, true, 0),
            (5, Some(Status::Running), false, 1),
            (6, Some(Status::Running), true, 1),
            (6, Some(Status::Paused), false, 1),
        ] {
            if let Some(status) = new_status {
                let runs = vec![Arc::new(Run { status, ..Run::default() })];
                daemon.send_replace(Arc::new(Board { runs, ..Board::default() }));
            }
            let now = start + Duration::from_secs(second);
            let messages = reports.next(listings.current(Visibility::All), is_wanted, now).unwrap();
            assert_eq!(messages.len() - 1, entries, "at {second} s");
        }
    }
}
