//! Slices to Paje, for the traces of other programs, in the manner of otf22paje and aky_converter:
//! times in seconds, states of the type STATE, and links of the type LINK.

use foldhash::{HashMap, HashSet};

use super::header;
use super::lines::quoted;
use crate::export::buffer::Buffer;
use crate::export::style::color_shares_of_name;
use crate::pipeline::slices::{
    BYTES, Detail, LinkKind, MARK, Point, SliceLink, SliceSink, SliceTrack, TrackId, TrackKind,
    Value,
};

/// Number, the standard event that it extends, and further fields.
const EXTENDED_EVENTS: [(u8, u8, &str); 4] =
    [(20, 11, "Size"), (21, 11, "Size Mark"), (22, 18, "Size"), (23, 18, "Size Mark")];
/// Further states get a viewer's default colour.
const MAX_COLORS: usize = 4096;
/// How many link types may share a pair of container types, for links that come out of order.
const MAX_LINK_TYPES: usize = 256;
/// Paje's own root, as a container and as a type.
const ROOT: u64 = 0;

/// The output grows by whole lines, with both ends of a link together.
#[derive(Default)]
pub struct SlicePaje {
    out: Buffer,
    basic_header: bool,
    tracks: Vec<Container>,
    /// By the line that defines it, the type that holds it, and its name.
    types: HashMap<(u8, u64, String), u64>,
    type_count: u64,
    /// By the container that holds them and the types of their ends: each type, and its latest time.
    link_types: HashMap<[u64; 3], Vec<(u64, u64)>>,
    colored: HashMap<u64, HashSet<Box<str>>>,
    links: u64,
}

/// Containers and types are known by numbers, which are written after a "c" or a "t".
#[derive(Clone, Copy, Default)]
struct Container {
    /// For a counter, that of its parent.
    number: u64,
    /// For a counter, the type of its variable.
    kind: u64,
    state_type: Option<u64>,
    /// Its ancestor that lies directly in the root, and that one's type.
    top: (u64, u64),
    is_counter: bool,
    has_children: bool,
    end: Option<u64>,
}

fn alias<'a>(out: &'a mut Buffer, letter: &str, number: u64) -> &'a mut Buffer {
    out.put("\t").put(if number == ROOT { "" } else { letter }).number(number)
}

impl SlicePaje {
    pub fn new(comments: &[String], basic_header: bool) -> SlicePaje {
        let out = header::comments(comments);
        let mut writer = SlicePaje { out, basic_header, ..SlicePaje::default() };
        let extended: &[_] = if basic_header { &[] } else { &EXTENDED_EVENTS };
        writer.out.put(header::event_definitions(extended.iter().copied()));
        writer
    }

    /// The lines so far. The caller takes them away.
    pub fn output(&mut self) -> &mut Buffer {
        &mut self.out
    }

    /// `line` is the number of the definition, and `ends` are the container types of a link's ends.
    fn define_type(&mut self, line: u8, parent: u64, ends: &[u64], name: &str) -> u64 {
        self.type_count += 1;
        self.out.number(line.into());
        for &kind in [self.type_count, parent].iter().chain(ends) {
            alias(&mut self.out, "t", kind);
        }
        quoted(self.out.put("\t"), name.as_bytes()).put("\n");
        self.type_count
    }

    fn find_type(&mut self, line: u8, parent: u64, name: &str) -> u64 {
        let key = (line, parent, name.to_owned());
        if let Some(&kind) = self.types.get(&key) {
            return kind;
        }
        let kind = self.define_type(line, parent, &[], name);
        self.types.insert(key, kind);
        kind
    }

    fn state_type(&mut self, track: TrackId) -> u64 {
        let container = self.tracks[track.index()];
        let kind =
            container.state_type.unwrap_or_else(|| self.find_type(3, container.kind, "STATE"));
        *self.tracks[track.index()].state_type.insert(kind)
    }

    fn define_color(&mut self, kind: u64, name: &str) {
        // Names that differ only in what `quoted` replaces would be defined twice.
        let colored = self.colored.entry(kind).or_default();
        if colored.len() >= MAX_COLORS || colored.contains(name) {
            return;
        }
        let mut field = Buffer::default();
        quoted(&mut field, name.as_bytes());
        let is_new = colored.insert(String::from_utf8_lossy(field.bytes()).into());
        colored.insert(name.into());
        if is_new {
            alias(self.out.put("6\t").put(field.bytes()), "t", kind).put("\t").put(field.bytes());
            self.out.put("\t\"").list(color_shares_of_name(name), " ", Buffer::decimal).put("\"\n");
        }
    }

    /// Starts a line of a state or a variable, up to its type.
    fn start(&mut self, line: u8, at: Point, kind: u64) -> &mut Buffer {
        let out = self.out.number(line.into()).put("\t").seconds(at.time);
        alias(alias(out, "c", self.tracks[at.track.index()].number), "t", kind)
    }

    /// The values of the fields Size and Mark, as far as there are any.
    fn extra_fields(&self, bytes: Option<u64>, details: &[Detail]) -> Vec<u64> {
        let find = |wanted| {
            details.iter().find_map(|&(key, value)| match value {
                Value::Unsigned(number) if key == wanted => Some(number),
                _ => None,
            })
        };
        match (bytes.or_else(|| find(BYTES)), find(MARK)) {
            _ if self.basic_header => Vec::new(),
            (bytes, Some(mark)) => vec![bytes.unwrap_or(0), mark],
            (bytes, None) => bytes.into_iter().collect(),
        }
    }

    fn end_line(&mut self, extra_fields: &[u64]) {
        for &field in extra_fields {
            self.out.put("\t").number(field);
        }
        self.out.put("\n");
    }

    /// `pj_dump` wants the links of a type in the order of their later ends. One that comes too
    /// late for all the types so far gets a further one, or at the limit a later end.
    fn link_type(&mut self, holder: (u64, u64), ends: [u64; 2], later_end: u64) -> (u64, u64) {
        let key = [holder.0, ends[0], ends[1]];
        let mut types = self.link_types.remove(&key).unwrap_or_default();
        let fitting = types.iter().position(|&(_, latest)| latest <= later_end);
        if fitting.is_none() && types.len() < MAX_LINK_TYPES {
            types.push((self.define_type(5, holder.1, &ends, "LINK"), 0));
        }
        let index = fitting.unwrap_or(types.len() - 1);
        types[index].1 = types[index].1.max(later_end);
        let found = types[index];
        self.link_types.insert(key, types);
        found
    }

    fn destroy(&mut self, container: Container, time: u64) {
        let out = self.out.put("8\t").seconds(time);
        alias(alias(out, "c", container.number), "t", container.kind).put("\n");
    }
}

impl SliceSink for SlicePaje {
    fn add_track(&mut self, id: TrackId, time: u64, track: &SliceTrack) {
        let parent = track.parent.map_or_else(Container::default, |id| self.tracks[id.index()]);
        if let Some(parent) = track.parent {
            self.tracks[parent.index()].has_children = true;
        }
        if track.kind == TrackKind::Counter {
            let kind = self.find_type(4, parent.kind, track.name);
            return self.tracks.push(Container { kind, is_counter: true, ..parent });
        }
        let number = id.index() as u64 + 1;
        let kind = self.find_type(1, parent.kind, track.class);
        let top = if track.parent.is_some() { parent.top } else { (number, kind) };
        self.tracks.push(Container { number, kind, top, ..Container::default() });
        let out = alias(alias(self.out.put("7\t").seconds(time), "c", number), "t", kind);
        quoted(alias(out, "c", parent.number).put("\t"), track.name.as_bytes()).put("\n");
    }

    fn begin(&mut self, at: Point, name: &str, details: &[Detail]) {
        let kind = self.state_type(at.track);
        self.define_color(kind, name);
        let extra = self.extra_fields(None, details);
        quoted(self.start([11, 20, 21][extra.len()], at, kind).put("\t"), name.as_bytes());
        self.end_line(&extra);
    }

    fn end(&mut self, at: Point) {
        let kind = self.state_type(at.track);
        self.start(12, at, kind).put("\n");
    }

    fn instant(&mut self, at: Point, name: &str, _: &[Detail]) {
        let container = self.tracks[at.track.index()];
        let kind = self.find_type(2, container.kind, "EVENT");
        let out =
            alias(alias(self.out.put("9\t").seconds(at.time), "t", kind), "c", container.number);
        quoted(out.put("\t"), name.as_bytes()).put("\n");
    }

    fn counter(&mut self, at: Point, value: f64) {
        if value.is_finite() {
            let kind = self.tracks[at.track.index()].kind;
            self.start(13, at, kind).put(format!("\t{value:?}\n"));
        }
    }

    fn link(&mut self, link: &SliceLink) {
        let [from, to] = [link.from, link.to].map(|end| self.tracks[end.track.index()]);
        let is_shared = from.top == to.top && from.number != from.top.0 && to.number != to.top.0;
        let holder = if is_shared { from.top } else { (ROOT, ROOT) };
        let later_end = link.from.time.max(link.to.time);
        let (kind, later_end) = self.link_type(holder, [from.kind, to.kind], later_end);
        let bytes = match link.kind {
            LinkKind::Message { bytes, .. } => Some(bytes),
            LinkKind::Dependency => None,
        };
        let extra = self.extra_fields(bytes, link.details);
        let start = ([18, 22, 23][extra.len()], from.number, &extra[..]);
        let end = (19, to.number, &[][..]);
        // `pj_dump` checks the time of the line that completes a link, so the later end is second.
        let [first, second] =
            if link.from.time <= link.to.time { [start, end] } else { [end, start] };
        let earlier_end = link.from.time.min(link.to.time);
        for ((line, container, extra), time) in [(first, earlier_end), (second, later_end)] {
            let out = self.out.number(line).put("\t").seconds(time);
            quoted(alias(alias(out, "t", kind), "c", holder.0).put("\t"), link.name.as_bytes());
            alias(&mut self.out, "c", container).put("\t").number(self.links);
            self.end_line(extra);
        }
        self.links += 1;
    }

    /// A link may still name the container, so it is destroyed only at the end of the file.
    fn end_track(&mut self, at: Point) {
        self.tracks[at.track.index()].end = Some(at.time);
    }

    fn end_trace(&mut self, time: u64) {
        let mut ends = Vec::new();
        for &container in self.tracks.iter().filter(|container| !container.is_counter) {
            match container.end {
                Some(end) if !container.has_children => ends.push((end, container)),
                _ if container.number == container.top.0 => ends.push((time, container)),
                _ => {}
            }
        }
        // Children go before their parents, and `pj_dump` ends the trace at the last line's time.
        ends.sort_by_key(|&(end, container)| (end, container.has_children));
        ends.into_iter().for_each(|(end, container)| self.destroy(container, end));
    }
}
