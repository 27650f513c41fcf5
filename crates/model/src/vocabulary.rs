//! Names that readers and analyses agree on, so that an analysis need not know the source.

/// Counters of a job.
pub mod counter {
    /// In percent of one core.
    pub const CPU: &str = "cpu";
    pub const RSS: &str = "rss";
    pub const VIRTUAL: &str = "virtual";
    /// The most RSS so far, between samples too.
    pub const PEAK_RSS: &str = "peak_rss";
    pub const PROCESSES: &str = "processes";
    pub const THREADS: &str = "threads";
    pub const ACTIVE_THREADS: &str = "active_threads";
    pub const MINOR_FAULTS: &str = "minor_faults";
    pub const MAJOR_FAULTS: &str = "major_faults";
    pub const CONTEXT_SWITCHES: &str = "context_switches";
    /// Nanoseconds so far that threads were ready to run, and had to wait for a core.
    pub const QUEUED: &str = "queued";
    /// The four counters of I/O are bytes so far, or else bytes per second.
    pub const READ: &str = "read";
    pub const WRITTEN: &str = "written";
    pub const STORAGE_READ: &str = "storage_read";
    pub const STORAGE_WRITTEN: &str = "storage_written";

    /// Counters of a process or a thread.
    pub const PROCESS_CPU: &str = "process_cpu";
    pub const PROCESS_RSS: &str = "process_rss";
    pub const THREAD_CPU: &str = "thread_cpu";

    /// Counters of a GPU. This one is the share of the time in which any kernel ran, in percent.
    pub const GPU_BUSY: &str = "gpu_busy";
    /// The bytes that the job's processes hold, and those that all processes do.
    pub const GPU_MEMORY: &str = "gpu_memory";
    pub const GPU_MEMORY_IN_USE: &str = "gpu_memory_in_use";
    pub const GPU_POWER: &str = "gpu_power";
}

/// Facts of a job.
pub mod fact {
    /// The job's share of the cores that it may use.
    pub const CORES: &str = "cores";
    /// How many cores a scheduler set aside for it. A job that just runs on a machine has none.
    pub const GIVEN_CORES: &str = "given_cores";
    /// For how much of the run the cores that it may use ran no process at all, in percent.
    pub const IDLE_PERCENT: &str = "cores_idle_percent";
    /// The command line that started it.
    pub const COMMAND: &str = "command";
    /// Present if it was running before the recording began.
    pub const ATTACHED: &str = "attached";
    /// How many ranks its launcher started.
    pub const LAUNCH_SIZE: &str = "launch_size";
    pub const EXIT_CODE: &str = "exit_code";
    pub const EXIT_SIGNAL: &str = "exit_signal";
    /// Present if its data stops without an end.
    pub const CUT_SHORT: &str = "cut_short";
    /// Present, in place of [`CUT_SHORT`], if it was still running when it was read.
    pub const STILL_RUNNING: &str = "still_running";
    /// 1 if the out-of-memory killer ended it, 0 if it is known not to have.
    pub const OOM_KILLED: &str = "oom_killed";
    /// Present if it ran on after the recording's window, or ended before that.
    pub const END_NOT_WATCHED: &str = "end_not_watched";
    /// Present if it was attached to, and ended without our learning how.
    pub const EXIT_UNKNOWN: &str = "exit_unknown";
    /// What took its call stacks: one of [`super::sampler`].
    pub const SAMPLER: &str = "sampler";
    /// Why nothing did, and what to try.
    pub const SAMPLER_NOTE: &str = "sampler_note";
    /// Why some of the job's CPU time has no samples, and what to do.
    pub const UNPLACED_CAUSE: &str = "unplaced_cause";
    /// The options of a runtime's build or start that slow it down, with commas between them.
    pub const SLOW_SETTINGS: &str = "slow_settings";
    /// The most by which its host's wall clock can be off true time, as the kernel last heard.
    pub const WALL_CLOCK_ERROR: &str = "wall_clock_error_ns";
    /// The part of its CPU time that was spent in the kernel.
    pub const SYSTEM_CPU: &str = "system_cpu_ns";
    /// Present if the agent was to sample its heap.
    pub const HEAP_WATCHED: &str = "heap_watched";
    pub const OOM_KILLS: &str = "oom_kills";
    pub const MEMORY_LIMIT: &str = "memory_limit_bytes";
    /// Present if that limit is Slurm's, and no control group holds the job to it.
    pub const MEMORY_LIMIT_BY_SLURM: &str = "memory_limit_by_slurm";
    /// What its recorder last held, which counts against Slurm's limit too.
    pub const RECORDER_RSS: &str = "recorder_rss_bytes";
    /// The logged time at which the scheduler ends it.
    pub const TIME_LIMIT: &str = "time_limit_ns";
    /// 1 if the scheduler has said that the time was up, and 0 if it has said that it was not.
    pub const TIMED_OUT: &str = "timed_out";
    /// The least limit of any of its processes on their virtual size.
    pub const ADDRESS_SPACE_LIMIT: &str = "address_space_limit_bytes";
    /// Of a track that is a whole processor or device, and not one of its streams.
    pub const PROCESSOR_ID: &str = "realm_id";
    pub const HOST_MEMORY: &str = "host_memory_bytes";
}

/// The values of [`fact::SAMPLER`].
pub mod sampler {
    /// Perf events, with or without the timers beside them.
    pub const PERF: &str = "perf";
    pub const TIMER: &str = "timer";
    pub const NONE: &str = "none";
}

/// The kind of a `health` row which says that some of the threads' blocked time has no samples.
pub const HIDDEN_WAITS: &str = "hidden_waits";

/// The kind of a `health` row which says that the launch had more ranks than the profile.
pub const MISSING_RANKS: &str = "missing_ranks";

/// The kinds of `health` row that count samples with only a part of their stack. Nearly every run has a few.
pub const CUT_STACK: &str = "cut_stack";
pub const TORN_PYTHON_FRAMES: &str = "torn_python_frames";

/// The kinds of `health` row that say why a binary's code has no lines.
pub const UNREADABLE_DWARF: &str = "unreadable_dwarf";
pub const LINES_LEFT_OUT: &str = "lines_left_out";

/// Facts of a process. Its times are as logged.
pub mod process {
    /// A job has that of its first process.
    pub const PID: &str = "pid";
    pub const PARENT: &str = "parent_pid";
    pub const COMMAND_LINE: &str = "command_line";
    pub const STARTED: &str = "started_ns";
    pub const ENDED: &str = "ended_ns";
    /// The most of the job's memory that was its own, or that it was the first to have.
    pub const PEAK_RSS: &str = "peak_rss_bytes";
    pub const EXIT_CODE: &str = super::fact::EXIT_CODE;
    pub const EXIT_SIGNAL: &str = super::fact::EXIT_SIGNAL;
}

/// Facts of a GPU that a monitor watched.
pub mod gpu {
    /// Its number as the vendor's tools show it to the job.
    pub const INDEX: &str = "gpu_index";
    pub const NAME: &str = "gpu_name";
    pub const UUID: &str = "gpu_uuid";
    /// The bytes that programs can have of it.
    pub const CAPACITY: &str = "gpu_memory_bytes";
    /// Present if a scheduler set it aside for the job.
    pub const GRANTED: &str = "gpu_granted";
    /// Present if a process of the job was seen on it.
    pub const HELD: &str = "gpu_held";
}

/// The attribute of a span that was still open when its process or its recording ended.
pub const UNFINISHED: &str = "Unfinished";

/// The category of the spans of a timing log.
pub const ALGORITHM: &str = "algorithm";

/// The roots of the call tree.
pub mod entry {
    pub const MAIN_THREAD: &str = "main thread";
    pub const OTHER_THREAD: &str = "application thread";
    /// Stacks whose outer frames are missing.
    pub const UNKNOWN: &str = "unknown entry";
}

/// Functions that no program has.
pub mod function {
    /// It holds the CPU time that a job used and that has no samples.
    pub const UNPLACED: &str = "(unplaced)";
    /// How the name begins of a function for which its binary has no symbol. The address and the binary follow.
    pub const WITHOUT_SYMBOL: &str = "<unknown procedure>";
    /// It holds the code that was made at run time, and that its runtime did not name.
    pub const WITHOUT_BINARY: &str = "<code without a binary>";
}

/// The names of our own metrics. Analyses go by a metric's kind and unit, and never by its name.
pub mod metric {
    pub const CPU_TIME: &str = "CPUTIME (sec)";
    pub const BLOCKED_TIME: &str = "BLOCKTIME (sec)";
    pub const ALLOCATED_BYTES: &str = "ALLOCATED (B)";
    pub const PEAK_BYTES: &str = "PEAK (B)";
    pub const LIVE_BYTES: &str = "LIVE (B)";
    pub const WALL_TIME: &str = "WALLTIME (sec)";
}

/// Facts of a track that has call paths.
pub mod thread {
    /// The thread's number within its rank; the main thread is 0.
    pub const NUMBER: &str = "thread_number";
    /// The caption of its rows in `placements`, such as `NODE=0x7f0100 RANK=2 THREAD=0`.
    pub const IDENTITY: &str = "identity";
    /// The name of the file that it was measured into, without the ending.
    pub const STEM: &str = "file_stem";
    /// The signal by which it crashed. Its last sample, which has no metric, is the stack at the crash.
    pub const CRASH_SIGNAL: &str = "crash_signal";
    /// The path of the program that it ran.
    pub const PROGRAM: &str = "program";
    /// The pid of a process that had the other end of an empty pipe on which it waited. It may repeat.
    pub const WAITED_FOR_WRITER: &str = "waited_for_writer";
    /// The same for a full pipe.
    pub const WAITED_FOR_READER: &str = "waited_for_reader";
    /// The last logged time at which it was found in a long wait for another thread or a child, without a time limit.
    pub const ENDLESS_WAIT: &str = "endless_wait_ns";
    /// Its id in the system. That of a main thread is its process's pid.
    pub const TID: &str = "tid";
}
