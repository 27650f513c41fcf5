//! How much the resident size grows from one event to the next.

use std::collections::BTreeMap;

use perfloom_model::{Mark, Nanos, Profile, TrackId};

use super::{Tag, by_track};
use crate::curves::slope;

/// What Opticks stamps as each event begins.
const EVENT_BEGIN: &str = "setIndex";

pub struct Leak<'a> {
    /// The stamp that is taken to begin an event, less its tag.
    pub stamp: &'a str,
    pub events: usize,
    pub bytes_per_event: f64,
    pub track: TrackId,
    /// The logged time and the RSS at which each event after the first began.
    pub floors: Vec<(Nanos, f64)>,
}

/// The position of a stamp's first mark, and each of its marks with its event's number.
type Recurrence<'a> = (usize, Vec<(f64, &'a Mark)>);

/// The least-squares slope of RSS against the event's number, with the first event left out as
/// warm-up. Events begin at `setIndex`, or failing that at the stamp that recurs most.
fn on_track<'a>(profile: &'a Profile, marks: &[Mark]) -> Option<Leak<'a>> {
    let mut series: BTreeMap<(&str, Option<char>), Recurrence> = BTreeMap::new();
    for (position, mark) in marks.iter().enumerate().filter(|(_, mark)| mark.rss_bytes >= 0) {
        let (tag, name) = Tag::split(&profile.strings[mark.name]);
        let (_, points) = series.entry((name, tag.map(|tag| tag.letter))).or_insert((position, Vec::new()));
        points.push((tag.map_or(points.len() as f64, |tag| tag.index as f64), mark));
    }
    let fitness = |((name, _), (first, points)): &(&(&str, _), &(usize, Vec<_>))| {
        (name.contains(EVENT_BEGIN), points.len(), std::cmp::Reverse(*first))
    };
    let (&(stamp, _), (_, points)) = series.iter().max_by_key(fitness)?;
    let later = || points[1..].iter().map(|&(event, mark)| (event, mark.time, mark.rss_bytes as f64));
    Some(Leak {
        stamp,
        events: points.len(),
        bytes_per_event: slope(&later().map(|(event, _, rss)| (event, rss)).collect::<Vec<_>>())?,
        track: marks[0].track,
        floors: later().map(|(_, time, rss)| (time, rss)).collect(),
    })
}

/// Of the tracks with the most events, that whose memory grows fastest.
pub fn steepest(profile: &Profile) -> Option<Leak<'_>> {
    let leaks = by_track(profile).filter_map(|marks| on_track(profile, &marks));
    leaks.max_by(|a, b| a.events.cmp(&b.events).then(a.bytes_per_event.total_cmp(&b.bytes_per_event)))
}
