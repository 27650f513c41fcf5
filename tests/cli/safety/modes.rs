//! Who can read an output.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;

use super::{SOURCE, profile_naming, put, set_mode, tree};
use crate::programs::Scratch;
use crate::support::{Outcome, announce_skip, command, example};

/// Those that take the text of sources.
const WRITERS: [&str; 5] = ["report", "archive", "legacy", "hpcprof", "export --format parquet"];

/// Runs `line` with a umask that hides nothing from readers, and gives its stderr.
#[track_caller]
fn write(scratch: &Scratch, line: &str) -> String {
    let mut writer = command(line, &[]);
    // SAFETY: setting the umask is safe between fork and exec.
    unsafe {
        writer.pre_exec(|| {
            libc::umask(0o022);
            Ok(())
        })
    };
    Outcome::of(writer.current_dir(scratch.directory.path())).ok().stderr
}

/// Checks the mode of every file, and that every directory has the same readers.
#[track_caller]
fn assert_modes(top: &Path, file_mode: u32) {
    for path in tree(top) {
        let search_bits = if path.is_dir() { (file_mode & 0o444) >> 2 } else { 0 };
        let mode = path.metadata().unwrap().mode() & 0o777;
        assert_eq!(format!("{mode:o}"), format!("{:o}", file_mode | search_bits), "{path:?}");
    }
}

/// A scratch directory with a profile whose source, `code/app.c`, has these modes.
fn with_source(directory_mode: u32, file_mode: u32) -> Scratch {
    let scratch = Scratch::new();
    profile_naming(&scratch, &put(&scratch, "code/app.c", SOURCE, file_mode));
    set_mode(&scratch.path("code"), directory_mode);
    scratch
}

#[test]
fn an_output_has_no_reader_that_its_source_lacks() {
    for (directory_mode, file_mode, expected) in [
        (0o755, 0o644, 0o644),
        (0o711, 0o444, 0o644),
        (0o755, 0o600, 0o600),
        (0o700, 0o644, 0o600),
        (0o755, 0o640, 0o640),
        (0o750, 0o644, 0o640),
        (0o755, 0o604, 0o600),
    ] {
        for writer in WRITERS {
            let scratch = with_source(directory_mode, file_mode);
            let told = write(&scratch, &format!("{writer} in -o result"));
            assert_modes(&scratch.path("result"), expected);
            assert_eq!(told.contains("code/app.c, which not everyone may read"), expected != 0o644, "{told}");
        }
    }
}

#[test]
fn a_private_source_does_not_narrow_what_holds_none_of_its_text() {
    for writer in ["hpcprof --no-source", "import", "export --format pprof"] {
        let scratch = with_source(0o700, 0o600);
        write(&scratch, &format!("{writer} in -o result"));
        assert_modes(&scratch.path("result"), 0o644);
    }
}

#[test]
fn a_directory_above_both_guards_the_output_already() {
    let scratch = with_source(0o700, 0o644);
    write(&scratch, "report in -o code/page.html");
    assert_modes(&scratch.path("code/page.html"), 0o644);
}

#[test]
fn another_group_is_not_the_sources_group() {
    let scratch = with_source(0o755, 0o640);
    let source = scratch.path("code/app.c");
    if chown(&source, None, Some(source.metadata().unwrap().gid() + 1)).is_err() {
        return announce_skip("only root can give a file to any group");
    }
    write(&scratch, "report in -o result");
    assert_modes(&scratch.path("result"), 0o600);
}

#[test]
fn an_output_has_no_reader_that_the_one_it_replaces_lacked() {
    for writer in WRITERS.into_iter().chain(["import", "export --format pprof"]) {
        let scratch = with_source(0o755, 0o644);
        let (result, line) = (scratch.path("result"), format!("{writer} in --force -o result"));
        write(&scratch, &line);
        set_mode(&result, if result.is_dir() { 0o750 } else { 0o640 });
        write(&scratch, &line);
        assert_modes(&result, 0o640);

        set_mode(&tree(&result).into_iter().rfind(|path| path.is_file()).unwrap(), 0o600);
        write(&scratch, &line);
        assert_modes(&result, 0o600);
    }
}

#[test]
fn a_store_is_as_private_as_the_logs_that_it_copies() {
    let scratch = Scratch::new();
    fs::copy(example().join("prof_0.gz"), scratch.path("prof_0.gz")).unwrap();
    set_mode(&scratch.path("prof_0.gz"), 0o600);
    write(&scratch, "import prof_0.gz -o run.loom");
    assert_modes(&scratch.path("run.loom"), 0o600);
}

#[test]
fn an_unfinished_output_lies_where_only_its_owner_can_go() {
    use perfloom_output::{Destination, Request};

    let scratch = Scratch::new();
    let request = Request { path: &scratch.path("result"), kind: None, force: false, inputs: &[] };
    let make = |new: &Path| {
        assert_eq!(new.parent().unwrap().metadata()?.mode() & 0o777, 0o700);
        fs::write(new, "text")
    };
    Destination::new(request).unwrap().put(make).unwrap();
    assert_eq!(tree(scratch.directory.path())[1..], [scratch.path("result")]);
}
