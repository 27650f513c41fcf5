//! The tree as `experiment.xml` has it. There a line is no node of its own: it is a statement for
//! its cost, a call site for each call, and a wrapper around each inlined call.

use perfloom_model::vocabulary::entry;
use perfloom_model::*;

/// The frames that stand for entries.
const MAIN_ROOT: &str = "<program root>";

pub const THREAD_ROOT: &str = "<thread root>";

pub const PARTIAL_ROOT: &str = "<partial call paths>";

pub const IDLE_ROOT: &str = "<no activity>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A frame, an inlined function or a loop.
    Own,
    Statement,
    /// The call site or the inlining wrapper above the context.
    Wrapper,
}

/// The root is node 1, and has no element.
pub const ROOT: u32 = 1;

#[derive(Clone, Copy)]
pub struct Element {
    pub context: ContextId,
    pub role: Role,
    pub parent: u32,
}

#[derive(Clone, Copy)]
struct CallSite {
    address: u64,
    node: u32,
}

/// The values of one metric at one node.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct NodeValues {
    pub node: u32,
    pub inclusive: f64,
    pub exclusive: f64,
}

pub struct Elements {
    /// The elements in preorder, from node 2 on.
    pub list: Vec<Element>,
    /// For each context, its node in each role, or 0.
    nodes: Vec<[u32; 3]>,
}

pub fn root_name(profile: &Profile, scope: Scope) -> &'static str {
    match &profile.strings[scope.name] {
        entry::MAIN_THREAD => MAIN_ROOT,
        entry::OTHER_THREAD => THREAD_ROOT,
        _ => PARTIAL_ROOT,
    }
}

impl Elements {
    /// `is_sampled` says which contexts have a cost or a trace record of their own.
    pub fn of(profile: &Profile, is_sampled: &[bool]) -> Self {
        let contexts = &profile.contexts;
        let mut elements = Self { list: Vec::new(), nodes: vec![[0; 3]; contexts.len()] };
        // An entry needs no frame of its own above children that are such frames already.
        let mut has_frame = is_sampled.to_vec();
        let is_root_frame = |context: Context, entry: ContextId| {
            let entry = profile.scope_of(entry);
            entry.kind == ScopeKind::ENTRY
                && &profile.strings[profile.scopes.name[context.scope]] == root_name(profile, entry)
        };
        for context in contexts.rows() {
            if let Some(parent) = context.parent.get() {
                has_frame[parent.index()] |= !is_root_frame(context, parent);
            }
        }
        // For each context, this is the node that its children's elements go into.
        let mut holders = vec![ROOT; contexts.len()];
        // Calls from one address share a call site, so each context remembers its last one.
        let mut last_sites: Vec<Option<CallSite>> = vec![None; contexts.len()];
        for (id, context) in contexts.ids().zip(contexts.rows()) {
            let (at, kind) = (id.index(), profile.scopes.kind[context.scope]);
            let is_leaf = contexts.parent.get(at + 1).is_none_or(|next| next.get() != Some(id));
            let mut holder = context.parent.get().map_or(ROOT, |parent| holders[parent.index()]);
            if let Some(parent) =
                context.parent.get().filter(|_| context.relation != Relation::LEXICAL && holder != ROOT)
            {
                let last_site = &mut last_sites[parent.index()];
                let is_call = context.relation == Relation::CALL;
                holder = match last_site.filter(|site| is_call && site.address == context.site) {
                    Some(CallSite { node, .. }) => node,
                    None => elements.add(id, Role::Wrapper, holder),
                };
                elements.nodes[at][Role::Wrapper as usize] = holder;
                *last_site = is_call.then_some(CallSite { address: context.site, node: holder });
            } else if let Some(parent) = context.parent.get() {
                // A call site that is left cannot be entered again.
                last_sites[parent.index()] = None;
            }
            let has_element = match kind {
                ScopeKind::ENTRY => has_frame[at],
                ScopeKind::LINE => context.relation != Relation::LEXICAL,
                _ => true,
            };
            holders[at] = if has_element { elements.add(id, Role::Own, holder) } else { holder };
            if (is_sampled[at] || is_leaf) && holders[at] != ROOT {
                elements.add(id, Role::Statement, holders[at]);
            }
        }
        elements
    }

    fn add(&mut self, context: ContextId, role: Role, parent: u32) -> u32 {
        self.list.push(Element { context, role, parent });
        self.nodes[context.index()][role as usize] = self.last();
        self.last()
    }

    pub fn last(&self) -> u32 {
        ROOT + self.list.len() as u32
    }

    pub fn node(&self, context: ContextId, role: Role) -> Option<u32> {
        Some(self.nodes[context.index()][role as usize]).filter(|&node| node != 0)
    }

    /// The values of each node that has any, by rising node.
    pub fn values(&self, profile: &Profile, of_contexts: &[Propagated]) -> Vec<NodeValues> {
        let mut values = Vec::new();
        let mut add = |node: Option<u32>, inclusive, exclusive| {
            values.extend(node.map(|node| NodeValues { node, inclusive, exclusive }));
        };
        for &Propagated { context, point, inclusive, own_loop, .. } in of_contexts {
            let is_entry = profile.contexts.parent[context].get().is_none();
            add(is_entry.then_some(ROOT), inclusive, 0.0);
            add(self.node(context, Role::Wrapper), inclusive, 0.0);
            add(self.node(context, Role::Own), inclusive, own_loop);
            add(self.node(context, Role::Statement).filter(|_| point != 0.0), point, point);
        }
        // Only the root and call sites belong to several contexts, and neither has an exclusive value.
        values.sort_by_key(|value| value.node);
        values.dedup_by(|next, first| {
            let is_same = next.node == first.node;
            first.inclusive += if is_same { next.inclusive } else { 0.0 };
            is_same
        });
        values
    }
}
