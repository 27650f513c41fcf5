//! Marks on the shared timeline.

use perfloom_model::{Logged, Mark, Nanos, Profile, StrId, TrackId};

#[derive(Clone, Copy)]
pub struct PlacedMark {
    pub track: TrackId,
    pub name: StrId,
    pub time: Nanos,
    pub logged: Logged,
    pub vm_bytes: Option<i64>,
    pub rss_bytes: Option<i64>,
    pub meta: StrId,
}

/// The marks of each shown track that has any, in the order in which they were made.
pub fn by_track(profile: &Profile) -> impl Iterator<Item = Vec<PlacedMark>> {
    let measured = |bytes: i64| (bytes >= 0).then_some(bytes);
    let of_track = move |track| {
        let map = profile.time_map(track);
        let place = |Mark { track, name, time, vm_bytes, rss_bytes, meta }| PlacedMark {
            track,
            name,
            time: map.place(time),
            logged: time,
            vm_bytes: measured(vm_bytes),
            rss_bytes: measured(rss_bytes),
            meta,
        };
        profile.marks_of(track).map(place).collect::<Vec<_>>()
    };
    profile.shown_tracks().map(of_track).filter(|marks| !marks.is_empty())
}
