//! The call paths in a one-file page.

use perfloom_analysis::calls::metrics;
use perfloom_model::{MetricId, Profile};
use rayon::prelude::*;

use super::answers::{fill, line};
use crate::calls::{self, Costs, Paths, Shape, Shapes};
use crate::tiles::json;

/// The most nodes of a tree, and how many bytes of budget allow for each below that.
const NODE_LIMIT: usize = 8000;
const BYTES_PER_NODE: usize = 1000;

/// The page works out from a node's position which line holds its values per thread.
const NODES_PER_LINE: usize = 128;

/// Bounds nodes times threads, per tree.
const SPREAD_LIMIT: usize = 250_000;

/// The lines of one metric: its trees and source lines, and then its values per thread. Also whether
/// they leave nothing out.
fn of_metric(profile: &Profile, shapes: &Shapes, metric: MetricId, budget: usize) -> (String, String, bool) {
    let costs = Costs::of(profile, metric);
    let (paths, id) = (Paths { profile, shapes, costs: &costs }, metric.0);
    let spread_nodes =
        (SPREAD_LIMIT / profile.sampled_tracks().count().max(1)).next_multiple_of(NODES_PER_LINE);
    let of_shape = |(name, shape)| {
        let limit = NODE_LIMIT.min(budget / BYTES_PER_NODE);
        let tree = paths.tree(shape, &Default::default(), limit);
        let spreads = paths.per_thread(&tree.nodes[..tree.nodes.len().min(spread_nodes)]);
        let spreads = spreads.chunks(NODES_PER_LINE).enumerate();
        let spreads =
            spreads.map(|(number, values)| line(&format!("spread/{id}.{name}.{number}"), &json(&values)));
        (
            line(&format!("tree/{id}.{name}"), &json(&tree)),
            spreads.collect(),
            tree.nodes.len() < limit.min(spread_nodes) && !tree.has_folded_rows(),
        )
    };
    let made: Vec<(String, String, bool)> = Shape::NAMED.into_par_iter().map(of_shape).collect();
    made.into_iter()
        .fold((line(&format!("lines/{id}"), &paths.lines()), String::new(), true), |all, shape| {
            (all.0 + &shape.0, all.1 + &shape.1, all.2 && shape.2)
        })
}

/// Adds what fits into `limit`, the most telling first. Returns a sentence if that is not all.
pub fn add(profile: &Profile, lines: &mut String, limit: usize) -> Option<String> {
    let metrics = metrics(profile);
    let (&first, others) = metrics.split_first()?;
    let (shapes, room) = (Shapes::of(profile), limit.saturating_sub(lines.len()));
    let (trees, spreads, mut is_whole) = of_metric(profile, &shapes, first, room);
    *lines += &(line("threads", &calls::threads(profile)) + &trees);

    let source = |(): &mut (), &file: &_| {
        (
            calls::source(profile, file)
                .map(|text| line(&format!("source/{}", file.0), &text))
                .unwrap_or_default(),
            (),
        )
    };
    is_whole &= fill(lines, limit, &profile.sources.file, || (), source).len() == profile.sources.len();
    let mut add_if_room =
        |more: &str| (lines.len() + more.len() <= limit).then(|| lines.push_str(more)).is_some();
    is_whole &= add_if_room(&spreads);
    for &metric in others {
        let (trees, spreads, is_all) = of_metric(profile, &shapes, metric, room);
        if !add_if_room(&trees) {
            is_whole = false;
            break;
        }
        is_whole &= add_if_room(&spreads) && is_all;
    }
    (!is_whole).then(|| "Of the call paths, it keeps the costliest.".to_owned())
}
