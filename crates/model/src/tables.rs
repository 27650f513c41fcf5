//! The tables of a profile. Every time in them is as logged, on the clock of the row's track.

use arrow_array::{ArrayRef, RecordBatch};

use crate::Nanos;
use crate::codes::*;
use crate::column::{Cell, Column};
use crate::ids::*;
use crate::table::table;

table! {
    /// Maps one rank's logged time `t` to the shared timeline: `t + offset + t * drift`.
    Clocks of Clock by ClockId, drafted in ClockDraft {
        rank: Rank,
        offset: Nanos,
        drift: f64,
        /// How far the mapped times may be off those of the first clock; negative if that is not known.
        error: Nanos,
        method: ClockMethod,
    }
}

table! {
    /// A node of the tree of hosts, processes, and what they run on. Parents precede children.
    Tracks of Track by TrackId, drafted in TrackDraft {
        parent: Maybe<TrackId>,
        kind: TrackKind,
        name: StrId,
        /// Tracks of one group are summed in `utilization`.
        group: StrId,
        rank: Maybe<Rank>,
        /// For a channel between ranks, the rank that the data comes from.
        peer: Maybe<Rank>,
        clock: ClockId,
        /// For a memory, its size in bytes; 0 if it has none.
        capacity: u64,
        /// Nonzero if the track is kept only to explain others.
        hidden: u8,
    }
}

table! {
    /// What all spans of one kind share. Two labels may read alike and still be counted apart.
    Labels of Label by LabelId, drafted in LabelDraft {
        name: StrId,
        /// Which implementation of `name` this is.
        variant: StrId,
        category: StrId,
        role: Role,
        /// The label's heading in `statistics`, where that is more than its name.
        heading: StrId,
    }
}

table! {
    /// An interval on a track. Sorted by track, then start, longer first.
    Spans of Span by SpanId, drafted in SpanDraft {
        track: TrackId,
        label: LabelId,
        start: Nanos,
        end: Nanos,
        /// The span that this one was called from, on the same track.
        parent: Maybe<SpanId>,
        /// The number of ancestors. The builder works it out.
        depth: u32,
        /// The duration less children and waits. The builder works it out.
        self_time: Nanos,
    }
}

table! {
    /// A span is blocked from `start`, runnable from `ready`, and resumes at `end`.
    /// Sorted by span, then start.
    Waits of Wait by WaitId, drafted in WaitDraft {
        span: SpanId,
        start: Nanos,
        ready: Nanos,
        end: Nanos,
        provenance: StrId,
        backtrace: StrId,
    }
}

table! {
    /// When a span was asked for and when it could have started. Sorted by span.
    Launches of Launch by usize, drafted in LaunchDraft {
        span: SpanId,
        created: Nanos,
        ready: Nanos,
    }
}

table! {
    /// The bytes that a transfer moved or an allocation held. Sorted by span.
    Sizes of Size by usize, drafted in SizeDraft {
        span: SpanId,
        bytes: u64,
    }
}

table! {
    /// A message, with the span that handled it. Sorted by span.
    Messages of Message by usize, drafted in MessageDraft {
        span: SpanId,
        /// The sender's clock, if the sender is known.
        sender: Maybe<ClockId>,
        /// On the sender's clock.
        sent: Nanos,
        received: Nanos,
    }
}

table! {
    /// Something that `target` needed in order to start, or to end one of its waits.
    /// Sorted by target, then wait.
    Edges of Edge by usize, drafted in EdgeDraft {
        target: SpanId,
        wait: Maybe<WaitId>,
        kind: EdgeKind,
        source: Maybe<SpanId>,
        /// When it happened, on the source's clock.
        time: Nanos,
        note: StrId,
    }
}

table! {
    /// A typed detail of a span. A key that repeats is a list. Sorted by span.
    Attributes of Attribute by usize, drafted in AttributeDraft {
        span: SpanId,
        key: StrId,
        kind: ValueKind,
        number: u64,
        text: StrId,
        link: Maybe<SpanId>,
    }
}

table! {
    /// A typed detail of a track. Sorted by track.
    Facts of Fact by usize, drafted in FactDraft {
        track: TrackId,
        key: StrId,
        kind: ValueKind,
        number: u64,
        text: StrId,
    }
}

table! {
    /// A counter. Sorted by track.
    SeriesList of Series by SeriesId, drafted in SeriesDraft {
        track: TrackId,
        name: StrId,
        unit: StrId,
        shape: Shape,
    }
}

table! {
    /// One value of a counter. Sorted by series, then time.
    Points of Point by usize, drafted in PointDraft {
        series: SeriesId,
        time: Nanos,
        value: f64,
    }
}

table! {
    /// A named instant. Sorted by track; marks of one track stay in the order they were made.
    Marks of Mark by usize, drafted in MarkDraft {
        track: TrackId,
        name: StrId,
        time: Nanos,
        /// Negative if not measured.
        vm_bytes: i64,
        /// Negative if not measured.
        rss_bytes: i64,
        meta: StrId,
    }
}

table! {
    /// A place in the program. Sorted by content, so that the order does not depend on who read what.
    Scopes of Scope by ScopeId, drafted in ScopeDraft {
        kind: ScopeKind,
        /// Of an entry or a function.
        name: StrId,
        /// The path of the binary, as recorded. Lines and placeholders have none.
        module: StrId,
        file: StrId,
        line: u32,
        /// As in the binary's symbol table: a function's entry, a loop's header or an instruction.
        address: u64,
    }
}

table! {
    /// A node of the calling-context tree, in preorder. The roots are entries.
    Contexts of Context by ContextId, drafted in ContextDraft {
        parent: Maybe<ContextId>,
        scope: ScopeId,
        relation: Relation,
        /// What tells apart siblings of one scope, such as two calls from one line: an address in
        /// the caller where that is known, or else any number.
        site: u64,
        /// The id of the structure file's element that gave the scope, or 0.
        element: u32,
    }
}

table! {
    /// What costs measure.
    Metrics of Metric by MetricId, drafted in MetricDraft {
        name: StrId,
        description: StrId,
        visibility: Visibility,
        /// Nonzero if a share of the total means nothing.
        no_percent: u8,
        /// If not empty, the metric has no costs: viewers work it out from the `{named}` others.
        formula: StrId,
        /// For viewers, in the style of `printf`.
        format: StrId,
    }
}

table! {
    /// The cost measured at exactly one context on one track. Sorted by track, metric and context,
    /// with one row for each; zeros are left out.
    Costs of Cost by usize, drafted in CostDraft {
        track: TrackId,
        metric: MetricId,
        context: ContextId,
        value: f64,
    }
}

table! {
    /// Where a track was from an instant until its next sample; idle if there is no context.
    /// Sorted by track, then time.
    Samples of Sample by usize, drafted in SampleDraft {
        track: TrackId,
        time: Nanos,
        context: Maybe<ContextId>,
        /// If there is one, the sample adds `value` to it, and the track's costs are the sums of its
        /// samples. Otherwise the costs were measured apart, and have no times.
        metric: Maybe<MetricId>,
        value: f64,
    }
}

table! {
    /// Where the source file that scopes name as `file` was found.
    Sources of Source by usize, drafted in SourceDraft {
        file: StrId,
        path: StrId,
    }
}

table! {
    /// How often one thing was skipped, repaired or lost in one source.
    Health of Loss by usize, drafted in HealthDraft {
        kind: StrId,
        count: u64,
        source: StrId,
        description: StrId,
    }
}

/// Calls `$with!` on the list of all tables, as `field: Table, Draft;`.
macro_rules! all_tables {
    ($with:ident) => {
        $with! {
            clocks: Clocks, ClockDraft;
            tracks: Tracks, TrackDraft;
            labels: Labels, LabelDraft;
            spans: Spans, SpanDraft;
            waits: Waits, WaitDraft;
            launches: Launches, LaunchDraft;
            sizes: Sizes, SizeDraft;
            messages: Messages, MessageDraft;
            edges: Edges, EdgeDraft;
            attributes: Attributes, AttributeDraft;
            facts: Facts, FactDraft;
            series: SeriesList, SeriesDraft;
            points: Points, PointDraft;
            marks: Marks, MarkDraft;
            scopes: Scopes, ScopeDraft;
            contexts: Contexts, ContextDraft;
            metrics: Metrics, MetricDraft;
            costs: Costs, CostDraft;
            samples: Samples, SampleDraft;
            sources: Sources, SourceDraft;
            health: Health, HealthDraft;
        }
    };
}

pub(crate) use all_tables;
