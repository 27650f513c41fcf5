use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::programs::{JOB, Running, Scratch, signal};
use crate::support::*;

fn cases() -> Vec<(PathBuf, Value)> {
    let folders = corpus("mantid")
        .into_iter()
        .flat_map(|mantid| mantid.read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    let answers =
        folders.filter(|folder| folder.is_dir()).map(|folder| (folder.clone(), folder.join("expected.json")));
    let all = answers.chain([(project("examples/mantid"), project("tests/data/mantid/expected.json"))]);
    all.map(|(case, answer)| (case, serde_json::from_str(&read(&answer)).unwrap())).collect()
}

#[test]
fn fill_factors_and_thread_counts_are_upstreams() {
    for (case, expected) in cases() {
        let figures = summary(&case);
        assert!(
            (figures.float("fill_factor_percent") - expected["fill_factor"].as_f64().unwrap()).abs() < 1e-6,
            "{case:?}"
        );
        assert!(
            (figures.float("cpu_seconds") - expected["trapezoid_cpu_seconds"].as_f64().unwrap()).abs() < 1e-6
        );
        assert!(
            run("report", &[&case])
                .ok()
                .stdout
                .contains(&format!("fill factor {}", expected["fill_factor_printed"].as_str().unwrap()))
        );
        let counters = table("counters", &case);
        for (ours, theirs) in [("active_threads", "active_threads"), ("threads", "total_threads")] {
            let values = counters.iter().filter(|row| row.text("name") == ours).map(|row| row.int("value"));
            assert_eq!(values.collect::<Value>(), expected[theirs], "{case:?}");
        }
        assert!(health(&case).is_empty(), "{case:?}");
    }
}

#[test]
fn algorithms_nest_per_thread_on_the_monitors_clock() {
    for (case, expected) in cases() {
        let (spans, tracks) = (table("spans", &case), table("tracks", &case));
        let shift = summary(&case).int("epoch_ns") - expected["start_point_ns"].as_i64().unwrap();
        let mut ours: Vec<Value> = (spans.iter())
            .map(|span| {
                serde_json::json!({
                    "name": span.text("name"),
                    "thread": tracks[span.int("track") as usize].text("name").strip_prefix("Thread "),
                    "depth": span.int("depth"),
                    "parent": span.text("parent").parse().ok().map(|parent: usize| spans[parent].text("name")),
                    "start_ns": span.int("start_ns") + shift,
                    "end_ns": span.int("end_ns") + shift,
                    "self_ns": span.int("self_ns"),
                })
            })
            .collect();
        let mut theirs = expected["per_thread_tree_all_records"].as_array().unwrap().clone();
        [&mut ours, &mut theirs].into_iter().for_each(|tree| tree.sort_by_key(Value::to_string));
        assert_eq!(ours, theirs, "{case:?}");

        let last_sample = table("counters", &case)
            .iter()
            .filter(|row| row.text("name") == "cpu")
            .map(|row| row.int("time_ns"))
            .max()
            .unwrap();
        let theirs = expected["start_time"].as_f64().unwrap() + expected["last_x_s"].as_f64().unwrap();
        assert!(((summary(&case).int("epoch_ns") + last_sample) as f64 / 1e9 - theirs).abs() < 1e-5);
    }
}

#[test]
fn older_and_related_forms_read() {
    let Some(mantid) = corpus("mantid") else { return };
    assert_eq!(
        table("spans", &mantid.join("nested-2018-syntax.out")),
        table("spans", &mantid.join("nested-2023/algotimeregister.out"))
    );
    let durations: Vec<i64> = table("names", &mantid.join("public-docs-example.out"))
        .iter()
        .map(|row| row.int("total_ns"))
        .collect();
    assert_eq!(durations, [4_115_370_517, 1_664_021]);
    for (name, separator, column) in [("psrecord-plain.txt", ' ', 2), ("psrecord.csv", ',', 3)] {
        let text = read(&mantid.join(name));
        let sizes = text.lines().skip(1).map(|row| {
            row.split(separator).filter(|cell| !cell.is_empty()).nth(column).unwrap().parse::<f64>().unwrap()
        });
        assert_eq!(
            summary(&mantid.join(name)).float("peak_rss_bytes"),
            (sizes.fold(0.0, f64::max) * 1048576.0).round()
        );
    }

    let scratch = Scratch::new();
    let resaved = "\"MEM_REAL\"; note;elapsed_time;cpu;mem_virtual;nproc\r2,5;x;0,1;0;5;1\r;;;;;\r;x;0,2;0;5;1\r3;;0,3;50;5;1\r";
    fs::write(scratch.path("resaved.csv"), resaved).unwrap();
    let figures = summary(&scratch.path("resaved.csv"));
    assert_eq!((figures.float("cpu_seconds"), figures.int("peak_rss_bytes")), (0.05, 3 << 20));
    assert_eq!(health(&scratch.path("resaved.csv"))["bad_text_record"], 1);

    let disk = mantid.join("threads-v1.4/mantiddisk.txt");
    let stored = |flags: &str| {
        table(&format!("counters {flags}"), &disk).iter().map(|row| row.float("value")).fold(0.0, f64::max)
    };
    assert!(
        (stored("--bytes") - 151_920.705_551_553_7).abs() < 1e-6 && stored("") == stored("--bytes") / 8.0
    );
    assert!(run("report", &[&disk]).ok().stderr.contains("--bytes"));
}

#[test]
fn odd_timing_logs_keep_what_is_readable() {
    let scratch = Scratch::new();
    let log = "START_POINT: 1700000000000000000 ns. from starting from epoch.\r\n\r\n\
               ThreadID=1, AlgorithmName=a, StartTime=1, b::c, StartTime=-50, EndTime=10\n\
               EndTime=10, StartTime=-50, AlgorithmName=Rebin2D, ThreadID=1\n\
               nonsense\n\
               ThreadID=1, AlgorithmName=torn, StartTime=500, EndTime=6";
    fs::write(scratch.path("log"), log).unwrap();
    let spans = table("spans", &scratch.path("log"));
    let spans: Vec<_> =
        spans.iter().map(|span| (span.text("name"), span.int("depth"), span.int("self_ns"))).collect();
    assert!(
        spans.contains(&("Rebin2D", 0, 0))
            && spans.contains(&("a, StartTime=1, b::c", 1, 60))
            && spans.len() == 2,
        "{spans:?}"
    );
    assert_eq!(summary(&scratch.path("log")).int("epoch_ns"), 1_700_000_000_000_000_000 - 50);
    assert_eq!(
        health(&scratch.path("log")),
        [("bad_text_record".into(), 1), ("truncated_record".into(), 1)].into()
    );

    let monitor = project("examples/mantid/mantidprofile.txt");
    assert!(run("report", &[&scratch.path("log"), &monitor]).ok().stderr.contains("stale timing log"));
    fs::write(scratch.path("one"), read(&monitor).lines().take(3).collect::<Vec<_>>().join("\n")).unwrap();
    assert!(!summary(&scratch.path("one")).has("fill_factor_percent"));
}

/// A shell job that writes a timing log: a long call with a short one inside.
fn reduction(steps: &str) -> String {
    format!(
        "begun=$(date +%s%N); {} {steps}; ended=$(($(date +%s%N) - begun))
         echo \"START_POINT: $begun MAX_THREAD: 3
ThreadID=5, AlgorithmName=Brief, StartTime=1000, EndTime=50001000
ThreadID=5, AlgorithmName=Rebin2D, StartTime=0, EndTime=$ended\" > algotimeregister.out",
        JOB.display()
    )
}

fn watch(pid: i32, flags: &str, directory: &Path) -> Running {
    let mut watcher = Running::start(command(&format!("mantid {pid} {flags}"), &[]).current_dir(directory));
    assert_eq!(watcher.line(), format!("Attaching to process {pid}"));
    watcher
}

#[test]
fn the_mantid_command_writes_the_logs_deletes_none_and_ends_on_a_zombie() {
    let scratch = Scratch::new();
    let here = scratch.directory.path();
    fs::write(scratch.path("mantidprofile.txt"), "earlier").unwrap();
    let mut job = Running::start(
        isolated("sh").args(["-c", &reduction("ready listen burn=300 write=20")]).current_dir(here),
    );
    job.ready();
    let watcher = watch(job.1, "--interval 0.02 --bytes --mintime 0.1", here);
    wait_for(|| read(&scratch.path("mantiddisk.txt")).lines().count() > 2);
    job.proceed();
    // The job is not waited for until the watcher has ended.
    let report = watcher.finish().ok().stdout;
    job.finish().ok();

    let tree = &report[report.find("Spans by path").unwrap()..];
    assert!(
        report.contains("Process finished")
            && report.contains("of 3 cores")
            && tree.contains("Rebin2D")
            && !tree.contains("Brief"),
        "{report}"
    );
    assert_eq!(read(&scratch.path("mantidprofile.txt.1")), "earlier");
    let log = read(&scratch.path("mantidprofile.txt"));
    assert_eq!(log.lines().next(), read(&project("examples/mantid/mantidprofile.txt")).lines().next());
    assert!(log.lines().nth(2).unwrap().contains(" [pthread(id="));
    assert!((summary(here).float("write_bytes") / (20 << 20) as f64 - 1.0).abs() < 0.01);
    let outer = &table("spans", here)[0];
    assert_eq!(outer.int("self_ns"), outer.int("end_ns") - outer.int("start_ns") - 50_000_000);
}

#[test]
fn control_c_leaves_the_job_alone_and_a_stale_log_is_left_out() {
    let scratch = Scratch::new();
    let stale = scratch.path("algotimeregister.out");
    fs::copy(project("examples/mantid/algotimeregister.out"), &stale).unwrap();
    fs::File::options().write(true).open(&stale).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let mut job = Running::start(isolated(&*JOB).args(["ready", "listen", "exit=4"]));
    let watcher = watch(job.ready(), "", scratch.directory.path());
    signal(watcher.1, libc::SIGINT);
    let outcome = watcher.finish().ok();
    assert!(
        outcome.stderr.contains("from an earlier run") && !outcome.stdout.contains("LoadEventNexus"),
        "{outcome:?}"
    );
    assert_eq!(job.finish().code, Some(4));
}

#[test]
fn record_takes_in_a_timing_log_only_if_its_job_wrote_it() {
    let scratch = Scratch::new();
    Outcome::of(scratch.record("", "sh".as_ref(), "-c").arg(reduction("burn=100"))).ok();
    let outer = &table("spans", &scratch.recording)[0];
    assert!(
        outer.text("name") == "Rebin2D"
            && outer.int("start_ns") > 0
            && outer.int("end_ns") <= summary(&scratch.recording).int("duration_ns")
    );
    assert_eq!(summary(&scratch.recording).int("ranks"), 1);

    Outcome::of(&mut scratch.record("--force", &JOB, "")).ok();
    assert!(table("spans", &scratch.recording).is_empty() && scratch.path("algotimeregister.out").exists());
}

#[test]
fn each_algorithm_has_what_the_logs_show_while_it_ran() {
    let scratch = Scratch::new();
    let call = |name: &str, from: f64, to: f64| {
        format!("ThreadID=1, AlgorithmName={name}, StartTime={}, EndTime={}\n", from * 1e9, to * 1e9)
    };
    let calls =
        [call("Load", 0.0, 1.0), call("Sort", 2.25, 2.5), call("Sort", 2.0, 3.0), call("Late", 9.0, 9.5)];
    let timing = format!("START_POINT: 1700000000000000000 MAX_THREAD: 4\n{}", calls.concat());
    let monitor = "# Elapsed time   CPU (%)     Real (MB)   Virtual (MB) Threads info\nSTART_TIME: 1700000000.0\n\
                   1700000000.0 100 10 99 []\n1700000002.0 100 50 99 []\n1700000004.0 500 30 99 []\n";
    let disk = "# Elapsed time ReadChars (Gbit per sec) WriteChars (Gbit per sec) ReadBytes (Gbit per sec) \
                WriteBytes (Gbit per sec)\nSTART_TIME: 1700000000.0\n1700000000.0 0 0 0 0\n1700000002.0 0.8 0 0 0\n1700000004.0 0 0.08 0 0\n";
    for (name, text) in [("timing", timing.as_str()), ("monitor", monitor), ("disk", disk)] {
        fs::write(scratch.path(name), text).unwrap();
    }
    let columns =
        "algorithm count total_ns cpu_seconds fill_factor_percent rss_growth_bytes read_bytes write_bytes";
    let cells = |row: &Row| Vec::from_iter(columns.split(' ').map(|column| row.text(column))).join(" ");
    // While `Sort` runs, the CPU rises from 100% to 300%. Its inner call adds no time, and `Late` was not watched.
    assert_eq!(
        Vec::from_iter(table("algorithms", scratch.directory.path()).iter().map(cells)),
        [
            "Load 1 1000000000 1 25 20971520 100000000 0",
            "Sort 2 1000000000 2 50 -10485760 0 10000000",
            "Late 1 500000000     "
        ]
    );
}

#[test]
fn under_record_an_algorithm_has_its_hottest_functions() {
    let scratch = Scratch::new();
    Outcome::of(scratch.record("-q", "sh".as_ref(), "-c").arg(reduction("burn=500"))).ok();
    let outer = &table("algorithms", &scratch.recording)[0];
    assert!(
        outer.text("algorithm") == "Rebin2D" && (outer.float("cpu_seconds") - 0.5).abs() < 0.25,
        "{outer:?}"
    );
    let hottest = &table("algorithm-functions", &scratch.recording)[0];
    assert_eq!([hottest.text("algorithm"), hottest.text("function")], ["Rebin2D", "burn"]);
    assert!(scratch.report().contains("Rebin2D: burn "));
}
