//! Where the server gets its runs, and which of them a client may see.

use std::collections::BTreeSet;
use std::sync::{Arc, Once};

use super::gather::{RemoteRun, RemoteRuns};
use super::handover::HandedRuns;
use crate::api::board::{Board, BoardFeed};
use crate::os::users;

const UNKNOWN_PEER: &str = "This fxtail shows each user their own jobs only, and cannot tell who you \
    are. Connect from its own machine or through an ssh tunnel to it, or start it with --token-file \
    or --all-users.";
const OWN_JOBS_ONLY: &str =
    "This fxtail shows each user their own jobs only (server.per_user), and follows none of yours.";

/// Whose runs a client sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Visibility {
    All,
    /// Those whose trace belongs to this uid.
    Owner(u32),
    Nothing,
}

impl Visibility {
    pub fn includes(self, owner: u32) -> bool {
        self == Visibility::All || self == Visibility::Owner(owner)
    }
}

/// This process's own board, the runs that a job's other processes have reported, and in a service
/// those that jobs' `run`s have handed over.
#[derive(Clone)]
pub struct Source {
    pub local: BoardFeed,
    pub remote: Arc<RemoteRuns>,
    pub handed: Arc<HandedRuns>,
    /// Clients are told apart by their user, or must show a token.
    pub knows_clients: bool,
    first_hiding: Arc<Once>,
}

impl Source {
    pub fn new(local: BoardFeed) -> Source {
        Source {
            local,
            remote: Arc::default(),
            handed: Arc::default(),
            knows_clients: false,
            first_hiding: Arc::new(Once::new()),
        }
    }

    /// Without the job's other processes, which may be on other nodes.
    pub fn of_this_node(&self) -> Source {
        Source { remote: Arc::default(), ..self.clone() }
    }

    /// Rises with every change to the runs of other processes, from 0.
    pub fn revision(&self) -> u64 {
        self.remote.revision() + self.handed.revision()
    }

    /// Whose commands and variables a client sees. They can hold secrets, so to see another user's
    /// job is not enough.
    pub fn setup_access(&self, visibility: Visibility) -> Visibility {
        match visibility {
            _ if !self.knows_clients => Visibility::Nothing,
            Visibility::All if !self.local.borrow().is_of_files => {
                Visibility::Owner(users::own_uid())
            }
            _ => visibility,
        }
    }

    /// All that a client may know. Every route that shows runs takes them from here.
    pub fn board(&self, visibility: Visibility) -> Board {
        let (mut board, remote) = self.parts(visibility);
        board.runs.extend(remote.into_iter().map(|remote| remote.whole().run.clone()));
        board
    }

    /// As [`Source::board`], with the other processes' runs apart.
    pub fn parts(&self, visibility: Visibility) -> (Board, Vec<Arc<RemoteRun>>) {
        let published = self.local.borrow().clone();
        let mut board = Board::clone(&published);
        let mut remote = self.remote.all();
        remote.extend(self.handed.take_place_on(&mut board));
        board.hidden_jobs = count_hidden(&board, &remote, visibility);
        if board.hidden_jobs > 0 {
            self.first_hiding.call_once(|| log_hiding(visibility));
        }
        let setup_access = self.setup_access(visibility);
        board.sweep.take_if(|_| !board.runs.iter().all(|run| setup_access.includes(run.owner)));
        board.runs.retain(|run| visibility.includes(run.owner));
        board.other_runs.retain(|run| visibility.includes(run.owner));
        board.whole_jobs.retain(|job| visibility.includes(job.owner));
        remote.retain(|remote| visibility.includes(remote.outline.run.owner));
        if visibility != Visibility::All {
            board.health.stalled_paths.clear();
        }
        // Hints name files, which may be anybody's.
        if !visibility.includes(users::own_uid()) || !remote.is_empty() {
            board.hints.clear();
        }
        board.unreadable.retain(|_| visibility.includes(users::own_uid()));
        if board.runs.is_empty() && board.other_runs.is_empty() && remote.is_empty() {
            match visibility {
                Visibility::All => {}
                Visibility::Owner(uid) if uid == users::own_uid() && board.hidden_jobs == 0 => {}
                Visibility::Owner(_) => board.hints.push(OWN_JOBS_ONLY.into()),
                Visibility::Nothing => board.hints.push(UNKNOWN_PEER.into()),
            }
        }
        (board, remote)
    }
}

fn count_hidden(board: &Board, remote: &[Arc<RemoteRun>], visibility: Visibility) -> u32 {
    let runs = board.runs.iter().chain(remote.iter().map(|remote| &remote.outline.run));
    let hidden = runs.filter(|run| !run.is_past && !visibility.includes(run.owner));
    let jobs: BTreeSet<_> = hidden.map(|run| run.job_key()).collect();
    let other_programs = board.other_runs.iter().filter(|run| !visibility.includes(run.owner));
    (jobs.len() + other_programs.count()) as u32
}

fn log_hiding(visibility: Visibility) {
    let client = match visibility {
        Visibility::Owner(uid) => format!("a client with the uid {uid}"),
        _ => "a client whose user cannot be told".to_owned(),
    };
    tracing::warn!(
        "jobs were hidden from {client}: each user sees only their own (server.per_user). For \
         Prometheus, set server.scrape_token_file or server.privileged_users; this is said only once"
    );
}
