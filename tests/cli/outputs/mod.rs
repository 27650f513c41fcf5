//! Parquet, DuckDB, SQL, `trace` and NVTXW, judged by outside readers and by Legion Prof's answers.

mod database;
mod nvtxw;
mod parquet;
mod sql;
mod trace;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::programs::{Scratch, build, sdk_flags};
use crate::support::{Outcome, command, isolated, project, read, run, tool};

/// What `odd_names.c` calls its span, stamp and counter. Its last byte is not UTF-8.
const ODD_NAME: &str = "=1+1'); DROP TABLE spans; -- \"a\",\\\n\t\x1b[2J\u{fffd}";

/// A name for files that is as hard to quote.
const ODD_FILE: &str = "it's \"a\" [x]*=1;?";

fn odd_recording() -> Scratch {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| build("cc", "tests/programs/odd_names.c", &sdk_flags()));
    let mut scratch = Scratch::new();
    Outcome::of(&mut scratch.record("-q", &PROGRAM, "")).ok();
    let odd = scratch.path(ODD_FILE);
    std::fs::rename(std::mem::replace(&mut scratch.recording, odd.clone()), odd).unwrap();
    scratch
}

fn json(text: &str) -> Vec<Value> {
    serde_json::from_str(text).unwrap()
}

fn json_table(line: &str, input: &Path) -> Vec<Value> {
    json(&run(&format!("table {line} --format json"), &[&input]).ok().stdout)
}

fn sum(rows: &[Value], column: &str) -> i64 {
    rows.iter().map(|row| row[column].as_i64().unwrap()).sum()
}

/// Legion Prof's trace of the example.
fn reference_trace() -> Vec<Value> {
    json(&read(&project("tests/data/legion-stencil-2n/trace.json.zst")))
}

fn nanoseconds(microseconds: &Value) -> i64 {
    (microseconds.as_f64().unwrap() * 1e3).round() as i64
}

/// How long the example's processors were running something, by Legion Prof.
fn reference_running_ns() -> i64 {
    let is_running = |event: &&Value| {
        !["(waiting)", "(ready)"].iter().any(|state| event["name"].as_str().unwrap().ends_with(state))
    };
    reference_trace().iter().filter(is_running).map(|event| nanoseconds(&event["dur"])).sum()
}

struct DuckDb(PathBuf);

impl DuckDb {
    fn installed() -> Option<Self> {
        tool(project("target/tools/python/bin/duckdb")).map(Self)
    }

    /// The program, with DuckDB on its PATH.
    fn perfloom(&self, line: &str, paths: &[&dyn AsRef<OsStr>]) -> Command {
        let mut command = command(line, paths);
        command.env("PATH", self.0.parent().unwrap());
        command
    }

    /// Asks DuckDB itself, in `directory`. `database` is a file there, or `:memory:`.
    #[track_caller]
    fn ask(&self, directory: &Path, database: &str, query: &str) -> Vec<Value> {
        let mut duckdb = isolated(&self.0);
        json(&Outcome::of(duckdb.current_dir(directory).args(["-json", database, "-c", query])).ok().stdout)
    }
}
