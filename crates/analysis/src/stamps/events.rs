//! One row per tagged event, with the columns of Opticks' event summary.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use perfloom_model::{Nanos, Profile, TrackId};

use super::ranges::{RangeSpec, Ranges};
use super::{Tag, by_track, measured};
use crate::Options;
use crate::table::Table;

/// The label of each timed step of a launch, and the two marks that Opticks puts around it.
const STEPS: [(&str, &str, &str); 3] = [
    ("upload genstep slice", "PRUP", "PREL"),
    ("simulate slice", "PREL", "POST"),
    ("download slice", "POST", "DOWN"),
];

const COUNTED_KEYS: [&str; 3] = ["numGenstepCollected", "numPhotonCollected", "numHit"];

#[derive(Default)]
struct Event {
    start: Nanos,
    end: Nanos,
    rss_at_start: Option<i64>,
    rss_at_end: Option<i64>,
    counts: [i64; 3],
    launches: u64,
    steps: [Nanos; 3],
}

pub fn table(profile: &Profile, options: &Options) -> RecordBatch {
    let mut events: BTreeMap<(TrackId, Tag), Event> = BTreeMap::new();
    for mark in by_track(profile).flatten() {
        let (Some(tag), _) = Tag::split(&profile.strings[mark.name]) else { continue };
        let event = events.entry((mark.track, tag)).or_insert(Event {
            start: mark.time,
            end: mark.time,
            ..Event::default()
        });
        (event.start, event.end) = (event.start.min(mark.time), event.end.max(mark.time));
        event.rss_at_start = event.rss_at_start.or(measured(mark.rss_bytes));
        event.rss_at_end = measured(mark.rss_bytes).or(event.rss_at_end);
        for (key, value) in profile.strings[mark.meta].split(',').filter_map(|pair| pair.split_once('=')) {
            if let Some(counted) = COUNTED_KEYS.iter().position(|counted| *counted == key.trim()) {
                event.counts[counted] =
                    event.counts[counted].saturating_add(value.trim().parse().unwrap_or(0));
            }
        }
    }

    let letters: std::collections::BTreeSet<char> = events.keys().map(|(_, tag)| tag.letter).collect();
    let usual = letters.iter().flat_map(|letter| {
        STEPS.map(|(label, begin, end)| {
            format!("{letter}%0.3d_QSim__simulate_{begin}:{letter}%0.3d_QSim__simulate_{end} ## {label}\n")
        })
    });
    let specs = options.ranges.clone().unwrap_or_else(|| RangeSpec::parse(&usual.collect::<String>()));
    for range in Ranges::of(profile, Some(&specs)).ranges {
        let event = Tag::split(&profile.strings[range.begin.name])
            .0
            .and_then(|tag| events.get_mut(&(range.begin.track, tag)));
        if let Some((event, step)) = event.zip(STEPS.iter().position(|step| step.0 == range.label)) {
            event.steps[step] = event.steps[step].saturating_add(range.duration());
            event.launches += u64::from(step == 1);
        }
    }

    let rows: Vec<((TrackId, Tag), Event)> = events.into_iter().collect();
    Table::of(&rows)
        .id("track", |((track, _), _)| *track)
        .text("tag", |((_, tag), _)| tag.letter.to_string())
        .int("event", |((_, tag), _)| tag.index)
        .int("start_ns", |(_, event)| event.start)
        .int("end_ns", |(_, event)| event.end)
        .int("rss_bytes", |(_, event)| event.rss_at_start)
        .int("rss_change_bytes", |(_, event)| Some(event.rss_at_end? - event.rss_at_start?))
        .int("gensteps", |(_, event)| event.counts[0])
        .int("photons", |(_, event)| event.counts[1])
        .int("hits", |(_, event)| event.counts[2])
        .int("launches", |(_, event)| event.launches)
        .int("upload_ns", |(_, event)| event.steps[0])
        .int("simulate_ns", |(_, event)| event.steps[1])
        .int("download_ns", |(_, event)| event.steps[2])
        .finish()
}
