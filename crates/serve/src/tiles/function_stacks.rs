//! The stacks of functions that a profile's samples lie in.

use foldhash::HashMap;
use perfloom_analysis::calls::Grouping;
use perfloom_model::*;

/// The innermost function of one stack of functions.
pub struct StackTop {
    /// It precedes its callees.
    pub caller: Option<u32>,
    pub depth: u32,
    pub scope: ScopeId,
}

/// The stacks of a profile without their loops and lines, so that two calls from one function are alike.
#[derive(Default)]
pub struct Stacks {
    pub tops: Vec<StackTop>,
    by_context: Vec<Option<u32>>,
}

impl Stacks {
    pub fn of(profile: &Profile) -> Self {
        let mut stacks = Self::default();
        if profile.samples.is_empty() {
            return stacks;
        }
        let functions = Grouping::functions(profile);
        let mut known = HashMap::default();
        for context in profile.contexts.ids() {
            let Context { parent, scope, .. } = profile.contexts.get(context);
            let caller = parent.get().and_then(|parent| stacks.by_context[parent.index()]);
            let own = (parent.get().is_some() && profile.is_frame(context)).then(|| {
                *known.entry((caller, functions.group_of(context).ok_or(scope))).or_insert_with(|| {
                    let depth = caller.map_or(0, |caller| stacks.tops[caller as usize].depth + 1);
                    stacks.tops.push(StackTop { caller, depth, scope });
                    stacks.tops.len() as u32 - 1
                })
            });
            stacks.by_context.push(own.or(caller));
        }
        stacks
    }

    /// The position in `tops` of the stack that `context` lies in.
    pub fn top_at(&self, context: ContextId) -> Option<u32> {
        self.by_context[context.index()]
    }
}
