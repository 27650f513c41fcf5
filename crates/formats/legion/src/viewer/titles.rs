//! What the wording of an archive says about an item, as its tiles have no other types.

use perfloom_model::{EdgeKind, Role, TrackKind};

use crate::realm;

#[derive(Debug, Default, PartialEq)]
pub struct Title<'a> {
    pub name: &'a str,
    pub variant: &'a str,
    pub category: &'static str,
    pub role: Role,
    pub task: Option<u64>,
    pub instance: Option<&'a str>,
}

/// `text` without its last part, if that lies between `open` and `close`, and that part.
fn split_last<'a>(text: &'a str, open: &str, close: char) -> Option<(&'a str, &'a str)> {
    text.strip_suffix(close)?.rsplit_once(open)
}

pub fn parse(title: &str, track: TrackKind, has_caller: bool) -> Title<'_> {
    let named = |name, category, role| Title { name, category, role, ..Title::default() };
    if track == TrackKind::MEMORY {
        let instance = title.strip_prefix("Instance ");
        return Title { instance, ..named("Instance", "instance", Role::ALLOCATION) };
    }
    if track == TrackKind::CHANNEL {
        let name = title.split(':').next().unwrap_or(title);
        let category = match name {
            "Fill" => "fill",
            "Copy" | "Gather" | "Scatter" | "Gather-Scatter" => "copy",
            _ => "partition",
        };
        return named(name, category, Role::TRANSFER);
    }
    if let Some(call) = title.strip_prefix("Mapper Call ") {
        return named(call.split(" for ").next().unwrap_or(call), "mapper-call", Role::MAPPER_CALL);
    }
    let numbered = split_last(title, " <", '>').and_then(|(name, id)| Some((name, id.parse().ok()?)));
    match numbered {
        Some(("ProfTask", _)) => named("ProfTask", "profiler", Role::PROFILER),
        Some((task, id)) => {
            let kernel = task.strip_prefix("GPU Kernel(s) for ");
            let task = kernel.unwrap_or(task);
            let (name, variant) = split_last(task, " [", ']').unwrap_or((task, ""));
            let (category, role) = match (kernel, name) {
                (Some(_), _) => ("kernel", Role::KERNEL),
                (_, "External Thread") => ("task", Role::BYSTANDER),
                _ => ("task", Role::WORK),
            };
            Title { variant, task: Some(id), ..named(name, category, role) }
        }
        None if has_caller => named(title, "runtime-call", Role::RUNTIME_CALL),
        None => named(title, "runtime-task", Role::RUNTIME),
    }
}

/// The kind of track that a panel holds, from the panel's long name without its node.
pub fn track_kind(panel: &str) -> TrackKind {
    match panel {
        "Channel" | "Dependent Partitioning" => TrackKind::CHANNEL,
        "IO" | "External" => TrackKind::POOL,
        _ if panel.ends_with(" Device") => TrackKind::GPU_STREAM,
        _ if (0..=realm::GPU_DYNAMIC).any(|kind| realm::memory_kind(Some(kind)) == panel) => {
            TrackKind::MEMORY
        }
        _ => TrackKind::PROCESSOR,
    }
}

/// The kind of edge that the caption of a link to a cause stands for.
pub fn edge_kind(caption: &str) -> EdgeKind {
    const OPENINGS: [(&str, EdgeKind); 14] = [
        ("Created by", EdgeKind::CREATION),
        ("Launched by", EdgeKind::LAUNCH),
        ("User Event Trigger", EdgeKind::TRIGGER),
        ("User Event Poisoned", EdgeKind::POISON),
        ("Event Merger", EdgeKind::MERGE),
        ("Completion Queue", EdgeKind::QUEUE),
        ("Barrier Arrival", EdgeKind::BARRIER),
        ("Reservation", EdgeKind::RESERVATION),
        ("Creation of", EdgeKind::ALLOCATION),
        ("Deferred allocation", EdgeKind::DEFERRED_ALLOCATION),
        ("Redistrict", EdgeKind::REUSE),
        ("Deletion", EdgeKind::DELETION),
        ("External Realm", EdgeKind::EXTERNAL),
        ("Waiting for meta data", EdgeKind::METADATA),
    ];
    OPENINGS
        .iter()
        .find(|(words, _)| caption.starts_with(words))
        .map_or(EdgeKind::COMPLETION, |&(_, kind)| kind)
}

/// A size such as `1.500 MiB`, which is exact only to its last digit.
pub fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = text.split_once(' ')?;
    let power = ["B", "KiB", "MiB", "GiB", "TiB"].iter().position(|&known| known == unit)?;
    Some((number.parse::<f64>().ok()? * 1024f64.powi(power as i32)).round() as u64)
}
