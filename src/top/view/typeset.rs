//! Paragraphs and tables that fit a width.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

const LABEL_WIDTH: usize = 10;
const GAP: usize = 2;

#[derive(Clone, Copy)]
pub struct TextPage {
    pub width: usize,
    /// In a pipe, a sentence stays on one line.
    pub wraps: bool,
}

pub struct Column {
    pub title: &'static str,
    pub right_aligned: bool,
    /// A column of text may be cut down to this width.
    pub narrowest: usize,
    /// When the columns do not fit, the highest goes first. 0 stays.
    pub dispensable: u8,
}

impl Column {
    pub const fn text(title: &'static str, narrowest: usize, dispensable: u8) -> Column {
        Column { title, right_aligned: false, narrowest, dispensable }
    }

    pub const fn figure(title: &'static str, dispensable: u8) -> Column {
        Column { title, right_aligned: true, narrowest: usize::MAX, dispensable }
    }
}

impl TextPage {
    /// A sentence, beside a label unless that is empty.
    pub fn paragraph(self, label: &str, text: &str, style: Style) -> Vec<Line<'static>> {
        self.flow(label, text.split(' ').map(|word| Span::styled(word.to_owned(), style)), " ")
    }

    /// Items that are not broken across lines.
    pub fn items(self, label: &str, items: impl IntoIterator<Item = String>) -> Vec<Line<'static>> {
        self.flow(label, items.into_iter().map(Span::raw), " · ")
    }

    pub fn flow(
        self,
        label: &str,
        pieces: impl IntoIterator<Item = Span<'static>>,
        separator: &'static str,
    ) -> Vec<Line<'static>> {
        let indent = if label.is_empty() { 0 } else { LABEL_WIDTH };
        let room = if self.wraps { self.width.saturating_sub(indent) } else { usize::MAX };
        let separator = Span::raw(separator).dim();
        let (mut lines, mut used) = (Vec::<Line>::new(), 0);
        for piece in pieces {
            let piece = cut(piece, room);
            match lines.last_mut() {
                Some(line) if used + separator.width() + piece.width() <= room => {
                    used += separator.width() + piece.width();
                    line.spans.extend([separator.clone(), piece]);
                }
                last => {
                    let label = if last.is_none() { label } else { "" };
                    used = piece.width();
                    lines.push(Line::from(vec![format!("{label:indent$}").dim(), piece]));
                }
            }
        }
        lines
    }

    /// A heading and the rows. A column in which every cell is empty is left out.
    pub fn table<const N: usize>(
        self,
        columns: &[Column; N],
        rows: Vec<[Span<'static>; N]>,
    ) -> Vec<Line<'static>> {
        let widths = self.widths(columns, &rows);
        let heading = columns.each_ref().map(|column| column.title.dim());
        let line = |cells: [Span<'static>; N]| {
            let mut line = Line::default();
            for ((cell, column), width) in cells.into_iter().zip(columns).zip(widths) {
                if width > 0 {
                    let cell = cut(cell, width);
                    let fill = Span::raw(" ".repeat(width.saturating_sub(cell.width())));
                    line.spans.extend(if column.right_aligned {
                        [fill, cell]
                    } else {
                        [cell, fill]
                    });
                    line.spans.push(" ".repeat(GAP).into());
                }
            }
            line
        };
        std::iter::once(heading).chain(rows).map(line).collect()
    }

    fn widths<const N: usize>(self, columns: &[Column; N], rows: &[[Span; N]]) -> [usize; N] {
        let mut widths: [usize; N] = std::array::from_fn(|at| {
            let widest = rows.iter().map(|row| row[at].width()).max().unwrap_or(0);
            if widest == 0 { 0 } else { widest.max(columns[at].title.len()).min(self.width) }
        });
        let fits = |widths: [usize; N]| {
            let shown = widths.into_iter().filter(|&width| width > 0);
            shown.map(|width| width + GAP).sum::<usize>() <= self.width + GAP
        };
        while !fits(std::array::from_fn(|at| widths[at].min(columns[at].narrowest))) {
            let shown = (0..N).filter(|&at| widths[at] > 0 && columns[at].dispensable > 0);
            let Some(at) = shown.max_by_key(|&at| columns[at].dispensable) else { break };
            widths[at] = 0;
        }
        while !fits(widths) {
            let reducible = (0..N).filter(|&at| widths[at] > columns[at].narrowest);
            let Some(at) = reducible.max_by_key(|&at| widths[at]) else { break };
            widths[at] -= 1;
        }
        widths
    }
}

/// Ends with an ellipsis what is wider than `width` cells.
pub fn cut(span: Span<'static>, width: usize) -> Span<'static> {
    if span.width() <= width {
        return span;
    }
    let mut used = 0;
    let symbols = span.styled_graphemes(Style::new()).map(|grapheme| grapheme.symbol);
    let kept = symbols.take_while(|&symbol| {
        used += Span::raw(symbol).width();
        used < width
    });
    Span::styled(kept.chain(["…"]).collect::<String>(), span.style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_wider_than_the_page_whatever_the_characters() {
        let columns = [Column::text("A", 4, 0), Column::figure("B", 1), Column::text("C", 4, 0)];
        let name = "行列の積 e\u{301}".repeat(9);
        for width in 12..100 {
            let page = TextPage { width, wraps: true };
            let mut lines = page
                .table(&columns, vec![[name.clone(), "12345".into(), name.clone()].map(Span::raw)]);
            lines.extend(page.paragraph("Label", &name, Style::new()));
            for line in lines {
                assert!(Span::raw(line.to_string().trim_end()).width() <= width, "{width}: {line}");
            }
        }
    }
}
