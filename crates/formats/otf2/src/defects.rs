//! What can be wrong with an OTF2 trace.

use perfloom_model::Defect;

pub const CUT: Defect = Defect {
    kind: "truncated_record",
    description: "the file stops before its end mark; every whole record was kept",
};

pub const BROKEN_CHUNK: Defect = Defect {
    kind: "damaged_chunk",
    description: "a chunk has a wrong header or length; the rest of that chunk was skipped",
};

pub const BAD_RECORD: Defect =
    Defect { kind: "bad_trace_record", description: "a record cannot be decoded; it was skipped" };

pub const MISSING_FILE: Defect = Defect {
    kind: "missing_file",
    description: "a location's file cannot be opened; copy the trace's whole directory",
};

pub const UNDEFINED_REFERENCE: Defect = Defect {
    kind: "undefined_reference",
    description: "an event refers to something that the definitions lack; a region was kept without its \
                  name, and anything else was skipped",
};

pub const UNDEFINED_LOCATION: Defect = Defect {
    kind: "undefined_location",
    description: "an event file belongs to a location that the definitions lack; it was skipped",
};

pub const NO_CLOCK: Defect = Defect {
    kind: "unknown_clock",
    description: "the definitions do not say how long a tick is; it was taken as a nanosecond",
};

pub const UNSUPPORTED: Defect = Defect {
    kind: "unsupported_event",
    description: "an event is of a kind that perfloom does not read; it was skipped",
};

pub const STRAY_LEAVE: Defect = Defect {
    kind: "end_without_begin",
    description: "a region is left that was not entered; that was skipped",
};

pub const UNFINISHED: Defect = Defect {
    kind: "unfinished_span",
    description: "a region is never left; it ends with the region around it, or else with the trace",
};

pub const OVERLAP: Defect = Defect {
    kind: "overlapping_regions",
    description: "a region is left after the region around it; it was made to end with that one",
};

pub const OUTSIDE_REGIONS: Defect = Defect {
    kind: "event_outside_regions",
    description: "a receive or a collective lies in no region; it was skipped",
};

pub const BACKWARD_TIME: Defect = Defect {
    kind: "time_went_back",
    description: "an event is earlier than the one before it; it was given that one's time",
};

pub const FAR_TIME: Defect = Defect {
    kind: "time_out_of_range",
    description: "a time lies over 36 years from the start; it was moved to that limit",
};

pub const BUFFER_FLUSH: Defect = Defect {
    kind: "buffer_flush",
    description: "the tracer stopped the program to write its buffer, which shows as time in the program's \
                  regions; give it more memory, as with SCOREP_TOTAL_MEMORY",
};

pub const UNFINISHED_REQUEST: Defect = Defect {
    kind: "unfinished_request",
    description: "the trace does not say that a non-blocking receive or collective was completed, which \
                  EZTrace 2.0 never does; waits for it have no cause",
};

pub const UNMATCHED_SEND: Defect = Defect {
    kind: "unmatched_send",
    description: "the trace has no receive for a send; its call keeps the bytes, and there is no message",
};

pub const UNMATCHED_RECEIVE: Defect = Defect {
    kind: "unmatched_receive",
    description: "the trace has no send for a receive; its message has no sender",
};
