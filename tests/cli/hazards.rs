//! What every command must survive: full disks, closed pipes, Ctrl-C, and inputs of odd sizes.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;

use crate::programs::{Running, Scratch, signal};
use crate::support::{
    Outcome, PERFLOOM, announce_skip, command, example, isolated, run, summary, table, wait_for,
};

/// Each takes the output's path, then the input.
const WRITERS: [&str; 10] = [
    "import -o",
    "report -o",
    "archive --levels 1 -o",
    "legacy -o",
    "trace -o",
    "export --format perfetto -o",
    "export --format chrome -o",
    "export --format rocpd -o",
    "export --format otf2 -o",
    "export --format parquet -o",
];

const PRINTERS: [&str; 5] = ["report", "statistics", "dump", "table spans", "table spans --format json"];

/// The program with the words of `line`, under the limit that `ulimit` sets with `flags`.
fn limited(flags: &str, line: &str) -> Command {
    let mut shell = isolated("sh");
    shell
        .args(["-c", &format!(r#"ulimit {flags} && exec "$@""#), "sh", PERFLOOM])
        .args(line.split_whitespace());
    shell
}

fn entries(directory: &Path) -> Vec<String> {
    directory.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
fn fails_cleanly(line: &str, outcome: Outcome, words: &str) {
    let last = outcome.stderr.lines().last().unwrap_or_default();
    assert!(
        outcome.code == Some(1) && last.starts_with("perfloom: error: ") && last.contains(words),
        "{line}: {outcome:?}"
    );
}

#[test]
fn an_output_that_does_not_fit_leaves_nothing() {
    for line in WRITERS {
        let scratch = Scratch::new();
        fails_cleanly(
            line,
            Outcome::of(limited("-f 8", line).arg(scratch.path("result")).arg(example())),
            "result",
        );
        assert_eq!(entries(scratch.directory.path()), [""; 0], "{line}");
    }
}

#[test]
fn a_directory_that_cannot_be_written_is_named() {
    WRITERS
        .into_iter()
        .for_each(|line| fails_cleanly(line, run(line, &[&"/proc/result", &example()]), "/proc/result"));
}

/// Sends signal `number` as soon as the output is begun, to a writer that was started with `disposition`
/// for it. Gives what is left in the directory.
fn signalled(line: &str, number: i32, disposition: libc::sighandler_t) -> (Outcome, Vec<String>) {
    let scratch = Scratch::new();
    let mut writer = command(line, &[&scratch.path("result"), &example()]);
    // SAFETY: the disposition is "default" or "ignore", and setting it is safe between fork and exec.
    unsafe {
        writer.pre_exec(move || {
            libc::signal(number, disposition);
            Ok(())
        })
    };
    let writer = Running::start(&mut writer);
    wait_for(|| !entries(scratch.directory.path()).is_empty());
    signal(writer.1, number);
    (writer.finish(), entries(scratch.directory.path()))
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let (outcome, left) = signalled("report -o", libc::SIGHUP, libc::SIG_IGN);
    outcome.ok();
    assert_eq!(left, ["result"]);
}

#[test]
fn ctrl_c_leaves_the_whole_output_or_nothing() {
    let mut interrupted = 0;
    for line in WRITERS {
        let (outcome, left) = signalled(line, libc::SIGINT, libc::SIG_DFL);
        assert!(left.is_empty() || left == ["result"], "{line}: {left:?}");
        assert!(outcome.signal == Some(libc::SIGINT) || outcome.code == Some(0), "{line}: {outcome:?}");
        interrupted += usize::from(left.is_empty());
    }
    assert!(interrupted > 0);
}

#[test]
fn an_archives_store_has_no_name_in_tmpdir_that_a_kill_could_leave() {
    let (scratch, tmpdir) = (Scratch::new(), tempfile::tempdir().unwrap());
    // Any name that comes or goes renews a directory's time.
    File::open(tmpdir.path()).unwrap().set_modified(UNIX_EPOCH).unwrap();
    tempfile::tempfile_in(tmpdir.path()).unwrap();
    let is_untouched = || tmpdir.path().metadata().unwrap().modified().unwrap() == UNIX_EPOCH;
    if !is_untouched() {
        return announce_skip("this file system has no unnamed files");
    }
    let archive = scratch.path("archive");
    for mut step in [command("archive -o", &[&archive, &example()]), command("table health", &[&archive])] {
        let outcome = Outcome::of(step.env("TMPDIR", tmpdir.path())).ok();
        assert!(is_untouched() && !outcome.stdout.contains("unreadable"), "{step:?}: {outcome:?}");
    }
}

#[test]
fn a_full_stdout_is_an_error_and_a_closed_one_is_not() {
    for line in PRINTERS {
        let full = File::options().write(true).open("/dev/full").unwrap();
        fails_cleanly(line, Outcome::of(command(line, &[&example()]).stdout(full)), "standard output");
        let mut child =
            command(line, &[&example()]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        drop(child.stdout.take());
        assert_eq!(child.wait().unwrap().code(), Some(0), "{line}");
    }
}

#[test]
fn ten_thousand_files_need_few_descriptors() {
    let scratch = Scratch::new();
    for rank in 0..10_000 {
        let event =
            format!(r#"[{{"ph": "X", "name": "step", "pid": 1, "tid": 1, "ts": 0, "dur": {}}}]"#, rank + 1);
        fs::write(scratch.path(&format!("{rank}.json")), event).unwrap();
    }
    let report = Outcome::of(limited("-n 256", "report").arg(scratch.directory.path())).ok().stdout;
    assert!(report.contains("10,000 ranks") && report.contains("rank 9999 did 10.0 ms"), "{report}");
}

#[test]
fn spans_nested_a_hundred_thousand_deep() {
    const DEPTH: usize = 100_000;
    let scratch = Scratch::new();
    let event = |depth| {
        format!(
            r#"{{"ph":"X","name":"f{}","pid":1,"tid":1,"ts":{depth},"dur":{}}}"#,
            depth % 7,
            2 * (DEPTH - depth)
        )
    };
    let input = scratch.path("deep.json");
    fs::write(&input, format!("[{}]", (0..DEPTH).map(event).collect::<Vec<_>>().join(","))).unwrap();
    assert_eq!(summary(&input).int("spans"), DEPTH as i64);
    assert_eq!(
        table("names", &input).iter().map(|name| name.int("self_ns")).sum::<i64>(),
        2_000 * DEPTH as i64
    );
    for name in ["findings", "critical-path", "utilization"] {
        table(name, &input);
    }
    run("report", &[&input]).ok();
    run("diff", &[&input, &input]).ok();
    for line in ["import -o", "export --format perfetto -o"] {
        let output = scratch.path(&line[..6]);
        run(line, &[&output, &input]).ok();
        assert_eq!(summary(&output).int("spans"), DEPTH as i64, "{line}");
    }
}
