//! The tables in a one-file page. Each is a row of lines, `table/NAME.0` and so on.

use std::collections::BTreeMap;

use perfloom_analysis::Analysis;

use super::lines::{Portion, fill, line};
use crate::Viewer;
use crate::tables::{ROWS_PER_PAGE, Sorted, growth};

/// A table's first line has one page of rows, so that even a small budget has a look at each. The others have this many.
const ROWS_PER_LINE: usize = 2000;

/// No row is packed into fewer bytes. A long table is not even made unless the budget could hold it at this rate.
const LEAST_ROW_BYTES: usize = 8;

struct Made {
    name: &'static str,
    sorted: Sorted,
    kept_lines: usize,
}

impl Made {
    fn lines(&self) -> usize {
        1 + self.sorted.table.rows.saturating_sub(ROWS_PER_PAGE).div_ceil(ROWS_PER_LINE)
    }

    fn line(&self, number: usize) -> String {
        let rows = match number {
            0 => self.sorted.page(0, ROWS_PER_PAGE),
            _ => self.sorted.page(ROWS_PER_PAGE + (number - 1) * ROWS_PER_LINE, ROWS_PER_LINE),
        };
        line(&format!("table/{}.{number}", self.name), &rows)
    }
}

/// All its tables grow at one pace, so that the short ones are whole first.
pub struct Tables<'a> {
    viewer: &'a Viewer,
    lines: String,
    made: Vec<Made>,
    /// The longest first.
    unmade: Vec<&'static Analysis>,
}

impl<'a> Tables<'a> {
    pub fn of_made(viewer: &'a Viewer, tables: Vec<(&'static str, Sorted)>) -> Self {
        let made = tables.into_iter().map(|(name, sorted)| Made { name, sorted, kept_lines: 0 }).collect();
        Self { viewer, lines: String::new(), made, unmade: Vec::new() }
    }

    /// These tables are made only if there is room for them.
    pub fn of_long(viewer: &'a Viewer, mut unmade: Vec<&'static Analysis>) -> Self {
        unmade.sort_by_key(|table| std::cmp::Reverse(growth(&viewer.run.profile, table.name)));
        Self { viewer, lines: String::new(), made: Vec::new(), unmade }
    }

    pub fn sizes(&self) -> BTreeMap<&'static str, usize> {
        self.made.iter().map(|table| (table.name, table.sorted.table.rows)).collect()
    }

    /// Returns whether all that is made went in.
    fn add_lines(&mut self, limit: usize) -> bool {
        let lacking = |(position, table): (usize, &Made)| {
            (table.kept_lines..table.lines()).map(move |number| (number, position))
        };
        let mut jobs: Vec<(usize, usize)> = self.made.iter().enumerate().flat_map(lacking).collect();
        jobs.sort_unstable();
        let made = &self.made;
        let kept =
            fill(&mut self.lines, limit, &jobs, || (), |(), &(number, at)| (made[at].line(number), at));
        kept.iter().for_each(|&position| self.made[position].kept_lines += 1);
        kept.len() == jobs.len()
    }
}

impl Portion for Tables<'_> {
    fn grow(&mut self, limit: usize) {
        while self.add_lines(limit) {
            let room = limit.saturating_sub(self.lines.len());
            let may_fit = |table: &mut &Analysis| !self.viewer.withholds(table, room / LEAST_ROW_BYTES);
            let Some(table) = self.unmade.pop_if(may_fit) else { return };
            self.made.push(Made { name: table.name, sorted: self.viewer.table(table), kept_lines: 0 });
        }
    }

    fn lines(&self) -> &str {
        &self.lines
    }

    fn omissions(&self) -> Vec<String> {
        let cut = self.made.iter().filter(|table| table.kept_lines < table.lines()).map(|table| table.name);
        let names = Vec::from_iter(cut.chain(self.unmade.iter().map(|table| table.name)));
        let sentence = match names.as_slice() {
            [] => return Vec::new(),
            [name] => format!("The table {name} is cut or left out."),
            [first, second, _, _, _, ..] => {
                format!("The tables {first}, {second} and {} more are cut or left out.", names.len() - 2)
            }
            [others @ .., last] => {
                format!("The tables {} and {last} are cut or left out.", others.join(", "))
            }
        };
        vec![sentence]
    }
}
