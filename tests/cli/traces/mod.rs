//! Chrome, Perfetto and rocpd traces, read and written.

mod chrome;
mod communication;
mod corpus;
mod gpu;
mod judge;
mod named_devices;
mod nsight;
pub mod perfetto;
mod record;
mod rocpd;
mod round_trip;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::*;

const FORMATS: [&str; 3] = ["perfetto", "chrome", "rocpd"];

fn gpu_step() -> PathBuf {
    project("examples/traces/gpu-step.json")
}

/// A directory whose name would break a quoted string, a query or a URI.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("it's \"50%41\" ?#").tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path().join(name), bytes).unwrap();
        self.path().join(name)
    }

    /// `line` is the format and any flags.
    #[track_caller]
    fn export(&self, line: &str, input: &Path) -> PathBuf {
        let output = self.path().join(line.replace(' ', ""));
        run(&format!("export --force --format {line} -o"), &[&output, &input]).ok();
        output
    }
}

/// Some columns of each row of a table, with blanks between them.
#[track_caller]
pub fn lines(line: &str, input: &Path, columns: &str) -> Vec<String> {
    let cells = |row: &Row| columns.split(' ').map(|column| row.text(column)).collect::<Vec<_>>().join(" ");
    table(line, input).iter().map(cells).collect()
}

/// The kinds and counts of `health`, sorted.
#[track_caller]
pub fn losses(input: &Path) -> Vec<String> {
    let mut losses: Vec<String> =
        health(input).iter().map(|(kind, count)| format!("{kind} {count}")).collect();
    losses.sort();
    losses
}

fn length(span: &Row) -> i64 {
    span.int("end_ns") - span.int("start_ns")
}

/// Seeded slices of two threads that overlap, nest and tie in every way, with arrows between them.
fn tangle(folder: &Folder) -> PathBuf {
    let mut state = 1u64;
    let mut below = |limit: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % limit
    };
    let event = |at: u64| {
        let (tid, start, length) = (below(2) + 1, below(300), below(4) * below(12));
        let flow = format!(r#""bind_id":{},"flow_{}":true"#, at / 2, ["out", "in"][at as usize % 2]);
        format!(r#"{{"ph":"X","name":"s{at}","pid":1,"tid":{tid},"ts":{start}e-3,"dur":{length}e-3,{flow}}}"#)
    };
    folder.file("tangle.json", format!("[{}]", (0..400).map(event).collect::<Vec<_>>().join(",\n")))
}

const ODD_NAMES: [&str; 5] = [
    "say \"hi\" \\ 'there'",
    "'); DROP TABLE rocpd_region; --",
    "two\nlines\t\u{1}\u{1b}[0m",
    "bad \u{fffd} byte",
    "=1+1,\"é😀",
];

/// Each odd name is that of a process, a thread, a span, its category and argument, a mark and a counter.
fn odd_trace(folder: &Folder) -> PathBuf {
    let events = (1..).zip(ODD_NAMES).map(|(id, name)| {
        let (name, place) =
            (serde_json::to_string(name).unwrap(), format!(r#""pid":{id},"tid":{id},"ts":{id}"#));
        format!(
            r#"{{"ph":"M","name":"process_name",{place},"args":{{"name":{name}}}}},
            {{"ph":"M","name":"thread_name",{place},"args":{{"name":{name}}}}},
            {{"ph":"X","name":{name},"cat":{name},{place},"dur":5,"args":{{{name}:{name}}}}},
            {{"ph":"i","name":{name},{place}}}, {{"ph":"C","name":{name},{place},"args":{{"v":1}}}}"#
        )
    });
    let text = format!("[{}]", events.collect::<Vec<_>>().join(","));
    folder.file("odd.json", text.split('\u{fffd}').map(str::as_bytes).collect::<Vec<_>>().join(&0xff))
}
