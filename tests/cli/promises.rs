//! A program that follows the manual of a release keeps working. `scripts/freeze-release` kept each release's
//! manual, examples and headers. `released.rs` checks the other promise, that stored data opens.

use std::fs::File;
use std::path::{Path, PathBuf};

use perfloom_analysis::findings::rule_names;
use regex::Regex;
use tempfile::TempDir;

use crate::manual::{self, Page};
use crate::programs::{SDK, Scratch};
use crate::support::{Outcome, PERFLOOM, example, isolated, on_path, project, read, run, table, tool};

const RELEASES: [&str; 1] = ["0.1.0"];

fn unpacked(release: &str) -> TempDir {
    let packed = File::open(project(&format!("tests/data/released/manual-{release}.tar.gz"))).unwrap();
    let directory = tempfile::tempdir().unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(packed)).unpack(directory.path()).unwrap();
    directory
}

#[test]
fn the_shell_examples_of_every_release_still_run() {
    for release in RELEASES.map(unpacked) {
        let mut pages = manual::pages_in(release.path());
        // A corrected result may print otherwise, so only the commands are held to.
        pages.iter_mut().for_each(Page::forget_samples);
        let stand_ins = manual::stand_ins();
        manual::copy(&release.path().join("examples"), stand_ins.directory.path());
        manual::check_examples(&pages, &stand_ins);
        manual::check_quoted_commands(&pages);
    }
}

/// The groups of `pattern` in each line of a release's page that it matches.
fn listed(release: &TempDir, page: &str, pattern: &str) -> Vec<Vec<String>> {
    let text = read(&release.path().join(page));
    let groups =
        |found: regex::Captures| found.iter().skip(1).flatten().map(|it| it.as_str().to_owned()).collect();
    let rows: Vec<Vec<String>> = Regex::new(pattern).unwrap().captures_iter(&text).map(groups).collect();
    assert!(rows.len() > 10, "{page} lists only {rows:?}");
    rows
}

#[test]
fn a_script_finds_the_columns_settings_and_rules_of_every_release() {
    let settings = run("avail --all --advanced --csv", &[]).ok().stdout;
    for release in RELEASES.map(unpacked) {
        for row in listed(&release, "docs/tables.md", r"(?m)^\| `([a-z][a-z-]*)` \| `([a-z_ ]+)` \|") {
            let printed = run(&format!("table {} --format csv", row[0]), &[&example()]).ok().stdout;
            let header: Vec<&str> = printed.lines().next().unwrap().split(',').collect();
            assert!(row[1].split(' ').all(|column| header.contains(&column)), "{row:?} is now {header:?}");
        }
        for row in listed(&release, "docs/findings.md", r"(?m)^\| `([a-z-]+)`(?:, `([a-z-]+)`)? \|") {
            assert!(row.iter().all(|rule| rule_names().any(|known| known == rule)), "{row:?}");
        }
        for row in listed(&release, "docs/settings.md", r"(?m)^\| `(PERFLOOM_\w+)` \|") {
            assert!(settings.lines().any(|line| line.split(',').next() == Some(&row[0])), "{row:?}");
        }
    }
}

/// Builds in `scratch` with the headers in `include`, and links with today's library.
fn build(scratch: &Scratch, compiler: &Path, include: &Path, sources: &[PathBuf]) -> PathBuf {
    let library = SDK.join("lib");
    let mut compile = isolated(compiler);
    compile
        .args(["-Wall", "-Wextra", "-Werror", "-pthread", "-o", "program", "-I"])
        .arg(include)
        .args(sources);
    compile.arg("-L").arg(&library).arg(format!("-Wl,-rpath,{}", library.display())).arg("-lperfloom_stamp");
    Outcome::of(compile.current_dir(scratch.directory.path())).ok();
    scratch.path("program")
}

/// Today's headers, and then those of each release.
fn with_all_headers(check: impl Fn(&Path)) {
    check(&SDK.join("include"));
    for release in RELEASES.map(unpacked) {
        check(&release.path().join("include"));
    }
}

/// Every `interface` program records the same.
#[track_caller]
fn assert_records_all(scratch: &Scratch, program: &Path) {
    Outcome::of(scratch.record("-q", program, "").env("SProf__WRITE", "1")).ok();
    let spans = table("spans", &scratch.recording);
    let nesting = Vec::from_iter(spans.iter().map(|span| (span.text("name"), span.int("depth"))));
    assert_eq!(nesting, [("outer", 0), ("middle", 1), ("inner", 2)]);
    let counters = table("counters", &scratch.recording);
    assert_eq!(counters.iter().rfind(|row| row.text("name") == "level").unwrap().float("value"), 2.5);
    let marks = table("marks", &scratch.recording);
    let marks = Vec::from_iter(marks.iter().map(|mark| (mark.text("name"), mark.text("meta"))));
    assert!(marks.contains(&("done", "step=3")) && marks.contains(&("A007_tagged", "k=1")), "{marks:?}");
    let written = read(&scratch.path("SProf.txt"));
    assert!(Regex::new(r"^A007_tagged:\d{16},\d+,\d+ # k=1\n$").unwrap().is_match(&written), "{written}");
}

#[track_caller]
fn check_language(compiler: &str, source: &str) {
    let Some(compiler) = on_path(compiler) else { return };
    with_all_headers(|include| {
        let scratch = Scratch::new();
        let module = source.ends_with(".f90").then(|| include.join("perfloom.f90"));
        let sources = Vec::from_iter(module.into_iter().chain([project(source)]));
        assert_records_all(&scratch, &build(&scratch, &compiler, include, &sources));
    });
}

#[test]
fn c() {
    check_language("cc", "tests/programs/interface.c");
}

#[test]
fn cpp() {
    check_language("c++", "tests/programs/interface.cpp");
}

#[test]
fn fortran() {
    check_language("gfortran", "tests/programs/interface.f90");
}

#[test]
fn rust() {
    let Some(program) = tool(Path::new(PERFLOOM).with_file_name("examples/interface")) else { return };
    assert_records_all(&Scratch::new(), &program);
}

#[test]
fn all_of_sprof_with_the_header_of_every_release() {
    let Some(compiler) = on_path("c++") else { return };
    for release in RELEASES.map(unpacked) {
        let scratch = Scratch::new();
        let source = project("tests/programs/sprof_api.cpp");
        let program = build(&scratch, &compiler, &release.path().join("include"), &[source]);
        Outcome::of(isolated(program).env("TZ", "UTC").current_dir(scratch.directory.path())).ok();
    }
}

#[test]
fn the_cmake_project_of_every_release_builds_and_records() {
    let (Some(cmake), Some(_)) = (on_path("cmake"), on_path("gfortran")) else { return };
    for release in RELEASES.map(unpacked) {
        let in_examples = |arguments: &[&str]| {
            let mut command = isolated(&cmake);
            command.args(arguments).env("CMAKE_PREFIX_PATH", &*SDK);
            Outcome::of(command.current_dir(release.path().join("examples/stamps"))).ok();
        };
        in_examples(&["-S", ".", "-B", "build"]);
        in_examples(&["--build", "build"]);
        for language in ["c", "cpp", "fortran"] {
            let scratch = Scratch::new();
            let program = release.path().join(format!("examples/stamps/build/steps_{language}"));
            Outcome::of(&mut scratch.record("-q", &program, "")).ok();
            assert_eq!(table("spans", &scratch.recording).len(), 4, "{language}");
        }
    }
}
