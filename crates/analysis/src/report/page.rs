//! The report as sections of lines and small tables.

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
    pub(super) heading: String,
    is_alarming: bool,
    pub(super) blocks: Vec<Block>,
    #[serde(skip)]
    pub(super) priority: Priority,
    /// Shorter wordings for a full page, the shortest first. Without any, the section's tables lose rows.
    #[serde(skip)]
    pub(super) short_forms: Vec<Vec<String>>,
    #[serde(skip)]
    pub(super) is_indivisible: bool,
}

/// Which sections get the room, where not all fit on one page. The earlier goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The verdict, and whatever must be known to trust it.
    #[default]
    Essential,
    /// What a finding speaks of, or what the user has measured by hand.
    High,
    Medium,
    Low,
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
    pub(super) title: &'static str,
    pub(super) is_numeric: bool,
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

#[derive(Default)]
pub struct Page {
    pub sections: Vec<Section>,
    /// That of the sections which are begun from now on.
    pub priority: Priority,
}

impl Page {
    pub fn heading(&mut self, text: &str) {
        self.sections.push(Section {
            heading: printable(text).into(),
            is_alarming: false,
            blocks: Vec::new(),
            priority: self.priority,
            short_forms: Vec::new(),
            is_indivisible: false,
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

    /// Gives the current section a priority of its own.
    pub fn set_priority(&mut self, priority: Priority) {
        self.section().priority = priority;
    }

    /// For a section that says nothing without its last rows.
    pub fn keep_whole(&mut self) {
        self.section().is_indivisible = true;
    }

    /// Adds a shorter wording of the current section. The shortest comes first.
    pub fn short_form(&mut self, lines: &[String]) {
        self.section().short_forms.push(lines.iter().map(|line| printable(line).into()).collect());
    }
}

pub fn share(percent: f64) -> String {
    format!("{percent:.1}%")
}
