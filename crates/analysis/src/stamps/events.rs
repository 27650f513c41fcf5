//! One row per tagged event: its time, its memory, its counts and the steps of its launches.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use perfloom_model::meaning::stamps::{EventCounts, EventTag, LaunchStep, StampName};
use perfloom_model::{Nanos, Profile, TrackId};

use super::placed::{PlacedMark, by_track};
use super::range_spec::RangeSpec;
use super::ranges::Ranges;
use crate::Options;
use crate::table::Table;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EventKey {
    track: TrackId,
    tag: EventTag,
}

impl EventKey {
    fn of(profile: &Profile, mark: &PlacedMark) -> Option<Self> {
        let tag = StampName::parse(&profile.strings[mark.name]).event?;
        Some(Self { track: mark.track, tag })
    }
}

#[derive(Default)]
struct Event {
    start: Nanos,
    end: Nanos,
    rss_at_start: Option<i64>,
    rss_at_end: Option<i64>,
    counts: EventCounts,
    launches: u64,
    /// By [`LaunchStep`].
    step_times: [Nanos; LaunchStep::ALL.len()],
}

impl Event {
    fn time_in(&self, step: LaunchStep) -> Nanos {
        self.step_times[step as usize]
    }
}

/// The ranges of the steps of launches, for events that have these letters.
fn step_specs(letters: BTreeSet<char>) -> Vec<RangeSpec> {
    let spec = |letter: char, step: LaunchStep| {
        let [begin, end] = step.mark_patterns(letter);
        RangeSpec::new(&begin, &end, step.label())
    };
    letters.into_iter().flat_map(|letter| LaunchStep::ALL.map(|step| spec(letter, step))).collect()
}

pub fn table(profile: &Profile, options: &Options) -> RecordBatch {
    let mut events: BTreeMap<EventKey, Event> = BTreeMap::new();
    for mark in by_track(profile).flatten() {
        let Some(key) = EventKey::of(profile, &mark) else { continue };
        let event =
            events.entry(key).or_insert(Event { start: mark.time, end: mark.time, ..Event::default() });
        event.start = event.start.min(mark.time);
        event.end = event.end.max(mark.time);
        event.rss_at_start = event.rss_at_start.or(mark.rss_bytes);
        event.rss_at_end = mark.rss_bytes.or(event.rss_at_end);
        event.counts.add(&profile.strings[mark.meta]);
    }

    let letters = events.keys().map(|key| key.tag.letter).collect();
    let specs = options.ranges.clone().unwrap_or_else(|| step_specs(letters));
    for range in Ranges::of(profile, Some(&specs)).ranges {
        let event = EventKey::of(profile, &range.begin).and_then(|key| events.get_mut(&key));
        let step = LaunchStep::ALL.into_iter().find(|step| step.label() == range.label);
        if let Some((event, step)) = event.zip(step) {
            event.step_times[step as usize] = event.time_in(step).saturating_add(range.duration());
            event.launches += u64::from(step == LaunchStep::Simulate);
        }
    }

    let rows: Vec<(EventKey, Event)> = events.into_iter().collect();
    Table::of(&rows)
        .id("track", |(key, _)| key.track)
        .text("tag", |(key, _)| key.tag.letter.to_string())
        .int("event", |(key, _)| key.tag.index)
        .int("start_ns", |(_, event)| event.start)
        .int("end_ns", |(_, event)| event.end)
        .int("rss_bytes", |(_, event)| event.rss_at_start)
        .int("rss_change_bytes", |(_, event)| Some(event.rss_at_end? - event.rss_at_start?))
        .int("gensteps", |(_, event)| event.counts.gensteps)
        .int("photons", |(_, event)| event.counts.photons)
        .int("hits", |(_, event)| event.counts.hits)
        .int("launches", |(_, event)| event.launches)
        .int("upload_ns", |(_, event)| event.time_in(LaunchStep::Upload))
        .int("simulate_ns", |(_, event)| event.time_in(LaunchStep::Simulate))
        .int("download_ns", |(_, event)| event.time_in(LaunchStep::Download))
        .finish()
}
