//! The changes as a table, and the largest of them as a page for a terminal.

use arrow_array::RecordBatch;

use super::breakdown::Breakdown;
use super::changes::Changes;
use super::noise::Unit;
use super::row::{Change, ChangeKind, Subject};
use crate::report::page::Page;
use crate::table::Table;
use crate::units::count;

/// How many rows a ranking shows, and how many parts follow the total of a flat metric.
const RANKED: usize = 10;
const PARTS: usize = 3;

/// The rows of one kind that are worth a look.
pub(super) struct Section<'a> {
    pub heading: String,
    pub rows: Vec<&'a Change<'a>>,
    /// The other rows that have changed beyond the noise.
    pub left_out: Vec<&'a Change<'a>>,
}

impl Changes<'_> {
    pub fn table(&self, kinds: &[ChangeKind]) -> RecordBatch {
        let rows: Vec<&Change> = self.rows.iter().filter(|row| kinds.contains(&row.kind())).collect();
        let gate = self.gate();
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
            .int("fails", |row| gate.as_ref().map(|gate| u32::from(gate.fails(row))))
            .text("name", |row| row.name())
            .finish()
    }

    /// What a listing calls the row. A span that ran more or less often says so, as that may be all that changed.
    pub(super) fn caption(&self, row: &Change) -> String {
        let part = if matches!(row.subject, Subject::Inclusive(..)) { " (inclusive)" } else { "" };
        let calls = match self.counts(row).map(|counts| counts.map(|mean| mean.round() as u64)) {
            Some([base, new]) if base != new && base.min(new) > 0 => {
                format!(" ({} to {} calls)", count(base), count(new))
            }
            _ => String::new(),
        };
        format!("{}{part}{calls}", row.short_name())
    }

    fn ranking(&self, of: &Breakdown, kind: ChangeKind, has_only_paths: bool) -> Section<'_> {
        // A path of one name would repeat that name's row.
        let is_nested = |row: &Change| match row.subject {
            Subject::Path(of, node) => of.tree.lineage(node).nth(1).is_some() || has_only_paths,
            _ => true,
        };
        let mut rows: Vec<&Change> = (self.rows.iter())
            .filter(|row| row.kind() == kind && row.is_of(of) && row.is_informative && is_nested(row))
            .collect();
        rows.sort_by_key(|row| !row.is_marked());
        let mut left_out = rows.split_off(rows.len().min(RANKED));
        left_out.retain(|row| row.is_marked());
        let heading = match kind {
            ChangeKind::Span => "Spans, by self time".to_owned(),
            ChangeKind::Function => format!("Functions, by self {}", of.metric),
            _ => format!("Call paths, by inclusive {}", of.metric),
        };
        Section { heading, rows, left_out }
    }

    /// Each metric's total, followed by its parts that changed most.
    fn totals_with_parts(&self, kind: ChangeKind, heading: &str) -> Section<'_> {
        let is_listed = |row: &&Change| row.kind() == kind && (row.is_whole() || row.is_marked());
        let listed: Vec<&Change> = self.rows.iter().filter(is_listed).collect();
        let mut section = Section { heading: heading.to_owned(), rows: Vec::new(), left_out: Vec::new() };
        for of_metric in listed.chunk_by(|_, next| !next.is_whole()) {
            let (shown, left_out) = of_metric.split_at(of_metric.len().min(1 + PARTS));
            section.rows.extend(shown);
            section.left_out.extend(left_out);
        }
        section
    }

    pub(super) fn sections(&self, kinds: &[ChangeKind]) -> Vec<Section<'_>> {
        let mut sections = Vec::new();
        if kinds.contains(&ChangeKind::Total) {
            sections.push(self.totals_with_parts(ChangeKind::Total, "Totals"));
        }
        for of in self.comparison.breakdowns.iter().filter(|of| !of.source.is_flat()) {
            let ranked = [ChangeKind::Span, ChangeKind::Function, ChangeKind::Path].into_iter();
            let wanted = ranked.filter(|kind| kinds.contains(kind));
            sections.extend(wanted.map(|kind| self.ranking(of, kind, kinds == [ChangeKind::Path])));
        }
        for (kind, heading) in [
            (ChangeKind::Mpi, "MPI, by call and caller"),
            (ChangeKind::Allocation, "Allocations, by function"),
            (ChangeKind::File, "Files, by name"),
        ] {
            sections.extend(kinds.contains(&kind).then(|| self.totals_with_parts(kind, heading)));
        }
        sections.retain(|section| !section.rows.is_empty());
        sections
    }

    pub fn text(&self, kinds: &[ChangeKind]) -> String {
        let mut page = Page::default();
        if kinds.contains(&ChangeKind::Total) {
            page.heading(&self.lead_sentence());
            self.cores_sentence().iter().for_each(|sentence| page.line(sentence));
            self.statements().iter().for_each(|statement| page.line(&statement.text()));
            self.uncompared().iter().for_each(|sentence| page.line(sentence));
        }
        for section in self.sections(kinds) {
            page.heading(&section.heading);
            let has_wholes = section.rows[0].is_whole();
            let rows = section.rows.into_iter().map(|row| {
                let [base, new, growth, noise, verdict] = row.cells();
                let indent = if has_wholes && !row.is_whole() { "  " } else { "" };
                [base, new, growth, noise, verdict, format!("{indent}{}", self.caption(row))]
            });
            page.table(["base", "new", "change", "noise", "<verdict", "<name"], rows);
            if !section.left_out.is_empty() {
                page.line(&format!("and {} more that changed; --all lists them", section.left_out.len()));
            }
        }
        page.text()
    }
}
