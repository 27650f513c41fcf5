//! What the page is told of a recording that was still growing when the server started.

use perfloom_model::vocabulary::{fact, process, thread};
use perfloom_model::*;
use serde::Serialize;

/// Every id shifts when a recording is read again, and this is what stays the same of a track. Its spans and
/// marks keep their order, so they are known by their distance from its first one.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Anchor {
    identity: String,
    first_span: usize,
    first_mark: usize,
}

/// `reading` counts the times that the recording was read again. `anchors` are by track.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Live {
    pub reading: u32,
    pub is_running: bool,
    anchors: Vec<Anchor>,
}

/// Threads and processes change their names, so their numbers go first.
fn identity(profile: &Profile, track: TrackId) -> String {
    let Track { kind, rank, .. } = profile.tracks.get(track);
    let number = [thread::TID, process::PID].into_iter().find_map(|key| profile.fact(track, key)?.as_f64());
    let own = number.map_or_else(|| profile.track_name(track).to_owned(), |number| number.to_string());
    format!("{} {} {own}", kind.name(), rank.get().map_or(-1, |rank| i64::from(rank.0)))
}

impl Live {
    /// `had_recorders` says that some were at work before the profile was read. Their ranks may have no data yet.
    pub fn of(profile: &Profile, reading: u32, had_recorders: bool) -> Self {
        let is_running = had_recorders || profile.facts_named(fact::STILL_RUNNING).next().is_some();
        let anchor = |track| Anchor {
            identity: identity(profile, track),
            first_span: profile.spans.track.partition_point(|&owner| owner < track),
            first_mark: profile.marks.track.partition_point(|&owner| owner < track),
        };
        Self { reading, is_running, anchors: profile.tracks.ids().map(anchor).collect() }
    }
}
