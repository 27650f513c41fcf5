//! Files of kinds that are easily misread, each with the value that is right for it.

use std::fs;
use std::path::{Path, PathBuf};

use super::samples::saved;
use crate::hpctoolkit::writer::{MAIN, TIME, Thread, solver};
use crate::support::*;
use crate::traces::perfetto::{bytes, number, packet};
use crate::traces::{lines, losses};

fn fault(name: &str) -> Option<PathBuf> {
    corpus(&format!("../faults/files/{name}"))
}

/// The time of the critical path in spans whose names start with `name`.
fn on_critical_path(input: &Path, name: &str) -> i64 {
    let steps = table("critical-path", input);
    let named =
        steps.iter().filter(|step| step.text("name").starts_with(name) && step.text("state") == "running");
    named.map(|step| step.int("end_ns") - step.int("start_ns")).sum()
}

#[test]
fn an_end_closes_the_span_that_it_names() {
    let scratch = tempfile::tempdir().unwrap();
    let event =
        |phase, name, time| format!(r#"{{"ph":"{phase}","name":"{name}","ts":{time},"pid":1,"tid":1}}"#);
    let crossing = [event("B", "a", 0), event("B", "b", 1), event("E", "a", 2), event("E", "b", 4)];
    let crossing = saved(scratch.path(), "crossing", format!("[{}]", crossing.join(",")));
    assert_eq!(lines("spans", &crossing, "name end_ns depth"), ["a 2000 0", "b 4000 0"]);
    let Some(path) = fault("stray-end.json") else { return };
    assert_eq!(lines("spans", &path, "name end_ns"), ["solve 100000"]);
    assert_eq!(losses(&path), ["end_without_begin 1"]);
}

#[test]
fn a_loss_that_the_file_states_is_counted() {
    let scratch = tempfile::tempdir().unwrap();
    for stated in
        [r#""viztracer_metadata":{"overflow":true}"#, r#""WARNING":["Exceeded max GPU buffer count"]"#]
    {
        let trace = format!(r#"{{"traceEvents":[{{"ph":"X","name":"a","ts":1,"dur":1}}],{stated}}}"#);
        assert_eq!(losses(&saved(scratch.path(), "t", trace)), ["lost_events 1"]);
    }
    let Some(path) = fault("buffer-full.proto") else { return };
    assert_eq!(losses(&path), ["lost_chunks 5000"]);
}

#[test]
fn fields_of_a_perfetto_event_that_are_not_read_are_counted() {
    let scratch = tempfile::tempdir().unwrap();
    // An instant has a log message, and an annotation whose value is a message of its own.
    let annotation = bytes(4, &[bytes(10, b"key"), bytes(14, b"")].concat());
    let event = [number(9, 3), bytes(23, b"instant"), bytes(21, &number(2, 1)), annotation];
    let path = saved(scratch.path(), "t", packet(&[number(8, 5), bytes(11, &event.concat())]));
    assert_eq!(lines("marks", &path, "name"), ["instant"]);
    assert_eq!(losses(&path), ["unsupported_field 2"]);
}

#[test]
fn two_samplers_of_one_thread_count_its_time_once() {
    let Some(path) = fault("two-samplers.proto") else { return };
    assert_eq!(lines("threads", &path, "total"), ["1"]);
}

#[test]
fn real_omnitrace_output_is_four_ranks_within_their_run() {
    let Some(folder) = corpus("omnitrace") else { return };
    let apart = tempfile::tempdir().unwrap();
    for name in (0..4).map(|rank| format!("mpi-binary-rewrite-{rank}.proto")) {
        fs::copy(folder.join(&name), apart.path().join(name)).unwrap();
    }
    let together = folder.join("mpi-binary-rewrite-all.proto");
    assert_eq!(summary(&together).int("spans"), 3336);
    for run in [&together, apart.path()] {
        let (summary, threads) = (summary(run), table("threads", run));
        assert_eq!((summary.int("ranks"), threads.len()), (4, 8));
        assert!(threads.iter().all(|thread| thread.float("total") * 1e9 <= summary.float("duration_ns")));
        assert!(losses(run).is_empty());
    }
}

#[test]
fn a_marker_of_synchronisation_names_its_stream() {
    let Some(path) = fault("stream-sync.json") else { return };
    assert_eq!(["awaited", "unrelated"].map(|name| on_critical_path(&path, name)), [900_000, 0]);
}

#[test]
fn a_backward_pass_goes_on_while_its_caller_runs_a_step() {
    let Some(path) = fault("backward-overlap.json") else { return };
    let steps =
        ["MmBackward0", "AddBackward0"].map(|step| format!("autograd::engine::evaluate_function: {step}"));
    assert_eq!(steps.iter().map(|step| on_critical_path(&path, step)).sum::<i64>(), 98_900_000);
}

#[test]
fn latencies_allow_for_the_origin_of_each_file() {
    let Some(path) = fault("late-start") else { return };
    assert_eq!(lines("messages", &path, "max_latency_ns mean_latency_ns skewed"), ["10000 10000 0"; 2]);
}

#[test]
fn a_stream_runs_no_kernels_inside_a_copy() {
    let Some(path) = fault("overrun.json") else { return };
    assert_eq!(losses(&path), ["overrun_copy 1"]);
    assert!(!lines("findings", &path, "rule").contains(&"slow-copies".to_owned()));
}

#[test]
fn jaxs_two_files_count_once() {
    let Some(path) = fault("jax-dir") else { return };
    assert_eq!(summary(&path).int("spans"), 1);
    assert!(run("table spans", &[&path]).ok().stderr.contains("perfetto_trace.json.gz is a copy of"));
}

#[test]
fn a_dtd_is_no_experiment() {
    let Some(path) = fault("dtd") else { return };
    assert_eq!(lines("functions", &path, "function inclusive"), ["main 1"]);
}

#[test]
fn merged_traces_are_read_as_the_files_that_they_were_made_of() {
    let Some((merged, control)) = fault("mt").zip(fault("mt-control")) else { return };
    let figures = |input: &Path| ["ranks", "samples", "duration_ns"].map(|key| summary(input).int(key));
    assert_eq!([figures(&merged), figures(&control)], [[2, 4, 1_000_000_000]; 2]);
    assert!(losses(&merged).is_empty());
}

#[test]
fn an_experiments_threads_from_500_on_are_streams() {
    let Some(path) = corpus("hpctoolkit/xml-gpu-openacc/database") else { return };
    let tracks = lines("tracks", &path, "kind name");
    assert!(
        ["thread thread 0", "gpu-stream GPU stream 0"]
            .iter()
            .all(|track| tracks.contains(&track.to_string()))
    );
}

#[test]
fn another_programs_profile_is_no_part_of_rank_0() {
    let scratch = tempfile::tempdir().unwrap();
    let run_of_two = solver(scratch.path(), 2);
    let balance = summary(&run_of_two).float("load_balance");
    let mut stranger = Thread { program: "gzip", ..Thread::new(&[TIME]) };
    stranger.node(MAIN, 1, 0x100, &[100.0]);
    stranger.save(&run_of_two);
    assert_eq!(summary(&run_of_two).float("load_balance"), balance);
    assert_eq!(lines("threads", &run_of_two, "rank total").iter().filter(|row| *row == " 100").count(), 1);
    assert!(run("report", &[&run_of_two]).ok().stderr.contains("gzip are of no MPI rank"));
    super::export(&super::exercise(&run_of_two).unwrap());
}

#[test]
fn a_tag_may_be_set_inside_a_range() {
    let Some(path) = fault("tag-inside.txt") else { return };
    assert_eq!(lines("ranges", &path, "label count total_ns unmatched"), ["Sim__Event 1 10000000000 0"]);
}

#[test]
fn an_xplane_file_is_refused_as_what_it_is() {
    let Some(path) = fault("tiny.xplane.pb") else { return };
    run("report", &[&path]).fails_with(1, &["tiny.xplane.pb", "XPlane", ".trace.json.gz"]);
}

#[test]
fn a_flow_may_end_with_a_step() {
    let Some(path) = fault("flow-step.json") else { return };
    assert_eq!(lines("causes", &path, "kind cause_name"), ["flow producer"]);
    assert!(losses(&path).is_empty());
}

#[test]
fn async_spans_inside_a_threads_own_do_not_run_a_second_time() {
    let Some(path) = fault("clang-source.json") else { return };
    let report = run("report", &[&path]).ok().stdout;
    assert!(report.contains("1.00 s of running time"), "{report}");
    assert!(lines("names", &path, "name total_ns").contains(&"Source 900000000".to_owned()));
}

#[test]
fn a_job_is_not_oversubscribed_for_being_read_on_a_smaller_machine() {
    let Some(path) = corpus("../cases/traces/ps-big.txt") else { return };
    assert!(!lines("findings", &path, "rule").contains(&"oversubscription".to_owned()));
}

#[test]
fn traces_with_a_known_verdict_get_it() {
    // Each has its first finding's rule, and something that its message says.
    let cases = [
        ("window-end.json", None),
        ("waiting-thread.json", Some(("idle-gpu", "aten::mm"))),
        ("pool.json", Some(("load-imbalance", "in work"))),
        ("rccl", Some(("load-imbalance", "rank 1"))),
        ("host-straggler", Some(("idle-gpu", "rank 1"))),
        ("ninja.json", Some(("serial-phase", "app"))),
        ("xla-gpu.json", Some(("idle-gpu", "prepare"))),
    ];
    for (name, expected) in cases {
        let Some(path) = corpus(&format!("../cases/traces/{name}")) else { return };
        let findings = table("findings", &path);
        assert_eq!(
            findings.first().map(|first| first.text("rule")),
            expected.map(|(rule, _)| rule),
            "{name}"
        );
        let says = |(_, words)| findings[0].text("message").contains::<&str>(words);
        assert!(findings.iter().all(|finding| !finding.text("message").contains("threading.py")));
        assert!(expected.is_none_or(says), "{name}: {findings:?}");
    }
}
