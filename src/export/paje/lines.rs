//! Single Paje lines, kept within the rules of `pj_dump`: time never steps back within a container
//! and type, no empty stack is popped, and no field is empty.

use serde::{Deserialize, Serialize};

use super::header::ALIAS_MARK;
use crate::export::buffer::{Buffer, Piece, Short};
use crate::pipeline::merge::Clock;
use crate::starpu::{Activity, Step};
use crate::text::printable;

/// Stands for an empty field.
const NO_TEXT: &str = "x";

pub static ACTIVITIES: [Piece; Activity::ALL.len()] = state_values(Activity::SHORT_NAMES);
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

/// How many of the states that are stacked on a series are remembered. StarPU stacks about three.
const REMEMBERED_STATES: usize = 8;
/// Stands in `Series::stack` for the task that the worker runs.
pub const TASK: u8 = u8::MAX;

/// The states or the values of one type in one container.
#[derive(Serialize, Deserialize)]
pub struct Series {
    fields: Piece,
    /// The time of its latest line.
    pub last: u64,
    depth: u32,
    /// The present states, outermost first, as indexes of activities. A new segment repeats them.
    #[serde(with = "serde_bytes")]
    stack: [u8; REMEMBERED_STATES],
}

impl Series {
    pub fn new(container: &str, kind: &str, created: u64) -> Series {
        let fields = Piece::new(&format!("\t{container}\t{kind}"));
        Series { fields, last: created, depth: 0, stack: [0; REMEMBERED_STATES] }
    }

    /// Empties the stack, and gives the states that were on it, outermost first.
    pub fn take_states(&mut self) -> Vec<u8> {
        let depth = std::mem::take(&mut self.depth) as usize;
        (0..depth).map(|level| self.stack[level % REMEMBERED_STATES]).collect()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Lines {
    pub out: Buffer,
    pub clock: Clock,
    /// Each line that has created or destroyed a container: its number, and what follows its time.
    containers: Vec<(u8, String)>,
}

impl Lines {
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

    /// As `short`, with the series' container and type before the rest.
    #[inline(always)]
    fn in_series(
        &mut self,
        number: &[u8; 3],
        series: &mut Series,
        time: u64,
        rest: impl FnOnce(Short) -> Short,
    ) -> &mut Buffer {
        series.last = series.last.max(time);
        self.short(
            number,
            series.last,
            #[inline(always)]
            |out| rest(out.piece(&series.fields)),
        )
    }

    /// Starts a line that sets a state, up to its value. `state` is an activity's index, or `TASK`.
    #[inline(always)]
    pub fn set(
        &mut self,
        number: &[u8; 3],
        series: &mut Series,
        time: u64,
        state: u8,
    ) -> &mut Buffer {
        series.depth = 1;
        series.stack[0] = state;
        self.in_series(number, series, time, |out| out.put(b"\t"))
    }

    /// `state` is an index of `values`.
    #[inline(always)]
    pub fn step(
        &mut self,
        series: &mut Series,
        time: u64,
        step: Step,
        state: u8,
        values: &[Piece],
    ) {
        let (number, depth) = match step {
            Step::Set => (b"10\t", 1),
            Step::Push => (b"11\t", series.depth.saturating_add(1)),
            Step::Pop if series.depth == 0 => return,
            Step::Pop => (b"12\t", series.depth - 1),
        };
        series.depth = depth;
        let value = if step == Step::Pop {
            &NO_VALUE
        } else {
            series.stack[(depth - 1) as usize % REMEMBERED_STATES] = state;
            &values[usize::from(state)]
        };
        self.in_series(number, series, time, |out| out.piece(value));
    }

    #[inline]
    pub fn activity(&mut self, series: &mut Series, time: u64, step: Step, activity: Activity) {
        self.step(series, time, step, activity as u8, &ACTIVITIES);
    }

    /// Writes these states as the stack of an empty series, leaving out those not in `values`.
    pub fn stack_up(&mut self, series: &mut Series, time: u64, states: &[u8], values: &[Piece]) {
        for &state in states.iter().filter(|&&state| usize::from(state) < values.len()) {
            let step = if series.depth == 0 { Step::Set } else { Step::Push };
            self.step(series, time, step, state, values);
        }
    }

    /// Writes a series' present states again, in a new segment.
    pub fn repeat_states(&mut self, series: &mut Series, time: u64, values: &[Piece]) {
        let states = series.take_states();
        series.last = series.last.max(time);
        self.stack_up(series, time, &states, values);
    }

    #[inline]
    pub fn count(&mut self, series: &mut Series, time: u64, count: i64) {
        self.in_series(b"13\t", series, time, |out| out.put(b"\t").signed(count).put(b"\n"));
    }

    pub fn value(&mut self, series: &mut Series, time: u64, value: f64) {
        self.in_series(b"13\t", series, time, |out| out.put(b"\t").decimal(value).put(b"\n"));
    }

    pub fn create(&mut self, time: u64, alias: &str, kind: &str, parent: &str, name: &str) {
        self.container_line(7, time, format!("\t{alias}\t{kind}\t{parent}\t{name}\n"));
    }

    pub fn destroy(&mut self, time: u64, alias: &str, kind: &str) {
        self.container_line(8, time, format!("\t{alias}\t{kind}\n"));
    }

    fn container_line(&mut self, number: u8, time: u64, fields: String) {
        self.start(format!("{number}\t"), time).put(&fields);
        self.containers.push((number, fields));
    }

    /// Creates all containers again, in a new segment, and destroys those that have ended.
    pub fn repeat_containers(&mut self, time: u64) {
        for (number, fields) in std::mem::take(&mut self.containers) {
            self.container_line(number, time, fields);
        }
    }

    pub fn container_count(&self) -> usize {
        self.containers.len()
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
