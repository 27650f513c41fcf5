//! What the legacy files call each track. Legion's tracks go by their Realm ids.

use foldhash::HashSet;
use perfloom_model::*;

use crate::slot::{Slot, realm_id};

pub struct Names {
    pub full: String,
    pub short: String,
    pub file: String,
    /// Processors, then channels by their sort, then memories; each by id.
    pub order: (u8, u64, u64),
}

struct Memory {
    full: String,
    short: String,
    id: u64,
}

/// The class of a processor or a memory, as the legacy files spell it.
fn class(profile: &Profile, resource: Resource) -> &str {
    match &profile.strings[resource.class] {
        "ZeroCopy" => "Zero-Copy",
        class => class,
    }
}

pub fn group(profile: &Profile, track: TrackId) -> String {
    match profile.resource_of(track).filter(|_| profile.tracks.kind[track] == TrackKind::MEMORY) {
        Some(memory) => format!("{} Memory", class(profile, memory)),
        None => profile.strings[profile.tracks.group[track]].to_owned(),
    }
}

fn memory(profile: &Profile, track: TrackId) -> Option<Memory> {
    let id = realm_id(profile, track)?;
    let rank = profile.tracks.rank[track].get().unwrap_or_default();
    let short = match class(profile, profile.resource_of(track)?) {
        "Global" => "[all n]".to_owned(),
        class => {
            let abbreviation = match class {
                "System" => "sys",
                "Registered" => "reg",
                "Socket" => "sock",
                "Zero-Copy" => "zcpy",
                "Framebuffer" => "fb",
                "GPUManaged" => "uvm",
                "GPUDynamic" => "gpu-dyn",
                "L1Cache" => "l1",
                "L2Cache" => "l2",
                "L3Cache" => "l3",
                other => other,
            };
            format!("[n{rank}] {}", abbreviation.to_lowercase())
        }
    };
    Some(Memory { full: format!("{} {id:#x}", group(profile, track)), short, id })
}

fn processor(profile: &Profile, track: TrackId) -> Option<Names> {
    let (id, resource) = (realm_id(profile, track)?, profile.resource_of(track)?);
    let side = match resource.side {
        ProcessorSide::DEVICE => "_Device",
        ProcessorSide::HOST => "_Host",
        _ => "",
    };
    Some(Names {
        full: format!("{} Processor {id:#x}", class(profile, resource)),
        short: format!("{} Proc {}", group(profile, track), id & 0xfff),
        file: format!("Proc_{id:#x}{side}"),
        order: (0, id, 0),
    })
}

/// A channel's names are made of those of its memories. `None` if one of those is not in the profile.
fn channel(profile: &Profile, track: TrackId) -> Option<Names> {
    let Channel { kind, source, destination, .. } = profile.channel_of(track)?;
    let with_one_end = |word: &str, order: u8, end: Maybe<TrackId>| {
        let Memory { full, short, id } = memory(profile, end.get()?)?;
        Some(Names {
            file: format!("(None, {full}, {word})"),
            full: format!("{word} {full} Channel"),
            short: format!("{word} {short}"),
            order: (order, id, 0),
        })
    };
    let with_two_ends = |word: &str, opening: &str, order: u8| {
        let (from, to) = (memory(profile, source.get()?)?, memory(profile, destination.get()?)?);
        Some(Names {
            full: format!("{opening}{} to {} Channel", from.full, to.full),
            short: format!("{opening}{} to {}", from.short, to.short),
            file: format!("({}, {}, {word})", from.full, to.full),
            order: (order, from.id, to.id),
        })
    };
    match kind {
        ChannelKind::COPY => with_two_ends("Copy", "", 1),
        ChannelKind::FILL => with_one_end("Fill", 2, destination),
        ChannelKind::GATHER => with_one_end("Gather", 3, destination),
        ChannelKind::SCATTER => with_one_end("Scatter", 4, source),
        ChannelKind::GATHER_SCATTER => with_two_ends("Gather-Scatter", "Gather-Scatter ", 5),
        ChannelKind::PARTITION => {
            let rank = profile.tracks.rank[track].get()?;
            let name = format!("Dependent Partition {rank}");
            let file = format!("(Node{rank}, DepPart)");
            Some(Names { short: name.clone(), full: name, file, order: (6, rank.0.into(), 0) })
        }
        _ => None,
    }
}

/// Every slot gets a file of its own, whose name holds no text from the profile but Legion's kinds.
pub fn of_slots(profile: &Profile, slots: &[&Slot]) -> Vec<Names> {
    let mut taken = HashSet::default();
    let names = slots.iter().map(|slot| {
        let (track, name) = (slot.tracks[0], profile.track_name(slot.tracks[0]));
        let (known, prefix, order) = match profile.tracks.kind[track] {
            TrackKind::CHANNEL => (channel(profile, track), "Chan", 7),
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
