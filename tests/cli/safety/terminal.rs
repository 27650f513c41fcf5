//! Names cannot act on a terminal.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;

use crate::programs::Scratch;
use crate::support::{command, project, run, tool};

/// ESC, the one-character form of ESC [, an override of direction, an isolate, and a mark.
const CONTROLS: [char; 5] = ['\x1b', '\u{9b}', '\u{202e}', '\u{2067}', '\u{200f}'];

fn name() -> String {
    format!("left{}right", String::from_iter(CONTROLS))
}

fn trace(scratch: &Scratch) -> std::path::PathBuf {
    let path = scratch.path(&format!("{}.json", name()));
    let events = serde_json::json!([{"ph": "X", "name": name(), "pid": 1, "tid": 1, "ts": 0, "dur": 5}]);
    fs::write(&path, events.to_string()).unwrap();
    path
}

/// What a terminal gets on stdout and stderr.
fn on_terminal(mut command: std::process::Command) -> String {
    let mut master =
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx").unwrap();
    // SAFETY: the calls take no pointers, and the second returns a descriptor that nothing else owns.
    let slave = unsafe {
        assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
        let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
        File::from_raw_fd(libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags))
    };
    let mut child = command.stdout(slave.try_clone().unwrap()).stderr(slave).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Reading ends with an error once the command has closed its side.
    let _ = master.read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

#[track_caller]
fn assert_escaped(shown: &str) {
    // The progress bar and DuckDB's colours may use ESC, so only that of the name is looked for.
    let has_control = shown.contains(&CONTROLS[1..]) || shown.contains("left\x1b");
    assert!(shown.contains("right") && !has_control, "{shown:?}");
}

#[test]
fn no_printer_lets_a_control_through() {
    let scratch = Scratch::new();
    let trace = trace(&scratch);
    for line in [
        "report",
        "statistics",
        "dump",
        "table spans",
        "table spans --format csv",
        "table spans --format json",
        "table health -v",
        "export --format chrome -o -",
        "export --format folded -o -",
    ] {
        assert_escaped(&on_terminal(command(line, &[&trace])));
    }
    assert_escaped(&on_terminal(command("diff --format csv", &[&trace, &trace])));
}

#[test]
fn nor_does_a_query() {
    let Some(duckdb) = tool(project("target/tools/python/bin/duckdb")) else { return };
    let scratch = Scratch::new();
    for format in ["text", "csv", "json"] {
        let mut query =
            command(&format!("sql --format {format} -c"), &[&"SELECT name FROM spans", &trace(&scratch)]);
        query.env("PATH", duckdb.parent().unwrap());
        assert_escaped(&on_terminal(query));
    }
}

#[test]
fn in_a_pipe_json_is_escaped_too_and_it_and_csv_keep_the_exact_name() {
    let scratch = Scratch::new();
    let printed =
        |format: &str| run(&format!("table spans --format {format}"), &[&trace(&scratch)]).ok().stdout;
    assert_escaped(&printed("text"));
    assert_escaped(&printed("json"));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&printed("json")).unwrap()[0]["name"], name());
    assert!(printed("csv").contains(&name()));
}
