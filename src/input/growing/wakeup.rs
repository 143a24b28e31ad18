//! File system events. They only say where to look sooner: NFS and Lustre send none.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// Changes beyond this many are left to polling.
const MAX_TOUCHED: usize = 4096;

#[derive(Default)]
pub(super) struct Wakeup {
    watcher: Option<RecommendedWatcher>,
    touched: Arc<Mutex<HashSet<PathBuf>>>,
}

impl Wakeup {
    /// Calls `wake` at the first event after each `take_touched`.
    pub fn new(wake: impl Fn() + Send + 'static) -> Wakeup {
        let touched = Arc::new(Mutex::new(HashSet::new()));
        let shared = Arc::clone(&touched);
        let handle = move |event: notify::Result<Event>| {
            let mut touched = shared.lock().unwrap_or_else(PoisonError::into_inner);
            if touched.is_empty() {
                wake();
            }
            if touched.len() < MAX_TOUCHED {
                touched.extend(event.into_iter().flat_map(|event| event.paths));
            }
        };
        // Not writes: a job that logs into the folder would keep us busy.
        let kinds = EventKindMask::CREATE
            | EventKindMask::MODIFY_NAME
            | EventKindMask::MODIFY_META
            | EventKindMask::ACCESS_CLOSE;
        let watcher = RecommendedWatcher::new(handle, Config::default().with_event_kinds(kinds))
            .inspect_err(|error| tracing::warn!("no file system events, so only polling: {error}"));
        Wakeup { watcher: watcher.ok(), touched }
    }

    pub fn watch(&mut self, folder: &Path) {
        if let Some(watcher) = &mut self.watcher
            && let Err(error) = watcher.watch(folder, RecursiveMode::NonRecursive)
        {
            tracing::debug!("only polling {folder:?}: {:?}", error.kind);
        }
    }

    pub fn unwatch(&mut self, folder: &Path) {
        if let Some(watcher) = &mut self.watcher {
            // The watch of a folder that was removed is gone already.
            let _ = watcher.unwatch(folder);
        }
    }

    pub fn take_touched(&self) -> HashSet<PathBuf> {
        std::mem::take(&mut self.touched.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
