//! Point events: the program's, the user's, and those of data.

use super::PajeWriter;
use super::hold::Reorder;
use super::lines::quoted;
use crate::buffer::Buffer;
use crate::model::{Model, ThreadRole};
use crate::starpu::NoteEvent;

#[derive(Default)]
pub(super) struct Events {
    held: Reorder<Held>,
    /// Written lines, whose room is used again.
    spare: Vec<Buffer>,
    steals: u64,
}

/// A line's number, and all that follows its time.
type Held = (&'static str, Buffer);

impl PajeWriter {
    /// `write` gives the container after its prefix, and the fields from there on.
    pub(super) fn event(
        &mut self,
        number: &'static str,
        time: u64,
        kind: &str,
        write: impl FnOnce(&mut Buffer) -> &mut Buffer,
    ) {
        let mut rest = self.events.spare.pop().unwrap_or_default();
        write(rest.put("\t").put(kind).put("\t").piece(&self.prefix_piece)).put("\n");
        if let Some((time, held)) = self.events.held.push(time, (number, rest)) {
            self.write_event(time, held);
        }
        if self.settled {
            self.release_events(u64::MAX);
        }
    }

    pub(super) fn release_events(&mut self, until: u64) {
        while let Some((time, held)) = self.events.held.pop_until(until) {
            self.write_event(time, held);
        }
    }

    fn write_event(&mut self, time: u64, (number, mut rest): Held) {
        self.lines.start(number, time).put(rest.bytes());
        rest.clear();
        self.events.spare.push(rest);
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
        for (number, worker) in [("18\t", victim), ("19\t", thief)] {
            let out = self
                .lines
                .start(number, time)
                .put("\tWSL\t")
                .piece(&self.prefix_piece)
                .put("p\t0\t");
            out.piece(&self.prefix_piece)
                .put("w")
                .number(worker)
                .put("\tsteal_")
                .number(self.events.steals)
                .put("\n");
        }
        self.events.steals += 1;
    }
}
