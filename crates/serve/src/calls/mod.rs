//! The call paths of one metric, as the page asks for them: the costliest part of a tree, the values
//! of a node per thread, and the cost of each source line.

mod shapes;

use std::borrow::Cow;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::{HashMap, HashSet};
use perfloom_analysis::calls::{self, CostlyCode, Grouping, Totals};
use perfloom_model::*;
use serde::Serialize;

pub use shapes::{Node, Shape, Shapes};

use crate::scene::listing_order;
use crate::tiles::json;

/// Of more children, the costliest are listed.
const CHILD_LIMIT: usize = 1000;

/// Bottom-up, a recursive function has all its contexts at every level. So unfolding stops when the nodes
/// hold this many members, and some more for each context of the profile.
const MEMBER_LIMIT: usize = 1 << 21;
const MORE_MEMBERS_PER_CONTEXT: usize = 16;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Metric"))]
#[serde(rename_all = "camelCase")]
pub struct MetricEntry<'a> {
    id: u32,
    name: &'a str,
    description: &'a str,
    seconds_per_unit: Option<f64>,
}

pub fn metric_entries(profile: &Profile) -> Vec<MetricEntry<'_>> {
    let entry = |id: MetricId| {
        let name = calls::metric_name(profile, id);
        let description = &profile.strings[profile.metrics.description[id]];
        MetricEntry { id: id.0, name, description, seconds_per_unit: profile.metrics.unit[id].seconds() }
    };
    calls::metrics(profile).into_iter().map(entry).collect()
}

fn sampled_in_order(profile: &Profile) -> Vec<TrackId> {
    let mut tracks: Vec<TrackId> = profile.sampled_tracks().collect();
    tracks.sort_by_cached_key(|&track| listing_order(profile, track));
    tracks
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Thread<'a> {
    name: &'a str,
    rank: Option<u32>,
}

/// The threads that [`Paths::per_thread`] has a value for.
pub fn threads(profile: &Profile) -> Vec<u8> {
    let thread = |track| Thread {
        name: profile.track_name(track),
        rank: profile.tracks.rank[track].get().map(|rank| rank.0),
    };
    json(&sampled_in_order(profile).into_iter().map(thread).collect::<Vec<_>>())
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LineCost {
    line: u32,
    total: f32,
    own: f32,
}

/// Lines that follow each other in a source file.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Excerpt {
    first_line: u32,
    lines: Vec<String>,
}

/// The functions of `file` that have cost. There are none unless the profile names it and it may be shown.
pub fn excerpts(profile: &Profile, code: &CostlyCode, file: StrId) -> Vec<Excerpt> {
    let excerpts = code.excerpts(profile, file).into_iter();
    excerpts.map(|calls::Excerpt { first_line, lines }| Excerpt { first_line, lines }).collect()
}

/// Seven digits say all that sampling can, and keep the answers short.
fn rounded(value: f64) -> f32 {
    value as f32
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SourcePlace"))]
pub struct Place<'a> {
    file: u32,
    path: &'a str,
    line: u32,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "CallRow"))]
pub struct Row<'a> {
    /// The position of a row before it; none for the children of the node that was asked for.
    parent: Option<usize>,
    /// It tells the row from its siblings, under every metric.
    key: u32,
    name: Cow<'a, str>,
    kind: &'static str,
    module: &'a str,
    total: f32,
    own: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    place: Option<Place<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    site: Option<Place<'a>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    hot: bool,
    /// It has children that are not in this answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    more: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "CallRows"))]
pub struct Tree<'a> {
    total: f64,
    rows: Vec<Row<'a>>,
    /// By row.
    #[serde(skip)]
    pub nodes: Vec<Node>,
}

impl Tree<'_> {
    pub fn has_folded_rows(&self) -> bool {
        self.rows.iter().any(|row| row.more)
    }
}

/// A node's inclusive and exclusive value.
#[derive(Clone, Copy, Default)]
struct Values {
    total: f64,
    own: f64,
}

pub struct Costs {
    pub metric: MetricId,
    totals: Totals,
    /// The hot path, and where it ends.
    hot: HashSet<ContextId>,
    hottest: Option<ContextId>,
}

/// One metric with what all metrics share.
#[derive(Clone, Copy)]
pub struct Paths<'a> {
    pub profile: &'a Profile,
    pub shapes: &'a Shapes,
    pub costs: &'a Costs,
}

impl Costs {
    pub fn of(profile: &Profile, metric: MetricId) -> Self {
        let totals = Totals::of_metric(profile, metric);
        let path: Vec<ContextId> = calls::hot_path(profile, &totals).into_iter().map(|step| step.0).collect();
        Self { metric, totals, hottest: path.last().copied(), hot: path.into_iter().collect() }
    }
}

impl<'a> Paths<'a> {
    /// The node that `keys` lead to from the root.
    pub fn find(self, shape: Shape, keys: &[u32]) -> Option<Node> {
        keys.iter().try_fold(Node::default(), |node, &key| {
            self.shapes.children(self.profile, shape, &node).into_iter().find(|child| child.key() == key)
        })
    }

    fn values(self, node: &Node) -> Values {
        let Totals { inclusive, exclusive, .. } = &self.costs.totals;
        let mut values = Values::default();
        for (context, is_outermost) in self.shapes.counted(node) {
            values.own += exclusive[context.index()];
            if is_outermost {
                values.total += inclusive[context.index()];
            }
        }
        if node.is_bare {
            values.total = values.own;
        }
        values
    }

    /// Those that have a cost, the costliest first. Bottom-up, that is by a function's own cost.
    fn children(self, shape: Shape, node: &Node) -> Vec<(Node, Values)> {
        let children = self.shapes.children(self.profile, shape, node).into_iter();
        let with_values = |child: Node| {
            let values = self.values(&child);
            (values.total != 0.0).then_some((child, values))
        };
        let mut valued: Vec<(Node, Values)> = children.filter_map(with_values).collect();
        let order = |&Values { total, own }: &Values| {
            if shape == Shape::BottomUp { [own, total] } else { [total, own] }
        };
        valued.sort_by(|(_, a), (_, b)| order(b).partial_cmp(&order(a)).unwrap_or(std::cmp::Ordering::Equal));
        valued
    }

    fn row(self, shape: Shape, parent: Option<usize>, node: &Node, Values { total, own }: Values) -> Row<'a> {
        let profile = self.profile;
        let inclusive = &self.costs.totals.inclusive;
        let costliest = node
            .members
            .iter()
            .max_by(|a, b| inclusive[a.context.index()].total_cmp(&inclusive[b.context.index()]));
        let shown = costliest.map_or(ContextId(0), |member| member.shown);
        let Context { scope, relation, .. } = profile.contexts.get(shown);
        let place = |scope| {
            let Scope { file, line, .. } = profile.scopes.get(scope);
            (file != StrId::EMPTY).then(|| Place { file: file.0, path: &profile.strings[file], line })
        };
        let module = profile.base_name(profile.scopes.module[scope]);
        let is_hot = |context| {
            if node.is_bare { self.costs.hottest == Some(context) } else { self.costs.hot.contains(&context) }
        };
        let row = Row {
            parent,
            key: node.key(),
            name: profile.scope_title(scope),
            kind: if relation == Relation::INLINED { "inlined" } else { profile.scopes.kind[scope].name() },
            module,
            total: rounded(total),
            own: rounded(own),
            place: place(scope),
            site: node.site.and_then(place),
            hot: shape == Shape::TopDown && node.members.iter().any(|member| is_hot(member.context)),
            more: false,
        };
        match (shape, node.depth) {
            (Shape::Flat, 1) => {
                let name = if module.is_empty() { "no module" } else { module }.into();
                Row { name, kind: "module", module: "", place: None, ..row }
            }
            _ => row,
        }
    }

    /// LaneInfo `limit` nodes below `root`. The hot path is unfolded first, then the costliest.
    pub fn tree(self, shape: Shape, root: &Node, limit: usize) -> Tree<'a> {
        let mut tree = Tree { total: self.costs.totals.total, rows: Vec::new(), nodes: Vec::new() };
        let mut folded = BinaryHeap::from([((false, 0), None)]);
        let mut room = MEMBER_LIMIT + MORE_MEMBERS_PER_CONTEXT * self.profile.contexts.len();
        while let Some((_, parent)) = folded.pop() {
            let children = self.children(shape, parent.map_or(root, |parent: usize| &tree.nodes[parent]));
            let is_full = tree.rows.len() >= limit || room == 0;
            if let Some(parent) = parent.filter(|&parent| is_full && !tree.rows[parent].hot) {
                tree.rows[parent].more = !children.is_empty();
                continue;
            }
            for (node, values) in children.into_iter().take(CHILD_LIMIT.min(limit)) {
                let row = self.row(shape, parent, &node, values);
                let weight = if shape == Shape::BottomUp { row.own + row.total / 1e3 } else { row.total };
                // The bits of floats without a sign have the order of their values.
                folded.push(((row.hot, weight.abs().to_bits()), Some(tree.rows.len())));
                room = room.saturating_sub(node.members.len());
                tree.rows.push(row);
                tree.nodes.push(node);
            }
        }
        tree
    }

    /// For each of `nodes`, its inclusive value on each sampled thread.
    pub fn per_thread(self, nodes: &[Node]) -> Vec<Vec<f32>> {
        let mut counting = HashMap::<ContextId, Vec<usize>>::default();
        for (position, node) in nodes.iter().enumerate() {
            let counted = self.shapes.counted(node).filter(|&(_, is_outermost)| is_outermost || node.is_bare);
            counted.for_each(|(context, _)| counting.entry(context).or_default().push(position));
        }
        let mut all = vec![Vec::new(); nodes.len()];
        for track in sampled_in_order(self.profile) {
            let mut sums = vec![0.0; nodes.len()];
            for values in self.profile.propagate(self.profile.costs_in(track, self.costs.metric)) {
                for &node in counting.get(&values.context).into_iter().flatten() {
                    sums[node] += if nodes[node].is_bare { values.exclusive } else { values.inclusive };
                }
            }
            all.iter_mut().zip(sums).for_each(|(of_node, sum)| of_node.push(rounded(sum)));
        }
        all
    }

    /// By file: each line that has a cost, with its inclusive and its exclusive value.
    pub fn lines(self) -> Vec<u8> {
        let mut files = BTreeMap::<u32, Vec<LineCost>>::new();
        for group in Grouping::lines(self.profile).sums(&self.costs.totals) {
            let Scope { file, line, .. } = self.profile.scope_of(group.example);
            let cost = LineCost { line, total: rounded(group.inclusive), own: rounded(group.exclusive) };
            files.entry(file.0).or_default().push(cost);
        }
        json(&files)
    }
}
