//! The call paths in a one-file page.

use perfloom_analysis::calls::{CostlyCode, metrics};
use perfloom_model::{MetricId, Profile, StrId};
use rayon::prelude::*;

use super::lines::{fill, line};
use crate::calls::{self, Costs, Paths, Shape, Shapes};
use crate::tiles::json;

/// The most nodes of a tree, and how many bytes of budget allow for each below that.
const NODE_LIMIT: usize = 8000;
const BYTES_PER_NODE: usize = 1000;

/// The page works out from a node's position which line holds its values per thread.
pub const NODES_PER_LINE: usize = 128;

/// Bounds nodes times threads, per tree.
const SPREAD_LIMIT: usize = 250_000;

/// The page's lines for one metric, or for one shape of its tree.
#[derive(Default)]
struct MetricLines {
    /// The trees, and the costs of source lines.
    trees: String,
    /// The values per thread, which are left out first.
    spreads: String,
    leaves_out_nodes: bool,
}

fn of_metric(profile: &Profile, shapes: &Shapes, metric: MetricId, budget: usize) -> MetricLines {
    let costs = Costs::of(profile, metric);
    let paths = Paths { profile, shapes, costs: &costs };
    let id = metric.0;
    let node_limit = NODE_LIMIT.min(budget / BYTES_PER_NODE);
    let spread_nodes =
        (SPREAD_LIMIT / profile.sampled_tracks().count().max(1)).next_multiple_of(NODES_PER_LINE);
    let of_shape = |(name, shape)| {
        let tree = paths.tree(shape, &Default::default(), node_limit);
        let spreads = paths.per_thread(&tree.nodes[..tree.nodes.len().min(spread_nodes)]);
        let spread_line = |(number, values)| line(&format!("spread/{id}.{name}.{number}"), &json(&values));
        MetricLines {
            trees: line(&format!("tree/{id}.{name}"), &json(&tree)),
            spreads: spreads.chunks(NODES_PER_LINE).enumerate().map(spread_line).collect(),
            leaves_out_nodes: tree.nodes.len() >= node_limit.min(spread_nodes) || tree.has_folded_rows(),
        }
    };
    let mut all =
        MetricLines { trees: line(&format!("lines/{id}"), &paths.lines()), ..MetricLines::default() };
    for shape in Shape::NAMED.into_par_iter().map(of_shape).collect::<Vec<_>>() {
        all.trees += &shape.trees;
        all.spreads += &shape.spreads;
        all.leaves_out_nodes |= shape.leaves_out_nodes;
    }
    all
}

/// Adds what fits into `limit`, the most telling first. Returns a sentence if that is not all.
pub fn add(profile: &Profile, lines: &mut String, limit: usize) -> Option<String> {
    let metrics = metrics(profile);
    let (&first, others) = metrics.split_first()?;
    let shapes = Shapes::of(profile);
    let room = limit.saturating_sub(lines.len());
    let of_first = of_metric(profile, &shapes, first, room);
    let mut is_whole = !of_first.leaves_out_nodes;
    *lines += &line("threads", &calls::threads(profile));
    *lines += &of_first.trees;

    let code = CostlyCode::of(profile);
    let files: Vec<StrId> = code.files().collect();
    let source = |(): &mut (), &file: &StrId| {
        let excerpts = calls::excerpts(profile, &code, file);
        let name = format!("source/{}", file.0);
        (if excerpts.is_empty() { String::new() } else { line(&name, &json(&excerpts)) }, ())
    };
    is_whole &= fill(lines, limit, &files, || (), source).len() == files.len();
    let mut add_if_room =
        |more: &str| (lines.len() + more.len() <= limit).then(|| lines.push_str(more)).is_some();
    is_whole &= add_if_room(&of_first.spreads);
    for &metric in others {
        let MetricLines { trees, spreads, leaves_out_nodes } = of_metric(profile, &shapes, metric, room);
        if !add_if_room(&trees) {
            is_whole = false;
            break;
        }
        is_whole &= add_if_room(&spreads) && !leaves_out_nodes;
    }
    (!is_whole).then(|| "Of the call paths, it keeps the costliest.".to_owned())
}
