//! The readers of other programs' traces. An input holds several files, with `SEPARATOR` between.

use std::io::{self, Cursor};
use std::sync::Arc;

use crate::export::paje::SlicePaje;
use crate::foreign::mapped::{EventMap, Mapped, MappedInput};
use crate::foreign::otf2::{Hierarchy, Otf2, Part};
use crate::foreign::rastro::{ClockSync, Rastro};
use crate::foreign::{ForeignReader, Format, Omissions, Source, Tally};
use crate::fxt::Header;
use crate::pipeline::slices::Slices;

const SEPARATOR: &[u8] = b"<next file>";

fn files(bytes: &[u8]) -> Vec<&[u8]> {
    let mut start = 0;
    let ends = memchr::memmem::find_iter(bytes, SEPARATOR).chain([bytes.len()]);
    ends.map(|end| &bytes[std::mem::replace(&mut start, end + SEPARATOR.len())..end]).collect()
}

fn source(bytes: &[u8]) -> Source {
    Source::new(Cursor::new(bytes.to_vec()))
}

/// Gives the number of states.
fn read(format: impl Format + 'static) -> u64 {
    let mut reader = ForeignReader::new(Box::new(format), Omissions::default());
    let mut slices = Slices::new((Tally::default(), SlicePaje::new(&[], false)));
    while reader.step(&mut slices) {
        slices.sink.1.output().clear();
    }
    reader.finish(&mut slices);
    reader.notes();
    slices.sink.0.figures().states.values().map(|total| total.count).sum()
}

/// The anchor, the definitions, and then each location's definitions and events.
pub fn otf2(bytes: &[u8]) -> u64 {
    let hosts = Hierarchy::Hosts(vec!["node0.rack.site".into()]);
    let read_as = |hierarchy| {
        let mut files = files(bytes).into_iter();
        let open = |_: Part| files.next().map(source).ok_or(io::ErrorKind::NotFound.into());
        Otf2::open(open, hierarchy).map_or(0, read)
    };
    [Hierarchy::SystemTree, hosts].map(read_as)[0]
}

/// A synchronisation file, and then each rank's file.
pub fn rastro(bytes: &[u8]) -> u64 {
    let files = files(bytes);
    let sync = ClockSync::parse(&String::from_utf8_lossy(files[0])).ok();
    read(Rastro::new(files[1..].iter().copied().map(source).collect(), sync))
}

/// An event map, and then each process's trace.
pub fn mapped(bytes: &[u8]) -> u64 {
    let files = files(bytes);
    let Ok(map) = EventMap::parse(&String::from_utf8_lossy(files[0])) else { return 0 };
    let input = |bytes: &&[u8]| {
        let header = Header::parse(bytes).ok()??;
        let records = source(&bytes[header.events_offset() as usize..]);
        Some(MappedInput { name: "trace".into(), header, records, declared_bytes: 0 })
    };
    read(Mapped::new(files[1..].iter().filter_map(input).collect(), Arc::new(map)))
}
