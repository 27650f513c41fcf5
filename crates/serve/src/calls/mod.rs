//! The call paths of one metric, as the page asks for them: the costliest part of a tree, the values
//! of a node per thread, and the cost of each source line.

mod shapes;

use std::borrow::Cow;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::{HashMap, HashSet};
use perfloom_analysis::calls::{self, Grouping, Totals};
use perfloom_model::*;
use serde::Serialize;

pub use shapes::{Node, Shape, Shapes};

use crate::scene::listing_order;
use crate::tiles::json;

/// Of more children, the costliest are listed.
const CHILD_LIMIT: usize = 1000;

/// Bottom-up, a recursive function has all its contexts at every level. So unfolding stops when the nodes
/// hold this many members, and this many more for each context.
const MEMBER_LIMIT: (usize, usize) = (1 << 21, 16);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricEntry<'a> {
    id: u32,
    name: &'a str,
    description: &'a str,
    seconds_per_unit: Option<f64>,
}

pub fn metric_entries(profile: &Profile) -> Vec<MetricEntry<'_>> {
    let entry = |id: MetricId| {
        let (name, description) =
            (calls::metric_name(profile, id), &profile.strings[profile.metrics.description[id]]);
        MetricEntry { id: id.0, name, description, seconds_per_unit: calls::seconds_per_unit(name) }
    };
    calls::metrics(profile).into_iter().map(entry).collect()
}

fn sampled_in_order(profile: &Profile) -> Vec<TrackId> {
    let mut tracks: Vec<TrackId> = profile.sampled_tracks().collect();
    tracks.sort_by_cached_key(|&track| listing_order(profile, track));
    tracks
}

/// The name and the rank of each thread that [`Paths::per_thread`] has a value for.
pub fn threads(profile: &Profile) -> Vec<u8> {
    let thread = |track| (profile.track_name(track), profile.tracks.rank[track].get().map(|rank| rank.0));
    json(&sampled_in_order(profile).into_iter().map(thread).collect::<Vec<_>>())
}

/// `None` unless the profile names `file` and it was found.
pub fn source(profile: &Profile, file: StrId) -> Option<Vec<u8>> {
    calls::source_text(profile, file).map(|text| json(&text))
}

/// Seven digits say all that sampling can, and keep the answers short.
fn rounded(value: f64) -> f32 {
    value as f32
}

#[derive(Serialize)]
struct Place<'a> {
    file: u32,
    path: &'a str,
    line: u32,
}

#[derive(Serialize)]
struct Row<'a> {
    /// The position of a row before it; none for the children of the node that was asked for.
    parent: Option<usize>,
    key: u32,
    name: Cow<'a, str>,
    kind: &'static str,
    module: &'a str,
    total: f32,
    own: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<Place<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    site: Option<Place<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hot: bool,
    /// It has children that are not in this answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    more: bool,
}

#[derive(Serialize)]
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

    /// Inclusive and exclusive.
    fn values(self, node: &Node) -> (f64, f64) {
        let Totals { inclusive, exclusive, .. } = &self.costs.totals;
        let (total, own) =
            self.shapes.counted(node).fold((0.0, 0.0), |(total, own), (context, is_outermost)| {
                (
                    total + if is_outermost { inclusive[context.index()] } else { 0.0 },
                    own + exclusive[context.index()],
                )
            });
        (if node.is_bare { own } else { total }, own)
    }

    /// Those that have a cost, the costliest first. Bottom-up, that is by a function's own cost.
    fn children(self, shape: Shape, node: &Node) -> Vec<(Node, (f64, f64))> {
        let children = self.shapes.children(self.profile, shape, node).into_iter();
        let mut valued: Vec<_> =
            children.map(|child| (self.values(&child), child)).filter(|child| child.0.0 != 0.0).collect();
        let order =
            |&(total, own): &(f64, f64)| if shape == Shape::BottomUp { [own, total] } else { [total, own] };
        valued.sort_by(|a, b| order(&b.0).partial_cmp(&order(&a.0)).unwrap_or(std::cmp::Ordering::Equal));
        valued.into_iter().map(|(values, child)| (child, values)).collect()
    }

    fn row(self, shape: Shape, parent: Option<usize>, node: &Node, (total, own): (f64, f64)) -> Row<'a> {
        let (profile, inclusive) = (self.profile, &self.costs.totals.inclusive);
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

    /// About `limit` nodes below `root`. The hot path is unfolded first, then the costliest.
    pub fn tree(self, shape: Shape, root: &Node, limit: usize) -> Tree<'a> {
        let mut tree = Tree { total: self.costs.totals.total, rows: Vec::new(), nodes: Vec::new() };
        let mut folded = BinaryHeap::from([((false, 0), None)]);
        let mut room = MEMBER_LIMIT.0 + MEMBER_LIMIT.1 * self.profile.contexts.len();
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
        let mut files = BTreeMap::<u32, Vec<(u32, f32, f32)>>::new();
        for group in Grouping::lines(self.profile).sums(&self.costs.totals) {
            let Scope { file, line, .. } = self.profile.scope_of(group.example);
            files.entry(file.0).or_default().push((line, rounded(group.inclusive), rounded(group.exclusive)));
        }
        json(&files)
    }
}
