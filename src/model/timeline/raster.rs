//! Spans reduced to what a row of pixels can show.

use std::ops::Range;

use super::span::{Span, Vote};

/// A cell's code is its name, then whether a task starts in it, then how busy it is.
const NAME_SHIFT: u32 = 4;
const STARTS: u32 = 8;
const FULL_SHADE: f32 = 7.0;
/// Marking the start of a narrower task would hide its colour.
const MARKED_COLUMNS: u64 = 4;

/// Columns of `step` nanoseconds each, numbered from the start of the run.
#[derive(Clone, Debug)]
pub struct Grid {
    pub step: u64,
    pub columns: Range<u64>,
}

impl Grid {
    pub fn times(&self) -> Range<u64> {
        self.columns.start.saturating_mul(self.step)..self.columns.end.saturating_mul(self.step)
    }

    /// The first column whose look may still change, if all is settled up to `time`.
    pub fn first_unsettled(&self, time: u64) -> u64 {
        (time / self.step).saturating_sub(MARKED_COLUMNS).max(self.columns.start)
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    share: f32,
    vote: Vote,
    starts: bool,
    /// A task of the stressed name touches the cell.
    stressed: bool,
}

impl Cell {
    fn code(&self, stressed_name: Option<u16>) -> u32 {
        let (name, share) = match stressed_name {
            _ if self.share == 0.0 => return 0,
            Some(name) if self.stressed => (name, 1.0),
            _ => (self.vote.name, self.share),
        };
        let shade = (share * FULL_SHADE).round().clamp(1.0, FULL_SHADE) as u32;
        u32::from(name) << NAME_SHIFT | if self.starts { STARTS } else { 0 } | shade
    }
}

/// For each lane, pairs of a number of columns and their code. The stressed name takes every cell
/// that it touches, so that a rare task shows among thousands.
pub fn draw<'a>(
    spans: impl Iterator<Item = &'a Span>,
    lanes: usize,
    grid: &Grid,
    stressed_name: Option<u16>,
) -> Vec<Vec<u32>> {
    let (step, times) = (grid.step, grid.times());
    let width = grid.columns.end.saturating_sub(grid.columns.start) as usize;
    if times.is_empty() {
        return vec![Vec::new(); lanes];
    }
    let mut cells = vec![Cell::default(); lanes * width];
    for span in spans.filter(|span| usize::from(span.lane) < lanes) {
        let row = &mut cells[usize::from(span.lane) * width..][..width];
        // However short, a span leaves a trace.
        let length = span.length().max(1);
        let per_nanosecond = span.busy.max(1) as f32 / length as f32 / step as f32;
        let mut at = span.start.saturating_sub(times.start);
        let end = span.start.saturating_add(length).min(times.end).saturating_sub(times.start);
        let mut column = (at / step) as usize;
        if span.is_single() && length / MARKED_COLUMNS >= step && times.contains(&span.start) {
            row[column].starts = true;
        }
        while at < end {
            let next = end.min((column as u64 + 1).saturating_mul(step));
            let share = (next - at) as f32 * per_nanosecond;
            row[column].share += share;
            row[column].vote.cast(span.name, share);
            row[column].stressed |= stressed_name == Some(span.name);
            at = next;
            column += 1;
        }
    }
    let encode = |row: &[Cell]| {
        let codes: Vec<_> = row.iter().map(|cell| cell.code(stressed_name)).collect();
        codes.chunk_by(|a, b| a == b).flat_map(|run| [run.len() as u32, run[0]]).collect()
    };
    cells.chunks(width).map(encode).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_shows_the_prevailing_name_how_busy_it_is_and_where_a_wide_task_starts() {
        let spans = [
            Span::new(0, 0..1100, 1, 0),
            Span::new(0, 1200..1700, 2, 0),
            Span::new(1, 1000..1010, 1, 0),
            Span::new(1, 1010..1050, 3, 0),
            Span::new(1, 1050..1057, 2, 0),
            Span::new(1, 1900..1900, 1, 0),
        ];
        let grid = Grid { step: 100, columns: 10..20 };
        let rows = draw(spans.iter(), 3, &grid, None);
        assert_eq!(rows[0], [1, 16 + 7, 1, 0, 1, 32 + 8 + 7, 4, 32 + 7, 3, 0]);
        assert_eq!(rows[1], [1, 48 + 4, 8, 0, 1, 16 + 1]);
        assert_eq!(rows[2], [10, 0]);
        assert_eq!(draw(spans.iter(), 3, &grid, Some(2))[1], [1, 32 + 7, 8, 0, 1, 16 + 1]);
    }
}
