//! Follows other programs' growing traces into Paje: rastro files, and FxT through an event map.
//!
//! The engine offers each file that it would refuse to `take`, and asks for `views` when it
//! publishes. Each trace has a thread of its own, so that its disks can stall it alone.

mod follower;
mod paje_output;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use tokio::sync::watch;

use super::Config;
use super::admission::Reason;
use super::output::total::Total;
use crate::api::other_run::OtherRun;
use crate::foreign::mapped::EventMap;
use crate::input::finding::Sighting;
use crate::input::foreign::load_event_map;
use crate::os::safe_path::SafePath;
use follower::Follower;

/// Each takes a thread. Further traces are refused, and counted as such.
const MAX_FOLLOWED: usize = 64;

pub struct Followers {
    config: Arc<Config>,
    total: Arc<Total>,
    map: Option<Arc<EventMap>>,
    /// By the trace's path, or for rastro by the folder's, and by the owner.
    followed: BTreeMap<(PathBuf, u32), Followed>,
}

/// The thread ends when this is dropped, or when its trace has been quiet for long.
struct Followed {
    sightings: mpsc::Sender<SafePath>,
    view: watch::Receiver<Option<Arc<OtherRun>>>,
}

impl Followers {
    pub fn new(config: &Config, total: Arc<Total>) -> anyhow::Result<Followers> {
        let map = config.watch.map.as_deref().map(load_event_map).transpose()?;
        Ok(Followers {
            config: Arc::new(config.clone()),
            total,
            map: map.map(Arc::new),
            followed: BTreeMap::new(),
        })
    }

    /// Says whether the file is followed here. It touches no file system.
    pub fn take(&mut self, sighting: &Sighting, reason: Reason) -> bool {
        let place = &sighting.place;
        let (path, map) = match reason {
            Reason::Rastro => (place.folder(), None),
            Reason::NotStarpu if self.map.is_some() => (place.path(), self.map.clone()),
            _ => return false,
        };
        if sighting.tail_of.is_some() {
            return false;
        }
        self.forget_ended();
        let key = (path.to_owned(), sighting.metadata.uid());
        if let Some(followed) = self.followed.get(&key) {
            return followed.sightings.send(place.clone()).is_ok();
        }
        if sighting.idle_before_watch.is_some() && !place.is_named() {
            tracing::debug!("{place}: left: it has not changed since the watch began");
            return true;
        }
        if self.followed.len() >= MAX_FOLLOWED {
            return false;
        }
        let (sightings, sighted) = mpsc::channel();
        let (publisher, view) = watch::channel(None);
        let follower =
            Follower::new(key.clone(), place.clone(), map, self.config.clone(), self.total.clone());
        let thread = std::thread::Builder::new().name("foreign".into());
        let is_started = thread.spawn(move || follower.run(&sighted, &publisher)).is_ok();
        self.followed.insert(key, Followed { sightings, view });
        is_started
    }

    pub fn views(&mut self) -> Vec<Arc<OtherRun>> {
        self.forget_ended();
        self.followed.values().filter_map(|followed| followed.view.borrow().clone()).collect()
    }

    fn forget_ended(&mut self) {
        self.followed.retain(|_, followed| followed.view.has_changed().is_ok());
    }
}
