//! The comparison in a few sentences, and what it could not compare.

use super::breakdown::Source;
use super::changes::Changes;
use super::comparison::Side;
use super::culprit::Direction;
use super::noise::{MOST_DRIFT, Unit};
use super::row::{Change, ChangeKind, Subject, Verdict};
use super::totals::{CPU_TIME, FIGURES, WALL_TIME};
use crate::units::count;

/// A part is named for a total's change if it has this share of that.
const TELLING_SHARE: f64 = 0.2;

/// A sentence about one row. The row's name stands between `before` and `after`, so that a page can set it off.
pub(super) struct Statement<'a> {
    pub row: &'a Change<'a>,
    pub before: String,
    pub after: String,
}

impl Statement<'_> {
    pub fn text(&self) -> String {
        format!("{}{}{}", self.before, self.row.short_name(), self.after)
    }
}

/// As in ` (mesh.c:40)`, or empty.
fn place_of(row: &Change) -> String {
    row.place().map(|place| format!(" ({place})")).unwrap_or_default()
}

fn side_name(side: Side) -> &'static str {
    if side == Side::Base { "base" } else { "new" }
}

impl Changes<'_> {
    /// How the run's length changed, or else its first total.
    pub(super) fn lead_sentence(&self) -> String {
        let Some(row) = self.figure(WALL_TIME).or_else(|| self.totals().next()) else {
            return "The runs have no figures to compare.".to_owned();
        };
        let runs = if self.comparison.runs_of(Side::New).count() > 1 { "runs" } else { "run" };
        let what = if row.is_figure(WALL_TIME) { "time" } else { row.metric() };
        let (growth, range) = (row.estimate.growth(), row.range());
        let share = format!("{1:.0$}%", usize::from(growth.abs() < 0.1), 100.0 * growth.abs());
        match row.verdict {
            Verdict::More if growth.is_finite() => {
                format!("The new {runs} took {share} more {what}: {range}.")
            }
            Verdict::More => format!("The new {runs} took more {what}: {range}."),
            Verdict::Less => format!("The new {runs} took {share} less {what}: {range}."),
            Verdict::Minor => format!("The new {runs} took about the same {what}: {range}."),
            _ if growth.abs() > MOST_DRIFT => format!(
                "The change in {what}, from {range}, is within its noise of {}.",
                row.shown(row.noise)
            ),
            _ => format!("The new {runs} took the same {what}, within the noise: {range}."),
        }
    }

    /// Says so if the run's length changed because the job kept another number of cores busy. No function shows that.
    pub(super) fn cores_sentence(&self) -> Option<String> {
        let (wall, cpu) =
            (self.figure(WALL_TIME).filter(|it| it.is_marked())?, self.figure(CPU_TIME)?.estimate);
        let [base, new] = [cpu.base / wall.estimate.base, cpu.new / wall.estimate.new];
        let follows_work = cpu.growth() / wall.estimate.growth() > 0.5;
        (!follows_work && base.max(new) > 1.0 + MOST_DRIFT && (new / base - 1.0).abs() > MOST_DRIFT)
            .then(|| format!("On average it kept {new:.1} cores busy, where the base kept {base:.1}."))
    }

    fn time_statement(&self, direction: Direction) -> Option<Statement<'_>> {
        let row = self.time_culprit(direction)?;
        let has_only_moved = direction == Direction::Up && row.net_growth == 0.0;
        // A caller of nearly everything that changed a little only repeats the total, and is no news.
        let is_users = row.traits().is_some_and(|traits| traits.is_users);
        if (!row.is_informative && row.estimate.growth().abs() < MOST_DRIFT) || (has_only_moved && !is_users)
        {
            return None;
        }
        let before = match direction {
            Direction::Up if has_only_moved && row.unit() == Unit::Seconds => "Time moved to ",
            Direction::Up if has_only_moved => "Cost moved to ",
            Direction::Up => "Most was added to ",
            Direction::Down => "Most was saved in ",
        };
        let calls = match self.counts(row).map(|counts| counts.map(|mean| mean.round() as u64)) {
            Some([base, new]) if base != new => {
                format!(", in {} calls where it had {}", count(new), count(base))
            }
            _ => String::new(),
        };
        let noun = &row.breakdown()?.noun;
        let cost = match row.subject {
            Subject::Own(..) => format!("own {noun}"),
            _ => format!("{noun}, with all that it calls,"),
        };
        let after = format!("{}: its {cost} went from {}{calls}.", place_of(row), row.range_and_growth());
        Some(Statement { row, before: before.to_owned(), after })
    }

    /// The first total of a flat kind that changed, with the part that has most of that change.
    fn flat_statement(&self, kind: ChangeKind) -> Option<Statement<'_>> {
        let rows = || self.rows.iter().filter(move |row| row.kind() == kind && row.is_marked());
        // Times follow from what else happened, so they are told only where the run's length changed too.
        let has_length_changed = self.figure(WALL_TIME).is_some_and(Change::is_marked);
        let whole =
            rows().find(|row| row.is_whole() && (row.unit() != Unit::Seconds || has_length_changed))?;
        let direction = if whole.estimate.change() > 0.0 { Direction::Up } else { Direction::Down };
        let row = rows()
            .find(|row| !row.is_whole() && row.metric() == whole.metric() && direction.is_taken_by(row))?;
        if row.estimate.change() / whole.estimate.change() < TELLING_SHARE {
            return None;
        }
        let (first, rest) = whole.metric().split_at(1);
        let before = format!(
            "{}{rest} went from {}, most of all for ",
            first.to_uppercase(),
            whole.range_and_growth()
        );
        Some(Statement { row, before, after: format!("{}.", place_of(row)) })
    }

    /// Where the changes lie. The one that goes the way of the whole run comes first.
    pub(super) fn statements(&self) -> Vec<Statement<'_>> {
        let mut directions = [Direction::Up, Direction::Down];
        if self.totals().next().is_some_and(|total| Direction::Down.is_taken_by(total)) {
            directions.reverse();
        }
        let of_time = directions.map(|direction| self.time_statement(direction));
        let flat =
            [ChangeKind::Mpi, ChangeKind::Allocation, ChangeKind::File].map(|kind| self.flat_statement(kind));
        of_time.into_iter().chain(flat).flatten().collect()
    }

    /// Sentences on what some run has measured, and what is not compared.
    pub(super) fn uncompared(&self) -> Vec<String> {
        let runs = &self.comparison.runs;
        let mut sentences = Vec::new();
        let mut lacks = |what: &str, side: Side| {
            sentences.push(format!(
                "A {} run has no figures for {what}, so that is not compared.",
                side_name(side)
            ));
        };
        for (figure, (name, _)) in FIGURES.iter().enumerate() {
            let is_without = |run: usize| runs[run].totals.figures[figure].is_none();
            let side = [Side::Base, Side::New]
                .into_iter()
                .find(|&side| self.comparison.runs_of(side).any(is_without));
            if let Some(side) = side.filter(|_| !(0..runs.len()).all(is_without)) {
                lacks(name, side);
            }
        }
        for (source, what) in [(Source::Mpi, "MPI"), (Source::Held, "the heap"), (Source::Files, "files")] {
            if let Some(side) = self.breakdowns(source).find_map(|of| self.comparison.side_without(of)) {
                lacks(what, side);
            }
        }
        if !self.comparison.other_metrics.is_empty() {
            let names = Vec::from_iter(self.comparison.other_metrics.iter().map(String::as_str)).join(", ");
            sentences.push(format!("Call paths are not compared by {names}; --metric chooses one of those."));
        }
        sentences
    }
}
