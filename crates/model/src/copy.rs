//! Copies a profile into a builder, which serves merging, selecting and dividing alike.
//!
//! A row is copied if it touches the trimmed window and all that it needs was copied. That follows from
//! its table's declaration. The functions here are for the tables that need more than that.

use foldhash::{HashMap, HashSet};

use crate::builder::Builder;
use crate::codes::{Activity, Mechanism, MetricKind, Role};
use crate::ids::*;
use crate::profile::Profile;
use crate::remap::{Mapping, Remap};
use crate::table::{Draft, Owner, Table};
use crate::tables::*;
use crate::time::{Logged, Nanos, TIME_LIMIT, Window};

/// What to copy of a profile.
pub(crate) struct Filter {
    /// For each clock, whether its rank is kept.
    pub clocks: Vec<bool>,
    /// For each track, the logged times to keep, or `None` to drop the track.
    pub tracks: Vec<Option<Window>>,
    /// Calls shorter than this become part of their caller.
    pub call_threshold: Nanos,
}

impl Filter {
    pub fn everything(profile: &Profile) -> Self {
        Self {
            clocks: vec![true; profile.clocks.len()],
            tracks: vec![Some(Window::EVERYTHING); profile.tracks.len()],
            call_threshold: 0,
        }
    }

    #[inline]
    fn window_of(&self, profile: &Profile, owner: Owner) -> Option<Window> {
        let track = match owner {
            Owner::Track(track) => track,
            Owner::Span(span) => profile.spans.track[span],
            Owner::Series(series) => profile.series.track[series],
        };
        self.tracks[track.index()]
    }

    fn is_short_call(&self, profile: &Profile, span: &Span) -> bool {
        span.end - span.start < self.call_threshold
            && match profile.labels.role[span.label] {
                Role::RUNTIME_CALL | Role::MAPPER_CALL => true,
                Role::WORK => span.parent.get().is_some(),
                _ => false,
            }
    }
}

/// Adds a context to a builder, and returns what its children and its costs now belong to.
/// It gets the context's old id, and the context with its new parent and scope.
pub(crate) type AddContext<'a> = dyn FnMut(&mut Builder, ContextId, Context) -> ContextId + 'a;

/// The columns in which labels of two profiles must agree in order to become one.
#[derive(PartialEq, Eq, Hash)]
struct LabelKey {
    texts: [StrId; 6],
    line: u32,
    role: Role,
    activity: Activity,
    mechanism: Mechanism,
}

impl From<Label> for LabelKey {
    fn from(label: Label) -> Self {
        let Label { name, variant, category, heading, caller, file, line, role, activity, mechanism, .. } =
            label;
        Self { texts: [name, variant, category, heading, caller, file], line, role, activity, mechanism }
    }
}

/// A builder that profiles are copied into. Equal labels, scopes, contexts and metrics become one.
#[derive(Default)]
pub(crate) struct Destination {
    pub builder: Builder,
    labels: HashMap<LabelKey, LabelId>,
}

/// The tables whose rows [`Destination`] finds by their content. Rows of all others are appended.
pub(crate) const JOINED_BY_CONTENT: [Target; 5] =
    [Target::StrId, Target::LabelId, Target::ScopeId, Target::ContextId, Target::MetricId];

impl Destination {
    /// Returns the new id of each row of `profile`.
    pub fn copy(&mut self, profile: &Profile, filter: &Filter) -> Remap {
        self.copy_with(profile, filter, &mut |builder, _, context| builder.context(context))
    }

    pub fn copy_with(&mut self, profile: &Profile, filter: &Filter, add_context: &mut AddContext) -> Remap {
        let mut copier = Copier { profile, filter, map: Remap::empty(), copied: Vec::new() };
        let builder = &mut self.builder;
        for text in ids::<StrId>(0..profile.strings.len()) {
            copier.map.push(Some(builder.intern(&profile.strings[text])));
        }
        copier.append(&profile.clocks, &mut builder.clocks);
        copier.tracks(builder);
        copier.labels(builder, &mut self.labels);
        copier.call_tree(builder, add_context);
        copier.spans(builder);
        copier.messages(builder);
        copier.counters(builder);
        copier.samples_and_costs(builder);
        macro_rules! append_unless_copied {
            ($table:ident) => {
                if !copier.has_copied(&profile.$table) {
                    copier.append(&profile.$table, &mut builder.$table);
                }
            };
        }
        for_each_table!(append_unless_copied);
        copier.map
    }
}

struct Copier<'a> {
    profile: &'a Profile,
    filter: &'a Filter,
    map: Remap,
    /// The names of the tables that are done.
    copied: Vec<&'static str>,
}

impl Copier<'_> {
    fn has_copied<T: Table>(&self, _: &T) -> bool {
        self.copied.contains(&T::NAME)
    }

    /// Hands each row that is kept to `add`, trimmed and with its new ids. `add` also gets the row's old
    /// id. It returns the row's new id, or `None` to drop it.
    fn each_row<T: Table>(&mut self, table: &T, mut add: impl FnMut(T::Id, T::Row) -> Option<T::Id>) {
        let Self { profile, filter, map, copied } = self;
        for index in 0..table.row_count() {
            let trimmed = T::trim(table.row(index), |owner| filter.window_of(profile, owner));
            let row = trimmed.and_then(|row| T::remap(row, map));
            let new_id = row.and_then(|row| add(T::Id::new(index), row));
            map.push(new_id);
        }
        copied.push(T::NAME);
    }

    fn append<T: Table>(&mut self, table: &T, draft: &mut T::Draft) {
        self.each_row(table, |_, row| Some(draft.add(row)));
    }

    fn tracks(&mut self, builder: &mut Builder) {
        let Self { profile, filter, .. } = *self;
        self.each_row(&profile.tracks, |old, track| {
            filter.tracks[old.index()].map(|_| builder.tracks.push(track))
        });
    }

    /// Labels of one profile stay apart even if they read alike, as its reader meant them to.
    fn labels(&mut self, builder: &mut Builder, index: &mut HashMap<LabelKey, LabelId>) {
        let of_earlier_profiles = builder.labels.len();
        self.each_row(&self.profile.labels, |_, label| {
            let equal = index.get(&label.into()).filter(|id| id.index() < of_earlier_profiles);
            let id = equal.copied().unwrap_or_else(|| builder.labels.push(label));
            index.entry(label.into()).or_insert(id);
            Some(id)
        });
    }

    fn call_tree(&mut self, builder: &mut Builder, add_context: &mut AddContext) {
        let profile = self.profile;
        self.each_row(&profile.scopes, |_, scope| Some(builder.scope(scope)));
        self.each_row(&profile.contexts, |old, context| Some(add_context(builder, old, context)));
        self.each_row(&profile.metrics, |_, metric| Some(builder.metric(metric)));
        let mut found: HashSet<StrId> = builder.sources.file.iter().copied().collect();
        self.each_row(&profile.sources, |_, source| {
            found.insert(source.file).then(|| builder.sources.push(source))
        });
    }

    /// Copies the spans with their waits and edges. A short call that is left out hands its children, its
    /// waits and what it caused to its caller. Its rows in other tables go with it.
    fn spans(&mut self, builder: &mut Builder) {
        let Self { profile, filter, .. } = *self;
        let mut short_calls = Vec::new();
        self.each_row(&profile.spans, |old, span| {
            if filter.call_threshold > 0 && filter.is_short_call(profile, &profile.spans.get(old)) {
                short_calls.push(old);
                return None;
            }
            Some(builder.span(span.track, span.label, span.start, span.end))
        });

        let mut new_ids: Vec<Maybe<SpanId>> =
            profile.spans.ids().map(|old| self.map.get(old).into()).collect();
        let is_kept: Vec<bool> = new_ids.iter().map(|new| new.get().is_some()).collect();
        short_calls.sort_by_key(|&call| profile.spans.depth[call]);
        for &call in &short_calls {
            let caller = profile.spans.parent[call].get();
            new_ids[call.index()] = caller.map_or(Maybe::none(), |caller| new_ids[caller.index()]);
        }
        for old in profile.spans.ids().filter(|old| is_kept[old.index()]) {
            let parent = profile.spans.parent[old].get().and_then(|parent| new_ids[parent.index()].get());
            if let Some((span, parent)) = new_ids[old.index()].get().zip(parent) {
                builder.set_parent(span, parent);
            }
        }

        let of_kept_spans = self.map.replace(Target::SpanId, Mapping::Listed(bytemuck::cast_vec(new_ids)));
        self.append(&profile.waits, &mut builder.waits);
        self.edges(builder, &is_kept);
        self.map.replace(Target::SpanId, of_kept_spans);
    }

    fn edges(&mut self, builder: &mut Builder, is_span_kept: &[bool]) {
        let profile = self.profile;
        self.each_row(&profile.edges, |row, mut edge| {
            let old = profile.edges.get(row);
            let is_needed = match old.wait.get() {
                Some(_) => edge.wait.get().is_some(),
                None => is_span_kept[old.target.index()],
            };
            // An edge without a source has its time on the target's clock.
            if edge.source.get().is_none() {
                edge.time = profile.logged_on(profile.clock_of(old.target), profile.edge_time(&old)).into();
            }
            is_needed.then(|| builder.edges.push(edge))
        });
    }

    fn messages(&mut self, builder: &mut Builder) {
        let Self { profile, filter, .. } = *self;
        self.each_row(&profile.messages, |row, mut message| {
            let old = profile.messages.get(row);
            // A message without a sender has both its times on the receiver's clock.
            if old.sender.get().is_some_and(|clock| !filter.clocks[clock.index()]) {
                let latency = profile.stated_duration(profile.sent(&old), profile.received(&old));
                message.sender = Maybe::none();
                message.sent = Logged((old.received.0 - latency).clamp(-TIME_LIMIT, TIME_LIMIT)).into();
            }
            Some(builder.messages.push(message))
        });
    }

    /// Where an edge of the window cuts between two points of a counter, the value there is kept.
    fn counters(&mut self, builder: &mut Builder) {
        let profile = self.profile;
        self.append(&profile.series, &mut builder.series);
        self.append(&profile.points, &mut builder.points);
        for (old, counter) in profile.series.ids().zip(profile.series.rows()) {
            let kept = self.map.get(old).zip(self.filter.tracks[counter.track.index()]);
            let Some((series, window)) = kept else { continue };
            for (before, after) in profile.points_of(old).zip(profile.points_of(old).skip(1)) {
                for time in [window.start, window.end] {
                    if before.time < time && time < after.time {
                        let value = counter.shape.between(before, after, time);
                        builder.points.push(Point { series, time, value });
                    }
                }
            }
        }
    }

    /// Where costs are sums of samples or of a heap's changes, a trim keeps the costs of the rows that it keeps.
    fn samples_and_costs(&mut self, builder: &mut Builder) {
        let profile = self.profile;
        let blocked_time = profile.seconds_of_kind(MetricKind::BLOCKED_TIME);
        for mut sample in profile.samples.rows() {
            let Some(window) = self.filter.tracks[sample.track.index()] else { continue };
            let lasts = blocked_time.is_some() && sample.metric.get() == blocked_time;
            let length = if lasts { ((sample.value * 1e9) as Nanos).clamp(0, TIME_LIMIT) } else { 0 };
            if !window.touches(sample.time, sample.time + length) {
                continue;
            }
            let start = window.clamp(sample.time);
            let kept_length = window.clamp(sample.time + length) - start;
            if kept_length < length {
                sample.time = start;
                sample.value = kept_length as f64 / 1e9;
            }
            if let Some(sample) = Samples::remap(sample, &self.map) {
                builder.add_sample(sample);
            }
        }
        self.copied.push(Samples::NAME);
        if let Some(metrics) = profile.heap_metrics().and_then(|metrics| metrics.remap(&self.map)) {
            self.each_row(&profile.heap_changes, |_, change| {
                builder.add_heap_change(change, metrics);
                Some(builder.heap_changes.len() - 1)
            });
        }

        let is_timed: Vec<bool> = profile.tracks.ids().map(|track| profile.has_timed_costs(track)).collect();
        self.each_row(&profile.costs, |row, cost| {
            (!is_timed[profile.costs.track[row].index()]).then(|| builder.costs.push(cost))
        });
    }
}
