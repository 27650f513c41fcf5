//! What both kinds of database need in order to be read: their values are sums over subtrees, and
//! their trees have siblings that read alike.

use foldhash::HashMap;
use perfloom_model::*;

/// A value of one metric at one node of a database's tree.
#[derive(Clone, Copy)]
pub struct NodeValue {
    pub metric: MetricId,
    pub node: u32,
    pub value: f64,
}

/// A part of a node's own cost: its sum, or the negated sum of one of its children.
struct Term {
    part: NodeValue,
    is_own_sum: bool,
}

/// Takes sums apart into the cost at each node. `parent` gives the node whose sum includes a
/// node's. What is left within `rounding` of a sum, as a share of it, is no cost.
pub fn own_costs(
    sums: impl Iterator<Item = NodeValue>,
    parent: impl Fn(MetricId, u32) -> Option<u32>,
    rounding: f64,
) -> Vec<NodeValue> {
    let mut terms = Vec::new();
    for sum in sums.filter(|sum| sum.value != 0.0 && sum.value.is_finite()) {
        terms.push(Term { part: sum, is_own_sum: true });
        if let Some(node) = parent(sum.metric, sum.node) {
            terms.push(Term { part: NodeValue { node, value: -sum.value, ..sum }, is_own_sum: false });
        }
    }
    let key = |term: &Term| (term.part.metric, term.part.node);
    terms.sort_by_key(key);
    let cost = |terms: &[Term]| {
        let sum = terms.iter().find(|term| term.is_own_sum)?.part;
        let rest: f64 = terms.iter().map(|term| term.part.value).sum();
        (rest.abs() > rounding * sum.value.abs()).then_some(NodeValue { value: rest, ..sum })
    };
    terms.chunk_by(|a, b| key(a) == key(b)).filter_map(cost).collect()
}

/// Keeps equal siblings apart by numbering them.
#[derive(Default)]
pub struct Siblings(HashMap<(ContextId, ScopeId, Relation), u64>);

impl Siblings {
    pub fn add(
        &mut self,
        builder: &mut Builder,
        parent: ContextId,
        relation: Relation,
        scope: ScopeId,
    ) -> ContextId {
        let count = self.0.entry((parent, scope, relation)).or_default();
        *count += 1;
        builder.step(parent, Step { site: *count - 1, ..Step::new(relation, scope) })
    }
}
