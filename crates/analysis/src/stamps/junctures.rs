//! When each of some names was first stamped.

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::meaning::stamps::StampName;
use perfloom_model::{Nanos, Profile};

use super::placed::by_track;
use crate::Options;
use crate::table::Table;

struct Juncture<'a> {
    name: &'a str,
    /// `None` if the name was never stamped.
    time: Option<Nanos>,
    since_previous: Option<Nanos>,
}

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
                .filter(|(name, _)| StampName::parse(name).event.is_none())
                .map(|(&name, &time)| (Some(time), name)),
        );
        listed.sort_unstable();
    }
    let mut previous = None;
    let juncture = |(time, name): (Option<Nanos>, _)| {
        let since_previous = time.and_then(|time| Some(time - previous.replace(time)?));
        Juncture { name, time, since_previous }
    };
    let rows: Vec<Juncture> = listed.into_iter().map(juncture).collect();
    Table::of(&rows)
        .text("name", |row| row.name)
        .int("time_ns", |row| row.time)
        .int("since_previous_ns", |row| row.since_previous)
        .int("since_first_ns", |row| Some(row.time? - earliest))
        .finish()
}
