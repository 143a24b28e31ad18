//! The metrics as a file for node_exporter's textfile collector.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

use super::Exporter;
use crate::server::{Counters, MetricsSettings};

/// Rewrites the file until dropped, and then removes it: node_exporter would serve it for ever.
/// It has a thread of its own, so that a slow disk delays no client.
pub struct Textfile {
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

/// Gives the file to write, once its folder has proved writable.
pub fn check(settings: &MetricsSettings) -> anyhow::Result<Option<PathBuf>> {
    let Some(chosen) = &settings.textfile else { return Ok(None) };
    let path = if chosen.is_dir() { chosen.join("fxtail.prom") } else { chosen.clone() };
    ensure!(
        path.extension().is_some_and(|extension| extension == "prom"),
        "the textfile {} must be a folder that exists, or a name that ends in .prom",
        path.display()
    );
    draft_beside(&path).with_context(|| failure(&path))?;
    Ok(Some(path))
}

impl Textfile {
    pub fn start(
        settings: &MetricsSettings,
        exporter: Arc<Exporter>,
        counters: Arc<Counters>,
    ) -> anyhow::Result<Option<Textfile>> {
        let Some(path) = check(settings)? else { return Ok(None) };
        replace(&path, &exporter.scrape()).with_context(|| failure(&path))?;
        let (interval, (stop, stopped)) = (settings.textfile_interval, mpsc::channel());
        let thread = std::thread::Builder::new().name("textfile".into()).spawn(move || {
            let mut failing = false;
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let outcome = replace(&path, &exporter.scrape());
                if let Err(error) = &outcome {
                    counters.textfile_errors.fetch_add(1, Relaxed);
                    if !failing {
                        tracing::warn!("{}: {error}", failure(&path));
                    }
                }
                failing = outcome.is_err();
            }
            let _ = fs::remove_file(&path);
        })?;
        Ok(Some(Textfile { running: Some((stop, thread)) }))
    }
}

impl Drop for Textfile {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write the textfile {}", path.display())
}

/// Its name does not end in .prom, so node_exporter never reads half a file.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".fxtail-").tempfile_in(path.parent().unwrap_or(path))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut draft = draft_beside(path)?;
    draft.write_all(text.as_bytes())?;
    // node_exporter runs as another user.
    draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
    draft.persist(path)?;
    Ok(())
}
