use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::programs::Scratch;
use crate::support::*;

fn cases() -> Vec<(PathBuf, Value)> {
    let files = corpus("sprof")
        .into_iter()
        .flat_map(|sprof| sprof.read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    let answers = files
        .map(|file| (file.clone(), file.with_extension("expected.json")))
        .filter(|(file, answer)| answer.exists() && file != answer);
    let answers: Vec<_> = answers.collect();
    assert!(corpus("sprof").is_none() || !answers.is_empty(), "no file of the corpus has an answer");
    let all = answers
        .into_iter()
        .chain([(project("examples/sprof/SProf.txt"), project("tests/data/sprof/expected.json"))]);
    all.map(|(file, answer)| (file, serde_json::from_str(&read(&answer)).unwrap())).collect()
}

fn with_opticks_ranges(name: &str) -> String {
    format!("{name} --ranges {}", project("examples/sprof/ranges.txt").display())
}

#[test]
fn stamps_and_slopes_are_as_expected_and_export_gives_the_file_back() {
    for (file, expected) in cases() {
        let (marks, figures) = (table("marks", &file), summary(&file));
        let most = |column| marks.iter().map(|mark| mark.int(column)).max().unwrap();
        let last = marks.last().unwrap();
        let ours = [
            marks.len() as i64,
            figures.int("duration_ns") / 1000,
            most("vm_bytes") / 1024,
            figures.int("peak_rss_bytes") / 1024,
            last.int("rss_change_bytes") / 1024,
        ];
        assert_eq!(
            ours,
            ["stamps", "span_us", "max_vm_kib", "max_rss_kib", "delta_rs_kib"]
                .map(|key| expected[key].as_i64().unwrap()),
            "{file:?}"
        );
        if let Some(slope) = expected["leak_slope_kib_per_event_without_first"].as_f64() {
            assert!((figures.float("leak_bytes_per_event") / 1024.0 - slope).abs() < 1e-3, "{file:?}");
        }
        let scratch = Scratch::new();
        run("export --format sprof", &[&file, &"-o", &scratch.path("again")]).ok();
        assert_eq!(read(&scratch.path("again")), read(&file));
        assert!(health(&file).is_empty());
    }
}

#[test]
fn ranges_cover_all_events_and_include_upstreams() {
    for (file, expected) in cases().into_iter().filter(|(_, expected)| expected["upstream_ranges"].is_array())
    {
        let totals = table(&with_opticks_ranges("ranges"), &file);
        let tagged =
            totals.iter().filter(|row| !["init", "load_geom", "upload_geom"].contains(&row.text("label")));
        let ours = tagged.map(|row| {
            (
                row.text("label").to_owned(),
                json!({"count": row.int("count"), "total_us": row.int("total_ns") / 1000}),
            )
        });
        assert_eq!(Value::Object(ours.collect()), expected["ranges_all_events"], "{file:?}");

        let (list, epoch) =
            (table(&with_opticks_ranges("range-list"), &file), summary(&file).int("epoch_ns"));
        let name = |row: &Row| format!("{}:{}:{}", row.text("begin"), row.text("end"), row.text("label"));
        let ours: Vec<_> = list
            .iter()
            .map(|row| (name(row), (epoch + row.int("start_ns")) / 1000, (epoch + row.int("end_ns")) / 1000))
            .collect();
        for range in expected["upstream_ranges"].as_array().unwrap() {
            let name = range[0].as_str().unwrap().split(" # ").next().unwrap().to_owned();
            assert!(
                ours.contains(&(name, range[1].as_i64().unwrap(), range[2].as_i64().unwrap())),
                "{file:?} {range}"
            );
        }
    }
}

#[test]
fn the_event_table_has_upstreams_rows_and_goes_on() {
    for (file, expected) in cases().into_iter().filter(|(_, expected)| expected["upstream_evsmry"].is_array())
    {
        let events = table("events", &file);
        assert_eq!(events.len() as i64, expected["events"], "{file:?}");
        for (ours, theirs) in events.iter().zip(expected["upstream_evsmry"].as_array().unwrap()) {
            let mut theirs: Vec<i64> = serde_json::from_value(theirs.clone()).unwrap();
            // Upstream loses this event's counts with its last range; they are in its BRES stamp.
            if file.ends_with("public-two-events.txt") && theirs[0] == 1 {
                theirs[2..5].copy_from_slice(&[1, 1_000_000, 212_942]);
                assert!(
                    run(&with_opticks_ranges("report"), &[&file])
                        .stdout
                        .contains("lack their other end: save arrays (1)")
                );
            }
            let counts = ["gensteps", "photons", "hits", "launches"].map(|column| ours.int(column));
            let times = ["upload_ns", "simulate_ns", "download_ns"].map(|column| ours.int(column) / 1000);
            assert_eq!(
                (ours.int("event"), &counts[..], &times[..]),
                (theirs[0], &theirs[2..6], &theirs[6..]),
                "{file:?}"
            );
        }
    }
}

#[test]
fn default_ranges_junctures_and_odd_tags() {
    let scratch = Scratch::new();
    let stamps = [
        ("Init", 0, 1),
        ("B1234_f_HEAD", 10, 1),
        ("B1234_f_TAIL", 13, 1),
        ("B2000_f_HEAD", 20, 1),
        ("B2000_f_HEAD", 21, 1),
        ("B2000_f_TAIL", 25, 1),
        ("End", 90, 5_000_000_000i64),
    ];
    let text = stamps
        .map(|(name, time, vm)| format!("{name}:{},{vm},1\r\n", 1_700_000_000_000_000i64 + time))
        .concat();
    let file = scratch.path("SProf.txt");
    fs::write(&file, text + "torn:17000000").unwrap();
    let ranges = &table("ranges", &file)[0];
    assert_eq!(
        (ranges.text("label"), ranges.int("count"), ranges.int("total_ns"), ranges.int("unmatched")),
        ("f", 2, 7000, 1)
    );
    assert_eq!(
        table("events", &file).iter().map(|event| event.int("event")).collect::<Vec<_>>(),
        [1234, 2000]
    );
    assert_eq!(table("marks", &file)[6].int("vm_bytes"), 5_000_000_000 * 1024);
    let junctures = run("table junctures --format csv --junctures B2000_f_HEAD,nope,End", &[&file]).stdout;
    assert!(
        junctures.ends_with("B2000_f_HEAD,20000,,20000\nnope,,,\nEnd,90000,70000,90000\n"),
        "{junctures}"
    );
    assert_eq!(health(&file), HashMap::from([("truncated_record".into(), 1)]));

    for (last, marks) in [("b:1700000000000001,9,23536", 2), ("b:1700000000000001,9,235", 1)] {
        fs::write(&file, format!("a:1700000000000000,9,23448\n{last}")).unwrap();
        assert_eq!((table("marks", &file).len(), health(&file).len()), (marks, 2 - marks));
    }

    fs::write(&file, "source:SEvt\n_hidden:1700000000000000\nbegin:1700000000000005\nSEvt__setIndex_A000:1700000000000007,9,8\n").unwrap();
    assert_eq!(
        table("marks", &file).iter().map(|mark| mark.text("rss_bytes")).collect::<Vec<_>>(),
        ["", "8192"]
    );
    run("export --format sprof", &[&file, &"-o", &file, &"--force"]).fails_with(1, &["one of the inputs"]);
    run("export --format sprof", &[&example().join("prof_0.gz"), &"--nodes=9", &"-o", &scratch.path("x")]);
    assert!(!scratch.path("x").exists());
}
