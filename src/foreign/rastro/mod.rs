//! Akypuera's rastro files, one for each MPI rank, with the names that `aky_converter` gives.

mod calls;
mod record;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::messages::{Departure, Key};
use super::source::nanoseconds;
use super::{EventTarget, Fault, Format, Source, counted};
use crate::pipeline::slices::{BYTES, MARK, Point, SliceTrack, TrackId, TrackKind, Value};
use record::{RastroRecord, Unread};
pub use sync::ClockSync;
use sync::Correction;

const FIRST: u16 = 0x3fff;
const LAST: u16 = 0x3ffe;
const RANK_STARTS: u16 = 1000;
const LEAVES_FINALIZE: u16 = 1003;
/// These types are pairs of a send and a receive, for each of `LINK_NAMES`.
const MESSAGES: std::ops::RangeInclusive<u16> = 5000..=5009;
const LINK_NAMES: [&str; 5] = ["PTP", "1TN", "NT1", "1TA", "AT1"];
/// The library's buffer is 100 KiB, but its strings are short.
const MAX_RECORD_BYTES: usize = 16 << 10;

pub fn is_rastro(start: &[u8]) -> bool {
    record::is_big_endian(start).is_some()
}

pub struct Rastro {
    files: Vec<RankFile>,
    sync: Option<ClockSync>,
    calls: HashMap<u16, String>,
    root: Option<TrackId>,
    /// The name of each rank whose file has begun.
    names: BTreeMap<u64, Arc<str>>,
    hosts_without_sync: BTreeSet<String>,
    unknown_records: u64,
}

struct RankFile {
    source: Source,
    big_endian: bool,
    /// `None` until the first record has been read.
    rank: Option<u64>,
    time_base: (u64, u64),
    correction: Correction,
    pending: RastroRecord,
    track: Option<TrackId>,
    has_ended: bool,
}

impl Rastro {
    pub fn new(sources: Vec<Source>, sync: Option<ClockSync>) -> Rastro {
        let count = sources.len();
        let file = |mut source: Source| {
            source.share_memory_with(count);
            RankFile {
                source,
                big_endian: false,
                rank: None,
                time_base: (0, 0),
                correction: Correction::NONE,
                pending: RastroRecord::default(),
                track: None,
                has_ended: false,
            }
        };
        Rastro {
            files: sources.into_iter().map(file).collect(),
            sync,
            calls: calls::by_entering_type(),
            root: None,
            names: BTreeMap::new(),
            hosts_without_sync: BTreeSet::new(),
            unknown_records: 0,
        }
    }

    fn introduce(&mut self, file: usize, first: RastroRecord) -> Result<(), Fault> {
        let rank = first.longs.first().copied().unwrap_or_default();
        if self.names.contains_key(&rank) {
            return Err(Fault::Refused(format!("another of the files is rank {rank} too")));
        }
        self.names.insert(rank, format!("rank{rank}").into());
        self.files[file].rank = Some(rank);
        let host = first.text.unwrap_or_default();
        match self.sync.as_ref().map(|sync| sync.correction_of(&host)) {
            Some(Some(correction)) => self.files[file].correction = correction,
            Some(None) => _ = self.hosts_without_sync.insert(host),
            None => {}
        }
        Ok(())
    }

    fn track_of(&mut self, file: usize, rank: u64, time: u64, target: &mut EventTarget) -> TrackId {
        *self.files[file].track.get_or_insert_with(|| {
            let root =
                SliceTrack { parent: None, name: "root", kind: TrackKind::Group, class: "ROOT" };
            let root = *self.root.get_or_insert_with(|| target.slices.add_track(0, &root));
            let kind = TrackKind::Process;
            let name = &self.names[&rank];
            target
                .slices
                .add_track(time, &SliceTrack { parent: Some(root), name, kind, class: "PROCESS" })
        })
    }

    fn apply_message(&self, record: &RastroRecord, rank: u64, at: Point, target: &mut EventTarget) {
        let number = record.kind - MESSAGES.start();
        let kind = LINK_NAMES[usize::from(number / 2)];
        let is_send = number.is_multiple_of(2);
        let Some(&first) = record.ints.first() else { return };
        // The root of a collective gives the number of ranks, where the others give a peer.
        let is_root = if is_send { kind.starts_with('1') } else { kind.ends_with('1') };
        let others =
            self.names.range(..first).map(|(&other, _)| other).filter(|&other| other != rank);
        let peers: SmallVec<[u64; 1]> = if is_root { others.collect() } else { [first].into() };
        let bytes = record.ints.get(1).copied().unwrap_or_default();
        for peer in peers {
            let key =
                |sender, receiver| Key::Mpi { kind, sender, receiver, communicator: 0, tag: 0 };
            if !is_send {
                target.receive(key(peer, rank), at);
                continue;
            }
            if let Some(receiver) = self.names.get(&peer) {
                target.messages.count_bytes_between(&self.names[&rank], receiver, bytes);
            }
            target.send(
                key(rank, peer),
                Departure { at, bytes, mark: record.longs.first().copied() },
            );
        }
    }
}

impl RankFile {
    fn read(&mut self) -> Result<Option<RastroRecord>, Fault> {
        if self.source.offset() == 0 {
            let start = self.source.window(4)?;
            if start.len() < 4 {
                return Ok(None);
            }
            let refusal = || Fault::Refused("not a rastro file".into());
            self.big_endian = record::is_big_endian(start).ok_or_else(refusal)?;
        }
        for wanted in [256, MAX_RECORD_BYTES] {
            let bytes = self.source.window(wanted)?;
            let bytes = &bytes[..bytes.len().min(wanted)];
            match RastroRecord::parse(bytes, self.big_endian) {
                Ok((record, size)) => {
                    self.source.consume(size);
                    self.time_base = record.time_base.unwrap_or(self.time_base);
                    return Ok(Some(record));
                }
                Err(Unread::Damaged(what)) => return Err(self.source.damaged(what)),
                Err(Unread::Short) if bytes.len() < wanted => return Ok(None),
                Err(Unread::Short) => {}
            }
        }
        Err(self.source.damaged("a record is longer than 16 KiB"))
    }

    fn pending_time(&self) -> u64 {
        let (seconds, rate) = self.time_base;
        let ticks = seconds.saturating_mul(rate).saturating_add(self.pending.ticks);
        nanoseconds(self.correction.apply(ticks), rate)
    }
}

impl Format for Rastro {
    fn name(&self) -> &'static str {
        "rastro"
    }

    fn file_count(&self) -> usize {
        self.files.len()
    }

    fn advance(&mut self, file: usize) -> Result<Option<u64>, Fault> {
        while let Some(record) = self.files[file].read()? {
            match record.kind {
                FIRST if self.files[file].rank.is_none() => self.introduce(file, record)?,
                LAST => self.files[file].has_ended = true,
                _ => {
                    self.files[file].pending = record;
                    return Ok(Some(self.files[file].pending_time()));
                }
            }
        }
        Ok(None)
    }

    fn apply(&mut self, file: usize, time: u64, target: &mut EventTarget) {
        let Some(rank) = self.files[file].rank else { return };
        let track = self.track_of(file, rank, time, target);
        let record = &self.files[file].pending;
        if MESSAGES.contains(&record.kind) {
            self.apply_message(record, rank, Point { track, time }, target);
        } else if let Some(name) = self.calls.get(&record.kind) {
            let bytes = record.ints.first().map(|&bytes| (BYTES, Value::Unsigned(bytes)));
            let mark = record.longs.first().map(|&mark| (MARK, Value::Unsigned(mark)));
            let details: SmallVec<[_; 2]> = bytes.into_iter().chain(mark).collect();
            target.begin(track, time, name, &details);
        } else if self.calls.contains_key(&(record.kind - 1)) {
            target.end(track, time);
            if record.kind == LEAVES_FINALIZE {
                target.slices.end_track(track, time);
            }
        } else if record.kind != RANK_STARTS {
            self.unknown_records += 1;
        }
    }

    fn close(&mut self, file: usize) -> Result<(), Fault> {
        let source = &mut self.files[file].source;
        let left = source.window(1)?.len() as u64;
        match source.offset() + left {
            0 => Err(Fault::Refused("the file is empty; its rank never wrote its buffer".into())),
            end if left > 0 => Err(Fault::Cut(end)),
            _ => Ok(()),
        }
    }

    fn has_ended(&self) -> bool {
        self.files.iter().all(|file| file.has_ended)
    }

    fn notes(&self) -> Vec<String> {
        let unfinished = self.files.iter().filter(|file| !file.has_ended).count() as u64;
        let mut notes = counted(&[
            (self.unknown_records, "records are of a type that Akypuera does not define"),
            (unfinished, "files have no last record: their ranks still run, or were killed"),
        ]);
        for host in &self.hosts_without_sync {
            notes.push(format!("the synchronisation file has no line for the host {host}"));
        }
        notes
    }
}
