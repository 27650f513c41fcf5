use std::collections::BTreeMap;

use serde_json::Value;

use super::Served;
use super::page::show;
use crate::readers::exercise;
use crate::support::{command, corpus, read, rows};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn is_close(ours: f64, theirs: f64) -> bool {
    (ours - theirs).abs() <= 1e-6 * theirs.abs().max(1.0)
}

#[test]
fn bottom_up_and_flat_have_the_values_of_hpcprof_with_recursion_counted_once() {
    for case in ["v4-nest-recursion", "v4-halo", "v4-ledger"]
        .into_iter()
        .filter_map(|case| corpus(&format!("hpctoolkit/{case}")))
    {
        let served = Served::start(&mut command("serve --port 0", &[&case.join("database")]));
        let expected = rows(&read(&case.join("expected/functions.tsv")), b'\t');
        for (metric, shape) in served.json("scene")["metrics"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|metric| [(metric, "bottom-up"), (metric, "flat")])
        {
            let tree = served.json(&format!("calls/tree?metric={}&shape={shape}&keys=", metric["id"]));
            let all = tree["rows"].as_array().unwrap();
            let is_function = |row: &&Value| match row["parent"].as_u64() {
                Some(parent) => all[parent as usize]["kind"] == "module",
                None => shape == "bottom-up",
            };
            let text = |row: &Value, key: &str| row[key].as_str().unwrap().to_owned();
            let ours: BTreeMap<_, _> = all
                .iter()
                .filter(is_function)
                .map(|row| ((text(row, "name"), text(row, "module")), row))
                .collect();
            let mut compared = 0;
            for function in expected.iter().filter(|function| metric["name"] == function.text("metric")) {
                let row = ours[&(function.text("function").to_owned(), function.text("module").to_owned())];
                assert!(is_close(number(&row["total"]), function.float("inclusive")), "{row} {function:?}");
                assert!(is_close(number(&row["own"]), function.float("exclusive")), "{row} {function:?}");
                compared += 1;
            }
            assert!(compared > 0, "{metric}");
        }
    }
}

#[test]
fn every_node_is_the_sum_of_its_threads() {
    let Some(case) = corpus("hpctoolkit/v4-skew/database") else { return };
    let served = Served::start(&mut command("serve --port 0", &[&case]));
    let metric = &served.json("scene")["metrics"][0]["id"];
    for shape in ["flame", "top-down", "bottom-up", "flat"] {
        let ask = |question, keys: &str| {
            served.json(&format!("calls/{question}?metric={metric}&shape={shape}&keys={keys}"))
        };
        let mut paths: Vec<String> = Vec::new();
        for row in ask("tree", "")["rows"].as_array().unwrap() {
            let above = row["parent"].as_u64().map_or("", |parent| &paths[parent as usize]);
            let path = format!("{above}{},", row["key"]);
            let sum: f64 = ask("spread", &path).as_array().unwrap().iter().map(number).sum();
            assert!(is_close(sum, number(&row["total"])), "{shape} {row}");
            paths.push(path);
        }
        assert!(paths.len() > 3);
    }
}

#[test]
fn only_source_files_that_the_profile_names_are_served() {
    let Some(case) = corpus("hpctoolkit/v4-halo") else { return };
    let served =
        Served::start(&mut command("serve --port 0 -I", &[&case.join("program"), &case.join("database")]));
    let answers = (0..2000).chain([u32::MAX]).map(|file| served.json(&format!("calls/source?file={file}")));
    let files: Vec<Value> = answers.filter(|excerpts| !excerpts[0].is_null()).collect();
    assert_eq!(files.len(), 1);
    let text = read(&case.join("program/halo.c"));
    for excerpt in files[0].as_array().unwrap() {
        let lines = excerpt["lines"].as_array().unwrap();
        let expected =
            text.lines().skip(excerpt["firstLine"].as_u64().unwrap() as usize - 1).take(lines.len());
        assert_eq!(*lines, Vec::from_iter(expected));
    }
    for path in ["halo.c", "api/calls/source?file=halo.c", &case.join("program/halo.c").to_string_lossy()] {
        assert_eq!(served.ask("GET", path, "").status / 100, 4, "{path}");
    }
}

#[test]
fn call_paths_of_every_kind_can_be_shown_and_shared() {
    let cases = [
        "rice-recursion-cuda-nvidiapc-t/database",
        "v2-halo/measurements",
        "xml-gpu-openacc/database",
        "db4-mpi-cpi/database",
    ];
    for case in cases.into_iter().filter_map(|case| corpus(&format!("hpctoolkit/{case}"))) {
        show(exercise(&case).unwrap());
    }
}
