//! Lays the tracks of a profile out as a tree of lanes.

mod ranks;
mod resources;

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;
use perfloom_analysis::view::{Group, fill_factors, groups};
use perfloom_model::vocabulary::{counter, gpu, thread};
use perfloom_model::*;
use rayon::prelude::*;

use crate::lanes::{Counter, Lane, LaneInfo, Plan};
use crate::tiles::Run;

struct Layout<'a> {
    run: &'a Run,
    profile: &'a Profile,
    /// By track, those of its children that have anything to show.
    children: Vec<Vec<TrackId>>,
    fill_factors: HashMap<TrackId, f64>,
    rank_count: usize,
    plans: Vec<(LaneInfo, Plan)>,
    /// The positions in `plans` of each run's lanes, and the number of its ranks.
    runs: Vec<(Range<usize>, usize)>,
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
        plans: Vec::new(),
        runs: Vec::new(),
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
    let plans = layout.plans.into_par_iter().with_max_len(1);
    let mut lanes: Vec<Lane> = plans.map(|(about, plan)| Lane::new(run, about, plan)).collect();
    for (positions, rank_count) in layout.runs {
        ranks::fold(run, &mut lanes[positions], rank_count);
    }
    lanes
}

impl Layout<'_> {
    fn has_spans(&self, track: TrackId) -> bool {
        !self.run.rows[track.index()].spans.is_empty()
    }

    /// It takes two samples to make a stretch of time, or one that has a length.
    fn has_stacks(&self, track: TrackId) -> bool {
        let Profile { samples, metrics, .. } = self.profile;
        let is_wait = |sample: usize| {
            samples.metric[sample]
                .get()
                .is_some_and(|metric| metrics.kind[metric] == MetricKind::BLOCKED_TIME)
        };
        let mut own = self.profile.samples_of(track);
        own.len() > 1 || own.any(is_wait)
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
        let first = self.plans.len();
        self.add_tracks(&roots, depth);
        self.runs.push((first..self.plans.len(), self.rank_count));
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
        let mut children = std::mem::take(&mut self.children[track.index()]);
        if let ([only], [], false, false) =
            (&counters[..], &children[..], self.has_bars(track), kind.is_rank())
        {
            self.add_counter(name, *only, depth).track = Some(track.0);
            return;
        }

        let has_own_lane = self.has_spans(track) || kind == TrackKind::PROCESSOR;
        let parent_kind = profile.tracks.parent[track].get().map(|parent| profile.tracks.kind[parent]);
        let is_rank = kind.is_rank() && !parent_kind.is_some_and(TrackKind::is_rank);
        let rank = profile.tracks.rank[track].get();
        let mut stacks = self.has_stacks(track).then_some(Plan::Stacks(track));
        let own = has_own_lane.then_some(Plan::Spans(track)).or_else(|| stacks.take());
        let is_numbered = rank.is_some_and(|rank| name.ends_with(&format!(" {rank}")));
        let tells_rank = self.rank_count > 1 && (kind == TrackKind::JOB || is_rank && !is_numbered);
        let about = self.add(name, depth, own.unwrap_or(Plan::Heading));
        about.is_rank = is_rank;
        about.rank = rank.filter(|_| is_rank).map(|rank| rank.0);
        about.track = Some(track.0);
        about.note = rank.filter(|_| tells_rank).map(|rank| format!("rank {rank}")).unwrap_or_default();

        if kind == TrackKind::GPU {
            // A host may have many GPUs that have nothing to do with the job. Folded, one shows how busy it was.
            about.collapsed = [gpu::HELD, gpu::GRANTED].iter().all(|key| profile.fact(track, key).is_none());
            about.lead = (!counters.is_empty()).then_some(1);
            self.add_gpu_curves(track, &mut counters, depth + 1);
        }
        if kind == TrackKind::JOB {
            self.add_job_curves(track, &mut counters, depth + 1);
            let is_gpu = |child: &TrackId| profile.tracks.kind[*child] == TrackKind::GPU;
            let gpus: Vec<TrackId>;
            (gpus, children) = children.into_iter().partition(is_gpu);
            gpus.into_iter().for_each(|gpu| self.add_track(gpu, depth + 1));
        }
        if kind.is_rank() {
            self.add_stamped_memory(track, &children, depth + 1);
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
        for series in own {
            self.add_counter(name_of(series), series, depth + 1);
        }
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
            for series in monitored {
                self.add_counter(name_of(series), series, depth + 2);
            }
        }
    }

    fn add_counter(&mut self, title: &str, series: SeriesId, depth: u32) -> &mut LaneInfo {
        let name = self.profile.strings[self.profile.series.name[series]].to_owned();
        self.add(title, depth, Plan::Counters(vec![Counter { caption: name, series }]))
    }
}
