use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Served;
use crate::support::*;

/// What the stock viewer's decoder finds in an archive or on a server, after checking it.
fn judged(place: impl AsRef<OsStr>, is_ours: bool) -> Option<Vec<Row>> {
    let mut judge = Command::new(tool(project("target/tools/prof-viewer/debug/prof-viewer-judge"))?);
    Some(rows(&Outcome::of(judge.arg(place).envs(is_ours.then_some(("STRICT", "1")))).ok().stdout, b'\t'))
}

fn distinct(rows: &[Row], columns: &[&str]) -> BTreeSet<Vec<String>> {
    rows.iter().map(|row| columns.iter().map(|column| row.text(column).to_owned()).collect()).collect()
}

pub fn unpacked_reference(scratch: &Path) -> Option<PathBuf> {
    let packed = fs::File::open(corpus("legion/stencil-2n/expected/archive.tar.zst")?).unwrap();
    tar::Archive::new(zstd::Decoder::new(packed).unwrap()).unpack(scratch).unwrap();
    Some(scratch.join("archive"))
}

fn files_in(directory: &Path) -> usize {
    fs::read_dir(directory).unwrap().count()
}

#[test]
fn the_stock_decoder_finds_every_span_in_our_archive_and_on_our_server() {
    for input in [example(), project("examples/mantid")] {
        let scratch = tempfile::tempdir().unwrap();
        let archive = scratch.path().join("archive");
        run("archive --min-tile-size 5 -o", &[&archive, &input]).ok();
        let Some(archived) = judged(&archive, true) else { return };
        let spans = table("spans", &input);
        assert_eq!(distinct(&archived, &["item"]).len(), spans.len());
        assert_eq!(distinct(&archived, &["start", "stop"]), distinct(&spans, &["start_ns", "end_ns"]));
        let served = Served::start(&mut command("serve --port 0", &[&input]));
        assert!(judged(&served.url, true) == Some(archived));
    }
}

#[test]
fn our_archive_has_the_items_and_fields_of_the_reference() {
    let scratch = tempfile::tempdir().unwrap();
    let Some(theirs) = unpacked_reference(scratch.path()).and_then(|archive| judged(archive, false)) else {
        return;
    };
    let archive = scratch.path().join("ours");
    run("archive --no-align --levels 2 -o", &[&archive, &corpus("legion/stencil-2n").unwrap()]).ok();
    let ours = judged(archive, true).unwrap();
    let (item, field) = (["slot", "start", "stop", "title"], ["slot", "start", "stop", "title", "field"]);
    assert_eq!(distinct(&ours, &item), distinct(&theirs, &item));
    // The reference also writes empty segments and empty lists, and release 25.06 has another name
    // for the instances of a copy.
    let may_be_empty = ["Ready", "Instances", "Layout", "Requirements", "(Expanded for Visibility)"];
    let (theirs, ours) = (distinct(&theirs, &field), distinct(&ours, &field));
    assert_eq!(theirs.difference(&ours).find(|lacking| !may_be_empty.contains(&&*lacking[4])), None);
    for name in ["Ready", "Instances", "Layout"] {
        assert!(ours.intersection(&theirs).any(|both| both[4] == name), "{name}");
    }
}

#[test]
fn the_references_archive_gives_the_results_of_its_logs() {
    let scratch = tempfile::tempdir().unwrap();
    let Some(unpacked) = unpacked_reference(scratch.path()) else { return };
    let logs = corpus("legion/stencil-2n").unwrap();
    let checks: [(&str, &[&str]); 5] = [
        ("spans", &["name", "category", "start_ns", "end_ns", "self_ns", "depth"]),
        ("names", &["name", "category", "count", "total_ns", "self_ns"]),
        ("waits", &["start_ns", "ready_ns", "end_ns"]),
        ("critical-path", &["name", "state", "start_ns", "end_ns"]),
        ("health", &["kind"]),
    ];
    for archive in [unpacked, logs.join("expected/archive.tar.zst")] {
        for (name, columns) in checks {
            let expected = distinct(&table(&format!("{name} --no-align"), &logs), columns);
            assert_eq!(distinct(&table(name, &archive), columns), expected, "{name}");
        }
    }
}

#[test]
fn our_archive_gives_back_every_table_and_its_tiles_alone_the_spans() {
    for input in [example(), project("examples/mantid"), project("examples/sprof/SProf.txt")] {
        let scratch = tempfile::tempdir().unwrap();
        let archive = scratch.path().join("archive");
        run("archive --no-align -o", &[&archive, &input]).ok();
        let expected = |name: &str| table(&format!("{name} --no-align"), &input);
        for name in table_names() {
            assert!(table(&name, &archive) == expected(&name), "{name}");
        }
        fs::write(archive.join("profile.loom.tar.zst"), "").unwrap();
        let columns = ["start_ns", "end_ns", "self_ns", "depth"];
        assert_eq!(distinct(&table("spans", &archive), &columns), distinct(&expected("spans"), &columns));
        assert_eq!(health(&archive)["unreadable_archive_store"], 1);
    }
}

#[test]
fn each_tuning_flag_acts() {
    let scratch = tempfile::tempdir().unwrap();
    let slot = scratch.path().join("archive/slot_meta_tile/1_0_0");
    let tiles = |flags: &str| {
        run(&format!("archive --force {flags} -o"), &[&scratch.path().join("archive"), &example()]).ok();
        files_in(&slot)
    };
    assert_eq!(tiles("--levels 2 --branch-factor 3 --min-tile-size 0"), 1 + 3);
    // The run's first quarter is empty, so it is not split.
    assert_eq!(tiles("--levels 3 --min-tile-size 0"), 1 + 4 + 3 * 4);
    assert_eq!(tiles("--min-tile-size 1000000"), 1);
    let size = |flags| {
        assert_eq!(tiles(flags), 1);
        fs::read_dir(&slot).unwrap().next().unwrap().unwrap().metadata().unwrap().len()
    };
    assert!(size("--levels 1 --zstd-compression 19") < size("--levels 1 --zstd-compression -5"));
    for flags in ["--levels 0", "--branch-factor 1", "--zstd-compression 23"] {
        assert_eq!(run(&format!("archive {flags}"), &[&example()]).code, Some(2));
    }
    let endless =
        run("archive --min-tile-size 0 --branch-factor 9999999 -o", &[&scratch.path().join("x"), &example()]);
    assert!(endless.code == Some(1) && endless.stderr.contains("lower --levels"), "{endless:?}");
}

#[test]
fn a_taken_name_gets_a_number_and_force_deletes_only_an_earlier_output() {
    for kind in ["archive", "legacy"] {
        let scratch = tempfile::tempdir().unwrap();
        let input = project("examples/sprof/SProf.txt");
        let write = |flags: &str| {
            Outcome::of(command(&format!("{kind} {flags}"), &[&input]).current_dir(scratch.path()))
        };
        let names = ["", "", "--force"].map(|flags| write(flags).ok().stdout);
        assert_eq!(names, ["legion_prof\n", "legion_prof.1\n", "legion_prof\n"]);
        assert!(read(&scratch.path().join("legion_prof/index.html")).contains("id=\"answers\""));
        fs::create_dir(scratch.path().join("thesis")).unwrap();
        fs::write(scratch.path().join("thesis/draft"), "words").unwrap();
        write("--force -o thesis").fails_with(1, &["thesis", "will not delete"]);
        write("--force -o thesis/draft").fails_with(1, &["draft", "will not delete"]);
        assert_eq!(files_in(scratch.path()), 3);
    }
}

#[test]
fn a_damaged_archive_keeps_what_is_readable() {
    let scratch = tempfile::tempdir().unwrap();
    let archive = scratch.path().join("archive");
    run("archive --levels 1 -o", &[&archive, &example()]).ok();
    fs::remove_file(archive.join("profile.loom.tar.zst")).unwrap();
    let all = summary(&archive).int("spans");
    let tile = fs::read_dir(archive.join("slot_meta_tile/1_0_0")).unwrap().next().unwrap().unwrap().path();
    fs::remove_file(tile).unwrap();
    assert_eq!(health(&archive)["unreadable_tile"], 1);
    assert!((1..all).contains(&summary(&archive).int("spans")));
}
