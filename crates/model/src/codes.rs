//! Small enumerations that columns hold as one byte. The numbers are part of the store format.

use arrow_array::types::UInt8Type;
use bytemuck::{Pod, Zeroable};

use crate::column::Cell;
use crate::{Nanos, Point};

macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($(#[$code_doc:meta])* $code:ident = $number:literal $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            $($(#[$code_doc])* pub const $code: Self = Self($number);)*

            pub fn name(self) -> &'static str {
                match self.0 {
                    $($number => $text,)*
                    _ => "other",
                }
            }
        }

        impl Cell for $name {
            type Arrow = UInt8Type;
        }
    };
}

codes! {
    /// How a clock was put on the shared timeline.
    ClockMethod {
        AS_LOGGED = 0 "as-logged",
        /// By the wall-clock time at which it started, and the drift that its rank measured.
        WALL_CLOCK = 1 "wall-clock",
        /// By the rule that no message arrives before it is sent.
        MESSAGES = 2 "messages",
    }
}

codes! {
    TrackKind {
        HOST = 0 "host",
        PROCESS = 1 "process",
        /// Runs its spans in program order.
        THREAD = 2 "thread",
        /// Runs one ready span at a time, so a span may queue behind another.
        PROCESSOR = 3 "processor",
        /// Runs any number of spans at once, so nothing queues.
        POOL = 4 "pool",
        GPU_STREAM = 5 "gpu-stream",
        MEMORY = 6 "memory",
        CHANNEL = 7 "channel",
        /// One rank's whole tree of processes.
        JOB = 8 "job",
    }
}

impl TrackKind {
    /// Whether such a track stands for a rank that is in the input.
    pub fn is_rank(self) -> bool {
        matches!(self, Self::JOB | Self::PROCESS)
    }

    /// Whether spans on such a track are code that runs.
    pub fn executes(self) -> bool {
        matches!(self, Self::THREAD | Self::PROCESSOR | Self::POOL | Self::GPU_STREAM)
    }
}

codes! {
    /// What a span is for, in terms that hold for every source.
    Role {
        /// The application's own work.
        WORK = 0 "work",
        /// A thread outside the runtime. It counts as running throughout, as its waits are not seen.
        /// Also a range that only encloses or sums up other spans; its track then has no group.
        BYSTANDER = 1 "bystander",
        KERNEL = 2 "kernel",
        /// A task of the runtime system.
        RUNTIME = 3 "runtime",
        /// A call into the runtime system.
        RUNTIME_CALL = 4 "runtime-call",
        /// The profiler's own work.
        PROFILER = 5 "profiler",
        /// A call that decides where work and data go.
        MAPPER_CALL = 6 "mapper-call",
        /// A range that the application marked inside other work.
        ANNOTATION = 7 "annotation",
        /// Data being moved or written.
        TRANSFER = 8 "transfer",
        /// Memory being held.
        ALLOCATION = 9 "allocation",
    }
}

codes! {
    /// What the source of an edge did that the target waited for.
    EdgeKind {
        CREATION = 0 "creation",
        COMPLETION = 1 "completion",
        /// A host span started work on a device.
        LAUNCH = 2 "launch",
        TRIGGER = 3 "trigger",
        POISON = 4 "poison",
        MERGE = 5 "merge",
        QUEUE = 6 "completion-queue",
        BARRIER = 7 "barrier",
        /// A barrier arrival by code outside the runtime, such as MPI.
        HANDSHAKE = 8 "handshake",
        RESERVATION = 9 "reservation",
        ALLOCATION = 10 "allocation",
        /// An allocation that had to wait for memory to be freed.
        DEFERRED_ALLOCATION = 11 "deferred-allocation",
        /// One allocation's memory was handed to another.
        REUSE = 12 "reuse",
        DELETION = 13 "deletion",
        /// The target is an allocation, and waited for some other to be freed.
        FREE_MEMORY = 14 "free-memory",
        EXTERNAL = 15 "external",
        METADATA = 16 "metadata",
        /// The target waited for something that the input does not describe. It has no time.
        UNKNOWN = 17 "unknown",
        /// A trace's arrow. It may arrive while the target runs, as a message does in a receive.
        FLOW = 18 "flow",
        /// The target is a call that did not return until this work on a device was done.
        SYNCHRONIZATION = 19 "synchronization",
    }
}

codes! {
    /// How to read the `number`, `text` and `link` of an attribute or fact.
    ValueKind {
        TEXT = 0 "text",
        INT = 1 "int",
        UNSIGNED = 2 "unsigned",
        FLOAT = 3 "float",
        BYTES = 4 "bytes",
        LINK = 5 "link",
    }
}

codes! {
    /// How a counter's value behaves between its points.
    Shape {
        /// It holds from its point until the next.
        LEVEL = 0 "level",
        /// It is the mean over the interval that ends at its point.
        RATE = 1 "rate",
        /// It is a running total.
        TOTAL = 2 "total",
        /// It was read at its points, and goes in a straight line between them.
        SAMPLED = 3 "sampled",
    }
}

impl Shape {
    /// The value at a time between two neighbouring points.
    pub fn between(self, before: Point, after: Point, time: Nanos) -> f64 {
        match self {
            Self::LEVEL => before.value,
            Self::RATE => after.value,
            _ => {
                before.value
                    + (after.value - before.value) * (time - before.time) as f64
                        / (after.time - before.time) as f64
            }
        }
    }
}

codes! {
    ScopeKind {
        /// Where stacks begin. Its name is one of [`crate::vocabulary::entry`].
        ENTRY = 0 "entry",
        FUNCTION = 1 "function",
        LOOP = 2 "loop",
        LINE = 3 "line",
        /// Code of which only the address is known.
        INSTRUCTION = 4 "instruction",
    }
}

codes! {
    /// How a context is reached from its parent.
    Relation {
        /// It lies inside its parent, whose exclusive cost includes it.
        LEXICAL = 0 "lexical",
        CALL = 1 "call",
        INLINED = 2 "inlined",
    }
}

codes! {
    /// Which values of a metric a viewer should show.
    Visibility {
        SHOWN = 0 "shown",
        ON_REQUEST = 1 "on-request",
        INCLUSIVE = 2 "inclusive",
        EXCLUSIVE = 3 "exclusive",
        /// It only feeds formulas.
        NEVER = 4 "never",
    }
}
