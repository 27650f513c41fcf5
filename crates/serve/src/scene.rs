//! Lays the tracks of a profile out as a tree of lanes.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_analysis::view::{Group, fill_factors, groups};
use perfloom_model::vocabulary::{counter, fact, thread};
use perfloom_model::*;
use rayon::prelude::*;

use crate::lanes::{Counter, Lane, LaneInfo, Plan, Scale};
use crate::tiles::Run;

/// With more ranks than this, only the first starts unfolded.
const UNFOLDED_RANKS: usize = 8;

/// The curves that a job shows at once, each with its counters and their captions.
const RESOURCES: [(&str, &[(&str, &str)]); 5] = [
    ("CPU", &[(counter::CPU, "CPU")]),
    ("Memory", &[(counter::RSS, "resident")]),
    ("Thread count", &[(counter::THREADS, "all"), (counter::ACTIVE_THREADS, "active")]),
    ("I/O", &[(counter::READ, "read"), (counter::WRITTEN, "written")]),
    ("Storage I/O", &[(counter::STORAGE_READ, "read"), (counter::STORAGE_WRITTEN, "written")]),
];

struct Layout<'a> {
    run: &'a Run,
    profile: &'a Profile,
    /// By track, those of its children that have anything to show.
    children: Vec<Vec<TrackId>>,
    fill_factors: HashMap<TrackId, f64>,
    rank_count: usize,
    ranks_seen: usize,
    plans: Vec<(LaneInfo, Plan)>,
}

/// By rank, and sampled threads by their numbers.
pub fn listing_order(profile: &Profile, track: TrackId) -> (Maybe<Rank>, Option<u64>) {
    let number = profile.fact(track, thread::NUMBER).and_then(Value::as_f64);
    (profile.tracks.rank[track], number.map(|number| number as u64))
}

fn counters_of(profile: &Profile, track: TrackId) -> Vec<SeriesId> {
    let owners = &profile.series.track;
    ids(owners.partition_point(|&owner| owner < track)..owners.partition_point(|&owner| owner <= track))
        .collect()
}

/// `parts` are runs to show apart, each with its tracks; without any, the profile is one run.
pub fn lanes(run: &Run, parts: &[(String, Range<usize>)]) -> Vec<Lane> {
    let profile = &run.profile;
    let mut layout = Layout {
        run,
        profile,
        children: vec![Vec::new(); profile.tracks.len()],
        fill_factors: fill_factors(profile).into_iter().collect(),
        rank_count: 0,
        ranks_seen: 0,
        plans: Vec::new(),
    };
    let mut roots = Vec::new();
    for track in profile.tracks.ids().rev().filter(|&track| profile.tracks.hidden[track] == 0) {
        layout.children[track.index()].reverse();
        let is_counted = profile.tracks.kind[track] == TrackKind::PROCESSOR;
        if is_counted || layout.has_bars(track) || layout.has_more(track) {
            match profile.tracks.parent[track].get().filter(|&parent| profile.tracks.hidden[parent] == 0) {
                Some(parent) => layout.children[parent.index()].push(track),
                None => roots.push(track),
            }
        }
    }
    roots.reverse();
    if parts.is_empty() {
        layout.add_run(&roots, 0..profile.tracks.len(), 0);
    }
    for (name, tracks) in parts {
        layout.add(name, 0, Plan::Heading);
        layout.add_run(&roots, tracks.clone(), 1);
    }
    layout.plans.into_par_iter().with_max_len(1).map(|(about, plan)| Lane::new(run, about, plan)).collect()
}

impl Layout<'_> {
    fn has_spans(&self, track: TrackId) -> bool {
        !self.run.rows[track.index()].spans.is_empty()
    }

    /// It takes two samples to make a stretch of time.
    fn has_stacks(&self, track: TrackId) -> bool {
        self.profile.samples_of(track).len() > 1
    }

    fn has_bars(&self, track: TrackId) -> bool {
        self.has_spans(track) || self.has_stacks(track) || self.profile.marks_of(track).next().is_some()
    }

    fn has_more(&self, track: TrackId) -> bool {
        !self.children[track.index()].is_empty() || !counters_of(self.profile, track).is_empty()
    }

    fn add(&mut self, name: &str, depth: u32, plan: Plan) -> &mut LaneInfo {
        let position = self.plans.len();
        self.plans.push((LaneInfo { name: name.to_owned(), depth, ..LaneInfo::default() }, plan));
        &mut self.plans[position].0
    }

    /// The groups among `tracks` that did anything.
    fn active_groups(&self, tracks: impl Iterator<Item = TrackId>) -> Vec<Group> {
        let mut found =
            groups(self.profile, tracks.filter(|&track| self.profile.tracks.group[track] != StrId::EMPTY));
        found.retain(|group| group.tracks.iter().any(|&track| self.has_spans(track)));
        found.sort_by_key(|group| !group.kind.executes());
        found
    }

    fn add_run(&mut self, roots: &[TrackId], tracks: Range<usize>, depth: u32) {
        let profile = self.profile;
        let shown = profile.shown_tracks().filter(|track| tracks.contains(&track.index()));
        let ranks = shown.clone().filter(|&track| profile.tracks.kind[track].is_rank());
        self.rank_count = ranks.map(|track| profile.tracks.rank[track]).collect::<BTreeSet<_>>().len();
        self.ranks_seen = 0;
        let mut all = self.active_groups(shown);
        all.retain(|group| group.kind.executes());
        if self.rank_count > 1 && !all.is_empty() {
            self.add("All ranks", depth, Plan::Heading);
            for group in all {
                self.add(&profile.strings[group.name], depth + 1, Plan::Group(group));
            }
        }
        let mut roots: Vec<TrackId> =
            roots.iter().copied().filter(|root| tracks.contains(&root.index())).collect();
        // The one host of a run needs no heading.
        if let [host] = roots[..]
            && profile.tracks.kind[host] == TrackKind::HOST
            && !self.children[host.index()].is_empty()
        {
            roots = self.children[host.index()].clone();
        }
        self.add_tracks(&roots, depth);
    }

    fn add_tracks(&mut self, tracks: &[TrackId], depth: u32) {
        let profile = self.profile;
        let mut rest = BTreeSet::from_iter(tracks.iter().copied());
        for group in self.active_groups(tracks.iter().copied()) {
            let members = group.tracks.clone();
            // One thread needs no sum above it.
            let is_summed = group.kind != TrackKind::THREAD || members.len() > 1;
            if is_summed {
                self.add(&profile.strings[group.name], depth, Plan::Group(group.clone())).collapsed =
                    !group.kind.executes();
            }
            for track in members {
                rest.remove(&track);
                self.add_track(track, depth + u32::from(is_summed));
            }
        }
        // Threads of which only the CPU time is known would push everything else off the screen.
        let is_minor =
            |track: &TrackId| profile.tracks.kind[*track] == TrackKind::THREAD && !self.has_bars(*track);
        let (minor, mut major): (Vec<TrackId>, Vec<TrackId>) = rest.into_iter().partition(is_minor);
        major.sort_by_cached_key(|&track| listing_order(profile, track));
        major.into_iter().for_each(|track| self.add_track(track, depth));
        if !minor.is_empty() {
            self.add("CPU per thread", depth, Plan::Heading).collapsed = true;
            minor.into_iter().for_each(|track| self.add_track(track, depth + 1));
        }
    }

    fn add_track(&mut self, track: TrackId, depth: u32) {
        /// Bounds the recursion, which a damaged store could make deep.
        const DEEPEST: u32 = 64;
        let profile = self.profile;
        let name = profile.track_name(track);
        let kind = profile.tracks.kind[track];
        let mut counters = counters_of(profile, track);
        let children = std::mem::take(&mut self.children[track.index()]);
        if let ([only], [], false, false) =
            (&counters[..], &children[..], self.has_bars(track), kind.is_rank())
        {
            return self.add_counter(name, *only, depth);
        }

        let has_own_lane = self.has_spans(track) || kind == TrackKind::PROCESSOR;
        let parent_kind = profile.tracks.parent[track].get().map(|parent| profile.tracks.kind[parent]);
        let is_rank = kind.is_rank() && !parent_kind.is_some_and(TrackKind::is_rank);
        self.ranks_seen += usize::from(is_rank);
        let collapsed = is_rank && self.rank_count > UNFOLDED_RANKS && self.ranks_seen > 1;
        let rank = profile.tracks.rank[track].get().filter(|_| kind == TrackKind::JOB && self.rank_count > 1);
        let mut stacks = self.has_stacks(track).then_some(Plan::Stacks(track));
        let own = has_own_lane.then_some(Plan::Spans(track)).or_else(|| stacks.take());
        let about = self.add(name, depth, own.unwrap_or(Plan::Heading));
        about.is_rank = is_rank;
        (about.collapsed, about.note) =
            (collapsed, rank.map(|rank| format!("rank {rank}")).unwrap_or_default());

        if kind == TrackKind::JOB {
            self.add_resources(track, &mut counters, depth + 1);
        }
        if profile.marks_of(track).next().is_some() {
            self.add("Marks", depth + 1, Plan::Marks(track));
        }
        if let Some(stacks) = stacks {
            self.add("Sampled stacks", depth + 1, stacks);
        }
        let is_monitored = |series: &SeriesId| {
            let name = &profile.strings[profile.series.name[*series]];
            kind == TrackKind::JOB
                || [counter::THREAD_CPU, counter::PROCESS_CPU, counter::PROCESS_RSS].contains(&name)
        };
        let (monitored, own): (Vec<SeriesId>, Vec<SeriesId>) = counters.into_iter().partition(is_monitored);
        let name_of = |series| &profile.strings[profile.series.name[series]];
        own.into_iter().for_each(|series| self.add_counter(name_of(series), series, depth + 1));
        if depth < DEEPEST {
            self.add_tracks(&children, depth + 1);
        }
        if !monitored.is_empty() {
            self.add(
                if kind == TrackKind::JOB { "More counters" } else { "Counters" },
                depth + 1,
                Plan::Heading,
            )
            .collapsed = true;
            monitored.into_iter().for_each(|series| self.add_counter(name_of(series), series, depth + 2));
        }
    }

    fn add_counter(&mut self, title: &str, series: SeriesId, depth: u32) {
        let name = self.profile.strings[self.profile.series.name[series]].to_owned();
        self.add(title, depth, Plan::Counters(vec![Counter { caption: name, series }]));
    }

    /// Takes the counters that it shows out of `counters`.
    fn add_resources(&mut self, job: TrackId, counters: &mut Vec<SeriesId>, depth: u32) {
        let profile = self.profile;
        for (title, wanted) in RESOURCES {
            let found = wanted.iter().filter_map(|&(name, caption)| {
                Some(Counter { caption: caption.to_owned(), series: profile.counter(job, name)? })
            });
            let found: Vec<Counter> = found.collect();
            let is_second_io = title == "Storage I/O" && profile.counter(job, counter::READ).is_some();
            if found.is_empty() || is_second_io {
                continue;
            }
            counters.retain(|series| found.iter().all(|shown| shown.series != *series));
            let fill = self.fill_factors.get(&job).copied();
            let about = self.add(title, depth, Plan::Counters(found));
            if title == "CPU" {
                let band = profile.fact(job, fact::CORES).and_then(Value::as_f64).map(|cores| 100.0 * cores);
                about.scale = Some(Scale { band, max: band.unwrap_or(0.0), ..Scale::default() });
                about.note = fill.map(|fill| format!("fill factor {fill:.1}%")).unwrap_or_default();
            }
        }
    }
}
