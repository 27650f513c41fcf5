//! The parts of a source file that a page may hold: the functions that have cost, and nothing else.
//!
//! A profile tells where a function starts and which of its lines have cost, but not where it ends. That
//! is taken from the indentation, and in doubt less is shown.

use std::collections::{BTreeMap, BTreeSet};

use perfloom_model::{Id, Profile, Scope, ScopeKind, StrId};

use super::frames;
use super::source::source_text;

/// Lines that follow each other in a file.
#[derive(Debug, PartialEq)]
pub struct Excerpt {
    /// Lines are numbered from 1.
    pub first_line: u32,
    pub lines: Vec<String>,
}

/// The lines with cost in one file, by the first line of their function. Under 0 are those whose function
/// starts in another file, or at an unknown line.
type Functions = BTreeMap<u32, BTreeSet<u32>>;

/// Where the code is that has cost, of any metric.
pub struct CostlyCode(BTreeMap<StrId, Functions>);

/// For each context, whether it or any below it has a cost.
fn have_cost(profile: &Profile) -> Vec<bool> {
    let mut has_cost = vec![false; profile.contexts.len()];
    for row in profile.shown_tracks().flat_map(|track| profile.costs_of(track)) {
        has_cost[profile.costs.context[row].index()] |= profile.costs.value[row] != 0.0;
    }
    for (context, parent) in profile.contexts.parent.iter().enumerate().rev() {
        if let Some(parent) = parent.get() {
            has_cost[parent.index()] |= has_cost[context];
        }
    }
    has_cost
}

impl CostlyCode {
    pub fn of(profile: &Profile) -> Self {
        let has_cost = have_cost(profile);
        let frames = frames(profile);
        let mut files: BTreeMap<StrId, Functions> = BTreeMap::new();
        for context in profile.contexts.ids().filter(|context| has_cost[context.index()]) {
            let Scope { file, line, .. } = profile.scope_of(context);
            if file == StrId::EMPTY || line == 0 {
                continue;
            }
            let function = frames[context.index()].map(|frame| profile.scope_of(frame));
            let is_around = |it: &Scope| it.kind == ScopeKind::FUNCTION && it.file == file && it.line <= line;
            let start = function.filter(is_around).map_or(0, |function| function.line);
            files.entry(file).or_default().entry(start).or_default().insert(line);
        }
        Self(files)
    }

    pub fn files(&self) -> impl Iterator<Item = StrId> {
        self.0.keys().copied()
    }

    /// Empty if nothing in the file has cost, or if its text may not be shown.
    pub fn excerpts(&self, profile: &Profile, file: StrId) -> Vec<Excerpt> {
        let Some(functions) = self.0.get(&file) else { return Vec::new() };
        source_text(profile, file).map_or(Vec::new(), |text| excerpts(&text, functions))
    }
}

fn indentation(line: &str) -> usize {
    let blanks = line.chars().take_while(|c| c.is_whitespace());
    blanks.map(|blank| if blank == '\t' { 8 } else { 1 }).sum()
}

fn first_word(line: &str) -> String {
    line.trim_start()
        .chars()
        .take_while(|c| c.is_alphanumeric() || *c == '_')
        .collect::<String>()
        .to_lowercase()
}

/// Whether a line that is indented no more than a function's first line is the function's last.
fn closes_function(line: &str) -> bool {
    if line.trim_start().starts_with('}') {
        return true;
    }
    // In fixed-form Fortran, the end of a loop may be indented as the function is.
    let words = line.to_lowercase();
    let Some(rest) = words.trim_start().strip_prefix("end") else { return false };
    ["", "subroutine", "function", "program", "procedure"].contains(&first_word(rest).as_str())
}

/// The index of the last line of the function that starts at index `start`, and has cost up to `last_cost`.
fn function_end(lines: &[&str], start: usize, last_cost: usize) -> usize {
    let depth = indentation(lines[start]);
    if last_cost == start && lines[start].contains('}') {
        return start;
    }
    let mut end = start;
    for (index, line) in lines.iter().enumerate().skip(start + 1) {
        if line.trim().is_empty() {
            continue;
        }
        let is_inside = indentation(line) > depth;
        if !is_inside && closes_function(line) {
            return index;
        }
        // What follows Fortran's `contains` are other procedures.
        let goes_on = (is_inside && line.trim().to_lowercase() != "contains") || line.trim() == "{";
        if index > last_cost && !goes_on {
            break;
        }
        end = index;
    }
    end
}

fn excerpts(text: &str, functions: &Functions) -> Vec<Excerpt> {
    let lines: Vec<&str> = text.lines().collect();
    let index_of = |number: u32| (number as usize).checked_sub(1).filter(|&index| index < lines.len());
    let mut is_shown = vec![false; lines.len()];
    for (&start, costly) in functions {
        let costly: Vec<usize> = costly.iter().filter_map(|&number| index_of(number)).collect();
        if let (Some(start), Some(&last_cost)) = (index_of(start), costly.last()) {
            is_shown[start..=function_end(&lines, start, last_cost)].fill(true);
        }
        costly.into_iter().for_each(|index| is_shown[index] = true);
    }
    let shown: Vec<usize> = (0..lines.len()).filter(|&index| is_shown[index]).collect();
    let excerpt = |run: &[usize]| Excerpt {
        first_line: run[0] as u32 + 1,
        lines: run.iter().map(|&index| lines[index].to_owned()).collect(),
    };
    shown.chunk_by(|before, after| before + 1 == *after).map(excerpt).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first and the last line of each excerpt, for one function.
    fn shown(text: &str, start: u32, costly: &[u32]) -> Vec<(u32, u32)> {
        let functions = Functions::from([(start, costly.iter().copied().collect())]);
        let range = |it: Excerpt| (it.first_line, it.first_line + it.lines.len() as u32 - 1);
        excerpts(text, &functions).into_iter().map(range).collect()
    }

    #[test]
    fn a_function_with_braces_ends_at_its_brace() {
        let text = "int key;\nvoid hot()\n{\n  if (a) {\n#pragma omp\n    b();\n  }\n\n  c();\n}\nvoid cold() {\n  d();\n}";
        assert_eq!(shown(text, 2, &[6]), [(2, 10)]);
        assert_eq!(shown(text, 2, &[10]), [(2, 10)]);
        // Code that was inlined without a record of it gives a function the lines of another.
        assert_eq!(shown(text, 2, &[6, 12]), [(2, 10), (12, 12)]);
        assert_eq!(shown("int hot() { return 1; }\n    int key;\n}", 1, &[1]), [(1, 1)]);
    }

    #[test]
    fn python_and_fortran_end_where_the_next_function_starts() {
        let python = "class A:\n  def hot():\n    a()\n    b()\n\n  def cold():\n    c()";
        assert_eq!(shown(python, 2, &[3]), [(2, 4)]);
        let fixed_form = "      SUBROUTINE HOT\n      END DO\n      A = 1\n      END\n      SUBROUTINE COLD";
        assert_eq!(shown(fixed_form, 1, &[3]), [(1, 4)]);
        let nested = "program hot\n  call a\n  contains\n  subroutine cold\n  end subroutine\nend program";
        assert_eq!(shown(nested, 1, &[2]), [(1, 2)]);
    }

    #[test]
    fn lines_without_a_function_stand_alone_and_those_past_the_end_are_dropped() {
        assert_eq!(shown("a\nb\nc\nd", 0, &[1, 3, 9]), [(1, 1), (3, 3)]);
        assert_eq!(shown("a\nb", 7, &[u32::MAX]), []);
    }
}
