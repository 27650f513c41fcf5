//! A finished profile, and the look-ups that its sort orders allow.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::tables::all_tables;
use crate::*;

/// How much of a profile a command needs. A reader may leave out the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Tracks, spans, waits, sizes, messages and health.
    Times,
    #[default]
    Full,
}

/// What holds for a profile as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The names of the formats that the profile was read from.
    pub formats: Vec<String>,
    /// The wall-clock time of zero on the shared timeline, in nanoseconds since 1970.
    pub epoch_ns: Option<i64>,
    /// The part of the shared timeline that a trim kept. Placed times count from its start.
    pub window_ns: Option<(Nanos, Nanos)>,
    /// Why the edges do not tell what each span waited for, if they do not.
    pub no_causes: Option<String>,
    /// What had to be assumed in reading, a sentence each.
    pub notes: Vec<String>,
}

macro_rules! profile {
    ($($field:ident: $table:ident, $draft:ident;)*) => {
        /// Everything known about a run. Ids in it are in range and its tables are sorted as they
        /// say, whether it was built or opened from a store. Cloning shares the columns.
        #[derive(Clone)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct Profile {
            pub frame: Frame,
            pub strings: Strings,
            $(pub $field: $table,)*
        }
    };
}
all_tables!(profile);

/// Takes the logged times of one clock to the times that outputs show.
#[derive(Clone, Copy, Debug)]
pub struct TimeMap {
    offset: Nanos,
    drift: f64,
    bounds: (Nanos, Nanos),
}

impl TimeMap {
    pub fn new(clock: Clock) -> Self {
        Self { offset: clock.offset, drift: clock.drift, bounds: (-2 * TIME_LIMIT, 2 * TIME_LIMIT) }
    }

    /// Never decreases as `logged` grows, so order on one clock is kept.
    #[inline]
    pub fn place(self, logged: Nanos) -> Nanos {
        self.stretch(logged).saturating_add(self.offset).clamp(self.bounds.0, self.bounds.1)
    }

    /// The length of a logged duration on the shared timeline.
    #[inline]
    pub fn stretch(self, duration: Nanos) -> Nanos {
        duration.saturating_add((duration as f64 * self.drift) as Nanos)
    }

    /// The logged time that is placed at `placed`, to within a nanosecond or two.
    pub fn logged(self, placed: Nanos) -> Nanos {
        let stretched = placed.saturating_sub(self.offset);
        stretched.saturating_sub((stretched as f64 * self.drift / (1.0 + self.drift)) as Nanos)
    }
}

/// The rows of a sorted column that equal `key`.
pub(crate) fn equal_range<T: Ord + Copy>(sorted: &[T], key: T) -> Range<usize> {
    let start = sorted.partition_point(|&cell| cell < key);
    // Runs are short in most tables, so gallop before bisecting.
    let mut reach = 1;
    while start + reach < sorted.len() && sorted[start + reach] == key {
        reach *= 2;
    }
    start..start + sorted[start..sorted.len().min(start + reach)].partition_point(|&cell| cell == key)
}

impl Profile {
    pub fn shown_tracks(&self) -> impl Iterator<Item = TrackId> + Clone {
        self.tracks.ids().filter(|&track| self.tracks.hidden[track] == 0)
    }

    pub fn shown_spans(&self) -> impl Iterator<Item = SpanId> + Clone {
        self.shown_tracks().flat_map(|track| self.spans_of(track))
    }

    pub fn spans_of(
        &self,
        track: TrackId,
    ) -> impl DoubleEndedIterator<Item = SpanId> + ExactSizeIterator + Clone + use<> {
        ids(equal_range(&self.spans.track, track))
    }

    pub fn waits_of(&self, span: SpanId) -> Range<usize> {
        equal_range(&self.waits.span, span)
    }

    /// The edges that one wait of `span` needed, or with `None` those that its start needed.
    pub fn edges_into(&self, span: SpanId, wait: Option<WaitId>) -> impl Iterator<Item = Edge> {
        let of_span = equal_range(&self.edges.target, span);
        let rows = equal_range(&(*self.edges.wait)[of_span.clone()], wait.into());
        rows.map(move |row| self.edges.get(of_span.start + row))
    }

    pub fn launch_of(&self, span: SpanId) -> Option<Launch> {
        self.launches.span.binary_search(&span).ok().map(|row| self.launches.get(row))
    }

    pub fn message_of(&self, span: SpanId) -> Option<Message> {
        self.messages.span.binary_search(&span).ok().map(|row| self.messages.get(row))
    }

    pub fn size_of(&self, span: SpanId) -> Option<u64> {
        self.sizes.span.binary_search(&span).ok().map(|row| self.sizes.bytes[row])
    }

    pub fn points_of(&self, series: SeriesId) -> impl DoubleEndedIterator<Item = Point> + Clone {
        equal_range(&self.points.series, series).map(|row| self.points.get(row))
    }

    /// The counter of `track` that has this name.
    pub fn counter(&self, track: TrackId, name: &str) -> Option<SeriesId> {
        let mut of_track = ids(equal_range(&self.series.track, track));
        of_track.find(|&series: &SeriesId| &self.strings[self.series.name[series]] == name)
    }

    pub fn marks_of(&self, track: TrackId) -> impl DoubleEndedIterator<Item = Mark> + Clone {
        equal_range(&self.marks.track, track).map(|row| self.marks.get(row))
    }

    pub fn span_name(&self, span: SpanId) -> &str {
        &self.strings[self.labels.name[self.spans.label[span]]]
    }

    pub fn span_role(&self, span: SpanId) -> Role {
        self.labels.role[self.spans.label[span]]
    }

    pub fn track_name(&self, track: TrackId) -> &str {
        &self.strings[self.tracks.name[track]]
    }

    /// The track and all above it, innermost first.
    pub fn track_lineage(&self, track: TrackId) -> impl Iterator<Item = TrackId> {
        std::iter::successors(Some(track), |&track| self.tracks.parent[track].get())
    }

    /// The ranks that have a shown process, ascending.
    pub fn ranks(&self) -> Vec<Rank> {
        let processes = self.shown_tracks().filter(|&track| self.tracks.kind[track].is_rank());
        let mut ranks: Vec<Rank> = processes.filter_map(|track| self.tracks.rank[track].get()).collect();
        ranks.sort_unstable();
        ranks.dedup();
        ranks
    }

    #[inline]
    pub fn time_map(&self, track: TrackId) -> TimeMap {
        let map = TimeMap::new(self.clocks.get(self.tracks.clock[track]));
        match self.frame.window_ns {
            Some((start, stop)) => TimeMap { offset: map.offset - start, bounds: (0, stop - start), ..map },
            None => map,
        }
    }

    /// The start and end of a span as outputs show them.
    #[inline]
    pub fn placed(&self, span: SpanId) -> (Nanos, Nanos) {
        let map = self.time_map(self.spans.track[span]);
        (map.place(self.spans.start[span]), map.place(self.spans.end[span]))
    }

    /// The wall-clock time of placed time zero.
    pub fn epoch_ns(&self) -> Option<i64> {
        Some(self.frame.epoch_ns?.saturating_add(self.frame.window_ns.map_or(0, |(start, _)| start)))
    }

    /// Whether it has no measurement of any kind.
    pub fn is_blank(&self) -> bool {
        [self.spans.len(), self.points.len(), self.marks.len(), self.samples.len(), self.costs.len()]
            == [0; 5]
    }

    /// The length of the trimmed window, or else the last placed time of anything. It scans the
    /// profile, so call it once.
    pub fn duration(&self) -> Nanos {
        if let Some((start, stop)) = self.frame.window_ns {
            return stop - start;
        }
        let spans = self.tracks.ids().filter_map(|track| {
            Some((track, *(*self.spans.end)[equal_range(&self.spans.track, track)].iter().max()?))
        });
        let points = (self.series.ids())
            .filter_map(|series| Some((self.series.track[series], self.points_of(series).next_back()?.time)));
        let marks = self.marks.rows().map(|mark| (mark.track, mark.time));
        let samples = self.samples.rows().map(|sample| (sample.track, sample.time));
        let everything = spans.chain(points).chain(marks).chain(samples);
        everything.map(|(track, time)| self.time_map(track).place(time)).fold(0, Nanos::max)
    }
}
