//! Chrome's JSON as tracers really write it.

use std::io::Write;

use super::*;

const SPAN: &str = "name start_ns end_ns depth";

fn slice(name: &str, start: &str, length: &str) -> String {
    format!(r#"{{"ph":"X","name":"{name}","pid":1,"tid":1,"ts":{start},"dur":{length}}}"#)
}

#[test]
fn nanoseconds_stay_exact_at_the_size_of_an_epoch() {
    let folder = Folder::new();
    let events =
        [slice("a", "1695835542481129.001", "0.007"), slice("b", "\"1.695835542481129003e15\"", "1e-3")];
    let trace = folder.file("t", format!("[{}]", events.join(",")));
    for path in FORMATS.map(|format| folder.export(format, &trace)).iter().chain([&trace]) {
        assert_eq!(lines("spans", path, SPAN), ["a 0 7 0", "b 2 3 1"]);
        assert_eq!(summary(path).int("epoch_ns"), 1_695_835_542_481_129_001);
    }
}

#[test]
fn every_form_of_a_file_gives_the_same() {
    let (folder, events) = (Folder::new(), [slice("inner", "2", "1"), slice("outer", "1", "5")].join(",\n"));
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(zipped, "[{events}]").unwrap();
    let forms = [
        format!("[{events}]"),
        format!("[{events}"),
        format!("[{}]", events.replace(':', " : ")),
        format!("[{}]", events.replacen(r#""tid":1"#, r#""tid":1.0"#, 1)),
        format!("\n[{events},\n"),
        format!("\u{feff}[\r\n{}\r\n]\r\n", events.replace('\n', "\r\n")),
        format!(r#"{{"a": {{"b": ["]", 1]}}, "traceEvents": [{events}, {{}}], "displayTimeUnit": "ns"}}"#),
        format!(r#"{{"source": "{}", "traceEvents": [{events}]}}"#, "x".repeat(1 << 20)),
    ];
    for bytes in forms.map(String::into_bytes).into_iter().chain([zipped.finish().unwrap()]) {
        let path = folder.file("t", bytes);
        assert_eq!(lines("spans", &path, SPAN), ["outer 0 5000 0", "inner 1000 2000 1"]);
        assert!(losses(&path).is_empty());
    }
}

#[test]
fn a_file_far_larger_than_the_window_loses_nothing_and_threads_change_nothing() {
    let folder = Folder::new();
    let events = (0..60_000).map(|at| slice(&"n".repeat(at % 7 + 1), &(at * 10).to_string(), "3"));
    let path = folder.file("t", format!("[{}]", events.collect::<Vec<_>>().join(",")));
    assert_eq!(table("names", &path).iter().map(|row| row.int("total_ns")).sum::<i64>(), 180_000_000);
    assert_eq!(table("spans -j1", &path), table("spans -j3", &path));
}

#[test]
fn damage_costs_only_the_event_that_it_is_in() {
    let folder = Folder::new();
    let events = [
        slice("raw\nline", "1", "1"),
        slice(r#"said "no" twice"#, "3", "1"),
        slice(r"C:\Users\", "5", "1"),
        r#"{"ph":"X","name"::7}"#.to_owned(),
        slice("after", "7", "1"),
        r#"{"ph":"N","name":"object","ts":7}, {"ph":"E","pid":1,"tid":1,"ts":8}"#.to_owned(),
        r#"{"ph":"X","name":"torn","pid":1,"#.to_owned(),
    ];
    let path = folder.file("t", format!("[{}", events.join(",\n")));
    assert_eq!(lines("spans", &path, "name"), ["raw\nline", "said \"no\" twice", "C:\\Users\\", "after"]);
    let expected = [
        "bad_trace_record 1",
        "end_without_begin 1",
        "repaired_json 2",
        "truncated_record 1",
        "unsupported_event 1",
    ];
    assert_eq!(losses(&path), expected);
}

#[test]
fn begins_and_ends_pair_by_time_and_async_ones_by_id() {
    let folder = Folder::new();
    let trace = r#"[{"ph":"E","pid":1,"tid":1,"ts":4,"args":{"late":2}},
        {"ph":"B","name":"open","pid":1,"tid":1,"ts":0}, {"ph":"B","name":"call","pid":1,"tid":1,"ts":1,"args":{"early":{"x":1}}},
        {"ph":"b","name":"load","cat":"io","id":"0x1","pid":1,"tid":1,"ts":2},
        {"ph":"b","name":"load","cat":"io","id":"0x2","pid":1,"tid":1,"ts":3},
        {"ph":"e","name":"load","cat":"io","id":"0x1","pid":1,"tid":2,"ts":6},
        {"ph":"e","name":"load","cat":"io","id":"0x2","pid":1,"tid":2,"ts":9}]"#;
    let path = folder.file("t", trace);
    assert_eq!(
        lines("spans", &path, SPAN),
        ["open 0 9000 0", "call 1000 4000 1", "load 2000 6000 0", "load 3000 9000 0"]
    );
    assert_eq!(
        lines("attributes", &path, "span key value"),
        ["0 Unfinished 1", "1 early.x 1", "1 late 2", "1 Caller open"]
    );
}

#[test]
fn an_event_that_pytorch_could_not_time_does_not_stretch_the_run() {
    let folder = Folder::new();
    let path =
        folder.file("t", format!("[{},{}]", slice("untimed", "0", "9"), slice("a", "1695835542481129", "2")));
    assert_eq!(
        (lines("spans", &path, SPAN), losses(&path)),
        (vec!["a 0 2000 0".into()], vec!["zero_timestamp 1".into()])
    );
}

#[test]
fn other_json_is_no_trace() {
    let folder = Folder::new();
    run("report", &[&folder.file("t.json", r#"{"name": "package"}"#)]).fails_with(1, &["not a profile"]);
}

#[test]
fn a_file_that_threads_divide_gives_the_same_store() {
    let (folder, mut events) = (Folder::new(), Vec::new());
    for step in 0..9_000 {
        // New processes, threads, names and counters keep coming, and old ones return.
        let (pid, tid, time, later) =
            (step / 2500 + step % 2, step % 3 + step / 1100, 10 * step, 10 * step + 5);
        let (name, at) =
            (format!("n{}", step % 7 + step / 900), format!(r#""pid":{pid},"tid":{tid},"ts":{time}"#));
        events.push(format!(
            r#"{{"ph":"X","cat":"cuda_runtime","name":"cudaMemcpy",{at},"dur":4,"args":{{"correlation":{step},"list":[{{"ph":"X"}},{{"ph":"X"}}]}}}},
            {{"ph":"X","cat":"gpu_memcpy","name":"copy","pid":99,"tid":7,"ts":{later},"dur":2,"args":{{"correlation":{step},"bytes":{step}}}}},
            {{"ph":"{}","name":"{name}","pid":{pid},"tid":"inner","ts":{time},"args":{{"side":"{name}"}}}},
            {{"ph":"{}","cat":"io","name":"read","id":{},{at}}}, {{"ph":"{}","name":"hop","id":{},"bp":"e",{at}}},
            {{"ph":"C","name":"{name}",{at},"args":{{"value":{step}}}}}, {{"ph":"i","name":"{name}",{at},"args":{{"step":{step}}}}}"#,
            ["B", "B", "E", "E"][step % 4],
            ["b", "e"][step % 2],
            step / 2,
            ["s", "f"][step % 2],
            step / 2
        ));
        match step {
            _ if step % 997 == 0 => {
                events.push(format!(r#"{{"ph":"X","name":"endless",{at}}}, {{"ph":"?",{at}}}"#))
            }
            3_000 | 5_000 => {
                events.push(format!(r#"{{"ph":"M","name":"thread_name",{at},"args":{{"name":"late"}}}}"#))
            }
            7_900 => events.push("{broken".to_owned()),
            _ => {}
        }
    }
    let trace = folder.file("t", format!("[{}]", events.join(",\n")));
    assert!(trace.metadata().unwrap().len() > 5 << 20);
    assert_eq!(summary(&trace).int("spans"), 2 * 9_000 + 2 * 4_500 + 10);
    let stored = |threads: u32| {
        let store = trace.with_extension(threads.to_string());
        run(&format!("import -j {threads} -o"), &[&store, &trace]).ok();
        let files = store.read_dir().unwrap().map(|file| file.unwrap());
        files
            .map(|file| (file.file_name(), std::fs::read(file.path()).unwrap()))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let alone = stored(1);
    assert!(alone == stored(2) && alone == stored(5));
}
