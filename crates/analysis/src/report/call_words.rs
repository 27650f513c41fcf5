//! How the sections on call paths word values and places.

use perfloom_model::*;

use crate::units;

/// What has a smaller share, in percent, is not listed.
pub const LEAST_PERCENT: f64 = 0.5;

/// A value of a metric, in the unit that suits its size.
pub fn amount(unit: Unit, value: f64) -> String {
    match unit.seconds() {
        Some(seconds) => units::duration((value * seconds * 1e9) as Nanos),
        None if unit == Unit::BYTES => units::bytes(value),
        None if value >= 100.0 => units::count(value.round() as u64),
        None => ((value * 100.0).round() / 100.0).to_string(),
    }
}

pub fn place(profile: &Profile, scope: Scope) -> String {
    if scope.line == 0 { String::new() } else { format!("{}:{}", profile.base_name(scope.file), scope.line) }
}

pub fn title(profile: &Profile, context: ContextId) -> String {
    profile.scope_title(profile.contexts.scope[context]).into_owned()
}
