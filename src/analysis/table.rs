//! Tables and lists for a terminal. Their cells may hold any text from a trace.

use std::fmt::Write;

use crate::text::printable;

/// A summary is read at a glance; the JSON has the rest.
const MAX_ROWS: usize = 20;
const MAX_CELL_WIDTH: usize = 40;

/// The first `left` columns are aligned left, and the others right. No rows give no table.
pub fn table<const N: usize>(titles: [&str; N], left: usize, rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let shown = |cell: &str| printable(cell).chars().take(MAX_CELL_WIDTH).collect::<String>();
    let mut lines = vec![titles.map(shown)];
    lines.extend(rows.iter().take(MAX_ROWS).map(|row| row.each_ref().map(|cell| shown(cell))));
    let width_of = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width_of(column).unwrap_or(0));

    let mut text = String::from("\n");
    for line in &lines {
        let cells = line.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            if column < left { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        let _ = writeln!(text, "{}", cells.collect::<Vec<_>>().join("   ").trim_end());
    }
    if rows.len() > MAX_ROWS {
        let _ = writeln!(text, "and {} more; --json has all", rows.len() - MAX_ROWS);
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
