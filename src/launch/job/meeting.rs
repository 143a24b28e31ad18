//! The hidden files through which the `run`s of one job meet in its output folder.
//!
//! | `.job-ID.` and | Says |
//! |---|---|
//! | `invitation` | where rank 0 gathers, with the job's secret |
//! | `open` | that no rank has cleared up yet |
//! | `present-RANK-PID` | that a rank has yet to leave, and which process it is |
//! | `failure` | that a rank has been the first to fail |
//! | `early-RANK-PID` | that an MPI rank has died, and its figures so far |
//! | `end-RANK-PID` | that a rank has ended, and its last figures |
//! | `closing` | that a rank has found all others gone, and clears up |
//! | `verdict` | that a rank is giving the verdict and, once it holds a byte, that it has |
//!
//! Creating a file is atomic on cluster file systems too, so whoever does that first has won. Locks
//! are not used, since on some they hold only within a node. A rank that was killed is known by its
//! process on the same node, and by its broken link on another. No clocks are compared, and no file
//! is touched while the job runs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ending::RankEnding;
use super::files::write_job_file;
use crate::os::audience::Audience;
use crate::os::process::{Process, ProcessId};
use crate::os::safe_path::SafePath;
use crate::os::users::own_uid;
use crate::pipeline::job_identity::Launch;
use crate::server::Invitation;

const MAX_FILE_BYTES: u64 = 256 << 20;
const INVITATION: &str = "invitation";

pub struct Meeting {
    folder: PathBuf,
    prefix: String,
    ranks: u32,
    /// "RANK-PID", which ends the names of this rank's own files.
    own: String,
}

#[derive(Serialize, Deserialize)]
struct Presence {
    process: Option<ProcessId>,
    /// Its job's process has ended. Its links close before it leaves, so they tell nothing any more.
    is_leaving: bool,
}

impl Meeting {
    pub fn enter(
        folder: &Path,
        job: &str,
        rank: u32,
        ranks: u32,
        pid: u32,
    ) -> anyhow::Result<Self> {
        let own = format!("{rank}-{pid}");
        let meeting = Meeting { folder: folder.to_owned(), prefix: prefix_of(job), ranks, own };
        let path = meeting.path("open");
        let enter = || {
            meeting.show_presence(false)?;
            options().create(true).open(&path)
        };
        enter().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(meeting)
    }

    /// For when the job's process has ended. The `unlinked` ranks count as gone, unless they had
    /// begun to leave.
    pub fn begin_to_leave(&self, unlinked: &BTreeSet<u32>) {
        let _ = self.show_presence(true);
        if unlinked.is_empty() {
            return;
        }
        for member in self.members_with("present-") {
            let rank = member.split('-').next().and_then(|rank| rank.parse().ok());
            let path = self.path(&format!("present-{member}"));
            if rank.is_some_and(|rank| unlinked.contains(&rank))
                && read_own(&path).is_some_and(|presence: Presence| !presence.is_leaving)
            {
                tracing::debug!("{member} counts as gone, since its link has broken");
                let _ = fs::remove_file(path);
            }
        }
    }

    pub fn invite(&self, invitation: &Invitation) -> anyhow::Result<()> {
        let path = self.path(INVITATION);
        write_job_file(&path, &serde_json::to_vec(invitation)?, Audience::own())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn claim_first_failure(&self) -> bool {
        self.claim("failure")
    }

    pub fn leave_early_word(&self, so_far: &RankEnding) -> io::Result<()> {
        self.write_own("early", so_far)
    }

    /// False once a rank has cleared up.
    pub fn is_open(&self) -> bool {
        self.path("open").exists()
    }

    /// Leaves this rank's last figures for whichever gives the verdict.
    pub fn leave(&self, ending: &RankEnding) -> io::Result<()> {
        self.write_own("end", ending)?;
        let _ = fs::remove_file(self.path(&format!("present-{}", self.own)));
        Ok(())
    }

    /// `None` once another rank has closed the meeting.
    pub fn has_everybody_left(&self) -> Option<bool> {
        let ended = self.members_with("end-");
        let ranks: BTreeSet<_> = ended.iter().map(|member| member.split('-').next()).collect();
        ended.contains(&self.own).then_some(ranks.len() >= self.ranks as usize)
    }

    /// Whether every rank that has entered has left, or is known to have been killed.
    pub fn is_deserted(&self) -> bool {
        self.members_with("present-").iter().all(|member| {
            let presence: Option<Presence> = read_own(&self.path(&format!("present-{member}")));
            presence.is_none_or(|it| it.process.and_then(|id| id.is_alive()) == Some(false))
        })
    }

    /// The latest word of each rank that has left one.
    pub fn endings(&self) -> Vec<RankEnding> {
        let mut members = self.members_with("early-");
        members.append(&mut self.members_with("end-"));
        let read = |member: &String| {
            let of_kind = |kind| read_own(&self.path(&format!("{kind}-{member}")));
            of_kind("end").or_else(|| of_kind("early"))
        };
        let mut endings: Vec<RankEnding> = members.iter().filter_map(read).collect();
        endings.sort_by_key(|ending| ending.rank);
        endings
    }

    /// All endings, for the one rank that is to close the meeting. The others get `None`.
    pub fn claim_closing(&self) -> Option<Vec<RankEnding>> {
        self.claim("closing").then(|| self.endings())
    }

    pub fn claim_verdict(&self) -> bool {
        self.claim("verdict")
    }

    /// The secret goes now, because the job may be killed before anybody can clear up.
    pub fn note_verdict_given(&self) {
        let _ = fs::remove_file(self.path(INVITATION));
        let _ = write_job_file(&self.path("verdict"), b"\n", Audience::own());
    }

    pub fn is_verdict_under_way(&self) -> bool {
        self.path("verdict").symlink_metadata().is_ok_and(|found| found.len() == 0)
    }

    /// The claims go last, so that a rank which gets one afterwards finds the meeting closed.
    pub fn clear_up(&self) {
        let mut names = vec!["open".to_owned()];
        for kind in ["end-", "early-", "present-"] {
            names.extend(self.members_with(kind).iter().map(|member| format!("{kind}{member}")));
        }
        names.extend([INVITATION, "failure", "closing", "verdict"].map(String::from));
        for name in names {
            let _ = fs::remove_file(self.path(&name));
        }
    }

    fn show_presence(&self, is_leaving: bool) -> io::Result<()> {
        let process = Process::find(std::process::id()).and_then(|process| process.id());
        self.write_own("present", &Presence { process, is_leaving })
    }

    fn write_own(&self, kind: &str, content: &impl Serialize) -> io::Result<()> {
        let path = self.path(&format!("{kind}-{}", self.own));
        write_job_file(&path, &serde_json::to_vec(content)?, Audience::own())
    }

    fn claim(&self, name: &str) -> bool {
        let is_first = options().create_new(true).open(self.path(name)).is_ok();
        if is_first && !self.is_open() {
            let _ = fs::remove_file(self.path(name));
            return false;
        }
        is_first
    }

    /// The "RANK-PID" of each rank that has left a file of this kind.
    fn members_with(&self, kind: &str) -> BTreeSet<String> {
        let prefix = format!("{}{kind}", self.prefix);
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let member = |entry: fs::DirEntry| {
            Some(entry.file_name().to_str()?.strip_prefix(&prefix)?.to_owned())
        };
        entries.filter_map(member).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{}{name}", self.prefix))
    }
}

fn prefix_of(job: &str) -> String {
    format!(".job-{job}.")
}

/// A step may run one `run` after another, and each is a job of its own. This gives the launch of
/// the first that this rank has not been through: it has not left it, nor has its verdict been given.
pub fn next_turn(folder: &Path, first: &Launch) -> Launch {
    let is_past = |launch: &Launch| {
        let meeting = Meeting {
            folder: folder.into(),
            prefix: prefix_of(&launch.id),
            ranks: 0,
            own: String::new(),
        };
        let own = format!("{}-", launch.rank.unwrap_or(0));
        let has_left =
            || meeting.members_with("end-").iter().any(|member| member.starts_with(&own));
        (meeting.is_open() && has_left())
            || (!meeting.is_open() && folder.join(format!("job-{}.txt", launch.id)).exists())
    };
    let mut turns = [first.clone()].into_iter().chain((2..).map(|turn| first.at_turn(turn)));
    turns.find(|launch| !is_past(launch)).unwrap_or_else(|| first.clone())
}

pub fn invitation_path(folder: &Path, job: &str) -> PathBuf {
    folder.join(prefix_of(job) + INVITATION)
}

pub fn read_invitation(path: &Path) -> Option<Invitation> {
    // NFS remembers that a file was missing until its folder is opened again.
    let _ = File::open(path.parent()?);
    read_own(path)
}

/// The output folder may be shared, so only a file of this user's is believed.
fn read_own<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = SafePath::named(path.parent()?.into()).child(path.file_name()?).open().ok()?;
    if file.metadata().ok()?.uid() != own_uid() {
        tracing::debug!("{} is left alone: it belongs to another user", path.display());
        return None;
    }
    let mut text = String::new();
    file.take(MAX_FILE_BYTES).read_to_string(&mut text).ok()?;
    serde_json::from_str(&text).ok()
}

fn options() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options
}
