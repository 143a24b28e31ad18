//! File system events. They only say where to look sooner: NFS and Lustre send none for what other
//! hosts do.
//!
//! Adding a watch looks its path up, which can stall. So each caller does that on its own thread,
//! and the thread here only reads events.

use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// Changes beyond this many count as lost.
const MAX_EVENTS: usize = 4096;

/// The kernel's number for a watched folder.
pub(super) type WatchId = i32;

#[derive(Default)]
pub(super) struct Events {
    /// The folder, and the name in it. The name is empty if the folder itself has changed.
    pub touched: Vec<(WatchId, OsString)>,
    pub some_are_lost: bool,
}

pub(super) struct Wakeup {
    inotify: OwnedFd,
    events: Mutex<Events>,
}

impl Wakeup {
    /// Calls `wake` at the first event after each `take_events`.
    pub fn start(wake: impl Fn() + Send + 'static) -> io::Result<Arc<Wakeup>> {
        let inotify = inotify::init(CreateFlags::CLOEXEC)?;
        let wakeup = Arc::new(Wakeup { inotify, events: Mutex::default() });
        let reader = wakeup.clone();
        std::thread::Builder::new().name("inotify".into()).spawn(move || reader.read(wake))?;
        Ok(wakeup)
    }

    fn read(&self, wake: impl Fn()) {
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::INTR) => continue,
                Err(error) => return tracing::warn!("no more file system events: {error}"),
            };
            let mut events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
            if events.touched.is_empty() {
                wake();
            }
            if events.touched.len() < MAX_EVENTS {
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                events.touched.push((event.wd(), name.unwrap_or_default().into()));
            }
            events.some_are_lost |= events.touched.len() == MAX_EVENTS
                || event.events().contains(ReadFlags::QUEUE_OVERFLOW);
        }
    }

    pub fn watch(&self, folder: &Path) -> Option<WatchId> {
        // Writes are left out: a job that logs into the folder would keep us busy.
        let kinds = WatchFlags::CREATE
            | WatchFlags::MOVED_TO
            | WatchFlags::MOVED_FROM
            | WatchFlags::ATTRIB
            | WatchFlags::CLOSE_WRITE
            | WatchFlags::ONLYDIR;
        let watch = inotify::add_watch(&self.inotify, folder, kinds);
        watch.inspect_err(|error| tracing::debug!("only polling {folder:?}: {error}")).ok()
    }

    pub fn unwatch(&self, watch: WatchId) {
        // The watch of a folder that was removed is gone already.
        let _ = inotify::remove_watch(&self.inotify, watch);
    }

    pub fn take_events(&self) -> Events {
        std::mem::take(&mut self.events.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
