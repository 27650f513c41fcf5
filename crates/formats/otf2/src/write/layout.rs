//! Lays a profile's tracks out as OTF2's location groups and locations. Their references are their positions.

use std::collections::BTreeMap;

use perfloom_model::{Id, Nanos, Profile, Rank, SeriesId, SpanId, TrackId, TrackKind};
use rayon::prelude::*;

use super::lanes::{Lane, lanes_of};
use crate::wire::Ref;

/// A location group. A rank is one of these, however many processes it has, since a message goes to a group.
pub struct Process {
    pub rank: Option<Rank>,
    /// The outermost track of the rank.
    pub track: TrackId,
    /// The location that stands for the rank in communicators. It is a thread's, and not a GPU's.
    pub first_location: u64,
    pub has_streams: bool,
}

pub enum Content {
    Spans(Lane),
    /// The counters of the track. They are numbered through the whole export.
    Counters {
        series: Vec<SeriesId>,
        first_number: Ref,
    },
    /// The rows of the messages that the process sent from no known span.
    Sends(Vec<usize>),
}

pub struct Location {
    pub process: Ref,
    pub track: TrackId,
    pub content: Content,
    /// Its position among the lanes of its track.
    pub lane: usize,
}

pub struct Layout<'a> {
    pub profile: &'a Profile,
    /// In the order of their ranks. Tracks that belong to no rank come last.
    pub processes: Vec<Process>,
    pub locations: Vec<Location>,
    /// `None` for a hidden track.
    process_of_track: Vec<Option<Ref>>,
    first_location_of_track: Vec<Option<u64>>,
    counters: Ref,
    /// What is added to placed times, so that no timestamp is negative.
    pub head_start: Nanos,
}

/// What the tracks of one location group have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Rank(Rank),
    /// The root of tracks that have no rank.
    Root(TrackId),
}

fn tracks_by_owner(
    profile: &Profile,
    has_content: impl Fn(TrackId) -> bool,
) -> BTreeMap<Owner, Vec<TrackId>> {
    let mut by_owner: BTreeMap<Owner, Vec<TrackId>> = BTreeMap::new();
    for track in profile.shown_tracks() {
        let rank = profile.tracks.rank[track].get();
        if has_content(track) || (rank.is_some() && profile.tracks.kind[track].is_rank()) {
            let root = || Owner::Root(profile.track_lineage(track).last().unwrap_or(track));
            by_owner.entry(rank.map_or_else(root, Owner::Rank)).or_default().push(track);
        }
    }
    by_owner
}

fn earliest_time(profile: &Profile) -> Nanos {
    let of_spans =
        profile.shown_tracks().filter_map(|track| Some(profile.placed(profile.spans_of(track).next()?).0));
    let of_counters = profile.series.ids().filter_map(|series| {
        Some(profile.time_map(profile.series.track[series]).place(profile.points_of(series).next()?.time))
    });
    of_spans.chain(of_counters).min().unwrap_or(0)
}

impl<'a> Layout<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut counters = vec![Vec::new(); profile.tracks.len()];
        for series in profile.series.ids() {
            counters[profile.series.track[series].index()].push(series);
        }
        let has_content =
            |track: TrackId| profile.spans_of(track).len() > 0 || !counters[track.index()].is_empty();
        let by_owner = tracks_by_owner(profile, has_content);
        let mut lanes: Vec<Vec<Lane>> = (0..profile.tracks.len())
            .into_par_iter()
            .map(TrackId::new)
            .map(
                |track| if profile.tracks.hidden[track] == 0 { lanes_of(profile, track) } else { Vec::new() },
            )
            .collect();

        let mut layout = Self {
            profile,
            processes: Vec::new(),
            locations: Vec::new(),
            process_of_track: vec![None; profile.tracks.len()],
            first_location_of_track: vec![None; profile.tracks.len()],
            counters: 0,
            head_start: -earliest_time(profile).min(0),
        };
        for (owner, tracks) in by_owner {
            layout.add_process(owner, &tracks, &mut lanes, &mut counters);
        }
        layout
    }

    fn add_process(
        &mut self,
        owner: Owner,
        tracks: &[TrackId],
        lanes: &mut [Vec<Lane>],
        counters: &mut [Vec<SeriesId>],
    ) {
        let profile = self.profile;
        let (rank, outermost) = match owner {
            Owner::Rank(rank) => {
                let is_of_rank = |track: &TrackId| profile.tracks.rank[*track].get() == Some(rank);
                (Some(rank), profile.track_lineage(tracks[0]).filter(is_of_rank).last().unwrap_or(tracks[0]))
            }
            Owner::Root(root) => (None, root),
        };
        let process = self.processes.len() as Ref;
        let (mut first_location, mut has_streams) = (None, false);
        for &track in tracks {
            self.process_of_track[track.index()] = Some(process);
            // The counters of the outermost track are the group's. Those of any other need a location to describe.
            let has_own_counters = track != outermost && !counters[track.index()].is_empty();
            if profile.spans_of(track).len() == 0 && !has_own_counters {
                continue;
            }
            let location = self.locations.len() as u64;
            self.first_location_of_track[track.index()] = Some(location);
            if profile.tracks.kind[track] == TrackKind::GPU_STREAM {
                has_streams = true;
            } else {
                first_location.get_or_insert(location);
            }
            for (lane, spans) in std::mem::take(&mut lanes[track.index()]).into_iter().enumerate() {
                self.locations.push(Location { process, track, content: Content::Spans(spans), lane });
            }
        }
        let first_location = first_location.unwrap_or_else(|| {
            self.locations.push(Location {
                process,
                track: outermost,
                content: Content::Spans(Lane::new()),
                lane: 0,
            });
            self.locations.len() as u64 - 1
        });
        for &track in tracks {
            let series = std::mem::take(&mut counters[track.index()]);
            if !series.is_empty() {
                let first_number = self.counters;
                self.counters += series.len() as Ref;
                let content = Content::Counters { series, first_number };
                self.locations.push(Location { process, track, content, lane: 0 });
            }
        }
        self.processes.push(Process { rank, track: outermost, first_location, has_streams });
    }

    pub fn add_sends(&mut self, process: Ref, messages: Vec<usize>) {
        let track = self.processes[process as usize].track;
        self.locations.push(Location { process, track, content: Content::Sends(messages), lane: 0 });
    }

    /// `None` if the span is not exported.
    #[inline]
    pub fn process_of(&self, span: SpanId) -> Option<Ref> {
        self.process_of_track[self.profile.spans.track[span].index()]
    }

    pub fn process_of_rank(&self, rank: Rank) -> Option<Ref> {
        let order = |process: &Process| (process.rank.is_none(), process.rank);
        self.processes.binary_search_by_key(&(false, Some(rank)), order).ok().map(|position| position as Ref)
    }

    pub fn first_location_of(&self, track: TrackId) -> Option<u64> {
        self.first_location_of_track[track.index()]
    }

    #[inline]
    pub fn timestamp(&self, placed: Nanos) -> u64 {
        placed.saturating_add(self.head_start).max(0).cast_unsigned()
    }
}
