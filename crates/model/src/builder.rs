//! Gathers the rows of a profile in any order. `finish.rs` turns them into a sorted profile.

use crate::call_index::CallIndex;
use crate::codes::{Role, Shape, TrackKind};
use crate::ids::*;
use crate::profile::{Frame, Profile};
use crate::strings::Interner;
use crate::table::Draft;
use crate::tables::*;
use crate::time::Logged;

macro_rules! builder {
    ($($(#[$condition:meta])? $field:ident: $table:ident, $draft:ident;)*) => {
        /// A profile under construction. Readers push rows into its drafts.
        ///
        /// Ids of the tables that get sorted hold only until [`Builder::finish`]. Times must lie within
        /// [`TIME_LIMIT`](crate::TIME_LIMIT), and a span's parents must not form a cycle.
        #[derive(Default)]
        pub struct Builder {
            pub frame: Frame,
            pub(crate) strings: Interner,
            pub(crate) calls: CallIndex,
            $($(#[$condition])? pub $field: $draft,)*
        }

        impl Builder {
            pub(crate) fn into_profile(self) -> Profile {
                Profile {
                    frame: self.frame,
                    strings: self.strings.finish(),
                    $($(#[$condition])? $field: self.$field.finish(),)*
                }
            }
        }
    };
}
with_all_tables!(builder);

/// The spans of one track, as a reader gathers them apart from a builder. The columns are equally long.
#[derive(Default)]
pub struct SpanColumns {
    pub label: Vec<LabelId>,
    pub start: Vec<Logged>,
    /// No span ends before it starts.
    pub end: Vec<Logged>,
    /// Positions among these spans.
    pub parent: Vec<Maybe<SpanId>>,
}

/// The first cells of a column are taken over without a copy.
fn append<T>(column: &mut Vec<T>, mut cells: Vec<T>) {
    if column.is_empty() { *column = cells } else { column.append(&mut cells) }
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

    /// The text that was interned as `id`.
    pub fn text(&self, id: StrId) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.strings.bytes(id))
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
        points: impl Iterator<Item = (Logged, f64)>,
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
    pub fn span(&mut self, track: TrackId, label: LabelId, start: Logged, end: Logged) -> SpanId {
        // Depth and self time stay empty until `finish`, which keeps the peak of memory low.
        let id = SpanId::new(self.spans.track.len());
        self.spans.track.push(track);
        self.spans.label.push(label);
        self.spans.start.push(start);
        self.spans.end.push(end.max(start));
        self.spans.parent.push(Maybe::none());
        id
    }

    /// Adds many spans, several times as fast as one at a time. Each column is freed once it has been copied.
    pub fn append_spans(&mut self, track: TrackId, columns: SpanColumns) {
        let (SpanColumns { label, start, end, mut parent }, first) = (columns, self.spans.len());
        for parent in parent.iter_mut().filter(|_| first > 0) {
            *parent = parent.get().map(|parent| SpanId::new(first + parent.index())).into();
        }
        append(&mut self.spans.label, label);
        append(&mut self.spans.start, start);
        append(&mut self.spans.end, end);
        append(&mut self.spans.parent, parent);
        self.spans.track.resize(self.spans.label.len(), track);
    }

    #[inline]
    pub fn set_parent(&mut self, span: SpanId, parent: SpanId) {
        self.spans.parent[span.index()] = parent.into();
    }

    pub fn counter(&mut self, track: TrackId, name: &str, unit: &str, shape: Shape) -> SeriesId {
        let (name, unit) = (self.intern(name), self.intern(unit));
        self.series.push(Series { track, name, unit, shape })
    }
}
