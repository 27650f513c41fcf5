//! Gathers rows in any order and turns them into a sorted [`Profile`].

use std::cmp::Reverse;

use crate::calls::CallIndex;
use crate::sort::{by_owner, by_owner_then, positions};
use crate::strings::Interner;
use crate::tables::all_tables;
use crate::*;

macro_rules! builder {
    ($($field:ident: $table:ident, $draft:ident;)*) => {
        /// A profile under construction. Readers push rows into its drafts.
        ///
        /// Ids of spans, waits, series, scopes and contexts hold only until [`Builder::finish`].
        /// Times must lie within [`TIME_LIMIT`], and a span's parents must not form a cycle.
        #[derive(Default)]
        pub struct Builder {
            pub frame: Frame,
            pub(crate) strings: Interner,
            pub(crate) calls: CallIndex,
            $(pub $field: $draft,)*
        }

        impl Builder {
            fn into_profile(self) -> Profile {
                Profile { frame: self.frame, strings: self.strings.finish(), $($field: self.$field.finish(),)* }
            }
        }
    };
}
all_tables!(builder);

pub(crate) fn renumber<I: Id>(cells: &mut [I], positions: &[I]) {
    cells.iter_mut().for_each(|cell| *cell = positions[cell.index()]);
}

pub(crate) fn renumber_optional<I: Id>(cells: &mut [Maybe<I>], positions: &[I]) {
    cells.iter_mut().for_each(|cell| *cell = cell.get().map(|id| positions[id.index()]).into());
}

impl Builder {
    /// A builder for a profile read from `format`.
    pub fn new(format: &str) -> Self {
        Self { frame: Frame { formats: vec![format.to_owned()], ..Frame::default() }, ..Self::default() }
    }

    #[inline]
    pub fn intern(&mut self, text: &str) -> StrId {
        if text.is_empty() { StrId::EMPTY } else { self.strings.intern(text) }
    }

    /// Interns every text of `other`, and returns their ids here.
    pub fn intern_all(&mut self, other: &Self) -> Vec<StrId> {
        other.strings.texts().map(|text| self.intern(&text)).collect()
    }

    /// A clock that leaves times as logged.
    pub fn clock(&mut self, rank: Rank) -> ClockId {
        self.clocks.push(Clock::as_logged(rank))
    }

    /// A process of the rank that `clock` belongs to.
    pub fn process(&mut self, parent: Option<TrackId>, name: &str, clock: ClockId) -> TrackId {
        let (name, rank) = (self.intern(name), self.clocks.rank[clock.index()].into());
        let kind = TrackKind::PROCESS;
        self.tracks.push(Track { parent: parent.into(), kind, name, rank, clock, ..Track::default() })
    }

    /// A job of the rank that `clock` belongs to.
    pub fn job(&mut self, host: Option<TrackId>, name: &str, clock: ClockId) -> TrackId {
        let job = self.process(host, name, clock);
        self.tracks.kind[job.index()] = TrackKind::JOB;
        job
    }

    /// A counter with its name, unit and shape, and all its points. Without points it is left out.
    pub fn curve(
        &mut self,
        track: TrackId,
        (name, unit, shape): (&str, &str, Shape),
        points: impl Iterator<Item = (Nanos, f64)>,
    ) {
        let mut series = None;
        for (time, value) in points {
            let series = *series.get_or_insert_with(|| self.counter(track, name, unit, shape));
            self.points.push(Point { series, time, value });
        }
    }

    /// A host. It holds no times, so any clock will do.
    pub fn host(&mut self, name: &str, clock: ClockId) -> TrackId {
        let name = self.intern(name);
        self.tracks.push(Track { kind: TrackKind::HOST, name, clock, ..Track::default() })
    }

    /// A track with the rank and clock of `parent`.
    pub fn track(&mut self, parent: TrackId, kind: TrackKind, name: &str, group: &str) -> TrackId {
        let Track { rank, clock, .. } = self.tracks.get(parent);
        let (name, group) = (self.intern(name), self.intern(group));
        self.tracks.push(Track { parent: parent.into(), kind, name, group, rank, clock, ..Track::default() })
    }

    pub fn label(&mut self, name: &str, category: &str, role: Role) -> LabelId {
        let (name, category) = (self.intern(name), self.intern(category));
        self.labels.push(Label { name, category, role, ..Label::default() })
    }

    #[inline]
    pub fn span(&mut self, track: TrackId, label: LabelId, start: Nanos, end: Nanos) -> SpanId {
        // Depth and self time stay empty until `finish`, which keeps the peak of memory low.
        let id = SpanId::new(self.spans.track.len());
        self.spans.track.push(track);
        self.spans.label.push(label);
        self.spans.start.push(start);
        self.spans.end.push(end.max(start));
        self.spans.parent.push(Maybe::none());
        id
    }

    #[inline]
    pub fn set_parent(&mut self, span: SpanId, parent: SpanId) {
        self.spans.parent[span.index()] = parent.into();
    }

    pub fn counter(&mut self, track: TrackId, name: &str, unit: &str, shape: Shape) -> SeriesId {
        let (name, unit) = (self.intern(name), self.intern(unit));
        self.series.push(Series { track, name, unit, shape })
    }

    pub fn finish(self) -> Profile {
        self.finish_from(&[])
    }

    /// For a reader that has sorted its spans already. `order` lists each span once, or is empty. It
    /// decides ties, and the nearer it is to the final order, the less there is to do.
    pub fn finish_from(mut self, order: &[SpanId]) -> Profile {
        self.sort_spans(order);
        self.sort_details();
        self.sort_call_tree();
        self.sum_costs();
        self.spans.depth = depths(&self.spans.parent);
        self.spans.self_time = self.self_times();
        self.into_profile()
    }

    fn sort_spans(&mut self, given: &[SpanId]) {
        let SpanDraft { track, label, start, end, parent, .. } = &mut self.spans;
        let mut order = if given.is_empty() {
            by_owner(track)
        } else {
            let given: &[u32] = bytemuck::cast_slice(given);
            sort::gather(given, &by_owner(&sort::gather(track, given)))
        };
        sort::within_owners(&mut order, track, |row| (start[row], Reverse(end[row])));
        *track = sort::gather(track, &order);
        *label = sort::gather(label, &order);
        *start = sort::gather(start, &order);
        *end = sort::gather(end, &order);
        *parent = sort::gather(parent, &order);

        let positions = positions(&order);
        for optional in [parent, &mut self.edges.source, &mut self.attributes.link] {
            renumber_optional(optional, &positions);
        }
        for owners in [
            &mut self.waits.span,
            &mut self.launches.span,
            &mut self.sizes.span,
            &mut self.messages.span,
            &mut self.edges.target,
            &mut self.attributes.span,
        ] {
            renumber(owners, &positions);
        }
    }

    fn sort_details(&mut self) {
        let order = by_owner_then(&self.waits.span, |row| self.waits.start[row]);
        self.waits.reorder(&order);
        renumber_optional(&mut self.edges.wait, &positions(&order));

        let order = by_owner(&self.series.track);
        self.series.reorder(&order);
        renumber(&mut self.points.series, &positions(&order));

        self.launches.reorder(&by_owner(&self.launches.span));
        self.sizes.reorder(&by_owner(&self.sizes.span));
        self.messages.reorder(&by_owner(&self.messages.span));
        let Self { edges, attributes, .. } = self;
        rayon::join(
            || attributes.reorder(&by_owner(&attributes.span)),
            || edges.reorder(&by_owner_then(&edges.target, |row| edges.wait[row])),
        );
        self.facts.reorder(&by_owner(&self.facts.track));
        self.marks.reorder(&by_owner(&self.marks.track));
        self.points.reorder(&by_owner_then(&self.points.series, |row| self.points.time[row]));
        self.samples.reorder(&by_owner_then(&self.samples.track, |row| self.samples.time[row]));
    }

    fn self_times(&self) -> Vec<Nanos> {
        let SpanDraft { start, end, parent, .. } = &self.spans;
        let mut self_times: Vec<Nanos> = start.iter().zip(end).map(|(start, end)| end - start).collect();
        let mut deduct = |span: SpanId, time: Nanos| {
            self_times[span.index()] = (self_times[span.index()] - time).max(0);
        };
        for (child, parent) in parent.iter().enumerate() {
            if let Some(parent) = parent.get() {
                deduct(parent, end[child] - start[child]);
            }
        }
        for (wait, &span) in self.waits.span.iter().enumerate() {
            deduct(span, self.waits.end[wait] - self.waits.start[wait]);
        }
        self_times
    }
}

/// A parent usually comes first, but a call may be logged as starting before its caller.
pub(crate) fn depths(parents: &[Maybe<SpanId>]) -> Vec<u32> {
    const UNSET: u32 = u32::MAX;
    let mut depths = vec![UNSET; parents.len()];
    let mut unset_ancestors = Vec::new();
    for span in 0..parents.len() {
        let mut next = Some(span);
        while let Some(ancestor) = next.filter(|&ancestor| depths[ancestor] == UNSET) {
            unset_ancestors.push(ancestor);
            next = parents[ancestor].get().map(Id::index);
        }
        let first = next.map_or(0, |known| depths[known] + 1);
        for (depth, ancestor) in (first..).zip(unset_ancestors.drain(..).rev()) {
            depths[ancestor] = depth;
        }
    }
    depths
}

impl Clock {
    pub fn as_logged(rank: Rank) -> Self {
        Self { rank, offset: 0, drift: 0.0, error: -1, method: ClockMethod::AS_LOGGED }
    }
}
