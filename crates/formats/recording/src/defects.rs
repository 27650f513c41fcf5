//! What can be wrong with a recording.

use perfloom_model::Defect;

pub const DAMAGED_CHUNK: Defect = Defect {
    kind: "damaged_chunk",
    description: "a chunk of the recording is damaged; only its own records are lost",
};

pub const CUT_CHUNK: Defect = Defect {
    kind: "truncated_chunk",
    description: "the file ends inside a chunk; its whole records were kept",
};

pub const UNKNOWN_RECORD: Defect = Defect {
    kind: "unknown_record_kind",
    description: "a newer perfloom wrote a kind of record that this one does not know; it was skipped",
};

pub const SKIPPED_JIT_ENTRY: Defect = Defect {
    kind: "skipped_jit_entry",
    description: "an entry of a perf map or a jitdump file is damaged, or the job has too many; its code has no name",
};

pub const REFUSED_JIT_FILE: Defect = Defect {
    kind: "refused_jit_file",
    description: "a perf map or a jitdump file is a link, another user's or older than its process, so it was not \
                  read; have it removed",
};

pub const UNFINISHED_RECORDING: Defect = Defect {
    kind: "unfinished_recording",
    description: "the recorder was killed, ran out of space or still runs, so the job's end is not known",
};

pub const MISSING_RANKS: Defect = Defect {
    kind: perfloom_model::vocabulary::MISSING_RANKS,
    description: "the launch had ranks whose files are not in the recording",
};

pub const EARLIER_RUNS: Defect = Defect {
    kind: "earlier_run_files",
    description: "the directory also holds files of earlier runs; they were skipped, and can be read by naming them",
};

pub const UNFINISHED_SPAN: Defect = Defect {
    kind: "unfinished_span",
    description: "a span was open when its thread or process ended; it ends there",
};

pub const END_WITHOUT_BEGIN: Defect = Defect {
    kind: "end_without_begin",
    description: "a span was ended that had not begun; the end was skipped",
};

pub const NO_SPACE: Defect = Defect {
    kind: "stamps_stopped",
    description: "the stamp library could not grow its file, so later stamps are lost",
};

pub const OPENMP_PLACES: Defect = Defect {
    kind: "too_many_openmp_places",
    description: "a process has more OpenMP regions, tasks or waits in its code than are kept apart, so the \
                  totals of its regions are incomplete",
};

pub const OTHER_OPENMP_TOOL: Defect = Defect {
    kind: "other_openmp_tool",
    description: "the job has an OMPT tool of its own, and a runtime serves only one, so its OpenMP regions were \
                  not measured",
};

pub const UNWATCHED_HEAP: Defect = Defect {
    kind: "unwatched_heap",
    description: "a process's heap is not in the profile, or only its start is, as over 1,024 were watched at once or \
                  one of its threads was stopped inside the agent",
};

pub const LOST_BLOCKS: Defect = Defect {
    kind: "lost_heap_blocks",
    description: "the agent had no room for a sampled block, so the heap's figures are too low",
};

pub const UNSEEN_STREAMS: Defect = Defect {
    kind: "unseen_streams",
    description: "a program's C library did not let the agent see its streams, so what it read and wrote through \
                  stdio is missing from `files`",
};

pub const LOST_SAMPLES: Defect = Defect {
    kind: "lost_samples",
    description: "the recorder fell behind, so samples were dropped; lower --freq, or leave it a core",
};

pub const THROTTLED: Defect = Defect {
    kind: "throttled",
    description: "the kernel held sampling back because it took too long, so samples are missing; lower --freq",
};

pub const UNPLACED_TIME: Defect = Defect {
    kind: "unplaced_cpu_ms",
    description: "a millisecond of CPU time has no samples; it is listed as the function \"(unplaced)\"",
};

pub const UNREAD_GPUS: Defect = Defect {
    kind: "unread_gpus",
    description: "the GPUs could not be read for some or all of the run; see whether nvidia-smi or rocm-smi works there",
};

pub const CUT_STACK: Defect = Defect {
    kind: perfloom_model::vocabulary::CUT_STACK,
    description: "a stack could not be unwound to its start; what was found lies below \"unknown entry\"",
};

pub const TORN_PYTHON_FRAMES: Defect = Defect {
    kind: perfloom_model::vocabulary::TORN_PYTHON_FRAMES,
    description: "a thread's Python frames were changing or damaged when they were read, so that sample has only its \
                  native frames",
};

pub const HIDDEN_WAITS: Defect = Defect {
    kind: perfloom_model::vocabulary::HIDDEN_WAITS,
    description: "the system does not let the recorder look into a thread, so its blocked time is missing; \
                  launching the job with record usually does",
};

pub const UNSAMPLED_CPUS: Defect = Defect {
    kind: "unsampled_cpus",
    description: "the job moved to CPUs for which the recorder had no locked memory or descriptors left, so its \
                  time there has no samples; PERFLOOM_SAMPLER=timer needs neither",
};

pub const LINES_LEFT_OUT: Defect = Defect {
    kind: perfloom_model::vocabulary::LINES_LEFT_OUT,
    description: "a binary's debug information was too costly to read when the job ended, and that build is no \
                  longer in its place, so its code has no lines; -R OLD=NEW can point to it",
};
