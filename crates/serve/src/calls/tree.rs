//! The contexts that have a cost in one metric, or the costliest of them, in columns.

use foldhash::{HashMap, HashSet};
use perfloom_analysis::calls::{Group, Grouping, Totals};
use perfloom_analysis::ledger::path_activities;
use perfloom_model::meaning::code::library_of;
use perfloom_model::*;
use serde::Serialize;

use super::keys::scope_key;
use crate::texts::Texts;
use crate::tiles::json;

/// The context at position `p` has two slots: `2p` for the cost that arose in it, and `2p + 1` for that of the calls
/// below it that are left out. So the costs of a subtree are one range of slots.
pub struct Tree {
    pub metric: MetricId,
    /// The most calls that it was asked to keep.
    pub limit: usize,
    /// How many calls have a cost.
    pub calls: usize,
    /// In preorder.
    kept: Vec<ContextId>,
    /// By context.
    slots: Vec<u32>,
}

/// Texts are positions in the tree's list of them.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WireScopes {
    name: Vec<u32>,
    kind: Vec<u32>,
    /// The whole path, which tells apart two modules of one name.
    module: Vec<u32>,
    /// An empty text for the user's own code.
    library: Vec<u32>,
    path: Vec<u32>,
    /// The number by which the file's source is asked for.
    file: Vec<u32>,
    line: Vec<u32>,
    key: Vec<u32>,
}

/// In preorder.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WireContexts {
    /// How many positions earlier its parent is, or 0 for an entry.
    up: Vec<u32>,
    scope: Vec<u32>,
    relation: Vec<u32>,
    activity: Vec<u32>,
    /// By slot: first the cost that arose in a context, then that of the calls below it that are left out.
    costs: Vec<f64>,
}

/// The figures of a function or a module over all its call paths.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WireSum {
    scope: u32,
    total: f64,
    own: f64,
}

/// What a tree that lacks some calls cannot tell by itself.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct WireCut {
    calls: usize,
    kept_calls: usize,
    /// Those of the calls that are kept, and at most as many others, with the highest totals.
    functions: Vec<WireSum>,
    modules: Vec<WireSum>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WireTree<'a> {
    #[cfg_attr(test, ts(type = "Array<string>"))]
    texts: Texts<'a>,
    scopes: WireScopes,
    contexts: WireContexts,
    cut: Option<WireCut>,
}

/// By context, the size of all costs at and below it. No context has more than its parent.
fn weights(profile: &Profile, metric: MetricId) -> Vec<f64> {
    let mut weights = vec![0.0; profile.contexts.len()];
    for (context, cost) in profile.shown_tracks().flat_map(|track| profile.costs_in(track, metric)) {
        weights[context.index()] += cost.abs();
    }
    for context in profile.contexts.ids().rev() {
        if let Some(parent) = profile.contexts.parent[context].get() {
            weights[parent.index()] += weights[context.index()];
        }
    }
    weights
}

impl Tree {
    /// Keeps the `limit` costliest calls. Each keeps its loops and lines, so that its own cost stays right.
    pub fn of(profile: &Profile, metric: MetricId, limit: usize) -> Self {
        let weights = weights(profile, metric);
        let has_cost = |context: ContextId| weights[context.index()] != 0.0;
        let parent = |context: ContextId| profile.contexts.parent[context].get();
        let is_call =
            |context| parent(context).is_some() && profile.contexts.relation[context] != Relation::LEXICAL;
        let costliest_first =
            |a: &ContextId, b: &ContextId| weights[b.index()].total_cmp(&weights[a.index()]).then(a.cmp(b));
        let mut calls = Vec::from_iter(profile.contexts.ids().filter(|&it| has_cost(it) && is_call(it)));
        let first_cut =
            (limit < calls.len()).then(|| *calls.select_nth_unstable_by(limit, costliest_first).1);
        let is_cut = |call| first_cut.is_some_and(|first| costliest_first(&call, &first).is_ge());

        let (mut kept, mut slots) = (Vec::new(), Vec::<u32>::with_capacity(weights.len()));
        for context in profile.contexts.ids() {
            let above = parent(context).map(|parent| slots[parent.index()]);
            let is_below_cut = above.is_some_and(|slot| slot % 2 == 1);
            if is_below_cut || !has_cost(context) || (is_call(context) && is_cut(context)) {
                slots.push(above.unwrap_or(0) | 1);
            } else {
                slots.push(2 * kept.len() as u32);
                kept.push(context);
            }
        }
        Self { metric, limit, calls: calls.len(), kept, slots }
    }

    pub fn is_whole(&self) -> bool {
        self.calls <= self.limit
    }

    /// Where the cost of `context` is counted.
    pub fn slot(&self, context: ContextId) -> u32 {
        self.slots[context.index()]
    }

    pub fn context_of(&self, slot: u32) -> ContextId {
        self.kept.get(slot as usize / 2).copied().unwrap_or_default()
    }

    pub fn json(&self, profile: &Profile) -> Vec<u8> {
        let mut names = Names {
            profile,
            texts: Texts::default(),
            scopes: WireScopes::default(),
            known: HashMap::default(),
        };
        let mut contexts = WireContexts { costs: vec![0.0; 2 * self.kept.len()], ..WireContexts::default() };
        let activities = path_activities(profile, self.metric);
        for (position, &context) in (0..).zip(&self.kept) {
            let Context { parent, scope, relation, .. } = profile.contexts.get(context);
            contexts.up.push(parent.get().map_or(0, |parent| position - self.slot(parent) / 2));
            contexts.scope.push(names.scope(scope));
            contexts.relation.push(names.texts.add(relation.name()));
            contexts.activity.push(names.texts.add(activities[context.index()].name()));
        }
        for (context, cost) in profile.shown_tracks().flat_map(|track| profile.costs_in(track, self.metric)) {
            if let Some(sum) = contexts.costs.get_mut(self.slot(context) as usize) {
                *sum += cost;
            }
        }
        let cut = (!self.is_whole()).then(|| self.cut(&mut names));
        json(&WireTree { texts: names.texts, scopes: names.scopes, contexts, cut })
    }

    fn cut(&self, names: &mut Names) -> WireCut {
        let profile = names.profile;
        let totals = Totals::of_metric(profile, self.metric);
        let mut sums = |grouping: Grouping| {
            let mut groups = grouping.sums(&totals);
            groups.sort_by(|a, b| b.inclusive.total_cmp(&a.inclusive));
            let sum = |group: Group| WireSum {
                scope: names.scope(profile.contexts.scope[group.example]),
                total: group.inclusive,
                own: group.exclusive,
            };
            let kept: HashSet<u32> = self.kept.iter().filter_map(|&it| grouping.group_of(it)).collect();
            let (named, others): (Vec<Group>, Vec<Group>) =
                groups.iter().partition(|it| kept.contains(&it.id));
            named.into_iter().chain(others.into_iter().take(self.limit)).map(sum).collect()
        };
        let (functions, modules) = (sums(Grouping::functions(profile)), sums(Grouping::modules(profile)));
        WireCut { calls: self.calls, kept_calls: self.limit, functions, modules }
    }
}

/// The scopes and texts of one answer, each sent once.
struct Names<'a> {
    profile: &'a Profile,
    texts: Texts<'a>,
    scopes: WireScopes,
    known: HashMap<ScopeId, u32>,
}

impl Names<'_> {
    fn scope(&mut self, id: ScopeId) -> u32 {
        let Self { profile, texts, scopes, known } = self;
        let profile = *profile;
        *known.entry(id).or_insert_with(|| {
            let scope = profile.scopes.get(id);
            scopes.name.push(texts.add(profile.scope_title(id)));
            scopes.kind.push(texts.add(scope.kind.name()));
            scopes.module.push(texts.add(&profile.strings[scope.module]));
            scopes.library.push(texts.add(library_of(profile, scope).unwrap_or_default()));
            scopes.path.push(texts.add(&profile.strings[scope.file]));
            scopes.file.push(scope.file.0);
            scopes.line.push(scope.line);
            scopes.key.push(scope_key(profile, id));
            scopes.key.len() as u32 - 1
        })
    }
}
