//! Growing a call tree in which equal paths meet, and giving it an order that depends on its
//! content alone.

use std::hash::BuildHasher;

use foldhash::HashMap;
use hashbrown::HashTable;
use rayon::prelude::*;

use crate::builder::Builder;
use crate::call_index::{HashedContext, full_hash};
use crate::codes::{Relation, ScopeKind};
use crate::ids::*;
use crate::meaning::metrics::MetricName;
use crate::sort::{by_owner_then, positions};
use crate::tables::{Context, ContextDraft, Cost, Metric, Sample, Scope};

/// A context without its parent.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub scope: ScopeId,
    pub relation: Relation,
    pub site: u64,
    pub element: u32,
}

impl Step {
    pub fn new(relation: Relation, scope: ScopeId) -> Self {
        Self { scope, relation, site: 0, element: 0 }
    }
}

impl Builder {
    /// Finds or adds a scope.
    pub fn scope(&mut self, scope: Scope) -> ScopeId {
        *self.calls.scopes.entry(scope.into()).or_insert_with(|| self.scopes.push(scope))
    }

    /// The root that has this name.
    pub fn entry(&mut self, name: &str) -> ContextId {
        let name = self.intern(name);
        let scope = self.scope(Scope { kind: ScopeKind::ENTRY, name, ..Scope::default() });
        self.context(Context { scope, ..Context::default() })
    }

    pub fn step(&mut self, parent: ContextId, Step { scope, relation, site, element }: Step) -> ContextId {
        self.context(Context { parent: parent.into(), scope, relation, site, element })
    }

    /// Finds or adds a context. Of the elements that gave one context, the lowest is kept.
    pub fn context(&mut self, context: Context) -> ContextId {
        let key = |row: Context| (row.parent, row.scope, row.relation, row.site);
        let half_hash = self.calls.hasher.hash_one(key(context)) as u32;
        let is_equal = |entry: &HashedContext| {
            entry.half_hash == half_hash && key(self.contexts.get(entry.id)) == key(context)
        };
        if let Some(&HashedContext { id, .. }) = self.calls.contexts.find(full_hash(half_hash), is_equal) {
            let element = &mut self.contexts.element[id.index()];
            *element = context.element.min(*element);
            return id;
        }
        let id = self.contexts.push(context);
        let entry = HashedContext { half_hash, id };
        self.calls.contexts.insert_unique(full_hash(half_hash), entry, |entry| full_hash(entry.half_hash));
        id
    }

    /// Finds a metric by its name, or adds it.
    pub fn metric(&mut self, metric: Metric) -> MetricId {
        *self.calls.metrics.entry(metric.name).or_insert_with(|| self.metrics.push(metric))
    }

    /// The row of a metric whose name says its kind and unit, as `CPUTIME (sec)` does.
    pub fn metric_row(&mut self, name: &str, description: &str) -> Metric {
        let MetricName { quantity, kind, unit } = MetricName::parse(name);
        let [name, description, quantity] = [name, description, quantity].map(|text| self.intern(text));
        Metric { name, description, kind, unit, quantity, ..Metric::default() }
    }

    /// Finds or adds a metric whose name says its kind and unit.
    pub fn named_metric(&mut self, name: &str, description: &str) -> MetricId {
        let metric = self.metric_row(name, description);
        self.metric(metric)
    }

    /// Adds a sample, and its cost if it has one.
    pub fn add_sample(&mut self, sample: Sample) {
        self.samples.push(sample);
        if let Some((metric, context)) = sample.metric.get().zip(sample.context.get()) {
            self.costs.push(Cost { track: sample.track, metric, context, value: sample.value });
        }
    }

    /// Puts scopes and contexts in their final order, and returns the new id of each context.
    /// [`Builder::finish`] does this; call it earlier only if ids are kept outside the builder,
    /// and add no context afterwards.
    pub fn sort_call_tree(&mut self) -> Vec<ContextId> {
        if self.calls.sorted_contexts == self.contexts.len() {
            return ids(0..self.contexts.len()).collect();
        }
        self.calls.scopes = HashMap::default();
        self.calls.contexts = HashTable::new();
        self.calls.sorted_contexts = self.contexts.len();

        let content = |row: &u32| {
            let Scope { kind, name, module, file, line, address, code, .. } = self.scopes.get(ScopeId(*row));
            let text = |id| self.strings.bytes(id);
            (kind, text(name), text(module), text(file), line, address, code)
        };
        let mut order: Vec<u32> = (0..self.scopes.len() as u32).collect();
        order.par_sort_by(|a, b| content(a).cmp(&content(b)));
        self.scopes.reorder(&order);
        self.renumber(Target::ScopeId, &positions(&order));

        let order = preorder(&self.contexts);
        self.contexts.reorder(&order);
        let positions = positions(&order);
        self.renumber(Target::ContextId, &positions);
        bytemuck::cast_vec(positions)
    }

    /// Sorts the costs, adds up those of one place in the order in which they came, and drops zeros.
    pub(crate) fn sum_costs(&mut self) {
        let costs = std::mem::take(&mut self.costs);
        let order = by_owner_then(&costs.track, |row| (costs.metric[row], costs.context[row]));
        let place = |row: &u32| Cost { value: 0.0, ..costs.get(*row as usize) };
        for rows in order.chunk_by(|a, b| place(a) == place(b)) {
            let value: f64 = rows.iter().map(|&row| costs.value[row as usize]).sum();
            if value != 0.0 && value.is_finite() {
                self.costs.push(Cost { value, ..place(&rows[0]) });
            }
        }
    }
}

/// The rows in preorder, with siblings sorted. Parents must precede their children.
fn preorder(contexts: &ContextDraft) -> Vec<u32> {
    let mut sizes = vec![1u32; contexts.len()];
    for (row, parent) in contexts.parent.iter().enumerate().rev() {
        if let Some(parent) = parent.get() {
            sizes[parent.index()] += sizes[row];
        }
    }
    // The roots are the family numbered 0.
    let families: Vec<ContextId> = contexts
        .parent
        .iter()
        .map(|parent| ContextId(parent.get().map_or(0, |parent| parent.0 + 1)))
        .collect();
    let by_family =
        by_owner_then(&families, |row| (contexts.scope[row], contexts.relation[row], contexts.site[row]));
    let mut next_in_family = vec![0u32; contexts.len() + 1];
    let mut order = vec![0; contexts.len()];
    for row in by_family {
        let family = families[row as usize].index();
        let position = next_in_family[family];
        order[position as usize] = row;
        next_in_family[family] += sizes[row as usize];
        next_in_family[row as usize + 1] = position + 1;
    }
    order
}
