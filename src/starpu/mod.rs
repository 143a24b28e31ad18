//! Turns a record into a typed event. All that differs between StarPU versions ends here.
//!
//! One `Layout` follows a trace and learns from it which version wrote it. For each record, ask
//! `must_wait_at` whether it can be read yet, and then call `decode_common`, which hands the event
//! to a `Handler`. A record that it does not know goes to `decode_rare`.

mod activity;
mod catalogue;
mod classes;
mod codes;
mod data;
mod event;
mod kind;
mod layout;
mod mpi;
mod recursions;
mod release_1_1;
mod tasks;
mod workers;

pub use activity::{Activity, MemoryActivity};
pub use catalogue::{CODES, CommonDecoding, acting_thread, is_detail};
pub use classes::Classes;
pub use event::*;
pub use kind::WorkerKind;
pub use layout::{Layout, Release};

use codes::*;

use crate::fxt::{self, Framer, Habits, Header, Record};

/// StarPU passes the thread as a parameter and leaves FxT's own word for it at 0. A thread id in
/// that word is tolerated.
pub const HABITS: Habits =
    Habits { max_thread: (1 << 22) - 1, usual_thread: Some(0), max_code: 0xffff };

/// A framer for the records that StarPU wrote after this header.
pub fn framer(header: &Header) -> Framer {
    Framer::with_habits(header.format, header.events_offset(), HABITS)
}

/// Whether records of this code tell who a trace is and where it stands in its job. They are few.
#[inline(always)]
pub fn is_landmark(code: u32) -> bool {
    matches!(
        code,
        fxt::SETUP
            | MPI_START
            | MPI_BARRIER
            | WORKER_INIT_START
            | TASK_WAIT_FOR_ALL
            | SCHED_COMPONENT_NEW
    )
}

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
    /// Reads a record that `decode_common` does not know.
    #[inline(never)]
    pub fn decode_rare<'a>(&mut self, record: Record<'a>) -> Event<'a> {
        use {NoteEvent as Note, TraceEvent as Trace};
        let word = |index| record.word(index);
        match record.code {
            MPI_START..=MPI_CHECKPOINT_END => mpi::decode(self, &record),
            fxt::SETUP => {
                self.observe(record);
                Event::Trace(Trace::Setup(self.switch.set_mask(word(0))))
            }
            fxt::MASK_CHANGE => Event::Trace(Trace::Classes(self.switch.set_mask(word(0)))),
            fxt::FLUSH_START => Event::Trace(Trace::FlushStart),
            fxt::FLUSH_STOP => Event::Trace(Trace::FlushStop),
            EVENT => {
                let text = record.text(0);
                match text.bytes() {
                    b"stop_profiling" => {
                        Event::Trace(Trace::Stop { classes: self.switch.stop(), text })
                    }
                    b"starpu_pause" => Event::Trace(Trace::Halt { begins: true, text }),
                    b"starpu_resume" => Event::Trace(Trace::Halt { begins: false, text }),
                    b"program starts profiling" => {
                        Event::Trace(Trace::Phase { begins: true, text })
                    }
                    b"program stops profiling" => {
                        Event::Trace(Trace::Phase { begins: false, text })
                    }
                    _ => Event::Note(Note::Program(text)),
                }
            }
            THREAD_EVENT => Event::Note(Note::Thread { thread: word(0), text: record.text(1) }),
            USER_EVENT => Event::Note(Note::User { code: word(0), thread: word(1) }),
            SET_PROFILING => Event::Note(Note::Profiling { status: record.int(0) }),
            WORK_STEALING => Event::Note(Note::WorkStolen { thief: word(0), victim: word(1) }),
            SCHED_COMPONENT_NEW => {
                Event::Note(Note::Component { id: word(0), name: record.text(1) })
            }
            SCHED_COMPONENT_CONNECT => {
                Event::Note(Note::ComponentLink { parent: word(0), child: word(1) })
            }
            SCHED_COMPONENT_PUSH | SCHED_COMPONENT_PULL => Event::Note(Note::ComponentMove {
                pulled: record.code == SCHED_COMPONENT_PULL,
                from: word(1),
                to: word(2),
                task: word(3),
                priority: record.int(4),
            }),
            // Locks, barriers and queue lengths.
            LOCKING_MUTEX..=COND_WAIT_END
            | MEMORY_FULL
            | SCHED_COMPONENT_PUSH_PRIO
            | SCHED_COMPONENT_POP_PRIO
            | BARRIER_WAIT_BEGIN
            | BARRIER_WAIT_END
            | DATA_INVALIDATE => Event::Ignored,
            code if fxt::is_bookkeeping(code) => Event::Ignored,
            _ => Event::Unknown,
        }
    }
}
