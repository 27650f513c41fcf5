//! Real traces, against what Perfetto's trace processor and AMD's views say of them.

use serde_json::Value;

use super::*;

fn expected(path: &Path) -> Value {
    serde_json::from_str(&read(path)).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn int(number: &Value) -> i64 {
    number.as_i64().unwrap()
}

fn count_and_sum<'a>(spans: impl Iterator<Item = &'a Row>) -> (i64, i64) {
    spans.fold((0, 0), |(count, sum), span| (count + 1, sum + length(span)))
}

#[track_caller]
fn assert_counter(points: &[Row], name: &str, expected: &Value) {
    let values: Vec<f64> =
        points.iter().filter(|row| row.text("name") == name).map(|row| row.float("value")).collect();
    let extremes = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick));
    assert_eq!(values.len() as i64, int(&expected["count"]), "{name}");
    let is_near =
        |found: Option<f64>, key: &str| (found.unwrap() - expected[key].as_f64().unwrap()).abs() < 1e-12;
    assert!(is_near(extremes[0], "min") && is_near(extremes[1], "max"), "{name}: {extremes:?}");
}

const PROFILERS_ROW: &str = "PyTorch Profiler (0)";

/// The part of one of PyTorch's traces that is not the profiler's own, from a general JSON parser.
struct JobOfPyTorch {
    /// It counts from the start of the profiler's row.
    start: i64,
    length: i64,
    /// The time of the profiler's row that lies outside the job.
    cut_off: i64,
}

impl JobOfPyTorch {
    fn of(path: &Path) -> Self {
        let trace: Value = serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(
            fs::File::open(path).unwrap(),
        )))
        .unwrap();
        let nanos = |time: &Value| {
            time.as_i64().map_or_else(|| (time.as_f64().unwrap() * 1e3).round() as i64, |time| time * 1000)
        };
        let times = |event: &Value| (nanos(&event["ts"]), nanos(&event["ts"]) + nanos(&event["dur"]));
        let slices = items(&trace["traceEvents"]).iter().filter(|event| event["ph"] == "X");
        let (own, others): (Vec<_>, Vec<_>) = slices.partition(|event| event["name"] == PROFILERS_ROW);
        let (first, last) =
            others.into_iter().map(times).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap();
        let (opened, closed) = times(own[0]);
        Self {
            start: first - opened,
            length: last - first,
            cut_off: (first - opened).max(0) + (closed - last).max(0),
        }
    }
}

#[test]
fn traces_give_the_trace_processors_counts_and_sums() {
    let Some(folder) = corpus("traces") else { return };
    let mut checked = 0;
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let file = path.file_name().unwrap().to_str().unwrap();
        let (stem, "json" | "json.gz" | "proto") = file.split_once('.').unwrap() else { continue };
        let expected = expected(&folder.join(format!("{stem}.expected.json")));
        let (totals, spans, marks) = (&expected["totals"], table("spans", &path), table("marks", &path));
        let is_overlap = |problem: &&Value| problem["name"] == "slice_drop_overlapping_complete_event";
        let dropped =
            items(&expected["problems"]).iter().find(is_overlap).map_or(0, |problem| int(&problem["value"]));
        assert_eq!((spans.len() + marks.len()) as i64, int(&totals["slices"]) + dropped, "{file}");

        // The reference gives an unfinished slice no length.
        let attributes = table("attributes", &path);
        let unfinished: Vec<i64> = attributes
            .iter()
            .filter(|row| row.text("key") == "Unfinished")
            .map(|row| row.int("span"))
            .collect();
        assert_eq!(unfinished.len() as i64, int(&totals["unfinished"]), "{file}");
        let finished = || spans.iter().filter(|span| !unfinished.contains(&span.int("span")));
        let sum = if dropped > 0 { &expected["raw_X_sum_dur_ns"] } else { &totals["sum_dur_ns"] };
        // The profiler's own row is cut to the time of the others.
        let job = file.starts_with("kineto").then(|| JobOfPyTorch::of(&path));
        let cut_off = job.as_ref().map_or(0, |job| job.cut_off);
        assert_eq!(count_and_sum(finished()).1 + cut_off, int(sum), "{file}");
        let lost = int(sum) - int(&totals["sum_dur_ns"]);
        for named in items(&expected["by_name"])
            .iter()
            .filter(|named| int(&named["dur_ns"]) > 0 && named["name"] != PROFILERS_ROW)
        {
            let is_named = |span: &&Row| named["name"] == span.text("name");
            let (count, sum) =
                (spans.iter().filter(is_named).count() as i64, count_and_sum(finished().filter(is_named)).1);
            assert!((0..=dropped).contains(&(count - int(&named["count"]))), "{file} {named}: {count}");
            assert!((0..=lost).contains(&(sum - int(&named["dur_ns"]))), "{file} {named}: {sum}");
        }
        let (epoch, mut first, mut last) =
            (summary(&path), int(&totals["first_ts_ns"]), int(&totals["last_end_ns"]));
        if let Some(job) = job {
            first += job.start;
            last = first + job.length;
        }
        assert!(first < 10i64.pow(18) || epoch.int("epoch_ns") == first, "{file}");
        assert!((epoch.int("duration_ns") - (last - first)).abs() <= 1, "{file}");

        let points = table("counters", &path);
        assert_eq!(points.len() as i64, int(&totals["counter_points"]), "{file}");
        items(&expected["counters"])
            .iter()
            .for_each(|counter| assert_counter(&points, counter["name"].as_str().unwrap(), counter));
        if file.ends_with(".proto") {
            let launches = table("causes", &path)
                .iter()
                .filter(|row| row.text("cause_name") == "hipLaunchKernel")
                .count();
            assert_eq!(launches as i64, int(&totals["flows"]), "{file}");
        }
        checked += 1;
    }
    assert!(checked >= 16);
}

#[test]
fn databases_give_the_sums_of_amds_views() {
    let Some(folder) = corpus("rocprof-sys") else { return };
    let expected = expected(&folder.join("rocpd.expected.json"));
    for (file, expected) in expected.as_object().unwrap() {
        let (path, rows) = (folder.join(file), |key: &str| expected[key].as_i64().unwrap_or(0));
        let spans = table("spans", &path);
        let named = |name: &Value| count_and_sum(spans.iter().filter(|span| name == span.text("name")));
        assert!(losses(&path).is_empty(), "{file}");
        for row in items(&expected["top"]) {
            if file.ends_with(".rpd") {
                let (count, sum) = named(&row["Name"]);
                assert_eq!(
                    (count, sum / 1000),
                    (int(&row["TotalCalls"]), int(&row["TotalDuration"])),
                    "{row}"
                );
            } else {
                let sum = (row["total_duration"].as_f64().unwrap() * 1e3).round() as i64;
                assert_eq!(named(&row["name"]), (int(&row["total_calls"]), sum), "{row}");
            }
        }
        for row in items(&expected["api"]) {
            let (count, sum) = named(&row["apiName"]);
            // The tracer's own calls are cut to the time of the job.
            let is_tracers = spans
                .iter()
                .any(|span| row["apiName"] == span.text("name") && span.text("category") == "overhead");
            assert_eq!(count, int(&row["count"]), "{row}");
            assert!(sum == int(&row["dur_ns"]) || (is_tracers && sum < int(&row["dur_ns"])), "{row}");
        }
        let listed = ["regions_rows", "kernels_rows", "memory_copies_rows", "api_rows", "op_rows"].map(rows);
        if file.starts_with("babeltrace") {
            let tables = expected.as_object().unwrap().values();
            let total = tables
                .fold((0, 0), |sum, table| (sum.0 + int(&table["count"]), sum.1 + int(&table["dur_ns"])));
            assert_eq!(count_and_sum(spans.iter()), total);
        } else {
            assert_eq!(spans.len() as i64, listed.iter().sum::<i64>(), "{file}");
        }
    }
    let points = table("counters", &folder.join("made-rocprof-sys-style.db"));
    let names =
        ["process_page_fault (Memory Usage)", "process_page_fault (Page Faults)", "process_user_cpu_time"];
    for (name, counter) in names.iter().zip(items(&expected["made-rocprof-sys-style.db"]["counters"])) {
        assert_counter(&points, name, counter);
    }
    assert_eq!(table("counters", &folder.join("matmul-schema2.rpd")).len(), 15);
}

#[test]
fn every_kernel_and_copy_of_a_gpu_run_is_joined_to_its_call() {
    let runs = [
        "traces/kineto-cuda-alexnet.json.gz",
        "traces/kineto-cuda-multistream.json.gz",
        "traces/kineto-rocm-mi250.json.gz",
        "rocprof-sys/made-rocprofv3-style.db",
        "rocprof-sys/matmul-schema2.rpd",
    ];
    for path in runs.into_iter().filter_map(corpus) {
        let (tracks, spans) = (table("tracks", &path), table("spans", &path));
        let is_on_device = |row: &&Row| tracks[row.int("track") as usize].text("kind") == "gpu-stream";
        let caused = lines("causes", &path, "span");
        assert!(spans.iter().any(|span| is_on_device(&span)), "{path:?}");
        assert!(
            spans.iter().filter(is_on_device).all(|span| caused.iter().any(|id| id == span.text("span"))),
            "{path:?}"
        );
        assert!(table("critical-path", &path)[1..].iter().any(|step| is_on_device(&step)), "{path:?}");
        assert!(
            lines("utilization", &path, "group").iter().any(|group| group.starts_with("GPU ")),
            "{path:?}"
        );
    }
}

#[test]
fn files_of_ranks_are_one_run() {
    let Some(folder) = corpus("traces") else { return };
    let ranks = [1, 0].map(|rank| folder.join(format!("kineto-ddp-rank{rank}.json.gz")));
    let clocks = rows(&run("table clocks --format csv", &[&ranks[0], &ranks[1]]).ok().stdout, b',');
    let offsets: Vec<_> = clocks.iter().map(|clock| (clock.int("rank"), clock.int("offset_ns"))).collect();
    // The files' first events, after the profiler's own row, are 192 us apart.
    assert_eq!(offsets, [(0, 0), (1, 192_000)]);
    assert_eq!(summary(&folder.join("sdk-merged.proto")).int("ranks"), 2);
}
