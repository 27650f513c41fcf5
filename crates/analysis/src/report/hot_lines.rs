//! The sections on the lines of source that have the most cost.

use perfloom_model::meaning::python_files::is_library;
use perfloom_model::source_files::NoText;
use perfloom_model::*;

use super::call_words::{LEAST_PERCENT, amount, place, title};
use super::page::{Page, TOP, share};
use crate::calls::{self, Grouping, SourceLines, SplitLine, Totals, split_lines};
use crate::units::{fitted, percent};

/// If Python libraries' lines have this share of the cost, it is also shown from which of the user's lines.
const LIBRARY_PERCENT: f64 = 10.0;

pub fn write(profile: &Profile, metric: MetricId, totals: &Totals, page: &mut Page) {
    let section = Section { profile, unit: profile.metrics.unit[metric], total: totals.total };
    let python = Vec::from_iter(split_lines(profile, totals, |_| true).into_values());
    let is_of_library = |file: StrId| is_library(&profile.strings[file]);
    let of_libraries = python.iter().filter(|line| is_of_library(profile.scope_of(line.example).file));
    let mut of_libraries = Vec::from_iter(of_libraries.map(SplitLine::total));
    of_libraries.sort_by(f64::total_cmp);
    if percent(of_libraries.iter().sum(), totals.total) >= LIBRARY_PERCENT {
        let own = split_lines(profile, totals, |file| !is_of_library(file));
        section.python(
            "Hot lines in your Python code, with the libraries that they call",
            own.into_values().collect(),
            page,
        );
    }
    let has_python = section.python("Hot lines in Python", python, page);
    section.native(if has_python { "Hot lines in native code" } else { "Hot lines" }, totals, page);
}

struct Section<'a> {
    profile: &'a Profile,
    unit: Unit,
    total: f64,
}

impl Section<'_> {
    /// Returns whether any line was worth showing.
    fn python(&self, heading: &str, mut lines: Vec<SplitLine>, page: &mut Page) -> bool {
        let Self { profile, unit, total } = *self;
        lines.retain(|line| percent(line.total(), total) >= LEAST_PERCENT);
        lines.sort_by(|one, other| {
            other.total().total_cmp(&one.total()).then(one.example.cmp(&other.example))
        });
        lines.truncate(TOP);
        let Some(hottest) = lines.first() else { return false };
        let scopes = || lines.iter().map(|line| profile.scope_of(line.example));
        let sources = SourceLines::read(profile, scopes().map(|scope| (scope.file, scope.line)));
        let frames = calls::frames(profile);
        let rows = lines.iter().zip(scopes()).map(|(line, scope)| {
            [
                amount(unit, line.total()),
                share(percent(line.total(), total)),
                share(percent(line.interpreter, total)),
                share(percent(line.native, total)),
                fitted(&title(profile, frames[line.example.index()].unwrap_or(line.example)), 32),
                place(profile, scope),
                fitted(sources.get(scope.file, scope.line), 56),
            ]
        });
        page.heading(heading);
        page.table(["cost", "share", "interpreter", "native", "<in", "<at", "<"], rows);
        self.explain_missing_source(profile.scope_of(hottest.example).file, page);
        true
    }

    fn native(&self, heading: &str, totals: &Totals, page: &mut Page) {
        let Self { profile, unit, total } = *self;
        let mut lines = Grouping::lines(profile).sums(totals);
        lines.retain(|line| {
            percent(line.exclusive, total) >= LEAST_PERCENT
                && profile.scope_of(line.example).code != CodeKind::INTERPRETED
        });
        lines.truncate(TOP);
        let Some(hottest) = lines.first() else { return };
        let scopes = || lines.iter().map(|line| profile.scope_of(line.example));
        let sources = SourceLines::read(profile, scopes().map(|scope| (scope.file, scope.line)));
        let rows = lines.iter().zip(scopes()).map(|(line, scope)| {
            let part = share(percent(line.exclusive, total));
            [
                amount(unit, line.exclusive),
                part,
                place(profile, scope),
                sources.get(scope.file, scope.line).to_owned(),
            ]
        });
        page.heading(heading);
        page.table(["self", "share", "<at", "<"], rows);
        self.explain_missing_source(profile.scope_of(hottest.example).file, page);
    }

    fn explain_missing_source(&self, file: StrId, page: &mut Page) {
        let path = &self.profile.strings[file];
        let advice = match self.profile.open_source(file) {
            Ok(_) => return,
            // Code that was compiled from a string has a name such as `<string>`, and no file to look for.
            Err(_) if path.starts_with('<') && path.ends_with('>') => return,
            Err(NoText::NotFound) => "was not found; -I DIR/+ or -R OLD=NEW says where it is",
            Err(NoText::NotSource) => {
                "is not shown, as its ending is not a source file's; -I with its directory shows it"
            }
            Err(NoText::NotPublic) => "is not shown, as not everyone may read it",
        };
        page.line(&format!("{path} {advice}."));
    }
}
