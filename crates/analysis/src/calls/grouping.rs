//! Adding up the contexts of one function, one line or one call.

use std::hash::Hash;

use foldhash::HashMap;
use perfloom_model::*;

use super::{Totals, frames};

/// The sums of some contexts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Group {
    pub id: u32,
    /// The member with the highest inclusive value.
    pub example: ContextId,
    /// The inclusive value is summed over the members that have no other member above them.
    pub inclusive: f64,
    pub exclusive: f64,
}

pub struct Grouping {
    /// There is one entry for each context.
    members: Vec<Option<Member>>,
    count: usize,
}

#[derive(Clone, Copy)]
struct Member {
    group: u32,
    /// Whether no other member of the group is above this one.
    is_outermost: bool,
    /// Whether it lies lexically within another member, whose exclusive value then includes its own.
    is_enclosed: bool,
}

/// An ancestor of the context that is being grouped.
struct Open {
    context: ContextId,
    group: Option<u32>,
    /// The nearest member of its group above it.
    outer: Option<ContextId>,
    /// The outermost context that it lies in lexically, which may be itself.
    enclosure: ContextId,
}

/// Functions are told apart by name and module, so an inlined copy counts with the original.
fn function_key(profile: &Profile, context: ContextId) -> Option<(StrId, StrId)> {
    let Scope { kind, name, module, .. } = profile.scope_of(context);
    (kind == ScopeKind::FUNCTION).then_some((name, module))
}

impl Grouping {
    /// A context without a key is in no group.
    pub fn by<K: Hash + Eq>(profile: &Profile, key: impl Fn(ContextId) -> Option<K>) -> Self {
        let mut ids: HashMap<K, u32> = HashMap::default();
        // The ancestors of the current context, and the innermost of them in each group.
        let mut open: Vec<Open> = Vec::new();
        let mut innermost: Vec<Option<ContextId>> = Vec::new();
        let mut members = Vec::with_capacity(profile.contexts.len());
        for context in profile.contexts.ids() {
            let parent = profile.contexts.parent[context].get();
            while let Some(closed) = open.pop_if(|last| Some(last.context) != parent) {
                if let Some(group) = closed.group {
                    innermost[group as usize] = closed.outer;
                }
            }
            let next = ids.len() as u32;
            let group = key(context).map(|key| *ids.entry(key).or_insert(next));
            innermost.resize(ids.len(), None);
            let outer = group.and_then(|group| innermost[group as usize].replace(context));
            let around = open.last().filter(|_| profile.contexts.relation[context] == Relation::LEXICAL);
            let enclosure = around.map_or(context, |parent| parent.enclosure);
            let is_enclosed = outer.is_some_and(|outer| outer >= enclosure);
            members.push(group.map(|group| Member { group, is_outermost: outer.is_none(), is_enclosed }));
            open.push(Open { context, group, outer, enclosure });
        }
        Self { members, count: ids.len() }
    }

    pub fn functions(profile: &Profile) -> Self {
        Self::by(profile, |context| function_key(profile, context))
    }

    /// The code of each binary, with or without names.
    pub fn modules(profile: &Profile) -> Self {
        Self::by(profile, |context| {
            Some(profile.scope_of(context).module)
                .filter(|&module| module != StrId::EMPTY && profile.is_frame(context))
        })
    }

    /// Lines whose number is not known are left out.
    pub fn lines(profile: &Profile) -> Self {
        Self::by(profile, |context| {
            let Scope { kind, file, line, .. } = profile.scope_of(context);
            (kind == ScopeKind::LINE && line > 0).then_some((file, line))
        })
    }

    /// Each function together with the function and the line that call it.
    pub fn calls(profile: &Profile) -> Self {
        let frames = frames(profile);
        Self::by(profile, |context| {
            let parent = profile.contexts.parent[context].get()?;
            let Scope { file, line, .. } = profile.scope_of(parent);
            let caller = frames[parent.index()].unwrap_or(parent);
            // A caller that is no function, such as an entry, is told apart by its scope.
            let caller = function_key(profile, caller).ok_or(profile.contexts.scope[caller]);
            Some((function_key(profile, context)?, caller, file, line))
        })
    }

    pub fn group_of(&self, context: ContextId) -> Option<u32> {
        self.members[context.index()].map(|member| member.group)
    }

    /// Whether the context counts for its group's inclusive value.
    pub fn is_outermost(&self, context: ContextId) -> bool {
        self.members[context.index()].is_some_and(|member| member.is_outermost)
    }

    /// The groups that have values, by falling exclusive and then inclusive value.
    pub fn sums(&self, totals: &Totals) -> Vec<Group> {
        let mut groups: Vec<Option<Group>> = vec![None; self.count];
        for (at, member) in self.members.iter().enumerate().filter(|&(at, _)| totals.inclusive[at] != 0.0) {
            let Some(Member { group: id, is_outermost, is_enclosed }) = *member else { continue };
            let example = ContextId::new(at);
            let group = groups[id as usize].get_or_insert(Group { id, example, ..Group::default() });
            group.inclusive += if is_outermost { totals.inclusive[at] } else { 0.0 };
            group.exclusive += if is_enclosed { 0.0 } else { totals.exclusive[at] };
            if totals.inclusive[at] > totals.inclusive[group.example.index()] {
                group.example = example;
            }
        }
        let mut groups: Vec<Group> = groups.into_iter().flatten().collect();
        groups.sort_by(|a, b| b.exclusive.total_cmp(&a.exclusive).then(b.inclusive.total_cmp(&a.inclusive)));
        groups
    }

    /// For each group, the statistics of its inclusive value over the threads that have one.
    pub fn spreads(&self, profile: &Profile, metric: MetricId) -> Vec<Spread> {
        let (mut spreads, mut sums, mut touched) =
            (vec![Spread::default(); self.count], vec![0.0; self.count], Vec::new());
        for track in profile.shown_tracks() {
            for values in profile.propagate(profile.costs_in(track, metric)) {
                if let Some(Member { group, is_outermost: true, .. }) = self.members[values.context.index()] {
                    sums[group as usize] += values.inclusive;
                    touched.push(group as usize);
                }
            }
            for group in touched.drain(..) {
                let sum = std::mem::take(&mut sums[group]);
                if sum != 0.0 {
                    spreads[group].add(sum);
                }
            }
        }
        spreads
    }
}
