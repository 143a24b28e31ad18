//! The threads and counters of one traced process, and what a rule does to them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::map::{EventMap, Pop, Rule};
use super::template::{Parameters, Quantity};
use crate::foreign::messages::{Departure, Key};
use crate::foreign::{EventTarget, MAX_NAMES, OTHER_NAME};
use crate::pipeline::slices::{MAX_DEPTH, Point, SliceTrack, TrackId, TrackKind};

/// Events of further threads are left out, and counted.
const MAX_THREADS: usize = 1 << 16;

/// What all the processes of a trace have in common.
#[derive(Default)]
pub struct MappedContext {
    names: HashSet<Arc<str>>,
    pub names_replaced: u64,
    pub pops_of_another_state: u64,
    pub events_of_further_threads: u64,
}

impl MappedContext {
    fn name(&mut self, name: &str) -> Arc<str> {
        if let Some(known) = self.names.get(name) {
            return known.clone();
        }
        if self.names.len() >= MAX_NAMES {
            self.names_replaced += 1;
            return OTHER_NAME.into();
        }
        let name: Arc<str> = name.into();
        self.names.insert(name.clone());
        name
    }
}

pub struct TracedProcess {
    pub track: TrackId,
    /// What the names of its threads start with, to tell them from other processes'.
    pub prefix: String,
    pub threads: HashMap<u64, MappedThread>,
    pub counters: HashMap<Arc<str>, (TrackId, f64)>,
}

pub struct MappedThread {
    track: TrackId,
    open: Vec<Arc<str>>,
}

/// A record with a rule, on its thread.
pub struct MappedEvent<'a> {
    pub map: &'a EventMap,
    pub rule: &'a Rule,
    pub parameters: Parameters<'a>,
    pub thread: u64,
    pub time: u64,
}

impl TracedProcess {
    pub fn apply(
        &mut self,
        event: &MappedEvent,
        shared: &mut MappedContext,
        target: &mut EventTarget,
    ) {
        let MappedEvent { rule, parameters, time, .. } = event;
        self.change_counter(event, shared, target);
        let Some(thread) = self.thread_of(event, shared, target) else {
            shared.events_of_further_threads += 1;
            return;
        };
        let at = Point { track: thread.track, time: *time };
        let key = |name: &Arc<str>| {
            let key = rule.key.as_ref().map(|key| key.fill(parameters)).unwrap_or_default();
            Key::Mapped { name: name.clone(), key }
        };
        let size = |bytes: Quantity| bytes.value(parameters) as u64;

        if let Some(name) = &rule.link_end {
            target.receive(key(name), at);
        }
        match &rule.pop {
            None | Some(Pop::Any(false)) => {}
            Some(Pop::Named(name)) if thread.open.last().is_none_or(|top| **top != **name) => {
                shared.pops_of_another_state += 1;
            }
            Some(_) => thread.pop(*time, target),
        }
        if let Some(state) = &rule.push {
            thread.push(shared.name(&state.fill(parameters)), *time, target);
        }
        if let Some(name) = &rule.event {
            target.slices.instant(at.track, *time, &shared.name(&name.fill(parameters)), &[]);
        }
        if let Some(name) = &rule.link_start {
            target.send(key(name), Departure { at, bytes: rule.bytes.map_or(0, size), mark: None });
        }
        if let Some(bytes) = rule.sent_bytes {
            target.messages.count_send(size(bytes));
        }
        if rule.thread_end {
            target.slices.end_all(at.track, *time);
            target.slices.end_track(at.track, *time);
            // The system gives a thread's id to a later one.
            self.threads.remove(&event.thread);
        }
    }

    /// A thread begins with its first record, and can be given a name only by that one.
    fn thread_of(
        &mut self,
        event: &MappedEvent,
        shared: &mut MappedContext,
        target: &mut EventTarget,
    ) -> Option<&mut MappedThread> {
        if self.threads.len() >= MAX_THREADS && !self.threads.contains_key(&event.thread) {
            return None;
        }
        Some(self.threads.entry(event.thread).or_insert_with(|| {
            let name = match &event.rule.thread_name {
                Some(name) => self.prefix.clone() + &name.fill(&event.parameters),
                // A larger number than any tid is the address that `pthread_self` gives.
                None if event.thread >> 22 != 0 => {
                    format!("{}thread {:#x}", self.prefix, event.thread)
                }
                None => format!("{}thread {}", self.prefix, event.thread),
            };
            let track = SliceTrack {
                parent: Some(self.track),
                name: &name,
                kind: TrackKind::Thread,
                class: "thread",
            };
            let mut thread = MappedThread {
                track: target.slices.add_track(event.time, &track),
                open: Vec::new(),
            };
            if let Some(state) = &event.map.initial_state {
                thread.push(shared.name(state), event.time, target);
            }
            thread
        }))
    }

    fn change_counter(
        &mut self,
        event: &MappedEvent,
        shared: &mut MappedContext,
        target: &mut EventTarget,
    ) {
        let MappedEvent { rule, parameters, time, .. } = event;
        let Some(name) = &rule.counter else { return };
        let name = shared.name(&name.fill(parameters));
        let (track, value) = self.counters.entry(name).or_insert_with_key(|name| {
            let track =
                SliceTrack { parent: Some(self.track), name, kind: TrackKind::Counter, class: "" };
            (target.slices.add_track(*time, &track), 0.0)
        });
        let amount = |quantity: Option<Quantity>| quantity.map(|it| it.value(parameters));
        *value = amount(rule.set).unwrap_or(*value);
        *value += amount(rule.add).unwrap_or(0.0) - amount(rule.sub).unwrap_or(0.0);
        target.slices.counter(*track, *time, *value);
    }
}

impl MappedThread {
    fn push(&mut self, state: Arc<str>, time: u64, target: &mut EventTarget) {
        target.begin(self.track, time, &state, &[]);
        if self.open.len() < MAX_DEPTH as usize {
            self.open.push(state);
        }
    }

    fn pop(&mut self, time: u64, target: &mut EventTarget) {
        if target.slices.depth(self.track) <= MAX_DEPTH {
            self.open.pop();
        }
        target.end(self.track, time);
    }
}
