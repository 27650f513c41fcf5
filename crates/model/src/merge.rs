//! Copying one profile into a builder, which serves both merging and selecting.

use std::ops::Range;

use foldhash::HashMap;

use crate::calls::Regraft;
use crate::*;

/// Joins profiles on one timeline, whose zero is the earliest of their epochs.
/// A profile that has no epoch starts at zero.
pub fn merge(mut profiles: Vec<Profile>) -> Profile {
    if profiles.len() == 1 {
        return profiles.remove(0);
    }
    let mut merged = Merged::default();
    let epoch_ns = profiles.iter().filter_map(Profile::epoch_ns).min();
    merged.builder.frame.epoch_ns = epoch_ns;
    let first_host = profiles
        .iter()
        .find(|profile| !profile.clocks.is_empty())
        .and_then(anchoring_host)
        .map(str::to_owned);
    let anchored = profiles.iter().filter(|profile| profile.epoch_ns().is_some()).count();
    merged.builder.frame.notes.extend(unrelated(&profiles));
    for profile in profiles {
        let first_clock = merged.builder.clocks.len();
        merged.absorb(&profile, &Filter::everything(&profile));

        let Builder { frame, .. } = &mut merged.builder;
        frame.no_causes = frame.no_causes.take().or(profile.frame.no_causes.clone());
        for format in &profile.frame.formats {
            if !frame.formats.contains(format) {
                frame.formats.push(format.clone());
            }
        }
        frame.notes.extend(
            profile
                .frame
                .notes
                .iter()
                .filter(|note| !frame.notes.contains(note))
                .cloned()
                .collect::<Vec<_>>(),
        );
        let later = profile.epoch_ns().zip(epoch_ns).map_or(0, |(own, first)| own.saturating_sub(first));
        let trimmed = profile.frame.window_ns.map_or(0, |(start, _)| start);
        // One host has one wall clock. How well two hosts agree is not known.
        let shares_first_clock = first_clock == 0
            || first_host.as_deref().is_some_and(|host| anchoring_host(&profile) == Some(host));
        let clocks = &mut merged.builder.clocks;
        for clock in first_clock..clocks.len() {
            clocks.offset[clock] =
                (clocks.offset[clock] - trimmed).saturating_add(later).clamp(-TIME_LIMIT, TIME_LIMIT);
            if anchored > 1 && profile.epoch_ns().is_some() && clocks.method[clock] == ClockMethod::AS_LOGGED
            {
                clocks.method[clock] = ClockMethod::WALL_CLOCK;
            }
            if !shares_first_clock {
                clocks.error[clock] = -1;
            }
        }
    }
    merged.builder.finish()
}

/// Clocks of one job's hosts and tools agree far better than this.
const UNRELATED_GAP: Nanos = 60_000_000_000;

/// A note if one profile began long after all earlier ones had ended.
fn unrelated(profiles: &[Profile]) -> Option<String> {
    let mut anchored: Vec<_> =
        profiles.iter().filter_map(|profile| Some((profile.epoch_ns()?, profile))).collect();
    anchored.sort_by_key(|&(epoch, _)| epoch);
    let mut reached = anchored.first()?.0;
    anchored.into_iter().find_map(|(epoch, profile)| {
        let gap = epoch.saturating_sub(reached);
        reached = reached.max(epoch.saturating_add(profile.duration()));
        let (format, seconds) = (profile.frame.formats.join(" + "), gap / 1_000_000_000);
        (gap > UNRELATED_GAP).then(|| {
            format!("one input ({format}) began {seconds} s after the others ended; if it is another run, name each alone")
        })
    })
}

/// The host whose wall clock gave the profile's epoch, by the name that it has without its domain.
fn anchoring_host(profile: &Profile) -> Option<&str> {
    profile.epoch_ns()?;
    let host = profile.tracks.ids().find(|&track| profile.tracks.kind[track] == TrackKind::HOST)?;
    profile.track_name(host).split('.').next()
}

/// What to copy of a profile.
pub(crate) struct Filter {
    /// Per clock: whether its rank is kept.
    pub clocks: Vec<bool>,
    /// Per track: the logged times to keep, both ends included, or `None` to drop the track.
    pub tracks: Vec<Option<Range<Nanos>>>,
    /// Calls shorter than this become part of their caller.
    pub call_threshold: Nanos,
}

impl Filter {
    pub fn everything(profile: &Profile) -> Self {
        Self {
            clocks: vec![true; profile.clocks.len()],
            tracks: vec![Some(Nanos::MIN..Nanos::MAX); profile.tracks.len()],
            call_threshold: 0,
        }
    }

    /// The part of `start..=end` that is kept on `track`. Touching the window is enough.
    pub fn clip(&self, track: TrackId, start: Nanos, end: Nanos) -> Option<(Nanos, Nanos)> {
        let window = self.tracks[track.index()].as_ref()?;
        (end >= window.start && start <= window.end).then(|| (start.max(window.start), end.min(window.end)))
    }

    fn holds(&self, track: TrackId, time: Nanos) -> bool {
        self.clip(track, time, time).is_some()
    }

    fn folds(&self, profile: &Profile, span: &Span) -> bool {
        span.end - span.start < self.call_threshold
            && match profile.labels.role[span.label] {
                Role::RUNTIME_CALL | Role::MAPPER_CALL => true,
                Role::WORK => span.parent.get().is_some(),
                _ => false,
            }
    }
}

/// A builder, with the index that lets equal labels of several profiles meet.
#[derive(Default)]
pub(crate) struct Merged {
    pub builder: Builder,
    labels: HashMap<(StrId, StrId, StrId, Role, StrId), LabelId>,
}

impl Merged {
    pub fn absorb(&mut self, profile: &Profile, filter: &Filter) -> Remap {
        self.absorb_with(profile, filter, &mut |builder, _, context| builder.context(context))
    }

    /// `regraft` adds each context, given with its old id and its new parent and scope.
    pub fn absorb_with(&mut self, profile: &Profile, filter: &Filter, regraft: &mut Regraft) -> Remap {
        let mut map = Remap::default();
        map.strings = ids(0..profile.strings.len())
            .map(|text: StrId| self.builder.intern(&profile.strings[text]).into())
            .collect();
        self.copy_tracks(profile, filter, &mut map);
        self.copy_labels(profile, &mut map);
        self.copy_spans(profile, filter, &mut map);
        self.copy_counters(profile, filter, &mut map);
        self.builder.copy_call_tree(profile, &mut map, regraft);
        self.builder.copy_costs(profile, filter, &map);

        let builder = &mut self.builder;
        for mark in profile.marks.rows().filter(|mark| filter.holds(mark.track, mark.time)) {
            mark.remap(&map).map(|mark| builder.marks.push(mark));
        }
        for loss in profile.health.rows().filter_map(|loss| loss.remap(&map)) {
            builder.health.push(loss);
        }
        map
    }

    fn copy_tracks(&mut self, profile: &Profile, filter: &Filter, map: &mut Remap) {
        let builder = &mut self.builder;
        for clock in profile.clocks.rows() {
            map.clocks.push(clock.remap(map).map(|clock| builder.clocks.push(clock)).into());
        }
        for (track, window) in profile.tracks.rows().zip(&filter.tracks) {
            let kept = window.as_ref().and_then(|_| track.remap(map));
            map.tracks.push(kept.map(|track| builder.tracks.push(track)).into());
        }
        for fact in profile.facts.rows().filter_map(|fact| fact.remap(map)) {
            builder.facts.push(fact);
        }
    }

    /// Labels of one profile stay apart even if they read alike, as its reader meant them to.
    fn copy_labels(&mut self, profile: &Profile, map: &mut Remap) {
        let earlier = self.builder.labels.len();
        for label in profile.labels.rows() {
            let id = label.remap(map).map(|label| {
                let key = (label.name, label.variant, label.category, label.role, label.heading);
                match self.labels.get(&key) {
                    Some(&id) if id.index() < earlier => id,
                    _ => {
                        let id = self.builder.labels.push(label);
                        self.labels.entry(key).or_insert(id);
                        id
                    }
                }
            });
            map.labels.push(id.into());
        }
    }

    fn copy_spans(&mut self, profile: &Profile, filter: &Filter, map: &mut Remap) {
        let builder = &mut self.builder;
        let mut folded = Vec::new();
        for (id, span) in profile.spans.ids().zip(profile.spans.rows()) {
            let place =
                || Some((map.tracks[span.track.index()].get()?, map.labels[span.label.index()].get()?));
            let kept = match filter.clip(span.track, span.start, span.end).zip(place()) {
                Some(_) if filter.folds(profile, &span) => {
                    folded.push(id);
                    None
                }
                kept => kept.map(|((start, end), (track, label))| builder.span(track, label, start, end)),
            };
            map.spans.push(kept.into());
        }

        // These belong to one span alone, and go when it goes.
        for launch in profile.launches.rows().filter_map(|launch| launch.remap(map)) {
            builder.launches.push(launch);
        }
        for size in profile.sizes.rows().filter_map(|size| size.remap(map)) {
            builder.sizes.push(size);
        }
        for attribute in profile.attributes.rows().filter_map(|attribute| attribute.remap(map)) {
            builder.attributes.push(attribute);
        }
        for mut message in profile.messages.rows() {
            message.sender = message.sender.get().filter(|clock| filter.clocks[clock.index()]).into();
            message.remap(map).map(|message| builder.messages.push(message));
        }
        let stays: Vec<bool> = map.spans.iter().map(|span| span.get().is_some()).collect();

        // A folded call hands its children, its waits and what it caused to its caller.
        folded.sort_by_key(|&call| profile.spans.depth[call]);
        for call in folded {
            let caller = profile.spans.parent[call].get();
            map.spans[call.index()] = caller.map_or(Maybe::none(), |caller| map.spans[caller.index()]);
        }
        for span in profile.spans.ids().filter(|span| stays[span.index()]) {
            let parent = profile.spans.parent[span].get().and_then(|parent| map.spans[parent.index()].get());
            if let Some((span, parent)) = map.spans[span.index()].get().zip(parent) {
                builder.set_parent(span, parent);
            }
        }
        for wait in profile.waits.rows() {
            let clipped = filter.clip(profile.spans.track[wait.span], wait.start, wait.end);
            let kept = clipped.and_then(|(start, end)| {
                Wait { start, ready: wait.ready.max(start).min(end), end, ..wait }.remap(map)
            });
            map.waits.push(kept.map(|wait| builder.waits.push(wait)).into());
        }
        for edge in profile.edges.rows() {
            let needed = match edge.wait.get() {
                Some(wait) => map.waits[wait.index()].get().is_some(),
                None => stays[edge.target.index()],
            };
            edge.remap(map).filter(|_| needed).map(|edge| builder.edges.push(edge));
        }
    }

    fn copy_counters(&mut self, profile: &Profile, filter: &Filter, map: &mut Remap) {
        let builder = &mut self.builder;
        for (id, counter) in profile.series.ids().zip(profile.series.rows()) {
            let kept = counter.remap(map).map(|counter| builder.series.push(counter));
            map.series.push(kept.into());
            let (Some(series), Some(window)) = (kept, &filter.tracks[counter.track.index()]) else {
                continue;
            };

            let mut before: Option<Point> = None;
            for point in profile.points_of(id) {
                // Where an edge of the window cuts between two points, the value there is kept.
                for time in [window.start, window.end] {
                    if let Some(before) = before.filter(|before| before.time < time && time < point.time) {
                        builder.points.push(Point {
                            series,
                            time,
                            value: counter.shape.between(before, point, time),
                        });
                    }
                }
                if (window.start..=window.end).contains(&point.time) {
                    builder.points.push(Point { series, ..point });
                }
                before = Some(point);
            }
        }
    }
}
