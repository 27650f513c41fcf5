use serde_json::Value;

use super::Served;
use super::page::show;
use crate::readers::exercise;
use crate::support::{command, corpus, read, table};

fn numbers(list: &Value) -> impl Iterator<Item = f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap())
}

#[test]
fn the_cost_of_every_slot_is_the_sum_of_its_threads() {
    let Some(case) = corpus("hpctoolkit/v4-skew/database") else { return };
    let served = Served::start(&mut command("serve --port 0", &[&case]));
    let metric = &served.json("scene")["metrics"][0]["id"];
    let tree = served.json(&format!("calls/tree?metric={metric}&whole=false"));
    let costs = Vec::from_iter(numbers(&tree["contexts"]["costs"]));
    assert!(costs.iter().filter(|&&cost| cost > 0.0).count() > 3);
    for (slot, cost) in costs.into_iter().enumerate() {
        let threads = served.json(&format!("calls/spread?metric={metric}&whole=false&slots={slot}.1"));
        assert!((numbers(&threads).sum::<f64>() - cost).abs() < 1e-9, "{slot}");
    }
}

#[test]
fn a_module_counts_a_function_that_lies_within_another_once() {
    let Some(case) = corpus("hpctoolkit/v3-nest/database") else { return };
    let total = table("metrics", &case)[0].float("total");
    let own: f64 = table("modules", &case).iter().map(|module| module.float("exclusive")).sum();
    assert!((own - total).abs() < 1e-9, "{own} of {total}");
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
