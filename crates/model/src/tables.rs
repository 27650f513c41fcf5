//! The tables of a profile. Each is declared here and nowhere else; `table.rs` explains the form.
//!
//! Names of tables and columns are part of the store format. A store that lacks a table opens with it
//! empty, and one that lacks a column opens with its default, unless `upgrade` can work it out.

use crate::codes::*;
use crate::ids::*;
use crate::table::tables;
use crate::time::{Logged, Nanos, RemoteTime};

tables! {
    /// Maps one rank's logged time `t` to the shared timeline: `t + offset + t * drift`.
    clocks: Clocks of Clock by ClockId, drafted in ClockDraft,
    holding Names,
    {
        rank: Rank,
        offset: Nanos,
        drift: f64,
        /// How far the mapped times may be off those of the first clock; negative if that is not known.
        error: Nanos = -1,
        method: ClockMethod,
        /// What was taken off the times that the input states, less an amount that all clocks share.
        /// So `t + origin` compares between clocks as the input's own times do, before any correction.
        origin: Nanos,
    }

    /// A node of the tree of hosts, processes, and what they run on. Parents precede children.
    tracks: Tracks of Track by TrackId, drafted in TrackDraft,
    holding Names,
    {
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

    /// A typed detail of a track.
    facts: Facts of Fact by usize, drafted in FactDraft,
    holding Names,
    sorted by track;
    {
        track: TrackId,
        key: StrId,
        kind: ValueKind,
        number: u64,
        text: StrId,
    }

    /// The processor, device or memory that a track stands for.
    resources: Resources of Resource by usize, drafted in ResourceDraft,
    holding Names,
    sorted by track;
    {
        track: TrackId,
        /// What sort it is, such as `GPU` or `Framebuffer`.
        class: StrId,
        side: ProcessorSide,
        /// For a stream, the number of its device within its host.
        device: Maybe<u32>,
    }

    /// What a channel's track connects.
    channels: Channels of Channel by usize, drafted in ChannelDraft,
    holding Names,
    sorted by track;
    {
        track: TrackId,
        kind: ChannelKind,
        /// The track of the memory that it reads, if it has one and that is in the profile.
        source: Maybe<TrackId>,
        /// The same for the memory that it writes.
        destination: Maybe<TrackId>,
        /// A few characters that tell it from other channels, such as `n0s1-n1s0`.
        short_name: StrId,
    }

    /// One level of a thread's place in the machine, such as its node or its rank. The levels of a track
    /// run from the outermost in.
    placements: Placements of Placement by usize, drafted in PlacementDraft,
    holding Names,
    sorted by track;
    {
        track: TrackId,
        level: StrId,
        value: u64,
        /// Nonzero if the value is the machine's own name for the thing, and not a count from 0.
        is_physical: u8,
    }

    /// What all spans of one kind share. Two labels may read alike and still be counted apart.
    labels: Labels of Label by LabelId, drafted in LabelDraft,
    holding Names,
    {
        name: StrId,
        /// Which implementation of `name` this is.
        variant: StrId,
        category: StrId,
        role: Role,
        /// The label's heading in `statistics`, where that is more than its name.
        heading: StrId,
        /// Where the reader leaves it unknown, the builder takes it from the name and the role.
        activity: Activity,
        mechanism: Mechanism,
        /// The key of the attribute that tells its spans apart, if one does. That is a span's first.
        id_key: StrId,
        /// For calls that were all made from one place, the function that made them. Where it is empty,
        /// the span around a call stands for its caller.
        caller: StrId,
        /// The file and line of that place; empty and 0 if they are not known.
        file: StrId,
        line: u32,
    }

    /// An interval on a track. Of those that start together, the longer comes first.
    spans: Spans of Span by SpanId, drafted in SpanDraft,
    holding Events,
    sorted by track, start;
    trimmed by start, end of track;
    {
        track: TrackId,
        label: LabelId,
        start: Logged,
        end: Logged,
        /// The span that this one was called from, on the same track.
        parent: Maybe<SpanId>,
        /// The number of ancestors. The builder works it out.
        depth: u32,
        /// The duration less children and waits. The builder works it out.
        self_time: Nanos,
    }

    /// A span is blocked from `start`, runnable from `ready`, and resumes at `end`.
    waits: Waits of Wait by WaitId, drafted in WaitDraft,
    holding Events,
    sorted by span, start;
    trimmed by start, ready, end of span;
    {
        span: SpanId,
        start: Logged,
        ready: Logged,
        end: Logged,
        provenance: StrId,
        backtrace: StrId,
        /// This column exists only to test that one can be added.
        #[cfg(test)]
        attempts: u32 = 1,
    }

    /// When a span was asked for and when it could have started.
    launches: Launches of Launch by usize, drafted in LaunchDraft,
    holding Details,
    sorted by span;
    {
        span: SpanId,
        created: Logged,
        ready: Logged,
    }

    /// The bytes that a transfer moved or an allocation held.
    sizes: Sizes of Size by usize, drafted in SizeDraft,
    holding Events,
    sorted by span;
    {
        span: SpanId,
        bytes: u64,
    }

    /// A message from one span to another.
    messages: Messages of Message by usize, drafted in MessageDraft,
    holding Events,
    sorted by span;
    {
        /// The span that received or handled it.
        span: SpanId,
        /// The sender's clock, if the sender is known.
        sender: Maybe<ClockId>,
        /// On the sender's clock, or on the receiver's if the sender is not known.
        sent: RemoteTime,
        received: Logged,
        /// The span that sent it, if that is in the profile.
        source: Maybe<SpanId>,
        /// A name that is the same on all ranks of the communicator; empty if it is not known.
        communicator: StrId,
        tag: Maybe<u32>,
        bytes: Maybe<u64>,
        /// The span that asked for it, if that is an earlier one than `span`, as for a non-blocking receive.
        posted_in: Maybe<SpanId>,
        /// The sender's span that could not return until the send was done. For a blocking send that is
        /// `source`, and for a non-blocking one it is the wait or test that completed it.
        send_completed_in: Maybe<SpanId>,
    }

    /// One rank's part in an operation that all ranks of a communicator take part in.
    collectives: Collectives of Collective by usize, drafted in CollectiveDraft,
    holding Events,
    sorted by span;
    {
        /// The span that started it.
        span: SpanId,
        kind: CollectiveKind,
        /// A name that is the same on all ranks of the communicator; empty if it is not known.
        communicator: StrId,
        /// The parts of one operation have the same communicator and the same number here.
        sequence: Maybe<u64>,
        /// What this rank put in.
        bytes: Maybe<u64>,
        /// The rank that all data comes from or goes to, numbered as tracks are and not within the communicator.
        root: Maybe<Rank>,
        /// The span that completed it, if that is a later one than `span`, as for a non-blocking operation.
        completed_in: Maybe<SpanId>,
    }

    /// The exact sums over all calls with one label in one process, of which `spans` may have only some.
    /// They are of the whole run, and say nothing of a trimmed window.
    call_totals: CallTotals of CallTotal by usize, drafted in CallTotalDraft,
    holding Events,
    sorted by track;
    {
        track: TrackId,
        label: LabelId,
        count: u64,
        bytes: u64,
        time: Nanos,
    }

    /// A time in which a thread's MPI calls were only counted. All threads that make calls have the same ones.
    call_gaps: CallGaps of CallGap by usize, drafted in CallGapDraft,
    holding Events,
    sorted by track, start;
    trimmed by start, end of track;
    {
        track: TrackId,
        start: Logged,
        end: Logged,
    }

    /// Something that `target` needed in order to start, or to end one of its waits.
    edges: Edges of Edge by usize, drafted in EdgeDraft,
    holding Details,
    sorted by target, wait;
    {
        target: SpanId,
        wait: Maybe<WaitId>,
        kind: EdgeKind,
        source: Maybe<SpanId>,
        /// When it happened: on the source's clock, or on the target's if there is no source.
        time: RemoteTime,
        note: StrId,
    }

    /// A typed detail of a span. A key that repeats is a list.
    attributes: Attributes of Attribute by usize, drafted in AttributeDraft,
    holding Details,
    sorted by span;
    {
        span: SpanId,
        key: StrId,
        kind: ValueKind,
        number: u64,
        text: StrId,
        link: Maybe<SpanId>,
    }

    /// One field that a transfer moved or filled. Instances go by the ids that their runtime gave them.
    moved_fields: MovedFields of MovedField by usize, drafted in MovedFieldDraft,
    holding Details,
    sorted by span;
    {
        span: SpanId,
        /// None for a fill, and 0 for an instance that the input does not describe.
        source_instance: Maybe<u64>,
        source_field: u32,
        destination_instance: Maybe<u64>,
        destination_field: u32,
        /// The number of copies that it took to get there.
        hops: u32,
        /// Nonzero if the instances hold the addresses of the data, and not the data.
        is_indirect: u8,
    }

    /// One part of how an allocation is laid out.
    layout_parts: LayoutParts of LayoutPart by usize, drafted in LayoutPartDraft,
    holding Details,
    sorted by span;
    {
        span: SpanId,
        kind: LayoutPartKind,
        name: StrId,
        /// The id that the runtime gave a field or a field space.
        id: u64,
        /// In bytes, for a field that asks for one.
        alignment: Maybe<u32>,
    }

    /// A counter.
    series: SeriesList of Series by SeriesId, drafted in SeriesDraft,
    holding Events,
    sorted by track;
    {
        track: TrackId,
        name: StrId,
        unit: StrId,
        shape: Shape,
    }

    /// One value of a counter.
    points: Points of Point by usize, drafted in PointDraft,
    holding Events,
    sorted by series, time;
    trimmed by time of series;
    {
        series: SeriesId,
        time: Logged,
        value: f64,
    }

    /// A named instant. Marks of one track stay in the order in which they were made.
    marks: Marks of Mark by usize, drafted in MarkDraft,
    holding Events,
    sorted by track;
    trimmed by time of track;
    {
        track: TrackId,
        name: StrId,
        time: Logged,
        /// Negative if not measured.
        vm_bytes: i64,
        /// Negative if not measured.
        rss_bytes: i64,
        meta: StrId,
    }

    /// A place in the program. Scopes are sorted by content, so their order does not depend on who read what.
    scopes: Scopes of Scope by ScopeId, drafted in ScopeDraft,
    holding Names,
    {
        kind: ScopeKind,
        /// The name of an entry or a function.
        name: StrId,
        /// The path of the binary as recorded, the runtime of JIT code, or the file of an interpreted
        /// function. Lines and placeholders have none.
        module: StrId,
        file: StrId,
        line: u32,
        /// As in the binary's symbol table: a function's entry, a loop's header or an instruction.
        address: u64,
        code: CodeKind,
        /// What a thread does once it has called this. Where the reader leaves it unknown, the builder
        /// takes it from the name and the module.
        activity: Activity,
        mechanism: Mechanism,
        /// Nonzero if its module only serves the program's own code, as the C library does.
        is_system: u8,
    }

    /// A node of the calling-context tree, in preorder. The roots are entries.
    contexts: Contexts of Context by ContextId, drafted in ContextDraft,
    holding Names,
    {
        parent: Maybe<ContextId>,
        scope: ScopeId,
        relation: Relation,
        /// What tells apart siblings of one scope, such as two calls from one line: an address in
        /// the caller where that is known, or else any number.
        site: u64,
        /// The id of the structure file's element that gave the scope, or 0.
        element: u32,
    }

    /// What costs measure.
    metrics: Metrics of Metric by MetricId, drafted in MetricDraft,
    holding Names,
    {
        name: StrId,
        description: StrId,
        visibility: Visibility,
        /// Nonzero if a share of the total means nothing.
        no_percent: u8,
        /// If not empty, the metric has no costs: viewers work it out from the `{named}` others.
        formula: StrId,
        /// For viewers, in the style of `printf`.
        format: StrId,
        kind: MetricKind,
        unit: Unit,
        /// The name without any unit.
        quantity: StrId,
    }

    /// The cost measured at exactly one context on one track. There is one row for each track, metric
    /// and context, and zeros are left out.
    costs: Costs of Cost by usize, drafted in CostDraft,
    holding Events,
    sorted by track, metric, context;
    {
        track: TrackId,
        metric: MetricId,
        context: ContextId,
        value: f64,
    }

    /// Where a track was from an instant until its next sample; idle if there is no context.
    samples: Samples of Sample by usize, drafted in SampleDraft,
    holding Events,
    sorted by track, time;
    trimmed by time of track;
    {
        track: TrackId,
        time: Logged,
        context: Maybe<ContextId>,
        /// If there is one, the sample adds `value` to it, and the track's costs are the sums of its
        /// samples. Otherwise the costs were measured apart, and have no times.
        metric: Maybe<MetricId>,
        value: f64,
    }

    /// How the heap of one call path has changed since its row before. The costs of the heap's metrics are the sums
    /// of these rows. All are estimates from samples, but for large blocks.
    heap_changes: HeapChanges of HeapChange by usize, drafted in HeapChangeDraft,
    holding Events,
    sorted by track, time;
    trimmed by time of track;
    {
        /// The thread that allocated, whichever one freed.
        track: TrackId,
        time: Logged,
        context: ContextId,
        /// The bytes that it allocated, and in how many blocks.
        allocated: u64,
        allocations: u64,
        /// Those bytes less the ones that were freed.
        growth: i64,
        /// What it holds, in the one row that has the time of its job's peak.
        at_peak: u64,
        /// The same for the time at which its process began to exit, died, or was last seen.
        at_end: u64,
    }

    /// A request for memory that was refused.
    failed_allocations: FailedAllocations of FailedAllocation by usize, drafted in FailedAllocationDraft,
    holding Events,
    sorted by track, time;
    trimmed by time of track;
    {
        track: TrackId,
        time: Logged,
        context: ContextId,
        bytes: u64,
    }

    /// What one thread did of one kind at one place in OpenMP, over the whole run. A trim leaves it whole.
    openmp_totals: OpenMpTotals of OpenMpTotal by usize, drafted in OpenMpTotalDraft,
    holding Events,
    sorted by track;
    {
        track: TrackId,
        kind: OpenMpKind,
        /// A binary and an address in it, which tell the region from others. They are empty and 0 outside of any.
        region_module: StrId,
        region_address: u64,
        /// Where the region or the wait stands in the source.
        function: StrId,
        file: StrId,
        line: u32,
        count: u64,
        time: Nanos,
        /// For a region, the sum of each of its times multiplied by the size of its team.
        thread_time: Nanos,
    }

    /// A job's calls of one sort on one file, over the whole run. A trim leaves it whole.
    file_totals: FileTotals of FileTotal by usize, drafted in FileTotalDraft,
    holding Events,
    sorted by track;
    {
        track: TrackId,
        /// A last part of `*` stands for all names in its directory that have no rows of their own.
        path: StrId,
        kind: FileKind,
        operation: FileOperation,
        /// Reads and writes are divided by their size. This is the least of their class.
        least_size: u64,
        calls: u64,
        bytes: u64,
        duration: Nanos,
    }

    /// One of the calls in `file_totals` with its call path, and an estimate of all those that it stands for.
    file_samples: FileSamples of FileSample by usize, drafted in FileSampleDraft,
    holding Events,
    sorted by track, time;
    trimmed by time of track;
    {
        track: TrackId,
        time: Logged,
        /// The system's id of the thread that made it.
        tid: u64,
        context: Maybe<ContextId>,
        path: StrId,
        operation: FileOperation,
        least_size: u64,
        calls: f64,
        bytes: f64,
        duration: Nanos,
    }

    /// Where the source file that scopes name as `file` was found.
    sources: Sources of Source by usize, drafted in SourceDraft,
    holding Names,
    {
        file: StrId,
        path: StrId,
    }

    /// How often one thing was skipped, repaired or lost in one source.
    health: Health of Loss by usize, drafted in HealthDraft,
    holding Names,
    {
        kind: StrId,
        count: u64,
        source: StrId,
        description: StrId,
    }

    /// This table exists only to test that a declaration is all that a new table needs.
    #[cfg(test)]
    reads: Reads of FileRead by usize, drafted in FileReadDraft,
    holding Events,
    sorted by track, start;
    trimmed by start, end of track;
    {
        track: TrackId,
        start: Logged,
        end: Logged,
        path: StrId,
        span: Maybe<SpanId>,
        context: Maybe<ContextId>,
    }
}

impl Clock {
    pub fn as_logged(rank: Rank) -> Self {
        Self { rank, ..Self::default() }
    }
}

impl Shape {
    /// The value at a time between two neighbouring points.
    pub fn between(self, before: Point, after: Point, time: Logged) -> f64 {
        match self {
            Self::LEVEL => before.value,
            Self::RATE => after.value,
            _ => {
                let rise = after.value - before.value;
                before.value + rise * (time - before.time) as f64 / (after.time - before.time) as f64
            }
        }
    }
}
