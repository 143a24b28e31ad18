//! The metrics as a file for node_exporter's textfile collector.
//!
//! node_exporter serves all the files of its folder as one. So each daemon takes a file of its own,
//! holds a lock on it, and unless it is `fxtail.prom`, labels its series with the file's name.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use anyhow::{Context, bail, ensure};
use tokio::task::AbortHandle;

use super::Exporter;
use crate::os::draft::Draft;
use crate::os::executor::{Executor, Lane};
use crate::os::safe_path::SafePath;
use crate::os::timeouts;
use crate::os::{audience, users};
use crate::server::http::peer::{PROMETHEUS, PerUser};
use crate::server::source::{Source, Visibility};
use crate::server::{Counters, MetricsSettings};

const USUAL_STEM: &str = "fxtail";
const MAX_DAEMONS: u32 = 1000;
/// The accounts that node_exporter usually runs as.
const EXPORTER_ACCOUNTS: [&str; 2] = [PROMETHEUS, "node_exporter"];

/// Rewrites the file until dropped, and then removes it: node_exporter would serve it for ever.
pub struct Textfile {
    claim: Arc<Lane<Option<Claim>>>,
    timer: AbortHandle,
}

/// Gives the metrics of all jobs, with this `daemon` label.
type Scrape<'a> = &'a dyn Fn(Option<&str>) -> String;

/// A file that is this daemon's, for as long as it stays open.
struct Claim {
    path: PathBuf,
    /// Who may read it, besides this user and root. `None` is everybody.
    readers: Option<BTreeSet<u32>>,
    is_failing: bool,
    _lock: File,
}

/// Gives the file to write, once its folder has proved writable.
pub fn check(settings: &MetricsSettings) -> anyhow::Result<Option<PathBuf>> {
    settings.textfile.as_deref().map(writable_file).transpose()
}

fn writable_file(chosen: &Path) -> anyhow::Result<PathBuf> {
    let path =
        if chosen.is_dir() { chosen.join(format!("{USUAL_STEM}.prom")) } else { chosen.into() };
    ensure!(
        path.extension().is_some_and(|extension| extension == "prom"),
        "the textfile {} must be a folder that exists, or a name that ends in .prom",
        path.display()
    );
    locked_draft(&path, "").with_context(|| failure(&path))?;
    Ok(path)
}

impl Textfile {
    /// Its timer runs on the current runtime.
    pub fn start(
        settings: &MetricsSettings,
        per_user: Option<&PerUser>,
        exporter: Arc<Exporter>,
        source: Source,
        counters: Arc<Counters>,
    ) -> anyhow::Result<Option<Textfile>> {
        let Some(chosen) = settings.textfile.clone() else { return Ok(None) };
        let interval = settings.textfile_interval;
        let readers = per_user.map(readers_of_all_jobs);
        let scrape = move |name: Option<&str>| exporter.scrape(source.board(Visibility::All), name);
        let scrape = Arc::new(scrape);
        let claim = Arc::new(Lane::new(Executor::new("textfile"), None));
        let (sender, outcome) = mpsc::channel();
        let first_scrape = scrape.clone();
        claim.ask(move |claim| {
            let taken = Claim::take(&chosen, readers, &*first_scrape);
            let _ = sender.send(taken.map(|taken| *claim = Some(taken)));
        });
        match outcome.recv_timeout(timeouts::TEXTFILE_DISK) {
            Ok(outcome) => outcome?,
            Err(_) => tracing::warn!("the textfile's disk does not answer; all else goes on"),
        }
        let lane = claim.clone();
        let timer = tokio::spawn(async move {
            loop {
                tokio::time::sleep(interval).await;
                if lane.is_idle() {
                    let (scrape, counters) = (scrape.clone(), counters.clone());
                    lane.ask(move |claim| {
                        if let Some(claim) = claim {
                            claim.refresh(&*scrape, &counters);
                        }
                    });
                }
            }
        });
        Ok(Some(Textfile { claim, timer: timer.abort_handle() }))
    }
}

impl Drop for Textfile {
    fn drop(&mut self) {
        self.timer.abort();
        self.claim.ask(|claim| _ = claim.take().map(|claim| fs::remove_file(&claim.path)));
        self.claim.wait(timeouts::TEXTFILE_DISK);
    }
}

impl Claim {
    /// Takes `NAME.prom`, or if another daemon has that, `NAME-2.prom` and so on.
    fn take(
        chosen: &Path,
        readers: Option<BTreeSet<u32>>,
        scrape: Scrape,
    ) -> anyhow::Result<Claim> {
        let first = writable_file(chosen)?;
        for number in 1..=MAX_DAEMONS {
            let mut name = first.file_stem().unwrap_or_default().to_owned();
            name.push(if number == 1 { ".prom".into() } else { format!("-{number}.prom") });
            let path = first.with_file_name(name);
            if let Some(lock) = take_if_free(&path).with_context(|| failure(&path))? {
                if number > 1 {
                    tracing::info!(
                        "the textfile is {}, as {} is taken",
                        path.display(),
                        first.display()
                    );
                }
                let mut claim = Claim { path, readers, is_failing: false, _lock: lock };
                claim.rewrite(scrape).with_context(|| failure(&claim.path))?;
                return Ok(claim);
            }
        }
        bail!("{}: it and {MAX_DAEMONS} like it are taken", failure(&first))
    }

    /// Each failure is counted, and the first in a row is logged.
    fn refresh(&mut self, scrape: Scrape, counters: &Counters) {
        let outcome = self.rewrite(scrape);
        if let Err(error) = &outcome {
            counters.textfile_errors.fetch_add(1, Relaxed);
            if !self.is_failing {
                tracing::warn!("{}: {error}", failure(&self.path));
            }
        }
        self.is_failing = outcome.is_err();
    }

    fn rewrite(&mut self, scrape: Scrape) -> io::Result<()> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let text = scrape((stem != USUAL_STEM).then_some(&stem));
        let draft = locked_draft(&self.path, &text)?;
        match &self.readers {
            None => draft.file().set_permissions(Permissions::from_mode(0o644))?,
            Some(readers) if readers.is_empty() => {}
            Some(readers) => audience::admit_users(draft.file(), readers).map_err(|error| {
                io::Error::other(format!(
                    "it needs an access list to stay private, unless server.per_user is false: {error}"
                ))
            })?,
        }
        self._lock = draft.put_at(&self.path)?;
        Ok(())
    }
}

/// The file has every job, so it is for node_exporter and for those who see every job anyway.
fn readers_of_all_jobs(per_user: &PerUser) -> BTreeSet<u32> {
    let mut readers = per_user.privileged().clone();
    readers.extend(EXPORTER_ACCOUNTS.into_iter().filter_map(users::uid_of));
    readers.retain(|&reader| reader != 0 && reader != users::own_uid());
    let name = |&uid| users::name_of(uid).unwrap_or_else(|| uid.to_string());
    let others: String = readers.iter().map(|uid| format!(", {}", name(uid))).collect();
    tracing::info!(
        "the textfile is readable only by root{others} and this user; if node_exporter runs as \
         another, add that one to server.privileged_users"
    );
    readers
}

/// Puts an empty, locked file at this path, unless another daemon's is there.
fn take_if_free(path: &Path) -> io::Result<Option<File>> {
    match locked_draft(path, "")?.put_at_free(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        outcome => return outcome.map(Some),
    }
    let Ok(earlier) = SafePath::named(path.into()).open() else { return Ok(None) };
    let is_locked = matches!(earlier.try_lock(), Err(TryLockError::WouldBlock));
    // Its daemon unlocks a file just after replacing it.
    if is_locked || path.metadata()?.ino() != earlier.metadata()?.ino() {
        return Ok(None);
    }
    match locked_draft(path, "")?.put_at(path) {
        // In a folder for everybody, what a killed daemon of another user has left must stay.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write the textfile {}", path.display())
}

/// Its name does not end in .prom, so node_exporter never reads half a file.
fn locked_draft(path: &Path, text: &str) -> io::Result<Draft> {
    let draft = Draft::beside(path)?;
    // Some cluster file systems have no locks.
    let _ = draft.file().try_lock();
    draft.file().write_all(text.as_bytes())?;
    Ok(draft)
}
