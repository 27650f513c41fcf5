//! Small enumerations that columns hold as one byte. The numbers are part of the store format.
//!
//! The code numbered 0 is the default. A store from a later release may hold numbers that are not listed.

use arrow_array::types::UInt8Type;
use bytemuck::{Pod, Zeroable};

use crate::cell::Cell;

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
    /// What a track stands for.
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
        /// A whole GPU, or a part that MIG has cut off one, as a job's monitor saw it. It has counters and no spans.
        GPU = 9 "gpu",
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
        /// A call of MPI, from an input that also says which messages and collectives each call had.
        MPI_CALL = 10 "mpi-call",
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
        /// A value holds from its point until the next.
        LEVEL = 0 "level",
        /// A value is the mean over the interval that ends at its point.
        RATE = 1 "rate",
        /// A value is a running total.
        TOTAL = 2 "total",
        /// The counter was read at its points, and goes in a straight line between them.
        SAMPLED = 3 "sampled",
    }
}

codes! {
    /// What sort of place in a program a scope is.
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
        /// The context lies inside its parent, whose exclusive cost includes it.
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
        /// The metric only feeds formulas.
        NEVER = 4 "never",
    }
}

codes! {
    /// What a worker does while it is in a span or a scope.
    Activity {
        /// Nothing says. Spans that only enclose others, or that are not code, have this too.
        UNKNOWN = 0 "unknown",
        COMPUTE = 1 "compute",
        /// Waiting for another rank, in MPI or in a library of its kind such as NCCL.
        MPI_WAIT = 2 "mpi-wait",
        /// Moving data between ranks.
        MPI_TRANSFER = 3 "mpi-transfer",
        /// Waiting for another thread: at a lock or a barrier, or for work.
        THREAD_WAIT = 4 "thread-wait",
        GPU_WAIT = 5 "gpu-wait",
        IO = 6 "io",
        /// Allocating, freeing or copying memory.
        MEMORY = 7 "memory",
        /// Asleep, or blocked in a call that does not say for what.
        SLEEP = 8 "sleep",
        /// Ready to run, and waiting for a core.
        QUEUED = 9 "queued",
    }
}

impl Activity {
    pub fn is_mpi(self) -> bool {
        matches!(self, Self::MPI_WAIT | Self::MPI_TRANSFER)
    }

    /// Whether its length depends on another rank, thread or device.
    pub fn is_waiting_for_others(self) -> bool {
        self.is_mpi() || matches!(self, Self::THREAD_WAIT | Self::GPU_WAIT)
    }
}

codes! {
    /// How an activity comes about, where that changes what can be done about it.
    Mechanism {
        PLAIN = 0 "plain",
        LOCK = 1 "lock",
        /// Inside a runtime that hands out work, such as OpenMP's, and not in the work itself.
        RUNTIME = 2 "runtime",
        /// Starting or ending a library, which no change to the program shortens.
        SETUP = 3 "setup",
        /// The scope stands in for CPU time that has no samples, so nothing is known of the code that ran.
        UNPLACED = 4 "unplaced",
        /// Asking whether a message has come, as MPI's probes and tests do.
        POLL = 5 "poll",
        /// Turning numbers into text, as `printf` does.
        FORMATTING = 12 "formatting",
        /// Waiting for data in a pipe or a queue.
        EMPTY_QUEUE = 16 "empty-queue",
        /// Waiting for room in a pipe or a queue.
        FULL_QUEUE = 17 "full-queue",
        /// Waiting for a socket or a terminal, in a call that could also be one for a file.
        REMOTE = 18 "remote",
        /// Waiting for the lock of an interpreter.
        INTERPRETER_LOCK = 19 "interpreter-lock",
        /// The loop in which a thread waits for work without leaving its core.
        SPIN = 20 "spin",
        /// Loading an interpreter's module, and running its top level.
        IMPORT = 21 "import",
    }
}

codes! {
    /// How the code of a scope is run.
    CodeKind {
        /// The code is in a binary, which may be asked for names and lines.
        NATIVE = 0 "native",
        /// The code was compiled while the job ran, so its addresses mean nothing outside its process.
        JIT = 1 "jit",
        /// An interpreter runs the code, which has a function and a line, and no address.
        INTERPRETED = 2 "interpreted",
    }
}

codes! {
    /// What a metric measures.
    MetricKind {
        /// Anything that is not a thread's time, such as a hardware event or a device's time.
        OTHER = 0 "other",
        /// Time on a processor.
        CPU_TIME = 1 "cpu-time",
        /// Time that was sampled whether or not the thread ran.
        REAL_TIME = 2 "real-time",
        /// The length of stacks that a trace holds as slices, which do not say whether their thread ran.
        TRACED_TIME = 3 "traced-time",
        /// Time off the processor. A sample of it lasts for its value, from its time on.
        BLOCKED_TIME = 4 "blocked-time",
        /// What was allocated, whether or not it was freed.
        ALLOCATED_BYTES = 5 "allocated-bytes",
        /// What was held when its job's heap was at its peak.
        PEAK_BYTES = 6 "peak-bytes",
        /// What was held when its process began to exit, or died.
        LIVE_BYTES = 7 "live-bytes",
    }
}

codes! {
    /// What one of a metric's values is worth.
    Unit {
        COUNT = 0 "count",
        SECONDS = 1 "seconds",
        MICROSECONDS = 2 "microseconds",
        BYTES = 3 "bytes",
    }
}

impl Unit {
    /// `None` unless it is a unit of time.
    pub fn seconds(self) -> Option<f64> {
        match self {
            Self::SECONDS => Some(1.0),
            Self::MICROSECONDS => Some(1e-6),
            _ => None,
        }
    }
}

codes! {
    /// What the members of a communicator do together.
    CollectiveKind {
        BARRIER = 0 "barrier",
        BROADCAST = 1 "broadcast",
        REDUCE = 2 "reduce",
        ALL_REDUCE = 3 "all-reduce",
        GATHER = 4 "gather",
        ALL_GATHER = 5 "all-gather",
        SCATTER = 6 "scatter",
        REDUCE_SCATTER = 7 "reduce-scatter",
        ALL_TO_ALL = 8 "all-to-all",
        SCAN = 9 "scan",
        INIT = 10 "init",
        FINALIZE = 11 "finalize",
        /// Making or freeing a communicator, a window or a file's handle.
        HANDLE = 12 "handle",
    }
}

codes! {
    /// What one of a thread's totals in OpenMP counts.
    OpenMpKind {
        /// A parallel region from its start to its end, on the thread that opened it.
        REGION = 0 "region",
        /// A thread's work in a region, with the tasks that it ran and without its waits.
        WORK = 1 "work",
        /// A barrier inside a region. The one at its end has no total, and is what the others leave.
        BARRIER = 2 "barrier",
        TASK_WAIT = 3 "taskwait",
        CRITICAL = 4 "critical",
        LOCK = 5 "lock",
        ORDERED = 6 "ordered",
        /// An atomic update that the runtime does under a lock.
        ATOMIC = 7 "atomic",
    }
}

impl OpenMpKind {
    /// Whether it is a wait for one's turn.
    pub fn is_lock(self) -> bool {
        matches!(self, Self::CRITICAL | Self::LOCK | Self::ORDERED | Self::ATOMIC)
    }

    pub fn is_wait(self) -> bool {
        self.is_lock() || matches!(self, Self::BARRIER | Self::TASK_WAIT)
    }
}

codes! {
    /// What a descriptor leads to.
    FileKind {
        /// A file or a directory in a file system.
        FILE = 0 "file",
        PIPE = 1 "pipe",
        SOCKET = 2 "socket",
        TERMINAL = 3 "terminal",
        /// A device, or a file that the kernel makes up.
        SPECIAL = 4 "special",
    }
}

codes! {
    /// What a call does to a file.
    FileOperation {
        READ = 0 "read",
        WRITE = 1 "write",
        OPEN = 2 "open",
        SYNC = 3 "sync",
        /// Any other call, such as `stat`, `lseek`, `close` or an open that failed.
        METADATA = 4 "metadata",
    }
}

codes! {
    /// Which half of a processor a track shows, if it has a device and a host thread that feeds it.
    ProcessorSide {
        WHOLE = 0 "whole",
        DEVICE = 1 "device",
        HOST = 2 "host",
    }
}

codes! {
    /// What the transfers of a channel do.
    ChannelKind {
        COPY = 0 "copy",
        FILL = 1 "fill",
        GATHER = 2 "gather",
        SCATTER = 3 "scatter",
        GATHER_SCATTER = 4 "gather-scatter",
        /// The channel works out partitions of data, and has no memory at either end.
        PARTITION = 5 "partition",
    }
}

codes! {
    /// What one row of an allocation's layout describes.
    LayoutPartKind {
        /// The set of fields that the allocation's are taken from.
        FIELD_SPACE = 0 "field-space",
        FIELD = 1 "field",
        /// How dimensions and fields are ordered in memory, in words.
        ORDER = 2 "order",
    }
}
