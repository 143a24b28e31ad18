//! File system events. They only say where to look sooner: NFS and Lustre send none for what other
//! hosts do.
//!
//! Adding a watch looks its path up, which can stall. So a thread of its own does that, and nobody
//! waits for it. While it is held up no events come, and polling still finds everything.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

/// Changes beyond this many count as lost.
const MAX_EVENTS: usize = 4096;
/// A folder whose request finds this many waiting is only polled, until its next listing.
const MAX_REQUESTS: usize = 4096;

#[derive(Default)]
pub(super) struct Events {
    /// Files and folders in a watched folder, and watched folders themselves.
    pub touched: Vec<PathBuf>,
    pub some_are_lost: bool,
}

enum WatchRequest {
    Watch(PathBuf),
    Unwatch(PathBuf),
}

pub(super) struct Wakeup {
    requests: SyncSender<WatchRequest>,
    inbox: Arc<Inbox>,
}

struct Inbox {
    events: Mutex<Events>,
    wake: Box<dyn Fn() + Send + Sync>,
}

impl Wakeup {
    /// Calls `wake` at the first event after each `take_events`.
    pub fn start(wake: impl Fn() + Send + Sync + 'static) -> notify::Result<Arc<Wakeup>> {
        let inbox = Arc::new(Inbox { events: Mutex::default(), wake: Box::new(wake) });
        // Writes are left out: a job that logs into the folder would keep us busy.
        let kinds = EventKindMask::CREATE
            | EventKindMask::MODIFY_NAME
            | EventKindMask::MODIFY_META
            | EventKindMask::ACCESS_CLOSE;
        let for_events = inbox.clone();
        let take = move |event: notify::Result<notify::Event>| match event {
            Ok(event) => for_events.add(event.need_rescan(), event.paths),
            Err(_) => for_events.add(true, Vec::new()),
        };
        let watcher = RecommendedWatcher::new(take, Config::default().with_event_kinds(kinds))?;
        let (requests, received) = mpsc::sync_channel(MAX_REQUESTS);
        let for_requests = inbox.clone();
        std::thread::Builder::new()
            .name("watches".into())
            .spawn(move || serve(watcher, received, &for_requests))?;
        Ok(Arc::new(Wakeup { requests, inbox }))
    }

    /// Adds or renews a watch, soon. Once a new one is in place, the folder counts as touched.
    pub fn watch(&self, folder: &Path) {
        let _ = self.requests.try_send(WatchRequest::Watch(folder.into()));
    }

    pub fn unwatch(&self, folder: &Path) {
        let _ = self.requests.try_send(WatchRequest::Unwatch(folder.into()));
    }

    pub fn take_events(&self) -> Events {
        std::mem::take(&mut self.inbox.events.lock())
    }
}

impl Inbox {
    fn add(&self, some_are_lost: bool, paths: Vec<PathBuf>) {
        let mut events = self.events.lock();
        if events.touched.is_empty() {
            (self.wake)();
        }
        let room = MAX_EVENTS - events.touched.len();
        events.some_are_lost |= some_are_lost || paths.len() > room;
        events.touched.extend(paths.into_iter().take(room));
    }
}

fn serve(mut watcher: RecommendedWatcher, requests: Receiver<WatchRequest>, inbox: &Inbox) {
    let mut watched = HashSet::new();
    for request in requests {
        match request {
            WatchRequest::Watch(folder) => {
                match watcher.watch(&folder, RecursiveMode::NonRecursive) {
                    // A file may have appeared since the folder was listed.
                    Ok(()) if watched.insert(folder.clone()) => inbox.add(false, vec![folder]),
                    Ok(()) => {}
                    Err(error) => tracing::debug!("only polling {folder:?}: {error}"),
                }
            }
            WatchRequest::Unwatch(folder) => {
                watched.remove(&folder);
                // The watch of a folder that was removed is gone already.
                let _ = watcher.unwatch(&folder);
            }
        }
    }
}
