//! Realm's id layouts and enumerations, with the names that Legion's users know them by.

use std::borrow::Cow;

use perfloom_model::{Rank, TrackKind};

/// The rank that owns a processor or a memory.
pub fn owner(id: u64) -> Rank {
    Rank((id >> 40) as u32 & 0xffff)
}

pub fn processor_index(id: u64) -> u64 {
    id & 0xfff
}

pub fn memory_index(id: u64) -> u64 {
    id & 0xff
}

fn is_barrier(event: u64) -> bool {
    event >> 60 == 2
}

/// The rank that made an event or a barrier.
pub fn event_owner(event: u64) -> Rank {
    Rank((event >> if is_barrier(event) { 44 } else { 47 }) as u32 & 0xffff)
}

pub fn previous_phase(event: u64) -> Option<u64> {
    (is_barrier(event) && event & 0xf_ffff > 1).then(|| event - 1)
}

/// A value that is not listed stays a number.
fn named(names: &[&'static str], value: u32, what: &str) -> Cow<'static, str> {
    names.get(value as usize).map_or_else(|| format!("{what} {value}").into(), |&name| name.into())
}

pub const GPU: u32 = 1;
pub const GPU_DYNAMIC: u32 = 14;

pub fn processor_kind(kind: Option<u32>) -> Cow<'static, str> {
    const NAMES: [&str; 9] =
        ["External", "GPU", "CPU", "Utility", "IO", "ProcGroup", "ProcSet", "OpenMP", "Python"];
    kind.map_or("Undescribed".into(), |kind| named(&NAMES, kind, "Kind"))
}

/// External and I/O processors give each task a thread of its own.
pub fn processor_track_kind(kind: Option<u32>) -> TrackKind {
    if matches!(kind, Some(0 | 4)) { TrackKind::POOL } else { TrackKind::PROCESSOR }
}

/// For example `CPU Processor 0x1d00000000000001 (Node: 0)`.
pub fn processor_title(id: u64, kind: Option<u32>) -> String {
    let kind = match kind {
        Some(0) => "Extern".into(),
        Some(4) => "I/O".into(),
        Some(5) => "Group".into(),
        Some(6) => "Set".into(),
        other => processor_kind(other),
    };
    format!("{kind} Processor {id:#x} (Node: {})", owner(id))
}

pub fn memory_kind(kind: Option<u32>) -> Cow<'static, str> {
    const NAMES: [&str; 15] = [
        "NoMemKind",
        "Global",
        "System",
        "Registered",
        "Socket",
        "ZeroCopy",
        "Framebuffer",
        "Disk",
        "HDF5",
        "File",
        "L3Cache",
        "L2Cache",
        "L1Cache",
        "GPUManaged",
        "GPUDynamic",
    ];
    kind.map_or("Undescribed".into(), |kind| named(&NAMES, kind, "Kind"))
}

pub fn partition_kind(kind: u32) -> Cow<'static, str> {
    const NAMES: [&str; 16] = [
        "Union",
        "Unions",
        "Union Reduction",
        "Intersection",
        "Intersections",
        "Intersection Reduction",
        "Difference",
        "Differences",
        "Equal Partition",
        "Partition by Field",
        "Partition by Image",
        "Partition by Image Range",
        "Partition by Preimage",
        "Partition by Preimage Range",
        "Create Association",
        "Partition by Weights",
    ];
    named(&NAMES, kind, "Partition Kind")
}

/// The `dim_kind` of the fields; spatial dimensions come before it.
pub const FIELD_DIMENSION: u32 = 9;

pub fn dimension(kind: u32) -> String {
    const NAMES: [&str; 10] = ["X", "Y", "Z", "W", "V", "U", "T", "S", "R", "F"];
    match kind {
        10..=27 => format!("{} {}", ["Inner", "Outer"][kind as usize % 2], NAMES[(kind as usize - 10) / 2]),
        _ => named(&NAMES, kind, "Dimension").into_owned(),
    }
}

/// The `mode` of a usage that reduces, and the only one that carries a `redop`.
pub const REDUCE: u64 = 4;
