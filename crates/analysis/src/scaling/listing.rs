//! The scaling as tables for scripts, and as text for people.

use arrow_array::RecordBatch;

use super::functions::{Function, GOOD_EFFICIENCY, LARGE_LOSS, LEAST_LOSS, Point};
use super::sizes::{FACTORS, Mode, Size};
use super::study::Scaling;
use super::summary::{number, percent, time};
use crate::report::page::{Page, share};
use crate::table::Table;
use crate::units::{count, counted};

/// How many of the functions that stop scaling the text shows.
const FUNCTIONS_SHOWN: usize = 10;

/// A title that starts with `<` is that of a column of text.
pub(super) const SIZE_TITLES: [&str; 7] =
    ["size", "ranks", "time", "speed-up", "ideal", "efficiency", "<runs"];
pub(super) const FUNCTION_TITLES: [&str; 8] =
    ["smallest", "largest", "ideal", "lost", "of the run", "from size", "<cause", "<function"];

/// The short names of [`FACTORS`], after the size.
const FACTOR_TITLES: [&str; 1 + FACTORS.len()] = [
    "size",
    "global",
    "parallel",
    "balance",
    "communication",
    "serialization",
    "transfer",
    "threads",
    "computation",
];

pub(super) fn factor_cell(value: Option<f64>) -> String {
    value.map_or_else(|| "-".to_owned(), percent)
}

impl Size<'_> {
    /// These go with [`SIZE_TITLES`].
    pub(super) fn cells(&self) -> [String; 7] {
        [
            count(self.size.into()),
            self.ranks().map_or_else(|| "-".to_owned(), count),
            time(self.length),
            format!("{:.2}", self.speedup),
            number(self.ratio),
            percent(self.efficiency()),
            self.names(),
        ]
    }
}

impl Scaling<'_> {
    /// A row for each size.
    pub fn size_table(&self) -> RecordBatch {
        let table = Table::of(&self.sizes)
            .int("size", |size| size.size)
            .int("ranks", Size::ranks)
            .int("workers", Size::workers)
            .int("duration_ns", |size| size.length.round() as i64)
            .float("speedup", |size| size.speedup)
            .float("ideal_speedup", |size| size.ratio)
            .float("efficiency", Size::efficiency)
            .float("serial_fraction", |size| size.serial_fraction);
        let table = FACTORS.iter().fold(table, |table, factor| table.float(factor.column, factor.value));
        table.text("runs", Size::names).finish()
    }

    /// A row for each function and size.
    pub fn function_table(&self) -> RecordBatch {
        struct Row<'a> {
            name: &'a str,
            size: &'a Size<'a>,
            point: &'a Point,
        }
        let mut rows = Vec::new();
        for function in &self.functions {
            let points = self.sizes.iter().zip(&function.points);
            rows.extend(points.map(|(size, point)| Row { name: function.name, size, point }));
        }
        Table::of(&rows)
            .int("size", |row| row.size.size)
            .int("time_ns", |row| row.point.time.round() as i64)
            .int("mean_ns", |row| row.point.mean.round() as i64)
            .int("ideal_ns", |row| row.point.ideal.round() as i64)
            .int("lost_ns", |row| row.point.lost().round() as i64)
            .int("noise_ns", |row| row.point.noise.round() as i64)
            .float("lost_percent", |row| 100.0 * row.point.lost() / row.size.length)
            .float("efficiency", |row| row.point.efficiency())
            .text("cause", |row| row.point.cause.map_or("", |cause| cause.name()))
            .text("function", |row| row.name)
            .finish()
    }

    /// These go with [`FUNCTION_TITLES`].
    pub(super) fn function_cells(&self, function: &Function) -> [String; 8] {
        let point = function.at_largest();
        [
            time(function.points[0].time),
            time(point.time),
            time(point.ideal),
            time(point.lost()),
            share(100.0 * point.lost() / self.largest().length),
            function.stops_at().map(|at| count(self.sizes[at].size.into())).unwrap_or_default(),
            point.cause.map_or("", |cause| cause.name()).to_owned(),
            function.name.to_owned(),
        ]
    }

    pub(super) fn sizes_heading(&self) -> &'static str {
        match self.mode {
            Mode::Strong => "Strong scaling: the same problem at each size",
            Mode::Weak => "Weak scaling: the problem grows with the size, and the speed-up counts that",
        }
    }

    pub(super) fn functions_heading(&self) -> String {
        let [first, last] = [&self.sizes[0], self.largest()].map(|size| count(size.size.into()));
        format!("Functions that stop scaling, by their slowest worker's time at sizes {first} and {last}")
    }

    /// What stands in place of the functions if none stops scaling.
    pub(super) fn without_functions(&self) -> String {
        match self.functions.is_empty() {
            true => "The runs have no call paths or spans, so their functions are not known.".to_owned(),
            false => format!(
                "None loses {} of the run, or {} with an efficiency under {}, beyond the error of sampling.",
                percent(LARGE_LOSS),
                percent(LEAST_LOSS),
                percent(GOOD_EFFICIENCY)
            ),
        }
    }

    /// With `is_whole`, it lists every function that stops scaling.
    pub fn text(&self, is_whole: bool) -> String {
        let mut page = Page::default();
        page.heading(&self.lead_sentence());
        self.sentences().iter().for_each(|sentence| page.line(sentence));

        page.heading(self.sizes_heading());
        page.table(SIZE_TITLES, self.sizes.iter().map(Size::cells));

        if self.sizes.iter().any(|size| size.workers().is_some()) {
            page.heading("Where the efficiency goes, as POP's factors; 100% loses nothing");
            let row = |size: &Size| {
                std::array::from_fn(|at| match at {
                    0 => count(size.size.into()),
                    _ => factor_cell((FACTORS[at - 1].value)(size)),
                })
            };
            page.table(FACTOR_TITLES, self.sizes.iter().map(row));
        }

        page.heading(&self.functions_heading());
        let stopped = self.stopped();
        let shown = if is_whole { stopped.len() } else { stopped.len().min(FUNCTIONS_SHOWN) };
        if stopped.is_empty() {
            page.line(&self.without_functions());
        } else {
            page.table(
                FUNCTION_TITLES,
                stopped[..shown].iter().map(|function| self.function_cells(function)),
            );
        }
        if shown < stopped.len() {
            page.line(&format!("and {}; --all lists them", counted((stopped.len() - shown) as u64, "other")));
        }
        page.text()
    }
}
