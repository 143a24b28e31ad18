//! Single Paje lines, kept within the rules of `pj_dump`: time never steps back within a container
//! and type, no empty stack is popped, and no field is empty.

use super::header::ALIAS_MARK;
use crate::export::buffer::{Buffer, Piece, Short};
use crate::pipeline::merge::Clock;
use crate::starpu::{Activity, Step};
use crate::text::printable;

/// Stands for an empty field.
const NO_TEXT: &str = "x";

static ACTIVITIES: [Piece; Activity::ALL.len()] = state_values(Activity::SHORT_NAMES);
static NO_VALUE: Piece = Piece::new("\n");

/// The ends of the lines that enter these states of the header.
pub const fn state_values<const N: usize>(short_names: [&str; N]) -> [Piece; N] {
    let (mut values, mut index) = ([Piece::new("\t"); N], 0);
    while index < N {
        values[index] = values[index].and(ALIAS_MARK).and(short_names[index]).and("\n");
        index += 1;
    }
    values
}

/// The states or the values of one type in one container.
pub struct Track {
    fields: Piece,
    pub last: u64,
    depth: u32,
}

impl Track {
    pub fn new(container: &str, kind: &str, created: u64) -> Track {
        Track { fields: Piece::new(&format!("\t{container}\t{kind}")), last: created, depth: 0 }
    }
}

pub struct Lines {
    pub out: Buffer,
    pub clock: Clock,
}

impl Lines {
    pub fn new() -> Lines {
        Lines { out: Buffer::default(), clock: Clock::default() }
    }

    /// An amount over a span as the file shows it, which a correction for drift stretches.
    pub fn rate(&self, amount: f64, start: u64, end: u64) -> f64 {
        amount / self.clock.at(end).saturating_sub(self.clock.at(start)).max(1) as f64
    }

    /// Starts a line, given its number with a tab. The caller goes on with a tab.
    #[inline(always)]
    pub fn start(&mut self, number: impl AsRef<[u8]>, time: u64) -> &mut Buffer {
        self.out.put(number).fine_time(self.clock.at(time))
    }

    /// Writes a line's number with its tab, its time, and what `rest` gives.
    #[inline(always)]
    pub fn short<const N: usize>(
        &mut self,
        number: &[u8; N],
        time: u64,
        rest: impl FnOnce(Short) -> Short,
    ) -> &mut Buffer {
        self.out.timed(
            |out| out.put(number),
            self.clock.at(time),
            #[inline(always)]
            |out| rest(out.put(b"000")),
        )
    }

    /// The same, with the track's container and type before the rest.
    #[inline(always)]
    fn on_track(
        &mut self,
        number: &[u8; 3],
        track: &mut Track,
        time: u64,
        rest: impl FnOnce(Short) -> Short,
    ) -> &mut Buffer {
        track.last = track.last.max(time);
        self.short(
            number,
            track.last,
            #[inline(always)]
            |out| rest(out.piece(&track.fields)),
        )
    }

    /// Starts a line that sets a state, up to its value.
    #[inline(always)]
    pub fn set(&mut self, number: &[u8; 3], track: &mut Track, time: u64) -> &mut Buffer {
        track.depth = 1;
        self.on_track(number, track, time, |out| out.put(b"\t"))
    }

    #[inline(always)]
    pub fn step(&mut self, track: &mut Track, time: u64, step: Step, value: &Piece) {
        let (number, depth, value) = match step {
            Step::Set => (b"10\t", 1, value),
            Step::Push => (b"11\t", track.depth.saturating_add(1), value),
            Step::Pop if track.depth == 0 => return,
            Step::Pop => (b"12\t", track.depth - 1, &NO_VALUE),
        };
        track.depth = depth;
        self.on_track(number, track, time, |out| out.piece(value));
    }

    #[inline]
    pub fn activity(&mut self, track: &mut Track, time: u64, step: Step, activity: Activity) {
        self.step(track, time, step, &ACTIVITIES[activity as usize]);
    }

    #[inline]
    pub fn count(&mut self, track: &mut Track, time: u64, count: i64) {
        self.on_track(b"13\t", track, time, |out| out.put(b"\t").signed(count).put(b"\n"));
    }

    pub fn value(&mut self, track: &mut Track, time: u64, value: f64) {
        self.on_track(b"13\t", track, time, |out| out.put(b"\t").decimal(value).put(b"\n"));
    }

    pub fn create(&mut self, time: u64, alias: &str, kind: &str, parent: &str, name: &str) {
        self.start("7\t", time).put(format!("\t{alias}\t{kind}\t{parent}\t{name}\n"));
    }

    pub fn destroy(&mut self, time: u64, alias: &str, kind: &str) {
        self.start("8\t", time).put(format!("\t{alias}\t{kind}\n"));
    }
}

/// Writes a trace's text as one quoted field. Paje has no escapes, so a quote becomes an apostrophe.
pub fn quoted<'a>(out: &'a mut Buffer, text: &[u8]) -> &'a mut Buffer {
    let is_plain = |byte| matches!(byte, b' '..=b'~') & (byte != b'"');
    out.put("\"");
    if text.is_empty() {
        out.put(NO_TEXT);
    } else if text.iter().fold(true, |plain, &byte| plain & is_plain(byte)) {
        out.put(text);
    } else {
        out.put(printable(&String::from_utf8_lossy(text)).replace('"', "'"));
    }
    out.put("\"")
}
