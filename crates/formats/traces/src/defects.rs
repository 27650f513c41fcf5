//! What can be wrong with a trace.

use perfloom_model::Defect;

macro_rules! defects {
    ($($name:ident = $kind:literal $description:literal;)*) => {
        $(pub const $name: Defect = Defect { kind: $kind, description: $description };)*
    };
}

defects! {
    CUT = "truncated_record" "the file ends inside a record; every whole one was kept";
    BAD_RECORD = "bad_trace_record" "a record cannot be decoded, or lacks its time; it was skipped";
    REPAIRED_JSON = "repaired_json" "an event has a quote that is not escaped, or a text that ends in a backslash; it was taken as text";
    UNSUPPORTED = "unsupported_event" "an event is of a kind that perfloom does not read; it was skipped";
    SKIPPED_FIELD = "unsupported_field" "an event has a field that perfloom does not read; the rest of it was kept";
    OVERRUN = "overrun_copy"
        "a copy is logged as lasting while later kernels of its stream ran; it was taken to end before them";
    STRAY_END = "end_without_begin" "an end has no begin; it was skipped";
    UNFINISHED = "unfinished_span" "a span has no end; it lasts until the end of its trace";
    BACKWARDS = "negative_duration" "a span ends before it starts; it was given no length";
    ZERO_TIME = "zero_timestamp"
        "an event has the time 0, far before all others; a span was left out, and anything else moved to the start";
    FAR_TIME = "time_out_of_range" "a time lies over 36 years from the start; it was moved to that limit";
    LOOSE_FLOW = "unmatched_flow" "a flow lacks its other end, or a span to bind to; it gives no edge";
    LOST_PACKETS = "lost_packets" "the tracer dropped packets, as when its buffer is full";
    LOST_CHUNKS = "lost_chunks" "the trace says that chunks of its buffer were discarded or overwritten";
    LOST_EVENTS = "lost_events" "the trace says that its tracer dropped events, and not how many";
    LOST_STATE = "missing_incremental_state" "a packet needs names or clocks that were dropped; it was skipped";
    UNKNOWN_CLOCK = "unknown_clock" "no snapshot ties an event's clock to the others; its time is as logged";
}

/// Whether a line of a profiler's own log says that it lost events.
pub fn tells_of_loss(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    ["dropped", "were lost", "exceeded max", "buffer overflow"].iter().any(|words| line.contains(words))
}
