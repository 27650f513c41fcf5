use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{ODD_NAME, json, json_table, nanoseconds, odd_recording, sum};
use crate::legion::cases_with;
use crate::programs::Scratch;
use crate::support::{Outcome, command, example, project, read, run};

/// The names of the tracks, and the other events.
fn trace(flags: &str, input: &Path) -> (Vec<Value>, Vec<Value>) {
    let scratch = Scratch::new();
    run(&format!("trace {flags} -o"), &[&scratch.path("trace.json"), &input]).ok();
    json(&read(&scratch.path("trace.json"))).into_iter().partition(|event| event["ph"] == "M")
}

#[test]
fn the_events_are_legion_profs_in_its_order() {
    for (case, answer) in cases_with("trace.json.zst") {
        let (expected, (_, events)) = (json(&read(&answer)), trace("--no-align", &case));
        // A wait that does not nest among the others of its processor is on a further thread. Thread 0 has
        // another id where Perfetto would take it for a different thread.
        let is_same = |expected: &Value, event: &Value| {
            let mut in_place = event.clone();
            if ["(waiting)", "(ready)"].iter().any(|state| event["name"].as_str().unwrap().ends_with(state))
                || (expected["tid"] == 0 && expected["pid"] != 0)
            {
                in_place["tid"] = expected["tid"].clone();
            }
            *expected == in_place
        };
        let difference = expected.iter().zip(&events).find(|(expected, event)| !is_same(expected, event));
        assert_eq!((difference, events.len()), (None, expected.len()), "{}", case.display());
    }
}

#[test]
fn a_trace_reads_back_with_every_event() {
    let (scratch, recorded) = (Scratch::new(), odd_recording());
    for input in [example(), recorded.recording.clone()] {
        let path = scratch.path("trace.json");
        run("trace -f -o", &[&path, &input]).ok();
        let written = json(&read(&path)).into_iter().filter(|event| event["ph"] == "X");
        let mut written =
            Vec::from_iter(written.map(|event| (event["name"].to_string(), nanoseconds(&event["dur"]))));
        let length = |span: &Value| span["end_ns"].as_i64().unwrap() - span["start_ns"].as_i64().unwrap();
        let mut found = Vec::from_iter(
            json_table("spans", &path).iter().map(|span| (span["name"].to_string(), length(span))),
        );
        written.sort();
        found.sort();
        assert!(!found.is_empty() && found == written);
    }
}

#[test]
fn every_track_is_named() {
    let (names, events) = trace("", &example());
    let name = |what: &str, event: &Value| {
        let is_its = |name: &&Value| {
            name["pid"] == event["pid"] && (what == "process_name" || name["tid"] == event["tid"])
        };
        names.iter().filter(is_its).find(|name| name["name"] == what).unwrap()["args"]["name"]
            .as_str()
            .unwrap()
    };
    for event in &events {
        let (node, thread) = (format!("Node {}", event["pid"]), name("thread_name", event));
        assert_eq!(name("process_name", event), node);
        let is_further = thread.ends_with(')') || (thread.ends_with(" 0") && event["pid"] != 0);
        assert!(
            thread.starts_with(&node) && (is_further || thread.ends_with(&format!(" {}", event["tid"]))),
            "{thread}"
        );
    }
}

#[test]
fn a_recording_keeps_its_names_and_self_times_on_any_number_of_threads() {
    let scratch = odd_recording();
    let (names, events) = trace("", &scratch.recording);
    let mut running = BTreeMap::<&str, i64>::new();
    for event in &events {
        *running.entry(event["name"].as_str().unwrap()).or_default() += nanoseconds(&event["dur"]);
    }
    for name in ["step", ODD_NAME] {
        let mut spans = json_table("spans", &scratch.recording);
        spans.retain(|span| span["name"] == name);
        assert_eq!((spans.len(), running[name]), (3, sum(&spans, "self_ns")));
    }
    assert_eq!(running["step (waiting)"], running[ODD_NAME]);
    assert_eq!(trace("-j 1", &scratch.recording), (names, events));
}

#[test]
fn spans_that_overlap_get_threads_of_their_own() {
    let scratch = Scratch::new();
    let line =
        |(name, start, end)| format!("ThreadID=1, AlgorithmName={name}, StartTime={start}, EndTime={end}\n");
    let spans = [
        ("a", 0, 5000),
        ("inner", 1000, 2000),
        ("b", 3000, 8000),
        ("c", 6000, 9000),
        ("sibling", 1500, 2500),
    ]
    .map(line);
    let log = format!("START_POINT: 1700000000000000000 MAX_THREAD: 1\n{}", spans.concat());
    fs::write(scratch.path("log"), log).unwrap();
    let (names, events) = trace("", &scratch.path("log"));
    let tid = |name: &str| &events.iter().find(|event| event["name"] == name).unwrap()["tid"];
    assert_eq!(["inner", "sibling", "b", "c"].map(|name| tid(name) == tid("a")), [true, false, false, true]);
    let second = names.iter().find(|name| name["name"] == "thread_name" && name["tid"] == *tid("b")).unwrap();
    assert!(second["args"]["name"].as_str().unwrap().ends_with(" (2)"));
}

#[test]
fn the_default_file_is_replaced_only_by_force() {
    let scratch = Scratch::new();
    let stamps = project("examples/sprof/SProf.txt");
    let trace = |line| Outcome::of(command(line, &[&stamps]).current_dir(scratch.directory.path()));
    fs::write(scratch.path("legion_prof"), "mine").unwrap();
    trace("trace").fails_with(1, &["legion_prof", "--force"]);
    assert_eq!(read(&scratch.path("legion_prof")), "mine");
    assert!(trace("trace -f").ok().stderr.contains("the trace is empty"));
    assert_eq!(read(&scratch.path("legion_prof")), "[]\n");
}
