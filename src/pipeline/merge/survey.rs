//! What must be known of each rank before any of them is converted.

use crate::fxt::{Consumer, Damage, Header, Record};
use crate::model::Model;
use crate::pipeline::job_identity::Launch;
use crate::starpu::{
    self, Activity, CommonDecoding, DataEvent, DataFact, Event, Handler, Layout, MpiEvent,
    NoteEvent, Step, TaskEvent, TaskFact, WorkerEvent, WorkerKind,
};

/// The things that the side files number across ranks. With the counts of the earlier ranks, each
/// rank can be written without waiting for them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub cpu_workers: usize,
    pub other_workers: usize,
    pub waits_for_all: u64,
    pub scheduler_parts: i64,
}

impl Census {
    pub(super) fn add(&mut self, other: Census) {
        self.cpu_workers += other.cpu_workers;
        self.other_workers += other.other_workers;
        self.waits_for_all += other.waits_for_all;
        self.scheduler_parts += other.scheduler_parts;
    }

    fn add_worker(&mut self, kind: WorkerKind) {
        match kind {
            WorkerKind::Cpu => self.cpu_workers += 1,
            _ => self.other_workers += 1,
        }
    }
}

/// Give it a trace's records through a framer.
#[derive(Default)]
pub struct Survey {
    layout: Layout,
    pub(super) host: String,
    pub(super) launch: Option<Launch>,
    /// The time of the first record, on the recorder's clock.
    pub(super) origin: Option<u64>,
    pub(super) rank: Option<u32>,
    pub(super) key: Option<u64>,
    /// The barriers at the start and at the shutdown, in time since the first record.
    pub(super) barriers: Vec<u64>,
    pub(super) census: Census,
}

impl Survey {
    pub fn new(header: &Header, launch: Option<Launch>) -> Survey {
        Survey { host: header.host.clone(), launch, ..Survey::default() }
    }

    /// Takes what the dropped beginning of a trimmed trace said from its checkpoint's model.
    pub fn start_from(&mut self, model: &Model) {
        self.origin = model.origin();
        self.rank = model.rank();
        self.key = model.mpi_key();
        self.barriers = model.barriers().to_vec();
        model.workers().iter().for_each(|worker| self.census.add_worker(worker.kind));
    }

    #[cold]
    fn note(&mut self, record: Record, origin: u64) {
        self.layout.observe(record);
        if self.layout.decode_common(record, &mut self.census) != CommonDecoding::NotCommon {
            return;
        }
        match self.layout.decode_rare(record) {
            Event::Mpi(MpiEvent::Start { rank, .. }) => self.rank = rank.try_into().ok(),
            Event::Mpi(MpiEvent::Barrier { rank, key, time, .. }) if self.barriers.len() < 2 => {
                self.rank = self.rank.or(rank.try_into().ok());
                self.key.get_or_insert(key);
                self.barriers.push(time.saturating_sub(origin));
            }
            Event::Note(NoteEvent::Component { .. }) => self.census.scheduler_parts += 1,
            _ => {}
        }
    }
}

impl Consumer for Survey {
    #[inline(always)]
    fn record(&mut self, record: Record) {
        let origin = *self.origin.get_or_insert(record.time);
        if starpu::is_landmark(record.code) {
            self.note(record, origin);
        }
    }

    fn damage(&mut self, _: Damage) {}
}

impl Handler for &mut Census {
    fn worker(self, event: WorkerEvent) {
        if let WorkerEvent::Start(start) = event {
            self.add_worker(start.kind);
        }
    }

    fn task_fact(self, fact: TaskFact) {
        self.waits_for_all += u64::from(matches!(fact, TaskFact::WaitedForAll));
    }

    fn activity(self, _: u64, _: Step, _: Activity) {}
    fn task(self, _: TaskEvent) {}
    fn data(self, _: DataEvent) {}
    fn data_fact(self, _: DataFact) {}
}
