//! Joins the parts of a trace into an archive.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::definitions::Otf2Definitions;
use super::encoding::{CHUNK_BYTES, ChunkedFile, END_OF_FILE, OPENING};
use super::events::{self, MessageEnd};
use super::{ANCHOR, DEFINITIONS, Otf2Part, TrackEntry, location_file};
use crate::pipeline::slices::TrackId;

/// The version of OTF2 whose records are written.
const VERSION: [u8; 3] = [3, 0, 2];

pub fn write_archive(folder: &Path, mut parts: Vec<Otf2Part>) -> io::Result<()> {
    let peers = add_messages(folder, &mut parts)?;
    let mut definitions =
        Otf2Definitions::new(parts.iter().map(|part| part.latest).max().unwrap_or(0));
    let mut locals = Vec::new();
    for part in &parts {
        locals.extend(definitions.add_tracks(&part.tracks));
    }
    definitions.add_communicator(&peers);
    let globals = definitions.into_records();

    let records = globals.iter().chain(locals.iter().map(|(_, record)| record));
    let longest = records.map(Vec::len).max().unwrap_or(0) as u64;
    let chunk_bytes = (longest + 64).next_power_of_two().max(CHUNK_BYTES);
    for (track, record) in &locals {
        write_records(&location_file(folder, *track, "def"), chunk_bytes, [record])?;
    }
    write_records(&folder.join(DEFINITIONS), chunk_bytes, &globals)?;
    let anchor = anchor(chunk_bytes, locals.len() as u64, globals.len() as u64);
    std::fs::write(folder.join(ANCHOR), anchor)
}

/// Gives the locations that send or receive, in the order of their ranks in the communicator.
fn add_messages(folder: &Path, parts: &mut [Otf2Part]) -> io::Result<Vec<TrackId>> {
    let messages: Vec<_> = parts.iter_mut().flat_map(|part| part.messages.split_off(0)).collect();
    let mut ends: BTreeMap<u64, Vec<MessageEnd>> = BTreeMap::new();
    for (from, to, ..) in &messages {
        ends.entry(from.track.unique()).or_default();
        ends.entry(to.track.unique()).or_default();
    }
    let locations: Vec<u64> = ends.keys().copied().collect();
    for (from, to, bytes, tag) in messages {
        for (own, other, is_send) in [(from, to, true), (to, from, false)] {
            let peer = locations.partition_point(|&id| id < other.track.unique()) as u64;
            let end = MessageEnd { time: own.time, is_send, peer, tag, bytes };
            ends.entry(own.track.unique()).or_default().push(end);
        }
    }
    let mut peers = Vec::new();
    for track in parts.iter_mut().flat_map(|part| &mut part.tracks) {
        if let Some(ends) = ends.remove(&track.id.unique()) {
            add_to_track(folder, track, ends)?;
            peers.push(track.id);
        }
    }
    Ok(peers)
}

fn add_to_track(folder: &Path, track: &mut TrackEntry, ends: Vec<MessageEnd>) -> io::Result<()> {
    if track.file.is_none() {
        track.file(folder).close()?;
    }
    track.events = events::add_messages(&location_file(folder, track.id, "evt"), ends)?;
    Ok(())
}

fn write_records<'a>(
    path: &Path,
    chunk_bytes: u64,
    records: impl IntoIterator<Item = &'a Vec<u8>>,
) -> io::Result<()> {
    let mut file = ChunkedFile::new(path.to_owned(), chunk_bytes);
    for record in records {
        file.make_room(record.len())?;
        file.pending.extend(record);
    }
    file.close()
}

fn anchor(definition_chunk_bytes: u64, locations: u64, definitions: u64) -> Vec<u8> {
    const FORMAT_VERSIONS: [u8; 2] = [3, 2];
    const PLAIN_FILES_UNCOMPRESSED: [u8; 2] = [1, 1];
    // No properties, a trace id of 0, no snapshots and no thumbnails.
    const NOTHING_MORE: [u8; 20] = [0; 20];
    let machine_creator_description = concat!("\0fxtail ", env!("CARGO_PKG_VERSION"), "\0\0");
    [
        &OPENING[..],
        b"OTF2\0",
        &FORMAT_VERSIONS,
        &VERSION,
        &CHUNK_BYTES.to_le_bytes(),
        &definition_chunk_bytes.to_le_bytes(),
        &PLAIN_FILES_UNCOMPRESSED,
        &locations.to_le_bytes(),
        &definitions.to_le_bytes(),
        machine_creator_description.as_bytes(),
        &NOTHING_MORE,
        &END_OF_FILE,
        &[0],
    ]
    .concat()
}
