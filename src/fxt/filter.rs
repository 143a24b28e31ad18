//! Tells the head of a record from damage.

use serde::{Deserialize, Serialize};

use super::record::RecordHead;
use crate::base::{self, copy_fields, ensure};

/// A thread takes its slot and then reads the clock, so times step back. But of this many records
/// in a row, some were dated before any later slot was taken: no host has that many threads.
const ORDERING_WINDOW: u32 = 4096;
/// Allows for clocks that differ between cores.
const CLOCK_SLACK: u64 = 100_000;
/// A little over a year of silence.
const MAX_SILENCE: u64 = 1 << 55;
/// After damage, one plausible record this close in time to the last good one ends the damage.
const NEARBY: u64 = 10_000_000_000;

/// What the recording program is known to put in a record's head. The narrower this is, the sooner
/// damage is noticed, and the more surely its end is found.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Habits {
    /// A larger thread word is damage.
    pub max_thread: u64,
    /// The thread word that it nearly always writes, if there is one.
    pub usual_thread: Option<u64>,
    pub max_code: u32,
}

impl Habits {
    pub const ANY_PROGRAM: Habits =
        Habits { max_thread: u64::MAX, usual_thread: None, max_code: 0xff_ffff };

    fn is_usual_thread(&self, thread: u64) -> bool {
        self.usual_thread.is_none_or(|usual| thread == usual)
    }
}

/// Which heads a record can have at this place in the stream.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct HeadFilter {
    habits: Habits,
    /// A record's time lies from `floor` to `floor + span`.
    floor: u64,
    span: u64,
    /// The earliest time in the current window of records, and how many of them are yet to come.
    window_min: u64,
    window_left: u32,
}

impl HeadFilter {
    pub fn new(habits: Habits) -> HeadFilter {
        HeadFilter { habits, floor: 0, span: u64::MAX, window_min: u64::MAX, window_left: 1 }
    }

    /// Whether an admitted head is so close to the last good one that chance cannot explain it.
    /// Under a simulator's clock, which starts at 0, any small number would be.
    pub fn is_nearby(&self, head: &RecordHead) -> bool {
        self.floor > 10 * NEARBY && head.time - self.floor < NEARBY
    }

    #[inline(always)]
    pub fn admits(&self, head: &RecordHead) -> bool {
        head.size != 0
            && head.thread <= self.habits.max_thread
            && head.time.wrapping_sub(self.floor) <= self.span
    }

    /// What a head that is not admitted looks like.
    pub fn kind_of_damage(&self, head: &RecordHead) -> DamageKind {
        let is_well_formed = head.size != 0 && self.habits.is_usual_thread(head.thread);
        if head.time == 0 && head.code == 0 {
            DamageKind::Zeros
        } else if is_well_formed && head.time < self.floor {
            DamageKind::Stale
        } else if self.admits(&RecordHead { thread: 0, ..*head }) {
            DamageKind::UnusualThread
        } else {
            DamageKind::Garbage
        }
    }

    /// Stricter than `admits`, since within damage every byte is a candidate.
    pub fn may_resume_at(&self, head: &RecordHead) -> bool {
        self.admits(head)
            && self.habits.is_usual_thread(head.thread)
            && (1..=self.habits.max_code).contains(&head.code)
    }

    /// A filter that admits what this one does, except this time and those before it.
    pub fn after(&self, time: u64) -> Option<HeadFilter> {
        let floor = self.floor.max(time.checked_add(1)?);
        Some(HeadFilter { floor, span: self.span.checked_sub(floor - self.floor)?, ..*self })
    }

    /// Whether the next record leaves the admitted times as they are.
    #[inline(always)]
    pub fn is_within_window(&self) -> bool {
        self.window_left > 1
    }

    /// Does what `note` does, as long as `is_within_window`.
    #[inline(always)]
    pub fn note_within_window(&mut self, time: u64) {
        self.window_min = self.window_min.min(time);
        self.window_left -= 1;
    }

    pub fn note(&mut self, time: u64) {
        self.note_within_window(time);
        if self.window_left == 0 {
            let first = self.span == u64::MAX;
            // The first record may itself be a late one.
            self.floor = self.window_min.saturating_sub(if first { NEARBY } else { CLOCK_SLACK });
            self.span = MAX_SILENCE.min(u64::MAX - 1 - self.floor);
            self.window_min = u64::MAX;
            self.window_left = ORDERING_WINDOW;
        }
    }
}

impl HeadFilter {
    pub fn to_base(self) -> base::TimeFilter {
        copy_fields!(self, base::TimeFilter { floor, span, window_min, window_left })
    }

    pub fn from_base(saved: base::TimeFilter, habits: Habits) -> base::Result<HeadFilter> {
        let is_sound = saved.floor.checked_add(saved.span).is_some()
            && (1..=ORDERING_WINDOW).contains(&saved.window_left);
        ensure(is_sound, "it admits impossible times")?;
        Ok(copy_fields!(saved, HeadFilter { habits: habits, floor, span, window_min, window_left }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum DamageKind {
    #[error(
        "of zeros; the job was interrupted while recording, or two jobs wrote this file at once"
    )]
    Zeros,
    #[error("of records from an earlier buffer; the job was interrupted while recording")]
    Stale,
    #[error("that are no records; the job was interrupted, or two jobs wrote this file at once")]
    Garbage,
    /// A record but for its thread word. If a trace starts so, the habits are another program's.
    #[error("that are no records; the job was interrupted, or two jobs wrote this file at once")]
    UnusualThread,
    #[error("of an unfinished record; the job was killed during a flush, or the disk was full")]
    Cut,
    /// It lasts to the end of the file.
    #[error("that repeat earlier records, as when two threads crash at once")]
    Repeated,
}
