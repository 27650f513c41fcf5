//! The changes as a table, and the largest of them as a page for a terminal.

use arrow_array::RecordBatch;

use super::changes::{Change, ChangeKind, Changes, Subject, Verdict};
use super::noise::Unit;
use crate::report::page::{Page, TOP};
use crate::table::Table;
use crate::units::{bytes, count, duration};

/// A longer path loses its start, as its end says more.
const PATH_WIDTH: usize = 60;

impl ChangeKind {
    pub const ALL: [Self; 4] = [Self::Total, Self::Span, Self::Function, Self::Path];

    pub fn name(self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Span => "span",
            Self::Function => "function",
            Self::Path => "path",
        }
    }
}

impl Change<'_> {
    fn part(&self) -> &'static str {
        match self.subject {
            Subject::Own(..) => "self",
            _ if self.kind() == ChangeKind::Total => "",
            _ => "inclusive",
        }
    }

    pub(super) fn word(&self) -> &'static str {
        match (self.verdict, self.unit()) {
            (Verdict::Same, _) => "same",
            (Verdict::Minor, _) => "minor",
            (Verdict::Moved, _) => "moved",
            (Verdict::More, Unit::Bytes) => "larger",
            (Verdict::Less, Unit::Bytes) => "smaller",
            (Verdict::More, _) => "slower",
            (Verdict::Less, _) => "faster",
            (Verdict::New, _) => "new",
            (Verdict::Gone, _) => "gone",
        }
    }

    pub(super) fn shown(&self, value: f64) -> String {
        match self.unit() {
            _ if value == 0.0 => "0".to_owned(),
            Unit::Seconds => duration((value * 1e9).round() as i64),
            Unit::Bytes => bytes(value),
            Unit::Events if value >= 100.0 => count(value.round() as u64),
            Unit::Events => format!("{value:.2}"),
        }
    }

    pub(super) fn growth(&self) -> String {
        let growth = self.estimate.growth();
        if growth.is_finite() { format!("{:+.1}%", 100.0 * growth) } else { String::new() }
    }

    fn short_name(&self) -> String {
        let name = self.name();
        match name.char_indices().nth_back(PATH_WIDTH).filter(|_| self.kind() == ChangeKind::Path) {
            Some((at, _)) => format!("...{}", name[at..].split_once(';').map_or(&name[at..], |(_, end)| end)),
            None => name,
        }
    }

    /// As `1.00 s to 1.25 s, +25.0%, with a noise of 40.0 ms`.
    pub(super) fn figures(&self) -> String {
        let [base, new, noise] = [self.estimate.base, self.estimate.new, self.noise].map(|it| self.shown(it));
        let growth = Some(self.growth()).filter(|growth| !growth.is_empty());
        format!("{base} to {new}, {}, with a noise of {noise}", growth.as_deref().unwrap_or("new"))
    }

    pub(super) fn sentence(&self) -> String {
        let (kind, name) = (self.kind(), self.short_name());
        match kind {
            ChangeKind::Total => format!("total {name}: {}", self.figures()),
            _ => format!("{} {name}, {} {}: {}", kind.name(), self.part(), self.metric(), self.figures()),
        }
    }

    /// The base, the new value, the change, the noise and the verdict.
    pub(super) fn cells(&self) -> [String; 5] {
        let [base, new, noise] = [self.estimate.base, self.estimate.new, self.noise].map(|it| self.shown(it));
        [base, new, self.growth(), noise, self.word().to_owned()]
    }
}

/// The rows of one kind and metric that are worth a look.
pub(super) struct Section<'a> {
    pub heading: String,
    /// Each with its name.
    pub rows: Vec<(String, &'a Change<'a>)>,
    /// How many more have changed.
    pub left_out: usize,
}

impl Changes<'_> {
    pub fn table(&self, kinds: &[ChangeKind]) -> RecordBatch {
        let rows: Vec<&Change> = self.rows.iter().filter(|row| kinds.contains(&row.kind())).collect();
        let fails = self.failing();
        Table::of(&rows)
            .text("kind", |row| row.kind().name())
            .text("metric", |row| row.metric())
            .text("part", |row| row.part())
            .text("unit", |row| match row.unit() {
                Unit::Seconds => "seconds",
                Unit::Bytes => "bytes",
                Unit::Events => "events",
            })
            .float("base", |row| row.estimate.base)
            .float("new", |row| row.estimate.new)
            .float("change", |row| row.estimate.change())
            .float("change_percent", |row| 100.0 * row.estimate.growth())
            .float("noise", |row| row.noise)
            .text("verdict", |row| row.word())
            .int("fails", |row| fails.as_ref().map(|fails| u32::from(fails(row))))
            .text("name", |row| row.name())
            .finish()
    }

    pub(super) fn sections(&self, kinds: &[ChangeKind]) -> Vec<Section<'_>> {
        let totals = self
            .rows
            .iter()
            .filter(|row| row.kind() == ChangeKind::Total && kinds.contains(&ChangeKind::Total));
        let rows = totals.map(|row| (row.name(), row)).collect();
        let mut sections = vec![Section { heading: "Totals".to_owned(), rows, left_out: 0 }];
        for of in &self.comparison.breakdowns {
            for &kind in ChangeKind::ALL[1..].iter().filter(|kind| kinds.contains(kind)) {
                let is_nested = |row: &Change| match row.subject {
                    Subject::Path(of, node) => {
                        of.tree.lineage(node).nth(1).is_some() || kinds == [ChangeKind::Path]
                    }
                    _ => true,
                };
                let mut rows: Vec<&Change> = (self.rows.iter())
                    .filter(|row| row.kind() == kind && row.is_of(of) && row.is_informative && is_nested(row))
                    .collect();
                rows.sort_by_key(|row| !row.is_marked());
                let left_out = rows.iter().skip(TOP).filter(|row| row.is_marked()).count();
                let named = |row: &Change| match row.subject {
                    Subject::Inclusive(..) => format!("{} (inclusive)", row.name()),
                    _ => row.short_name(),
                };
                sections.push(Section {
                    heading: match kind {
                        ChangeKind::Span => "Spans, by self time".to_owned(),
                        ChangeKind::Function => format!("Functions, by self {}", of.metric),
                        _ => format!("Call paths, by inclusive {}", of.metric),
                    },
                    rows: rows.into_iter().take(TOP).map(|row| (named(row), row)).collect(),
                    left_out,
                });
            }
        }
        sections.retain(|section| !section.rows.is_empty());
        sections
    }

    pub fn text(&self, kinds: &[ChangeKind]) -> String {
        let mut page = Page::default();
        for section in self.sections(kinds) {
            page.heading(&section.heading);
            let rows = section.rows.into_iter().map(|(name, row)| {
                let [base, new, growth, noise, verdict] = row.cells();
                [base, new, growth, noise, verdict, name]
            });
            page.table(["base", "new", "change", "noise", "<verdict", "<name"], rows);
            if section.left_out > 0 {
                page.line(&format!("and {} more that changed; --all lists them", section.left_out));
            }
        }
        page.text()
    }
}
