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
    /// These four are bytes so far, or else bytes per second.
    pub const READ: &str = "read";
    pub const WRITTEN: &str = "written";
    pub const STORAGE_READ: &str = "storage_read";
    pub const STORAGE_WRITTEN: &str = "storage_written";

    /// Counters of a process or a thread.
    pub const PROCESS_CPU: &str = "process_cpu";
    pub const PROCESS_RSS: &str = "process_rss";
    pub const THREAD_CPU: &str = "thread_cpu";
}

/// Facts of a job.
pub mod fact {
    /// Its share of the cores that it may use.
    pub const CORES: &str = "cores";
    pub const EXIT_CODE: &str = "exit_code";
    pub const EXIT_SIGNAL: &str = "exit_signal";
    /// Present if its data stops without an end.
    pub const CUT_SHORT: &str = "cut_short";
    /// 1 if the out-of-memory killer ended it, 0 if it is known not to have.
    pub const OOM_KILLED: &str = "oom_killed";
    /// Present if it ran on after the recording's window, or ended before that.
    pub const END_NOT_WATCHED: &str = "end_not_watched";
    /// Present if it was attached to, and ended without our learning how.
    pub const EXIT_UNKNOWN: &str = "exit_unknown";
    /// What took its call stacks: `perf`, `timer` or `none`.
    pub const SAMPLER: &str = "sampler";
    /// Why nothing did, and what to try.
    pub const SAMPLER_NOTE: &str = "sampler_note";
    /// The options of a runtime's build or start that slow it down, with commas between them.
    pub const SLOW_SETTINGS: &str = "slow_settings";
    /// The most by which its host's wall clock can be off true time, as the kernel last heard.
    pub const WALL_CLOCK_ERROR: &str = "wall_clock_error_ns";
    pub const OOM_KILLS: &str = "oom_kills";
    pub const MEMORY_LIMIT: &str = "memory_limit_bytes";
    /// The least limit of any of its processes on their virtual size.
    pub const ADDRESS_SPACE_LIMIT: &str = "address_space_limit_bytes";
    /// Of a track that is a whole processor or device, and not one of its streams.
    pub const PROCESSOR_ID: &str = "realm_id";
    pub const HOST_MEMORY: &str = "host_memory_bytes";
}

/// The attribute of a span that was still open when its process or its recording ended.
pub const UNFINISHED: &str = "Unfinished";

/// The roots of the call tree.
pub mod entry {
    pub const MAIN_THREAD: &str = "main thread";
    pub const OTHER_THREAD: &str = "application thread";
    /// Stacks whose outer frames are missing.
    pub const UNKNOWN: &str = "unknown entry";
}

/// The metrics of our own sampler.
pub mod metric {
    pub const CPU_TIME: &str = "CPUTIME (sec)";
    /// A sample of it stands for that many seconds from its time on.
    pub const BLOCKED_TIME: &str = "BLOCKTIME (sec)";
    /// Of stacks that a trace holds as slices, which do not say whether their thread ran.
    pub const WALL_TIME: &str = "WALLTIME (sec)";
}

/// Facts of a track that has call paths.
pub mod thread {
    /// Its number within its rank; the main thread is 0.
    pub const NUMBER: &str = "thread_number";
    /// Its place in the machine, such as `NODE=0x7f0100 RANK=2 THREAD=0`. Hex numbers are physical.
    pub const IDENTITY: &str = "identity";
    /// The name of the file that it was measured into, without the ending.
    pub const STEM: &str = "file_stem";
    /// The path of the program that it ran.
    pub const PROGRAM: &str = "program";
}
