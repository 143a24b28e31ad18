//! Slices to an OTF2 archive, which Vampir and `otf2-print` read.
//!
//! Call [`prepare`] on an empty folder. Each part of the trace then has an [`Otf2Writer`], which
//! writes the event files of its tracks there. At the end, [`write_archive`] takes what all the
//! parts have left, adds the messages, and writes the definitions and the anchor.

mod archive;
mod definitions;
mod encoding;
mod events;

use std::io;
use std::path::{Path, PathBuf};

pub use archive::write_archive;
use foldhash::HashMap;

use self::events::EventFile;
use crate::foreign::otf2::codes::{ENTER, LEAVE};
use crate::model::vocabulary::OTHER_NAME;
use crate::pipeline::slices::{
    Detail, LinkKind, Point, SliceLink, SliceSink, SliceTrack, TrackId, TrackKind,
};

const LOCATIONS: &str = "traces";
const DEFINITIONS: &str = "traces.def";
const ANCHOR: &str = "traces.otf2";
/// What an archive's folder holds.
pub const ENTRIES: [&str; 3] = [LOCATIONS, DEFINITIONS, ANCHOR];

/// A location's list of regions must fit in a chunk, of at most 16 MiB.
const MAX_REGIONS: usize = 1 << 21;

pub fn prepare(folder: &Path) -> io::Result<()> {
    std::fs::create_dir(folder.join(LOCATIONS))
}

pub struct Otf2Writer {
    folder: PathBuf,
    part: Otf2Part,
    /// The first failure. Nothing is written after it.
    error: Option<io::Error>,
}

/// What a part leaves for [`write_archive`].
#[derive(Default)]
pub struct Otf2Part {
    tracks: Vec<TrackEntry>,
    /// The ends, the bytes and the tag.
    messages: Vec<(Point, Point, u64, u32)>,
    latest: u64,
}

struct TrackEntry {
    id: TrackId,
    parent: Option<TrackId>,
    name: String,
    class: String,
    kind: TrackKind,
    /// A track that only holds others has none.
    file: Option<EventFile>,
    events: u64,
    /// Each location numbers its own regions, so that parts need not wait for each other.
    regions: HashMap<Box<str>, u32>,
    open_regions: Vec<u32>,
}

impl TrackEntry {
    #[inline]
    fn region(&mut self, name: &str) -> u32 {
        if let Some(&id) = self.regions.get(name) {
            return id;
        }
        let next = self.regions.len();
        let name = if next < MAX_REGIONS { name } else { OTHER_NAME };
        *self.regions.entry(name.into()).or_insert(next as u32)
    }

    #[inline]
    fn file(&mut self, folder: &Path) -> &mut EventFile {
        self.file.get_or_insert_with(|| EventFile::new(location_file(folder, self.id, "evt")))
    }
}

fn location_file(folder: &Path, track: TrackId, extension: &str) -> PathBuf {
    folder.join(LOCATIONS).join(format!("{}.{extension}", track.unique()))
}

impl Otf2Writer {
    pub fn new(folder: &Path) -> Otf2Writer {
        Otf2Writer { folder: folder.to_owned(), part: Otf2Part::default(), error: None }
    }

    /// Whether all has been written so far.
    pub fn check(&self) -> io::Result<()> {
        self.error
            .as_ref()
            .map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    pub fn finish(mut self) -> io::Result<Otf2Part> {
        self.check()?;
        for track in &mut self.part.tracks {
            if let Some(file) = &mut track.file {
                track.events = file.close()?;
            }
        }
        Ok(self.part)
    }

    #[inline]
    fn write(&mut self, at: Point, event: impl FnOnce(&mut TrackEntry, &Path) -> io::Result<()>) {
        self.part.latest = self.part.latest.max(at.time);
        if self.error.is_none()
            && let Err(error) = event(&mut self.part.tracks[at.track.index()], &self.folder)
        {
            self.error = Some(error);
        }
    }
}

impl SliceSink for Otf2Writer {
    fn add_track(&mut self, id: TrackId, _: u64, track: &SliceTrack) {
        let mut entry = TrackEntry {
            id,
            parent: track.parent,
            name: track.name.into(),
            class: track.class.into(),
            kind: track.kind,
            file: None,
            events: 0,
            regions: HashMap::default(),
            open_regions: Vec::new(),
        };
        // A worker that ran nothing is worth seeing.
        if track.kind == TrackKind::Thread {
            entry.file(&self.folder);
        }
        self.part.tracks.push(entry);
    }

    fn begin(&mut self, at: Point, name: &str, _: &[Detail]) {
        self.write(at, |track, folder| {
            let region = track.region(name);
            track.open_regions.push(region);
            track.file(folder).region(at.time, ENTER, region)
        });
    }

    fn end(&mut self, at: Point) {
        self.write(at, |track, folder| match track.open_regions.pop() {
            Some(region) => track.file(folder).region(at.time, LEAVE, region),
            None => Ok(()),
        });
    }

    /// OTF2 has no named instant, so it is a region that takes no time.
    fn instant(&mut self, at: Point, name: &str, details: &[Detail]) {
        self.begin(at, name, details);
        self.end(at);
    }

    fn counter(&mut self, at: Point, value: f64) {
        self.write(at, |track, folder| track.file(folder).metric(at.time, value));
    }

    /// OTF2 has no form for a dependency.
    fn link(&mut self, link: &SliceLink) {
        if let LinkKind::Message { bytes, tag } = link.kind {
            self.part.latest = self.part.latest.max(link.from.time).max(link.to.time);
            // All ones would mean that the tag is undefined.
            let tag = tag as u32 & i32::MAX as u32;
            self.part.messages.push((link.from, link.to, bytes, tag));
        }
    }
}
