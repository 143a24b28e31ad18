//! Point events (the program's, the user's, and those of data) and links, in order of time.

use serde::{Deserialize, Serialize};

use super::PajeWriter;
use super::hold_back::Reorder;
use super::lines::quoted;
use crate::export::buffer::Buffer;
use crate::model::{Model, ThreadRole};
use crate::starpu::NoteEvent;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Events {
    held: Reorder<Held>,
    /// Written lines, whose room is used again.
    #[serde(skip)]
    spare: Vec<Buffer>,
    steals: u64,
}

/// A line without its time, after any lines that must come just before it.
#[derive(Serialize, Deserialize)]
struct Held {
    text: Buffer,
    time_at: usize,
}

impl PajeWriter {
    /// `write` gives the container after its prefix, and the fields from there on.
    pub(super) fn event(
        &mut self,
        number: &str,
        time: u64,
        kind: &str,
        write: impl FnOnce(&mut Buffer) -> &mut Buffer,
    ) {
        let mut text = self.events.spare.pop().unwrap_or_default();
        write(text.put(number).put("\t").put(kind).put("\t").piece(&self.prefix_piece)).put("\n");
        self.hold(time, Held { text, time_at: number.len() });
    }

    /// `pj_dump` wants the links of a type in the order of their ends, so they wait like events.
    /// `write` gives all that follows the time, for the start (true) and for the end.
    pub(super) fn link(
        &mut self,
        number: &str,
        start: u64,
        end: u64,
        write: impl Fn(&mut Buffer, bool),
    ) {
        let mut text = self.events.spare.pop().unwrap_or_default();
        write(text.put(number).fine_time(self.lines.clock.at(start)), true);
        let time_at = text.put("\n19\t").len();
        write(&mut text, false);
        text.put("\n");
        self.hold(end.max(start), Held { text, time_at });
    }

    fn hold(&mut self, time: u64, held: Held) {
        if let Some((time, held)) = self.events.held.pass(time, held, self.hold_depth()) {
            self.write_event(time, held);
        }
    }

    pub(super) fn release_events(&mut self, until: u64) {
        while let Some((time, held)) = self.events.held.pop_until(until) {
            self.write_event(time, held);
        }
    }

    fn write_event(&mut self, time: u64, Held { mut text, time_at }: Held) {
        let (before, after) = text.bytes().split_at(time_at);
        self.lines.start(before, time).put(after);
        text.clear();
        self.events.spare.push(text);
    }

    pub(super) fn program_event(&mut self, time: u64, text: &[u8]) {
        self.event("9\t", time, "prog_event", |out| quoted(out.put("p\t"), text));
    }

    pub(super) fn registration(&mut self, time: u64, kind: &str, handle: u64) {
        if !self.switches.no_events {
            self.event("9\t", time, kind, |out| out.put("p\t").hex(handle, 1));
        }
    }

    pub(super) fn note(
        &mut self,
        model: &Model,
        time: u64,
        note: NoteEvent,
        thread: Option<usize>,
    ) {
        let role = thread.map(|thread| (thread, model.threads()[thread].role));
        match (note, role) {
            (NoteEvent::WorkStolen { thief, victim }, _) => self.steal(model, time, thief, victim),
            _ if self.switches.no_events => {}
            (NoteEvent::Program(text), _) => self.program_event(time, text.bytes()),
            (
                NoteEvent::User { code, .. },
                Some((thread, ThreadRole::Worker(_) | ThreadRole::Driver)),
            ) => {
                let alias = self.threads.alias(thread).to_owned();
                self.event("9\t", time, "user_event", |out| out.put(alias).put("\t").number(code));
            }
            (NoteEvent::User { code, .. }, _) => {
                self.event("9\t", time, "user_user_event", |out| out.put("p\t").number(code))
            }
            (NoteEvent::Thread { text, .. }, Some((thread, role))) => {
                let kind = match role {
                    ThreadRole::Worker(_) | ThreadRole::Driver => "thread_event",
                    ThreadRole::Application => "user_thread_event",
                    ThreadRole::Mpi => "MPIev",
                };
                let alias = self.threads.alias(thread).to_owned();
                self.event("9\t", time, kind, |out| quoted(out.put(alias).put("\t"), text.bytes()));
            }
            _ => {}
        }
    }

    fn steal(&mut self, model: &Model, time: u64, thief: u64, victim: u64) {
        let is_up = |id| {
            model
                .find_worker(id)
                .is_some_and(|worker| self.threads.is_up(model.workers()[worker].thread))
        };
        if !(is_up(thief) && is_up(victim)) {
            return;
        }
        let prefix = self.prefix_piece;
        let number = self.events.steals;
        self.link("18\t", time, time, |out, is_start| {
            out.put("\tWSL\t").piece(&prefix).put("p\t0\t").piece(&prefix).put("w");
            out.number(if is_start { victim } else { thief }).put("\tsteal_").number(number);
        });
        self.events.steals += 1;
    }
}
