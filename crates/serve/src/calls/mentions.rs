//! Finds the functions that the report and the findings name, so that the page can link them.

use std::collections::BTreeMap;

use foldhash::HashSet;
use perfloom_analysis::calls::{self, Grouping, Totals};
use perfloom_model::*;
use serde::Serialize;
use serde_json::Value;

/// What ends a name that was cut to fit, and how many bytes of a name come before that at least.
const ELLIPSIS: &str = "...";
const SHORTEST_STUMP: usize = 16;

/// Each metric costs a pass over all contexts, and the report speaks only of the most telling ones.
const METRICS_ASKED: usize = 8;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Mention<'a> {
    /// As it is written, which may be only the start of the name.
    text: String,
    name: &'a str,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// All texts of a JSON value, a line each.
fn texts_of(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(texts_of).collect(),
        Value::Object(fields) => fields.values().map(texts_of).collect(),
        _ => String::new(),
    }
}

/// The ways in which `text` writes `name`: whole, or cut.
fn spellings(text: &str, name: &str) -> Vec<String> {
    let start =
        &name[..(SHORTEST_STUMP..name.len()).find(|&end| name.is_char_boundary(end)).unwrap_or(name.len())];
    let spelling = |(at, _): (usize, &str)| {
        let same = text[at..].chars().zip(name.chars()).take_while(|(written, own)| written == own);
        let length: usize = same.map(|(written, _)| written.len_utf8()).sum();
        if length == name.len() {
            return Some(name.to_owned());
        }
        // The name may itself have a dot where it was cut.
        let stump = name[..length].trim_end_matches('.');
        text[at + stump.len()..].starts_with(ELLIPSIS).then(|| format!("{stump}{ELLIPSIS}"))
    };
    text.match_indices(start).filter_map(spelling).collect()
}

/// The functions with a cost whose names occur in the texts of `shown`. A cut name goes to the costliest that it fits.
pub fn mentions<'a>(profile: &'a Profile, shown: &impl Serialize) -> Vec<Mention<'a>> {
    let text = serde_json::to_value(shown).map(|value| texts_of(&value)).unwrap_or_default();
    let known: HashSet<&str> = words(&text).collect();
    let name_of = |scope: Scope| &profile.strings[scope.name];
    let may_occur = |scope: Scope| {
        let first_word = words(name_of(scope)).next().unwrap_or_default();
        scope.kind == ScopeKind::FUNCTION && (first_word.len() > SHORTEST_STUMP || known.contains(first_word))
    };
    let spelled = |scope| if may_occur(scope) { spellings(&text, name_of(scope)) } else { Vec::new() };
    let by_scope: Vec<Vec<String>> = profile.scopes.rows().map(spelled).collect();
    let named = Grouping::by(profile, |context| {
        let scope = profile.contexts.scope[context];
        (!by_scope[scope.index()].is_empty()).then_some(profile.scopes.name[scope])
    });
    let mut found = BTreeMap::new();
    for metric in calls::metrics(profile).into_iter().take(METRICS_ASKED) {
        for group in named.sums(&Totals::of_metric(profile, metric)) {
            let scope = profile.contexts.scope[group.example];
            for text in &by_scope[scope.index()] {
                found.entry(text).or_insert(name_of(profile.scopes.get(scope)));
            }
        }
    }
    found.into_iter().map(|(text, name)| Mention { text: text.clone(), name }).collect()
}

#[test]
fn a_name_is_found_whole_or_cut() {
    let name = "Solver::advance_one_step._omp_fn.0";
    assert_eq!(spellings(&format!("in {name} on rank 0"), name), [name]);
    assert_eq!(spellings("Solver::advance_one_...", name), ["Solver::advance_one_..."]);
    assert_eq!(spellings("Solver::advance_one_step...", name), ["Solver::advance_one_step..."]);
    assert!(spellings("Solver::advance_one_tick... and Solver::advance_one", name).is_empty());
}
