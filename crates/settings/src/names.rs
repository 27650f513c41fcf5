//! From a name as a user wrote it to a setting.

use crate::{PREFIX, REGISTRY, Setting};

/// The tools whose config files we load, as environment names and as long options spell them.
const FOREIGN_PREFIXES: [&str; 5] =
    ["ROCPROFSYS_", "ROCPROF_SYS_", "ROCPROFILER_SYSTEMS_", "OMNITRACE_", "TIMEMORY_"];

/// Names that those tools once used.
const FORMER_NAMES: [(&str, &str); 3] =
    [("USE_THREAD_SAMPLING", "USE_PROCESS_SAMPLING"), ("USE_PERFETTO", "TRACE"), ("USE_TIMEMORY", "PROFILE")];

pub enum Name {
    Known(&'static Setting),
    /// Another tool's setting, without its prefix.
    Foreign(String),
    /// It has our prefix, or is one slip of the finger from a name of ours.
    Misspelt,
    /// It has no prefix, so only the rest of its file can say whose it is.
    Unclaimed(String),
}

fn canonical(written: &str) -> String {
    written.trim_start_matches('-').replace('-', "_").to_ascii_uppercase()
}

/// Takes an environment name, a short name or a long option, in any case.
pub fn resolve(written: &str) -> Name {
    let name = canonical(written);
    let foreign = FOREIGN_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
    let short = foreign.or(name.strip_prefix(PREFIX)).unwrap_or(&name);
    let current = FORMER_NAMES.iter().find(|(former, _)| *former == short).map_or(short, |names| names.1);
    match REGISTRY.iter().find(|setting| setting.name == current) {
        Some(setting) => Name::Known(setting),
        None if foreign.is_some() => Name::Foreign(short.to_owned()),
        None if short != name || strsim::osa_distance(short, nearest_setting(short)) < 2 => Name::Misspelt,
        None => Name::Unclaimed(name),
    }
}

pub fn nearest<'a>(word: &str, choices: impl Iterator<Item = &'a str>) -> &'a str {
    let word: String = word.chars().take(100).collect();
    choices.min_by_key(|choice| strsim::osa_distance(&word, choice)).unwrap_or_default()
}

fn nearest_setting(short: &str) -> &'static str {
    nearest(short, REGISTRY.iter().map(|setting| setting.name))
}

/// What to say about a name that is not known.
pub fn unknown(written: &str) -> String {
    let name = canonical(written);
    let short = name.strip_prefix(PREFIX).unwrap_or(&name);
    let nearest = Some(nearest_setting(short)).filter(|nearest| {
        short.len() < 100 && strsim::osa_distance(short, nearest) < short.len().max(nearest.len()).div_ceil(2)
    });
    let hint = nearest.map(|nearest| format!("the nearest is {PREFIX}{nearest}, and ")).unwrap_or_default();
    format!("there is no setting {written}; {hint}`perfloom avail --advanced` lists all")
}
