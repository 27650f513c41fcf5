//! The sections on the lines of source that have the most cost.

use std::collections::BTreeMap;

use perfloom_model::meaning::python_files::is_library;
use perfloom_model::source_files::NoText;
use perfloom_model::*;

use super::call_words::{LEAST_PERCENT, amount, place, title};
use super::page::{Page, Priority, TOP, share};
use crate::calls::{self, OwnCode, SourceLines, SplitLine, Totals, split_lines};
use crate::units::{fitted, fitted_name, percent};

/// If Python libraries' lines have this share of the cost, it is also shown from which of the user's lines.
const LIBRARY_PERCENT: f64 = 10.0;

pub fn write(profile: &Profile, metric: MetricId, totals: &Totals, page: &mut Page) {
    let section = Section { profile, unit: profile.metrics.unit[metric], total: totals.total };
    let python = Vec::from_iter(split_lines(profile, totals, |_| true).into_values());
    let is_of_library = |file: StrId| is_library(&profile.strings[file]);
    let of_libraries = python.iter().filter(|line| is_of_library(profile.scope_of(line.example).file));
    let mut of_libraries = Vec::from_iter(of_libraries.map(SplitLine::total));
    of_libraries.sort_by(f64::total_cmp);
    let has_own_section = percent(of_libraries.iter().sum(), totals.total) >= LIBRARY_PERCENT && {
        let own = split_lines(profile, totals, |file| !is_of_library(file));
        let heading = "Hot lines in your Python code, with the libraries that they call";
        section.python(heading, own.into_values().collect(), page)
    };
    let has_python = section.python("Hot lines in Python", python, page);
    if has_python && has_own_section {
        page.set_priority(Priority::Low);
    }
    section.native(has_python, metric, page);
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
                fitted_name(&title(profile, frames[line.example.index()].unwrap_or(line.example)), 32),
                place(profile, scope),
                fitted(sources.get(scope.file, scope.line), 56),
            ]
        });
        page.heading(heading);
        page.table(["cost", "share", "interpreter", "native", "<in", "<at", "<"], rows);
        self.explain_missing_source(profile.scope_of(hottest.example).file, page);
        true
    }

    /// A line is charged with the libraries that it calls, whose own lines its author cannot change.
    fn native(&self, has_python: bool, metric: MetricId, page: &mut Page) {
        let Self { profile, unit, total } = *self;
        let (own_code, mut sums) = (OwnCode::of(profile), BTreeMap::<(StrId, u32), f64>::new());
        for (context, value) in profile.shown_tracks().flat_map(|track| profile.costs_in(track, metric)) {
            let Some(place) = own_code.place_of(profile, context) else { continue };
            let Scope { kind, code, .. } = profile.scope_of(place.context);
            // Beside a script's lines, those of its interpreter and its packages would only be noise.
            let is_wanted = !has_python || own_code.reaches_program(context);
            if kind == ScopeKind::LINE && place.line > 0 && code != CodeKind::INTERPRETED && is_wanted {
                *sums.entry((place.file, place.line)).or_default() += value;
            }
        }
        let mut lines =
            Vec::from_iter(sums.into_iter().filter(|&(_, cost)| percent(cost, total) >= LEAST_PERCENT));
        lines.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        lines.truncate(TOP);
        let Some(&((hottest_file, _), _)) = lines.first() else { return };
        let sources = SourceLines::read(profile, lines.iter().map(|&(place, _)| place));
        let rows = lines.iter().map(|&((file, line), cost)| {
            let at = place(profile, Scope { file, line, ..Scope::default() });
            [amount(unit, cost), share(percent(cost, total)), at, sources.get(file, line).to_owned()]
        });
        page.heading(if has_python { "Hot lines in native code" } else { "Hot lines" });
        page.table(["cost", "share", "<at", "<"], rows);
        self.explain_missing_source(hottest_file, page);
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
            Err(NoText::NotForStores) => {
                "is shown once the whole store is loaded; reload the page in a moment"
            }
        };
        page.line(&format!("{path} {advice}."));
    }
}
