//! Lays a profile out in the terms that all trace formats share: processes, threads whose slices
//! nest strictly, instants, counters and arrows. Times are placed ones.

mod arrows;
mod levels;
mod note_index;
mod notes;
mod numbers;
mod slices;
mod stacks;

use foldhash::{HashMap, HashSet};
use perfloom_model::*;

use crate::assemble::number_after;
use arrows::{Arrow, Arrows};
use note_index::NoteIndex;
use numbers::Numbers;
pub(super) use slices::Slice;

/// A counter that follows from spans, and so is no part of the model.
pub struct Curve {
    pub track: TrackId,
    pub name: &'static str,
    pub unit: &'static str,
    /// The curve's points, whose times are placed ones.
    pub points: Vec<(Nanos, f64)>,
}

pub(super) struct Process {
    pub track: TrackId,
    pub number: u32,
    pub name: String,
}

/// One of the threads that a track is spread over.
pub(super) struct Lane {
    pub track: TrackId,
    /// The number of its process.
    pub pid: u32,
    pub number: u32,
    pub name: String,
    /// Above 0, it holds what overlaps the spans of the levels below.
    pub level: u32,
    pub is_stacks: bool,
}

impl Lane {
    pub fn title(&self) -> String {
        if self.level == 0 { self.name.clone() } else { format!("{} ({})", self.name, self.level + 1) }
    }
}

enum Values {
    Stored(SeriesId),
    Derived(Curve),
}

pub(super) struct Counter {
    pub pid: u32,
    pub number: u32,
    /// The title is unique among the counters of the process.
    pub title: String,
    pub unit: String,
    values: Values,
}

pub struct Layout<'a> {
    pub(super) profile: &'a Profile,
    pub(super) processes: Vec<Process>,
    /// The lanes, sorted by track and level. A track's sampled stacks come last.
    pub(super) lanes: Vec<Lane>,
    pub(super) counters: Vec<Counter>,
    levels: levels::Levels,
    arrows: Arrows,
    note_index: NoteIndex,
    pub(super) duration: Nanos,
}

/// The process or job that a track is in, or else its root.
fn owner(profile: &Profile, track: TrackId) -> TrackId {
    let rank = profile.track_lineage(track).find(|&track| profile.tracks.kind[track].is_rank());
    rank.or_else(|| profile.track_lineage(track).last()).unwrap_or(track)
}

/// A track's name, with what the tree said about it that a flat list would not.
fn flat_name(profile: &Profile, track: TrackId) -> String {
    let Track { parent, kind, group, .. } = profile.tracks.get(track);
    let (name, owner) = (profile.track_name(track), owner(profile, track));
    match parent.get().filter(|&parent| track != owner && parent != owner) {
        Some(parent) => format!("{}: {name}", profile.track_name(parent)),
        None if kind == TrackKind::GPU_STREAM && !name.contains(&profile.strings[group]) => {
            format!("{}: {name}", &profile.strings[group])
        }
        None => name.to_owned(),
    }
}

struct Numbering<'a> {
    profile: &'a Profile,
    numbers: Numbers,
    has_ranks: bool,
    processes: Vec<Process>,
    pids: HashMap<TrackId, u32>,
    counter_titles: HashSet<(u32, String)>,
}

impl Numbering<'_> {
    fn pid(&mut self, track: TrackId) -> u32 {
        let (profile, track) = (self.profile, owner(self.profile, track));
        *self.pids.entry(track).or_insert_with(|| {
            let mut name = profile.track_name(track).to_owned();
            let is_untold = |rank: &Rank| self.has_ranks && number_after(&name, "rank") != Some(rank.0);
            if let Some(rank) = profile.tracks.rank[track].get().filter(is_untold) {
                name += &format!(" (rank {rank})");
            }
            let number = self.numbers.for_process(track);
            self.processes.push(Process { track, number, name });
            number
        })
    }

    fn lane(&mut self, track: TrackId, level: u32, is_stacks: bool) -> Lane {
        let (pid, name) = (self.pid(track), flat_name(self.profile, track));
        let number =
            if level == 0 && !is_stacks { self.numbers.for_thread(track, pid) } else { self.numbers.fresh() };
        let name = if is_stacks { format!("{name}: Sampled stacks") } else { name };
        Lane { track, pid, number, name, level, is_stacks }
    }

    fn counter(&mut self, track: TrackId, name: &str, unit: &str, values: Values) -> Counter {
        let (pid, number) = (self.pid(track), self.numbers.fresh());
        let mut title = match track == owner(self.profile, track) {
            true => name.to_owned(),
            false => format!("{}: {name}", flat_name(self.profile, track)),
        };
        while !self.counter_titles.insert((pid, title.clone())) {
            title += &format!(" #{number}");
        }
        Counter { pid, number, title, unit: unit.to_owned(), values }
    }
}

impl<'a> Layout<'a> {
    pub fn new(profile: &'a Profile, curves: Vec<Curve>) -> Self {
        let mut numbering = Numbering {
            profile,
            numbers: Numbers::new(profile),
            has_ranks: profile.ranks().len() > 1,
            processes: Vec::new(),
            pids: HashMap::default(),
            counter_titles: HashSet::default(),
        };
        let (levels, with_stacks) = (levels::Levels::new(profile), stacks::tracks(profile));
        let mut lanes = Vec::new();
        for track in profile.shown_tracks() {
            let count = levels.count(track).max(profile.marks_of(track).next().is_some().into());
            lanes.extend((0..count).map(|level| numbering.lane(track, level, false)));
            lanes.extend(with_stacks.contains(&track).then(|| numbering.lane(track, 0, true)));
        }
        let mut counters = Vec::new();
        for (id, Series { track, name, unit, .. }) in profile.series.ids().zip(profile.series.rows()) {
            if profile.tracks.hidden[track] == 0 && profile.points_of(id).next().is_some() {
                counters.push(numbering.counter(
                    track,
                    &profile.strings[name],
                    &profile.strings[unit],
                    Values::Stored(id),
                ));
            }
        }
        for curve in curves.into_iter().filter(|curve| !curve.points.is_empty()) {
            counters.push(numbering.counter(curve.track, curve.name, curve.unit, Values::Derived(curve)));
        }
        Self {
            profile,
            processes: numbering.processes,
            lanes,
            counters,
            arrows: Arrows::new(profile),
            note_index: NoteIndex::new(profile, &levels),
            levels,
            duration: profile.duration(),
        }
    }

    /// What other tools will not show, a sentence each.
    pub fn omissions(&self) -> Vec<String> {
        let profile = self.profile;
        let is_untimed = |&track: &TrackId| {
            let has_times =
                !profile.samples_of(track).is_empty() || !profile.heap_changes_of(track).is_empty();
            !profile.costs_of(track).is_empty() && !has_times
        };
        let untimed = profile.shown_tracks().find(is_untimed).map(|_| {
            "call paths that were measured without times are left out; the formats folded and pprof hold them".to_owned()
        });
        let backward = (self.arrows.backward > 0).then(|| {
            format!(
                "no arrow is drawn for a cause that starts after its effect has ended; there are {}",
                self.arrows.backward
            )
        });
        untimed.into_iter().chain(backward).collect()
    }

    /// The timestamp to give time 0: at least `wanted`, and such that none is negative.
    pub(super) fn zero(&self, wanted: Option<Nanos>) -> Nanos {
        let profile = self.profile;
        let firsts = profile.shown_tracks().flat_map(|track| {
            let span = profile.spans_of(track).next().map(|span| profile.spans.start[span]);
            let sample = profile.samples_of(track).next().map(|row| profile.samples.time[row]);
            let logged = span.into_iter().chain(sample).chain(profile.marks_of(track).map(|mark| mark.time));
            logged.min().map(|time| profile.time_map(track).place(time))
        });
        let first_points = self.counters.iter().filter_map(|counter| self.points(counter).next());
        let earliest = firsts.chain(first_points.map(|(time, _)| time)).fold(0, Nanos::min);
        wanted.unwrap_or(0).clamp(0, 2 * TIME_LIMIT).max(-earliest)
    }

    pub(super) fn lane_of(&self, span: SpanId) -> &Lane {
        let first = self.lanes.partition_point(|lane| lane.track < self.profile.spans.track[span]);
        &self.lanes[first + self.levels.of(span) as usize]
    }

    pub(super) fn arrows_from(&self, span: SpanId) -> impl Iterator<Item = Arrow> {
        self.arrows.leaving(self.profile, span)
    }

    pub(super) fn arrows_into(&self, span: SpanId) -> impl Iterator<Item = Arrow> {
        Arrows::arriving_at(self.profile, span)
    }

    /// The finite values of a counter.
    pub(super) fn points<'b>(&'b self, counter: &'b Counter) -> impl Iterator<Item = (Nanos, f64)> + 'b {
        let points: Box<dyn Iterator<Item = (Nanos, f64)>> = match &counter.values {
            Values::Derived(curve) => Box::new(curve.points.iter().copied()),
            &Values::Stored(series) => {
                let map = self.profile.time_map(self.profile.series.track[series]);
                Box::new(
                    self.profile.points_of(series).map(move |point| (map.place(point.time), point.value)),
                )
            }
        };
        points.filter(|(_, value)| value.is_finite())
    }
}
