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
use std::sync::mpsc::{self, RecvTimeoutError};

use anyhow::{Context, bail, ensure};
use tempfile::NamedTempFile;

use super::Exporter;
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
/// It has a thread of its own, so that a stalled disk delays nothing else.
pub struct Textfile {
    stop: mpsc::Sender<()>,
    /// The thread sends whether it could begin, and hangs up when it ends.
    reports: mpsc::Receiver<anyhow::Result<()>>,
}

/// Gives the metrics of all jobs, with this `daemon` label.
type Scrape<'a> = &'a dyn Fn(Option<&str>) -> String;

/// A file that is this daemon's, for as long as it stays open.
struct Claim {
    path: PathBuf,
    /// Who may read it, besides this user and root. `None` is everybody.
    readers: Option<BTreeSet<u32>>,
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
        let (stop, stopped) = mpsc::channel();
        let (report, reports) = mpsc::channel();
        std::thread::Builder::new().name("textfile".into()).spawn(move || {
            let mut claim = match Claim::take(&chosen, readers, &scrape) {
                Ok(claim) => claim,
                Err(error) => return drop(report.send(Err(error))),
            };
            let _ = report.send(Ok(()));
            let mut is_failing = false;
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let outcome = claim.rewrite(&scrape);
                if let Err(error) = &outcome {
                    counters.textfile_errors.fetch_add(1, Relaxed);
                    if !is_failing {
                        tracing::warn!("{}: {error}", failure(&claim.path));
                    }
                }
                is_failing = outcome.is_err();
            }
            let _ = fs::remove_file(&claim.path);
        })?;
        match reports.recv_timeout(timeouts::TEXTFILE_DISK) {
            Ok(outcome) => outcome?,
            Err(_) => tracing::warn!("the textfile's disk does not answer; all else goes on"),
        }
        Ok(Some(Textfile { stop, reports }))
    }
}

impl Drop for Textfile {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        while self.reports.recv_timeout(timeouts::TEXTFILE_DISK).is_ok() {}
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
                let mut claim = Claim { path, readers, _lock: lock };
                claim.rewrite(scrape).with_context(|| failure(&claim.path))?;
                return Ok(claim);
            }
        }
        bail!("{}: it and {MAX_DAEMONS} like it are taken", failure(&first))
    }

    fn rewrite(&mut self, scrape: Scrape) -> io::Result<()> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let text = scrape((stem != USUAL_STEM).then_some(&stem));
        let draft = locked_draft(&self.path, &text)?;
        match &self.readers {
            None => draft.as_file().set_permissions(Permissions::from_mode(0o644))?,
            Some(readers) if readers.is_empty() => {}
            Some(readers) => audience::admit_users(draft.as_file(), readers).map_err(|error| {
                io::Error::other(format!(
                    "it needs an access list to stay private, unless server.per_user is false: {error}"
                ))
            })?,
        }
        self._lock = draft.persist(&self.path)?;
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
    let draft = match locked_draft(path, "")?.persist_noclobber(path) {
        Ok(file) => return Ok(Some(file)),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => failure.file,
        Err(failure) => return Err(failure.error),
    };
    let Ok(earlier) = SafePath::named(path.into()).open() else { return Ok(None) };
    let is_locked = matches!(earlier.try_lock(), Err(TryLockError::WouldBlock));
    // Its daemon unlocks a file just after replacing it.
    if is_locked || path.metadata()?.ino() != earlier.metadata()?.ino() {
        return Ok(None);
    }
    match draft.persist(path) {
        // In a folder for everybody, what a killed daemon of another user has left must stay.
        Err(failure) if failure.error.kind() == ErrorKind::PermissionDenied => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write the textfile {}", path.display())
}

/// Its name does not end in .prom, so node_exporter never reads half a file.
fn locked_draft(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::Builder::new().prefix(".fxtail-").tempfile_in(folder)?;
    // Some cluster file systems have no locks.
    let _ = draft.as_file().try_lock();
    draft.write_all(text.as_bytes())?;
    Ok(draft)
}
