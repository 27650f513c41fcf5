//! Text that went through Windows or an editor gives the same result.

use std::fs;
use std::path::Path;

use super::samples::{self, plain_copy, saved};
use crate::support::{project, read, run};

type Edit = fn(&str) -> String;

const EDITS: [(&str, Edit); 6] = [
    ("CRLF", |text| text.replace('\n', "\r\n")),
    ("a byte-order mark", |text| format!("\u{feff}{text}")),
    ("blank lines", |text| text.replace('\n', "\n\n \t\n")),
    ("spaces at line ends", |text| text.replace('\n', " \n")),
    ("no last newline", |text| text.trim_end().to_owned()),
    ("all at once", |text| format!("\u{feff}{}", text.replace('\n', " \r\n\r\n").trim_end())),
];

const ACCENTS: &str = "_\u{e9}\u{df}\u{4e2d}";

/// `output` must show `name`, which `file` holds.
#[track_caller]
fn reads_the_same(file: &Path, name: Option<&str>, output: impl Fn() -> String) {
    let (text, expected) = (read(file), output());
    for (what, edit) in EDITS {
        fs::write(file, edit(&text)).unwrap();
        assert_eq!(output(), expected, "{file:?} with {what}");
    }
    if let Some(name) = name {
        fs::write(file, text.replace(name, &format!("{name}{ACCENTS}"))).unwrap();
        let accented = output();
        assert!(
            accented.contains(ACCENTS) && accented.replace(ACCENTS, "") == expected,
            "{file:?}: {accented}"
        );
    }
    fs::write(file, text).unwrap();
}

/// A table, and any warning of a loss.
fn shown(table: &str, input: &Path) -> String {
    let outcome = run(&format!("table {table} --format csv"), &[&input]).ok();
    assert!(outcome.stdout.lines().count() > 1, "{table} is empty");
    outcome.stdout + &outcome.stderr
}

fn directory() -> tempfile::TempDir {
    tempfile::Builder::new().prefix("mes donn\u{e9}es ").tempdir().unwrap()
}

#[test]
fn logs_and_traces() {
    let scratch = directory();
    let (chrome, legion) = (samples::chrome(scratch.path()), samples::legion_text(scratch.path()));
    reads_the_same(&chrome, Some("gemm"), || shown("spans", &chrome));
    reads_the_same(&legion, Some("solve"), || run("dump", &[&legion]).ok().stdout + &shown("spans", &legion));
    let (sprof, mantid) = (samples::sprof(scratch.path()), samples::mantid(scratch.path()));
    reads_the_same(&sprof, Some("CSGFoundry"), || shown("marks", &sprof));
    reads_the_same(&mantid.join("algotimeregister.out"), Some("LoadNexus"), || shown("spans", &mantid));
    for log in ["mantidprofile.txt", "mantiddisk.txt"] {
        reads_the_same(&mantid.join(log), None, || shown("counters", &mantid));
    }
    let csv = saved(
        scratch.path(),
        "psrecord.csv",
        "elapsed_time,nproc,cpu,mem_real,mem_virtual\n0,1,0,2,5\n1,1,99,3,6\n",
    );
    reads_the_same(&csv, None, || shown("counters", &csv));
}

#[test]
fn hpctoolkits_xml() {
    let scratch = directory();
    let (experiment, measurements) =
        (samples::experiment(scratch.path()), scratch.path().join("measurements"));
    reads_the_same(&experiment.join("experiment.xml"), Some("solve"), || shown("functions", &experiment));
    let structure = measurements.join("structs/_opt_app.hpcstruct");
    reads_the_same(&structure, Some("solve"), || shown("functions", &measurements));
    reads_the_same(&structure, None, || run("report", &[&structure]).stderr);
}

#[test]
fn ranges() {
    let scratch = directory();
    let ranges = plain_copy(&project("examples/sprof/ranges.txt"), scratch.path());
    let output =
        || run("table ranges --format csv --ranges", &[&ranges, &project("examples/sprof/SProf.txt")]);
    reads_the_same(&ranges, Some("load_geom"), || output().ok().stdout);
}

#[test]
fn configs() {
    let scratch = directory();
    for text in [
        "# Where it goes\n$DIR = my runs\nPERFLOOM_OUTPUT_PATH = $DIR/first\nPERFLOOM_VERBOSE = 2\n",
        "{\"settings\": {\n\"PERFLOOM_OUTPUT_PATH\": {\"value\": \"my runs/first\"},\n\"PERFLOOM_VERBOSE\": 2\n}}\n",
        "<?xml version=\"1.0\"?>\n<settings>\n<PERFLOOM_OUTPUT_PATH><value>my&#32;runs/first</value></PERFLOOM_OUTPUT_PATH>\n\
         <PERFLOOM_VERBOSE>\n<value>2</value>\n</PERFLOOM_VERBOSE>\n</settings>\n",
    ] {
        let config = saved(scratch.path(), "my config", text);
        let output = || run("avail --csv --advanced --config", &[&config]).ok().stdout;
        assert!(output().contains("my runs/first"));
        reads_the_same(&config, Some("/first"), output);
    }
}
