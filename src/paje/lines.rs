//! Single Paje lines, kept within the rules of `pj_dump`: time never steps back within a container
//! and type, no empty stack is popped, and no field is empty.

use std::sync::LazyLock;

use super::header::ALIAS_MARK;
use crate::buffer::{Buffer, Piece};
use crate::starpu::{Activity, Step};
use crate::style::Clock;
use crate::text::{decode, printable};

/// Stands for an empty field.
const NO_TEXT: &str = "x";

static ACTIVITIES: LazyLock<[Piece; Activity::ALL.len()]> =
    LazyLock::new(|| Activity::ALL.map(|activity| state_value(activity.short_name())));

/// The end of a line that enters one of the header's states.
pub fn state_value(short_name: &str) -> Piece {
    Piece::new(&format!("\t{ALIAS_MARK}{short_name}\n"))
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
    activities: &'static [Piece; Activity::ALL.len()],
}

impl Lines {
    pub fn new() -> Lines {
        Lines { out: Buffer::default(), clock: Clock::default(), activities: &ACTIVITIES }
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

    #[inline(always)]
    fn start_on(&mut self, number: &str, track: &mut Track, time: u64) -> &mut Buffer {
        track.last = track.last.max(time);
        self.start(number, track.last).piece(&track.fields)
    }

    /// Starts a line that sets a state, up to its value.
    #[inline(always)]
    pub fn set(&mut self, number: &str, track: &mut Track, time: u64) -> &mut Buffer {
        track.depth = 1;
        self.start_on(number, track, time).put("\t")
    }

    #[inline(always)]
    pub fn step(&mut self, track: &mut Track, time: u64, step: Step, value: &Piece) {
        let (number, depth) = match step {
            Step::Set => ("10\t", 1),
            Step::Push => ("11\t", track.depth.saturating_add(1)),
            Step::Pop if track.depth == 0 => return,
            Step::Pop => {
                track.depth -= 1;
                self.start_on("12\t", track, time).put("\n");
                return;
            }
        };
        track.depth = depth;
        self.start_on(number, track, time).piece(value);
    }

    #[inline]
    pub fn activity(&mut self, track: &mut Track, time: u64, step: Step, activity: Activity) {
        self.step(track, time, step, &self.activities[activity as usize]);
    }

    #[inline]
    pub fn count(&mut self, track: &mut Track, time: u64, count: i64) {
        self.start_on("13\t", track, time).put("\t").signed(count).put("\n");
    }

    pub fn value(&mut self, track: &mut Track, time: u64, value: f64) {
        self.start_on("13\t", track, time).put("\t").decimal(value).put("\n");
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
    out.put("\"");
    if text.is_empty() {
        out.put(NO_TEXT);
    } else if text.iter().all(|&byte| matches!(byte, b' '..=b'~') && byte != b'"') {
        out.put(text);
    } else {
        out.put(printable(&decode(text)).replace('"', "'"));
    }
    out.put("\"")
}
