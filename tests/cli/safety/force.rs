//! What `--force` deletes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use perfloom_output::{Destination, OutputError, Request};

use super::{SOURCE, profile_naming, put, run_in, tree};
use crate::programs::Scratch;
use crate::support::{example, project, read};

/// Each writes a directory from the inputs that [`with_inputs`] makes.
const DIRECTORY_WRITERS: [&str; 7] = [
    "import logs",
    "archive --levels 1 logs",
    "legacy logs",
    "export --format parquet in",
    "hpcprof in",
    "hpcprof --format xml in",
    "export --format otf2 logs",
];

fn with_inputs() -> Scratch {
    let scratch = Scratch::new();
    profile_naming(&scratch, &put(&scratch, "code/a&b.c", SOURCE, 0o644).with_file_name("a&amp;b.c"));
    fs::create_dir(scratch.path("logs")).unwrap();
    fs::copy(example().join("prof_0.gz"), scratch.path("logs/prof_0.gz")).unwrap();
    scratch
}

/// Every path with what it holds, if it is a file.
fn snapshot(scratch: &Scratch) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    tree(scratch.directory.path()).into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect()
}

#[track_caller]
fn assert_refused(scratch: &Scratch, line: &str, words: &[&str]) {
    let before = snapshot(scratch);
    run_in(scratch, line).fails_with(1, words);
    assert!(before == snapshot(scratch), "{line} changed something");
}

#[test]
fn whatever_is_added_to_an_output_at_any_depth_keeps_it_from_being_replaced() {
    for writer in DIRECTORY_WRITERS {
        let (scratch, line) = (with_inputs(), format!("{writer} --force -o result"));
        run_in(&scratch, &line).ok();
        let mut directories = tree(&scratch.path("result"));
        directories.retain(|path| path.is_dir());
        // One of each depth is enough, as an archive has hundreds.
        directories.sort_by_key(|path| path.components().count());
        directories.dedup_by_key(|path| path.components().count());
        for directory in directories {
            // A file that is named like its neighbours is the hardest to tell from them.
            let neighbour = tree(&directory).into_iter().rfind(|path| path.is_file()).unwrap();
            let added = directory.join("notes").with_extension(neighbour.extension().unwrap_or_default());
            fs::write(&added, "mine").unwrap();
            assert_refused(&scratch, &line, &["notes", "perfloom did not write"]);
            fs::remove_file(added).unwrap();
        }
        fs::create_dir(scratch.path("result/plots")).unwrap();
        assert_refused(&scratch, &line, &["plots"]);
        fs::remove_dir(scratch.path("result/plots")).unwrap();
        run_in(&scratch, &line).ok();
    }
}

#[test]
fn a_directory_replaces_neither_a_file_nor_an_output_of_another_kind() {
    let scratch = with_inputs();
    put(&scratch, "thesis.tex", "mine", 0o644);
    run_in(&scratch, "import logs -o run.loom").ok();
    for writer in DIRECTORY_WRITERS {
        assert_refused(&scratch, &format!("{writer} --force -o thesis.tex"), &["will not delete"]);
        assert_refused(&scratch, &format!("{writer} --force -o code"), &["will not delete"]);
    }
    assert_refused(&scratch, "archive logs --force -o run.loom", &["not an archive"]);
    assert_refused(&scratch, "hpcprof in -O run.loom", &["not an HPCToolkit database"]);
    put(&scratch, "from-mktemp", "", 0o600);
    run_in(&scratch, "import logs --force -o from-mktemp").ok();
}

#[test]
fn an_input_survives_by_whatever_name_it_is_given() {
    let scratch = with_inputs();
    for line in ["import logs -o run.loom", "hpcprof in -o database", "archive --levels 1 logs -o archive"] {
        run_in(&scratch, line).ok();
    }
    for (target, link) in [("run.loom", "latest"), ("logs/prof_0.gz", "log"), ("run.loom/sources/0", "kept")]
    {
        symlink(target, scratch.path(link)).unwrap();
    }
    put(&scratch, "ranges.txt", "A:B ## label", 0o644);
    put(&scratch, "app.hpcstruct", "<HPCToolkitStructure/>", 0o644);
    for line in [
        "import run.loom -o run.loom",
        "import latest -o run.loom",
        "import run.loom -o latest",
        "import kept -o run.loom",
        "hpcprof database -o database",
        "archive archive -o archive",
        "trace logs -o log",
        "trace log -o logs/../logs/prof_0.gz",
        "report run.loom -o latest/spans.arrow",
        "report database/meta.db -o database/profile.db",
        "report archive -o archive/profile.loom.tar.zst",
        "report logs --ranges ranges.txt -o ranges.txt",
        "export --format pprof in -S app.hpcstruct -o app.hpcstruct",
        "report in -o code/a&b.c",
        "diff logs run.loom -o run.loom/manifest.json",
    ] {
        assert_refused(&scratch, &format!("{line} --force"), &["one of the inputs"]);
    }
    // A page that lies beside its inputs is none of them.
    for line in ["report archive -o archive/index.html", "report run.loom -o run.loom/page.html"].repeat(2) {
        run_in(&scratch, &format!("{line} --force")).ok();
    }
}

#[test]
fn a_link_inside_an_output_is_the_users() {
    let scratch = with_inputs();
    run_in(&scratch, "import logs -o run.loom").ok();
    fs::rename(scratch.path("run.loom/sources"), scratch.path("elsewhere")).unwrap();
    symlink("../elsewhere", scratch.path("run.loom/sources")).unwrap();
    assert_refused(&scratch, "import logs --force -o run.loom", &["sources", "perfloom did not write"]);
}

#[test]
fn what_the_first_release_wrote_can_be_replaced() {
    let scratch = with_inputs();
    for frozen in ["v1.tar.zst", "outputs-0.1.0.tar.zst"] {
        let packed = fs::File::open(project("tests/data/released").join(frozen)).unwrap();
        tar::Archive::new(zstd::Decoder::new(packed).unwrap()).unpack(scratch.directory.path()).unwrap();
    }
    let outputs = ["legion.loom", "archive", "legacy", "parquet", "database", "experiment"];
    for (writer, output) in DIRECTORY_WRITERS.into_iter().zip(outputs) {
        assert!(scratch.path(output).is_dir());
        run_in(&scratch, &format!("{writer} --force -o {output}")).ok();
    }
}

#[test]
fn a_file_that_appears_during_the_work_is_not_replaced() {
    let scratch = Scratch::new();
    let path = scratch.path("result");
    let destination =
        Destination::new(Request { path: &path, kind: None, force: false, inputs: &[] }).unwrap();
    let outcome =
        destination.put(|new: &Path| fs::write(&path, "mine").and_then(|()| fs::write(new, "ours")));
    assert!(matches!(outcome, Err(OutputError::Exists(_))));
    assert_eq!(read(&path), "mine");
}
