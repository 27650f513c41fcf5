//! The utilization of each group of tracks as steps, per node and over all nodes.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;

use perfloom_analysis::view::{Group, busy_intervals};
use perfloom_model::*;
use rayon::prelude::*;

use super::names;
use super::tsv::{Cells, table};
use crate::slot::Slot;

const MOST_KEPT_SHARES: usize = 1024;

/// The times at which the union of `intervals` begins and ends.
fn changes(intervals: Vec<Range<Nanos>>) -> Vec<(Nanos, i64)> {
    let mut edges: Vec<_> = intervals
        .into_iter()
        .flat_map(|Range { start, end }| [(start.max(0), 1), (end.max(0), -1)])
        .collect();
    edges.sort_unstable();
    let mut open = 0;
    let at_once = edges.chunk_by(|a, b| a.0 == b.0).map(|at_once| {
        let was_busy = open > 0;
        open += at_once.iter().map(|edge| edge.1).sum::<i64>();
        (at_once[0].0, i64::from(open > 0) - i64::from(was_busy))
    });
    at_once.filter(|change| change.1 != 0).collect()
}

/// A step comes wherever one of `slots` changes. Channels count as wholly busy while any is.
fn steps(profile: &Profile, slots: &[&Slot]) -> Vec<(Nanos, f64)> {
    let Track { group: name, kind, .. } = slots[0].track(profile);
    if kind == TrackKind::MEMORY {
        let tracks = slots.iter().flat_map(|slot| slot.tracks.clone()).collect();
        let (levels, room) = Group { name, kind, tracks }.bytes_held(profile);
        return levels.into_iter().map(|(time, bytes)| (time, bytes / room.max(1.0))).collect();
    }
    let count = if kind == TrackKind::CHANNEL { 1.0 } else { slots.len() as f64 };
    let busy = |slot: &Slot| slot.tracks.iter().flat_map(|&track| busy_intervals(profile, track)).collect();
    let mut all: Vec<(Nanos, i64)> = slots.iter().flat_map(|slot| changes(busy(slot))).collect();
    all.sort_unstable();
    let mut running = 0;
    let steps = all.chunk_by(|a, b| a.0 == b.0).map(|at_once| {
        running += at_once.iter().map(|change| change.1).sum::<i64>();
        (at_once[0].0, (running as f64 / count).min(1.0))
    });
    steps.collect()
}

/// Returns the names of the groups of each node, as `utils.json` lists them.
pub fn write(
    profile: &Profile,
    slots: &[Slot],
    directory: &Path,
) -> io::Result<BTreeMap<String, Vec<String>>> {
    let mut groups: BTreeMap<(String, String), Vec<&Slot>> = BTreeMap::new();
    for slot in slots {
        let Track { kind, rank, peer, .. } = slot.track(profile);
        let name = match (kind, names::group(profile, slot.tracks[0])) {
            (TrackKind::CHANNEL, _) => "Channel".to_owned(),
            (_, name) if name.is_empty() => "Other".to_owned(),
            (_, name) => names::file_name(&name),
        };
        let nodes = [rank, peer].into_iter().filter_map(Maybe::get).map(|rank| rank.to_string());
        for node in nodes.chain(["all".to_owned()]) {
            groups.entry((node, name.clone())).or_default().push(slot);
        }
    }
    groups.retain(|_, group| group.iter().any(|slot| !slot.rows.is_empty()));
    groups.par_iter().try_for_each(|((node, name), group)| {
        let mut out = table(&directory.join(format!("tsv/{node} ({name})_util.tsv")), "time count")?;
        // A group of processors has few distinct shares, and rounding one exactly is slow.
        let (mut cells, mut texts) = (Cells::default(), foldhash::HashMap::default());
        for (time, share) in [(0, 0.0)].into_iter().chain(steps(profile, group)) {
            if texts.len() > MOST_KEPT_SHARES {
                texts.clear();
            }
            let text = texts.entry(f64::to_bits(share)).or_insert_with(|| format!("{share:.2}"));
            cells.microseconds(Some(time)).text(text).end_line(&mut out)?;
        }
        out.flush()
    })?;

    const KNOWN: [&str; 8] = ["External", "GPU", "CPU", "Utility", "IO", "Proc", "OpenMP", "Python"];
    let mut listed: Vec<_> = groups.iter().collect();
    listed.sort_by_key(|(_, group)| {
        let class =
            profile.resource_of(group[0].tracks[0]).map_or("", |resource| &profile.strings[resource.class]);
        let late = [TrackKind::MEMORY, TrackKind::CHANNEL]
            .iter()
            .position(|&kind| kind == group[0].track(profile).kind);
        (late, KNOWN.iter().position(|known| class.starts_with(known)))
    });
    let mut nodes = BTreeMap::<String, Vec<String>>::new();
    for ((node, name), _) in listed {
        nodes.entry(node.clone()).or_default().push(format!("{node} ({name})"));
    }
    if nodes.len() <= 2 {
        nodes.remove("all");
    }
    Ok(nodes)
}
