//! Layouts and records that are known only from their description.

use std::path::Path;

use super::writer::Cell::*;
use super::writer::LogWriter;
use crate::support::{health, run, table};

const CPU: &str = "proc_id=0x1d00000000000001";

fn log(first_lines: &str) -> LogWriter {
    let mut log = LogWriter::new(first_lines);
    log.record(
        "MachineDesc",
        &[("node_id", U32(0)), ("num_nodes", U32(1)), ("hostname", Text("n")), ("process_id", U32(9))],
    );
    log.numbers("CalibrationErr", "calibration_err=0").numbers("MaxDimDesc", "max_dim=2");
    log.numbers("ProcDesc", &format!("{CPU} kind=2"));
    log.record("TaskKind", &[("task_id", U32(1)), ("name", Text("work\x1b[2J")), ("overwrite", U8(1))]);
    log
}

fn task(log: &mut LogWriter, op: u64, [create, start, stop]: [u64; 3], critical: u64) {
    let times = format!("create={create} ready={start} start={start} stop={stop}");
    log.numbers(
        "TaskInfo",
        &format!("op_id={op} task_id=1 variant_id=1 {CPU} {times} creator=1 critical={critical} fevent={op}"),
    );
}

fn attributes(path: &Path, key: &str) -> Vec<String> {
    table("attributes", path)
        .iter()
        .filter(|row| row.text("key") == key)
        .map(|row| row.text("value").to_owned())
        .collect()
}

#[test]
fn the_oldest_layout_has_inline_provenance_and_no_critical_path() {
    let mut log = log("1.0");
    log.record(
        "OperationInstance",
        &[("op_id", U64(5)), ("parent_id", U64(u64::MAX)), ("kind", U32(0)), ("provenance", Text("a.cc:1"))],
    );
    log.numbers(
        "TaskInfo",
        &format!(
            "op_id=5 task_id=1 variant_id=1 {CPU} create=1 ready=2 start=1000 stop=9000 creator=0 fevent=5"
        ),
    );
    log.numbers(
        "TaskWaitInfo",
        "op_id=5 task_id=1 variant_id=1 wait_start=2000 wait_ready=3000 wait_end=4000",
    );
    log.numbers("MapperCallInfo", &format!("kind=0 op_id=5 start=5000 stop=6000 {CPU} fevent=5"));
    log.numbers("PartitionInfo", "op_id=5 part_op=9 create=1 ready=2 start=3 stop=4 creator=5");
    log.numbers("AddedLater", "x=1");
    let scratch = tempfile::tempdir().unwrap();
    let path = log.save(&scratch);

    let statistics = run("statistics", &[&path]).ok().stdout;
    assert!(
        statistics.contains("Running time: 5.000 us (62.50%)")
            && statistics.contains("for mapper 0 on proc NO_PROC")
    );
    assert!(!statistics.contains('\x1b') && !run("report", &[&path]).ok().stdout.contains('\x1b'));
    assert_eq!(attributes(&path, "Provenance"), ["a.cc:1", "a.cc:1"]);
    assert!(table("names", &path).iter().any(|row| row.text("name") == "Partition by Field"));
    assert_eq!(health(&path).into_iter().collect::<Vec<_>>(), [("unknown_record_kind".to_owned(), 1)]);
    assert!(run("table critical-path", &[&path]).ok().stderr.contains("no event graph"));
}

#[test]
fn a_usage_has_a_reduction_operator_only_when_it_reduces() {
    let mut log = log("1012\nlegion-26.03.0");
    for (space, rect) in [(1, [0, 0, 9, 9]), (2, [0, 2, 9, 3]), (3, [0, 2, 4, 3])] {
        log.record("IndexSpaceRectDesc", &[("unique_id", U64(space)), ("dim", U32(2)), ("rem", Rect(rect))]);
    }
    log.numbers("InstTimelineInfo", "inst_uid=77 inst_id=0xab mem_id=0x1e00000000000000 size=800 op_id=1 create=1 ready=2 destroy=99 creator=1");
    log.numbers("PhysicalInstanceSpaces", "inst_uid=77 union_space=1 piece_space=0");
    for (dim, kind) in [(0, 0), (1, 1), (2, 9)] {
        log.numbers("PhysicalInstDimOrderDesc", &format!("inst_uid=77 dim={dim} dim_kind={kind}"));
    }
    for (index, space, mode, redop) in
        [(0, 1, 4, U32(12)), (1, 2, 1, Unwritten(4)), (u32::MAX, 3, 7, Unwritten(4))]
    {
        let fields = [
            ("inst_uid", U64(77)),
            ("fevent", U64(1)),
            ("op_id", U64(1)),
            ("index_expr", U64(space)),
            ("field", U32(8)),
        ];
        let rest = [("index", U32(index)), ("mode", U32(mode)), ("redop", redop)];
        log.record("PhysicalInstanceUsage", &fields.into_iter().chain(rest).collect::<Vec<_>>());
    }
    task(&mut log, 1, [1, 10, 20], 0);
    let scratch = tempfile::tempdir().unwrap();
    let path = log.save(&scratch);

    let mut uses = attributes(&path, "Instances");
    uses.retain(|line| line != "Fields: <8>");
    let expected = [
        "Requirement 0",
        "Instance 0xab Total Dense Reduce<12>",
        "Requirement 1",
        "Instance 0xab Partial (20.00%) Dense Read",
        "No Requirement (Futures)",
        "Instance 0xab Partial (10.00%) Strided Read-Write",
    ];
    assert_eq!(uses, expected);
    assert_eq!(
        attributes(&path, "Layout"),
        ["Affine Dense (100.00% efficient)", "Column Major", "Struct-of-arrays (SOA)"]
    );
    assert!(run("dump", &[&path]).stdout.contains(r#""privilege":{"Reduce":12}"#));
}

#[test]
fn prealm_declares_a_spawn_field_that_it_never_writes() {
    let mut log = log("1.0");
    task(&mut log, 1, [1, 2, 3], 0);
    log.record("SpawnInfo", &[("fevent", U64(2)), ("spawn", U64(40)), ("create", Unwritten(8))]);
    task(&mut log, 2, [100, 110, 120], 0);
    let scratch = tempfile::tempdir().unwrap();
    assert_eq!(table("messages", &log.save(&scratch))[0].int("max_latency_ns"), 60);
}

#[test]
fn rare_events_resolve_and_a_cycle_costs_only_its_own_items() {
    let mut log = log("1012\nlegion-26.03.0");
    task(&mut log, 1, [0, 1, 100], 0);
    log.numbers("EventPoisonInfo", "result=101 fevent=1 performed=50");
    log.numbers("ExternalEventInfo", "external=102 fevent=1 created=10 trigger=150 prov=0");
    log.numbers("MakeValidInfo", "result=103 fevent=1 space=0 created=10 triggered=160");
    log.numbers("CompletionQueueInfo", "result=104 fevent=1 performed=20 pre0=103 pre1=102");
    log.numbers("EventMergerInfo", "result=105 fevent=1 performed=20 pre0=102 pre1=103");
    log.numbers("EventTriggerInfo", "result=106 fevent=1 precondition=107 performed=20");
    log.numbers("EventTriggerInfo", "result=107 fevent=1 precondition=106 performed=20");
    for (op, critical) in (2..).zip(101..=106) {
        task(&mut log, op, [5, 100 * op, 100 * op + 1], critical);
    }
    let scratch = tempfile::tempdir().unwrap();
    let path = log.save(&scratch);
    let causes = table("causes", &path);
    let causes: Vec<_> =
        causes[1..].iter().map(|row| format!("{} {}", row.text("kind"), row.text("time_ns"))).collect();
    assert_eq!(
        causes,
        ["poison 50", "external 150", "metadata 160", "external 150", "metadata 160", "unknown "]
    );
    assert_eq!(health(&path)["event_cycle"], 1);
}

#[test]
fn a_chain_of_200_000_events_does_not_overflow_the_stack() {
    let mut log = log("1.0");
    task(&mut log, 1, [0, 1, 100], 0);
    for event in 3..200_003 {
        let precondition = if event == 3 { 1 } else { event - 1 };
        log.record(
            "EventTriggerInfo",
            &[
                ("result", U64(event)),
                ("fevent", U64(1)),
                ("precondition", U64(precondition)),
                ("performed", U64(7)),
            ],
        );
    }
    task(&mut log, 2, [5, 200, 300], 200_002);
    let scratch = tempfile::tempdir().unwrap();
    let causes = table("causes", &log.save(&scratch));
    assert_eq!((causes[1].text("kind"), causes[1].int("time_ns")), ("completion", 100));
}
