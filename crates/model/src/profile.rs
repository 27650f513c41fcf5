//! A finished profile, and the look-ups that its sort orders allow.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::codes::Role;
use crate::ids::*;
use crate::sort::equal_range;
use crate::strings::Strings;
use crate::table::Table;
use crate::tables::*;
use crate::time::Nanos;

/// How much of a profile a command needs. A reader may leave out the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// All but the tables that are declared to hold details, such as edges and attributes.
    Times,
    #[default]
    Full,
}

/// What holds for a profile as a whole. A field that a store's manifest lacks gets its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    /// Which source files may be opened. It comes from the user's flags, and is neither stored nor sent.
    #[serde(skip)]
    pub source_access: crate::source_files::SourceAccess,
}

macro_rules! profile {
    ($($(#[$condition:meta])? $field:ident: $table:ident, $draft:ident;)*) => {
        /// Everything known about a run. Ids in it are in range and its tables are sorted as they
        /// say, whether it was built or opened from a store. Cloning shares the columns.
        #[derive(Clone, Default, Serialize, Deserialize)]
        pub struct Profile {
            pub frame: Frame,
            pub strings: Strings,
            $($(#[$condition])? pub $field: $table,)*
        }
    };
}
with_all_tables!(profile);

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

    pub fn moved_fields_of(&self, span: SpanId) -> impl Iterator<Item = MovedField> {
        equal_range(&self.moved_fields.span, span).map(|row| self.moved_fields.get(row))
    }

    pub fn layout_of(&self, span: SpanId) -> impl Iterator<Item = LayoutPart> + Clone {
        equal_range(&self.layout_parts.span, span).map(|row| self.layout_parts.get(row))
    }

    pub fn resource_of(&self, track: TrackId) -> Option<Resource> {
        self.resources.track.binary_search(&track).ok().map(|row| self.resources.get(row))
    }

    pub fn channel_of(&self, track: TrackId) -> Option<Channel> {
        self.channels.track.binary_search(&track).ok().map(|row| self.channels.get(row))
    }

    pub fn placement_of(&self, track: TrackId) -> impl Iterator<Item = Placement> {
        equal_range(&self.placements.track, track).map(|row| self.placements.get(row))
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

    /// The size of the tables and the texts, which is about what they take in a store.
    pub fn bytes(&self) -> u64 {
        let mut bytes = self.strings.0.value_data().len();
        macro_rules! add {
            ($table:ident) => {
                bytes += self.$table.bytes()
            };
        }
        for_each_table!(add);
        bytes as u64
    }

    /// Whether it has no measurement of any kind.
    pub fn is_blank(&self) -> bool {
        [self.spans.len(), self.points.len(), self.marks.len(), self.samples.len(), self.costs.len()]
            == [0; 5]
    }
}
