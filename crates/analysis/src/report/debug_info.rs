//! What would give names and lines to the costly code that has none.

use perfloom_model::meaning::code::{is_in_users_binary, lacks_symbol};
use perfloom_model::meaning::languages::is_rust_program;
use perfloom_model::meaning::runtimes::{is_unnamed_jit_code, jit_switch};
use perfloom_model::vocabulary::{LINES_LEFT_OUT, UNREADABLE_DWARF};
use perfloom_model::*;
use perfloom_symbols::{DebugPackage, debug_package};

use super::page::{Page, share};
use crate::calls::{Grouping, Totals};
use crate::units::percent;

/// A binary with a smaller share of its own gets no advice.
const LEAST_PERCENT: f64 = 10.0;

const MOST_BINARIES: usize = 3;

/// Whether something else already says why the binary has no lines.
fn is_explained(profile: &Profile, name: &str) -> bool {
    let names_it = |text: StrId| profile.strings[text].contains(name);
    let is_of_dwarf = |kind: StrId| [UNREADABLE_DWARF, LINES_LEFT_OUT].contains(&&profile.strings[kind]);
    profile
        .health
        .rows()
        .any(|loss| is_of_dwarf(loss.kind) && (names_it(loss.source) || names_it(loss.description)))
        || profile.frame.notes.iter().any(|note| note.starts_with(name))
}

fn remedy(profile: &Profile, module: StrId, is_stripped: bool) -> String {
    const SERVER: &str = "or name your distribution's server in DEBUGINFOD_URLS";
    match debug_package(&profile.strings[module], !profile.frame.source_access.is_foreign) {
        Some(DebugPackage::Named(package)) => format!("have the package {package} installed, {SERVER}"),
        Some(DebugPackage::Unknown) => format!("have its -dbgsym or -debuginfo package installed, {SERVER}"),
        None if is_rust_program(profile, module) => {
            "set debug = true in its profile in Cargo.toml".to_owned()
        }
        None if is_stripped => "build it with -g, and do not strip it".to_owned(),
        None => "build it with -g, which does not slow it down".to_owned(),
    }
}

fn advise_on_jit_code(profile: &Profile, totals: &Totals, page: &mut Page) {
    let unnamed = |context| is_unnamed_jit_code(profile, profile.scope_of(context)).then_some(());
    let Some(code) = Grouping::by(profile, unnamed).sums(totals).pop() else { return };
    let part = percent(code.inclusive, totals.total);
    if part >= LEAST_PERCENT {
        let remedy = jit_switch(profile).unwrap_or("have its runtime write a perf map or a jitdump file");
        page.line(&format!("{} is in or below JIT code that has no names: {remedy}.", share(part)));
    }
}

pub fn advise(profile: &Profile, totals: &Totals, page: &mut Page) {
    advise_on_jit_code(profile, totals, page);
    let without_lines = |context| {
        let scope = profile.scope_of(context);
        let lacks_lines = scope.kind == ScopeKind::FUNCTION && scope.file == StrId::EMPTY;
        // A runtime's lines would tell nothing about why the program waits in it.
        (lacks_lines && scope.activity == Activity::COMPUTE && is_in_users_binary(profile, scope))
            .then_some(scope.module)
    };
    let binaries = Grouping::by(profile, without_lines).sums(totals);
    let costly =
        binaries.iter().take_while(|binary| percent(binary.exclusive, totals.total) >= LEAST_PERCENT);
    for binary in costly.take(MOST_BINARIES) {
        let module = profile.scope_of(binary.example).module;
        let name = profile.base_name(module);
        if is_explained(profile, name) {
            continue;
        }
        let is_unnamed = |scope: Scope| scope.module == module && lacks_symbol(profile, scope);
        let is_stripped = profile.scopes.rows().any(is_unnamed);
        page.line(&format!(
            "{} is in code of {name} that has no {}: {}.",
            share(percent(binary.exclusive, totals.total)),
            if is_stripped { "lines, and few names" } else { "lines" },
            remedy(profile, module, is_stripped)
        ));
    }
}
