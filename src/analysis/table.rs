//! Tables and lists for a terminal. Their cells may hold any text from a trace.

use std::fmt::Write;

use crate::text::{printable, shortened};

/// A summary is read at a glance; the JSON has the rest.
const MAX_ROWS: usize = 20;
const MAX_CELL_WIDTH: usize = 40;

/// The first `left` columns are aligned left, and the others right. No rows give no table.
pub fn table<const N: usize>(titles: [&str; N], left: usize, rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let more = rows.len().saturating_sub(MAX_ROWS);
    let short = |cell: String| shortened(&printable(&cell), MAX_CELL_WIDTH).into_owned();
    let shown = rows.into_iter().take(MAX_ROWS).map(|row| row.map(short).into()).collect();
    let mut text = whole_table(titles.map(String::from).into(), left, shown);
    if more > 0 {
        let _ = writeln!(text, "and {more} more; --json has all");
    }
    text
}

/// As `table`, with all its rows and whole cells. Each row has a cell for each title.
pub fn whole_table(titles: Vec<String>, left: usize, rows: Vec<Vec<String>>) -> String {
    let shown = |cell: &String| printable(cell).into_owned();
    let lines: Vec<Vec<_>> =
        [&titles].into_iter().chain(&rows).map(|row| row.iter().map(shown).collect()).collect();
    let width_of = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..titles.len()).map(|column| width_of(column).unwrap_or(0)).collect();

    let mut text = String::from("\n");
    for line in &lines {
        let cells = line.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if column < left { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        let _ = writeln!(text, "{}", cells.collect::<Vec<_>>().join("   ").trim_end());
    }
    text
}

/// One line with a label. No items give no line.
pub fn list(label: &str, mut items: Vec<String>) -> String {
    if items.is_empty() {
        return String::new();
    }
    if items.len() > MAX_ROWS {
        let more = format!("and {} more", items.len() - MAX_ROWS);
        items.splice(MAX_ROWS.., [more]);
    }
    format!("{label:<10} {}\n", printable(&items.join(", ")))
}
