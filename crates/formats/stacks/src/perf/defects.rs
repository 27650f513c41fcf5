//! What can be amiss in a `perf.data`.

use perfloom_model::Defect;

pub const UNFINISHED: Defect = Defect {
    kind: "unfinished_recording",
    description: "perf was killed or the file is cut, so it lacks its end, with the binaries' build ids; every whole record was kept",
};

pub const BROKEN_FRAMING: Defect = Defect {
    kind: "unreadable_data",
    description: "a record is cut, has an impossible size or does not unpack; what came before was kept",
};

pub const BAD_RECORD: Defect =
    Defect { kind: "bad_record", description: "a record does not have the form of its kind; it was skipped" };

pub const LOST_SAMPLES: Defect = Defect {
    kind: "lost_samples",
    description: "the kernel dropped samples because perf did not keep up; record with a lower -F or a larger -m",
};

pub const CUT_STACK: Defect = Defect {
    kind: perfloom_model::vocabulary::CUT_STACK,
    description: "a stack could not be followed to its start; what was found lies below \"unknown entry\". \
                  Deep stacks need `--call-graph dwarf,65528`, and all need their binaries",
};

pub const DEFERRED_CHAIN: Defect = Defect {
    kind: "deferred_call_chain",
    description: "a sample in the kernel lacks the program's frames, which were deferred; record without `defer`",
};

pub const HARDWARE_TRACE: Defect = Defect {
    kind: "hardware_trace",
    description: "a processor's trace, such as Intel PT, is not decoded; `perf inject --itrace` turns it into samples",
};
