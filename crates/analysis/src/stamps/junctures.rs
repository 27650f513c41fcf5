//! When each of some names was first stamped.

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::{Nanos, Profile};

use super::{Tag, by_track};
use crate::Options;
use crate::table::Table;

/// With no names given, all that belong to no event are listed, by time.
pub fn table(profile: &Profile, options: &Options) -> RecordBatch {
    let mut firsts: HashMap<&str, Nanos> = HashMap::default();
    for mark in by_track(profile).flatten() {
        let first = firsts.entry(&profile.strings[mark.name]).or_insert(mark.time);
        *first = mark.time.min(*first);
    }
    let earliest = firsts.values().copied().min().unwrap_or(0);
    let mut listed: Vec<(Option<Nanos>, &str)> =
        options.junctures.iter().map(|name| (firsts.get(name.as_str()).copied(), name.as_str())).collect();
    if listed.is_empty() {
        listed.extend(
            firsts
                .iter()
                .filter(|(name, _)| Tag::split(name).0.is_none())
                .map(|(&name, &time)| (Some(time), name)),
        );
        listed.sort_unstable();
    }
    let mut previous = None;
    let rows: Vec<(&str, Option<Nanos>, Option<Nanos>)> = listed
        .into_iter()
        .map(|(time, name)| (name, time, time.and_then(|time| Some(time - previous.replace(time)?))))
        .collect();
    Table::of(&rows)
        .text("name", |row| row.0)
        .int("time_ns", |row| row.1)
        .int("since_previous_ns", |row| row.2)
        .int("since_first_ns", |row| Some(row.1? - earliest))
        .finish()
}
