//! The Prometheus exposition, built afresh at each scrape.

mod daemon;
mod family;
mod run;
#[cfg(test)]
mod tests;
pub mod textfile;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::http::clients::Clients;
use super::{Counters, MetricsSettings, Refusal};
use crate::api::board::{Board, BoardFeed, Run};
use crate::os::clock::unix_now;
use family::{Family, Labels};

pub struct Exporter {
    settings: MetricsSettings,
    board: BoardFeed,
    counters: Arc<Counters>,
    clients: Arc<Clients>,
    start_time: f64,
}

/// The families of a run, in the order in which the limit on series admits them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tier {
    /// How the trace is read. These alone appear during a replay.
    Reading,
    Job,
    /// By worker, task name or peer.
    Detail,
}

/// A run in a scrape.
struct Entry<'a> {
    run: &'a Run,
    labels: Labels,
    /// How many tiers are published.
    tiers: usize,
}

impl Exporter {
    pub fn new(
        settings: &MetricsSettings,
        board: BoardFeed,
        counters: Arc<Counters>,
        clients: Arc<Clients>,
    ) -> Exporter {
        Exporter { settings: settings.clone(), board, counters, clients, start_time: unix_now() }
    }

    pub fn scrape(&self) -> String {
        let board = self.board.borrow().clone();
        self.scrape_of(board)
    }

    /// This can take a tenth of a second, so a server calls it off its own thread.
    pub fn scrape_of(&self, board: Arc<Board>) -> String {
        let mut entries = newest_by_path(&board);
        let (series, omitted_series) = self.admit(&mut entries);
        if omitted_series > 0 {
            self.counters.count(Refusal::Series);
        }
        let mut text = String::new();
        for tier in Tier::ALL {
            for family in self.families(tier) {
                let admitted = entries.iter().filter(|entry| entry.tiers > tier as usize);
                family.write(admitted.map(|entry| (entry.run, &entry.labels)), &mut text);
            }
        }
        let state = daemon::State {
            board,
            counters: self.counters.clone(),
            clients: self.clients.clone(),
            start_time: self.start_time,
            series,
            omitted_series,
        };
        for family in daemon::FAMILIES {
            family.write([(&state, &Labels::new())].into_iter(), &mut text);
        }
        text
    }

    fn families(&self, tier: Tier) -> impl Iterator<Item = &'static Family<Run>> {
        let lists: [&[Family<Run>]; 2] = match (tier, self.settings.sum_workers_by_kind) {
            (Tier::Reading, _) => [run::READING, &[]],
            (Tier::Job, _) => [run::STATE, work::TOTALS],
            (Tier::Detail, false) => [work::DETAILS, work::EACH_WORKER],
            (Tier::Detail, true) => [work::DETAILS, work::SUMMED_WORKERS],
        };
        lists.into_iter().flatten()
    }

    /// Gives every run a tier before any gets the next, so that one wide job hides no other.
    /// Returns how many series are published, and how many are not.
    fn admit(&self, entries: &mut [Entry]) -> (usize, usize) {
        let (mut published, mut omitted) = (0, 0);
        for tier in Tier::ALL {
            for entry in entries.iter_mut() {
                if tier != Tier::Reading && !entry.run.caught_up {
                    continue;
                }
                let series: usize = self.families(tier).map(|family| family.count(entry.run)).sum();
                if entry.tiers == tier as usize && published + series <= self.settings.max_series {
                    entry.tiers += 1;
                    published += series;
                } else {
                    omitted += series;
                }
            }
        }
        (published, omitted)
    }
}

impl Tier {
    const ALL: [Tier; 3] = [Tier::Reading, Tier::Job, Tier::Detail];
}

/// A rerun has the labels of the run before it, which must give way. Runs that go on come first,
/// then the older ones, so that a newcomer takes no series from a job that is being watched.
fn newest_by_path(board: &Board) -> Vec<Entry<'_>> {
    // The board is in order of admission.
    let mut newest = BTreeMap::new();
    for (order, run) in board.runs.iter().enumerate() {
        newest.insert(&run.path, (run::has_ended(run), order));
    }
    let mut places: Vec<_> = newest.into_values().collect();
    places.sort_unstable();
    let runs = places.into_iter().map(|(_, order)| &*board.runs[order]);
    runs.map(|run| Entry { run, labels: run::labels(run), tiers: 0 }).collect()
}
