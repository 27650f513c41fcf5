//! The report as sections of lines and small tables, and its layout for a terminal.

use serde::Serialize;

use crate::printable;
use crate::units::fitted;

/// How many rows of a ranking are shown.
pub const TOP: usize = 10;

/// A longer cell is cut, so that the page fits a terminal.
const CELL_WIDTH: usize = 72;

/// All its text is printable.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Section {
    heading: String,
    is_alarming: bool,
    blocks: Vec<Block>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Block {
    Line {
        text: String,
    },
    Table {
        columns: Vec<Column>,
        rows: Vec<Vec<String>>,
    },
    Figures {
        figures: Vec<Figure>,
    },
    /// A ranking goes on for `count` rows in this table.
    Rest {
        count: usize,
        table: &'static str,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Column {
    title: &'static str,
    is_numeric: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Figure {
    pub title: &'static str,
    pub text: String,
    /// The figure's course over the run, for a terminal. The viewer has charts.
    #[serde(skip)]
    pub bars: Option<String>,
}

impl Block {
    fn lines(&self) -> Vec<String> {
        match self {
            Self::Line { text } => vec![text.clone()],
            Self::Table { columns, rows } => aligned(columns, rows),
            Self::Figures { figures } => {
                let lines = figures
                    .iter()
                    .flat_map(|figure| [(figure.title, Some(&figure.text)), ("", figure.bars.as_ref())]);
                lines.filter_map(|(title, text)| Some(format!("{title:<9}{}", text?))).collect()
            }
            Self::Rest { count, table } => vec![format!("and {count} more in `perfloom table {table}`")],
        }
    }
}

fn aligned(columns: &[Column], rows: &[Vec<String>]) -> Vec<String> {
    let header: Vec<String> = columns.iter().map(|column| column.title.to_owned()).collect();
    let rows = || [&header].into_iter().chain(rows);
    let width = |column: usize| rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).zip(columns).map(|((cell, &width), column)| {
            if column.is_numeric { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows().map(line).collect()
}

#[derive(Default)]
pub struct Page {
    pub sections: Vec<Section>,
}

impl Page {
    pub fn heading(&mut self, text: &str) {
        self.sections.push(Section {
            heading: printable(text).into(),
            is_alarming: false,
            blocks: Vec::new(),
        });
    }

    /// The heading of a section that says that something went wrong.
    pub fn alarm(&mut self, text: &str) {
        self.heading(text);
        self.section().is_alarming = true;
    }

    fn section(&mut self) -> &mut Section {
        self.sections.last_mut().expect("a heading comes first")
    }

    pub fn line(&mut self, text: &str) {
        self.section().blocks.push(Block::Line { text: printable(text).into() });
    }

    pub fn figures(&mut self, figures: Vec<Figure>) {
        self.section().blocks.push(Block::Figures { figures });
    }

    /// A column whose title starts with `<` holds text, and the others numbers.
    pub fn table<const N: usize>(
        &mut self,
        titles: [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let column = |title: &'static str| Column {
            title: title.trim_start_matches('<'),
            is_numeric: !title.starts_with('<'),
        };
        let rows = rows.into_iter().map(|row| row.map(|cell| fitted(&cell, CELL_WIDTH)).into()).collect();
        self.section().blocks.push(Block::Table { columns: titles.map(column).into(), rows });
    }

    /// Says where the rest of a ranking of `rows` is, if it was cut after `shown`.
    pub fn rest(&mut self, rows: usize, shown: usize, table: &'static str) {
        if rows > shown {
            self.section().blocks.push(Block::Rest { count: rows - shown, table });
        }
    }

    pub fn text(&self) -> String {
        let text = |section: &Section| {
            let lines = section.blocks.iter().flat_map(Block::lines);
            lines.fold(format!("{}\n", section.heading), |text, line| text + "  " + &line + "\n")
        };
        self.sections.iter().map(text).collect::<Vec<_>>().join("\n")
    }
}

pub fn share(percent: f64) -> String {
    format!("{percent:.1}%")
}
