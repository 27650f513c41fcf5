//! Stores with an index, from which a server answers before it has loaded them.

use std::fs;
use std::path::{Path, PathBuf};

use super::Served;
use crate::support::{Outcome, command, example, run};

fn imported(directory: &Path, name: &str, flags: &str) -> PathBuf {
    let store = directory.join(name).join("run.loom");
    fs::create_dir_all(directory.join(name)).unwrap();
    run(&format!("import --force {flags} -o"), &[&store, &example()]).ok();
    store
}

fn serve(flags: &str, store: &Path) -> Served {
    Served::start(&mut command(&format!("serve --port 0 {flags}"), &[&store]))
}

/// What the page asks for its overview, and for the whole run on the first lane that has rows.
fn first_questions(served: &Served) -> Vec<String> {
    let scene = served.json("scene?");
    let lane = scene["lanes"].as_array().unwrap().iter().position(|lane| lane["kind"] == "spans").unwrap();
    let shift = scene["rootShift"].as_u64().unwrap() - 3;
    let keys = Vec::from_iter((0..8).map(|index| format!("{lane}.0.{shift}.{index}"))).join("%2C");
    let fixed = ["scene?", "overview?", "table/summary?offset=0", "table/health?offset=0"].map(str::to_owned);
    fixed.into_iter().chain([format!("tiles?keys={keys}")]).collect()
}

#[test]
fn the_first_answers_come_without_the_tables_and_are_those_of_the_loaded_store() {
    let scratch = tempfile::tempdir().unwrap();
    let plain = imported(scratch.path(), "plain", "");
    assert!(!plain.join("index").exists());
    let plain = serve("", &plain);

    // Loading waits for this pipe's writer, so any answer before that is from the index.
    let store = imported(scratch.path(), "indexed", "--index always");
    let (spans, kept) = (store.join("spans.arrow"), scratch.path().join("spans"));
    fs::rename(&spans, &kept).unwrap();
    nix::unistd::mkfifo(&spans, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let indexed = serve("", &store);
    assert_eq!(indexed.ask("GET", "", "").status, 200);
    for question in first_questions(&plain) {
        assert_eq!(indexed.json(&question), plain.json(&question), "{question}");
    }

    fs::write(&spans, fs::read(kept).unwrap()).unwrap();
    assert_eq!(indexed.json("span/5"), plain.json("span/5"));
}

#[test]
fn an_index_is_not_used_with_a_selection_for_another_store_or_if_it_is_damaged() {
    let scratch = tempfile::tempdir().unwrap();
    let duration = |flags, store: &Path| serve(flags, store).json("scene?")["duration"].as_i64().unwrap();
    let store = imported(scratch.path(), "whole", "--index always");
    let (whole, index) = (duration("", &store), fs::read(store.join("index")).unwrap());
    assert_eq!(duration("--stop-trim 1000", &store), 1_000_000);

    let trimmed = imported(scratch.path(), "trimmed", "--stop-trim 1000");
    fs::write(trimmed.join("index"), &index).unwrap();
    assert_eq!(duration("", &trimmed), 1_000_000);

    for damaged in [&index[..4], &index[..index.len() / 2], &[0xff; 100]] {
        fs::write(store.join("index"), damaged).unwrap();
        let served = serve("", &store);
        first_questions(&served).iter().for_each(|question| drop(served.json(question)));
        assert_eq!(served.json("scene?")["duration"], whole);
    }
    assert!(!imported(scratch.path(), "whole", "--index never").join("index").exists());
}

#[test]
fn a_damaged_store_ends_the_server_that_began_with_its_index() {
    let scratch = tempfile::tempdir().unwrap();
    let store = imported(scratch.path(), "indexed", "--index always");
    fs::write(store.join("spans.arrow"), "cut").unwrap();
    let outcome = Outcome::of(&mut command("serve --port 0", &[&store]));
    assert!(outcome.code == Some(1) && outcome.stderr.contains("spans.arrow"), "{outcome:?}");
}
