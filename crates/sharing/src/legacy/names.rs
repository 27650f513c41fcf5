//! What the legacy files call each track. Legion's tracks go by their Realm ids.

use foldhash::{HashMap, HashSet};
use perfloom_model::*;

use crate::slot::{Slot, realm_id};

pub struct Names {
    pub full: String,
    pub short: String,
    pub file: String,
    /// Processors, then channels by their sort, then memories; each by id.
    pub order: (u8, u64, u64),
}

#[derive(Clone)]
struct Memory {
    full: String,
    short: String,
    id: u64,
}

pub fn group(profile: &Profile, track: TrackId) -> String {
    profile.strings[profile.tracks.group[track]].replace("ZeroCopy", "Zero-Copy")
}

fn memory(profile: &Profile, track: TrackId) -> Option<Memory> {
    let (id, group) = (realm_id(profile, track)?, group(profile, track));
    let rank = profile.tracks.rank[track].get().unwrap_or_default();
    let short = match group.trim_end_matches(" Memory") {
        "Global" => "[all n]".to_owned(),
        kind => {
            let kind = match kind {
                "System" => "sys",
                "Registered" => "reg",
                "Socket" => "sock",
                "Zero-Copy" => "zcpy",
                "Framebuffer" => "fb",
                "GPUManaged" => "uvm",
                "GPUDynamic" => "gpu-dyn",
                other => other.trim_end_matches("Cache"),
            };
            format!("[n{rank}] {}", kind.to_lowercase())
        }
    };
    Some(Memory { full: format!("{group} {id:#x}"), short, id })
}

fn processor(profile: &Profile, track: TrackId) -> Option<Names> {
    let (id, group) = (realm_id(profile, track)?, group(profile, track));
    let (kind, side) =
        group.split_once(' ').map_or((&*group, String::new()), |(kind, side)| (kind, format!("_{side}")));
    Some(Names {
        full: format!("{kind} Processor {id:#x}"),
        short: format!("{group} Proc {}", id & 0xfff),
        file: format!("Proc_{id:#x}{side}"),
        order: (0, id, 0),
    })
}

/// A channel's name is made of those of its memories.
fn channel(name: &str, memories: &HashMap<&str, Memory>) -> Option<Names> {
    if let Some(rank) = name.strip_prefix("Dependent Partitioning ").and_then(|rank| rank.parse().ok()) {
        let full = format!("Dependent Partition {rank}");
        return Some(Names {
            short: full.clone(),
            full,
            file: format!("(Node{rank}, DepPart)"),
            order: (6, rank, 0),
        });
    }
    for (order, opening) in (2..).zip(["Fill ", "Gather to ", "Scatter from "]) {
        if let Some(Memory { full, short, id }) = name.strip_prefix(opening).and_then(|end| memories.get(end))
        {
            let kind = opening.split(' ').next()?;
            let file = format!("(None, {full}, {kind})");
            let (full, short) = (format!("{kind} {full} Channel"), format!("{kind} {short}"));
            return Some(Names { full, short, file, order: (order, *id, 0) });
        }
    }
    let indirect = name.strip_prefix("Gather-Scatter ");
    let (kind, opening, order) =
        if indirect.is_some() { ("Gather-Scatter", "Gather-Scatter ", 5) } else { ("Copy", "", 1) };
    let (from, to) = indirect.unwrap_or(name).split_once(" to ")?;
    let (from, to) = (memories.get(from)?, memories.get(to)?);
    Some(Names {
        full: format!("{opening}{} to {} Channel", from.full, to.full),
        short: format!("{opening}{} to {}", from.short, to.short),
        file: format!("({}, {}, {kind})", from.full, to.full),
        order: (order, from.id, to.id),
    })
}

/// Every slot gets a file of its own, whose name holds no text from the profile but Legion's kinds.
pub fn of_slots(profile: &Profile, slots: &[&Slot]) -> Vec<Names> {
    let memories = profile.tracks.ids().filter(|&track| profile.tracks.kind[track] == TrackKind::MEMORY);
    let memories: HashMap<&str, Memory> =
        memories.filter_map(|track| Some((profile.track_name(track), memory(profile, track)?))).collect();
    let mut taken = HashSet::default();
    let names = slots.iter().map(|slot| {
        let (track, name) = (slot.tracks[0], profile.track_name(slot.tracks[0]));
        let (known, prefix, order) = match profile.tracks.kind[track] {
            TrackKind::CHANNEL => (channel(name, &memories), "Chan", 7),
            TrackKind::MEMORY => {
                let names = |Memory { full, short, id }| Names {
                    full,
                    short,
                    file: format!("Mem_{id:#x}"),
                    order: (8, id, 0),
                };
                (memory(profile, track).map(names), "Mem", 8)
            }
            _ => (processor(profile, track), "Proc", 0),
        };
        let known = known.filter(|names| taken.insert(file_name(&names.file)));
        let names = known.unwrap_or_else(|| Names {
            full: name.to_owned(),
            short: name.to_owned(),
            file: format!("{prefix}_{}", track.0),
            order: (order, track.0.into(), 0),
        });
        Names { file: format!("tsv/{}.tsv", file_name(&names.file).replace(' ', "_")), ..names }
    });
    names.collect()
}

/// `text` cut down to what is safe in the name of a file.
pub fn file_name(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || " (),-_".contains(c) { c } else { '_' };
    text.chars().take(200).map(safe).collect()
}
