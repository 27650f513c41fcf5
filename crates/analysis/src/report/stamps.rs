//! The sections on nested spans and on marks.

use std::cmp::Reverse;

use foldhash::HashMap;
use perfloom_model::*;

use super::page::{Page, TOP};
use crate::Options;
use crate::stamps::leak;
use crate::stamps::ranges::Ranges;
use crate::units::{bytes, count, counted, duration};

/// The tree is cut to this many lines, unless the user set what to hide.
const TREE_LINES: usize = 24;

#[derive(Default)]
struct Node {
    label: LabelId,
    depth: usize,
    calls: u64,
    total: Nanos,
    self_time: Nanos,
    longest: Nanos,
    children: Vec<usize>,
}

/// The spans of all threads, summed by their path of names. Node 0 is above them all.
fn paths(profile: &Profile) -> Vec<Node> {
    let spans = &profile.spans;
    let mut nodes = vec![Node::default()];
    let mut by_path: HashMap<(usize, LabelId), usize> = HashMap::default();
    for track in profile.shown_tracks().filter(|&track| profile.tracks.kind[track] == TrackKind::THREAD) {
        let first = profile.spans_of(track).next().map_or(0, Id::index);
        let mut node_of: Vec<u32> = Vec::with_capacity(profile.spans_of(track).len());
        for Span { label, start, end, parent, self_time, .. } in
            profile.spans_of(track).map(|span| spans.get(span))
        {
            let above = parent.get().and_then(|parent| node_of.get(parent.index() - first));
            let above = above.map_or(0, |&node| node as usize);
            let at = *by_path.entry((above, label)).or_insert_with(|| {
                let new = nodes.len();
                nodes[above].children.push(new);
                nodes.push(Node { label, depth: nodes[above].depth + 1, ..Node::default() });
                new
            });
            node_of.push(at as u32);
            let node = &mut nodes[at];
            node.calls += 1;
            node.longest = node.longest.max(end - start);
            node.total = node.total.saturating_add(end - start);
            node.self_time = node.self_time.saturating_add(self_time);
        }
    }
    nodes
}

pub fn tree(profile: &Profile, options: &Options, page: &mut Page) {
    let nodes = paths(profile);
    if options.shortest_shown.is_none() && nodes.iter().all(|node| node.depth <= 1) {
        return;
    }
    let mut totals: Vec<Nanos> = nodes.iter().map(|node| node.total).collect();
    totals.sort_unstable_by_key(|&total| Reverse(total));
    let is_shown = |node: &Node| match options.shortest_shown {
        Some(shortest) => node.longest > shortest,
        None => totals.get(TREE_LINES).is_none_or(|&least| node.total > least),
    };
    let (mut rows, mut pending) = (Vec::new(), vec![0]);
    while let Some(node) = pending.pop().map(|at| &nodes[at]) {
        let first = pending.len();
        pending.extend(node.children.iter().rev().filter(|&&child| is_shown(&nodes[child])));
        pending[first..].sort_by_key(|&child| nodes[child].total);
        if node.depth > 0 {
            let name = format!(
                "{}{}",
                "  ".repeat(node.depth.min(24) - 1),
                &profile.strings[profile.labels.name[node.label]]
            );
            rows.push([duration(node.total), duration(node.self_time), count(node.calls), name]);
        }
    }
    let (shown, all) = (rows.len(), nodes.len() - 1);
    if all > 0 {
        page.heading("Spans by path, summed over threads");
        page.table(["total", "self", "count", "<name"], rows);
        page.rest(all, shown, "spans");
    }
}

pub fn marks(profile: &Profile, options: &Options, page: &mut Page) {
    if profile.marks.is_empty() {
        return;
    }
    let ranges = Ranges::of(profile, options.ranges.as_deref());
    let (mut totals, leak) = (ranges.totals(), leak::steepest(profile));
    if totals.is_empty() && ranges.unmatched.is_empty() && leak.is_none() {
        return;
    }
    page.heading("Stamps");
    if let Some(leak) = leak {
        let change = if leak.bytes_per_event < 0.0 { "falls" } else { "grows" };
        let (amount, events) = (bytes(leak.bytes_per_event.abs()), counted(leak.events as u64, "event"));
        page.line(&format!(
            "Memory {change} by {amount} per event, over {events} that begin at {}.",
            leak.stamp
        ));
    }
    totals.sort_by_key(|totals| Reverse(totals.total));
    if !totals.is_empty() {
        let rows = totals
            .iter()
            .take(TOP)
            .map(|row| [duration(row.total), count(row.count), duration(row.max), row.label.to_owned()]);
        page.table(["total", "count", "longest", "<range"], rows);
        page.rest(totals.len(), TOP, "ranges");
    }
    if !ranges.unmatched.is_empty() {
        let unmatched = ranges.unmatched.iter().take(TOP).map(|(label, marks)| format!("{label} ({marks})"));
        page.line(&format!(
            "Stamps that lack their other end: {}.",
            unmatched.collect::<Vec<_>>().join(", ")
        ));
    }
}
