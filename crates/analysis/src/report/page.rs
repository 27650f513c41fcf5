//! The layout of the report: headings, lines and small aligned tables.

use crate::printable;
use crate::units::fitted;

/// How many rows of a ranking are shown.
pub const TOP: usize = 10;

/// A longer cell is cut, so that the page fits a terminal.
const CELL_WIDTH: usize = 72;

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn heading(&mut self, text: &str) {
        let gap = if self.0.is_empty() { "" } else { "\n" };
        self.0 += &format!("{gap}{}\n", printable(text));
    }

    pub fn line(&mut self, text: &str) {
        self.0 += &format!("  {}\n", printable(text));
    }

    /// A column whose title starts with `<` is aligned left, the others right.
    pub fn table<const N: usize>(&mut self, titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let fit = |cell: String| fitted(&cell, CELL_WIDTH);
        let header = titles.map(|title| title.trim_start_matches('<').to_owned());
        let rows: Vec<[String; N]> = [header].into_iter().chain(rows).map(|row| row.map(fit)).collect();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        for row in &rows {
            let cells = row.iter().zip(widths).zip(titles).map(|((cell, width), title)| {
                if title.starts_with('<') { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            });
            self.line(cells.collect::<Vec<_>>().join("  ").trim_end());
        }
    }

    /// Says where the rest of a ranking of `rows` is, if it was cut after `shown`.
    pub fn rest(&mut self, rows: usize, shown: usize, table: &str) {
        if rows > shown {
            self.line(&format!("and {} more in `perfloom table {table}`", rows - shown));
        }
    }

    pub fn finish(self) -> String {
        self.0
    }
}

pub fn share(percent: f64) -> String {
    format!("{percent:.1}%")
}
