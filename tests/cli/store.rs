use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Outcome, corpus, example, python, read, run, table, table_names};

fn import(input: &Path) -> (TempDir, PathBuf) {
    let scratch = tempfile::tempdir().unwrap();
    let store = scratch.path().join("run.loom");
    run("import", &[&input, &"-o", &store]).ok();
    (scratch, store)
}

fn edit_manifest(store: &Path, edit: impl FnOnce(&mut serde_json::Value)) {
    let path = store.join("manifest.json");
    let mut manifest = serde_json::from_str(&read(&path)).unwrap();
    edit(&mut manifest);
    fs::write(path, manifest.to_string()).unwrap();
}

/// Gives a column another name of the same length, and seals its file again as `docs/store.md` describes.
fn rename_column(store: &Path, table: &str, old: &str, new: &str) {
    let path = store.join(format!("{table}.arrow"));
    let mut bytes = fs::read(&path).unwrap();
    let stored_name = [&(old.len() as u32).to_le_bytes(), old.as_bytes(), &[0]].concat();
    while let Some(at) = bytes.windows(stored_name.len()).position(|window| window == stored_name) {
        bytes[at + 4..][..old.len()].copy_from_slice(new.as_bytes());
    }
    let reach = bytes.len().min(4096);
    let mut crc = flate2::Crc::new();
    crc.update(&bytes[..reach]);
    crc.update(&bytes[bytes.len() - reach..]);
    fs::write(path, bytes).unwrap();
    edit_manifest(store, |manifest| manifest["tables"][table]["ends_crc32"] = crc.sum().into());
}

/// Makes a store look as if its release did not know the column yet. Arrow takes the first of two columns
/// that have one name, so the column is hidden behind an earlier one whose name is as long.
pub fn hide_column(store: &Path, table: &str, column: &str, behind: &str) {
    rename_column(store, table, column, behind);
}

#[test]
fn what_a_later_release_added_is_counted_and_the_rest_is_read() {
    let (_scratch, store) = import(&example());
    let before = run("statistics", &[&store]).ok().stdout;
    rename_column(&store, "clocks", "origin", "future");
    edit_manifest(&store, |manifest| {
        manifest["frame"]["weather"] = "fine".into();
        manifest["tables"]["quarks"] = serde_json::json!({"bytes": 1, "ends_crc32": 1, "rows": 7});
        manifest["tables"]["nothing"] = serde_json::json!({"bytes": 1, "ends_crc32": 1, "rows": 0});
    });
    let outcome = run("statistics", &[&store]).ok();
    assert!(outcome.stdout == before && outcome.stderr.contains("upgrade perfloom"), "{outcome:?}");
    let losses = table("health", &store);
    let losses: Vec<_> = losses.iter().map(|loss| (loss.text("source"), loss.int("count"))).collect();
    assert_eq!(losses, [("clocks.future of run.loom", 2), ("quarks of run.loom", 7)]);
}

#[test]
fn a_store_that_lacks_a_table_or_a_column_of_the_first_release_is_damaged() {
    let (_scratch, store) = import(&example());
    rename_column(&store, "waits", "ready", "other");
    run("report", &[&store]).fails_with(1, &["waits.arrow", "damaged", "column ready"]);
    edit_manifest(&store, |manifest| _ = manifest["tables"].as_object_mut().unwrap().remove("waits"));
    run("report", &[&store]).fails_with(1, &["damaged", "lacks table waits"]);
}

#[test]
fn output_is_the_same_from_logs_and_store_on_any_number_of_threads() {
    let mut commands: Vec<String> =
        table_names().iter().map(|name| format!("table {name} --format csv")).collect();
    commands.extend(["report", "statistics", "dump"].map(String::from));
    for input in
        [Some(example()), corpus("legion/killed"), corpus("legion/v1011-deppart")].into_iter().flatten()
    {
        let (_scratch, store) = import(&input);
        let narrowing =
            ["--no-align", "--nodes 1", "--start-trim 3000000 --stop-trim 5000000 --call-threshold 20"];
        for flags in [""].iter().chain(if input == example() { &narrowing[..] } else { &[] }) {
            for command in &commands {
                let output = |jobs, input| run(&format!("{command} {flags} -j{jobs}"), &[input]).ok().stdout;
                let expected = output(1, &input);
                assert!(
                    output(2, &input) == expected && output(2, &store) == expected,
                    "{command} {flags} {input:?}"
                );
            }
        }
    }
}

#[test]
fn the_store_does_not_depend_on_threads_or_the_order_of_files() {
    let (scratch, store) = import(&example());
    let other = scratch.path().join("other.loom");
    run("import -j1", &[&example().join("prof_1.gz"), &example().join("prof_0.gz"), &"-o", &other]).ok();
    for file in fs::read_dir(&store).unwrap().map(Result::unwrap).filter(|file| file.path().is_file()) {
        assert!(
            fs::read(file.path()).unwrap() == fs::read(other.join(file.file_name())).unwrap(),
            "{file:?}"
        );
    }
}

#[test]
fn pyarrow_and_polars_read_it_without_us() {
    let Some(python) = python() else { return };
    let (_scratch, store) = import(&example());
    let script = "import sys, glob, polars, pyarrow.feather as feather
for path in glob.glob(sys.argv[1] + '/*.arrow'):
    feather.read_table(path).validate(full=True)
spans = polars.read_ipc(sys.argv[1] + '/spans.arrow')
print(len(spans), spans['self_time'].sum(), spans['parent'].null_count())";
    let theirs = Outcome::of(Command::new(python).args(["-c", script]).arg(&store)).ok().stdout;
    let spans = table("spans --no-align", &example());
    let self_time: i64 = spans.iter().map(|span| span.int("self_ns")).sum();
    let outermost = spans.iter().filter(|span| span.int("depth") == 0).count();
    assert_eq!(theirs.trim(), format!("{} {self_time} {outermost}", spans.len()));
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let (_scratch, store) = import(&example());
    fs::write(
        store.join("manifest.json"),
        r#"{"format": "perfloom-store", "version": 99, "all": "different"}"#,
    )
    .unwrap();
    run("report", &[&store]).fails_with(1, &["run.loom", "version 99", "upgrade"]);
}

#[test]
fn a_damaged_store_is_refused() {
    let (_scratch, store) = import(&example());
    let spans = fs::read(store.join("spans.arrow")).unwrap();
    let mut out_of_range = spans.clone();
    out_of_range[5000..spans.len() - 5000].fill(0xf0);
    for damaged in [&spans[..spans.len() / 2], &[], &out_of_range] {
        fs::write(store.join("spans.arrow"), damaged).unwrap();
        run("report", &[&store]).fails_with(1, &["run.loom", "damaged", "import"]);
    }
    fs::write(store.join("manifest.json"), "{").unwrap();
    run("report", &[&store]).fails_with(1, &["manifest.json", "damaged"]);
}

#[test]
fn only_force_replaces_and_never_a_directory_of_the_users() {
    let (scratch, store) = import(&example());
    run("import", &[&example(), &"-o", &store]).fails_with(1, &["run.loom", "--force"]);
    run("import --force --nodes 0", &[&example(), &"-o", &store]).ok();
    assert_eq!(table("clocks", &store).len(), 1);

    let thesis = scratch.path().join("thesis");
    fs::create_dir(&thesis).unwrap();
    fs::write(thesis.join("manifest.json"), r#"{"name": "mine"}"#).unwrap();
    run("import --force", &[&example(), &"-o", &thesis]).fails_with(1, &["thesis", "not a store"]);
    assert_eq!(read(&thesis.join("manifest.json")), r#"{"name": "mine"}"#);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);
}

#[test]
fn a_failed_import_leaves_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let limited =
        format!("trap '' XFSZ; ulimit -f 8; exec {} import \"$0\" -o \"$1\"", crate::support::PERFLOOM);
    let outcome = Outcome::of(
        Command::new("sh").args(["-c", &limited]).arg(example()).arg(scratch.path().join("x.loom")),
    );
    assert!(outcome.code == Some(1) && outcome.stderr.contains("x.loom: cannot write it"), "{outcome:?}");
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}
