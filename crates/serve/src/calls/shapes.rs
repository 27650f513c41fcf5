//! The four shapes in which the call tree is shown. A node of any of them is a set of contexts.

use std::collections::BTreeMap;

use perfloom_analysis::calls::{Grouping, frames, subtree_ends};
use perfloom_model::*;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "kebab-case"))]
pub enum Shape {
    /// Functions below their callers.
    Flame,
    /// The same with loops and lines, and apart by the line that calls.
    TopDown,
    BottomUp,
    /// Modules, their functions, and the lines of those.
    Flat,
}

impl Shape {
    pub const NAMED: [(&str, Self); 4] = [
        ("flame", Self::Flame),
        ("top-down", Self::TopDown),
        ("bottom-up", Self::BottomUp),
        ("flat", Self::Flat),
    ];
}

#[derive(Clone, Copy)]
pub struct Member {
    /// Its cost counts for the node.
    pub context: ContextId,
    /// It names the node. Bottom-up, it is a caller of `context`.
    pub shown: ContextId,
}

#[derive(Clone, Default)]
pub struct Node {
    /// By context. Only the root has none.
    pub members: Vec<Member>,
    pub depth: u32,
    /// The line that calls it, or with which it calls.
    pub site: Option<ScopeId>,
    /// It is a line whose callees are listed beside it, so only its own cost counts.
    pub is_bare: bool,
}

impl Node {
    /// It tells the node from its siblings, under every metric.
    pub fn key(&self) -> u32 {
        self.members.first().map_or(0, |member| member.context.0)
    }
}

/// What members must share to form one node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kin {
    Function(u32),
    Scope(ScopeId),
    Bare(ScopeId),
    Module(StrId),
}

pub struct Shapes {
    ends: Vec<u32>,
    frames: Vec<Option<ContextId>>,
    functions: Grouping,
}

impl Shapes {
    pub fn of(profile: &Profile) -> Self {
        Self { ends: subtree_ends(profile), frames: frames(profile), functions: Grouping::functions(profile) }
    }

    /// Each member's context, with whether it lies in no other's subtree. Only then is its inclusive value new.
    pub fn counted<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = (ContextId, bool)> + 'a {
        node.members.iter().scan(0, |covered, &Member { context, .. }| {
            let is_outermost = context.0 >= *covered;
            *covered = self.ends[context.index()].max(*covered);
            Some((context, is_outermost))
        })
    }

    /// The descendants of `above`, or of the root, that pass `stops` and have none above them that does.
    fn nearest(
        &self,
        above: Option<ContextId>,
        stops: impl Fn(ContextId) -> bool,
    ) -> impl Iterator<Item = ContextId> {
        let mut rest = above.map_or(0..self.ends.len() as u32, |above| above.0 + 1..self.ends[above.index()]);
        std::iter::from_fn(move || {
            let found = rest.by_ref().map(ContextId).find(|&context| stops(context))?;
            rest.start = self.ends[found.index()];
            Some(found)
        })
    }

    /// The keys of the flame graph's nodes from its root down to `context`.
    pub fn flame_keys(&self, profile: &Profile, context: ContextId) -> Vec<u32> {
        let holds =
            |member: &Member| (member.context.0..self.ends[member.context.index()]).contains(&context.0);
        let below = |node: &Node| {
            self.children(profile, Shape::Flame, node)
                .into_iter()
                .find(|child| child.members.iter().any(holds))
        };
        std::iter::successors(below(&Node::default()), below).map(|node| node.key()).collect()
    }

    pub fn children(&self, profile: &Profile, shape: Shape, node: &Node) -> Vec<Node> {
        let mut families: BTreeMap<(Kin, Option<ScopeId>), Vec<Member>> = BTreeMap::new();
        let mut add = |kin, site, context, shown| {
            families.entry((kin, site)).or_default().push(Member { context, shown })
        };
        let scope = |context: ContextId| profile.contexts.scope[context];
        let function =
            |context| self.functions.group_of(context).map_or(Kin::Scope(scope(context)), Kin::Function);
        let is_line = |context| profile.scope_of(context).kind == ScopeKind::LINE;
        let is_frame = |context| profile.is_frame(context);
        let all_frames = profile
            .contexts
            .ids()
            .filter(|&context| is_frame(context) && profile.contexts.parent[context].get().is_some());
        let members = node.members.iter().filter(|_| !node.is_bare);

        match (shape, node.depth) {
            (Shape::Flame | Shape::TopDown, 0) => {
                self.nearest(None, |_| true)
                    .for_each(|entry| add(Kin::Scope(scope(entry)), None, entry, entry));
            }
            (Shape::Flame, _) => {
                let callees = members.flat_map(|member| self.nearest(Some(member.context), is_frame));
                callees.for_each(|callee| add(function(callee), None, callee, callee));
            }
            (Shape::TopDown, _) => {
                for child in members.flat_map(|member| self.nearest(Some(member.context), |_| true)) {
                    let below = || self.nearest(Some(child), |_| true);
                    if is_line(child) && !is_frame(child) && below().all(is_frame) {
                        add(Kin::Bare(scope(child)), None, child, child);
                        below().for_each(|callee| {
                            add(Kin::Scope(scope(callee)), Some(scope(child)), callee, callee)
                        });
                    } else {
                        add(Kin::Scope(scope(child)), None, child, child);
                    }
                }
            }
            (Shape::BottomUp, 0) => all_frames.for_each(|frame| add(function(frame), None, frame, frame)),
            (Shape::BottomUp, _) => {
                for &Member { context, shown } in members {
                    let Some(parent) = profile.contexts.parent[shown].get() else { continue };
                    let caller = self.frames[parent.index()].unwrap_or(parent);
                    add(function(caller), is_line(parent).then(|| scope(parent)), context, caller);
                }
            }
            (Shape::Flat, 0) => all_frames
                .for_each(|frame| add(Kin::Module(profile.scope_of(frame).module), None, frame, frame)),
            (Shape::Flat, 1) => {
                members.for_each(|member| add(function(member.context), None, member.context, member.context))
            }
            (Shape::Flat, 2) => {
                let parts = members.flat_map(|member| {
                    self.nearest(Some(member.context), |part| is_line(part) || is_frame(part))
                });
                parts
                    .filter(|&part| !is_frame(part))
                    .for_each(|line| add(Kin::Scope(scope(line)), None, line, line));
            }
            (Shape::Flat, _) => {}
        }
        let nodes = families.into_iter().map(|((kin, site), mut members)| {
            members.sort_unstable_by_key(|member| member.context);
            Node { members, depth: node.depth + 1, site, is_bare: matches!(kin, Kin::Bare(_)) }
        });
        nodes.collect()
    }
}
