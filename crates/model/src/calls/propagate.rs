//! From the costs at some contexts to the values of all that lie above them.

use crate::codes::{Relation, ScopeKind};
use crate::ids::{ContextId, Id};
use crate::profile::Profile;

/// The values of one metric at one context.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Propagated {
    pub context: ContextId,
    /// Measured at exactly this context.
    pub point: f64,
    /// With everything below it.
    pub inclusive: f64,
    /// With what lies inside it, up to any call or inlined call.
    pub exclusive: f64,
    /// As `exclusive`, but a loop leaves out the loops inside it.
    pub own_loop: f64,
}

impl Profile {
    /// The values of each context that has a cost at or below it, in preorder. `costs` must ascend
    /// by context. The time taken follows the size of the result, and not that of the tree.
    pub fn propagate(&self, costs: impl IntoIterator<Item = (ContextId, f64)>) -> Vec<Propagated> {
        let (parents, relations) = (&*self.contexts.parent, &*self.contexts.relation);
        let is_loop = |context: ContextId| self.scopes.kind[self.contexts.scope[context]] == ScopeKind::LOOP;
        // `open` holds the positions in `values` of the last cost's context and its ancestors.
        let close = |open: &mut Vec<usize>, values: &mut [Propagated]| {
            let Some(child) = open.pop().map(|child| values[child]) else { return };
            let Some(parent) = open.last().map(|&parent| &mut values[parent]) else { return };
            parent.inclusive += child.inclusive;
            if relations[child.context.index()] == Relation::LEXICAL {
                parent.exclusive += child.exclusive;
                if !(is_loop(child.context) && is_loop(parent.context)) {
                    parent.own_loop += child.exclusive;
                }
            }
        };
        let (mut values, mut open, mut unopened) = (Vec::<Propagated>::new(), Vec::new(), Vec::new());
        for (context, cost) in costs {
            // In preorder an ancestor has the lower id, so the higher of two cannot be the common one.
            let mut ancestor = Some(context);
            loop {
                let last = open.last().map(|&last: &usize| values[last].context);
                match ancestor.filter(|_| ancestor > last) {
                    Some(new) => {
                        unopened.push(new);
                        ancestor = parents[new.index()].get();
                    }
                    None if ancestor < last => close(&mut open, &mut values),
                    None => break,
                }
            }
            for context in unopened.drain(..).rev() {
                open.push(values.len());
                values.push(Propagated { context, ..Propagated::default() });
            }
            if let Some(here) = open.last().map(|&here| &mut values[here]) {
                for value in [&mut here.point, &mut here.inclusive, &mut here.exclusive, &mut here.own_loop] {
                    *value += cost;
                }
            }
        }
        while !open.is_empty() {
            close(&mut open, &mut values);
        }
        values
    }
}
