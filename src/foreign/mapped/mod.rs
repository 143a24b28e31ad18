//! The FxT traces of any program, one for each process, read through an event map.

mod map;
mod process;
mod template;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{EventTarget, Fault, Format, Source, counted};
use crate::fxt::{self, Consumer, Damage, Framer, Header, OwnedRecord, Record};
use crate::pipeline::slices::{SliceTrack, TrackKind};
pub use map::{EventMap, SHIPPED_MAPS};
use map::{Rule, ThreadSource};
use process::{MappedContext, MappedEvent, TracedProcess};
use template::Parameters;

/// Further codes are counted as unmapped, but not listed.
const MAX_LISTED_CODES: usize = 1 << 16;

/// A trace whose header has been read.
pub struct MappedInput {
    pub name: String,
    pub header: Header,
    /// All that follows the header.
    pub records: Source,
    /// How many bytes of records the header declares.
    pub declared_bytes: u64,
}

pub struct Mapped {
    map: Arc<EventMap>,
    files: Vec<MappedFile>,
    /// Each host's first time. Only the traces of one host share a clock.
    origins: BTreeMap<String, u64>,
    shared: MappedContext,
    records_by_code: BTreeMap<u32, u64>,
    unmapped_records: u64,
    short_records: u64,
}

struct MappedFile {
    input: MappedInput,
    framer: Framer,
    framed: Framed,
    process: Option<TracedProcess>,
}

#[derive(Default)]
struct Framed {
    records: VecDeque<OwnedRecord>,
    first_damage: Option<Damage>,
}

impl Consumer for Framed {
    fn record(&mut self, record: Record) {
        self.records.push_back(record.to_owned());
    }

    fn damage(&mut self, damage: Damage) {
        self.first_damage.get_or_insert(damage);
    }
}

impl MappedFile {
    fn next_time(&mut self) -> Result<Option<u64>, Fault> {
        while self.framed.records.is_empty() {
            let bytes = self.input.records.window(1)?;
            let count = bytes.len();
            if count == 0 {
                return Ok(None);
            }
            self.framer.feed(bytes, &mut self.framed);
            self.input.records.consume(count);
        }
        Ok(self.framed.records.front().map(|record| record.borrow().time))
    }
}

impl Mapped {
    pub fn new(inputs: Vec<MappedInput>, map: Arc<EventMap>) -> Mapped {
        let count = inputs.len();
        let mut origins = BTreeMap::new();
        let file = |mut input: MappedInput| {
            input.records.share_memory_with(count);
            let format = input.header.format;
            // An error comes again when the records are read.
            let first =
                input.records.window(format.head_bytes()).ok().and_then(|it| format.head(it));
            if let Some(first) = first {
                let origin = origins.entry(input.header.host.clone()).or_insert(first.time);
                *origin = first.time.min(*origin);
            }
            let framer = Framer::for_any_program(format, input.header.events_offset());
            MappedFile { input, framer, framed: Framed::default(), process: None }
        };
        Mapped {
            files: inputs.into_iter().map(file).collect(),
            map,
            origins,
            shared: MappedContext::default(),
            records_by_code: BTreeMap::new(),
            unmapped_records: 0,
            short_records: 0,
        }
    }

    fn count(&mut self, code: u32) {
        if self.records_by_code.len() < MAX_LISTED_CODES || self.records_by_code.contains_key(&code)
        {
            *self.records_by_code.entry(code).or_default() += 1;
        }
        let is_mapped = self.map.rules.contains_key(&code);
        self.unmapped_records += u64::from(!is_mapped && !is_fxts_own(code));
    }
}

/// Whether FxT writes records of this code by itself, whatever the program.
pub fn is_fxts_own(code: u32) -> bool {
    let own = [fxt::SETUP, fxt::MASK_CHANGE, fxt::FLUSH_START, fxt::FLUSH_STOP];
    fxt::is_bookkeeping(code) || own.contains(&code)
}

impl Format for Mapped {
    fn name(&self) -> &'static str {
        "fxt"
    }

    fn file_count(&self) -> usize {
        self.files.len()
    }

    fn advance(&mut self, file: usize) -> Result<Option<u64>, Fault> {
        let file = &mut self.files[file];
        let Some(time) = file.next_time()? else { return Ok(None) };
        let origin = self.origins.get(&file.input.header.host).copied().unwrap_or(0);
        Ok(Some(time.saturating_sub(origin)))
    }

    fn apply(&mut self, file: usize, time: u64, target: &mut EventTarget) {
        let Some(owned) = self.files[file].framed.records.pop_front() else { return };
        let record = owned.borrow();
        self.count(record.code);
        // A thread is in its initial state from its first record on, whatever that is.
        let nothing = Rule::default();
        let begins_threads =
            self.map.initial_state.is_some() && self.map.thread == ThreadSource::Record;
        let Some(rule) = self.map.rules.get(&record.code).or(begins_threads.then_some(&nothing))
        else {
            return;
        };
        let source = rule.thread.unwrap_or(self.map.thread);
        let text_at = rule.numbers_needed();
        if record.count() < text_at + usize::from(source != ThreadSource::Record) {
            self.short_records += 1;
            return;
        }
        let thread = match source {
            ThreadSource::Record => record.thread,
            ThreadSource::First => record.word(0),
            ThreadSource::Last => record.word(record.count() - 1),
        };
        let parameters =
            Parameters { record, first: usize::from(source == ThreadSource::First), text_at };

        let is_alone = self.files.len() == 1;
        let MappedFile { input, process, .. } = &mut self.files[file];
        let process = process.get_or_insert_with(|| {
            let kind = TrackKind::Process;
            let track = SliceTrack { parent: None, name: &input.name, kind, class: "process" };
            TracedProcess {
                track: target.slices.add_track(0, &track),
                prefix: if is_alone { String::new() } else { format!("{} ", input.name) },
                threads: Default::default(),
                counters: Default::default(),
            }
        });
        let event = MappedEvent { map: &self.map, rule, parameters, thread, time };
        process.apply(&event, &mut self.shared, target);
    }

    fn close(&mut self, file: usize) -> Result<(), Fault> {
        let MappedFile { input, framer, framed, .. } = &mut self.files[file];
        framer.finish(framed);
        if input.records.offset() < input.declared_bytes {
            return Err(Fault::Cut(input.header.events_offset() + input.records.offset()));
        }
        match framed.first_damage {
            Some(Damage { offset, length, kind, .. }) => {
                Err(Fault::Damaged { offset, what: format!("skipped {length} bytes {kind}") })
            }
            None => Ok(()),
        }
    }

    fn notes(&self) -> Vec<String> {
        let hosts = if self.origins.len() > 1 { self.origins.len() as u64 } else { 0 };
        counted(&[
            (self.unmapped_records, "records have a code that the map has no rule for"),
            (
                self.short_records,
                "records have fewer parameters than their rule uses, and are left out",
            ),
            (
                self.shared.pops_of_another_state,
                "records end a state that is not the innermost, and end nothing",
            ),
            (self.shared.names_replaced, "uses of names beyond the first 65536 are named (other)"),
            (
                self.shared.events_of_further_threads,
                "records of threads beyond 65536 at once are left out",
            ),
            (hosts, "hosts wrote these traces; each one's clock starts at its own first record"),
        ])
    }

    fn records_by_code(&self) -> BTreeMap<u32, u64> {
        self.records_by_code.clone()
    }
}
