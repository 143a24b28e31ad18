//! One process's MPI requests. MPI gives messages to receives in the order in which those were posted,
//! whatever the order in which they complete.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::foreign::messages::Key;
use crate::pipeline::slices::Point;

/// A receive that never completes holds back no more than this many later ones.
const MOST_REQUESTS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Handle {
    Request(u64),
    /// What a matching probe gives.
    Message(u64),
}

#[derive(Default)]
struct PostedReceive {
    key: Option<Key>,
    completed_at: Option<Point>,
    is_cancelled: bool,
}

#[derive(Default)]
pub struct Requests {
    /// In the order of their posting, and how many have gone before them.
    receives: VecDeque<PostedReceive>,
    passed: usize,
    places: HashMap<Handle, usize>,
    /// The sends that can still be cancelled, with their times.
    sends: HashMap<u64, (Key, u64)>,
}

impl Requests {
    /// Only a probe knows what it will get.
    pub fn post(&mut self, handle: Handle, key: Option<Key>) {
        if self.places.len() >= 2 * MOST_REQUESTS {
            self.places.retain(|_, place| *place >= self.passed);
        }
        self.places.insert(handle, self.passed + self.receives.len());
        self.receives.push_back(PostedReceive { key, ..PostedReceive::default() });
    }

    pub fn rename(&mut self, handle: Handle, new: Handle) {
        let place = self.places.remove(&handle);
        self.places.extend(place.map(|place| (new, place)));
    }

    fn take_posted(&mut self, handle: Handle) -> Option<&mut PostedReceive> {
        self.receives.get_mut(self.places.remove(&handle)?.checked_sub(self.passed)?)
    }

    /// One that is not known to have been posted, as a blocking one, counts as posted now.
    pub fn complete(&mut self, handle: Option<Handle>, key: Option<Key>, at: Point) {
        match handle.and_then(|handle| self.take_posted(handle)) {
            Some(posted) => {
                (posted.key, posted.completed_at) = (key.or(posted.key.take()), Some(at))
            }
            None => self.receives.push_back(PostedReceive {
                key,
                completed_at: Some(at),
                is_cancelled: false,
            }),
        }
    }

    pub fn begin_send(&mut self, request: u64, key: Key, time: u64) {
        // Some tools record no completion of a send.
        if self.sends.len() >= MOST_REQUESTS {
            self.sends.clear();
        }
        self.sends.insert(request, (key, time));
    }

    pub fn complete_send(&mut self, request: u64) {
        self.sends.remove(&request);
    }

    /// If the request is a send, this gives its key and its time.
    pub fn cancel(&mut self, request: u64) -> Option<(Key, u64)> {
        if let Some(posted) = self.take_posted(Handle::Request(request)) {
            posted.is_cancelled = true;
        }
        self.sends.remove(&request)
    }

    /// The next receive that has completed, and that no earlier one can overtake any more.
    pub fn next_due(&mut self, is_over: bool) -> Option<(Key, Point)> {
        loop {
            let is_forced = is_over || self.receives.len() > MOST_REQUESTS;
            let first = self
                .receives
                .pop_front_if(|it| is_forced || it.is_cancelled || it.completed_at.is_some())?;
            self.passed += 1;
            if let Some(due) = first.key.zip(first.completed_at) {
                return Some(due);
            }
        }
    }
}
