//! Where the server gets its runs, and which of them a client may see.

use std::sync::Arc;

use super::gather::{RemoteRun, RemoteRuns};
use crate::api::board::{Board, BoardFeed};

const UNKNOWN_PEER: &str = "This fxtail shows each user their own jobs only (server.per_user), and \
    cannot tell who you are. Connect from its own machine, or through an ssh tunnel to it.";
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
    fn includes(self, owner: u32) -> bool {
        self == Visibility::All || self == Visibility::Owner(owner)
    }
}

/// This process's own board, and the runs that a job's other processes have reported.
#[derive(Clone)]
pub struct Source {
    pub local: BoardFeed,
    pub remote: Arc<RemoteRuns>,
}

impl Source {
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
        board.runs.retain(|run| visibility.includes(run.owner));
        board.other_runs.retain(|run| visibility.includes(run.owner));
        remote.retain(|remote| visibility.includes(remote.outline.run.owner));
        if visibility != Visibility::All {
            board.health.stalled_paths.clear();
        }
        // Hints name files, which may be anybody's.
        if !visibility.includes(nix::unistd::geteuid().as_raw()) || !remote.is_empty() {
            board.hints.clear();
        }
        if board.runs.is_empty() && board.other_runs.is_empty() && remote.is_empty() {
            match visibility {
                Visibility::All => {}
                Visibility::Owner(_) => board.hints.push(OWN_JOBS_ONLY.into()),
                Visibility::Nothing => board.hints.push(UNKNOWN_PEER.into()),
            }
        }
        (board, remote)
    }
}
