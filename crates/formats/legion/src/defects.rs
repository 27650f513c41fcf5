//! What can be wrong with a Legion log.

use perfloom_model::Defect;

pub const CUT_HEADER: Defect = Defect {
    kind: "truncated_header",
    description: "the log's header is cut or damaged, so none of its records could be read",
};

pub const CUT_RECORD: Defect = Defect {
    kind: "truncated_record",
    description: "the log ends inside a record; every whole record was kept",
};

pub const UNDECODABLE: Defect = Defect {
    kind: "undecodable_record",
    description: "a record does not match the log's header; the rest of the file was skipped",
};

pub const BAD_LINE: Defect = Defect {
    kind: "bad_text_record",
    description: "a text record has an unknown keyword or values that do not fit it; it was skipped",
};

pub const UNKNOWN_KIND: Defect = Defect {
    kind: "unknown_record_kind",
    description: "the header declares a kind of record that perfloom does not know; such records were skipped",
};

pub const DUPLICATE_LOG: Defect =
    Defect { kind: "duplicate_log", description: "a rank's log was given twice; the longer copy was used" };

pub const MISSING_RANKS: Defect = Defect {
    kind: "missing_ranks",
    description: "the run had ranks whose logs were not given, so their work and the causes that they hold are absent",
};

pub const UNFINISHED_RUN: Defect = Defect {
    kind: "unfinished_run",
    description: "the rank did not shut down, so whatever it had not yet written is lost",
};

pub const FOREIGN_IDS: Defect = Defect {
    kind: "foreign_processor_ids",
    description: "none of the log's processors belongs to its rank, as with a patched Realm; ranks of tracks may be wrong",
};

pub const TIME_OUT_OF_RANGE: Defect = Defect {
    kind: "time_out_of_range",
    description: "a record holds a time more than 36 years into the run; it was skipped",
};

pub const TIMES_OUT_OF_ORDER: Defect = Defect {
    kind: "times_out_of_order",
    description: "an item's or a wait's times are not in order; the offending ones were moved",
};

pub const NO_EVENT_ID: Defect = Defect {
    kind: "missing_event_id",
    description: "a record has 0 for the event that identifies it; it was kept, without its links",
};

pub const WAIT_WITHOUT_TASK: Defect =
    Defect { kind: "wait_without_task", description: "a wait belongs to no task in the log; it was skipped" };

pub const CALL_WITHOUT_TASK: Defect = Defect {
    kind: "call_without_task",
    description: "a call's task is not in the log, as when it was still running; the call stands alone",
};

pub const ROW_WITHOUT_TRANSFER: Defect = Defect {
    kind: "row_without_transfer",
    description: "a row of a copy, fill or partition follows no such record; it was skipped",
};

pub const TRANSFER_WITHOUT_ROWS: Defect = Defect {
    kind: "transfer_without_memories",
    description: "a copy or fill names no memory, so it has no channel; it was skipped",
};

pub const INSTANCE_WITHOUT_LIFETIME: Defect = Defect {
    kind: "instance_without_lifetime",
    description: "an instance is described but its lifetime is not, as when it was never freed; it is not shown",
};

pub const EVENT_CYCLE: Defect = Defect {
    kind: "event_cycle",
    description: "events wait for each other in a cycle; their cause is given as unknown",
};
