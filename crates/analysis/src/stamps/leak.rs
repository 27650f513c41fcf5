//! How much the resident size grows from one event to the next.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use perfloom_model::meaning::stamps::StampName;
use perfloom_model::{Profile, TrackId};

use super::placed::{PlacedMark, by_track};
use crate::curves::slope;
use crate::growth::Reading;

pub struct Leak<'a> {
    /// The stamp that is taken to begin an event, less its tag.
    pub stamp: &'a str,
    pub events: usize,
    pub bytes_per_event: f64,
    pub track: TrackId,
    /// The RSS with which each event after the first began.
    pub floors: Vec<Reading>,
}

/// The marks of one stamp.
struct Recurrence {
    begins_event: bool,
    /// The position of the first among all marks of the track.
    first: usize,
    /// For each mark, the number of its event and the RSS.
    readings: Vec<(f64, Reading)>,
}

/// The least-squares slope of RSS against the event's number, with the first event left out as warm-up.
/// Events begin at the stamp whose name says so, or failing that at the one that recurs most.
fn on_track<'a>(profile: &'a Profile, marks: &[PlacedMark]) -> Option<Leak<'a>> {
    let mut stamps: BTreeMap<(&str, Option<char>), Recurrence> = BTreeMap::new();
    for (position, mark) in marks.iter().enumerate() {
        let Some(rss_bytes) = mark.rss_bytes else { continue };
        let name = StampName::parse(&profile.strings[mark.name]);
        let stamp = stamps.entry((name.untagged, name.event.map(|tag| tag.letter))).or_insert_with(|| {
            Recurrence { begins_event: name.begins_event(), first: position, readings: Vec::new() }
        });
        let event = name.event.map_or(stamp.readings.len() as f64, |tag| tag.index as f64);
        stamp.readings.push((event, Reading { time: mark.logged, bytes: rss_bytes as f64 }));
    }
    let fitness = |stamp: &Recurrence| (stamp.begins_event, stamp.readings.len(), Reverse(stamp.first));
    let (&(name, _), stamp) = stamps.iter().max_by_key(|(_, stamp)| fitness(stamp))?;
    let after_warm_up = &stamp.readings[1..];
    let sizes: Vec<(f64, f64)> =
        after_warm_up.iter().map(|&(event, reading)| (event, reading.bytes)).collect();
    Some(Leak {
        stamp: name,
        events: stamp.readings.len(),
        bytes_per_event: slope(&sizes)?,
        track: marks[0].track,
        floors: after_warm_up.iter().map(|&(_, reading)| reading).collect(),
    })
}

/// Of the tracks with the most events, that whose memory grows fastest.
pub fn steepest(profile: &Profile) -> Option<Leak<'_>> {
    let leaks = by_track(profile).filter_map(|marks| on_track(profile, &marks));
    leaks.max_by(|a, b| a.events.cmp(&b.events).then(a.bytes_per_event.total_cmp(&b.bytes_per_event)))
}
