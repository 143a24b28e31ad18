//! A record to a typed event. All that differs between StarPU versions ends here.

mod activity;
mod catalogue;
mod classes;
mod data;
mod event;
mod kind;
mod layout;
mod mpi;
mod tasks;
mod workers;

pub use activity::{Activity, MemoryActivity};
pub use catalogue::{CODES, Reading, acting_thread};
pub use classes::Classes;
pub use event::*;
pub use kind::WorkerKind;
pub use layout::{Layout, Release};

use crate::fxt::{self, Record};

const STOP_TEXT: &[u8] = b"stop_profiling";

/// Takes the common families of events apart, so that the compiler joins each one's decoding with
/// its use. One enum for all would cost a second dispatch.
pub trait Handler {
    /// Only workers set their activity; any thread may push and pop one.
    fn activity(self, thread: u64, step: Step, activity: Activity);
    fn worker(self, event: WorkerEvent);
    fn task(self, event: TaskEvent);
    fn task_fact(self, fact: TaskFact);
    fn data(self, event: DataEvent);
    fn data_fact(self, fact: DataFact);
}

impl Layout {
    /// Reads only the records that tell a rank and its barriers.
    #[inline(always)]
    pub fn decode_mpi_identity<'a>(&mut self, record: Record<'a>) -> Event<'a> {
        if matches!(record.code, 0x5201 | 0x5203) {
            self.decode_rare(record)
        } else {
            Event::Ignored
        }
    }

    /// Reads a record that `decode_common` does not know.
    #[inline(never)]
    pub fn decode_rare<'a>(&mut self, record: Record<'a>) -> Event<'a> {
        use {NoteEvent as Note, TraceEvent as Trace};
        let word = |index| record.word(index);
        match record.code {
            0x5201..=0x5223 => mpi::decode(self, &record),
            fxt::SETUP => {
                self.observe(record);
                Event::Trace(Trace::Setup(Classes::from_mask(word(0))))
            }
            fxt::MASK_CHANGE => Event::Trace(Trace::Classes(Classes::from_mask(word(0)))),
            fxt::FLUSH_START => Event::Trace(Trace::FlushStart),
            fxt::FLUSH_STOP => Event::Trace(Trace::FlushStop),
            0x513c if record.text(0).bytes() == STOP_TEXT => Event::Trace(Trace::Stop),
            0x513c => Event::Note(Note::Program(record.text(0))),
            0x513d => Event::Note(Note::Thread { thread: word(0), text: record.text(1) }),
            0x5139 => Event::Note(Note::User { code: word(0), thread: word(1) }),
            0x513a => Event::Note(Note::Profiling { status: record.int(0) }),
            0x5115 => Event::Note(Note::WorkStolen { thief: word(0), victim: word(1) }),
            0x516a => Event::Note(Note::Component { id: word(0), name: record.text(1) }),
            0x516b => Event::Note(Note::ComponentLink { parent: word(0), child: word(1) }),
            0x516c | 0x516d => Event::Note(Note::ComponentMove {
                pulled: record.code == 0x516d,
                thread: word(0),
                from: word(1),
                to: word(2),
                task: word(3),
                priority: record.int(4),
            }),
            // Locks, barriers, queue lengths, recursive tasks, and FxT's own bookkeeping.
            0x5140..=0x5152 | 0x515a | 0x515b | 0x5162 | 0x5163 | 0x517d | 0x5189 | 0x518c => {
                Event::Ignored
            }
            0xfff6..=0xfffd | 0x320 | 0x420 => Event::Ignored,
            _ => Event::Unknown,
        }
    }
}
