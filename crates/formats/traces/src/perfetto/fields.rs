//! The numbers of the fields that we read or write, by message.

/// The field of `Trace` that holds its packets.
pub const PACKET: u32 = 1;

pub mod packet {
    pub const CHROME_EVENTS: u32 = 5;
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED: u32 = 12;
    pub const FLAGS: u32 = 13;
    pub const TRACE_CONFIG: u32 = 33;
    pub const STATISTICS: u32 = 35;
    pub const STATE_CLEARED: u32 = 41;
    pub const PREVIOUS_DROPPED: u32 = 42;
    pub const ZLIB_PACKETS: u32 = 50;
    pub const CLOCK: u32 = 58;
    pub const DEFAULTS: u32 = 59;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    pub const FIRST_ON_SEQUENCE: u32 = 87;
    pub const ZSTD_PACKETS: u32 = 133;

    /// Messages by which a trace can be recognised.
    pub const TELLING: [u32; 6] =
        [CLOCK_SNAPSHOT, TRACK_EVENT, TRACE_CONFIG, ZLIB_PACKETS, TRACK_DESCRIPTOR, ZSTD_PACKETS];
    /// Messages about the tracing session, which hold no events.
    pub const BOOKKEEPING: [u32; 5] = [TRACE_CONFIG, 36, 45, 69, 89];

    /// Bits of `FLAGS`.
    pub const CLEARS_STATE: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

/// `ChromeEventBundle`, and the `ChromeMetadata` in it.
pub mod metadata {
    pub const ENTRY: u32 = 2;
    pub const NAME: u32 = 1;
    pub const TEXT: u32 = 2;
}

/// `TraceStats`, and the `BufferStats` in it. Each count is of the whole session so far.
pub mod statistics {
    pub const BUFFER: u32 = 1;
    pub const CHUNKS_DISCARDED: u32 = 8;
    pub const INVALID_PACKETS: u32 = 10;

    pub const BUFFER_CHUNKS_OVERWRITTEN: u32 = 3;
    pub const BUFFER_CHUNKS_DISCARDED: u32 = 18;
    pub const BUFFER_PACKET_LOSSES: u32 = 19;
}

pub mod descriptor {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;
    pub const STATIC_NAME: u32 = 10;
}

/// `ProcessDescriptor` and `ThreadDescriptor`.
pub mod task {
    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const COMMAND_LINE: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const PROCESS_NAME: u32 = 6;
}

pub mod counter {
    pub const UNIT: u32 = 3;
    pub const MULTIPLIER: u32 = 4;
    pub const IS_INCREMENTAL: u32 = 5;
    pub const UNIT_NAME: u32 = 6;

    /// The units, indexed by the value of `UNIT`.
    pub const UNITS: [&str; 4] = ["", "ns", "count", "bytes"];
}

/// `TrackEvent`, and `TrackEventDefaults`, which has its numbers.
pub mod event {
    pub const CATEGORY_IDS: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_ID: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const EXTRA_VALUES: u32 = 12;
    pub const CATEGORY: u32 = 22;
    pub const NAME: u32 = 23;
    pub const VALUE: u32 = 30;
    pub const EXTRA_TRACKS: u32 = 31;
    pub const OLD_FLOWS: u32 = 36;
    pub const OLD_ENDING_FLOWS: u32 = 42;
    pub const DOUBLE_VALUE: u32 = 44;
    pub const EXTRA_DOUBLE_TRACKS: u32 = 45;
    pub const EXTRA_DOUBLE_VALUES: u32 = 46;
    pub const FLOWS: u32 = 47;
    pub const ENDING_FLOWS: u32 = 48;

    /// The fields that are read in a pass of their own.
    pub const READ_APART: [u32; 3] = [ANNOTATION, EXTRA_TRACKS, EXTRA_DOUBLE_TRACKS];

    /// Values of `TYPE`.
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

pub mod annotation {
    pub const NAME_ID: u32 = 1;
    pub const BOOL: u32 = 2;
    pub const UNSIGNED: u32 = 3;
    pub const INT: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const TEXT: u32 = 6;
    pub const POINTER: u32 = 7;
    pub const JSON: u32 = 9;
    pub const NAME: u32 = 10;
    pub const ENTRY: u32 = 11;
    pub const ITEM: u32 = 12;
    pub const TEXT_ID: u32 = 17;
}

/// `InternedData`, and each of its entries.
pub mod interned {
    pub const CATEGORIES: u32 = 1;
    pub const NAMES: u32 = 2;
    pub const KEYS: u32 = 3;
    pub const TEXTS: u32 = 29;
    pub const ID: u32 = 1;
    pub const TEXT: u32 = 2;
}

/// `ClockSnapshot`, and each of its clocks.
pub mod snapshot {
    pub const CLOCK: u32 = 1;
    pub const ID: u32 = 1;
    pub const TIMESTAMP: u32 = 2;
    pub const IS_INCREMENTAL: u32 = 3;
    pub const UNIT_NS: u32 = 4;
}
