//! The cost of an interpreter's lines, split into the interpreter's own and that of the native code which they call.

use foldhash::HashMap;
use perfloom_model::*;

use super::Totals;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SplitLine {
    /// One of the line's contexts.
    pub example: ContextId,
    pub interpreter: f64,
    /// JIT code counts as native.
    pub native: f64,
}

impl SplitLine {
    pub fn total(&self) -> f64 {
        self.interpreter + self.native
    }
}

/// Gives each cost to the nearest interpreted line at or above it whose file `is_charged`. The lines are by file
/// and number.
pub fn split_lines(
    profile: &Profile,
    totals: &Totals,
    is_charged: impl Fn(StrId) -> bool,
) -> HashMap<(StrId, u32), SplitLine> {
    let mut lines: HashMap<(StrId, u32), SplitLine> = HashMap::default();
    if !profile.scopes.code.contains(&CodeKind::INTERPRETED) {
        return lines;
    }
    let mut owners: Vec<Option<ContextId>> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let Scope { kind, code, file, .. } = profile.scope_of(context);
        let is_interpreted = code == CodeKind::INTERPRETED;
        let is_line = is_interpreted && kind == ScopeKind::LINE;
        let above = || owners[profile.contexts.parent[context].get()?.index()];
        let owner = (is_line && is_charged(file)).then_some(context).or_else(above);
        owners.push(owner);
        // A frame's exclusive value takes in its lines, so only one of the two is counted.
        let is_counted = is_line || (!is_interpreted && profile.is_frame(context));
        let cost = totals.exclusive[context.index()];
        if let Some(example) = owner.filter(|_| is_counted && cost != 0.0) {
            let Scope { file, line, .. } = profile.scope_of(example);
            let line = lines.entry((file, line)).or_insert(SplitLine { example, ..SplitLine::default() });
            *(if is_line { &mut line.interpreter } else { &mut line.native }) += cost;
        }
    }
    lines
}
